/* Ops on one operand. */
#include "src/kernels/map/vector/run.h"

INLINE vf rectify(inputs in) { return vf_max(vf_splat(0), in.x); }
INLINE vf leak(inputs in) { return vf_select(vf_gt(in.x, vf_splat(0)), in.x, in.alpha * in.x); }
INLINE vf linear(inputs in) { return in.alpha * in.x + in.beta; }
INLINE vf clip(inputs in) { return vf_clamp(in.x, in.alpha, in.beta); }

INLINE vf exp_near(vf x) {
    x = vf_clamp(x, vf_splat(-104), vf_splat(89));
    vf n = vf_round(x * 0x1.715476p0F);
    vf r = (x - n * 0x1.62e4p-1F) - n * 0x1.7f7d1cp-20F;
    vf p = vf_splat(1);
    UNROLLED for (int i = 7; i > 0; i--) p = vf_mul_add(p, r * (1.0F / (float)i), vf_splat(1));
    vi k = vf_to_int(vf_select(vf_is_nan(n), vf_splat(0), n));
    return p * (vf)(((k >> 1) + 127) << 23) * (vf)((k - (k >> 1) + 127) << 23);
}

INLINE vf sigmoid(inputs in) {
    vf e = exp_near(-vf_abs(in.x));
    return vf_select(vf_gt(in.x, vf_splat(0)), vf_splat(1), e) / (1 + e);
}

INLINE vf hyperbolic_tangent(inputs in) {
    vf a = vf_abs(in.x), s = a * a, e = exp_near(-2 * a);
    vf small = a + a * s * (-1.0F / 3 + s * (2.0F / 15 + s * (-17.0F / 315 + s * (62.0F / 2835))));
    vf y = vf_select(vf_gt(vf_splat(0.25F), a), small, (1 - e) / (1 + e));
    return (vf)((vi)y | ((vi)in.x & INT32_MIN));
}

RUN_KERNEL(rectify, 1, 4)
RUN_KERNEL(leak, 1, 4)
RUN_KERNEL(linear, 1, 4)
RUN_KERNEL(clip, 1, 4)
RUN_KERNEL(sigmoid, 1, 1)
RUN_KERNEL(hyperbolic_tangent, 1, 1)

static void relu_run(void *to, const void *const *from, int64_t n, const tpi_map_op *op) {
    (op->alpha == 0 ? rectify_run : leak_run)(to, from, n, op);
}

const tpi_eltwise_table TARGET_SYMBOL(tpi_eltwise_table) = {
    .eltwise = {relu_run, linear_run, clip_run, hyperbolic_tangent_run, sigmoid_run}};
