/* Two ways in which a host gives up new executable memory, for good. Each returns false where the
 * system lacks it, and under qemu-user, which would lose its own executable memory. */
#ifndef TESTS_SUPPORT_SANDBOX_H
#define TESTS_SUPPORT_SANDBOX_H

#include <stdbool.h>

bool deny_code_by_mdwe(void);

/* For this thread, and those that it starts. */
bool deny_code_by_seccomp(void);

#endif
