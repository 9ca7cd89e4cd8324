/* Ops on one operand. */
#include "src/kernels/map/vector/activations.h"
#include "src/kernels/map/vector/run.h"

INLINE vf rectify(inputs in) { return vf_max(vf_splat(0), in.x); }
INLINE vf leak(inputs in) { return vf_select(vf_gt(in.x, vf_splat(0)), in.x, in.alpha * in.x); }
INLINE vf linear(inputs in) { return in.alpha * in.x + in.beta; }
INLINE vf clip(inputs in) { return vf_clamp(in.x, in.alpha, in.beta); }
INLINE vf absolute(inputs in) { return vf_abs(in.x); }
INLINE vf square(inputs in) { return in.x * in.x; }
INLINE vf root(inputs in) { return vf_sqrt(in.x); }
INLINE vf nearest(inputs in) { return vf_round(in.x); }
INLINE vf natural_exp(inputs in) { return vf_exp(in.x); }
INLINE vf natural_log(inputs in) { return vf_log(in.x); }
INLINE vf any_power(inputs in) { return vf_pow(in.x, in.alpha); }
INLINE vf hyperbolic_tangent(inputs in) { return vf_tanh(in.x); }
INLINE vf sigmoid(inputs in) { return vf_sigmoid(in.x); }
INLINE vf elu(inputs in) { return vf_elu(in.x, in.alpha); }
INLINE vf softplus(inputs in) { return vf_softplus(in.x); }
INLINE vf gelu_erf(inputs in) { return vf_gelu_erf(in.x); }
INLINE vf gelu_tanh(inputs in) { return vf_gelu_tanh(in.x); }
INLINE vf silu(inputs in) { return vf_silu(in.x); }
INLINE vf any_swish(inputs in) { return vf_swish(in.x, in.alpha); }
INLINE vf mish(inputs in) { return vf_mish(in.x); }
INLINE vf hardsigmoid(inputs in) { return vf_clamp(linear(in), vf_splat(0), vf_splat(1)); }

/* A shut gate stops an infinity too. */
INLINE vf hardswish(inputs in) {
    vf gate = hardsigmoid(in);
    return vf_select(vf_eq(gate, vf_splat(0)), (vf)((vi)in.x & INT32_MIN), in.x * gate);
}

/* A power that underflows stays above 0, so that its sum tells it from a window of zeros. */
INLINE vf above_zero(vf power, vf x) { return vf_max(vf_min(vf_abs(x), vf_splat(FLT_MIN)), power); }
INLINE vf lp_square(inputs in) { return above_zero(in.x * in.x, in.x); }

INLINE vf lp_any_power(inputs in) {
    const wide p = WIDEN(in.alpha);
    return above_zero(vf_exp_precise(scaled_log(vf_abs(in.x), &p)), in.x);
}

INLINE vf infinite_if_small(vf root, inputs in) {
    const vmask small = mask_and(vf_gt(in.x, vf_splat(0)), vf_gt(in.beta, in.x));
    return vf_select(small, vf_splat(INFINITY), root);
}

INLINE vf lp_square_root(inputs in) { return infinite_if_small(vf_sqrt(in.x), in); }

/* The rounding of 1 / p to f32 would grow with the sum's logarithm. */
INLINE vf lp_any_root(inputs in) {
    const wide inverse = 1 / WIDEN(in.alpha);
    return infinite_if_small(vf_exp_precise(scaled_log(in.x, &inverse)), in);
}

INLINE vf unchanged(inputs in) { return in.x; }

/* INT32_MIN is raised by one first, so that it saturates. */
INLINE vf absolute_s32(inputs in) {
    const vi x = vi_max((vi)in.x, vi_splat(-INT32_MAX));
    return (vf)vi_max(x, -x);
}

INLINE vf square_s32(inputs in) {
    enum { LARGEST_ROOT = 46340 };
    const vi x = (vi)absolute_s32(in), square = (vi)((vu)x * (vu)x);
    return (vf)vi_select(vi_gt(x, vi_splat(LARGEST_ROOT)), vi_splat(INT32_MAX), square);
}

INLINE vf rectify_s32(inputs in) { return (vf)vi_max((vi)in.x, vi_splat(0)); }

INLINE vf clip_s32(inputs in) {
    vi low = round_to_ints(TP_S32, in.alpha), high = round_to_ints(TP_S32, in.beta);
    return (vf)vi_min(vi_max((vi)in.x, low), high);
}

