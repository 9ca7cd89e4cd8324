/* A forward pool as funcs. Its window is reduced one axis at a time: D, then H, then W. */
#include "src/kernels/lower/convert.h"
#include "src/kernels/lower/taps.h"
#include "src/kernels/lower/window.h"

enum {
    /* Up to here a sum of bytes, less their zero point, is exact in f32, a sum of 16 bits is
     * within s32, and a product of reciprocals is near enough for the quotient. */
    MAX_F32_TAPS = 1 << 15,
    /* Under this divisor, a double tells every quotient within s32 from a tie. */
    MAX_EXACT_DIVISOR = 1 << 20,
    MAX_SUMMED_TAPS = 1 << 30
};

static int64_t largest_divisor(const tpi_pool_op *op) {
    return tpi_max(op->window.taps, op->divisor);
}

/* The type is a small integer. */
static int64_t largest_magnitude(tp_type type) {
    return (int64_t)tpi_type_highest(type) + tpi_type_is_signed(type);
}

static int64_t largest_sum(const tpi_pool_op *op, tp_type source) {
    return op->window.taps * largest_magnitude(source);
}

/* How a sum of integers is divided. All give the exact quotient, rounded once. */
typedef enum { UNDIVIDED, IN_F32, BY_CORRECTED_GUESS, IN_F64 } division;

/* Below 2^23, an f32 tells each quotient from a tie. */
static division division_of(const tpi_pool_op *op, tp_type source, tp_type result) {
    if (!tpi_is_small_integer(source)) return IN_F64;
    if (op->divisor == 1) return UNDIVIDED;
    const bool rounds = tpi_type_is_integer(result);
    if (largest_sum(op, source) < (rounds ? 1 << 23 : 1 << 24)) return IN_F32;
    return rounds && !op->divisor ? BY_CORRECTED_GUESS : IN_F64;
}

bool tpi_sums_fit_s32(const tpi_pool_op *op, tp_type source) {
    return largest_divisor(op) <= (source == TP_S32 ? MAX_F32_TAPS : MAX_EXACT_DIVISOR) &&
           (tpi_type_bytes(source) == 1 || op->window.taps <= MAX_F32_TAPS);
}

static bool fits_pipeline(const tpi_kernel_request *request) {
    const tpi_pool_op *op = &request->op->pool;
    const tp_type source = request->source->type;
    if (tpi_window_may_be_empty(&op->window)) return false;
    int64_t additions = 0;
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        const tpi_axis_windows windows =
            tpi_axis_windows_of(op, axis, tpi_pixel_of(request->layout, request->result));
        if (!tpi_axis_windows_fit(&windows)) return false;
        additions += tpi_axis_windows_additions(&windows);
    }
    if (op->kind == TP_POOL_MAX) return !request->has_indices || tpi_positions_fit(&op->window);
    if (tpi_type_is_integer(source))
        return !tpi_is_long(source) && !tpi_is_long(request->result->type) &&
               tpi_sums_fit_s32(op, source);
    if (source == TP_F64) return true;
    return largest_divisor(op) <= MAX_SUMMED_TAPS &&
           (!op->max_additions || additions <= op->max_additions);
}

static double conversion_cycles(tp_type from, tp_type to) {
    return tpi_map_instructions(&(tpi_map_op){.kind = TPI_MAP_CONVERT}, to, &from) / 3.0;
}

