/* Failure: a status for the caller, and a message for tp_last_error. */
#ifndef TILEPOOL_BASE_STATUS_H
#define TILEPOOL_BASE_STATUS_H

#include "tilepool.h"

enum { TPI_MESSAGE_BYTES = 320 };

/* Sets this thread's message. */
__attribute__((format(printf, 1, 2), cold)) void tpi_set_error(const char *format, ...);

/* Puts "<prefix>: " before this thread's message. */
__attribute__((format(printf, 1, 2), cold)) void tpi_prefix_error(const char *format, ...);

/* A macro, so that compilers and analyzers see which status comes back. */
#define TPI_FAIL(status, ...) (tpi_set_error(__VA_ARGS__), (status))
#define TPI_INVALID(...) TPI_FAIL(TP_INVALID_ARGUMENT, __VA_ARGS__)

#define TPI_TRY(call)                                                                              \
    do {                                                                                           \
        tp_status tried = (call);                                                                  \
        if (tried != TP_OK) return tried;                                                          \
    } while (0)

/* Refuses a descriptor whose reserved words are not all zero. */
tp_status tpi_check_reserved(const char *descriptor, const uint64_t *words, size_t count);

#define TPI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#endif
