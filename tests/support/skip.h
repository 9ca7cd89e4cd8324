#ifndef TESTS_SUPPORT_SKIP_H
#define TESTS_SUPPORT_SKIP_H

#include <criterion/criterion.h>
#include <stdio.h>

/* Criterion skips in silence, and its own warnings fail the suite. tools/test shows this line, and
 * knows by it that a suite which ran nothing is not broken. */
#define SKIP(reason)                                                                               \
    do {                                                                                           \
        fputs("[SKIP] " reason "\n", stderr);                                                      \
        cr_skip_test();                                                                            \
    } while (0)

#endif
