/* Builds the row program of one loop: first how it walks through memory, then its instructions.
 *
 * A row is a run of dense elements in any layout, and a tap along W is a constant offset into it.
 * The program's columns are the first of these that all of its buffers allow:
 *
 *     elements   All buffers are dense along the row, or have one number for all of it.
 *     pixels     A pixel is a few vectors, which are unrolled. It may have a stride, and an operand
 *                may have a number for each channel, or one for each pixel.
 *     channels   Any other pixel is a row of its own. */
#include <math.h>
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/lower/elements.h"
#include "src/kernels/pipeline/schedule.h"

typedef enum { BY_ELEMENTS, BY_PIXELS, BY_CHANNELS } walk;

/* Far memory is fetched this far ahead of its loads. */
enum { PREFETCH_BYTES = 4096 };

/* The sum or the maximum of a window's taps so far. */
typedef struct {
    tpi_ir_value total, pending;
} accumulator;

/* A func that the loop evaluates or loads at the taps of `window`, or else at its own place. */
typedef struct {
    int func, window;
} instance;

typedef struct {
    tpi_pipeline *pipeline;
    const tpi_func *funcs;
    int index;
    tpi_row_loop *loop;
    const int64_t *extents; /* of the loop's region */
    tpi_ir_builder ir;

    instance *instances; /* in the order of their funcs */
    int instance_count;
    tpi_elements *values; /* of each func, where it was last evaluated */
    accumulator *accumulators;

    walk walk;
    int column_axis;
    int64_t pixel; /* its elements */
    int lane_bytes, lanes;
    int elements;     /* of one iteration */
    int first, count; /* those that the present vector has */
} emitter;

/* One tap of a window, or with TPI_NO_INDEX the loop's own place. */
typedef struct {
    int window, number;
} tap;

static const tap own_place = {TPI_NO_INDEX, 0};

static const tpi_placement *placement_of(const emitter *self, int f) {
    return &self->pipeline->placements[f];
}

static const tpi_func_buffer *buffer_of(const emitter *self, int f) {
    const int buffer = placement_of(self, f)->buffer;
    return buffer == TPI_NO_INDEX ? NULL : &self->pipeline->buffers[buffer];
}

static bool is_evaluated(const emitter *self, int f) {
    return self->funcs[f].kind != TPI_FUNC_CONSTANT &&
           (!buffer_of(self, f) || placement_of(self, f)->loop == self->index);
}

static void list_instances(emitter *self) {
    const tpi_pipeline *pipeline = self->pipeline;
    for (int f = 0; f < pipeline->funcs.count; f++) {
        if (placement_of(self, f)->loop == self->index)
            self->instances[self->instance_count++] = (instance){f, TPI_NO_INDEX};
        for (int u = placement_of(self, f)->first_use; u != TPI_NO_INDEX;
             u = pipeline->uses[u].next) {
            if (pipeline->uses[u].demand.loop == self->index)
                self->instances[self->instance_count++] = (instance){f, pipeline->uses[u].window};
        }
    }
}

static int64_t stride_along_w(const emitter *self, int window) {
    const bool is_along_w = window != TPI_NO_INDEX && self->funcs[window].window.axis == TPI_W;
    return is_along_w ? self->funcs[window].window.stride : 1;
}

/* What the loop's buffers have in common along an axis. */
typedef struct {
    bool is_plain;          /* none is a ring or is read by a window */
    bool are_dense;         /* or else have one number for all of the row */
    bool are_periodic;      /* as are_dense, or else have a repeated pixel */
    bool are_near;          /* their pixels are not far apart */
    bool are_whole_vectors; /* none is broadcast or shuffled */
} survey;

