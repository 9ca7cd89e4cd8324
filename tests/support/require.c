#include "tests/support/require.h"

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>

void fail_test(const char *format, ...) {
    static char message[1 << 16];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    cr_assert_fail("%s", message);
    __builtin_trap();
}
