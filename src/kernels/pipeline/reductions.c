/* Combines the taps of a window, a vector at a time. */
#include "src/kernels/pipeline/emitter.h"

/* The ops of f32 or of f64. */
typedef struct {
    tpi_ir_op add, mul, fma, max, maximum;
    tpi_ir_condition greater, unordered;
} float_ops;

#define OPS(type, TYPE)                                                                            \
    {                                                                                              \
        TPI_IR_add_##type, TPI_IR_mul_##type, TPI_IR_fma_##type, TPI_IR_max_##type,                \
            TPI_IR_maximum_##type, TPI_IF_GT_##TYPE, TPI_IF_UNORDERED_##TYPE                       \
    }

static tp_type type_of_taps(const emitter *self, const tpi_func *window) {
    return self->funcs[window->arguments[0]].type;
}

/* Gives NULL if the taps are integers. */
static const float_ops *float_ops_of(const emitter *self, const tpi_func *window) {
    static const float_ops ops[] = {OPS(f32, F32), OPS(f64, F64)};
    const tp_type type = type_of_taps(self, window);
    return tpi_type_is_float(type) ? &ops[type == TP_F64] : NULL;
}

/* A sum of pairs has half the roundings in a row, and half the latency. */
static void add_in_pairs(tpi_ir_builder *ir, const float_ops *ops, accumulator *state, int tap,
                         bool is_last) {
    tpi_ir_value term = state->arguments[tap];
    if (tap % 2 == 0 && !is_last) return;
    if (tap % 2) term = tpi_ir_binary(ir, ops->add, state->arguments[tap - 1], term);
    state->total = tap < 2 ? term : tpi_ir_binary(ir, ops->add, state->total, term);
}

static void add_product(tpi_ir_builder *ir, const float_ops *ops, accumulator *state, int tap) {
    const tpi_ir_value x = state->arguments[tap], weight = state->numbers[tap];
    if (tap > 0 && ir->features.has_fma) {
        state->total = tpi_ir_ternary(ir, ops->fma, x, weight, state->total);
        return;
    }
    const tpi_ir_value product = tpi_ir_binary(ir, ops->mul, x, weight);
    state->total = tap == 0 ? product : tpi_ir_binary(ir, ops->add, state->total, product);
}

/* The max op passes on a NaN in its second argument alone. So later taps go in pairs, and one
 * comparison looks for a NaN in the total and in the first of the pair. */
static void max_in_pairs(tpi_ir_builder *ir, const float_ops *ops, accumulator *state, int tap,
                         bool is_last) {
    if (tap % 2 && !is_last) return;
    const tpi_ir_value total = state->total, other = tap % 2 ? total : state->arguments[tap - 1];
    const tpi_ir_value both = tap % 2 ? total : tpi_ir_binary(ir, ops->max, total, other);
    state->total = tpi_nan_check(ir, ops->unordered, total, other, tpi_ir_i32(ir, -1),
                                 tpi_ir_binary(ir, ops->max, both, state->arguments[tap]));
}

/* With its top bit flipped, a u32 or a u64 compares as a signed integer. Two flips cancel in the
 * builder. */
static tpi_ir_value flipped(tpi_ir_builder *ir, tp_type type, tpi_ir_value x) {
    if (type != TP_U32 && type != TP_U64) return x;
    const int bytes = (int)tpi_type_bytes(type);
    return tpi_ir_binary(ir, TPI_IR_xor_bits, x,
                         tpi_ir_splat(ir, UINT64_C(1) << (8 * bytes - 1), bytes));
}

/* Gives a > b ? c : d, in lanes of at least 4 bytes. */
static tpi_ir_value if_greater(emitter *self, const tpi_func *window, tpi_ir_value a,
                               tpi_ir_value b, tpi_ir_value c, tpi_ir_value d) {
    tpi_ir_builder *ir = &self->ir;
    const tp_type type = type_of_taps(self, window);
    const float_ops *ops = float_ops_of(self, window);
    const tpi_ir_condition greater = ops                         ? ops->greater
                                     : tpi_type_bytes(type) == 8 ? TPI_IF_GT_S64
                                                                 : TPI_IF_GT_S32;
    return tpi_ir_select(ir, greater, flipped(ir, type, a), flipped(ir, type, b), c, d);
}

