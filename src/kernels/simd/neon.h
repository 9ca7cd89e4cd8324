/* AArch64's Advanced SIMD. See simd.h. */
#define VECTOR_BYTES 16
#define HAS_FMA 1
#define HAS_MAXIMUM
#define CONVERTIBLE_INT int64_t

#include <arm_neon.h>

#include "src/kernels/simd/four_lanes.h"
#include "src/kernels/simd/lane_mask.h"
#include "src/kernels/simd/zip_transpose.h"

INLINE bool mask_any(vmask mask) { return vmaxvq_u32((vu)mask) != 0; }
INLINE vmask vf_unordered(vf a, vf b) { return (vmask) ~(vceqq_f32(a, a) & vceqq_f32(b, b)); }
INLINE vf vf_select(vmask mask, vf a, vf b) { return vbslq_f32((vu)mask, a, b); }

INLINE vf vf_maximum(vf a, vf b) { return vmaxq_f32(a, b); }

INLINE vd vd_maximum(vd a, vd b) { return vmaxq_f64(a, b); }
INLINE vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
INLINE vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
INLINE vi vi_max(vi a, vi b) { return vmaxq_s32(a, b); }
INLINE vi vi_min(vi a, vi b) { return vminq_s32(a, b); }
INLINE vi max_s8(vi a, vi b) { return (vi)vmaxq_s8((int8x16_t)a, (int8x16_t)b); }
INLINE vi max_s16(vi a, vi b) { return (vi)vmaxq_s16((int16x8_t)a, (int16x8_t)b); }
INLINE vi max_u8(vi a, vi b) { return (vi)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b); }
INLINE vf vf_sqrt(vf a) { return vsqrtq_f32(a); }
INLINE vd vd_sqrt(vd a) { return vsqrtq_f64(a); }
INLINE vf vf_round(vf a) { return vrndnq_f32(a); }
INLINE vi vf_to_int(vf a) { return vcvtnq_s32_f32(a); }
INLINE vd vd_mul_add(vd a, vd b, vd c) { return vfmaq_f64(c, a, b); }
INLINE vf vf_mul_add(vf a, vf b, vf c) { return vfmaq_f32(c, a, b); }

INLINE vi from_low_half(uint16x4_t x) { return (vi)vcombine_u16(x, vdup_n_u16(0)); }

INLINE vi widen_u16(vi x) { return (vi)vmovl_u16(vget_low_u16((uint16x8_t)x)); }
INLINE vi widen_u8(vi x) { return widen_u16((vi)vmovl_u8(vget_low_u8((uint8x16_t)x))); }
INLINE vi widen_s8(vi x) { return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)x)))); }
INLINE vf widen_f16(vi x) { return vcvt_f32_f16(vget_low_f16((float16x8_t)x)); }
INLINE vi narrow_16(vi x) { return from_low_half(vmovn_u32((vu)x)); }
INLINE vi narrow_8(vi x) { return (vi)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)vi_splat(0x0c080400)); }
INLINE vi narrow_f16(vf x) { return from_low_half((uint16x4_t)vcvt_f16_f32(x)); }

INLINE vu8 look_up_bytes(vu8 a, vu8 i) { return vqtbl1q_u8(a, i); }
INLINE vf vf_permute(vf a, vi i) {
    return (vf)vqtbl1q_u8((uint8x16_t)a, (uint8x16_t)(i * 0x04040404 + 0x03020100));
}
