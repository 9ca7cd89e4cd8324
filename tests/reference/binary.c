/* The nodes that broadcast, and conversion. */
#include "tests/reference/ops.h"

static ref_range rounded(ref_range x, tp_type type) {
    return ref_round_range(x, type, TP_OVERFLOW_SPECIAL);
}

static ref_range apply(tp_binary_op op, double a, double b) {
    switch (op) {
    case TP_ADD: return ref_exactly(a + b);
    case TP_SUB: return ref_exactly(a - b);
    case TP_MUL: return ref_exactly(a * b);
    case TP_DIV: return ref_exactly(a / b);
    case TP_MAX: return ref_either_zero(ref_exactly(a > b || isnan(a) ? a : b));
    case TP_MIN: return ref_either_zero(ref_exactly(a < b || isnan(a) ? a : b));
    case TP_EQ: return ref_exactly(a == b);
    case TP_NE: return ref_exactly(a != b);
    case TP_LT: return ref_exactly(a < b);
    case TP_LE: return ref_exactly(a <= b);
    case TP_GT: return ref_exactly(a > b);
    case TP_GE: return ref_exactly(a >= b);
    case TP_AND: return ref_exactly(a != 0 && b != 0);
    case TP_OR: return ref_exactly(a != 0 || b != 0);
    case TP_XOR: return ref_exactly((a != 0) != (b != 0));
    case TP_SUB_WRAP: break;
    }
    return ref_exactly(NAN);
}

/* The extremes lie at the corners, except where a divisor crosses zero or operands may meet. */
static ref_range exactly(tp_binary_op op, ref_range a, ref_range b) {
    if (ref_is_anything(a) || ref_is_anything(b)) return ref_anything();
    if (op == TP_DIV && ref_admits(b, 0.0) && ref_admits(b, -0.0)) return ref_anything();
    bool may_meet = a.low <= b.high && b.low <= a.high;
    if ((op == TP_EQ || op == TP_NE) && may_meet && !(ref_is_exact(a) && ref_is_exact(b)))
        return ref_span(0, 1);
    return ref_hull(ref_hull(apply(op, a.low, b.low), apply(op, a.low, b.high)),
                    ref_hull(apply(op, a.high, b.low), apply(op, a.high, b.high)));
}

/* A double has over twice the bits of an f32, so rounding through it changes nothing. */
static ref_range in_f32(tp_binary_op op, ref_range a, ref_range b) {
    return rounded(exactly(op, rounded(a, TP_F32), rounded(b, TP_F32)), TP_F32);
}

static ref_range in_s32(tp_binary_op op, ref_range a, ref_range b) {
    ref_range y = exactly(op, a, b);
    return ref_span(trunc(y.low), trunc(y.high));
}

static ref_range wrapped_difference(ref_range a, ref_range b, tp_type type) {
    if (!ref_is_exact(a) || !ref_is_exact(b)) return ref_anything();
    const ref_integer period = (ref_integer)1 << (type == TP_BOOL ? 1 : 8 * ref_type_bytes(type));
    const ref_integer lowest = (ref_integer)ref_lowest(type);
    return ref_from_integer(((ref_to_integer(a) - ref_to_integer(b) - lowest) & (period - 1)) +
                            lowest);
}

/* The product of two u64 may pass even ref_integer, but saturates long before. */
static ref_range long_arithmetic(tp_binary_op op, ref_range a, ref_range b) {
    if (!ref_is_exact(a) || !ref_is_exact(b)) return ref_anything();
    const ref_integer x = ref_to_integer(a), y = ref_to_integer(b), huge = (ref_integer)1 << 65;
    if (op == TP_ADD || op == TP_SUB) return ref_from_integer(op == TP_ADD ? x + y : x - y);
    if (op == TP_DIV) return ref_from_integer(y ? x / y : ((x > 0) - (x < 0)) * huge);
    const double estimate = a.low * b.low;
    return fabs(estimate) > 0x1p65 ? ref_exactly(estimate) : ref_from_integer(x * y);
}

/* A max, a min or a comparison of integers. Their rests decide where their doubles tie. */
static ref_range in_64_bits(tp_binary_op op, ref_range a, ref_range b) {
    const bool picks = op == TP_MAX || op == TP_MIN;
    if (!ref_is_exact(a) || !ref_is_exact(b)) {
        const bool may_tie = a.low <= b.high && b.low <= a.high;
        if (picks) return ref_hull(a, b);
        return may_tie ? ref_span(0, 1) : exactly(op, a, b);
    }
    const ref_integer x = ref_to_integer(a), y = ref_to_integer(b);
    if (picks) return (x > y) == (op == TP_MAX) ? a : b;
    return apply(op, (x > y) - (x < y), 0);
}

