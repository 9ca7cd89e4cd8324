/* Whether two names lead to one file, which need not exist yet. */
#ifndef TILEPOOL_CLI_SAME_FILE_H
#define TILEPOOL_CLI_SAME_FILE_H

#include <stdbool.h>

/* Whether writing `written` would damage the other file. "-" is standard output or input. Devices
 * such as /dev/null keep nothing, and never clash. */
bool clashes_with_output(const char *written, const char *output);
bool clashes_with_input(const char *written, const char *input);

#endif
