/* What the process holds. */
#ifndef TESTS_SUPPORT_CENSUS_H
#define TESTS_SUPPORT_CENSUS_H

#include <stdint.h>

typedef struct {
    int64_t threads, descriptors;
    int64_t heap_bytes; /* in use, by the C library's count */
    int64_t resident_bytes, mapped_bytes;
} census;

census take_census(void);

/* The same, once at most this many threads are left, or after many seconds. One that was joined
 * stays listed for a moment. */
census census_of_threads(int64_t most);

/* The executable memory that no file is behind. */
typedef struct {
    int64_t bytes, writable_bytes;
} code_census;

code_census take_code_census(void);

#endif
