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
INLINE vf vf_slide(vf a, vf b) { return __builtin_shufflevector(a, b, 1, 2, 3, 7); }

INLINE vf vf_gather(const float *from, vi i) {
    return (vf){from[i[0]], from[i[1]], from[i[2]], from[i[3]]};
}

#endif
