/* Combines the taps of a window, a vector at a time. */
#include "src/kernels/pipeline/emitter.h"

/* A sum of pairs has half the roundings in a row, and half the latency. */
static void add_in_pairs(tpi_ir_builder *ir, accumulator *state, int tap, bool is_last) {
    tpi_ir_value term = state->arguments[tap];
    if (tap % 2 == 0 && !is_last) return;
    if (tap % 2) term = tpi_ir_binary(ir, TPI_IR_add_f32, state->arguments[tap - 1], term);
    state->total = tap < 2 ? term : tpi_ir_binary(ir, TPI_IR_add_f32, state->total, term);
}

static void add_product(tpi_ir_builder *ir, accumulator *state, int tap) {
    const tpi_ir_value x = state->arguments[tap], weight = state->numbers[tap];
    if (tap > 0 && ir->features.has_fma) {
        state->total = tpi_ir_ternary(ir, TPI_IR_fma_f32, x, weight, state->total);
        return;
    }
    const tpi_ir_value product = tpi_ir_binary(ir, TPI_IR_mul_f32, x, weight);
    state->total = tap == 0 ? product : tpi_ir_binary(ir, TPI_IR_add_f32, state->total, product);
}

/* max_f32 passes on a NaN in its second argument alone. So later taps go in pairs, and one
 * comparison looks for a NaN in the total and in the first of the pair. */
static void max_in_pairs(tpi_ir_builder *ir, accumulator *state, int tap, bool is_last) {
    if (tap % 2 && !is_last) return;
    const tpi_ir_value total = state->total, other = tap % 2 ? total : state->arguments[tap - 1];
    const tpi_ir_value both = tap % 2 ? total : tpi_ir_binary(ir, TPI_IR_max_f32, total, other);
    state->total = tpi_nan_check(ir, TPI_IF_UNORDERED_F32, total, other, tpi_ir_i32(ir, -1),
                                 tpi_ir_binary(ir, TPI_IR_max_f32, both, state->arguments[tap]));
}

static tpi_ir_op combiner_of(const emitter *self, const tpi_func *window) {
    const bool is_sum = window->window.reduction == TPI_REDUCE_SUM;
    const tp_type type = self->funcs[window->arguments[0]].type;
    if (type == TP_F32) {
        return is_sum                          ? TPI_IR_add_f32
               : self->ir.features.has_maximum ? TPI_IR_maximum_f32
                                               : TPI_IR_max_f32;
    }
    if (self->lane_bytes == 4) return is_sum ? TPI_IR_add_i32 : TPI_IR_max_s32;
    if (self->lane_bytes == 2) return is_sum ? TPI_IR_add_i16 : TPI_IR_max_s16;
    return type == TP_S8 ? TPI_IR_max_s8 : TPI_IR_max_u8;
}

static bool may_meet_nan(const emitter *self, const tpi_func *window) {
    return self->funcs[window->arguments[0]].type == TP_F32 && !window->window.has_no_nan;
}

static void add_tap(emitter *self, const tpi_func *window, int tap, accumulator *state) {
    const tpi_ir_op op = combiner_of(self, window);
    const bool is_last = tap + 1 == window->window.tap_count;
    if (window->window.weights) {
        add_product(&self->ir, state, tap);
    } else if (op == TPI_IR_add_f32) {
        add_in_pairs(&self->ir, state, tap, is_last);
    } else if (tap == 0) {
        state->total = state->arguments[0];
    } else if (op == TPI_IR_max_f32 && may_meet_nan(self, window)) {
        max_in_pairs(&self->ir, state, tap, is_last);
    } else {
        state->total = tpi_ir_binary(&self->ir, op, state->total, state->arguments[tap]);
    }
}

static tpi_ir_condition greater_for(const emitter *self, const tpi_func *window) {
    return self->funcs[window->arguments[0]].type == TP_F32 ? TPI_IF_GT_F32 : TPI_IF_GT_S32;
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
        first = tpi_ir_select(ir, greater_for(self, window), state->total, taps[tap], first,
                              positions[tap]);
    if (!may_meet_nan(self, window)) return first;
    for (int tap = 1; tap < count; tap++)
        last_nan =
            tpi_ir_select(ir, TPI_IF_UNORDERED_F32, taps[tap], taps[tap], positions[tap], last_nan);
    return tpi_nan_check(
        ir, TPI_IF_UNORDERED_F32, state->total, state->total,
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
                position = tpi_nan_check(ir, TPI_IF_UNORDERED_F32, maximum, maximum,
                                         tpi_ir_binary(ir, TPI_IR_sub_i32, own, number), position);
        }
        position = tpi_ir_select(ir, greater_for(self, window), maximum, state->arguments[tap],
                                 tpi_ir_i32(ir, 0), position);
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
