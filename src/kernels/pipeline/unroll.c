/* A short row is unrolled, so a window along it needs no ring. In one channel, its taps slide over
 * the source's vectors in registers, and past the row's ends over a vector of its identity. A row
 * of 10 in vectors of 4, of which the last overlaps:
 *
 *     identity | 0 1 2 3 | 4 5 6 7 | 8 9 identity
 *                              | 6 7 8 9 |
 *
 * A row of wide pixels has a vector for each pixel, so its taps need no slides. In both, the taps
 * and their order are those of any other row, and so are the bits. */
#include "src/base/status.h"
#include "src/kernels/pipeline/emitter.h"

/* This bounds the code, and the time to generate it. */
enum { MAX_INSTRUCTIONS = 1536 };

/* Pixels with wider gaps are as slow as wider pixels. */
enum { MAX_PIXEL_PITCH = TPI_MAX_ROW_CHANNELS * sizeof(float) };

static int instructions_of(const tpi_funcs *funcs, const tpi_func *func) {
    return func->kind == TPI_FUNC_MAP ? tpi_map_func_instructions(funcs, func)
                                      : 2 * func->argument_count;
}

/* Maxima of bytes do better in their own lanes, which cannot slide. */
static bool can_unroll(const tpi_func *func, int64_t pixel, int64_t lanes) {
    const int64_t length = func->dims[TPI_W];
    if (length > (pixel == 1 ? TPI_MAX_ROW_VECTORS * lanes : TPI_MAX_ROW_PIXELS)) return false;
    if (tpi_is_window_along_row(func))
        return tpi_type_bytes(func->type) > 1 &&
               (pixel > 1 || tpi_stride_is_shuffled(func->window.stride));
    if (func->kind != TPI_FUNC_INPUT && func->kind != TPI_FUNC_OUTPUT) return true;
    const int64_t held = func->kind == TPI_FUNC_INPUT
                             ? func->extents[TPI_W]
                             : tpi_box_extent(&func->memory.first_box, TPI_W);
    return held == length && (length == 1 || func->memory.tensor.strides[TPI_W] <= MAX_PIXEL_PITCH);
}

void tpi_choose_unrolling(tpi_pipeline *pipeline) {
    tpi_funcs *funcs = &pipeline->funcs;
    const int64_t lanes = tpi_target_lanes(pipeline->options.target);
    const int64_t pixel =
        pipeline->is_nspc ? funcs->at[funcs->count - 1].extents[TPI_C] : pipeline->block;
    const bool has_pixels = pipeline->is_nspc || pipeline->block > 1;
    if ((has_pixels && (pixel < lanes || pixel > TPI_MAX_ROW_CHANNELS)) ||
        pipeline->options.is_cut[TPI_W] || funcs->avoids_overflow)
        return;
    int64_t instructions = 0;
    bool has_window = false;
    for (const tpi_func *func = funcs->at; func != funcs->at + funcs->count; func++) {
        if (!can_unroll(func, pixel, lanes)) return;
        instructions +=
            tpi_ceil_div(func->dims[TPI_W], has_pixels ? 1 : lanes) * instructions_of(funcs, func);
        has_window |= tpi_is_window_along_row(func);
    }
    pipeline->unrolls_rows = has_window && instructions <= MAX_INSTRUCTIONS;
    for (int f = 0; pipeline->unrolls_rows && f < funcs->count; f++)
        funcs->at[f].extents[TPI_W] = funcs->at[f].dims[TPI_W];
}

/* The vectors of a func that the loop evaluates. */
typedef struct {
    int done, due;
    tpi_ir_value vectors[TPI_MAX_ROW_PIXELS];
} row;

typedef struct {
    emitter *emitter;
    row *rows; /* one for each func */
    int lanes; /* the places in a vector */
} unroller;

static int length_of(const unroller *self, int f) {
    return (int)self->emitter->funcs[f].dims[TPI_W];
}

static int vector_count(const unroller *self, int f) {
    return (length_of(self, f) + self->lanes - 1) / self->lanes;
}

static int first_place(const unroller *self, int f, int vector) {
    return (int)tpi_clamp(length_of(self, f) - self->lanes, 0, (int64_t)vector * self->lanes);
}

static void go_to(const unroller *self, int f, int vector) {
    if (self->lanes == 1) {
        self->emitter->place = vector;
        return;
    }
    self->emitter->first = first_place(self, f, vector);
    self->emitter->count = (int)tpi_min(length_of(self, f), self->lanes);
}

/* A func of one place broadcasts. */
static tpi_ir_value vector_of(const unroller *self, int f, int vector) {
    if (is_evaluated(self->emitter, f))
        return self->rows[f].vectors[length_of(self, f) == 1 ? 0 : vector];
    go_to(self, f, vector);
    return tpi_emit_value(self->emitter, f, own_place).value;
}

static tpi_ir_value identity_of(const unroller *self, int f) {
    return tpi_ir_i32(&self->emitter->ir, (int32_t)self->emitter->funcs[f].margin);
}

/* Gives a vector of places from `first` on, where the row ends within it or before it. */
static tpi_ir_value over_end(const unroller *self, int f, int first) {
    tpi_ir_builder *ir = &self->emitter->ir;
    const int length = length_of(self, f);
    if (first >= length) return identity_of(self, f);
    tpi_ir_value last = vector_of(self, f, vector_count(self, f) - 1);
    if (length < self->lanes) last = tpi_ir_slide(ir, identity_of(self, f), last, length);
    return tpi_ir_slide(ir, last, identity_of(self, f), first - (length - self->lanes));
}

