/* Gives the instructions of one loop's row program, a vector at a time. */
#include <math.h>
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/pipeline/emitter.h"

/* Far memory is fetched this far ahead of its loads. */
enum { PREFETCH_BYTES = 4096 };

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

/* Whether a vector's lanes have elements of their own in this buffer. */
static bool is_vector(const emitter *self, const tpi_func_buffer *buffer) {
    if (self->walk == BY_ROWS)
        return self->funcs[buffer->func].dims[TPI_W] > 1 && buffer->strides[TPI_W] != 0;
    if (self->pixel > 1 || self->walk == BY_CHANNELS) return buffer->has_channels;
    return self->extents[self->column_axis] > 1 && buffer->strides[self->column_axis] != 0;
}

static int64_t step_of(const emitter *self, int f, int window) {
    const tpi_func_buffer *buffer = buffer_of(self, f);
    const int64_t stride = stride_along_w(self, window);
    if (self->walk == BY_ROWS && self->column_axis != TPI_NO_AXIS) {
        const bool is_strided =
            window != TPI_NO_INDEX && self->funcs[window].window.axis == self->column_axis;
        return buffer->strides[self->column_axis] *
               (is_strided ? self->funcs[window].window.stride : 1);
    }
    if (self->walk == BY_PIXELS) return buffer->strides[self->column_axis] * stride;
    if (!is_vector(self, buffer)) return 0;
    return tpi_func_bytes(&self->funcs[f]) *
           (self->pixel == 1 && self->walk == BY_ELEMENTS ? stride : 1);
}

/* Whether it does so in each row that is itself whole lines. */
static bool stores_whole_lines(const emitter *self, int f) {
    const int64_t bytes = self->pixel * tpi_func_bytes(&self->funcs[f]);
    const int64_t step = step_of(self, f, TPI_NO_INDEX);
    if (self->walk == BY_ROWS)
        return (self->funcs[f].dims[TPI_W] * bytes | step) % TPI_CACHE_LINE == 0;
    if (self->is_unrolled && buffer_of(self, f)->strides[TPI_W] % TPI_CACHE_LINE) return false;
    return self->elements % self->lanes == 0 &&
           (self->walk != BY_PIXELS || step == bytes || (step | bytes) % TPI_CACHE_LINE == 0);
}

static tpi_cursor_rule rule_for(const emitter *self, int f, tap at) {
    const tpi_func *func = &self->funcs[f];
    tpi_cursor_rule rule = {.buffer = placement_of(self, f)->buffer,
                            .axis = TPI_NO_AXIS,
                            .stride = 1,
                            .dim = INT64_MAX};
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
        return (tpi_cursor_rule){
            .buffer = rule.buffer, .axis = TPI_NO_AXIS, .stride = 1, .dim = INT64_MAX};
    return rule;
}

static bool same_rule(const tpi_cursor_rule *a, const tpi_cursor_rule *b) {
    return a->buffer == b->buffer && a->axis == b->axis && a->border == b->border &&
           a->stride == b->stride && a->offset == b->offset && a->dim == b->dim &&
           a->dilation == b->dilation;
}

/* Gives the bytes that a call may read through a cursor on the row of zeros. */
static int64_t zeros_for(const emitter *self, int f, const tpi_cursor_rule *rule, int64_t step) {
    const tpi_func_buffer *buffer = buffer_of(self, f);
    const int axis = self->walk == BY_CHANNELS ? TPI_C : self->column_axis;
    const int64_t places = axis == TPI_NO_AXIS || axis == rule->axis ? 0 : self->extents[axis];
    const int64_t columns = tpi_mul_saturated(places, self->loop->columns_per_place);
    const int64_t unrolled =
        self->is_unrolled ? self->funcs[f].dims[TPI_W] * buffer->strides[TPI_W] : 0;
    return tpi_add_saturated(tpi_mul_saturated(columns, step),
                             (buffer->func_count - 1) * buffer->func_bytes + unrolled +
                                 TPI_MAX_UNROLLED_VECTORS * TPI_CACHE_LINE);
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
    if (rule.border == TPI_BORDER_ZEROS)
        self->pipeline->zeros_bytes =
            tpi_max(self->pipeline->zeros_bytes, zeros_for(self, f, &rule, step));
    return cursor;
}

