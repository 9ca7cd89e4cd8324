/* AVX2, with FMA and F16C. See simd.h. */
#define VECTOR_BYTES 32
#define HAS_FMA 1
#define IN_REGISTER "+x"

#include <immintrin.h>

#include "src/kernels/simd/lane_mask.h"
#include "src/kernels/simd/piecewise.h"

enum { NEAREST_EVEN = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC };

INLINE bool mask_any(vmask mask) { return _mm256_movemask_ps((vf)mask) != 0; }
INLINE vmask vf_unordered(vf a, vf b) { return (vmask)_mm256_cmp_ps(a, b, _CMP_UNORD_Q); }
INLINE vf vf_select(vmask mask, vf a, vf b) { return _mm256_blendv_ps(b, a, (vf)mask); }

INLINE vf vf_max(vf a, vf b) { return _mm256_max_ps(a, b); }
INLINE vf vf_min(vf a, vf b) { return _mm256_min_ps(a, b); }
INLINE vi vi_max(vi a, vi b) { return (vi)_mm256_max_epi32((__m256i)a, (__m256i)b); }
INLINE vi vi_min(vi a, vi b) { return (vi)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE vi max_s8(vi a, vi b) { return (vi)_mm256_max_epi8((__m256i)a, (__m256i)b); }
INLINE vi max_s16(vi a, vi b) { return (vi)_mm256_max_epi16((__m256i)a, (__m256i)b); }
INLINE vi max_u8(vi a, vi b) { return (vi)_mm256_max_epu8((__m256i)a, (__m256i)b); }
INLINE vf vf_sqrt(vf a) { return _mm256_sqrt_ps(a); }
INLINE vd vd_sqrt(vd a) { return _mm256_sqrt_pd(a); }
INLINE vf vf_round(vf a) { return _mm256_round_ps(a, NEAREST_EVEN); }
INLINE vi vf_to_int(vf a) { return (vi)_mm256_cvtps_epi32(a); }
INLINE vd vd_mul_add(vd a, vd b, vd c) { return _mm256_fmadd_pd(a, b, c); }
INLINE vf vf_mul_add(vf a, vf b, vf c) { return _mm256_fmadd_ps(a, b, c); }

INLINE __m128i low_half(vi x) { return _mm256_castsi256_si128((__m256i)x); }
INLINE __m128i high_half(vi x) { return _mm256_extracti128_si256((__m256i)x, 1); }
INLINE vi from_low_half(__m128i x) { return (vi)_mm256_zextsi128_si256(x); }

/* In pieces: masked moves know no bytes, and AMD's cores take dozens of cycles to store one. */
INLINE vi load_bytes(const void *from, int64_t n) {
    if (n >= VECTOR_BYTES) return (vi)vf_load(from);
    __m128i low = (__m128i)load_words(from, n);
    if (n <= 16) return from_low_half(low);
    return (vi)_mm256_set_m128i((__m128i)load_words((const char *)from + 16, n - 16), low);
}

INLINE void store_bytes(void *to, vi x, int64_t n) {
    if (n >= VECTOR_BYTES) {
        vf_store(to, (vf)x);
        return;
    }
    store_words(to, (word_pair)low_half(x), n);
    if (n > 16) store_words((char *)to + 16, (word_pair)high_half(x), n - 16);
}

INLINE vi widen_u8(vi x) { return (vi)_mm256_cvtepu8_epi32(low_half(x)); }
INLINE vi widen_s8(vi x) { return (vi)_mm256_cvtepi8_epi32(low_half(x)); }
INLINE vi widen_u16(vi x) { return (vi)_mm256_cvtepu16_epi32(low_half(x)); }
INLINE vf widen_f16(vi x) { return _mm256_cvtph_ps(low_half(x)); }
INLINE vi narrow_16(vi x) { return from_low_half(_mm_packus_epi32(low_half(x), high_half(x))); }
INLINE vi narrow_f16(vf x) { return from_low_half(_mm256_cvtps_ph(x, NEAREST_EVEN)); }

INLINE vi narrow_8(vi x) {
    __m128i halves = low_half(narrow_16(x));
    return from_low_half(_mm_packus_epi16(halves, halves));
}

#define HAS_WIDEN_TO_16
INLINE vi widen_s8_to_16(vi x) { return (vi)_mm256_cvtepi8_epi16(low_half(x)); }

/* Most shuffles work within 128-bit halves; this puts their quarters in order. */
INLINE vf swap_middle_quarters(vf a) { return (vf)_mm256_permute4x64_pd((__m256d)a, 0xd8); }

INLINE vf vf_even(vf a, vf b) { return swap_middle_quarters(_mm256_shuffle_ps(a, b, 0x88)); }
INLINE vf vf_odd(vf a, vf b) { return swap_middle_quarters(_mm256_shuffle_ps(a, b, 0xdd)); }

INLINE vf vf_zip_low(vf a, vf b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

INLINE vf vf_zip_high(vf a, vf b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

INLINE vu8 look_up_bytes(vu8 a, vu8 i) { return (vu8)_mm256_shuffle_epi8((__m256i)a, (__m256i)i); }
INLINE vf vf_permute(vf a, vi i) { return _mm256_permutevar8x32_ps(a, (__m256i)i); }

INLINE void vf_transpose(vf rows[LANES]) {
    vf pairs[LANES], quads[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    UNROLLED
    for (int i = 0; i < LANES; i += 2) {
        int first = (i & 4) + (i >> 1 & 1);
        quads[i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
        quads[i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xee);
    }
    UNROLLED
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

INLINE vi load_quads(const char *from, int64_t stride, int64_t n) {
    return (vi)_mm256_set_m128i((__m128i)load_words(from + stride, n),
                                (__m128i)load_words(from, n));
}

INLINE void store_quads(char *to, int64_t stride, vi x, int64_t n) {
    store_words(to, (word_pair)low_half(x), n);
    store_words(to + stride, (word_pair)high_half(x), n);
}

INLINE vi quad_zip_low(vi a, vi b, int64_t size) {
    if (size == 1) return (vi)_mm256_unpacklo_epi8((__m256i)a, (__m256i)b);
    if (size == 2) return (vi)_mm256_unpacklo_epi16((__m256i)a, (__m256i)b);
    if (size == 4) return (vi)_mm256_unpacklo_epi32((__m256i)a, (__m256i)b);
    return (vi)_mm256_unpacklo_epi64((__m256i)a, (__m256i)b);
}

INLINE vi quad_zip_high(vi a, vi b, int64_t size) {
    if (size == 1) return (vi)_mm256_unpackhi_epi8((__m256i)a, (__m256i)b);
    if (size == 2) return (vi)_mm256_unpackhi_epi16((__m256i)a, (__m256i)b);
    if (size == 4) return (vi)_mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
    return (vi)_mm256_unpackhi_epi64((__m256i)a, (__m256i)b);
}