double tpi_pool_pipeline_cycles(const tpi_kernel_request *request) {
    if (!fits_pipeline(request)) return INFINITY;
    const tpi_pool_op *op = &request->op->pool;
    const tp_type source = request->source->type;
    const bool is_sum = op->kind != TP_POOL_MAX, is_integer = tpi_type_is_integer(source);
    const int bytes = (int)tpi_type_bytes(source);
    const bool is_narrow =
        (bytes == 1 || (tpi_is_small_integer(source) && !is_sum)) && !request->has_indices;
    const int lane_bytes = !is_narrow ? (int)tpi_max(bytes, 4) : is_sum ? 2 : bytes;
    const int64_t lanes = tpi_target_lanes(request->target) * 4 / lane_bytes;
    const double tap = request->has_indices ? 1.5 : is_sum && source == TP_S32 ? 1.2 : 0.6;
    double vectors = tpi_vectors_in(request->source, request->layout, lanes);
    /* Places of a row that no window has are not reduced along the other axes. */
    const tpi_axis *width = &op->window.axes[TPI_WIDTH];
    const double used = fmin((double)width->out * (double)width->kernel / (double)width->in, 1);
    double cycles =
        is_integer || source == TP_F64 ? 0 : vectors * conversion_cycles(source, TP_F32);
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        tpi_axis_windows windows =
            tpi_axis_windows_of(op, axis, tpi_pixel_of(request->layout, request->result));
        windows.lane_bytes = lane_bytes, windows.has_positions = request->has_indices;
        cycles +=
            tpi_axis_windows_cycles(&windows, vectors, lanes, tap) * (axis == TPI_W ? 1 : used);
        vectors *= (double)windows.axis.out / (double)windows.axis.in;
    }
    const bool is_in_f64 = is_integer && division_of(op, source, request->result->type) == IN_F64;
    const double quotient = is_in_f64 ? 12 : 1.5 + conversion_cycles(TP_F32, request->result->type);
    return cycles + vectors * (1 + request->has_indices + (is_sum ? quotient : 0));
}

typedef struct {
    tpi_funcs *funcs;
    const tpi_definition *node;
    const tpi_pool_op *op;
    tpi_axis_windows like; /* has what all axes share */
} definer;

static const tpi_func *func_at(const definer *self, int f) { return &self->funcs->at[f]; }

static bool is_byte(const tpi_func *func) { return func->type == TP_U8 || func->type == TP_S8; }

static int reduce(const definer *self, int x) {
    if (self->op->mask)
        return tpi_reduce_footprint(self->funcs, self->node, x, self->like.has_no_nan);
    tpi_axis_windows windows = self->like;
    const tp_type type = func_at(self, x)->type;
    windows.largest = windows.is_sum && tpi_is_small_integer(type) ? largest_magnitude(type) : 0;
    windows.lane_bytes = (int)tpi_type_bytes(type) * (windows.largest ? 2 : 1);
    for (windows.along = TPI_D; windows.along < TPI_AXES; windows.along++) {
        windows.axis = self->op->window.axes[windows.along - TPI_D];
        windows.extent = self->node->extents[windows.along];
        x = tpi_reduce_along(self->funcs, &windows, (tpi_reduced){x, -1, false}).values;
        windows.largest *= windows.axis.kernel;
    }
    return x;
}

/* ---- Maxima ---- */

static bool is_never_nan(const definer *self, int x) {
    const tpi_func *func = func_at(self, x);
    if (tpi_reduces(func)) return func->window.has_no_nan;
    return func->kind == TPI_FUNC_MAP && func->map.kind == TPI_MAP_BINARY &&
           tpi_binary_info_of(func->map.binary)->is_comparison;
}

static tpi_ir_value build_exact(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    return tpi_lower_from_exact_f32(ir, (vec){x[0]}, func->type);
}

/* As for the keys of f8, flipping a negative's magnitude orders the bits, and lowering them wraps
 * the negative NaNs round to the top. Each half of a lane is a key of its own. An s16 func
 * makes keys, and a bf16 one turns them back. */
static tpi_ir_value build_key(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    enum { NEGATIVE_NANS = 127, BOTH = 0x10001 };
    vec bits = {x[0]};
    const bool makes_keys = func->type == TP_S16;
    if (!makes_keys) bits = OP2(add_i16, bits, NEGATIVE_NANS * BOTH);
    const vec signs = AND(bits, ~(INT16_MAX * BOTH));
    bits = XOR(bits, ISUB(signs, SHR(signs, 15)));
    const int minus_nans = ~((NEGATIVE_NANS - 1) * BOTH);
    return (makes_keys ? OP2(add_i16, bits, minus_nans) : bits).value;
}