/* Describes the present vector of a func that has a buffer. */
static tpi_ir_access access_to(emitter *self, int f, tap at) {
    const tpi_func *func = &self->funcs[f];
    const tpi_func_buffer *buffer = buffer_of(self, f);
    int64_t offset = placement_of(self, f)->position * buffer->func_bytes;
    if (at.window != TPI_NO_INDEX && self->funcs[at.window].window.axis == TPI_W)
        offset += self->funcs[at.window].window.offsets[at.number] * buffer->strides[TPI_W];
    offset += self->place * buffer->strides[TPI_W];
    if (is_vector(self, buffer)) offset += self->first * tpi_func_bytes(func);
    const tpi_ir_element element =
        tpi_is_short_sum(func) ? TPI_IR_S16 : tpi_element_of(&self->ir.features, func->type);
    return (tpi_ir_access){.cursor = cursor_for(self, f, at),
                           .offset = (int32_t)offset,
                           .first = step_of(self, f, at.window) ? self->first : TPI_IR_UNCLIPPED,
                           .element = (uint8_t)element,
                           .lane_bytes = (uint8_t)self->lane_bytes,
                           .lanes = (uint8_t)self->count};
}

tpi_ir_value tpi_deinterleave(tpi_ir_builder *ir, tpi_ir_value *vectors, int stride,
                              int64_t phase) {
    for (int bit = 1; bit < stride; bit *= 2) {
        const tpi_ir_op op = phase & bit ? TPI_IR_odd_i32 : TPI_IR_even_i32;
        for (int i = 0; i < stride; i += 2 * bit)
            vectors[i] = tpi_ir_binary(ir, op, vectors[i], vectors[i + bit]);
    }
    return vectors[0];
}