static ref_range combine(tp_binary_op op, ref_range x, tp_type a, ref_range y, tp_type b) {
    const bool are_integers = ref_is_integer(a) && ref_is_integer(b);
    if (op == TP_SUB_WRAP) return wrapped_difference(x, y, a);
    if (op == TP_AND || op == TP_OR || op == TP_XOR) return exactly(op, ref_truth(x), ref_truth(y));
    if (ref_is_long(a) && a == b && op <= TP_DIV) return long_arithmetic(op, x, y);
    if (are_integers && (ref_is_long(a) || ref_is_long(b))) return in_64_bits(op, x, y);
    if (ref_precision(a, b) == TP_F64 || ref_is_long(a) || ref_is_long(b))
        return exactly(op, rounded(x, TP_F64), rounded(y, TP_F64));
    const bool is_s32 = a == TP_S32 && (op == TP_DIV ? b == TP_S32 : are_integers);
    return is_s32 ? in_s32(op, x, y) : in_f32(op, x, y);
}

/* Where an s32 meets a float, the semantics leave open whether it first rounds to f32. */
static ref_range either_way(tp_binary_op op, ref_range a, ref_range b) {
    return ref_hull(exactly(op, a, b), exactly(op, rounded(a, TP_F32), rounded(b, TP_F32)));
}

ref_array ref_binary(const ref_array *a, const ref_array *b, tp_binary_op op) {
    tp_tensor shape = a->shape;
    ref_broadcast_shape(&shape, &b->shape);
    ref_array result = ref_array_create(&shape, shape.type, shape.type);
    for (int64_t i = 0; i < ref_count(&shape); i++) {
        ref_range x = ref_broadcast_at(a, &shape, i);
        ref_range y = ref_broadcast_at(b, &shape, i);
        result.at[i] = rounded(combine(op, x, a->shape.type, y, b->shape.type), shape.type);
    }
    return result;
}

static ref_range choose(ref_range condition, ref_range a, ref_range b) {
    if (condition.low == 0 && condition.high == 0) return b;
    return condition.low <= 0 && condition.high >= 0 ? ref_hull(a, b) : a;
}

ref_array ref_select(const ref_array *condition, const ref_array *a, const ref_array *b) {
    tp_tensor shape = a->shape;
    ref_broadcast_shape(&shape, &b->shape);
    ref_broadcast_shape(&shape, &condition->shape);
    ref_array result = ref_array_create(&shape, shape.type, shape.type);
    for (int64_t i = 0; i < ref_count(&shape); i++) {
        ref_range x = choose(ref_broadcast_at(condition, &shape, i), ref_broadcast_at(a, &shape, i),
                             ref_broadcast_at(b, &shape, i));
        if (!ref_is_integer(a->shape.type) || !ref_is_integer(b->shape.type))
            x = ref_hull(x, rounded(x, ref_precision(a->shape.type, b->shape.type)));
        result.at[i] = rounded(x, shape.type);
    }
    return result;
}

ref_array ref_convert(const ref_array *src, tp_type type, tp_overflow overflow) {
    ref_array result = ref_array_create(&src->shape, type, src->shape.type);
    int64_t count = ref_count(&src->shape);
    for (int64_t i = 0; i < count; i++)
        result.at[i] = ref_round_range(src->at[i], result.shape.type, overflow);
    return result;
}

ref_array ref_quantize(const ref_array *src, const ref_array *scale, const ref_array *zero_point,
                       tp_type type) {
    ref_array result = ref_array_create(&src->shape, type, type);
    for (int64_t i = 0; i < ref_count(&src->shape); i++) {
        ref_range q = in_f32(TP_DIV, src->at[i], ref_broadcast_at(scale, &src->shape, i));
        if (ref_is_integer(type)) q = ref_span(rint(q.low), rint(q.high));
        if (zero_point) {
            q = either_way(TP_ADD, q, ref_broadcast_at(zero_point, &src->shape, i));
            q = ref_hull(q, rounded(q, TP_F32));
        }
        result.at[i] = ref_round_range(ref_either_zero(q), type, TP_OVERFLOW_SATURATE);
    }
    return result;
}

/* Where an s32 meets a float, its high part is subtracted first, and that may round. */
static ref_range difference(const ref_array *src, const ref_array *zero_point, int64_t i) {
    const tp_type a = src->shape.type, b = zero_point->shape.type;
    const ref_range exact =
        exactly(TP_SUB, src->at[i], ref_broadcast_at(zero_point, &src->shape, i));
    if ((a != TP_S32 && b != TP_S32) || (ref_is_integer(a) && ref_is_integer(b))) return exact;
    if (!isfinite(exact.low) || !isfinite(exact.high)) return exact;
    const double error = (fmax(fabs(exact.low), fabs(exact.high)) + 512) * 0x1p-24;
    return ref_span(exact.low - error, exact.high + error);
}

ref_array ref_dequantize(const ref_array *src, const ref_array *scale,
                         const ref_array *zero_point) {
    ref_array result = ref_array_create(&src->shape, TP_F32, TP_F32);
    for (int64_t i = 0; i < ref_count(&src->shape); i++) {
        const ref_range q = zero_point ? difference(src, zero_point, i) : src->at[i];
        result.at[i] = in_f32(TP_MUL, q, ref_broadcast_at(scale, &src->shape, i));
    }
    return result;
}
