/* Stores that bypass the caches, beside the vocabulary of simd.h. Arm's cores begin to stream by
 * themselves, so there these are plain. */
#ifndef TILEPOOL_KERNELS_STREAMING_H
#define TILEPOOL_KERNELS_STREAMING_H

#include "src/base/alloc.h"
#include "src/base/checked.h"
#include "src/kernels/simd.h"

#ifdef __x86_64__
#include "src/kernels/simd/x86_streams.h"
#else
INLINE void stream_bytes(void *to, vi x, int64_t n) { store_bytes(to, x, n); }
INLINE void stream_fence(void) {}
#endif

/* Any bytes: the ragged ends take plain stores. */
INLINE void stream_run(char *to, const char *from, int64_t bytes) {
    int64_t i = tpi_min((int64_t)(-(uintptr_t)to % TPI_CACHE_LINE), bytes);
    if (i) memcpy(to, from, (size_t)i);
    for (; i + TPI_CACHE_LINE <= bytes; i += TPI_CACHE_LINE) {
        UNROLLED
        for (int part = 0; part < TPI_CACHE_LINE; part += VECTOR_BYTES) {
            stream_bytes(to + i + part, (vi)vf_load(from + i + part), VECTOR_BYTES);
        }
    }
    if (i < bytes) memcpy(to + i, from + i, (size_t)(bytes - i));
}

#endif
