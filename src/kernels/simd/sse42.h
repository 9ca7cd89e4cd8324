/* SSE4.2. See simd.h. */
#define VECTOR_BYTES 16
#define HAS_FMA 0

#include <nmmintrin.h>

#include "src/kernels/simd/four_lanes.h"
#include "src/kernels/simd/lane_mask.h"
#include "src/kernels/simd/zip_transpose.h"

INLINE bool mask_any(vmask mask) { return _mm_movemask_ps((vf)mask) != 0; }
INLINE vmask vf_unordered(vf a, vf b) { return (vmask)_mm_cmpunord_ps(a, b); }
INLINE vf vf_select(vmask mask, vf a, vf b) { return _mm_blendv_ps(b, a, (vf)mask); }

INLINE vf vf_max(vf a, vf b) { return _mm_max_ps(a, b); }
INLINE vf vf_min(vf a, vf b) { return _mm_min_ps(a, b); }
INLINE vi vi_max(vi a, vi b) { return (vi)_mm_max_epi32((__m128i)a, (__m128i)b); }
INLINE vi vi_min(vi a, vi b) { return (vi)_mm_min_epi32((__m128i)a, (__m128i)b); }
INLINE vi max_s8(vi a, vi b) { return (vi)_mm_max_epi8((__m128i)a, (__m128i)b); }
INLINE vi max_s16(vi a, vi b) { return (vi)_mm_max_epi16((__m128i)a, (__m128i)b); }
INLINE vi max_u8(vi a, vi b) { return (vi)_mm_max_epu8((__m128i)a, (__m128i)b); }
INLINE vf vf_sqrt(vf a) { return _mm_sqrt_ps(a); }
INLINE vd vd_sqrt(vd a) { return _mm_sqrt_pd(a); }
INLINE vf vf_round(vf a) { return _mm_round_ps(a, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vi vf_to_int(vf a) { return (vi)_mm_cvtps_epi32(a); }
INLINE vf vf_mul_add(vf a, vf b, vf c) { return a * b + c; }

INLINE vi widen_u8(vi x) { return (vi)_mm_cvtepu8_epi32((__m128i)x); }
INLINE vi widen_s8(vi x) { return (vi)_mm_cvtepi8_epi32((__m128i)x); }
INLINE vi widen_u16(vi x) { return (vi)_mm_cvtepu16_epi32((__m128i)x); }
INLINE vi narrow_8(vi x) { return (vi)_mm_shuffle_epi8((__m128i)x, _mm_set1_epi32(0x0c080400)); }
INLINE vi narrow_16(vi x) { return (vi)_mm_packus_epi32((__m128i)x, (__m128i)x); }

INLINE vu8 look_up_bytes(vu8 a, vu8 i) { return (vu8)_mm_shuffle_epi8((__m128i)a, (__m128i)i); }
INLINE vf vf_permute(vf a, vi i) {
    return (vf)_mm_shuffle_epi8((__m128i)a, (__m128i)(i * 0x04040404 + 0x03020100));
}

#include "src/kernels/simd/soft_f16.h"
