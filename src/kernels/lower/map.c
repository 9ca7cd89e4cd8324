/* The eltwise, binary and select ops: first on f32, then on s32, and then which of those a node
 * takes. */
#include "src/kernels/lower/map.h"

#include "src/kernels/lower/transcendental.h"

static vec relu(tpi_ir_builder *ir, vec x, float slope) {
    if (slope == 0) return AT_LEAST(x, 0);
    const vec leaked = MUL(x, slope);
    return slope > 0 && slope <= 1 ? AT_LEAST(x, leaked) : IF(GT_F32, x, 0, x, leaked);
}

static vec hardsigmoid(tpi_ir_builder *ir, vec x, const tpi_map_op *op) {
    return clamp(ir, ADD(MUL(x, op->alpha), op->beta), 0, 1);
}

/* A shut gate stops an infinity too. */
static vec hardswish(tpi_ir_builder *ir, vec x, const tpi_map_op *op) {
    const vec gate = hardsigmoid(ir, x, op);
    return IF(EQ_F32, gate, 0, SIGN_BIT(x), MUL(x, gate));
}

static bool is_whole(float x) { return nearbyintf(x) == x; }

/* With the special cases of C's pow. */
static vec power(tpi_ir_builder *ir, vec x, float p) {
    if (fabsf(p) == 0.5F) {
        const vec root = IF(EQ_F32, x, -INFINITY, INFINITY, ADD(SQRT(x), 0.0F));
        return p > 0 ? root : DIV(1.0F, root);
    }
    if (tpi_is_simple_power(p)) {
        vec product = VEC(1.0F);
        for (int i = 0; i < (int)p; i++) product = MUL(product, x);
        return p < 0 ? DIV(product, x) : product;
    }
    const vec y = tpi_lower_positive_power(ir, ABS(x), p);
    if (!isfinite(p)) return IF(EQ_F32, isinf(p) ? ABS(x) : x, 1.0F, 1.0F, y);
    if (is_whole(p)) return is_whole(p / 2) ? y : OR(y, SIGN_BIT(x));
    const vec finite = IF(EQ_F32, x, -INFINITY, 0, x);
    return IF(GT_F32, 0, finite, CHEAP_NAN, y);
}

static vec eltwise_f32(tpi_ir_builder *ir, const tpi_map_op *op, vec x) {
    switch (op->eltwise) {
    case TP_RELU: return relu(ir, x, op->alpha);
    case TP_LINEAR: return ADD(MUL(x, op->alpha), op->beta);
    case TP_CLIP: return clamp(ir, x, op->alpha, op->beta);
    case TP_TANH: return tpi_lower_tanh(ir, x);
    case TP_SIGMOID: return tpi_lower_sigmoid(ir, x);
    case TP_ABS: return ABS(x);
    case TP_SQUARE: return MUL(x, x);
    case TP_SQRT: return SQRT(x);
    case TP_EXP: return tpi_lower_exp(ir, x);
    case TP_LOG: return tpi_lower_log(ir, x);
    case TP_POW: return power(ir, x, op->alpha);
    case TP_ELU: return tpi_lower_elu(ir, x, op->alpha);
    case TP_SOFTPLUS: return tpi_lower_softplus(ir, x);
    case TP_GELU_ERF: return tpi_lower_gelu_erf(ir, x);
    case TP_GELU_TANH: return tpi_lower_gelu_tanh(ir, x);
    case TP_SWISH: return tpi_lower_swish(ir, x, op->alpha);
    case TP_MISH: return tpi_lower_mish(ir, x);
    case TP_HARDSIGMOID: return hardsigmoid(ir, x, op);
    case TP_HARDSWISH: return hardswish(ir, x, op);
    case TP_ROUND: return OP1(round_f32, x);
    case TP_NOT: break; /* it is a logical op */
    }
    __builtin_unreachable();
}

/* A power that underflows stays above 0, so that its sum tells it from a window of zeros. */
static vec lp_power(tpi_ir_builder *ir, vec x, float p) {
    const vec y = p == 2 ? MUL(x, x) : tpi_lower_positive_power(ir, ABS(x), p);
    return AT_LEAST(y, IMIN(ABS(x), FLT_MIN));
}

