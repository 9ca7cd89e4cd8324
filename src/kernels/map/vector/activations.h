/* The smooth activations. Each keeps its relative error where its result is tiny, and gives its
 * limit at an infinity. */
#ifndef TILEPOOL_KERNELS_MAP_VECTOR_ACTIVATIONS_H
#define TILEPOOL_KERNELS_MAP_VECTOR_ACTIVATIONS_H

#include "src/kernels/map/vector/exp_log.h"

/* head * 2^rest. The head is normal, so that a product with it underflows only at the end. */
typedef struct {
    vf head;
    vi rest;
} deferred;

INLINE deferred defer_underflow(exponential e) {
    vi applied = vi_max(e.exponent, vi_splat(-100));
    return (deferred){(1 + e.fraction) * two_to(applied), (vi)((vu)e.exponent - (vu)applied)};
}

INLINE vf vf_tanh(vf x) {
    vf e = vf_expm1_negative(vf_abs(x) * -2);
    return with_sign_of(e / (e + 2), x);
}

INLINE vf vf_sigmoid(vf x) {
    vf e = vf_exp(-vf_abs(x));
    return vf_select(vf_gt(x, vf_splat(0)), vf_splat(1), e) / (1 + e);
}

INLINE vf vf_elu(vf x, vf alpha) {
    return vf_select(vf_gt(x, vf_splat(0)), x, alpha * with_sign_of(vf_expm1_negative(x), x));
}

INLINE vf vf_softplus(vf x) { return vf_max(vf_splat(0), x) + vf_log1p_unit(vf_exp(-vf_abs(x))); }

/* x * sigmoid(t). */
INLINE vf sigmoid_gated(vf x, precise t) {
    vmask open = vf_gt(t.head, vf_splat(0));
    vf head = vf_max(vf_splat(-EXP_REACH), -vf_abs(t.head));
    deferred e = defer_underflow(exp_of_sum(head, head, vf_select(open, -t.tail, t.tail)));
    vf closing = vf_clamp(x, vf_splat(-FLT_MAX), vf_splat(FLT_MAX)) * e.head;
    return vf_select(open, x, times_two_to(closing, e.rest)) / (1 + e.head);
}

INLINE vf vf_silu(vf x) { return sigmoid_gated(x, exactly(x)); }

INLINE vf vf_swish(vf x, vf alpha) {
    wide t = WIDEN(x) * WIDEN(alpha);
    return sigmoid_gated(x, split_wide(&t));
}

/* (1 + tanh u) / 2 is sigmoid(2u). */
INLINE vf vf_gelu_tanh(vf x) {
    const double slope = M_2_SQRTPI * M_SQRT2;
    wide t = WIDEN(x) * (slope + slope * 0.044715 * (WIDEN(x) * WIDEN(x)));
    return sigmoid_gated(x, split_wide(&t));
}

/* e^(-a^2 / 2). The square of a's first 12 bits is exact. */
INLINE exponential bell(vf a) {
    vf top = (vf)((vi)a & ~0xfff);
    vf head = top * top * -0.5F, tail = (top - a) * (top + a) * 0.5F;
    return exp_of_sum(head + tail, head, tail);
}

/* The normal distribution's tail beyond a is bell(a) / (a + 4) times a gentle curve. */
INLINE vf vf_gelu_erf(vf x) {
    static const float curve[] = {0.75528514F,    -0.6078966F,    0.38713637F,    -0.18652233F,
                                  0.06040893F,    -0.007530611F,  -0.0035301729F, 0.0015731561F,
                                  0.00020084444F, -0.00012250387F};
    vf a = vf_min(vf_splat(15), vf_abs(x)), share = a / (a + 4);
    exponential e = bell(a);
    vf loss =
        share * polynomial(vf_mul_add(share, vf_splat(2), vf_splat(-1)), curve, TPI_COUNT(curve));
    loss = times_two_to(vf_mul_add(loss, e.fraction, loss), e.exponent);
    return with_sign_of(vf_max(vf_splat(0), x) - loss, x);
}

/* tanh(softplus(x)) is n / (n + 2), where n = e^x (e^x + 2). */
INLINE vf vf_mish(vf x) {
    x = vf_max(vf_splat(-120), x);
    deferred e = defer_underflow(exp_parts(vf_min(vf_splat(20), x)));
    vf n = vf_mul_add(e.head, e.head, e.head + e.head);
    return x * (n / (n + 2)) * two_to(e.rest);
}

#endif