/* Keys fill twice the lanes and have no NaNs, which pays for making them if many taps read each. */
static bool takes_keys(const definer *self, tp_type type) {
    enum { MIN_KEY_READS = 8 };
    double reads = 0;
    for (const tpi_axis *axis = self->op->window.axes; axis != self->op->window.axes + TPI_SPATIAL;
         axis++)
        reads += (double)(axis->kernel - 1) / (double)axis->stride;
    return type == TP_BF16 && self->node->result->type == type && !self->node->indices &&
           self->op->nan == TP_NAN_PROPAGATE && reads >= MIN_KEY_READS;
}

static int maximum_of_keys(const definer *self, int x) {
    const tpi_formula key = {build_key, .instructions = 5, .has_16_bit_lanes = true};
    x = tpi_func_formula(self->funcs, TP_S16, key, x, -1, -1);
    return tpi_func_formula(self->funcs, TP_BF16, key, reduce(self, x), -1, -1);
}

static int maximum(definer *self, int x) {
    tpi_funcs *funcs = self->funcs;
    const tp_type type = func_at(self, x)->type;
    if (takes_keys(self, type)) return maximum_of_keys(self, x);
    if (!tpi_type_is_integer(type)) x = tpi_func_as(funcs, x, tpi_func_float_type(funcs, x, x));
    if (!tpi_type_is_integer(type) && self->op->nan == TP_NAN_IGNORE) {
        const int lowest = tpi_func_number(funcs, func_at(self, x)->type, self->op->lowest);
        x = tpi_func_select(funcs, tpi_func_binary(funcs, x, TP_GT, lowest), x, lowest);
    }
    self->like.has_no_nan = self->op->nan == TP_NAN_IGNORE || is_never_nan(self, x);
    if (self->node->indices) {
        const tpi_reduced winners = tpi_define_argmax(funcs, self->node, &self->like, x);
        x = winners.values, *self->node->indices = winners.positions;
    } else {
        x = reduce(self, x);
    }
    /* A maximum is one of its taps, so it needs no rounding. */
    if (type != self->node->result->type || type == func_at(self, x)->type) return x;
    return tpi_func_formula(funcs, type, (tpi_formula){build_exact, .instructions = 1}, x, -1, -1);
}

/* ---- Averages ---- */

static int tables(const definer *self, tpi_table_kind kind, int factor) {
    return tpi_product_of_tables(self->funcs, self->op, kind, self->node->extents, factor);
}

/* One step of Newton's method from the product with the reciprocal rounds as a division does. The
 * remainder of an infinite sum is NaN, which the maximum hides.
 */
static tpi_ir_value build_quotient(tpi_ir_builder *ir, const tpi_func *func,
                                   const tpi_ir_value *arguments) {
    const vec sum = {arguments[0]}, divisor = {arguments[1]}, reciprocal = {arguments[2]};
    if (!ir->features.has_fma) return DIV(sum, divisor).value;
    const vec guess = MUL(sum, reciprocal);
    vec remainder = MUL_SUB(guess, divisor, sum);
    const bool is_finite = func->formula.numbers[0];
    if (!is_finite) remainder = OP2(max_f32, remainder, -FLT_MAX);
    return MUL_ADD(remainder, reciprocal, guess).value;
}

static int divide(const definer *self, int sum, bool is_finite) {
    const int divisor = tables(self, TPI_TABLE_OF_DIVISORS, -1);
    int exponent;
    if (largest_divisor(self->op) > MAX_F32_TAPS ||
        (func_at(self, divisor)->kind == TPI_FUNC_CONSTANT &&
         frexp(func_at(self, divisor)->constant, &exponent) == 0.5))
        return tpi_func_binary(self->funcs, sum, TP_DIV, divisor);
    const tpi_formula quotient = {build_quotient, .instructions = 4, .numbers = {is_finite}};
    return tpi_func_formula(self->funcs, TP_F32, quotient, sum, divisor,
                            tables(self, TPI_TABLE_OF_RECIPROCALS, -1));
}

static int times(const definer *self, int x, float factor) {
    return tpi_func_binary(self->funcs, x, TP_MUL, tpi_func_constant(self->funcs, factor));
}

/* A select takes any number but 0 for true, and x - x is NaN unless x is finite. */
static int if_finite(const definer *self, int x, int then, int otherwise) {
    return tpi_func_select(self->funcs, tpi_func_binary(self->funcs, x, TP_SUB, x), otherwise,
                           then);
}