static survey survey_along(const emitter *self, int axis) {
    survey all = {true, true, true, true, true};
    const int64_t period =
        tpi_pixel_period(self->pixel, tpi_target_lanes(self->pipeline->options.target));
    for (const instance *at = self->instances; at != self->instances + self->instance_count; at++) {
        const tpi_func_buffer *buffer = buffer_of(self, at->func);
        all.is_plain &= at->window == TPI_NO_INDEX && !(buffer && buffer->kind == TPI_BUFFER_RING);
        if (!buffer) continue;
        const int64_t dense =
            tpi_mul_saturated(self->pixel, tpi_type_bytes(self->funcs[at->func].type));
        const int64_t stride = self->extents[axis] == 1 ? 0 : buffer->strides[axis];
        const bool is_strided = self->extents[axis] > 1 && stride_along_w(self, at->window) > 1;
        const bool is_vector = self->pixel == 1 ? stride != 0 : buffer->has_channels;
        const bool is_dense = !is_vector
                                  ? stride == 0
                                  : self->extents[axis] == 1 ||
                                        (stride == dense && (!is_strided || self->pixel == 1));
        all.are_dense &= is_dense;
        all.are_periodic &=
            is_dense ||
            (buffer->kind == TPI_BUFFER_STAGED && buffer->copies == period &&
             (!self->pipeline->is_nspc || self->funcs[at->func].extents[TPI_C] == self->pixel));
        all.are_near &= stride / TPI_MAX_PIXEL_SPREAD <= dense;
        all.are_whole_vectors &= is_vector && !(is_strided && self->pixel == 1);
    }
    return all;
}

/* Gives the next axis outward that has several places in some call, or TPI_NO_AXIS. */
static int next_axis(const emitter *self, int axis) {
    const tpi_pipeline *pipeline = self->pipeline;
    if (axis == TPI_NO_AXIS) return axis;
    while (--axis >= pipeline->streaming_axis) {
        if (self->extents[axis] > 1 && !(axis == TPI_C && pipeline->is_nspc)) return axis;
    }
    return TPI_NO_AXIS;
}

/* Whether, in every buffer, `axis` goes on where `places` of the column axis end. */
static bool continues_columns(const emitter *self, int axis, int64_t places) {
    for (int i = 0; i < self->instance_count; i++) {
        const tpi_func_buffer *buffer = buffer_of(self, self->instances[i].func);
        if (buffer &&
            buffer->strides[axis] != tpi_mul_saturated(buffer->strides[self->column_axis], places))
            return false;
    }
    return true;
}

static bool works_on_bytes(const emitter *self) {
    for (int i = 0; i < self->instance_count; i++) {
        const tpi_func *func = &self->funcs[self->instances[i].func];
        if (tpi_type_bytes(func->type) > 1) return false;
        if (func->kind != TPI_FUNC_MAP || !is_evaluated(self, self->instances[i].func)) continue;
        const bool is_copy = func->map.kind == TPI_MAP_CONVERT && tpi_type_is_integer(func->type) &&
                             self->funcs[func->arguments[0]].type == func->type;
        if (!is_copy && tpi_map_lane_bytes(&func->map) > 1) return false;
    }
    return true;
}

/* A plain loop runs its columns on through the axes that continue them. Returns the places in one
 * of the first tile's rows. */
static int64_t choose_axes(emitter *self, bool is_plain, const tpi_box *first) {
    const tpi_pipeline *pipeline = self->pipeline;
    tpi_row_loop *loop = self->loop;
    int axis = self->column_axis;
    int64_t places = tpi_box_extent(first, axis);
    if (self->walk == BY_CHANNELS) {
        loop->column_axes = 1U << TPI_C;
        places = tpi_box_extent(first, TPI_C);
    } else {
        loop->column_axes = 1U << axis;
        int last = axis;
        for (axis = next_axis(self, axis); is_plain && axis != TPI_NO_AXIS;
             axis = next_axis(self, axis)) {
            if (pipeline->options.is_cut[last] || (last == TPI_W && pipeline->strip < INT64_MAX) ||
                !continues_columns(self, axis, places))
                break;
            loop->column_axes |= 1U << axis;
            places = tpi_mul_saturated(places, tpi_box_extent(first, axis));
            last = axis;
        }
    }
    loop->row_axis = axis;
    loop->plane_axis = next_axis(self, axis);
    loop->spanned_axes = loop->column_axes | 1U << loop->row_axis | 1U << loop->plane_axis |
                         (unsigned)pipeline->is_nspc << TPI_C;
    return places;
}

