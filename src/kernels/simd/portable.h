/* GNU vectors alone: the compiler uses what the baseline CPU has. See simd.h. */
#define VECTOR_BYTES 16
#define HAS_FMA 0

/* Nearly every CPU of these families has a better target, so this one need only be small. */
#if defined(__x86_64__) || defined(__aarch64__)
#define IS_BUILT_FOR_SIZE
#endif

#include "src/kernels/simd/four_lanes.h"
#include "src/kernels/simd/lane_mask.h"
#include "src/kernels/simd/zip_transpose.h"

INLINE bool mask_any(vmask mask) { return (((word_pair)mask)[0] | ((word_pair)mask)[1]) != 0; }

// NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself
INLINE vmask vf_unordered(vf a, vf b) { return (a != a) | (b != b); }

INLINE vi choose_bits(vi mask, vi a, vi b) { return (mask & a) | (~mask & b); }
INLINE vf vf_select(vmask mask, vf a, vf b) { return (vf)choose_bits(mask, (vi)a, (vi)b); }
INLINE vf vf_max(vf a, vf b) { return vf_select(a > b, a, b); }
INLINE vf vf_min(vf a, vf b) { return vf_select(a < b, a, b); }
INLINE vi vi_max(vi a, vi b) { return choose_bits(a > b, a, b); }
INLINE vi vi_min(vi a, vi b) { return choose_bits(a < b, a, b); }
INLINE vi max_s8(vi a, vi b) { return choose_bits((vi)((vs8)a > (vs8)b), a, b); }
INLINE vi max_s16(vi a, vi b) { return choose_bits((vi)((vs16)a > (vs16)b), a, b); }
INLINE vi max_u8(vi a, vi b) { return choose_bits((vi)((vu8)a > (vu8)b), a, b); }
INLINE vf vf_mul_add(vf a, vf b, vf c) { return a * b + c; }

INLINE vf vf_sqrt(vf a) {
    return (vf){__builtin_sqrtf(a[0]), __builtin_sqrtf(a[1]), __builtin_sqrtf(a[2]),
                __builtin_sqrtf(a[3])};
}

INLINE vd vd_sqrt(vd a) { return (vd){__builtin_sqrt(a[0]), __builtin_sqrt(a[1])}; }

/* From 2^23 up every float is whole, so adding it rounds the fraction away. */
INLINE vf vf_round(vf a) {
    vi sign = (vi)a & INT32_MIN;
    vf magnitude = (vf)((vi)a ^ sign);
    vf rounded = (magnitude + 0x1p23F) - 0x1p23F;
    return vf_select(magnitude < 0x1p23F, (vf)((vi)rounded | sign), a);
}

INLINE vi vf_to_int(vf a) { return __builtin_convertvector(vf_round(a), vi); }

INLINE vi widen_u16(vi x) {
    return (vi)__builtin_shufflevector((vu16)x, (vu16){0}, 0, 8, 1, 9, 2, 10, 3, 11);
}

INLINE vi widen_u8(vi x) {
    return widen_u16((vi)__builtin_shufflevector((vu8)x, (vu8){0}, 0, 16, 1, 17, 2, 18, 3, 19, 4,
                                                 20, 5, 21, 6, 22, 7, 23));
}

INLINE vi widen_s8(vi x) { return (widen_u8(x) ^ 0x80) - 0x80; }

INLINE vi narrow_16(vi x) {
    return (vi)__builtin_shufflevector((vu16)x, (vu16)x, 0, 2, 4, 6, 8, 10, 12, 14);
}

INLINE vi narrow_8(vi x) {
    vu8 halves = (vu8)narrow_16(x);
    return (vi)__builtin_shufflevector(halves, halves, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22,
                                       24, 26, 28, 30);
}

INLINE vu8 look_up_bytes(vu8 a, vu8 i) {
    vu8 found;
    for (int k = 0; k < VECTOR_BYTES; k++) found[k] = i[k] < VECTOR_BYTES ? a[i[k]] : 0;
    return found;
}

INLINE vf vf_permute(vf a, vi i) { return (vf){a[i[0]], a[i[1]], a[i[2]], a[i[3]]}; }

#include "src/kernels/simd/soft_f16.h"