/* An Lp pool mends its own sums. */
static int average_of_floats(const definer *self, int x) {
    const bool may_overflow = func_at(self, x)->type != TP_F16 && self->op->p == 0;
    x = tpi_func_as(self->funcs, x, TP_F32);
    const int fast = divide(self, reduce(self, x), false);
    self->funcs->may_overflow |= may_overflow;
    if (!may_overflow || !self->funcs->avoids_overflow) return fast;
    const float scale =
        2 * (float)(self->op->window.taps > MAX_F32_TAPS ? MAX_SUMMED_TAPS : MAX_F32_TAPS);
    const float limit = FLT_MAX / scale;
    int small = divide(self, reduce(self, times(self, x, 1 / scale)), false);
    /* A mean is within its taps' range, but for its rounding. */
    if (!self->op->divisor || self->op->divisor >= self->op->window.taps)
        small = if_finite(self, small, tpi_func_eltwise(self->funcs, small, TP_CLIP, -limit, limit),
                          small);
    return if_finite(self, fast, fast, times(self, small, scale));
}

/* Whether it is the op, in f32, of a tensor with its own dims, and of one that is the same at each
 * place. */
static bool applies_parameter(const definer *self, const tpi_func *func, tp_binary_op op) {
    if (func->kind != TPI_FUNC_MAP || func->type != TP_F32 || func->map.kind != TPI_MAP_BINARY ||
        func->map.binary != op || func_at(self, func->arguments[1])->type == TP_F64)
        return false;
    return !tpi_has_places(func_at(self, func->arguments[1])) &&
           !memcmp(func_at(self, func->arguments[0])->dims, func->dims, sizeof func->dims);
}

/* The funcs of (bytes - zero_point) * scale. */
typedef struct {
    int bytes, scale;
    int zero_point; /* negative if there is none */
} dequantized;

static bool is_dequantized(const definer *self, int x, dequantized *parts) {
    const tpi_func *func = func_at(self, x);
    if (!tpi_has_places(func) || !applies_parameter(self, func, TP_MUL)) return false;
    *parts = (dequantized){.scale = func->arguments[1], .zero_point = -1};
    func = func_at(self, func->arguments[0]);
    if (applies_parameter(self, func, TP_SUB) && is_byte(func_at(self, func->arguments[1]))) {
        parts->zero_point = func->arguments[1];
        func = func_at(self, func->arguments[0]);
    }
    if (func->kind != TPI_FUNC_MAP || func->map.kind != TPI_MAP_CONVERT || func->type != TP_F32)
        return false;
    parts->bytes = func->arguments[0];
    return is_byte(func_at(self, parts->bytes));
}

/* Sums the integers, and scales once. Where one tap alone might leave f32's range, the scale
 * becomes NaN by way of an overflow, and the taps are scaled one by one after all. */
static int average_of_dequantized(const definer *self, int x, dequantized parts) {
    enum { LARGEST_DIFFERENCE = 512 };
    tpi_funcs *funcs = self->funcs;
    int sum = tpi_func_as(funcs, reduce(self, parts.bytes), TP_F32);
    if (parts.zero_point >= 0)
        sum =
            tpi_func_binary(funcs, sum, TP_SUB, tables(self, TPI_TABLE_OF_TAPS, parts.zero_point));
    const int largest = times(
        self, tpi_func_eltwise(funcs, parts.scale, TP_CLIP, -FLT_MAX, FLT_MAX), LARGEST_DIFFERENCE);
    const int scale = tpi_func_binary(funcs, parts.scale, TP_SUB,
                                      tpi_func_binary(funcs, largest, TP_SUB, largest));
    const int fast = divide(self, tpi_func_binary(funcs, sum, TP_MUL, scale), true);
    funcs->may_overflow = true;
    return funcs->avoids_overflow ? if_finite(self, fast, fast, average_of_floats(self, x)) : fast;
}

