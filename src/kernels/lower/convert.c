/* Conversions between element types. */
#include "src/kernels/lower/convert.h"

#include "tables/types.h"

tpi_ir_element tpi_element_of(const tpi_ir_features *features, tp_type type) {
    if (type == TP_F16 && features->has_f16) return TPI_IR_F16;
    if (tpi_type_bytes(type) == 1) return type == TP_S8 ? TPI_IR_S8 : TPI_IR_U8;
    if (type == TP_S16) return TPI_IR_S16;
    return tpi_type_bytes(type) == 2 ? TPI_IR_U16 : TPI_IR_I32;
}

/* f16 and the f8 formats, which are converted by integer arithmetic. */
typedef struct {
    int fraction_bits, sign_bit, bias;
    int32_t largest; /* the bits of the largest finite value; infinity or NaN comes next */
} minifloat;

static minifloat minifloat_of(tp_type type) {
    const int fraction_bits = tpi_type_info_of(type)->mantissa_bits;
    const int sign_bit = 8 * (int)tpi_type_bytes(type) - 1;
    const int specials = tpi_type_has_infinity(type) ? 1 << fraction_bits : 1;
    return (minifloat){fraction_bits, sign_bit, (1 << (sign_bit - fraction_bits - 1)) - 1,
                       (1 << sign_bit) - 1 - specials};
}

static int32_t bits_of_power(int exponent) { return (127 + exponent) << 23; }

/* Read as a normal number n, a denormal stands for 2n minus the smallest normal. That is below n
 * for denormals alone. No f32 denormal arises, which some CPUs would be slow on. */
static vec decode(tpi_ir_builder *ir, vec bits, tp_type type) {
    const minifloat format = minifloat_of(type);
    const vec magnitude = AND(bits, (1 << format.sign_bit) - 1);
    const vec normal = IADD(SHL(magnitude, 23 - format.fraction_bits), bits_of_power(-format.bias));
    const vec finite = IMIN(normal, MUL_ADD(normal, 2.0F, -ldexpf(1, 1 - format.bias)));
    const vec special = tpi_type_has_infinity(type) ? OR(normal, INFINITY) : VEC(CHEAP_NAN);
    const vec value = IF(GT_S32, magnitude, format.largest, special, finite);
    return OR(value, SHL(XOR(bits, magnitude), 31 - format.sign_bit));
}

/* Adding a number whose last place is the format's makes the CPU round there, and leaves the count
 * of such places in the low bits of the sum. Those bits start from what corrects the bias. */
static vec encode(tpi_ir_builder *ir, vec x, tp_type type, bool saturates) {
    const minifloat format = minifloat_of(type);
    const int dropped = 23 - format.fraction_bits;
    const int32_t mask = (1 << format.sign_bit) - 1, smallest = bits_of_power(1 - format.bias);
    const int32_t limit = saturates ? format.largest : format.largest + 1;
    const vec magnitude = IMIN(ABS(x), (limit << dropped) + bits_of_power(-format.bias));
    const vec binade = IMAX(AND(magnitude, INFINITY), smallest);
    const vec anchor = IADD(binade, (dropped << 23) + (-(smallest >> dropped) & mask));
    vec bits = AND(IADD(ADD(magnitude, anchor), SHR(binade, dropped)), mask);
    if (limit != mask) bits = IF(UNORDERED_F32, x, x, mask, bits);
    return OR(bits, SHR(XOR(x, ABS(x)), 31 - format.sign_bit));
}

/* By integer arithmetic, since AVX-512's own conversion flushes denormals. */
static vec to_bf16(tpi_ir_builder *ir, vec x) {
    const vec rounded = IADD(IADD(x, 0x7fff), AND(SHR(x, 16), 1));
    return SHR(IF(UNORDERED_F32, x, x, CHEAP_NAN, rounded), 16);
}

