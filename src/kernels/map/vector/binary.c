/* Ops on two or three operands. */
#include "src/kernels/map/vector/run.h"
#include "src/kernels/wide.h"

INLINE vf truth(vmask mask) { return vf_select(mask, vf_splat(1), vf_splat(0)); }

INLINE vf add(inputs in) { return in.x + in.y; }
INLINE vf sub(inputs in) { return in.x - in.y; }
INLINE vf mul(inputs in) { return in.x * in.y; }
INLINE vf divide(inputs in) { return in.x / in.y; }
INLINE vf max(inputs in) { return vf_select(vf_is_nan(in.x), in.x, vf_max(in.x, in.y)); }
INLINE vf min(inputs in) { return vf_select(vf_is_nan(in.x), in.x, vf_min(in.x, in.y)); }
INLINE vf eq(inputs in) { return truth(vf_eq(in.x, in.y)); }
INLINE vf ne(inputs in) { return vf_select(vf_eq(in.x, in.y), vf_splat(0), vf_splat(1)); }
INLINE vf lt(inputs in) { return truth(vf_gt(in.y, in.x)); }
INLINE vf le(inputs in) { return truth(vf_ge(in.y, in.x)); }
INLINE vf gt(inputs in) { return truth(vf_gt(in.x, in.y)); }
INLINE vf ge(inputs in) { return truth(vf_ge(in.x, in.y)); }
INLINE vf choose(inputs in) { return vf_select(vf_eq(in.condition, vf_splat(0)), in.y, in.x); }

/* Where `overflowed` is negative, the limit on the side of `sign`. */
INLINE vf saturate(vu wrapped, vu overflowed, vi sign) {
    vi limit = (sign >> 31) ^ INT32_MAX;
    return (vf)vi_select(vi_gt(vi_splat(0), (vi)overflowed), limit, (vi)wrapped);
}

INLINE vf add_s32(inputs in) {
    vu x = (vu)in.x, y = (vu)in.y, sum = x + y;
    return saturate(sum, (sum ^ x) & (sum ^ y), (vi)x);
}

INLINE vf sub_s32(inputs in) {
    vu x = (vu)in.x, y = (vu)in.y, difference = x - y;
    return saturate(difference, (x ^ y) & (difference ^ x), (vi)x);
}

/* A product that wrapped is at least 2^32 from the true one, which f32 is near enough to tell. */
INLINE vf mul_s32(inputs in) {
    vu product = (vu)in.x * (vu)in.y;
    vf estimate = vf_from_int((vi)in.x) * vf_from_int((vi)in.y);
    vf distance = vf_abs(estimate - vf_from_int((vi)product));
    return saturate(product, (vu)(0x1p31F - distance), (vi)estimate);
}

/* In f64 no quotient of two s32 rounds up to a whole number. */
INLINE vf divide_s32(inputs in) {
    vi x = (vi)in.x, y = (vi)in.y;
    vmask overflows = mask_and(vi_eq(x, vi_splat(INT32_MIN)), vi_eq(y, vi_splat(-1)));
    vmask by_zero = vi_eq(y, vi_splat(0));
    vi divisor = vi_select(mask_or(overflows, by_zero), vi_splat(1), y);
    wide exact = WIDEN_INTS(x) / WIDEN_INTS(divisor);
    vi quotient = vi_select(overflows, vi_splat(INT32_MAX), CONVERT_INTS(exact, vi));
    vi limit = vi_select(vi_eq(x, vi_splat(0)), x, (x >> 31) ^ INT32_MAX);
    return (vf)vi_select(by_zero, limit, quotient);
}

INLINE vf truth_s32(vmask mask, int32_t yes) {
    return (vf)vi_select(mask, vi_splat(yes), vi_splat(!yes));
}

INLINE vf max_s32(inputs in) { return (vf)vi_max((vi)in.x, (vi)in.y); }
INLINE vf min_s32(inputs in) { return (vf)vi_min((vi)in.x, (vi)in.y); }
INLINE vf eq_s32(inputs in) { return truth_s32(vi_eq((vi)in.x, (vi)in.y), 1); }
INLINE vf ne_s32(inputs in) { return truth_s32(vi_eq((vi)in.x, (vi)in.y), 0); }
INLINE vf lt_s32(inputs in) { return truth_s32(vi_gt((vi)in.y, (vi)in.x), 1); }
INLINE vf le_s32(inputs in) { return truth_s32(vi_gt((vi)in.x, (vi)in.y), 0); }
INLINE vf gt_s32(inputs in) { return truth_s32(vi_gt((vi)in.x, (vi)in.y), 1); }
INLINE vf ge_s32(inputs in) { return truth_s32(vi_gt((vi)in.y, (vi)in.x), 0); }

/* X(op, function, unroll) */
#define EACH_BINARY(X)                                                                             \
    X(TP_ADD, add, 4)                                                                              \
    X(TP_SUB, sub, 4)                                                                              \
    X(TP_MUL, mul, 4)                                                                              \
    X(TP_DIV, divide, 1)                                                                           \
    X(TP_MAX, max, 1)                                                                              \
    X(TP_MIN, min, 1)                                                                              \
    X(TP_EQ, eq, 1)                                                                                \
    X(TP_NE, ne, 1)                                                                                \
    X(TP_LT, lt, 1)                                                                                \
    X(TP_LE, le, 1)                                                                                \
    X(TP_GT, gt, 1)                                                                                \
    X(TP_GE, ge, 1)

#define KERNELS(op, function, unroll)                                                              \
    RUN_KERNEL(function, 2, unroll) RUN_KERNEL(function##_s32, 2, 1)
#define ENTRIES(op, function, unroll)                                                              \
    .binary[(op)-TP_ADD] = function##_run, .binary_s32[(op)-TP_ADD] = function##_s32_run,

EACH_BINARY(KERNELS)
RUN_KERNEL(choose, 3, 1)

static void accumulate(double *sums, const float *terms, int64_t n) {
    for (int64_t i = 0; i < n; i += LANES) add_to_doubles(sums + i, vf_load(terms + i));
}

static bool all_finite(const float *values, int64_t n) {
    vi largest = (vi)vf_abs((vf)load_bytes(values + n - n % LANES, 4 * (n % LANES)));
    for (int64_t i = 0; i + LANES <= n; i += LANES)
        largest = vi_max(largest, (vi)vf_abs(vf_load(values + i)));
    return !mask_any(vi_gt(largest, (vi)vf_splat(FLT_MAX)));
}

const tpi_binary_table TARGET_SYMBOL(tpi_binary_table) = {
    .select = choose_run, .accumulate = accumulate, .all_finite = all_finite, EACH_BINARY(ENTRIES)};
