/* AVX-512 F, BW, DQ and VL. See simd.h. */
#define VECTOR_BYTES 64
#define HAS_FMA 1
#define IN_REGISTER "+v"

#include <immintrin.h>

#include "src/kernels/simd/vector.h"

enum { NEAREST_EVEN = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC };

typedef __mmask16 vmask;

INLINE vmask mask_and(vmask a, vmask b) { return _kand_mask16(a, b); }
INLINE vmask mask_or(vmask a, vmask b) { return _kor_mask16(a, b); }
INLINE bool mask_any(vmask mask) { return mask != 0; }
INLINE vmask vf_gt(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
INLINE vmask vf_ge(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }
INLINE vmask vf_eq(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
INLINE vmask vf_unordered(vf a, vf b) { return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q); }
INLINE vmask vi_gt(vi a, vi b) { return _mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)b); }
INLINE vmask vi_eq(vi a, vi b) { return _mm512_cmpeq_epi32_mask((__m512i)a, (__m512i)b); }
INLINE vf vf_select(vmask mask, vf a, vf b) { return _mm512_mask_blend_ps(mask, b, a); }

INLINE vf vf_max(vf a, vf b) { return _mm512_max_ps(a, b); }
INLINE vf vf_min(vf a, vf b) { return _mm512_min_ps(a, b); }
INLINE vi vi_max(vi a, vi b) { return (vi)_mm512_max_epi32((__m512i)a, (__m512i)b); }
INLINE vi vi_min(vi a, vi b) { return (vi)_mm512_min_epi32((__m512i)a, (__m512i)b); }
INLINE vi max_s8(vi a, vi b) { return (vi)_mm512_max_epi8((__m512i)a, (__m512i)b); }
INLINE vi max_s16(vi a, vi b) { return (vi)_mm512_max_epi16((__m512i)a, (__m512i)b); }
INLINE vi max_u8(vi a, vi b) { return (vi)_mm512_max_epu8((__m512i)a, (__m512i)b); }
INLINE vf vf_sqrt(vf a) { return _mm512_sqrt_ps(a); }
INLINE vd vd_sqrt(vd a) { return _mm512_sqrt_pd(a); }
INLINE vf vf_round(vf a) { return _mm512_roundscale_ps(a, NEAREST_EVEN); }
INLINE vi vf_to_int(vf a) { return (vi)_mm512_cvtps_epi32(a); }
INLINE vd vd_mul_add(vd a, vd b, vd c) { return _mm512_fmadd_pd(a, b, c); }
INLINE vf vf_mul_add(vf a, vf b, vf c) { return _mm512_fmadd_ps(a, b, c); }

INLINE __m128i low_quarter(vi x) { return _mm512_castsi512_si128((__m512i)x); }
INLINE __m256i low_half(vi x) { return _mm512_castsi512_si256((__m512i)x); }
INLINE vi from_low_quarter(__m128i x) { return (vi)_mm512_zextsi128_si512(x); }
INLINE vi from_low_half(__m256i x) { return (vi)_mm512_zextsi256_si512(x); }

INLINE __mmask64 first_bytes(int64_t n) { return _bzhi_u64(UINT64_MAX, (unsigned)n); }

INLINE vi load_bytes(const void *from, int64_t n) {
    if (__builtin_constant_p(n)) {
        if (n == 64) return (vi)vf_load(from);
        if (n == 32) return from_low_half(_mm256_loadu_si256(from));
        if (n == 16) return from_low_quarter(_mm_loadu_si128(from));
    }
    return (vi)_mm512_maskz_loadu_epi8(first_bytes(n), from);
}

INLINE void store_bytes(void *to, vi x, int64_t n) {
    if (__builtin_constant_p(n) && n == 64) {
        vf_store(to, (vf)x);
    } else if (__builtin_constant_p(n) && n == 32) {
        _mm256_storeu_si256(to, low_half(x));
    } else if (__builtin_constant_p(n) && n == 16) {
        _mm_storeu_si128(to, low_quarter(x));
    } else {
        _mm512_mask_storeu_epi8(to, first_bytes(n), (__m512i)x);
    }
}

