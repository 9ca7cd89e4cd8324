/* SVE at the fixed length of VECTOR_BYTES, at which GNU vectors convert to and from its types.
 * Nothing here needs SVE2. See simd.h. */
#define HAS_FMA 1
#define HAS_MAXIMUM
#define GROUP_BYTES VECTOR_BYTES

#include <arm_sve.h>

#include "src/kernels/simd/vector.h"

_Static_assert(__ARM_FEATURE_SVE_BITS == 8 * VECTOR_BYTES, "-msve-vector-bits does not match");

typedef svbool_t vmask __attribute__((arm_sve_vector_bits(8 * VECTOR_BYTES)));

#define ALL svptrue_b8()
/* The bits of a vi as elements of another type, and back. */
#define AS(type, x) svreinterpret_##type##_s32(x)
#define BITS(x) as_vi(svreinterpret_s32(x))

/* Clang converts between the two, but refuses a cast. */
INLINE vi as_vi(svint32_t x) { return x; }

INLINE vmask mask_and(vmask a, vmask b) { return svand_b_z(ALL, a, b); }
INLINE vmask mask_or(vmask a, vmask b) { return svorr_b_z(ALL, a, b); }
INLINE bool mask_any(vmask mask) { return svptest_any(ALL, mask); }
INLINE vmask vf_gt(vf a, vf b) { return svcmpgt_f32(ALL, a, b); }
INLINE vmask vf_ge(vf a, vf b) { return svcmpge_f32(ALL, a, b); }
INLINE vmask vf_eq(vf a, vf b) { return svcmpeq_f32(ALL, a, b); }
INLINE vmask vf_unordered(vf a, vf b) { return svcmpuo_f32(ALL, a, b); }
INLINE vmask vi_gt(vi a, vi b) { return svcmpgt_s32(ALL, a, b); }
INLINE vmask vi_eq(vi a, vi b) { return svcmpeq_s32(ALL, a, b); }
INLINE vf vf_select(vmask mask, vf a, vf b) { return svsel_f32(mask, a, b); }

INLINE vf vf_maximum(vf a, vf b) { return svmax_f32_x(ALL, a, b); }
INLINE vd vd_maximum(vd a, vd b) { return svmax_f64_x(svptrue_b64(), a, b); }
INLINE vf vf_max(vf a, vf b) { return vf_select(vf_gt(a, b), a, b); }
INLINE vf vf_min(vf a, vf b) { return vf_select(vf_gt(b, a), a, b); }
INLINE vi vi_max(vi a, vi b) { return svmax_s32_x(ALL, a, b); }
INLINE vi vi_min(vi a, vi b) { return svmin_s32_x(ALL, a, b); }
INLINE vi max_s8(vi a, vi b) { return BITS(svmax_x(ALL, AS(s8, a), AS(s8, b))); }
INLINE vi max_s16(vi a, vi b) { return BITS(svmax_x(ALL, AS(s16, a), AS(s16, b))); }
INLINE vi max_u8(vi a, vi b) { return BITS(svmax_x(ALL, AS(u8, a), AS(u8, b))); }
INLINE vf vf_sqrt(vf a) { return svsqrt_f32_x(ALL, a); }
INLINE vd vd_sqrt(vd a) { return svsqrt_f64_x(svptrue_b64(), a); }
INLINE vf vf_round(vf a) { return svrintn_f32_x(ALL, a); }
INLINE vi vf_to_int(vf a) { return svcvt_s32_f32_x(ALL, vf_round(a)); }
INLINE vd vd_mul_add(vd a, vd b, vd c) { return svmla_f64_x(svptrue_b64(), c, a, b); }
INLINE vf vf_mul_add(vf a, vf b, vf c) { return svmad_f32_x(ALL, a, b, c); }

INLINE svbool_t first_bytes(int64_t n) { return svwhilelt_b8_s64(0, n); }

