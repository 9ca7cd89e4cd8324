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
    case TP_TANH:
    case TP_SIGMOID:
    case TP_EXP:
    case TP_LOG:
    case TP_ELU:
    case TP_SOFTPLUS:
    case TP_GELU_ERF:
    case TP_GELU_TANH:
    case TP_SWISH:
    case TP_MISH:
    case TP_NOT: break;
    }
    return VEC(CHEAP_NAN);
}

/* max_f64 and min_f64 keep a NaN of their second operand alone. */
static vec binary_f64(tpi_ir_builder *ir, tp_binary_op op, vec a, vec b) {
    switch (op) {
    case TP_ADD: return OP2(add_f64, a, b);
    case TP_SUB: return OP2(sub_f64, a, b);
    case TP_MUL: return OP2(mul_f64, a, b);
    case TP_DIV: return OP2(div_f64, a, b);
    case TP_MIN: return IF(UNORDERED_F64, a, a, CHEAP_NAN, OP2(min_f64, a, b));
    case TP_MAX:
        if (ir->features.has_maximum) return OP2(maximum_f64, a, b);
        return IF(UNORDERED_F64, a, a, CHEAP_NAN, OP2(max_f64, a, b));
    case TP_SUB_WRAP:
    case TP_EQ:
    case TP_NE:
    case TP_LT:
    case TP_LE:
    case TP_GT:
    case TP_GE:
    case TP_AND:
    case TP_OR:
    case TP_XOR: break;
    }
    __builtin_unreachable();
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

/* ---- Arithmetic on s64 and u64. It is exact, and saturates. ---- */

static vec sub_wrap(tpi_ir_builder *ir, vec a, vec b) { return OP2(sub_i64, a, b); }
static vec add_wrap(tpi_ir_builder *ir, vec a, vec b) {
    return OP2(sub_i64, a, OP2(sub_i64, 0, b));
}

static vec if_below(tpi_ir_builder *ir, vec a, vec b, vec yes, vec no) {
    return IF(GT_S64, XOR(b, SIGN_BIT_64), XOR(a, SIGN_BIT_64), yes, no);
}

/* The limit of s64 on the side of x's sign bit. */
static vec limit_s64(tpi_ir_builder *ir, vec x) {
    return IF(GT_S64, 0, x, SIGN_BIT_64, ~SIGN_BIT_64);
}

/* A sum overflows if its sign differs from that of both terms. */
static vec add_long(tpi_ir_builder *ir, vec a, vec b, tp_type type) {
    const vec sum = add_wrap(ir, a, b);
    if (type == TP_U64) return if_below(ir, sum, a, VEC(UINT64_MAX), sum);
    return IF(GT_S64, 0, AND(XOR(sum, a), XOR(sum, b)), limit_s64(ir, a), sum);
}

static vec sub_long(tpi_ir_builder *ir, vec a, vec b, tp_type type) {
    const vec difference = sub_wrap(ir, a, b);
    if (type == TP_U64) return if_below(ir, a, b, VEC(0), difference);
    return IF(GT_S64, 0, AND(XOR(a, b), XOR(a, difference)), limit_s64(ir, a), difference);
}

/* The upper 32 bits of the product of each two words, from their halves. No partial sum carries. */
static vec mul_high_u32(tpi_ir_builder *ir, vec a, vec b) {
    const vec a0 = AND(a, 0xffff), a1 = SHR(a, 16), b0 = AND(b, 0xffff), b1 = SHR(b, 16);
    const vec first = IADD(IMUL(a1, b0), SHR(IMUL(a0, b0), 16));
    const vec second = IADD(IMUL(a0, b1), AND(first, 0xffff));
    return IADD(IMUL(a1, b1), IADD(SHR(first, 16), SHR(second, 16)));
}

/* Few targets multiply 64 bits. The lower words give a whole product, and the two mixed products
 * add to its upper word. */
static vec mul_wrap(tpi_ir_builder *ir, vec a, vec b) {
    const vec mixed = IMUL(a, ((vec){tpi_ir_pick_words(ir, b.value, 1, 0)}));
    const vec carried = IADD(mixed, mul_high_u32(ir, a, b));
    const vec raised = {tpi_ir_pick_words(ir, carried.value, TPI_IR_ZERO_LANE, 0)};
    const uint64_t lower_word = UINT32_MAX;
    return IADD(raised, OR(AND(IMUL(a, b), lower_word), AND(mixed, ~lower_word)));
}

static vec to_f64(tpi_ir_builder *ir, vec x, tp_type type) {
    return tpi_lower_to_f64(ir, (tpi_elements){x.value, type});
}

/* A product that wrapped is at least 2^64 from the true one, which f64 is near enough to tell. */
static vec mul_long(tpi_ir_builder *ir, vec a, vec b, tp_type type) {
    const vec product = mul_wrap(ir, a, b);
    const vec estimate = OP2(mul_f64, to_f64(ir, a, type), to_f64(ir, b, type));
    const vec distance = ABS_F64(OP2(sub_f64, estimate, to_f64(ir, product, type)));
    const vec limit = type == TP_U64 ? VEC(UINT64_MAX) : limit_s64(ir, estimate);
    return IF(GT_F64, distance, 0x1p63, limit, product);
}

/* Long division. Each digit is estimated in f64 from below, so the exact rest is never negative.
 * The first leaves a quotient under 2^17, and the second one under 2. */
static vec div_u64(tpi_ir_builder *ir, vec rest, vec b) {
    const vec reciprocal = OP2(div_f64, 1 - 0x1p-49, to_f64(ir, b, TP_U64));
    vec quotient = VEC(0);
    for (int i = 0; i < 2; i++) {
        const vec estimate = OP2(sub_f64, OP2(mul_f64, to_f64(ir, rest, TP_U64), reciprocal), 0.5);
        const vec digit = tpi_lower_from_f64(ir, estimate, TP_U64, TP_OVERFLOW_SPECIAL);
        quotient = i ? add_wrap(ir, quotient, digit) : digit;
        rest = sub_wrap(ir, rest, mul_wrap(ir, digit, b));
    }
    return sub_wrap(ir, quotient, if_below(ir, rest, b, VEC(0), VEC(UINT64_MAX)));
}

static vec negate_if_negative(tpi_ir_builder *ir, vec x, vec sign) {
    return IF(GT_S64, 0, sign, OP2(sub_i64, 0, x), x);
}

/* As that of two s32, the quotient truncates, and x / 0 is the limit on x's side. */
static vec div_long(tpi_ir_builder *ir, vec a, vec b, tp_type type) {
    if (type == TP_U64) return IF(EQ_I64, b, 0, IF(EQ_I64, a, 0, 0, UINT64_MAX), div_u64(ir, a, b));
    const vec size = div_u64(ir, negate_if_negative(ir, a, a), negate_if_negative(ir, b, b));
    const vec positive = IF(GT_S64, 0, size, ~SIGN_BIT_64, size);
    const vec quotient = IF(GT_S64, 0, XOR(a, b), OP2(sub_i64, 0, size), positive);
    return IF(EQ_I64, b, 0, IF(EQ_I64, a, 0, 0, limit_s64(ir, a)), quotient);
}

/* The operands have one type. A u32 goes by way of u64. */
static vec arithmetic(tpi_ir_builder *ir, tp_binary_op op, tpi_elements a, tpi_elements b) {
    const tp_type type = a.type == TP_S64 ? TP_S64 : TP_U64;
    const vec x = as(ir, a, type), y = as(ir, b, type);
    const vec result = op == TP_ADD   ? add_long(ir, x, y, type)
                       : op == TP_SUB ? sub_long(ir, x, y, type)
                       : op == TP_MUL ? mul_long(ir, x, y, type)
                                      : div_long(ir, x, y, type);
    return as(ir, (tpi_elements){result.value, type}, a.type);
}

static vec binary_of_integers(tpi_ir_builder *ir, tp_binary_op op, tpi_elements a, tpi_elements b) {
    if (!tpi_binary_is_exact(op)) return arithmetic(ir, op, a, b);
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