static tpi_ir_value combine_integers(emitter *self, const tpi_func *window, tpi_ir_value a,
                                     tpi_ir_value b) {
    tpi_ir_builder *ir = &self->ir;
    const tp_type type = type_of_taps(self, window);
    if (window->window.reduction == TPI_REDUCE_SUM)
        return tpi_ir_binary(ir, self->lane_bytes == 2 ? TPI_IR_add_i16 : TPI_IR_add_i32, a, b);
    if (self->lane_bytes == 1)
        return tpi_ir_binary(ir, type == TP_S8 ? TPI_IR_max_s8 : TPI_IR_max_u8, a, b);
    if (self->lane_bytes == 2)
        return tpi_ir_binary(ir, type == TP_U16 ? TPI_IR_max_u16 : TPI_IR_max_s16, a, b);
    a = flipped(ir, type, a), b = flipped(ir, type, b);
    return flipped(ir, type,
                   tpi_type_bytes(type) == 8 ? tpi_ir_select(ir, TPI_IF_GT_S64, a, b, a, b)
                                             : tpi_ir_binary(ir, TPI_IR_max_s32, a, b));
}

static bool may_meet_nan(const emitter *self, const tpi_func *window) {
    return float_ops_of(self, window) && !window->window.has_no_nan;
}

static void add_tap(emitter *self, const tpi_func *window, int tap, accumulator *state) {
    tpi_ir_builder *ir = &self->ir;
    const float_ops *ops = float_ops_of(self, window);
    const bool is_last = tap + 1 == window->window.tap_count,
               has_maximum = ir->features.has_maximum;
    if (ops && window->window.weights) {
        add_product(ir, ops, state, tap);
    } else if (ops && window->window.reduction == TPI_REDUCE_SUM) {
        add_in_pairs(ir, ops, state, tap, is_last);
    } else if (tap == 0) {
        state->total = state->arguments[0];
    } else if (!ops) {
        state->total = combine_integers(self, window, state->total, state->arguments[tap]);
    } else if (!has_maximum && may_meet_nan(self, window)) {
        max_in_pairs(ir, ops, state, tap, is_last);
    } else {
        state->total = tpi_ir_binary(ir, has_maximum ? ops->maximum : ops->max, state->total,
                                     state->arguments[tap]);
    }
}

/* The earliest tap that is not below the maximum wins, so this goes from the last to the first. */
static tpi_ir_value ordered_argmax(emitter *self, const tpi_func *window,
                                   const accumulator *state) {
    tpi_ir_builder *ir = &self->ir;
    const int count = window->window.tap_count;
    const tpi_ir_value *taps = state->arguments;
    const tpi_ir_value *positions = window->window.axis == TPI_W ? state->numbers : taps + count;
    tpi_ir_value first = positions[count - 1], last_nan = positions[0];
    for (int tap = count - 2; tap >= 0; tap--)
        first = if_greater(self, window, state->total, taps[tap], first, positions[tap]);
    if (!may_meet_nan(self, window)) return first;
    const tpi_ir_condition unordered = float_ops_of(self, window)->unordered;
    for (int tap = 1; tap < count; tap++)
        last_nan = tpi_ir_select(ir, unordered, taps[tap], taps[tap], positions[tap], last_nan);
    return tpi_nan_check(
        ir, unordered, state->total, state->total,
        tpi_ir_binary(ir, TPI_IR_sub_i32, tpi_ir_i32(ir, TPI_POSITION_MIRROR), last_nan), first);
}

/* No tap is below a NaN, so all compete then, and one of the NaNs has the least position. */
static tpi_ir_value argmax(emitter *self, const tpi_func *window, const accumulator *state) {
    tpi_ir_builder *ir = &self->ir;
    const int count = window->window.tap_count;
    const tpi_ir_value maximum = state->total;
    tpi_ir_value least = 0;
    for (int tap = 0; tap < count; tap++) {
        tpi_ir_value position = state->arguments[count + tap];
        if (window->window.axis == TPI_W) {
            const tpi_ir_value own = position, number = state->numbers[tap];
            position = tpi_ir_binary(ir, TPI_IR_add_i32, own, number);
            if (may_meet_nan(self, window))
                position =
                    tpi_nan_check(ir, float_ops_of(self, window)->unordered, maximum, maximum,
                                  tpi_ir_binary(ir, TPI_IR_sub_i32, own, number), position);
        }
        position =
            if_greater(self, window, maximum, state->arguments[tap], tpi_ir_i32(ir, 0), position);
        least = tap == 0 ? position : tpi_ir_binary(ir, TPI_IR_min_s32, least, position);
    }
    return least;
}

/* An argmax finds the maximum again, and the builder merges that with its sibling's. */
void tpi_accumulate(emitter *self, const tpi_func *window, int which, accumulator *state) {
    if (which < window->window.tap_count) {
        add_tap(self, window, which, state);
    } else if (which + 1 == window->argument_count) {
        state->total = (window->window.reduction == TPI_REDUCE_ARGMAX ? argmax : ordered_argmax)(
            self, window, state);
    }
}
