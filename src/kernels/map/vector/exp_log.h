/* Exponentials and logarithms. docs/elementwise.md says how the polynomials were fitted. */
#ifndef TILEPOOL_KERNELS_MAP_VECTOR_EXP_LOG_H
#define TILEPOOL_KERNELS_MAP_VECTOR_EXP_LOG_H

#include <float.h>
#include <math.h>

#include "src/base/status.h"
#include "src/kernels/wide.h"

/* ln 2, in a head whose product with any exponent is exact, and the rest. */
#define LN2_HEAD 0x1.62e4p-1F
#define LN2_TAIL 0x1.7f7d1cp-20F

/* Beyond this magnitude of x, e^x takes every float out of range. */
#define EXP_REACH 200.0F

/* The constant term comes first. */
INLINE vf polynomial(vf x, const float *coefficients, int count) {
    vf sum = vf_splat(coefficients[count - 1]);
    UNROLLED
    for (int i = count - 2; i >= 0; i--) {
        sum = vf_mul_add(sum, x, vf_splat(coefficients[i]));
    }
    return sum;
}

INLINE vf with_sign_of(vf x, vf sign) { return (vf)((vi)vf_abs(x) | ((vi)sign & INT32_MIN)); }

/* For k from -126 to 127. */
INLINE vf two_to(vi k) { return (vf)(((vu)k + 127) << 23); }

/* For twice that range. */
INLINE vf times_two_to(vf x, vi k) { return x * two_to(k >> 1) * two_to(k - (k >> 1)); }

/* (1 + fraction) * 2^exponent. */
typedef struct {
    vf fraction;
    vi exponent;
} exponential;

/* e^(head + tail), where `sum` is that argument rounded. It is within EXP_REACH, or NaN. */
INLINE exponential exp_of_sum(vf sum, vf head, vf tail) {
    static const float curve[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366259F,
                                  0.0013870646F};
    /* At this size the last place is 1, so the low bits hold the rounded quotient. */
    vf anchor = vf_splat(0x1.8p23F), anchored = vf_mul_add(sum, vf_splat(0x1.715476p0F), anchor);
    vf k = anchored - anchor;
    vf r = vf_mul_add(k, vf_splat(-LN2_HEAD), head) + vf_mul_add(k, vf_splat(-LN2_TAIL), tail);
    return (exponential){vf_mul_add(r * r, polynomial(r, curve, TPI_COUNT(curve)), r),
                         (vi)((vu)anchored - (vu)anchor)};
}

INLINE exponential exp_parts(vf x) { return exp_of_sum(x, x, vf_splat(-0.0F)); }

/* An argument that f32 alone would round too soon: e^x turns an error in x into a relative one. */
typedef struct {
    vf head, tail;
} precise;

INLINE precise exactly(vf x) { return (precise){x, vf_splat(0)}; }

INLINE precise split_wide(const wide *x) {
    vf head = NARROW(*x);
    vf tail = NARROW(*x - WIDEN(head));
    return (precise){head, vf_select(vf_gt(vf_splat(EXP_REACH), vf_abs(head)), tail, vf_splat(0))};
}

/* Ends of this range give 0 and infinity. */
INLINE vf vf_exp_precise(precise x) {
    vf head = vf_clamp(x.head, vf_splat(-110), vf_splat(90));
    exponential e = exp_of_sum(head, head, x.tail);
    return times_two_to(1 + e.fraction, e.exponent);
}

INLINE vf vf_exp(vf x) { return vf_exp_precise(exactly(x)); }

/* e^x - 1 for x <= 0, but for the sign of a zero. */
INLINE vf vf_expm1_negative(vf x) {
    exponential e = exp_parts(vf_max(vf_splat(-20), x));
    vf scale = two_to(e.exponent);
    return vf_mul_add(scale, e.fraction, scale - 1);
}

/* A positive finite x is (1 + fraction) * 2^exponent, with 1 + fraction within a factor of
 * sqrt 2 from 1. Zero, infinity and NaN get the exponent that is their logarithm. */
typedef struct {
    vf fraction, exponent;
} logarithm;

INLINE logarithm log_parts(vf x) {
    enum { ROOT_HALF = 0x3f3504f3 };
    vmask denormal = vf_gt(vf_splat(FLT_MIN), x);
    vu offset = (vu)vf_select(denormal, x * 0x1p23F, x) - ROOT_HALF;
    vf exponent = vf_from_int((vi)offset >> 23) - vf_select(denormal, vf_splat(23), vf_splat(0));
    exponent = vf_select(vf_gt(vf_splat(INFINITY), x), exponent, x);
    exponent = vf_select(vf_eq(x, vf_splat(0)), vf_splat(-INFINITY), exponent);
    return (logarithm){(vf)((offset & 0x7fffff) + ROOT_HALF) - 1, exponent};
}

INLINE vf vf_log(vf x) {
    static const float curve[] = {-0.4999999F,  0.33333948F, -0.2500178F, 0.19962141F,
                                  -0.16570206F, 0.14917217F, -0.1430864F, 0.087374136F};
    logarithm parts = log_parts(x);
    vf f = parts.fraction;
    vf small = vf_mul_add(f * f, polynomial(f, curve, TPI_COUNT(curve)), parts.exponent * LN2_TAIL);
    vf y = vf_mul_add(parts.exponent, vf_splat(LN2_HEAD), f + small);
    return vf_select(vf_gt(vf_splat(0), x), vf_splat(NAN), y);
}

/* log(1 + x) for x from 0 to 1. */
INLINE vf vf_log1p_unit(vf x) {
    static const float curve[] = {-0.4999993F, 0.3333047F,   -0.24958134F,
                                  0.19692929F, -0.15347877F, 0.10667154F,
                                  -0.0575255F, 0.020127026F, -0.0033004608F};
    return vf_mul_add(x * x, polynomial(x, curve, TPI_COUNT(curve)), x);
}

/* factor * log x, to 34 bits, by the series of 2 atanh s. */
INLINE precise scaled_log(vf x, const wide *factor) {
    logarithm parts = log_parts(x);
    wide s = WIDEN(parts.fraction) / (WIDEN(parts.fraction) + 2), square = s * s;
    wide series = square * (2.0 / 11) + 2.0 / 9;
    UNROLLED
    for (int odd = 7; odd > 0; odd -= 2) series = series * square + 2.0 / odd;
    wide product = (s * series + WIDEN(parts.exponent) * M_LN2) * *factor;
    return split_wide(&product);
}

INLINE vmask is_whole(vf x) { return vf_eq(vf_round(x), x); }

/* With the special cases of C's pow. */
INLINE vf vf_pow(vf x, vf power) {
    vf one = vf_splat(1), zero = vf_splat(0), magnitude = vf_abs(x);
    const wide factor = WIDEN(power);
    vf y = vf_exp_precise(scaled_log(magnitude, &factor));
    y = vf_select(mask_and(vf_eq(magnitude, one), is_whole(power)), one, y);
    vf odd_sign = vf_select(is_whole(power * 0.5F), zero, vf_splat(-0.0F));
    vmask no_real_root = mask_and(vf_gt(zero, x), vf_gt(x, vf_splat(-INFINITY)));
    y = vf_select(is_whole(power), (vf)((vi)y | ((vi)x & (vi)odd_sign)),
                  vf_select(no_real_root, vf_splat(NAN), y));
    return vf_select(mask_or(vf_eq(x, one), vf_eq(power, zero)), one, y);
}

#endif
