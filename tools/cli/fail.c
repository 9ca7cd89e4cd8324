#include "tools/cli/fail.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { CACHE_LINE = 64, EXIT_USAGE = 2 };

/* Messages quote file names and headers, whose control characters must not reach a terminal. */
__attribute__((format(printf, 1, 0))) static void report(const char *format, va_list arguments) {
    char message[2 * PATH_MAX];
    (void)vsnprintf(message, sizeof message, format, arguments);
    for (char *c = message; *c; c++) {
        if (iscntrl((unsigned char)*c)) *c = '?';
    }
    (void)fflush(stdout);
    (void)fprintf(stderr, "tilepool: %s\n", message);
}

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    _Exit(EXIT_FAILURE);
}

void fail_usage(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    (void)fputs("See tilepool --help.\n", stderr);
    _Exit(EXIT_USAGE);
}

void warning(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
}

void check(tp_status status) {
    if (status != TP_OK) fail("%s", tp_last_error());
}

void *allocate(size_t bytes) {
    void *memory = NULL;
    if (posix_memalign(&memory, CACHE_LINE, bytes ? bytes : 1) != 0) {
        fail("out of memory for %zu bytes", bytes);
    }
    return memory;
}