/* The rounding of 1 / p to f32 would grow with the sum's logarithm. */
static vec lp_root(tpi_ir_builder *ir, vec x, float p, float smallest) {
    const vec root = p == 2 ? SQRT(x) : tpi_lower_positive_power(ir, x, 1 / (double)p);
    return IF(GT_F32, IF(GT_F32, smallest, x, x, 0), 0, INFINITY, root);
}

static bool is_never_nan(const tpi_ir_builder *ir, vec x) {
    const tpi_ir_instruction *constant = made_by(ir, TPI_IR_constant, x);
    return constant ? (constant->immediate & INT32_MAX) <= 0x7f800000
                    : made_by(ir, TPI_IR_s32_to_f32, x) != NULL;
}

/* max_f32 and min_f32 keep a NaN of their second operand alone. */
static vec extreme(tpi_ir_builder *ir, tpi_ir_op op, vec a, vec b) {
    if (op == TPI_IR_max_f32 && ir->features.has_maximum) return OP2(maximum_f32, a, b);
    if (is_never_nan(ir, b)) return (vec){tpi_ir_binary(ir, op, b.value, a.value)};
    const vec chosen = {tpi_ir_binary(ir, op, a.value, b.value)};
    return is_never_nan(ir, a) ? chosen : IF(UNORDERED_F32, a, a, CHEAP_NAN, chosen);
}