/* Loads every `stride`th element, for a stride of 2, 4 or 8. `phase` is the first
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
    return tpi_deinterleave(&self->ir, vectors, stride, phase);
}

/* Of the taps that read a far buffer, those that are the first to meet their rows fetch ahead. */
static bool meets_rows_first(const emitter *self, int f, tap at) {
    const tpi_pipeline *pipeline = self->pipeline;
    if (placement_of(self, f)->loop != TPI_NO_INDEX)
        return placement_of(self, f)->loop == self->index;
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

/* Of a row's vectors, one for each cache line fetches ahead. */
static bool is_prefetched(const emitter *self, const tpi_func_buffer *buffer) {
    const tpi_func *func = &self->funcs[buffer->func];
    return buffer->kind == TPI_BUFFER_VIEW && func->memory.is_prefetched &&
           tpi_round_up(self->first, self->lanes) * tpi_func_bytes(func) % TPI_CACHE_LINE == 0;
}

static void prefetch_at(emitter *self, tpi_ir_access access, int64_t ahead) {
    if (access.first == TPI_IR_UNCLIPPED || ahead >= TPI_IR_MAX_OFFSET / 2) return;
    (void)tpi_ir_read(&self->ir, TPI_IR_prefetch,
                      (tpi_ir_access){access.cursor, access.offset + (int32_t)ahead, .first = 0});
}

/* Where a tile's rows have gaps between them, what comes next is the same part of a later row. */
static void prefetch(emitter *self, int f, tap at, tpi_ir_access access) {
    const tpi_pipeline *pipeline = self->pipeline;
    const tpi_func_buffer *buffer = buffer_of(self, f);
    const int64_t size = tpi_func_bytes(&self->funcs[f]);
    if (!is_prefetched(self, buffer) || !meets_rows_first(self, f, at)) return;
    int64_t ahead = PREFETCH_BYTES;
    const bool cuts_pixels = self->walk == BY_CHANNELS && pipeline->options.is_cut[TPI_C];
    const bool cuts_rows = pipeline->options.is_cut[TPI_W] || pipeline->strip < INT64_MAX;
    if (cuts_pixels || (cuts_rows && buffer->strides[TPI_H])) {
        const int axis = cuts_pixels ? TPI_W : TPI_H;
        const tpi_cursor_rule *rule = &self->loop->cursors[access.cursor];
        const int64_t run = tpi_mul_saturated(
            cuts_pixels ? self->pixel : tpi_mul_saturated(self->extents[TPI_W], self->pixel), size);
        ahead =
            tpi_mul_saturated(buffer->strides[axis],
                              tpi_ceil_div(ahead, run) * (rule->axis == axis ? rule->stride : 1));
    }
    prefetch_at(self, access, ahead);
}

/* Gives how many rows an earlier loop reads of an input ahead of this loop's own, or 0 unless the
 * two go through rows and columns at one rate. */
static int64_t lead_of(const emitter *self, int f) {
    const tpi_pipeline *pipeline = self->pipeline;
    const int64_t *rates = pipeline->regions[self->index].rates;
    int64_t lead = 0;
    for (int u = placement_of(self, f)->first_use; u != TPI_NO_INDEX; u = pipeline->uses[u].next) {
        const tpi_demand *demand = &pipeline->uses[u].demand;
        const tpi_region *reader = &pipeline->regions[demand->loop];
        if (demand->loop > self->index && demand->axis == TPI_H && demand->stride == 1 &&
            reader->rates[TPI_H] == rates[TPI_H] && reader->rates[TPI_W] == rates[TPI_W])
            lead = tpi_max(lead, demand->high + pipeline->band);
    }
    return lead;
}

/* Memory would be idle while the last loop works on its rings, so that loop fetches the next band.
 */
static void prefetch_next_band(emitter *self) {
    const tpi_pipeline *pipeline = self->pipeline;
    if (self->index != 0 || pipeline->streaming_axis != TPI_H) return;
    for (const tpi_func_buffer *buffer = pipeline->buffers;
         buffer != pipeline->buffers + pipeline->buffer_count; buffer++) {
        const tpi_func *func = &self->funcs[buffer->func];
        if (func->kind != TPI_FUNC_INPUT || !is_prefetched(self, buffer) ||
            buffer->strides[TPI_W] > TPI_MAX_UNROLLED_PITCH)
            continue;
        const int64_t ahead =
            tpi_mul_saturated(lead_of(self, buffer->func), buffer->strides[TPI_H]);
        if (ahead > 0) prefetch_at(self, access_to(self, buffer->func, own_place), ahead);
    }
}

tpi_elements tpi_emit_value(emitter *self, int f, tap at) {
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

void tpi_emit_pointwise(emitter *self, int f, tap at) {
    const tpi_func *func = &self->funcs[f];
    tpi_elements arguments[TPI_MAP_OPERANDS] = {{0}};
    for (int i = 0; i < func->argument_count; i++)
        arguments[i] = tpi_emit_value(self, func->arguments[i], at);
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
    if (reduction == TPI_REDUCE_SUM) return self->lane_bytes == 2 ? TPI_IR_add_i16 : TPI_IR_add_i32;
    return self->lane_bytes == 4   ? TPI_IR_max_s32
           : window->type == TP_S8 ? TPI_IR_max_s8
                                   : TPI_IR_max_u8;
}

/* A sum of pairs has half the roundings in a row, and half the latency. */
static void add_in_pairs(tpi_ir_builder *ir, accumulator *state, int number, bool is_last,
                         tpi_ir_value term) {
    if (number % 2 == 0 && !is_last) {
        state->pending = term;
        return;
    }
    if (number % 2) term = tpi_ir_binary(ir, TPI_IR_add_f32, state->pending, term);
    state->total = number < 2 ? term : tpi_ir_binary(ir, TPI_IR_add_f32, state->total, term);
}

/* max_f32 passes on a NaN in its second argument alone. So later taps go in pairs, and one
 * comparison looks for a NaN in the total and in the first of the pair. */
static void max_in_pairs(tpi_ir_builder *ir, accumulator *state, int number, bool is_last,
                         tpi_ir_value term) {
    if (number % 2 && !is_last) {
        state->pending = term;
        return;
    }
    const tpi_ir_value total = state->total, other = number % 2 ? total : state->pending;
    const tpi_ir_value both = number % 2 ? total : tpi_ir_binary(ir, TPI_IR_max_f32, total, other);
    state->total = tpi_ir_select(ir, TPI_IF_UNORDERED_F32, total, other, tpi_ir_i32(ir, -1),
                                 tpi_ir_binary(ir, TPI_IR_max_f32, both, term));
}

void tpi_accumulate(emitter *self, tap at, tpi_ir_value term) {
    const tpi_func *window = &self->funcs[at.window];
    accumulator *state = &self->accumulators[at.window];
    const tpi_ir_op op = combiner_of(self, window);
    const bool is_last = at.number + 1 == window->argument_count;
    if (op == TPI_IR_add_f32) {
        add_in_pairs(&self->ir, state, at.number, is_last, term);
    } else if (at.number == 0) {
        state->total = term;
    } else if (op == TPI_IR_max_f32 && window->window.reduction == TPI_REDUCE_MAX) {
        max_in_pairs(&self->ir, state, at.number, is_last, term);
    } else {
        state->total = tpi_ir_binary(&self->ir, op, state->total, term);
    }
}

void tpi_emit_tap(emitter *self, tap at) {
    const int argument = self->funcs[at.window].arguments[at.number];
    for (int i = 0; is_evaluated(self, argument) && i < self->instance_count; i++) {
        const instance *inlined = &self->instances[i];
        if (inlined->window == at.window && is_evaluated(self, inlined->func))
            tpi_emit_pointwise(self, inlined->func, at);
    }
    tpi_accumulate(self, at, tpi_emit_value(self, argument, at).value);
}

void tpi_emit_store(emitter *self, int f) {
    tpi_ir_access access = access_to(self, f, own_place);
    access.is_nontemporal = rule_for(self, f, own_place).is_nontemporal;
    if (!access.is_nontemporal) prefetch(self, f, own_place, access);
    tpi_ir_store(&self->ir, access, self->values[f].value);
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
            tpi_emit_tap(self, (tap){at->func, number});
            taken++;
        }
    }
    for (const instance *at = self->instances; at != end; at++) {
        const int f = at->func;
        if (at->window != TPI_NO_INDEX || !is_evaluated(self, f)) continue;
        if (is_own_window(self, f)) {
            self->values[f] = (tpi_elements){self->accumulators[f].total, self->funcs[f].type};
        } else {
            tpi_emit_pointwise(self, f, own_place);
        }
        if (buffer_of(self, f)) tpi_emit_store(self, f);
    }
}

