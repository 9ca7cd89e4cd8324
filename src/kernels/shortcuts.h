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

/* For loops: GCC would rather broadcast a constant again for each use than keep it. */
INLINE vi vi_constant(int32_t x) { return (vi)vf_held((vf)vi_splat(x)); }

/* Rounds to bf16, in the high half of each lane. A NaN must have no low bits to carry. */
INLINE vu round_to_high(vf x) {
#ifdef __AVX512F__
    const __mmask16 odd = _mm512_test_epi32_mask((__m512i)x, (__m512i)vi_constant(0x10000));
    return (vu)_mm512_mask_add_epi32((__m512i)((vi)x + vi_constant(0x7fff)), odd, (__m512i)x,
                                     (__m512i)vi_constant(0x8000));
#else
    return (vu)x + 0x7fff + ((vu)x >> 16 & 1);
#endif
}

/* Of LANES elements of 2 or 4 bytes, zeroes those where the mask is false. */
INLINE vi keep_where(vmask mask, vi x, int64_t size) {
#ifdef __AVX512F__
    if (size == 2) return (vi)_mm512_castsi256_si512(_mm256_maskz_mov_epi16(mask, low_half(x)));
#endif
#ifdef TILEPOOL_KERNELS_SIMD_LANE_MASK_H
    return size == 2 ? narrow_16(widen_u16(x) & mask) : x & mask;
#else
    const vi kept = vi_select(mask, size == 2 ? widen_u16(x) : x, vi_splat(0));
    return size == 2 ? narrow_16(kept) : kept;
#endif
}

/* As load_floats, for a whole vector. */
INLINE vf load_vector(tp_type type, const void *from) {
#ifdef __AVX512F__
    if (type == TP_BF16) {
        const __m512i words = (__m512i)load_bytes(from, 2 * LANES);
        __mmask32 high = 0xaaaaaaaa;
        __asm__("" : "+Yk"(high));
        return (vf)_mm512_maskz_permutexvar_epi16(high, (__m512i)(vi_iota() << 16), words);
    }
#endif
    return load_floats(type, from, LANES);
}

#endif
