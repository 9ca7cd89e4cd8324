/* Conversions to and from f64, u32, s64 and u64, in lanes of 8 bytes. Most targets convert no
 * integer of 64 bits, so those go by halves, through the low bits of doubles. */
#include "src/kernels/lower/convert.h"
#include "tables/types.h"

enum { LOWER, UPPER, ZERO = TPI_IR_ZERO_LANE };

static const uint64_t lower_half = UINT32_MAX;

/* Added to a smaller number, this rounds it, and leaves the integer in its own low bits. */
static const double rounder = 0x1.8p52;

static vec words(tpi_ir_builder *ir, vec x, int lower, int upper) {
    return (vec){tpi_ir_pick_words(ir, x.value, lower, upper)};
}

static vec widened(tpi_ir_builder *ir, tpi_ir_op op, tpi_ir_value x) {
    return (vec){tpi_ir_with_immediate(ir, op, tpi_ir_pack_words(ir, x), 0)};
}

static vec narrowed(tpi_ir_builder *ir, tpi_ir_op op, vec x) {
    return (vec){tpi_ir_repeat_words(ir, tpi_ir_binary(ir, op, x.value, x.value))};
}

/* ---- To f64 ---- */

/* The halves become the low bits of 2^84 and of 2^52. Only the last addition rounds. */
static vec long_to_f64(tpi_ir_builder *ir, vec x, bool is_signed) {
    const vec upper = words(ir, is_signed ? XOR(x, SIGN_BIT_64) : x, UPPER, ZERO);
    const double excess = 0x1p84 + 0x1p52 + (is_signed ? 0x1p63 : 0);
    return OP2(add_f64, OP2(sub_f64, OR(upper, 0x1p84), excess), OR(AND(x, lower_half), 0x1p52));
}

vec tpi_lower_to_f64(tpi_ir_builder *ir, tpi_elements x) {
    const vec lanes = {x.value};
    if (x.type == TP_F64) return lanes;
    if (x.type == TP_U32) return OP2(sub_f64, OR(AND(lanes, lower_half), 0x1p52), 0x1p52);
    if (tpi_is_long(x.type)) return long_to_f64(ir, lanes, x.type == TP_S64);
    if (tpi_type_is_integer(x.type)) return widened(ir, TPI_IR_s32_to_f64, x.value);
    return widened(ir, TPI_IR_f32_to_f64, tpi_lower_to_f32(ir, x));
}

/* The low 11 bits fold into one, where f64 would otherwise have to round. Rounding the result to a
 * narrower float is then as rounding once. */
static vec long_to_odd_f64(tpi_ir_builder *ir, tpi_elements x) {
    const uint64_t low = 0x7ff;
    const vec lanes = {x.value}, nearest = tpi_lower_to_f64(ir, x);
    const vec folded = AND(OR(lanes, IADD(AND(lanes, low), low)), ~low);
    return IF(GE_F64, ABS_F64(nearest), 0x1p53, long_to_f64(ir, folded, x.type == TP_S64), nearest);
}

/* ---- From f64 ---- */

/* Rounds toward zero, and sets the last bit if that was inexact. */
static vec to_odd_f32(tpi_ir_builder *ir, vec x) {
    const vec nearest = narrowed(ir, TPI_IR_f64_to_f32, x);
    const vec back = widened(ir, TPI_IR_f32_to_f64, nearest.value);
    const vec truncated = IADD(nearest, IF(GT_F64, ABS_F64(back), ABS_F64(x), -1, 0));
    return OR(truncated, IF(EQ_F64, back, x, 0, 1));
}

/* x is upper * 2^32 + rest, exactly. The first term is even, so rounding the rest rounds x. */
static vec to_long(tpi_ir_builder *ir, vec x, tp_type type) {
    const vec upper = OP2(add_f64, OP2(mul_f64, x, 0x1p-32), rounder);
    const vec rest = OP2(sub_f64, x, OP2(mul_f64, OP2(sub_f64, upper, rounder), 0x1p32));
    const vec minus_rest = OP2(sub_i64, rounder, OP2(add_f64, rest, rounder));
    const vec whole = OP2(sub_i64, words(ir, upper, ZERO, LOWER), minus_rest);
    return IF(GE_F64, x, type == TP_S64 ? 0x1p63 : 0x1p64, tpi_type_highest(type), whole);
}

/* Half to even, saturating; NaN gives 0. max_f64 turns a NaN into its second operand. */
static vec to_integer(tpi_ir_builder *ir, vec x, tp_type type) {
    if (tpi_type_is_signed(type)) x = IF(UNORDERED_F64, x, x, 0, x);
    x = OP2(min_f64, OP2(max_f64, x, tpi_type_lowest(type)), (double)tpi_type_highest(type));
    if (tpi_type_bytes(type) == 8) return to_long(ir, x, type);
    if (type == TP_U32) return words(ir, OP2(add_f64, x, rounder), LOWER, LOWER);
    return narrowed(ir, TPI_IR_f64_to_s32, OP1(round_f64, x));
}

vec tpi_lower_from_f64(tpi_ir_builder *ir, vec x, tp_type type, tp_overflow overflow) {
    if (type == TP_F64) return x;
    if (type == TP_F32) return narrowed(ir, TPI_IR_f64_to_f32, x);
    if (type == TP_BOOL) return IF(EQ_F64, x, 0, 0, 1);
    if (tpi_type_is_integer(type)) return to_integer(ir, x, type);
    return (vec){tpi_lower_from_f32(ir, to_odd_f32(ir, x).value, type, overflow).value};
}

/* ---- Between integers ---- */

/* Saturates a u64. */
static vec to_s64(tpi_ir_builder *ir, tpi_elements x) {
    const vec lanes = {x.value};
    if (x.type == TP_S64) return lanes;
    if (x.type == TP_U64) return IF(GT_S64, 0, lanes, ~SIGN_BIT_64, lanes);
    const vec lower = AND(lanes, lower_half);
    return tpi_type_is_signed(x.type) ? OR(lower, AND(SAR(lanes, 31), ~lower_half)) : lower;
}

static vec saturate(tpi_ir_builder *ir, tpi_elements x, tp_type type) {
    const uint64_t low = (uint64_t)(int64_t)tpi_type_lowest(type), high = tpi_type_highest(type);
    vec y = to_s64(ir, x);
    if (tpi_type_lowest(x.type) < tpi_type_lowest(type)) y = IF(GT_S64, low, y, low, y);
    if (tpi_type_bytes(type) == 8) return y;
    if (tpi_type_highest(x.type) > high) y = IF(GT_S64, y, high, high, y);
    return words(ir, y, LOWER, LOWER);
}

vec tpi_lower_convert_long(tpi_ir_builder *ir, tpi_elements x, tp_type type, tp_overflow overflow) {
    const bool is_integer = tpi_type_is_integer(x.type);
    if (is_integer && tpi_type_is_integer(type)) return saturate(ir, x, type);
    const bool rounds_twice = is_integer && tpi_type_bytes(x.type) == 8 && type != TP_F64;
    return tpi_lower_from_f64(ir, rounds_twice ? long_to_odd_f64(ir, x) : tpi_lower_to_f64(ir, x),
                              type, overflow);
}
