/* The eltwise and binary ops in lanes of 8 bytes: first on f64, and then on integers. */
#include "src/kernels/lower/map.h"

static vec at_least_f64(tpi_ir_builder *ir, vec x, vec low) {
    return ir->features.has_maximum ? OP2(maximum_f64, low, x) : OP2(max_f64, low, x);
}

/* Keeps a NaN. */
static vec clamp_f64(tpi_ir_builder *ir, vec x, double low, double high) {
    if (low > -INFINITY) x = at_least_f64(ir, x, VEC(low));
    return high < INFINITY ? OP2(min_f64, high, x) : x;
}

static vec line(tpi_ir_builder *ir, vec x, const tpi_map_op *op) {
    return OP2(add_f64, OP2(mul_f64, x, (double)op->alpha), (double)op->beta);
}

/* A shut gate stops an infinity too. */
static vec hardswish(tpi_ir_builder *ir, vec x, const tpi_map_op *op) {
    const vec gate = clamp_f64(ir, line(ir, x, op), 0, 1);
    return IF(EQ_F64, gate, 0, AND(x, SIGN_BIT_64), OP2(mul_f64, x, gate));
}

/* With the special cases of C's pow. */
static vec simple_power(tpi_ir_builder *ir, vec x, float p) {
    const double infinity = INFINITY;
    vec y = VEC(1.0);
    if (fabsf(p) == 0.5F)
        y = IF(EQ_F64, x, -infinity, infinity, OP2(add_f64, OP1(sqrt_f64, x), 0.0));
    for (int i = 0; i < (int)fabsf(p); i++) y = OP2(mul_f64, y, x);
    return p < 0 ? OP2(div_f64, 1.0, y) : y;
}

/* The builder calls refuse the ops that tpi_eltwise_has_f64 leaves out. */
static vec eltwise_f64(tpi_ir_builder *ir, const tpi_map_op *op, vec x) {
    switch (op->eltwise) {
    case TP_RELU:
        if (op->alpha == 0) return at_least_f64(ir, x, VEC(0));
        return IF(GT_F64, x, 0, x, OP2(mul_f64, x, (double)op->alpha));
    case TP_LINEAR: return line(ir, x, op);
    case TP_CLIP: return clamp_f64(ir, x, op->alpha, op->beta);
    case TP_ABS: return ABS_F64(x);
    case TP_SQUARE: return OP2(mul_f64, x, x);
    case TP_SQRT: return OP1(sqrt_f64, x);
    case TP_POW: return simple_power(ir, x, op->alpha);
    case TP_HARDSIGMOID: return clamp_f64(ir, line(ir, x, op), 0, 1);
    case TP_HARDSWISH: return hardswish(ir, x, op);
    case TP_ROUND: return OP1(round_f64, x);
    default: return VEC(CHEAP_NAN);
    }
}

/* max_f64 and min_f64 keep a NaN of their second operand alone. */
static vec binary_f64(tpi_ir_builder *ir, tp_binary_op op, vec a, vec b) {
    switch (op) {
    case TP_ADD: return OP2(add_f64, a, b);
    case TP_SUB: return OP2(sub_f64, a, b);
    case TP_MUL: return OP2(mul_f64, a, b);
    case TP_DIV: return OP2(div_f64, a, b);
    case TP_MIN: return IF(UNORDERED_F64, a, a, CHEAP_NAN, OP2(min_f64, a, b));
    default:
        if (ir->features.has_maximum) return OP2(maximum_f64, a, b);
        return IF(UNORDERED_F64, a, a, CHEAP_NAN, OP2(max_f64, a, b));
    }
}

static vec as(tpi_ir_builder *ir, tpi_elements x, tp_type type) {
    return (vec){tpi_lower_convert(ir, x, type, TP_OVERFLOW_SPECIAL)};
}

/* Beside a u64, a negative number is the lesser, and the others compare with their top bits
 * flipped. */
static vec compare_integers(tpi_ir_builder *ir, tp_binary_op op, tpi_elements a, tpi_elements b,
                            vec one) {
    if (a.type != TP_U64 && b.type != TP_U64)
        return tpi_lower_compare(ir, op, TP_S64, as(ir, a, TP_S64), as(ir, b, TP_S64), one);
    const vec truth = tpi_lower_compare(ir, op, TP_S64, XOR(as(ir, a, TP_U64), SIGN_BIT_64),
                                        XOR(as(ir, b, TP_U64), SIGN_BIT_64), one);
    const bool is_first = tpi_type_is_signed(a.type);
    if (!is_first && !tpi_type_is_signed(b.type)) return truth;
    const vec if_negative =
        tpi_lower_compare(ir, op, TP_S32, VEC((int)!is_first), VEC((int)is_first), one);
    return IF(GT_S64, 0, as(ir, is_first ? a : b, TP_S64), if_negative, truth);
}

static vec binary_of_integers(tpi_ir_builder *ir, tp_binary_op op, tpi_elements a, tpi_elements b) {
    if (op == TP_SUB_WRAP)
        return (vec){tpi_ir_binary(ir, a.type == TP_U32 ? TPI_IR_sub_i32 : TPI_IR_sub_i64, a.value,
                                   b.value)};
    const vec truth = compare_integers(ir,
                                       op == TP_MAX   ? TP_GT
                                       : op == TP_MIN ? TP_LT
                                                      : op,
                                       a, b, tpi_lower_one(ir, a.type));
    if (op != TP_MAX && op != TP_MIN) return truth;
    return tpi_lower_choose(ir, (tpi_elements){truth.value, a.type}, (vec){a.value},
                            as(ir, b, a.type));
}

vec tpi_lower_long_map(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                       const tpi_elements *operands) {
    const tpi_elements first = operands[0], second = operands[tpi_last_value_operand(op)];
    if (op->kind == TPI_MAP_BINARY && type == first.type && tpi_type_is_integer(type) &&
        tpi_type_is_integer(second.type))
        return binary_of_integers(ir, op->binary, first, second);
    const vec a = tpi_lower_to_f64(ir, first), b = tpi_lower_to_f64(ir, second);
    if (op->kind == TPI_MAP_ELTWISE)
        return tpi_lower_from_f64(ir, eltwise_f64(ir, op, a), type, op->overflow);
    if (tpi_binary_info_of(op->binary)->is_comparison)
        return tpi_lower_compare(ir, op->binary, TP_F64, a, b, tpi_lower_one(ir, type));
    return tpi_lower_from_f64(ir, binary_f64(ir, op->binary, a, b), type, op->overflow);
}
