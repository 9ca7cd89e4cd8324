/* Moving lanes and bytes in a 128-bit vector, where compilers find the best instructions. */
#ifndef TILEPOOL_KERNELS_SIMD_FOUR_LANES_H
#define TILEPOOL_KERNELS_SIMD_FOUR_LANES_H

#include "src/kernels/simd/piecewise.h"

INLINE vi load_bytes(const void *from, int64_t n) { return (vi)load_words(from, n); }
INLINE void store_bytes(void *to, vi x, int64_t n) { store_words(to, (word_pair)x, n); }

INLINE vf vf_even(vf a, vf b) { return __builtin_shufflevector(a, b, 0, 2, 4, 6); }
INLINE vf vf_odd(vf a, vf b) { return __builtin_shufflevector(a, b, 1, 3, 5, 7); }
INLINE vf vf_zip_low(vf a, vf b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); }
INLINE vf vf_zip_high(vf a, vf b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); }

INLINE vi load_quads(const char *from, int64_t stride, int64_t n) {
    (void)stride;
    return load_bytes(from, n);
}

INLINE void store_quads(char *to, int64_t stride, vi x, int64_t n) {
    (void)stride;
    store_bytes(to, x, n);
}

INLINE vi quad_zip_low(vi a, vi b, int64_t size) {
    if (size == 1)
        return (vi)__builtin_shufflevector((vu8)a, (vu8)b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
                                           6, 22, 7, 23);
    if (size == 2) return (vi)__builtin_shufflevector((vu16)a, (vu16)b, 0, 8, 1, 9, 2, 10, 3, 11);
    if (size == 4) return __builtin_shufflevector(a, b, 0, 4, 1, 5);
    return (vi)__builtin_shufflevector((word_pair)a, (word_pair)b, 0, 2);
}

INLINE vi quad_zip_high(vi a, vi b, int64_t size) {
    if (size == 1)
        return (vi)__builtin_shufflevector((vu8)a, (vu8)b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                           29, 14, 30, 15, 31);
    if (size == 2) return (vi)__builtin_shufflevector((vu16)a, (vu16)b, 4, 12, 5, 13, 6, 14, 7, 15);
    if (size == 4) return __builtin_shufflevector(a, b, 2, 6, 3, 7);
    return (vi)__builtin_shufflevector((word_pair)a, (word_pair)b, 1, 3);
}

#endif
