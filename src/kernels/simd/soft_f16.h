/* f16 by integer arithmetic, for targets with no conversion. */
#ifndef TILEPOOL_KERNELS_SIMD_SOFT_F16_H
#define TILEPOOL_KERNELS_SIMD_SOFT_F16_H

enum { F16_INFINITY = 0x7c00, F16_DROPPED_BITS = 13, F16_REBIAS = (127 - 15) << 23 };

INLINE vf widen_f16(vi x) {
    vi bits = widen_u16(x), magnitude = bits & INT16_MAX;
    vi normal = (magnitude << F16_DROPPED_BITS) + vi_splat(F16_REBIAS);
    vf denormal = vf_from_int(magnitude) * vf_splat(0x1p-24F);
    vf value = vf_select(vi_gt(vi_splat(1 << 10), magnitude), denormal, (vf)normal);
    value =
        vf_select(vi_gt(magnitude, vi_splat(F16_INFINITY - 1)), (vf)(normal | 0x7f800000), value);
    return (vf)((vu)value | (vu)(bits ^ magnitude) << 16);
}

/* To nearest even. */
INLINE vi narrow_f16(vf x) {
    vi magnitude = (vi)x & INT32_MAX, under_half = vi_splat((1 << (F16_DROPPED_BITS - 1)) - 1);
    vi normal =
        (magnitude - vi_splat(F16_REBIAS) + under_half + (magnitude >> F16_DROPPED_BITS & 1)) >>
        F16_DROPPED_BITS;
    /* Adding a number whose last place is the smallest denormal makes the CPU round there. */
    vf anchor = vf_splat(0.5F);
    vi denormal = (vi)((vf)magnitude + anchor) - (vi)anchor;
    vi bits = (vi)vf_select(vf_gt(vf_splat(0x1p-14F), (vf)magnitude), (vf)denormal, (vf)normal);
    bits = vi_min(bits, vi_splat(F16_INFINITY));
    bits = (vi)vf_select(vf_unordered(x, x), (vf)vi_splat(INT16_MAX), (vf)bits);
    return narrow_16(bits | (vi)((vu)x >> 31 << 15));
}

#endif
