/* Ends the command with one line that names the cause. */
#ifndef TILEPOOL_CLI_FAIL_H
#define TILEPOOL_CLI_FAIL_H

#include "tilepool.h"

/* Exits with status 1. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);

/* Exits with status 2: the command line itself is wrong. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail_usage(const char *format, ...);

/* Prints such a line, and goes on. */
__attribute__((format(printf, 1, 2))) void warning(const char *format, ...);

/* Fails with the library's message unless the status is TP_OK. */
void check(tp_status status);

/* Memory aligned to a cache line, to free with free(). Never NULL. */
void *allocate(size_t bytes);

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