/* Half to even, saturating; NaN gives 0. max_f32 turns a NaN into its second operand. */
static vec to_integer(tpi_ir_builder *ir, vec x, tp_type type) {
    const float low = (float)tpi_type_lowest(type);
    vec bounded = OP2(max_f32, x, low);
    if (type != TP_S32) bounded = IMIN(bounded, (float)tpi_type_highest(type));
    vec whole = OP1(f32_to_s32, bounded);
    if (type == TP_S32) whole = IF(GE_F32, x, 0x1p31F, INT32_MAX, whole);
    return low == 0 ? whole : IF(UNORDERED_F32, x, x, 0, whole);
}

tpi_ir_value tpi_lower_to_f32(tpi_ir_builder *ir, tpi_elements x) {
    const vec lanes = {x.value};
    if (tpi_has_f32_lanes(&ir->features, x.type)) return x.value;
    if (tpi_type_is_integer(x.type)) return TO_F32(lanes).value;
    return (x.type == TP_BF16 ? SHL(lanes, 16) : decode(ir, lanes, x.type)).value;
}

static vec from_f32(tpi_ir_builder *ir, vec x, tp_type type, tp_overflow overflow) {
    if (type == TP_F32) return x;
    if (type == TP_BF16) return to_bf16(ir, x);
    if (type == TP_F16 && ir->features.has_f16) return OP1(round_to_f16, x);
    if (type == TP_BOOL) return IF(EQ_F32, x, 0, 0, 1);
    if (tpi_type_is_integer(type)) return to_integer(ir, x, type);
    return encode(ir, x, type, tpi_type_is_f8(type) && overflow == TP_OVERFLOW_SATURATE);
}

tpi_elements tpi_lower_from_f32(tpi_ir_builder *ir, tpi_ir_value x, tp_type type,
                                tp_overflow overflow) {
    return (tpi_elements){from_f32(ir, (vec){x}, type, overflow).value, type};
}

tpi_ir_value tpi_lower_from_exact_f32(tpi_ir_builder *ir, vec x, tp_type type) {
    if (tpi_has_f32_lanes(&ir->features, type)) return x.value;
    return (type == TP_BF16 ? SHR(x, 16) : from_f32(ir, x, type, TP_OVERFLOW_SPECIAL)).value;
}

static int32_t lowest_of(tp_type integer) { return (int32_t)tpi_type_lowest(integer); }

static int32_t highest_of(tp_type integer) { return (int32_t)tpi_type_highest(integer); }

vec tpi_lower_saturate(tpi_ir_builder *ir, vec x, tp_type from, tp_type to) {
    if (to == TP_BOOL && from != to) return IF(EQ_I32, x, 0, 0, 1);
    if (lowest_of(from) < lowest_of(to)) x = IMAX(x, lowest_of(to));
    return highest_of(from) > highest_of(to) ? IMIN(x, highest_of(to)) : x;
}

/* The low 12 bits fold into one, where f32 would otherwise have to round. Rounding the result to
 * bf16 is then as rounding once. */
static vec s32_to_odd_f32(tpi_ir_builder *ir, vec x) {
    const vec folded = AND(OR(x, IADD(AND(x, 0xfff), 0xfff)), ~0xfff);
    return TO_F32(IF(GT_F32, ABS(TO_F32(x)), 0x1p23F, folded, x));
}

