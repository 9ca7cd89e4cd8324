/* f16 and the f8 formats by integer arithmetic. A lane holds one element's bits. */
#ifndef TILEPOOL_KERNELS_SIMD_MINIFLOAT_H
#define TILEPOOL_KERNELS_SIMD_MINIFLOAT_H

typedef struct {
    int exponent_bits, fraction_bits;
    int32_t largest; /* the bits of the largest finite value; infinity or NaN comes next */
} minifloat;

#define MINIFLOAT_F16 ((minifloat){5, 10, 0x7bff})
#define MINIFLOAT_E5M2 ((minifloat){5, 2, 0x7b})
#define MINIFLOAT_E4M3 ((minifloat){4, 3, 0x7e})

INLINE int32_t minifloat_bias(minifloat format) { return (1 << (format.exponent_bits - 1)) - 1; }
INLINE vf power_of_two(int32_t exponent) { return (vf)vi_splat((127 + exponent) << 23); }

INLINE vf minifloat_decode(vi bits, minifloat format) {
    int sign_bit = format.exponent_bits + format.fraction_bits;
    int32_t bias = minifloat_bias(format);
    vi magnitude = bits & vi_splat((1 << sign_bit) - 1);
    vi normal = (magnitude << (23 - format.fraction_bits)) + ((127 - bias) << 23);
    vf denormal = vf_from_int(magnitude) * power_of_two(1 - bias - format.fraction_bits);
    vf value =
        vf_select(vi_gt(vi_splat(1 << format.fraction_bits), magnitude), denormal, (vf)normal);
    value = vf_select(vi_gt(magnitude, vi_splat(format.largest)), (vf)(normal | 0x7f800000), value);
    return (vf)((vu)value | (vu)(bits ^ magnitude) << (31 - sign_bit));
}

/* To nearest even. */
INLINE vi minifloat_encode(vf x, minifloat format, bool saturate) {
    int sign_bit = format.exponent_bits + format.fraction_bits;
    int dropped = 23 - format.fraction_bits;
    int32_t bias = minifloat_bias(format);
    vi magnitude = (vi)x & INT32_MAX;
    vi rebiased = magnitude - ((127 - bias) << 23);
    vi under_half = vi_splat((1 << (dropped - 1)) - 1);
    vi normal = (rebiased + under_half + (magnitude >> dropped & 1)) >> dropped;
    /* Adding a number whose last place is the smallest denormal makes the CPU round there. */
    vf anchor = power_of_two(24 - bias - format.fraction_bits);
    vi denormal = (vi)((vf)magnitude + anchor) - (vi)anchor;
    vmask is_denormal = vf_gt(power_of_two(1 - bias), (vf)magnitude);
    vi bits = (vi)vf_select(is_denormal, (vf)denormal, (vf)normal);
    bits = vi_min(bits, vi_splat(saturate ? format.largest : format.largest + 1));
    bits = (vi)vf_select(vf_unordered(x, x), (vf)vi_splat((1 << sign_bit) - 1), (vf)bits);
    return bits | (vi)((vu)x >> 31 << sign_bit);
}

#endif