/* Returns the columns of one iteration. */
static int choose_walk(emitter *self, const tpi_box *first) {
    const tpi_pipeline *pipeline = self->pipeline;
    const bool pixels_vary = pipeline->is_nspc && pipeline->options.is_cut[TPI_C];
    self->pixel = !pipeline->is_nspc ? pipeline->block
                  : pixels_vary      ? self->extents[TPI_C]
                                     : tpi_box_extent(first, TPI_C);
    self->column_axis = TPI_W;
    survey all = survey_along(self, TPI_W);
    const int outer = next_axis(self, TPI_W);
    if (all.is_plain && self->extents[TPI_W] == 1 && outer != TPI_NO_AXIS) {
        const survey instead = survey_along(self, outer);
        if (pipeline->is_nspc || instead.are_dense) self->column_axis = outer, all = instead;
    }
    self->lane_bytes = all.are_whole_vectors && works_on_bytes(self) ? 1 : 4;
    self->lanes = self->ir.features.vector_bytes / self->lane_bytes;
    const bool unrolls =
        self->pixel <= (int64_t)TPI_MAX_UNROLLED_VECTORS * self->lanes && all.are_near;
    self->walk = pixels_vary                     ? BY_CHANNELS
                 : all.are_dense                 ? BY_ELEMENTS
                 : unrolls || !pipeline->is_nspc ? BY_PIXELS
                                                 : BY_CHANNELS;
    const int64_t places = tpi_max(choose_axes(self, all.is_plain, first), 1);
    self->loop->columns_per_place = self->walk == BY_ELEMENTS ? self->pixel : 1;
    if (self->walk != BY_PIXELS)
        return (int)tpi_min(tpi_mul_saturated(places, self->loop->columns_per_place), self->lanes);
    const int64_t period = tpi_pixel_period(self->pixel, self->lanes);
    return all.are_periodic && self->lane_bytes == 4 && period <= places ? (int)period : 1;
}

/* Whether a vector's lanes have elements of their own in this buffer. */
static bool is_vector(const emitter *self, const tpi_func_buffer *buffer) {
    if (self->pixel > 1 || self->walk == BY_CHANNELS) return buffer->has_channels;
    return self->extents[self->column_axis] > 1 && buffer->strides[self->column_axis] != 0;
}

static int64_t step_of(const emitter *self, int f, int window) {
    const tpi_func_buffer *buffer = buffer_of(self, f);
    const int64_t stride = stride_along_w(self, window);
    if (self->walk == BY_PIXELS) return buffer->strides[self->column_axis] * stride;
    if (!is_vector(self, buffer)) return 0;
    return tpi_type_bytes(self->funcs[f].type) *
           (self->pixel == 1 && self->walk == BY_ELEMENTS ? stride : 1);
}

/* Whether it does so in each row that is itself whole lines. */
static bool stores_whole_lines(const emitter *self, int f) {
    const int64_t bytes = self->pixel * tpi_type_bytes(self->funcs[f].type);
    const int64_t step = step_of(self, f, TPI_NO_INDEX);
    return self->elements % self->lanes == 0 &&
           (self->walk != BY_PIXELS || step == bytes || (step | bytes) % TPI_CACHE_LINE == 0);
}