static tp_status emit(emitter *self, const tpi_box *first) {
    list_instances(self);
    size_t cursors = (size_t)self->pipeline->buffer_count;
    for (const instance *at = self->instances; at != self->instances + self->instance_count; at++) {
        if (!buffer_of(self, at->func)) continue;
        cursors += at->window == TPI_NO_INDEX ? 1 : (size_t)self->funcs[at->window].argument_count;
    }
    self->loop->cursors = tpi_alloc(cursors, sizeof *self->loop->cursors);
    if (!self->loop->cursors) return TP_OUT_OF_MEMORY;
    const int width = tpi_choose_walk(self, first);
    const int column_elements = self->walk == BY_PIXELS ? (int)self->pixel : 1;
    self->elements = width * column_elements;
    self->count = (int)tpi_min(self->elements, self->lanes);
    if (self->is_unrolled) self->ir.has_failed |= tpi_emit_row(self) != TP_OK;
    /* A pixel's last vector overlaps the one before it. */
    for (int next = 0; !self->is_unrolled && next < self->elements; next += self->lanes) {
        self->first = (int)tpi_min(next, self->elements - self->count);
        emit_vector(self);
        prefetch_next_band(self);
    }
    TPI_TRY(
        tpi_ir_finish(&self->ir, width, column_elements, &self->pipeline->programs[self->index]));
    tpi_list_walked_axes(self);
    return TP_OK;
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