INLINE vi load_bytes(const void *from, int64_t n) {
    if (__builtin_constant_p(n) && n == VECTOR_BYTES) return (vi)vf_load(from);
    return BITS(svld1_u8(first_bytes(n), from));
}

INLINE void store_bytes(void *to, vi x, int64_t n) {
    if (__builtin_constant_p(n) && n == VECTOR_BYTES) {
        vf_store(to, (vf)x);
    } else {
        svst1_u8(first_bytes(n), to, AS(u8, x));
    }
}

INLINE vi widen_u8(vi x) { return BITS(svunpklo(svunpklo(AS(u8, x)))); }
INLINE vi widen_s8(vi x) { return svunpklo(svunpklo(AS(s8, x))); }
INLINE vi widen_u16(vi x) { return BITS(svunpklo(AS(u16, x))); }
INLINE vf widen_f16(vi x) { return svcvt_f32_x(ALL, AS(f16, widen_u16(x))); }
INLINE vi narrow_16(vi x) { return BITS(svuzp1(AS(u16, x), AS(u16, x))); }
INLINE vi narrow_f16(vf x) { return narrow_16(BITS(svcvt_f16_f32_x(ALL, x))); }

INLINE vi narrow_8(vi x) {
    svuint8_t halves = AS(u8, narrow_16(x));
    return BITS(svuzp1(halves, halves));
}

INLINE vf vf_even(vf a, vf b) { return svuzp1_f32(a, b); }
INLINE vf vf_odd(vf a, vf b) { return svuzp2_f32(a, b); }
INLINE vf vf_zip_low(vf a, vf b) { return svzip1_f32(a, b); }
INLINE vf vf_zip_high(vf a, vf b) { return svzip2_f32(a, b); }
INLINE vu8 look_up_bytes(vu8 a, vu8 i) { return svtbl_u8(a, i); }
INLINE vf vf_permute(vf a, vi i) { return svtbl_f32(a, (vu)i); }

enum { QUADS = VECTOR_BYTES / 16 };

INLINE vi load_quads(const char *from, int64_t stride, int64_t n) {
    svuint8_t x = svld1_u8(first_bytes(n), (const void *)(from + (QUADS - 1) * stride));
    UNROLLED
    for (int k = QUADS - 2; k >= 0; k--) {
        x = svsplice(first_bytes(16), svld1_u8(first_bytes(n), (const void *)(from + k * stride)),
                     x);
    }
    return BITS(x);
}

INLINE void store_quads(char *to, int64_t stride, vi x, int64_t n) {
    svuint8_t bytes = AS(u8, x);
    UNROLLED
    for (int k = 0; k < QUADS; k++, bytes = svext(bytes, bytes, 16)) {
        svst1_u8(first_bytes(n), (void *)(to + k * stride), bytes);
    }
}

/* SVE's zips take the first half of the whole vector, so each quad's half is moved there first. */
INLINE vi zip_first_halves(svint64_t a, svint64_t b, int64_t size) {
    if (size == 1) return BITS(svzip1(svreinterpret_u8(a), svreinterpret_u8(b)));
    if (size == 2) return BITS(svzip1(svreinterpret_u16(a), svreinterpret_u16(b)));
    return svzip1(svreinterpret_s32(a), svreinterpret_s32(b));
}

INLINE vi quad_zip_low(vi a, vi b, int64_t size) {
    svint64_t x = AS(s64, a), y = AS(s64, b);
    return size == 8 ? BITS(svtrn1(x, y)) : zip_first_halves(svuzp1(x, x), svuzp1(y, y), size);
}

INLINE vi quad_zip_high(vi a, vi b, int64_t size) {
    svint64_t x = AS(s64, a), y = AS(s64, b);
    return size == 8 ? BITS(svtrn2(x, y)) : zip_first_halves(svuzp2(x, x), svuzp2(y, y), size);
}

#undef ALL
#undef AS
#undef BITS

#include "src/kernels/simd/zip_transpose.h"
