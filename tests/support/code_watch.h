/* The executable memory that the program has asked for since it started. */
#ifndef TESTS_SUPPORT_CODE_WATCH_H
#define TESTS_SUPPORT_CODE_WATCH_H

#include <stdint.h>

typedef struct {
    int64_t requests, bytes, largest_bytes;
    int64_t writable_requests; /* for memory that is writable too */
} code_requests;

code_requests code_requests_so_far(void);

#endif