static tpi_cursor_rule rule_for(const emitter *self, int f, tap at) {
    const tpi_func *func = &self->funcs[f];
    tpi_cursor_rule rule = {.buffer = placement_of(self, f)->buffer, .axis = TPI_N, .stride = 1};
    rule.is_nontemporal = func->kind == TPI_FUNC_OUTPUT && func->memory.is_nontemporal &&
                          buffer_of(self, f)->kind == TPI_BUFFER_VIEW &&
                          stores_whole_lines(self, f);
    if (at.window == TPI_NO_INDEX) return rule;
    const tpi_func *reader = &self->funcs[at.window];
    const tpi_func_window *window = &reader->window;
    rule.stride = window->stride;
    if (window->axis != TPI_W) {
        rule.offset = window->offsets[at.number];
        if (tpi_tap_may_be_outside(&self->pipeline->funcs, reader, at.number)) {
            rule.border =
                window->reduction == TPI_REDUCE_SUM ? TPI_BORDER_ZEROS : TPI_BORDER_NEAREST_TAP;
            rule.dim = self->funcs[reader->arguments[at.number]].dims[window->axis];
            rule.dilation = window->dilation;
        }
    }
    if (rule.stride > 1 || rule.offset != 0 || rule.border) rule.axis = window->axis;
    /* Any row will do for an operand that is the same in all. */
    if (rule.border != TPI_BORDER_ZEROS && buffer_of(self, f)->strides[rule.axis] == 0)
        return (tpi_cursor_rule){.buffer = rule.buffer, .axis = TPI_N, .stride = 1};
    return rule;
}

static bool same_rule(const tpi_cursor_rule *a, const tpi_cursor_rule *b) {
    return a->buffer == b->buffer && a->axis == b->axis && a->border == b->border &&
           a->stride == b->stride && a->offset == b->offset && a->dim == b->dim &&
           a->dilation == b->dilation;
}

static int32_t cursor_for(emitter *self, int f, tap at) {
    const tpi_cursor_rule rule = rule_for(self, f, at);
    for (int32_t c = 0; c < self->ir.program.cursor_count; c++) {
        if (same_rule(&self->loop->cursors[c], &rule)) return c;
    }
    const int64_t step = step_of(self, f, at.window);
    const int32_t cursor = tpi_ir_cursor(&self->ir, (int32_t)step);
    self->loop->cursors[cursor] = rule;
    self->loop->has_nontemporal |= rule.is_nontemporal;
    if (rule.border == TPI_BORDER_ZEROS) {
        const tpi_func_buffer *buffer = buffer_of(self, f);
        const int64_t places = self->extents[self->walk == BY_CHANNELS ? TPI_C : TPI_W];
        const int64_t row =
            tpi_mul_saturated(tpi_mul_saturated(places, self->loop->columns_per_place), step);
        const int64_t others = (buffer->func_count - 1) * buffer->func_bytes +
                               TPI_MAX_UNROLLED_VECTORS * TPI_CACHE_LINE;
        self->pipeline->zeros_bytes =
            tpi_max(self->pipeline->zeros_bytes, tpi_add_saturated(row, others));
    }
    return cursor;
}

/* Describes the present vector of a func that has a buffer. */
static tpi_ir_access access_to(emitter *self, int f, tap at) {
    const tpi_func *func = &self->funcs[f];
    const tpi_func_buffer *buffer = buffer_of(self, f);
    int64_t offset = placement_of(self, f)->position * buffer->func_bytes;
    if (at.window != TPI_NO_INDEX && self->funcs[at.window].window.axis == TPI_W)
        offset += self->funcs[at.window].window.offsets[at.number] * buffer->strides[TPI_W];
    if (is_vector(self, buffer)) offset += self->first * tpi_type_bytes(func->type);
    return (tpi_ir_access){.cursor = cursor_for(self, f, at),
                           .offset = (int32_t)offset,
                           .first = step_of(self, f, at.window) ? self->first : TPI_IR_UNCLIPPED,
                           .element = (uint8_t)tpi_element_of(&self->ir.features, func->type),
                           .lane_bytes = (uint8_t)self->lane_bytes,
                           .lanes = (uint8_t)self->count};
}

/* Loads every `stride`th element, for a stride of 2, 4 or 8, by halving it. `phase` is the first
 * element's column. Loads start at multiples of the stride, so neighbouring taps share them. */
