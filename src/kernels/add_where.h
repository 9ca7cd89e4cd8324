/* A masked sum, beside the vocabulary of simd.h. */
#ifndef TILEPOOL_KERNELS_ADD_WHERE_H
#define TILEPOOL_KERNELS_ADD_WHERE_H

#include "src/kernels/simd.h"

/* sum + x where the mask is true. The sum is not -0. */
INLINE vf add_where(vmask mask, vf sum, vf x) {
#if defined(__AVX512F__) && !defined(__clang__)
    /* From the intrinsic, GCC makes a copy of the sum for every add. */
    if (__builtin_constant_p(sum[0])) return vf_select(mask, sum + x, sum);
    __asm__("vaddps %1, %0, %0%{%2%}" : "+v"(sum) : "vm"(x), "Yk"(mask));
    return sum;
#elif defined(TILEPOOL_KERNELS_SIMD_LANE_MASK_H)
    return sum + (vf)((vi)x & mask);
#else
    return vf_select(mask, sum + x, sum);
#endif
}

#endif
