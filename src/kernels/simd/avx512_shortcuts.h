/* The words of ../shortcuts.h, in AVX-512. */

INLINE vf add_where(vmask mask, vf sum, vf x) {
#ifndef __clang__
    /* From the intrinsic, GCC makes a copy of the sum for every add. */
    if (!__builtin_constant_p(sum[0])) {
        __asm__("vaddps %1, %0, %0%{%2%}" : "+v"(sum) : "vm"(x), "Yk"(mask));
        return sum;
    }
#endif
    return vf_select(mask, sum + x, sum);
}

INLINE vi narrow_high(vu x) {
    return (vi)_mm512_permutexvar_epi16((__m512i)(vi_iota() * 0x40004 + 0x30001), (__m512i)x);
}

INLINE vu round_to_high(vf x) {
    const __mmask16 odd = _mm512_test_epi32_mask((__m512i)x, (__m512i)vi_constant(0x10000));
    return (vu)_mm512_mask_add_epi32((__m512i)((vi)x + vi_constant(0x7fff)), odd, (__m512i)x,
                                     (__m512i)vi_constant(0x8000));
}

INLINE vi keep_where(vmask mask, vi x, int64_t size) {
    if (size == 2) return (vi)_mm512_castsi256_si512(_mm256_maskz_mov_epi16(mask, low_half(x)));
    return vi_select(mask, x, vi_splat(0));
}

INLINE vf load_vector(tp_type type, const void *from) {
    if (type != TP_BF16) return load_floats(type, from, LANES);
    const __m512i words = (__m512i)load_bytes(from, 2 * LANES);
    __mmask32 high = 0xaaaaaaaa;
    __asm__("" : "+Yk"(high));
    return (vf)_mm512_maskz_permutexvar_epi16(high, (__m512i)(vi_iota() << 16), words);
}