/* Its arguments are the divisor, a sum, and perhaps a sum that counts 2^16 times. */
static tpi_ir_value build_exact_quotient(tpi_ir_builder *ir, const tpi_func *func,
                                         const tpi_ir_value *arguments) {
    const double rounder = 0x1.8p52;
    wide sum = WIDEN_INTS((vec){arguments[1]});
    if (func->argument_count > 2)
        sum = WADD(sum, WMUL(WIDEN_INTS((vec){arguments[2]}), WIDE(1 << 16)));
    const wide quotient = WDIV(sum, WIDEN((vec){arguments[0]}));
    if (func->type == TP_F32) return NARROW(quotient).value;
    const wide whole = WSUB(WADD(quotient, WIDE(rounder)), WIDE(rounder));
    vec result = join_halves(ir, TPI_IR_f64_to_s32, whole);
    const bool may_saturate = func->formula.numbers[0];
    if (!may_saturate) return result.value;
    result = IF(GT_F32, NARROW(WSUB(whole, WIDE(INT32_MAX))), 0.0F, INT32_MAX, result);
    return IF(GT_F32, 0.0F, NARROW(WSUB(whole, WIDE(INT32_MIN))), INT32_MIN, result).value;
}

static int exact_average(const definer *self, int x) {
    tpi_funcs *funcs = self->funcs;
    const bool has_halves = func_at(self, x)->type == TP_S32;
    const int low = reduce(self, has_halves ? tpi_half_of_s32(funcs, x, false) : x);
    const int high = has_halves ? reduce(self, tpi_half_of_s32(funcs, x, true)) : -1;
    const tpi_formula quotient = {build_exact_quotient, .instructions = 20,
                                  .numbers = {self->op->divisor != 0}};
    return tpi_func_formula(funcs, tpi_type_is_float(self->node->result->type) ? TP_F32 : TP_S32,
                            quotient, tables(self, TPI_TABLE_OF_DIVISORS, -1), low, high);
}

static tpi_ir_value build_rounded(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    (void)func;
    return tpi_ir_unary(ir, TPI_IR_f32_to_s32, x[0]);
}

/* Its arguments are the sum, the divisor and its reciprocal. The guess is low by a quarter, so the
 * mean is the guess or the next integer, and the remainder tells which. */
static tpi_ir_value build_corrected_guess(tpi_ir_builder *ir, const tpi_func *func,
                                          const tpi_ir_value *arguments) {
    const vec sum = {arguments[0]}, divisor = OP1(f32_to_s32, (vec){arguments[1]});
    const vec guess = OP1(f32_to_s32, MUL_ADD(TO_F32(sum), (vec){arguments[2]}, -0.25F));
    const vec remainder = ISUB(sum, IMUL(guess, divisor));
    const bool has_no_ties = func->formula.numbers[0];
    const vec minus_one =
        has_no_ties ? IF(GT_S32, remainder, SHR(divisor, 1), -1, 0)
                    : IF(GT_S32, IADD(IADD(remainder, remainder), AND(guess, 1)), divisor, -1, 0);
    return ISUB(guess, minus_one).value;
}

/* n / divisor is n * factor >> (16 + shift), for each n up to some limit. */
typedef struct {
    int64_t factor; /* 0 if none has 16 bits */
    int shift;
} reciprocal;

static reciprocal reciprocal_of(int64_t divisor, int64_t largest_sum) {
    const int64_t limit = largest_sum + divisor / 2;
    for (int shift = 0; shift < 16 && limit <= UINT16_MAX; shift++) {
        const int64_t unit = INT64_C(1) << (16 + shift), factor = tpi_ceil_div(unit, divisor);
        if (factor <= UINT16_MAX && (factor * divisor - unit) * limit < unit)
            return (reciprocal){factor, shift};
    }
    return (reciprocal){0};
}

static vec u16(tpi_ir_builder *ir, int64_t number) {
    return (vec){tpi_ir_splat(ir, (uint64_t)number, 2)};
}

static vec floor_of_quotient(tpi_ir_builder *ir, vec n, reciprocal by) {
    const vec product = OP2(mul_high_u16, n, u16(ir, by.factor));
    return by.shift ? OP2(mul_high_u16, product, u16(ir, 1 << (16 - by.shift))) : product;
}