static tpi_ir_value load_strided(emitter *self, tpi_ir_access access, int stride, int64_t phase) {
    const int size = tpi_ir_element_bytes(access.element), elements = access.lanes * stride;
    tpi_ir_value vectors[TPI_MAX_STRIDE_ALONG_ROW] = {0};
    access.first = TPI_IR_UNCLIPPED;
    access.offset -= (int32_t)(phase & (stride - 1)) * size;
    for (int i = 0; i < stride; i++, access.offset += self->lanes * size) {
        const int left = elements - i * self->lanes;
        access.lanes = (uint8_t)tpi_clamp(left, 0, self->lanes);
        vectors[i] = left > 0 ? tpi_ir_read(&self->ir, TPI_IR_load, access) : vectors[i - 1];
    }
    for (int bit = 1; bit < stride; bit *= 2) {
        const tpi_ir_op op = phase & bit ? TPI_IR_odd_i32 : TPI_IR_even_i32;
        for (int i = 0; i < stride; i += 2 * bit)
            vectors[i] = tpi_ir_binary(&self->ir, op, vectors[i], vectors[i + bit]);
    }
    return vectors[0];
}

/* Of the taps that read a far buffer, those that are the first to meet their rows fetch ahead. */
static bool meets_rows_first(const emitter *self, int f, tap at) {
    const tpi_pipeline *pipeline = self->pipeline;
    for (int u = placement_of(self, f)->first_use; u != TPI_NO_INDEX; u = pipeline->uses[u].next) {
        const tpi_demand *demand = &pipeline->uses[u].demand;
        if (demand->loop > self->index) return false;
        if (demand->loop < self->index || pipeline->uses[u].window == TPI_NO_INDEX) continue;
        if (at.window == TPI_NO_INDEX ||
            self->funcs[at.window].window.offsets[at.number] <= demand->high - demand->stride)
            return false;
    }
    return true;
}

/* Where a tile's rows have gaps between them, what comes next is the same part of a later row. */
static void prefetch(emitter *self, int f, tap at, tpi_ir_access access) {
    const tpi_pipeline *pipeline = self->pipeline;
    const tpi_func_buffer *buffer = buffer_of(self, f);
    if (buffer->kind != TPI_BUFFER_VIEW || !self->funcs[f].memory.is_far ||
        access.first == TPI_IR_UNCLIPPED || access.offset % TPI_CACHE_LINE >= self->count ||
        !meets_rows_first(self, f, at))
        return;
    int64_t ahead = PREFETCH_BYTES;
    const bool cuts_pixels = self->walk == BY_CHANNELS && pipeline->options.is_cut[TPI_C];
    const bool cuts_rows = pipeline->options.is_cut[TPI_W] || pipeline->strip < INT64_MAX;
    if (cuts_pixels || (cuts_rows && buffer->strides[TPI_H])) {
        const int axis = cuts_pixels ? TPI_W : TPI_H;
        const tpi_cursor_rule *rule = &self->loop->cursors[access.cursor];
        const int64_t run = tpi_mul_saturated(
            cuts_pixels ? self->pixel : tpi_mul_saturated(self->extents[TPI_W], self->pixel),
            tpi_type_bytes(self->funcs[f].type));
        ahead =
            tpi_mul_saturated(buffer->strides[axis],
                              tpi_ceil_div(ahead, run) * (rule->axis == axis ? rule->stride : 1));
    }
    if (ahead >= TPI_IR_MAX_OFFSET / 2) return;
    (void)tpi_ir_read(&self->ir, TPI_IR_prefetch,
                      (tpi_ir_access){access.cursor, access.offset + (int32_t)ahead, .first = 0});
}

static tpi_elements value_of(emitter *self, int f, tap at) {
    const tpi_func *func = &self->funcs[f];
    if (is_evaluated(self, f)) return self->values[f];
    if (func->kind == TPI_FUNC_CONSTANT)
        return (tpi_elements){tpi_ir_f32(&self->ir, func->constant), TP_F32};
    tpi_ir_access access = access_to(self, f, at);
    const int64_t stride = stride_along_w(self, at.window);
    tpi_elements loaded = {.type = func->type};
    if (!is_vector(self, buffer_of(self, f))) {
        access.first = TPI_IR_UNCLIPPED, access.lanes = 1;
        loaded.value = tpi_ir_read(&self->ir, TPI_IR_broadcast, access);
    } else if (stride > 1 && self->walk == BY_ELEMENTS && self->pixel == 1) {
        loaded.value = load_strided(self, access, (int)stride,
                                    self->funcs[at.window].window.offsets[at.number]);
    } else {
        prefetch(self, f, at, access);
        loaded.value = tpi_ir_read(&self->ir, TPI_IR_load, access);
    }
    return loaded;
}