/* Gives places phase, phase + stride and so on, from the `vector`th vector of those. */
static tpi_ir_value aligned(const unroller *self, int f, int stride, int phase, int vector) {
    tpi_ir_value sources[TPI_MAX_STRIDE_ALONG_ROW] = {0};
    for (int i = 0, source = vector * stride; i < stride; i++, source++) {
        sources[i] = source < 0 ? identity_of(self, f)
                     : (source + 1) * self->lanes <= length_of(self, f)
                         ? vector_of(self, f, source)
                         : over_end(self, f, source * self->lanes);
    }
    return tpi_deinterleave(&self->emitter->ir, sources, stride, phase);
}

static tpi_ir_value tap_of(const unroller *self, int f, int vector, int number) {
    const tpi_func *window = &self->emitter->funcs[f];
    const int source = window->arguments[number], stride = (int)window->window.stride;
    const int64_t offset = window->window.offsets[number];
    if (self->lanes == 1) {
        const int place = vector * stride + (int)offset;
        return place < 0 || place >= length_of(self, source) ? identity_of(self, source)
                                                             : vector_of(self, source, place);
    }
    const int shift = (int)tpi_floor_div(offset, stride), phase = (int)offset - shift * stride;
    const int first = first_place(self, f, vector) + shift, length = length_of(self, source);
    if (stride == 1 && first == 0 && length_of(self, f) <= length)
        return vector_of(self, source, 0);
    if (stride == 1 && first >= length - self->lanes) return over_end(self, source, first);
    const int lower = (int)tpi_floor_div(first, self->lanes), lanes = first - lower * self->lanes;
    const tpi_ir_value low = aligned(self, source, stride, phase, lower);
    if (lanes == 0) return low;
    return tpi_ir_slide(&self->emitter->ir, low, aligned(self, source, stride, phase, lower + 1),
                        lanes);
}

static void emit_vector(const unroller *self, int f, int vector) {
    emitter *emit = self->emitter;
    const tpi_func *func = &emit->funcs[f];
    go_to(self, f, vector);
    for (int i = 0; i < func->argument_count; i++) {
        const int argument = func->arguments[i];
        if (tpi_is_window_along_row(func)) {
            tpi_accumulate(emit, (tap){f, i}, tap_of(self, f, vector, i));
        } else if (func->kind == TPI_FUNC_WINDOW) {
            tpi_emit_tap(emit, (tap){f, i});
        } else if (is_evaluated(emit, argument)) {
            emit->values[argument] =
                (tpi_elements){vector_of(self, argument, vector), emit->funcs[argument].type};
        }
    }
    go_to(self, f, vector);
    if (func->kind == TPI_FUNC_WINDOW) {
        emit->values[f] = (tpi_elements){emit->accumulators[f].total, func->type};
    } else {
        tpi_emit_pointwise(emit, f, own_place);
    }
    self->rows[f].vectors[vector] = emit->values[f].value;
    if (buffer_of(emit, f)) tpi_emit_store(emit, f);
}

/* A window along another axis evaluates its arguments by itself. */
static void pass_on_due(const unroller *self, int f) {
    const tpi_func *func = &self->emitter->funcs[f];
    const bool is_along_row = tpi_is_window_along_row(func);
    const int due = self->rows[f].due;
    if (due == 0 || (func->kind == TPI_FUNC_WINDOW && !is_along_row)) return;
    for (int i = 0; i < func->argument_count; i++) {
        int64_t needed = due;
        if (is_along_row) {
            const int64_t stride = func->window.stride;
            const int last = first_place(self, f, due - 1) +
                             (int)tpi_floor_div(func->window.offsets[i], stride) + self->lanes - 1;
            needed = (tpi_floor_div(last, self->lanes) + 1) * stride;
        }
        row *source = &self->rows[func->arguments[i]];
        source->due =
            (int)tpi_max(source->due, tpi_min(needed, vector_count(self, func->arguments[i])));
    }
}

static bool is_own(const emitter *self, const instance *at) {
    return at->window == TPI_NO_INDEX && is_evaluated(self, at->func);
}

/* Each func keeps just ahead of its readers, so that few vectors are live at once. */
tp_status tpi_emit_row(emitter *self) {
    const unroller rows = {self, tpi_alloc((size_t)self->pipeline->funcs.count, sizeof(row)),
                           self->walk == BY_ROWS ? self->lanes : 1};
    if (!rows.rows) return TP_OUT_OF_MEMORY;
    const instance *first = self->instances, *end = first + self->instance_count;
    for (int time = 1; time <= tpi_ceil_div(self->extents[TPI_W], rows.lanes); time++) {
        for (const instance *at = end; at-- != first;) {
            if (!is_own(self, at)) continue;
            if (buffer_of(self, at->func))
                rows.rows[at->func].due = (int)tpi_max(rows.rows[at->func].due, time);
            pass_on_due(&rows, at->func);
        }
        for (const instance *at = first; at != end; at++) {
            row *own = &rows.rows[at->func];
            while (is_own(self, at) && own->done < own->due)
                emit_vector(&rows, at->func, own->done++);
        }
    }
    tpi_free(rows.rows);
    return TP_OK;
}
