/* Non-temporal stores, beside the vocabulary of simd.h. Arm's cores bypass their caches by
 * themselves, so there these are plain. */
#ifndef TILEPOOL_KERNELS_NONTEMPORAL_H
#define TILEPOOL_KERNELS_NONTEMPORAL_H

#include "src/base/alloc.h"
#include "src/base/checked.h"
#include "src/kernels/simd.h"

#ifdef __x86_64__
#include <immintrin.h>

/* The address is a multiple of the vector's size. */
INLINE void store_nontemporal(void *to, vf x) {
#if VECTOR_BYTES == 64
    _mm512_stream_ps(to, x);
#elif VECTOR_BYTES == 32
    _mm256_stream_ps(to, x);
#else
    _mm_stream_ps(to, x);
#endif
}

/* The fence comes before another thread may read what was stored. */
INLINE void fence_nontemporal(void) { _mm_sfence(); }
#else
INLINE void store_nontemporal(void *to, vf x) { vf_store(to, x); }
INLINE void fence_nontemporal(void) {}
#endif

/* Copies any bytes. The ragged ends take plain stores. */
INLINE void copy_nontemporal(char *to, const char *from, int64_t bytes) {
    int64_t i = tpi_min((int64_t)(-(uintptr_t)to % TPI_CACHE_LINE), bytes);
    if (i) memcpy(to, from, (size_t)i);
    for (; i + TPI_CACHE_LINE <= bytes; i += TPI_CACHE_LINE) {
        UNROLLED
        for (int part = 0; part < TPI_CACHE_LINE; part += VECTOR_BYTES) {
            store_nontemporal(to + i + part, vf_load(from + i + part));
        }
    }
    if (i < bytes) memcpy(to + i, from + i, (size_t)(bytes - i));
}

#endif