/* The remainder mends the reciprocal's error, in less time than a division takes. An infinite sum
 * has a NaN for its remainder, which the max drops. */
static tpi_ir_value quotient(tpi_ir_builder *ir, tpi_ir_value sum, tpi_ir_value divisor,
                             tpi_ir_value reciprocal, bool is_finite) {
    if (!ir->features.has_fma) return tpi_ir_binary(ir, TPI_IR_div_f32, sum, divisor);
    const tpi_ir_value guess = tpi_ir_binary(ir, TPI_IR_mul_f32, sum, reciprocal);
    tpi_ir_value remainder = tpi_ir_ternary(ir, TPI_IR_fnma_f32, guess, divisor, sum);
    if (!is_finite)
        remainder = tpi_ir_binary(ir, TPI_IR_max_f32, remainder, tpi_ir_f32(ir, -FLT_MAX));
    return tpi_ir_ternary(ir, TPI_IR_fma_f32, remainder, reciprocal, guess);
}

static void evaluate(emitter *self, int f, tap at) {
    const tpi_func *func = &self->funcs[f];
    tpi_elements arguments[TPI_MAP_OPERANDS] = {{0}};
    for (int i = 0; i < func->argument_count; i++)
        arguments[i] = value_of(self, func->arguments[i], at);
    tpi_elements result = arguments[0];
    if (func->kind == TPI_FUNC_MAP) {
        result = tpi_lower_map(&self->ir, &func->map, func->type, arguments, self->lane_bytes);
    } else if (func->kind == TPI_FUNC_QUOTIENT) {
        result.value = quotient(&self->ir, arguments[0].value, arguments[1].value,
                                arguments[2].value, func->sum_is_finite);
    }
    self->values[f] = result;
}

static tpi_ir_op combiner_of(const emitter *self, const tpi_func *window) {
    const tpi_reduction reduction = window->window.reduction;
    if (window->type == TP_F32) {
        return reduction == TPI_REDUCE_SUM     ? TPI_IR_add_f32
               : self->ir.features.has_maximum ? TPI_IR_maximum_f32
                                               : TPI_IR_max_f32;
    }
    if (reduction == TPI_REDUCE_SUM) return TPI_IR_add_i32;
    return self->lane_bytes == 4   ? TPI_IR_max_s32
           : window->type == TP_S8 ? TPI_IR_max_s8
                                   : TPI_IR_max_u8;
}

/* max_f32 passes on a NaN in its second argument alone. So taps go in pairs, and one comparison
 * looks for a NaN in the total and in the first of the pair. */
static void accumulate(emitter *self, tap at, tpi_ir_value term) {
    const tpi_func *window = &self->funcs[at.window];
    tpi_ir_builder *ir = &self->ir;
    accumulator *state = &self->accumulators[at.window];
    const tpi_ir_op op = combiner_of(self, window);
    const bool is_second = at.number % 2 == 0;
    if (at.number == 0) {
        state->total = term;
    } else if (op != TPI_IR_max_f32 || window->window.reduction != TPI_REDUCE_MAX) {
        state->total = tpi_ir_binary(ir, op, state->total, term);
    } else if (!is_second && at.number + 1 < window->argument_count) {
        state->pending = term;
    } else {
        const tpi_ir_value both =
            is_second ? tpi_ir_binary(ir, op, state->total, state->pending) : state->total;
        state->total = tpi_ir_select(ir, TPI_IF_UNORDERED_F32, state->total,
                                     is_second ? state->pending : state->total, tpi_ir_i32(ir, -1),
                                     tpi_ir_binary(ir, op, both, term));
    }
}