/* The product may have 55 bits, so what a double drops of it is found by halves of x. */
INLINE vf leak_s32(inputs in) {
    const double anchor = 0x1.8p52; /* rounds what it is added to, into its low bits */
    vi x = (vi)in.x;
    vf bounded = vf_clamp(in.alpha, vf_splat(-0x1p32F), vf_splat(0x1p32F));
    wide slope = WIDEN(vf_select(vf_is_nan(in.alpha), vf_splat(0), bounded));
    wide whole = (slope * WIDEN_INTS(x) + anchor) - anchor;
    wide excess = (slope * WIDEN_INTS(x & ~0xffff) - whole) + slope * WIDEN_INTS(x & 0xffff);
    whole += (excess + anchor) - anchor;
    vi y = (vi) __builtin_convertvector((wide_bits)(whole + anchor), vu);
    y = vi_select(vf_gt(NARROW(whole - INT32_MAX), vf_splat(0)), vi_splat(INT32_MAX), y);
    y = vi_select(vf_gt(vf_splat(0), NARROW(whole - INT32_MIN)), vi_splat(INT32_MIN), y);
    return (vf)vi_select(vi_gt(x, vi_splat(0)), x, y);
}

/* X(op, function, unroll) */
#define EACH_ELTWISE(X)                                                                            \
    X(TP_LINEAR, linear, 4)                                                                        \
    X(TP_CLIP, clip, 4)                                                                            \
    X(TP_TANH, hyperbolic_tangent, 1)                                                              \
    X(TP_SIGMOID, sigmoid, 1)                                                                      \
    X(TP_ABS, absolute, 4)                                                                         \
    X(TP_SQUARE, square, 4)                                                                        \
    X(TP_SQRT, root, 1)                                                                            \
    X(TP_EXP, natural_exp, 1)                                                                      \
    X(TP_LOG, natural_log, 1)                                                                      \
    X(TP_ELU, elu, 1)                                                                              \
    X(TP_SOFTPLUS, softplus, 1)                                                                    \
    X(TP_GELU_ERF, gelu_erf, 1)                                                                    \
    X(TP_GELU_TANH, gelu_tanh, 1)                                                                  \
    X(TP_MISH, mish, 1)                                                                            \
    X(TP_HARDSIGMOID, hardsigmoid, 1)                                                              \
    X(TP_HARDSWISH, hardswish, 1)                                                                  \
    X(TP_ROUND, nearest, 1)

#define KERNEL(op, function, unroll) RUN_KERNEL(function, 1, unroll)
#define ENTRY(op, function, unroll) .eltwise[op] = function##_run,

EACH_ELTWISE(KERNEL)
RUN_KERNEL(rectify, 1, 4)
RUN_KERNEL(leak, 1, 4)
RUN_KERNEL(any_power, 1, 1)
RUN_KERNEL(silu, 1, 1)
RUN_KERNEL(any_swish, 1, 1)
RUN_KERNEL(lp_square, 1, 4)
RUN_KERNEL(lp_any_power, 1, 1)
RUN_KERNEL(lp_square_root, 1, 1)
RUN_KERNEL(lp_any_root, 1, 1)
RUN_KERNEL(unchanged, 1, 1)
RUN_KERNEL(absolute_s32, 1, 1)
RUN_KERNEL(square_s32, 1, 1)
RUN_KERNEL(rectify_s32, 1, 1)
RUN_KERNEL(leak_s32, 1, 1)
RUN_KERNEL(clip_s32, 1, 1)

/* Defines name_run, for an op that has a function of its own at one value of alpha. */
#define BY_ALPHA(name, value, special, general)                                                    \
    static void name##_run(void *to, const void *const *from, int64_t n, const tpi_map_op *op) {   \
        (op->alpha == (value) ? special##_run : general##_run)(to, from, n, op);                   \
    }

BY_ALPHA(relu, 0, rectify, leak)
BY_ALPHA(relu_s32, 0, rectify_s32, leak_s32)
BY_ALPHA(power, 2, square, any_power)
BY_ALPHA(lp_power, 2, lp_square, lp_any_power)
BY_ALPHA(lp_root, 2, lp_square_root, lp_any_root)
BY_ALPHA(swish, 1, silu, any_swish)

const tpi_eltwise_table TARGET_SYMBOL(tpi_eltwise_table) = {
    .eltwise[TP_RELU] = relu_run,
    .eltwise[TP_POW] = power_run,
    .eltwise[TP_SWISH] = swish_run,
    .eltwise_s32[TP_RELU] = relu_s32_run,
    .eltwise_s32[TP_CLIP] = clip_s32_run,
    .eltwise_s32[TP_ABS] = absolute_s32_run,
    .eltwise_s32[TP_ROUND] = unchanged_run,
    .eltwise_s32[TP_SQUARE] = square_s32_run,
    .lp_power = lp_power_run,
    .lp_root = lp_root_run,
    EACH_ELTWISE(ENTRY)};