tpi_ir_value tpi_lower_convert(tpi_ir_builder *ir, tpi_elements x, tp_type type,
                               tp_overflow overflow) {
    const vec lanes = {x.value};
    /* Saturation turns e5m2's own infinities finite. */
    if (x.type == type && !(type == TP_F8_E5M2 && overflow == TP_OVERFLOW_SATURATE)) return x.value;
    if (type == TP_BOOL) return tpi_lower_choose(ir, x, VEC(1), VEC(0)).value;
    if (tpi_is_long(x.type) || tpi_is_long(type))
        return tpi_lower_convert_long(ir, x, type, overflow).value;
    if (tpi_type_is_integer(x.type) && tpi_type_is_integer(type))
        return tpi_lower_saturate(ir, lanes, x.type, type).value;
    if (x.type == TP_S32 && type == TP_BF16) return to_bf16(ir, s32_to_odd_f32(ir, lanes)).value;
    const vec real = {tpi_lower_to_f32(ir, x)};
    if (tpi_type_bytes(x.type) == 1 && tpi_type_bytes(type) == 2)
        return tpi_lower_from_exact_f32(ir, real, type);
    return from_f32(ir, real, type, overflow).value;
}

static vec flip_negative_magnitudes(tpi_ir_builder *ir, vec bytes) {
    const vec signs = AND(bytes, ~0x7f7f7f7f);
    return XOR(bytes, ISUB(signs, SHR(signs, 7)));
}

/* Flipping a negative's magnitude orders the bits. Lowering them then wraps the negative NaNs round
 * to the top, and leaves the lowest value at -128. */
tpi_ir_value tpi_lower_rekey(tpi_ir_builder *ir, tpi_elements x, tp_type type, int lane_bytes) {
    const int negative_nans = x.type == TP_F8_E5M2 || type == TP_F8_E5M2 ? 3 : 1;
    const vec bytes = {x.value};
    if (type == TP_S8) {
        const vec keys =
            OP2(add_i8, flip_negative_magnitudes(ir, bytes), ~((negative_nans - 1) * 0x01010101));
        if (lane_bytes == 2)
            return OP2(sub_i16, XOR(AND(keys, 0x00ff00ff), 0x00800080), 0x00800080).value;
        return (lane_bytes == 1 ? keys : SAR(SHL(keys, 24), 24)).value;
    }
    const vec bits = flip_negative_magnitudes(ir, OP2(add_i8, bytes, negative_nans * 0x01010101));
    return AND(bits, (vec){tpi_ir_splat(ir, UINT8_MAX, lane_bytes < 4 ? lane_bytes : 4)}).value;
}

vec tpi_lower_one(tpi_ir_builder *ir, tp_type type) {
    if (tpi_has_f32_lanes(&ir->features, type)) return VEC(1.0F);
    if (tpi_type_bytes(type) == 8) return type == TP_F64 ? VEC(1.0) : VEC(UINT64_C(1));
    if (tpi_type_is_integer(type)) return VEC(1);
    const minifloat format = minifloat_of(type);
    return VEC(format.bias << format.fraction_bits);
}

/* If the condition is a comparison's result, the select makes that comparison itself. */
vec tpi_lower_choose(tpi_ir_builder *ir, tpi_elements condition, vec a, vec b) {
    const vec truth = {condition.value};
    const int bytes = (int)tpi_type_bytes(condition.type);
    const tpi_ir_value one = tpi_lower_one(ir, condition.type).value, zero = VALUE(0);
    const tpi_ir_instruction *comparison = made_by(ir, TPI_IR_select, truth);
    for (int arm = 2; comparison && arm < 4; arm++) {
        if (comparison->arguments[arm] != one || comparison->arguments[5 - arm] != zero) continue;
        tpi_ir_instruction select = *comparison;
        select.arguments[arm] = a.value, select.arguments[5 - arm] = b.value;
        return (vec){tpi_ir_add(ir, select)};
    }
    if (condition.type == TP_F64) return IF(EQ_F64, truth, 0, b, a);
    if (bytes == 8) return IF(EQ_I64, truth, 0, b, a);
    if (tpi_has_f32_lanes(&ir->features, condition.type)) return IF(EQ_F32, truth, 0, b, a);
    if (tpi_type_is_integer(condition.type)) return IF(EQ_I32, truth, 0, b, a);
    return IF(EQ_I32, AND(truth, (1 << (8 * bytes - 1)) - 1), 0, b, a);
}