INLINE vi widen_u8(vi x) { return (vi)_mm512_cvtepu8_epi32(low_quarter(x)); }
INLINE vi widen_s8(vi x) { return (vi)_mm512_cvtepi8_epi32(low_quarter(x)); }
INLINE vi widen_u16(vi x) { return (vi)_mm512_cvtepu16_epi32(low_half(x)); }
INLINE vf widen_f16(vi x) { return _mm512_cvtph_ps(low_half(x)); }
INLINE vi narrow_8(vi x) { return from_low_quarter(_mm512_cvtepi32_epi8((__m512i)x)); }
INLINE vi narrow_16(vi x) { return from_low_half(_mm512_cvtepi32_epi16((__m512i)x)); }
INLINE vi narrow_f16(vf x) { return from_low_half(_mm512_cvtps_ph(x, NEAREST_EVEN)); }

#define HAS_WIDEN_TO_16
INLINE vi widen_s8_to_16(vi x) { return (vi)_mm512_cvtepi8_epi16(low_half(x)); }

/* Lanes of a count from 0, and those of b from LANES. */
INLINE vf pick_lanes(vf a, vf b, vi i) { return _mm512_permutex2var_ps(a, (__m512i)i, b); }
INLINE vi zip_lanes(void) { return (vi_iota() >> 1) + (vi_iota() & 1) * LANES; }

INLINE vf vf_even(vf a, vf b) { return pick_lanes(a, b, vi_iota() * 2); }
INLINE vf vf_odd(vf a, vf b) { return pick_lanes(a, b, vi_iota() * 2 + 1); }
INLINE vf vf_zip_low(vf a, vf b) { return pick_lanes(a, b, zip_lanes()); }
INLINE vf vf_zip_high(vf a, vf b) { return pick_lanes(a, b, zip_lanes() + LANES / 2); }
INLINE vu8 look_up_bytes(vu8 a, vu8 i) { return (vu8)_mm512_shuffle_epi8((__m512i)a, (__m512i)i); }
INLINE vf vf_permute(vf a, vi i) { return _mm512_permutexvar_ps((__m512i)i, a); }

/* A masked move pays for the cache lines of its whole width, so these are narrow. */
INLINE __m128i load_quad(const char *from, int64_t n) {
    if (__builtin_constant_p(n) && n == 16) return _mm_loadu_si128((const void *)from);
    return _mm_maskz_loadu_epi8((__mmask16)first_bytes(n), from);
}

INLINE void store_quad(char *to, __m128i x, int64_t n) {
    if (__builtin_constant_p(n) && n == 16) {
        _mm_storeu_si128((void *)to, x);
    } else {
        _mm_mask_storeu_epi8(to, (__mmask16)first_bytes(n), x);
    }
}

INLINE vi load_quads(const char *from, int64_t stride, int64_t n) {
    __m512i x = _mm512_castsi128_si512(load_quad(from, n));
    x = _mm512_inserti32x4(x, load_quad(from + stride, n), 1);
    x = _mm512_inserti32x4(x, load_quad(from + 2 * stride, n), 2);
    return (vi)_mm512_inserti32x4(x, load_quad(from + 3 * stride, n), 3);
}

INLINE void store_quads(char *to, int64_t stride, vi x, int64_t n) {
    store_quad(to, low_quarter(x), n);
    store_quad(to + stride, _mm512_extracti32x4_epi32((__m512i)x, 1), n);
    store_quad(to + 2 * stride, _mm512_extracti32x4_epi32((__m512i)x, 2), n);
    store_quad(to + 3 * stride, _mm512_extracti32x4_epi32((__m512i)x, 3), n);
}

INLINE vi quad_zip_low(vi a, vi b, int64_t size) {
    if (size == 1) return (vi)_mm512_unpacklo_epi8((__m512i)a, (__m512i)b);
    if (size == 2) return (vi)_mm512_unpacklo_epi16((__m512i)a, (__m512i)b);
    if (size == 4) return (vi)_mm512_unpacklo_epi32((__m512i)a, (__m512i)b);
    return (vi)_mm512_unpacklo_epi64((__m512i)a, (__m512i)b);
}

INLINE vi quad_zip_high(vi a, vi b, int64_t size) {
    if (size == 1) return (vi)_mm512_unpackhi_epi8((__m512i)a, (__m512i)b);
    if (size == 2) return (vi)_mm512_unpackhi_epi16((__m512i)a, (__m512i)b);
    if (size == 4) return (vi)_mm512_unpackhi_epi32((__m512i)a, (__m512i)b);
    return (vi)_mm512_unpackhi_epi64((__m512i)a, (__m512i)b);
}

#include "src/kernels/simd/zip_transpose.h"
