/* Streaming stores, for every x86 target. See ../streaming.h. */
#include <immintrin.h>

/* The first n bytes, to a multiple of n, which is a constant: the vector's size or half of it. */
INLINE void stream_bytes(void *to, vi x, int64_t n) {
#if VECTOR_BYTES == 64
    n == 64 ? _mm512_stream_si512(to, (__m512i)x) : _mm256_stream_si256(to, low_half(x));
#elif VECTOR_BYTES == 32
    n == 32 ? _mm256_stream_si256(to, (__m256i)x) : _mm_stream_si128(to, low_half(x));
#else
    n == 16 ? _mm_stream_si128(to, (__m128i)x) : _mm_stream_si64(to, ((__m128i)x)[0]);
#endif
}

/* Before another thread may read what was streamed. */
INLINE void stream_fence(void) { _mm_sfence(); }