/* Its numbers are the divisor and the largest sum. A tie goes up from an odd quotient alone. */
static tpi_ir_value build_narrow_quotient(tpi_ir_builder *ir, const tpi_func *func,
                                          const tpi_ir_value *arguments) {
    const int32_t divisor = func->formula.numbers[0];
    const reciprocal by = reciprocal_of(divisor, func->formula.numbers[1]);
    const vec sum = {arguments[0]};
    vec raised = OP2(add_i16, sum, u16(ir, (divisor - 1) / 2));
    if (divisor % 2 == 0)
        raised = OP2(add_i16, raised, AND(floor_of_quotient(ir, sum, by), u16(ir, 1)));
    return floor_of_quotient(ir, raised, by).value;
}

/* Divides a sum of small integers, and rounds half to even. */
static int rounded_quotient(const definer *self, int sum, tp_type source, division how) {
    tpi_funcs *funcs = self->funcs;
    const int divisors = tables(self, TPI_TABLE_OF_DIVISORS, -1);
    const bool is_constant = func_at(self, divisors)->kind == TPI_FUNC_CONSTANT;
    const int32_t divisor = is_constant ? (int32_t)func_at(self, divisors)->constant : 0;
    const int64_t largest = largest_sum(self->op, source);
    /* A mean is within its taps' range, so it needs no saturation. */
    const tp_type type = self->op->divisor ? tpi_type_of_sum(source, largest) : source;
    if (divisor && func_at(self, sum)->type == TP_U16 && reciprocal_of(divisor, largest).factor) {
        const tpi_formula quotient = {build_narrow_quotient, .instructions = 4,
                                      .has_16_bit_lanes = true,
                                      .numbers = {divisor, (int32_t)largest}};
        return tpi_func_formula(funcs, type, quotient, sum, -1, -1);
    }
    if (how == BY_CORRECTED_GUESS) {
        const tpi_formula quotient = {build_corrected_guess, .instructions = 9,
                                      .numbers = {divisor % 2}};
        return tpi_func_formula(funcs, type, quotient, sum, divisors,
                                tables(self, TPI_TABLE_OF_RECIPROCALS, -1));
    }
    /* An odd divisor makes no ties, and the product with its reciprocal is too near to cross one.
     */
    sum = tpi_func_as(funcs, sum, TP_F32);
    const int mean = divisor % 2 && largest < 1 << 22 ? times(self, sum, 1 / (float)divisor)
                                                      : divide(self, sum, true);
    return tpi_func_formula(funcs, type, (tpi_formula){build_rounded, .instructions = 1}, mean, -1,
                            -1);
}

static int average_of_integers(const definer *self, int x) {
    const tp_type source = func_at(self, x)->type, result = self->node->result->type;
    const division how = division_of(self->op, source, result);
    if (how == IN_F64) return exact_average(self, x);
    const int sum = reduce(self, x);
    if (how == UNDIVIDED) return sum;
    if (tpi_type_is_integer(result)) return rounded_quotient(self, sum, source, how);
    return divide(self, tpi_func_as(self->funcs, sum, TP_F32), true);
}

static int average(const definer *self, int x) {
    dequantized parts;
    if (tpi_type_is_integer(func_at(self, x)->type)) return average_of_integers(self, x);
    if (func_at(self, x)->type == TP_F64) {
        const int sum = reduce(self, x);
        return tpi_func_binary(self->funcs, sum, TP_DIV,
                               tpi_f64_divisors(self->funcs, self->op, self->node->extents));
    }
    return largest_divisor(self->op) <= MAX_F32_TAPS && is_dequantized(self, x, &parts)
               ? average_of_dequantized(self, x, parts)
               : average_of_floats(self, x);
}

int tpi_define_pool(tpi_funcs *funcs, const tpi_definition *node) {
    const tpi_pool_op *op = &node->op->pool;
    definer self = {
        funcs, node, op,
        tpi_axis_windows_of(op, TPI_D, tpi_pixel_of(node->result->layout, node->result))};
    self.like.first_own = funcs->count, self.like.has_positions = node->indices;
    const int x = node->operands[0];
    return tpi_func_as(funcs, op->kind == TP_POOL_MAX ? maximum(&self, x) : average(&self, x),
                       node->result->type);
}