static vec binary_f32(tpi_ir_builder *ir, tp_binary_op op, vec a, vec b) {
    switch (op) {
    case TP_ADD: return ADD(a, b);
    case TP_SUB: return SUB(a, b);
    case TP_MUL: return MUL(a, b);
    case TP_DIV: return DIV(a, b);
    case TP_MAX: return extreme(ir, TPI_IR_max_f32, a, b);
    case TP_MIN: return extreme(ir, TPI_IR_min_f32, a, b);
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

/* INT32_MIN is raised by one first, so that it saturates. */
static vec negate_s32(tpi_ir_builder *ir, vec x) { return ISUB(0, IMAX(x, -INT32_MAX)); }
static vec abs_s32(tpi_ir_builder *ir, vec x) { return IMAX(x, negate_s32(ir, x)); }

/* The limit on the side of x's sign bit. */
static vec limit_s32(tpi_ir_builder *ir, vec x) { return XOR(SAR(x, 31), INT32_MAX); }

static int32_t round_to_s32(float x) {
    return x >= 0x1p31F ? INT32_MAX : (int32_t)nearbyintf(fmaxf(x, -0x1p31F));
}

/* The product may have 55 bits, so what a double drops of it is found by halves of x. */
static vec leaky_relu_s32(tpi_ir_builder *ir, vec x, float alpha) {
    const wide anchor = WIDE(0x1.8p52); /* rounds what it is added to, into its low bits */
    const wide slope = WIDE(isnan(alpha) ? 0 : fminf(fmaxf(alpha, -0x1p32F), 0x1p32F));
    const wide near = WSUB(WADD(WMUL(slope, WIDEN_INTS(x)), anchor), anchor);
    const wide excess = WADD(WSUB(WMUL(slope, WIDEN_INTS(AND(x, ~0xffff))), near),
                             WMUL(slope, WIDEN_INTS(AND(x, 0xffff))));
    const wide whole = WADD(near, WSUB(WADD(excess, anchor), anchor));
    vec y = join_halves(ir, TPI_IR_f64_to_s32, whole);
    y = IF(GT_F32, NARROW(WSUB(whole, WIDE(INT32_MAX))), 0, INT32_MAX, y);
    y = IF(GT_F32, 0, NARROW(WSUB(whole, WIDE(INT32_MIN))), INT32_MIN, y);
    return IF(GT_S32, x, 0, x, y);
}

static bool has_s32_form(tp_eltwise_op op) {
    return op == TP_RELU || op == TP_CLIP || op == TP_ABS || op == TP_SQUARE || op == TP_ROUND;
}

static vec eltwise_s32(tpi_ir_builder *ir, const tpi_map_op *op, vec x) {
    enum { LARGEST_ROOT = 46340 };
    switch (op->eltwise) {
    case TP_RELU: return op->alpha == 0 ? IMAX(x, 0) : leaky_relu_s32(ir, x, op->alpha);
    case TP_CLIP: return IMIN(IMAX(x, round_to_s32(op->alpha)), round_to_s32(op->beta));
    case TP_ABS: return abs_s32(ir, x);
    case TP_SQUARE: return IF(GT_S32, abs_s32(ir, x), LARGEST_ROOT, INT32_MAX, IMUL(x, x));
    case TP_ROUND: return x;
    default: __builtin_unreachable(); /* has_s32_form lists those above */
    }
}

/* `a` is clamped to where the result fits. The bounds depend on b alone, which is more often the
 * same in every iteration. */
static vec add_s32(tpi_ir_builder *ir, vec a, vec b) {
    const vec low = ISUB(INT32_MIN, IMIN(b, 0)), high = ISUB(INT32_MAX, IMAX(b, 0));
    return IADD(IMIN(IMAX(a, low), high), b);
}

static vec sub_s32(tpi_ir_builder *ir, vec a, vec b) {
    const vec low = IADD(INT32_MIN, IMAX(b, 0)), high = IADD(INT32_MAX, IMIN(b, 0));
    return ISUB(IMIN(IMAX(a, low), high), b);
}

/* A product that wrapped is at least 2^32 from the true one, which f32 is near enough to tell. */
static vec mul_s32(tpi_ir_builder *ir, vec a, vec b) {
    const vec product = IMUL(a, b), estimate = MUL(TO_F32(a), TO_F32(b));
    const vec distance = ABS(SUB(estimate, TO_F32(product)));
    return IF(GT_F32, distance, 0x1p31F, limit_s32(ir, estimate), product);
}

/* In f64 no quotient of two s32 rounds up to a whole number. */
static vec div_s32(tpi_ir_builder *ir, vec a, vec b) {
    const vec truncated = join_halves(ir, TPI_IR_f64_to_s32, WDIV(WIDEN_INTS(a), WIDEN_INTS(b)));
    const vec quotient = IF(EQ_I32, b, -1, negate_s32(ir, a), truncated);
    return IF(EQ_I32, b, 0, IF(EQ_I32, a, 0, 0, limit_s32(ir, a)), quotient);
}

/* Drops the bits that the type lacks, and extends its sign. */
static vec wrap(tpi_ir_builder *ir, vec x, tp_type type) {
    const int spare_bits = 32 - 8 * (int)tpi_type_bytes(type);
    if (spare_bits == 0) return x;
    if (tpi_type_is_signed(type)) return SAR(SHL(x, spare_bits), spare_bits);
    return AND(x, (int)tpi_type_highest(type));
}

/* `type` is a's. Arithmetic on narrower integers than s32 cannot overflow here. */
static vec binary_s32(tpi_ir_builder *ir, tp_binary_op op, vec a, vec b, tp_type type) {
    const bool is_small = type != TP_S32;
    switch (op) {
    case TP_ADD: return is_small ? IADD(a, b) : add_s32(ir, a, b);
    case TP_SUB: return is_small ? ISUB(a, b) : sub_s32(ir, a, b);
    case TP_MUL: return is_small ? IMUL(a, b) : mul_s32(ir, a, b);
    case TP_DIV: return div_s32(ir, a, b);
    case TP_MAX: return IMAX(a, b);
    case TP_MIN: return IMIN(a, b);
    case TP_SUB_WRAP: return wrap(ir, ISUB(a, b), type);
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

vec tpi_lower_compare(tpi_ir_builder *ir, tp_binary_op op, tp_type type, vec a, vec b, vec one) {
    static const struct {
        tpi_ir_condition equal, greater, at_least;
    } conditions[] = {[TP_F32] = {TPI_IF_EQ_F32, TPI_IF_GT_F32, TPI_IF_GE_F32},
                      [TP_F64] = {TPI_IF_EQ_F64, TPI_IF_GT_F64, TPI_IF_GE_F64},
                      [TP_S32] = {TPI_IF_EQ_I32, .greater = TPI_IF_GT_S32},
                      [TP_S64] = {TPI_IF_EQ_I64, .greater = TPI_IF_GT_S64}};
    const bool may_be_equal = op == TP_LE || op == TP_GE;
    /* Integers have no condition for "at least", and need none. */
    const bool is_opposite = may_be_equal && tpi_type_is_integer(type);
    const bool swaps = (op == TP_LT || op == TP_LE) != is_opposite,
               negates = is_opposite || op == TP_NE;
    const tpi_ir_condition condition = op == TP_EQ || op == TP_NE     ? conditions[type].equal
                                       : may_be_equal && !is_opposite ? conditions[type].at_least
                                                                      : conditions[type].greater;
    const tpi_ir_value pair[] = {a.value, b.value}, arms[] = {one.value, VALUE(0)};
    return (vec){
        tpi_ir_select(ir, condition, pair[swaps], pair[!swaps], arms[negates], arms[!negates])};
}

static bool is_logical(const tpi_map_op *op) {
    return op->kind == TPI_MAP_BINARY ? tpi_binary_is_logical(op->binary)
                                      : op->kind == TPI_MAP_ELTWISE && op->eltwise == TP_NOT;
}

/* Whether x is `one` or 0, as a comparison is, and a chain of ANDs of those. */
static bool is_truth(tpi_ir_builder *ir, vec x, vec one) {
    const tpi_ir_value zero = VALUE(0);
    for (const tpi_ir_instruction *in; (in = made_by(ir, TPI_IR_select, x));) {
        if (in->arguments[2] != zero && in->arguments[3] != zero) return false;
        x.value = in->arguments[in->arguments[2] == zero ? 3 : 2];
    }
    return x.value == one.value;
}

/* Each operand is tested in its own type. */
static vec logical(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                   const tpi_elements *operands) {
    const vec one = tpi_lower_one(ir, type), zero = VEC(0);
    if (op->kind == TPI_MAP_ELTWISE) return tpi_lower_choose(ir, operands[0], zero, one);
    const vec b = tpi_lower_choose(ir, operands[1], one, zero);
    if (op->binary == TP_AND && operands[0].type == type &&
        is_truth(ir, (vec){operands[0].value}, one))
        return tpi_lower_choose(ir, operands[1], (vec){operands[0].value}, zero);
    if (op->binary == TP_AND) return tpi_lower_choose(ir, operands[0], b, zero);
    const vec a = tpi_lower_choose(ir, operands[0], one, zero);
    return op->binary == TP_OR ? OR(a, b) : XOR(a, b);
}

/* How a node reaches its type. `a` and `b` are the types of its operands, but for a condition. */
typedef struct {
    bool is_s32;       /* it is computed on integers */
    bool is_bitwise;   /* it is a select that moves elements as they are */
    bool is_truth;     /* it is a comparison, which gives elements of its type by itself */
    bool fits_already; /* each result is a value of its type */
} route;

static route route_of(const tpi_map_op *op, tp_type type, tp_type a, tp_type b) {
    const bool is_uniform = a == type && b == type;
    /* On small integers, s32 gives what f32 would, unless the op has to round. */
    const bool is_on_small =
        tpi_is_small_integer(a) && tpi_is_small_integer(b) && tpi_type_is_integer(type);
    const bool is_on_s32 = is_uniform && type == TP_S32;
    if (op->kind == TPI_MAP_ELTWISE) {
        const bool is_relu = op->eltwise == TP_RELU, leaks = is_relu && op->alpha != 0;
        const bool has_odd_lowest = tpi_is_small_integer(type) && tpi_type_is_signed(type);
        const bool keeps_values = (is_relu && !leaks) || (op->eltwise == TP_ABS && !has_odd_lowest);
        /* A bound of a half is true, and would round to false. */
        const bool rounds = leaks || (op->eltwise == TP_CLIP && type == TP_BOOL);
        return (route){has_s32_form(op->eltwise) && (is_on_s32 || (is_on_small && !rounds)),
                       .fits_already = is_uniform && keeps_values};
    }
    if (op->kind == TPI_MAP_BINARY) {
        const bool needs_f32 =
            op->binary == TP_DIV || (op->binary == TP_MUL && a == TP_U16 && b == a);
        return (route){is_on_s32 || (is_on_small && !needs_f32),
                       .is_truth = tpi_binary_info_of(op->binary)->is_comparison,
                       .fits_already = is_uniform && tpi_binary_is_exact(op->binary)};
    }
    return (route){.is_bitwise = op->kind == TPI_MAP_SELECT && is_uniform};
}

static tpi_ir_value lower_arithmetic(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                                     const tpi_elements *operands) {
    const tpi_elements first = operands[0], second = operands[tpi_last_value_operand(op)];
    const route route = route_of(op, type, first.type, second.type);
    const bool converts = !route.is_s32 && !route.is_bitwise;
    const vec a = {converts ? tpi_lower_to_f32(ir, first) : first.value};
    const vec b = {converts ? tpi_lower_to_f32(ir, second) : second.value};
    vec y;
    if (op->kind == TPI_MAP_ELTWISE) {
        y = route.is_s32 ? eltwise_s32(ir, op, a) : eltwise_f32(ir, op, a);
    } else if (route.is_truth) {
        y = tpi_lower_compare(ir, op->binary, route.is_s32 ? TP_S32 : TP_F32, a, b,
                              tpi_lower_one(ir, type));
    } else if (op->kind == TPI_MAP_BINARY) {
        y = route.is_s32 ? binary_s32(ir, op->binary, a, b, first.type)
                         : binary_f32(ir, op->binary, a, b);
    } else if (op->kind == TPI_MAP_SELECT) {
        y = tpi_lower_choose(ir, operands[2], a, b);
    } else {
        y = op->kind == TPI_MAP_LP_POWER ? lp_power(ir, a, op->alpha)
                                         : lp_root(ir, a, op->alpha, op->beta);
    }
    if (route.is_truth || route.is_bitwise) return y.value;
    if (route.is_s32)
        return tpi_lower_saturate(ir, y, route.fits_already ? type : TP_S32, type).value;
    return route.fits_already ? tpi_lower_from_exact_f32(ir, y, type)
                              : tpi_lower_from_f32(ir, y.value, type, op->overflow).value;
}

/* A lane extends a signed integer's sign, and has zeros above any other element. */
static tpi_ir_value invert(tpi_ir_builder *ir, tpi_elements x, int lane_bytes) {
    const int bytes = tpi_has_f32_lanes(&ir->features, x.type) ? 4 : (int)tpi_type_bytes(x.type);
    const uint64_t flipped = !tpi_type_is_integer(x.type) ? UINT64_C(1) << (8 * bytes - 1)
                             : tpi_type_is_signed(x.type) ? UINT64_MAX
                                                          : tpi_type_highest(x.type);
    if (lane_bytes == 8 && bytes < 8) lane_bytes = 4;
    return tpi_ir_binary(ir, TPI_IR_xor_bits, x.value, tpi_ir_splat(ir, flipped, lane_bytes));
}

static tpi_ir_value lower(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                          const tpi_elements *operands, int lane_bytes) {
    const tpi_elements a = operands[0], b = operands[tpi_last_value_operand(op)];
    if (op->kind == TPI_MAP_REKEY) return tpi_lower_rekey(ir, a, type, lane_bytes);
    if (op->kind == TPI_MAP_INVERT) return invert(ir, a, lane_bytes);
    if (lane_bytes < 4) return tpi_lower_narrow_map(ir, op, type, operands, lane_bytes).value;
    if (op->kind == TPI_MAP_CONVERT) return tpi_lower_convert(ir, a, type, op->overflow);
    if (is_logical(op)) return logical(ir, op, type, operands).value;
    if (!tpi_is_long(type) && !tpi_is_long(a.type) && !tpi_is_long(b.type))
        return lower_arithmetic(ir, op, type, operands);
    if (op->kind != TPI_MAP_SELECT) return tpi_lower_long_map(ir, op, type, operands).value;
    return tpi_lower_choose(ir, operands[2], (vec){tpi_lower_convert(ir, a, type, op->overflow)},
                            (vec){tpi_lower_convert(ir, b, type, op->overflow)})
        .value;
}

tpi_elements tpi_lower_map(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                           const tpi_elements *operands, int lane_bytes) {
    return (tpi_elements){lower(ir, op, type, operands, lane_bytes), type};
}

int tpi_map_lane_bytes(const tpi_map_op *op, tp_type type, const tp_type *operands) {
    if (op->kind == TPI_MAP_REKEY) return 1;
    if (op->kind == TPI_MAP_INVERT) return type == TP_F16 ? 4 : (int)tpi_type_bytes(type);
    if (op->kind == TPI_MAP_CONVERT && type == TP_U32 && operands[0] == type) return 4;
    bool is_long = tpi_is_long(type);
    for (int i = 0; i < tpi_map_operands(op); i++) is_long |= tpi_is_long(operands[i]);
    if (is_long) return 8;
    return tpi_fits_narrow_lanes(op, type, operands, 1)   ? 1
           : tpi_fits_narrow_lanes(op, type, operands, 2) ? 2
                                                          : 4;
}

/* The estimates are for a target with FMA and f16, and leave out constants. */
enum { POWER_INSTRUCTIONS = 79 };

static int eltwise_instructions(const tpi_map_op *op, bool is_s32) {
    static const uint8_t counts[TPI_ELTWISE_OPS] = {
        [TP_RELU] = 2,      [TP_LINEAR] = 2,    [TP_CLIP] = 2,        [TP_TANH] = 20,
        [TP_SIGMOID] = 21,  [TP_ABS] = 1,       [TP_SQUARE] = 1,      [TP_SQRT] = 1,
        [TP_EXP] = 18,      [TP_LOG] = 24,      [TP_POW] = 2,         [TP_ELU] = 18,
        [TP_SOFTPLUS] = 30, [TP_GELU_ERF] = 45, [TP_GELU_TANH] = 39,  [TP_SWISH] = 22,
        [TP_MISH] = 24,     [TP_ROUND] = 1,     [TP_HARDSIGMOID] = 4, [TP_HARDSWISH] = 7,
        [TP_NOT] = 1};
    if (op->eltwise == TP_RELU && op->alpha == 0) return 1;
    if (is_s32) return op->eltwise == TP_RELU ? 39 : 3;
    if (op->eltwise == TP_POW && !tpi_is_simple_power(op->alpha)) return POWER_INSTRUCTIONS;
    return op->eltwise == TP_SWISH && op->alpha != 1 ? 35 : counts[op->eltwise];
}

static int binary_instructions(tp_binary_op op, tp_type a, bool is_s32) {
    if (!tpi_type_has_arithmetic(a) && !tpi_binary_is_exact(op))
        return op == TP_DIV ? 130 : op == TP_MUL ? 35 : 1; /* the caller adds some 25 */
    const bool saturates = is_s32 && a == TP_S32;
    if (op == TP_MAX || op == TP_MIN) return saturates ? 1 : 2;
    if (!saturates || tpi_binary_is_exact(op)) return 1;
    return op == TP_DIV ? 14 : op == TP_MUL ? 10 : 7;
}

int tpi_map_instructions(const tpi_map_op *op, tp_type type, const tp_type *operands) {
    static const struct {
        uint8_t to_f32, from_f32;
    } conversions[TPI_TYPES] = {
        [TP_BF16] = {1, 6}, [TP_F16] = {0, 1},  [TP_F8_E4M3] = {9, 12}, [TP_F8_E5M2] = {10, 13},
        [TP_S32] = {1, 4},  [TP_S8] = {1, 4},   [TP_U8] = {1, 3},       [TP_U16] = {1, 3},
        [TP_S16] = {1, 4},  [TP_BOOL] = {1, 1}, [TP_U32] = {3, 4},      [TP_S64] = {7, 12},
        [TP_U64] = {6, 11}};
    const tp_type a = operands[0], b = operands[tpi_last_value_operand(op)];
    const route route = route_of(op, type, a, b);
    const int before = conversions[a].to_f32 + tpi_last_value_operand(op) * conversions[b].to_f32;
    int own = 1, after = conversions[type].from_f32;
    switch (op->kind) {
    case TPI_MAP_CONVERT:
        if (a == type) return 0;
        if (tpi_type_is_integer(a) && tpi_type_is_integer(type)) return type != TP_S32;
        if (tpi_type_bytes(a) == 1 && type == TP_BF16) return before + 1;
        return before + after + (a == TP_S32 && type == TP_BF16 ? 7 : 0);
    case TPI_MAP_REKEY: return 5;
    case TPI_MAP_INVERT: return 1;
    case TPI_MAP_SELECT: break;
    case TPI_MAP_ELTWISE: own = eltwise_instructions(op, route.is_s32); break;
    case TPI_MAP_BINARY: own = binary_instructions(op->binary, a, route.is_s32); break;
    case TPI_MAP_LP_POWER:
    case TPI_MAP_LP_ROOT: own = op->alpha == 2 ? 3 : POWER_INSTRUCTIONS; break;
    }
    if (is_logical(op)) return tpi_map_operands(op);
    if (route.is_truth || route.is_bitwise) after = 0;
    if (route.fits_already && !tpi_type_is_f8(type)) after = type == TP_BF16;
    if (route.is_s32 || route.is_bitwise)
        return own + (after && tpi_is_small_integer(type) ? 2 : 0);
    return before + own + after;
}
