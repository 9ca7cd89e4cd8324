/* Steps that the vocabulary of simd.h can spell, and that AVX-512 does in one instruction. */
#ifndef TILEPOOL_KERNELS_SHORTCUTS_H
#define TILEPOOL_KERNELS_SHORTCUTS_H

#include "src/kernels/lanes.h"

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

/* The high 16 bits of each lane, from the vector's first byte. */
INLINE vi narrow_high(vu x) {
#ifdef __AVX512F__
    return (vi)_mm512_permutexvar_epi16((__m512i)(vi_iota() * 0x40004 + 0x30001), (__m512i)x);
#else
    return narrow_16((vi)(x >> 16));
#endif
}

/* As load_floats, for a whole vector. */
INLINE vf load_vector(tp_type type, const void *from) {
#ifdef __AVX512F__
    if (type == TP_BF16) {
        const __m512i words = (__m512i)load_bytes(from, 2 * LANES);
        return (vf)_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, (__m512i)(vi_iota() << 16), words);
    }
#endif
    return load_floats(type, from, LANES);
}

#endif