static void take_tap(emitter *self, tap at) {
    const int argument = self->funcs[at.window].arguments[at.number];
    for (int i = 0; is_evaluated(self, argument) && i < self->instance_count; i++) {
        const instance *inlined = &self->instances[i];
        if (inlined->window == at.window && is_evaluated(self, inlined->func))
            evaluate(self, inlined->func, at);
    }
    accumulate(self, at, value_of(self, argument, at).value);
}

static bool is_own_window(const emitter *self, int f) {
    return self->funcs[f].kind == TPI_FUNC_WINDOW && is_evaluated(self, f);
}

/* Sibling windows take their taps in turn, so that a load that they share is soon dead. */
static void emit_vector(emitter *self) {
    const instance *end = self->instances + self->instance_count;
    for (int number = 0, taken = 1; taken > 0; number++) {
        taken = 0;
        for (const instance *at = self->instances; at != end; at++) {
            if (!is_own_window(self, at->func) || number >= self->funcs[at->func].argument_count)
                continue;
            take_tap(self, (tap){at->func, number});
            taken++;
        }
    }
    for (const instance *at = self->instances; at != end; at++) {
        const int f = at->func;
        if (at->window != TPI_NO_INDEX || !is_evaluated(self, f)) continue;
        if (is_own_window(self, f)) {
            self->values[f] = (tpi_elements){self->accumulators[f].total, self->funcs[f].type};
        } else {
            evaluate(self, f, own_place);
        }
        if (!buffer_of(self, f)) continue;
        tpi_ir_access access = access_to(self, f, own_place);
        access.is_nontemporal = rule_for(self, f, own_place).is_nontemporal;
        if (!access.is_nontemporal) prefetch(self, f, own_place, access);
        tpi_ir_store(&self->ir, access, self->values[f].value);
    }
}

static tp_status emit(emitter *self, const tpi_box *first) {
    list_instances(self);
    size_t cursors = 0;
    for (const instance *at = self->instances; at != self->instances + self->instance_count; at++) {
        if (!buffer_of(self, at->func)) continue;
        cursors += at->window == TPI_NO_INDEX ? 1 : (size_t)self->funcs[at->window].argument_count;
    }
    self->loop->cursors = tpi_alloc(cursors, sizeof *self->loop->cursors);
    if (!self->loop->cursors) return TP_OUT_OF_MEMORY;
    const int width = choose_walk(self, first);
    const int column_elements = self->walk == BY_PIXELS ? (int)self->pixel : 1;
    self->elements = width * column_elements;
    self->count = (int)tpi_min(self->elements, self->lanes);
    /* A pixel's last vector overlaps the one before it. */
    for (int next = 0; next < self->elements; next += self->lanes) {
        self->first = (int)tpi_min(next, self->elements - self->count);
        emit_vector(self);
    }
    return tpi_ir_finish(&self->ir, width, column_elements, &self->pipeline->programs[self->index]);
}

tp_status tpi_emit_program(tpi_pipeline *pipeline, int loop, const tpi_box *first) {
    const size_t funcs = (size_t)pipeline->funcs.count;
    emitter self = {.pipeline = pipeline,
                    .funcs = pipeline->funcs.at,
                    .index = loop,
                    .loop = &pipeline->loops[loop],
                    .extents = pipeline->regions[loop].extents,
                    .ir = {.features = tpi_ir_features_of(pipeline->options.target)},
                    .instances = tpi_alloc(funcs + (size_t)pipeline->use_count, sizeof(instance)),
                    .values = tpi_alloc(funcs, sizeof(tpi_elements)),
                    .accumulators = tpi_alloc(funcs, sizeof(accumulator))};
    const bool allocated = self.instances && self.values && self.accumulators;
    const tp_status status = allocated ? emit(&self, first) : TP_OUT_OF_MEMORY;
    tpi_free(self.instances);
    tpi_free(self.values);
    tpi_free(self.accumulators);
    return status;
}
