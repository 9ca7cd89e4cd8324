/* Runs a pipeline over one tile. All that a program does not fix is decided here: which rows are
 * due, where they lie in their rings, and which row stands in for one outside the tensor. */
#include <string.h>

#include "src/kernels/fixed/pad.h"
#include "src/kernels/fixed/reorder.h"
#include "src/kernels/fp_flags.h"
#include "src/kernels/pipeline/bounds.h"
#include "src/kernels/pipeline/pipeline.h"
#include "src/kernels/pipeline/row_ends.h"

typedef struct {
    const tpi_pipeline *pipeline;
    const tpi_view *views;
    const tpi_box *boxes;
    char *workspace;
    tpi_region_state *regions;
    tpi_buffer_state *buffers;
    tpi_pass_state *passes;
    tpi_cursor *cursors;
    tpi_program_call *call;
    bool *is_optimistic; /* until a NaN shows in the tile */
} runner;

/* Shortens a call, along which a cursor moves by `stride`, so that it stays within `room` places.
 */
static void limit(int64_t *length, int64_t room, int64_t stride) {
    if ((*length - 1) * stride >= room) *length = stride == 1 ? room : tpi_ceil_div(room, stride);
}

/* Place 0 of a buffer may lie outside any object, so addresses are counted as integers. */
static char *pointer_to(uintptr_t address) {
    return (char *)address; // NOLINT(performance-no-int-to-ptr)
}

static bool mirrors(const tpi_axis_rule *rule) {
    return rule->redirection == TPI_TO_REFLECTED || rule->redirection == TPI_TO_SYMMETRIC;
}

/* Mirrors a tap that is outside the tensor, or moves it by whole dilations until it is inside. */
static int64_t redirected(const tpi_axis_rule *rule, int64_t place) {
    if (mirrors(rule))
        return tpi_repeated_place(rule->redirection == TPI_TO_REFLECTED ? TP_BORDER_REFLECT
                                                                        : TP_BORDER_SYMMETRIC,
                                  rule->dim, place);
    if (rule->dilation == 1) return place < 0 ? 0 : rule->dim - 1;
    return place < 0 ? place + tpi_round_up(-place, rule->dilation)
                     : place - tpi_round_up(place - rule->dim + 1, rule->dilation);
}

/* A cursor's `spare` says that it points to the row of zeros, where it stays. */
static tpi_cursor on_zeros(const runner *self) {
    char *zeros = self->workspace + self->pipeline->zeros_offset + self->pipeline->zeros_before;
    return (tpi_cursor){zeros, .spare = zeros};
}

/* Gives a place's row in a ring, and shortens the call to where the ring ends. */
static int64_t wrap(int64_t *lap, int64_t capacity, int64_t place, int64_t rate, int64_t *length) {
    int64_t row = place - *lap;
    if (row >= capacity) *lap += capacity, row -= capacity;
    if (row < 0) row += capacity;
    limit(length, capacity - row, rate);
    return row;
}

/* Shortens a call to where a tap stays inside the tensor, or outside it. Says whether it is inside.
 */
static bool limit_to_border(const tpi_axis_rule *rule, bool is_column, int64_t place,
                            int64_t *length) {
    if ((uint64_t)place < (uint64_t)rule->dim) {
        limit(length, rule->dim - place, rule->stride);
        return true;
    }
    if (place < 0) limit(length, -place, rule->stride);
    /* The program's own step would move the cursor, and so would a mirror or a dilation. */
    if (is_column || mirrors(rule) ||
        (rule->redirection == TPI_TO_NEAREST_TAP && rule->dilation > 1))
        *length = 1;
    return false;
}

/* Says whether a pad folds onto the place. Each such place takes a call of its own. */
static bool limit_to_fold(const tpi_axis_rule *rule, bool is_column, int64_t place,
                          int64_t *length) {
    const bool folds = place >= rule->mirror.begin && place < rule->mirror.end;
    if (folds || is_column) *length = 1;
    if (place < rule->mirror.begin) limit(length, rule->mirror.begin - place, rule->stride);
    return folds;
}

/* Moves a pass's cursors from place 0 of one axis to its step `at`. Returns how many of the next
 * `length` steps their strides hold for. */
static inline int64_t advance(const runner *self, const tpi_pass *pass, int axis, int64_t at,
                              int64_t length, const tpi_cursor *from, tpi_cursor *to) {
    const bool wraps = axis == self->pipeline->band_axis;
    const bool is_row = axis == pass->row_axis, is_plane = axis == pass->plane_axis;
    const bool is_column = pass->column_axes >> axis & 1;
    for (const tpi_cursor_rule *rule = pass->cursors, *end = rule + pass->cursor_count; rule != end;
         rule++, from++, to++) {
        const tpi_axis_rule *along = &rule->along[axis];
        int64_t rate = along->stride, place = at * rate + along->offset;
        const int64_t pitch = from->spare ? 0 : rule->pitches[axis];
        if (along->redirection == TPI_TO_FOLD) {
            if (!limit_to_fold(along, is_column, place, &length)) {
                *to = on_zeros(self);
                continue;
            }
            place = along->mirror.sum - place, rate = 0;
        } else if (along->redirection && !limit_to_border(along, is_column, place, &length)) {
            if (along->redirection == TPI_TO_ZEROS) {
                *to = on_zeros(self);
                continue;
            }
            place = redirected(along, place), rate = 0;
        }
        if (wraps && rule->capacity && pitch)
            place = wrap(&self->buffers[rule->buffer].lap, rule->capacity, place, rate, &length);
        to->at = pointer_to((uintptr_t)from->at + (uintptr_t)(place * pitch));
        to->strides[0] = is_row ? rate * pitch : from->strides[0];
        to->strides[1] = is_plane ? rate * pitch : from->strides[1];
        to->spare = from->spare;
    }
    return length;
}

/* Non-temporal stores pay only if they fill whole cache lines. */
static bool may_be_nontemporal(const tpi_pass *pass, const tpi_program_call *call) {
    uint64_t bits = 0;
    for (int c = 0; c < pass->cursor_count; c++) {
        if (!pass->cursors[c].is_nontemporal) continue;
        const tpi_cursor *cursor = &call->cursors[c];
        bits |= (uintptr_t)cursor->at | (uint64_t)(call->counts[0] * pass->cursors[c].step);
        for (int i = 0; i < 2; i++)
            bits |= call->counts[i + 1] > 1 ? (uint64_t)cursor->strides[i] : 0;
    }
    return bits % TPI_CACHE_LINE == 0;
}

static bool is_outer(const tpi_pipeline *pipeline, int axis) {
    return axis < pipeline->band_axis && !(axis == TPI_C && pipeline->is_nspc);
}

/* Gives the first of a pass's steps that starts at this place or after it. */
static int64_t step_from(const tpi_pass *pass, int axis, int64_t place) {
    const int64_t period = pass->periods[axis], rest = place - pass->phases[axis];
    return period == 1 ? rest : tpi_ceil_div(rest, period);
}

static tpi_box steps_in(const tpi_pass *pass, tpi_box box) {
    tpi_box steps;
    if (pass->part != TPI_FIXED_STEPS) {
        box.begin[TPI_W] = tpi_max(box.begin[TPI_W], pass->inner_begin);
        box.end[TPI_W] = tpi_min(box.end[TPI_W], pass->inner_end);
    }
    for (int axis = 0; axis < TPI_AXES; axis++) {
        steps.begin[axis] = step_from(pass, axis, box.begin[axis]);
        steps.end[axis] = step_from(pass, axis, box.end[axis]);
    }
    int64_t *begin = &steps.begin[TPI_W], *end = &steps.end[TPI_W];
    if (pass->part == TPI_FIXED_STEPS) {
        const int64_t place = pass->phases[TPI_W];
        *begin = 0,
        *end = place >= box.begin[TPI_W] && place < box.end[TPI_W] ? pass->fixed_steps : 0;
    } else if (pass->periods[TPI_W] > 1) {
        const int64_t first = tpi_ceil_div(box.begin[TPI_W], pass->periods[TPI_W]);
        const int64_t last = tpi_max(box.end[TPI_W] / pass->periods[TPI_W], first);
        if (pass->part == TPI_WHOLE_PERIODS) *begin = first, *end = last;
        if (pass->part == TPI_FIRST_PERIOD) *end = tpi_min(*end, first);
        if (pass->part == TPI_LAST_PERIOD) *begin = tpi_max(*begin, last);
    }
    return steps;
}

/* Aims a pass's cursors along all axes but its walked ones, for the places `at` of the outer axes.
 */
static void aim_pass(const runner *self, int index, const int64_t *at) {
    const tpi_pipeline *pipeline = self->pipeline;
    const tpi_pass *pass = &pipeline->passes[index];
    tpi_pass_state *state = &self->passes[index];
    const tpi_box *steps = &state->steps;
    state->has_work = !tpi_box_is_empty(steps);
    for (int axis = 0; axis < pipeline->band_axis; axis++)
        state->has_work &= !is_outer(pipeline, axis) ||
                           (at[axis] >= steps->begin[axis] && at[axis] < steps->end[axis]);
    if (!state->has_work) return;
    tpi_cursor *cursors = self->cursors + pass->first_cursor;
    for (int c = 0; c < pass->cursor_count; c++)
        cursors[c] = (tpi_cursor){.at = pointer_to(self->buffers[pass->cursors[c].buffer].origin)};
    state->lengths[TPI_NO_AXIS] = 1;
    for (int axis = 0, walked = 0; axis < TPI_AXES; axis++) {
        if (walked < pass->walked_count && pass->walked_axes[walked] == axis) {
            walked++;
            continue;
        }
        const int64_t step = is_outer(pipeline, axis) ? at[axis] : steps->begin[axis];
        state->lengths[axis] = tpi_box_extent(steps, axis);
        if (step != 0 || pass->aimed_axes >> axis & 1)
            (void)advance(self, pass, axis, step, 1, cursors, cursors);
    }
}

static void call_program(const runner *self, const tpi_pass *pass, const int64_t *lengths) {
    tpi_program_call *call = self->call;
    int64_t columns = pass->columns_per_step;
    for (unsigned axes = pass->column_axes; axes; axes &= axes - 1)
        columns *= lengths[__builtin_ctz(axes)];
    call->counts[0] = columns;
    call->counts[1] = lengths[pass->row_axis];
    call->counts[2] = lengths[pass->plane_axis];
    call->is_nontemporal = pass->has_nontemporal && may_be_nontemporal(pass, call);
    const bool is_narrow = columns < self->pipeline->programs[pass->program].width;
    const tpi_executable *code =
        &self->pipeline->executables[is_narrow ? pass->narrow_program : pass->program];
    if (code->entry) {
        (code->optimistic && *self->is_optimistic ? code->optimistic : code->entry)(call);
    } else {
        tpi_bytecode_run(code->bytecode, call);
    }
}

/* Runs a pass between two places of the band axis. Each walked axis keeps its own cursors, so
 * that only those within it are aimed again. */
static void run_pass(const runner *self, int index, int64_t begin, int64_t end) {
    const tpi_pass *pass = &self->pipeline->passes[index];
    tpi_pass_state *state = &self->passes[index];
    const int last = pass->walked_count - 1, *axes = pass->walked_axes;
    tpi_cursor *const cursors = self->cursors + pass->first_cursor;
    int64_t at[TPI_AXES], ends[TPI_AXES];
    at[0] = step_from(pass, axes[0], begin), ends[0] = step_from(pass, axes[0], end);
    if (!state->has_work || at[0] == ends[0]) return;
    for (int i = 1; i <= last; i++)
        at[i] = state->steps.begin[axes[i]], ends[i] = state->steps.end[axes[i]];
    for (int i = 0; i >= 0;) {
        for (; i <= last; i++) {
            const tpi_cursor *from = cursors + (ptrdiff_t)i * pass->cursor_count;
            tpi_cursor *to =
                i == last ? self->call->cursors : cursors + (ptrdiff_t)(i + 1) * pass->cursor_count;
            const int64_t length = pass->spanned_axes >> axes[i] & 1 ? ends[i] - at[i] : 1;
            state->lengths[axes[i]] = advance(self, pass, axes[i], at[i], length, from, to);
        }
        call_program(self, pass, state->lengths);
        for (i = last; i >= 0 && (at[i] += state->lengths[axes[i]]) == ends[i]; i--)
            at[i] = state->steps.begin[axes[i]];
    }
}

static void run_loop(const runner *self, int loop, int64_t end) {
    const tpi_region *region = &self->pipeline->regions[loop];
    for (int p = region->first_pass; p < region->first_pass + region->pass_count; p++)
        run_pass(self, p, self->regions[loop].done, end);
}

/* Counts a region's channels one by one again. */
static tpi_box box_in_channels(const tpi_pipeline *pipeline, const tpi_func *func, tpi_box box) {
    box.begin[TPI_C] *= pipeline->block;
    box.end[TPI_C] = tpi_min(box.end[TPI_C] * pipeline->block, func->dims[TPI_C]);
    return box;
}

/* Fills the ring of a padded input up to `end`, at the places `at` of the outer axes. */
static void pad_rows(const runner *self, int loop, const int64_t *at, int64_t end) {
    const tpi_pipeline *pipeline = self->pipeline;
    const tpi_func *func = tpi_region_func(pipeline, loop);
    const int b = pipeline->placements[pipeline->regions[loop].func].buffer;
    const int along = pipeline->band_axis;
    const tpi_func_buffer *ring = &pipeline->buffers[b];
    tpi_box box = self->regions[loop].box;
    for (int axis = 0; axis < along; axis++) {
        if (!is_outer(pipeline, axis)) continue;
        box.begin[axis] = tpi_max(box.begin[axis], at[axis]);
        box.end[axis] = tpi_min(box.end[axis], at[axis] + 1);
    }
    if (tpi_box_is_empty(&box)) return;
    tpi_view rows = {.tensor = {func->type, .block = pipeline->block}};
    memcpy(rows.tensor.dims, func->dims, sizeof func->dims);
    memcpy(rows.tensor.strides, ring->strides, sizeof rows.tensor.strides);
    for (int64_t place = self->regions[loop].done, length; place < end; place += length) {
        length = end - place;
        const int64_t row = wrap(&self->buffers[b].lap, ring->capacity, place, 1, &length);
        box.begin[along] = place, box.end[along] = place + length;
        rows.data = self->workspace + ring->offset + row * ring->strides[along];
        rows.held = box_in_channels(pipeline, func, box);
        tpi_pad_run(pipeline->options.target, func->memory.pad, &rows,
                    &self->views[func->memory.slot], &rows.held);
        tpi_zero_padding(pipeline->options.target, &rows, &rows.held);
    }
}

/* Gives the rows of a func that its loop has just stored, up to `end`, their margins or folds. */
static void finish_rows(const runner *self, int f, int64_t end) {
    const tpi_pipeline *pipeline = self->pipeline;
    const tpi_placement *placement = &pipeline->placements[f];
    const tpi_func_buffer *ring = &pipeline->buffers[placement->buffer];
    const tpi_region_state *region = &self->regions[ring->region];
    tpi_buffer_state *state = &self->buffers[placement->buffer];
    const int along = pipeline->band_axis;
    tpi_ring_rows rows = {.pixel_bytes = ring->strides[TPI_W],
                          .pitch = ring->strides[TPI_H],
                          .elements = pipeline->is_nspc ? tpi_box_extent(&region->box, TPI_C)
                                                        : pipeline->block};
    tpi_box box = region->box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (axis < along || axis >= TPI_H || (axis == TPI_C && pipeline->is_nspc))
            box.end[axis] = box.begin[axis] + 1;
    }
    for (int64_t place = region->done, length; place < end; place += length) {
        length = end - place;
        box.begin[along] = wrap(&state->lap, ring->capacity, place, 1, &length);
        box.end[along] = box.begin[along] + (along == TPI_H ? 1 : length);
        rows.count = along == TPI_H ? length : tpi_box_extent(&region->box, TPI_H);
        int64_t at[TPI_AXES];
        memcpy(at, box.begin, sizeof at);
        do {
            uintptr_t first = state->origin + (uintptr_t)(placement->position * ring->func_bytes);
            for (int axis = 0; axis < TPI_AXES; axis++)
                first += (uintptr_t)(at[axis] * ring->strides[axis]);
            rows.data = pointer_to(first);
            tpi_finish_row_ends(&pipeline->funcs.at[f], region, &rows);
        } while (tpi_box_advance(&box, at, tpi_fastest_first(false), 0));
    }
}

/* Runs each loop up to what is due at `time`. Says whether anything was. */
static bool run_band(const runner *self, const int64_t *at, int64_t time) {
    const tpi_pipeline *pipeline = self->pipeline;
    const int along = pipeline->band_axis;
    bool was_due = false;
    tpi_infer_dues(pipeline, along, time, self->regions);
    for (int b = 0; b < pipeline->buffer_count; b++) {
        const tpi_func_buffer *ring = &pipeline->buffers[b];
        if (ring->kind == TPI_BUFFER_RING && !ring->has_lag)
            self->buffers[b].lap = self->regions[ring->region].done;
    }
    for (int index = pipeline->loop_count - 1; index >= 0; index--) {
        tpi_region_state *region = &self->regions[index];
        const int64_t end = tpi_min(region->box.end[along], region->due);
        if (end <= region->done) continue;
        if (tpi_is_padded(tpi_region_func(pipeline, index))) pad_rows(self, index, at, end);
        run_loop(self, index, end);
        if (*self->is_optimistic && tpi_take_fp_flag(FE_INVALID)) {
            *self->is_optimistic = false;
            tpi_fence_nontemporal(pipeline->options.target);
            run_loop(self, index, end);
        }
        for (int f = 0; pipeline->regions[index].has_row_ends && f < pipeline->funcs.count; f++) {
            if (pipeline->placements[f].loop == index && tpi_has_row_ends(&pipeline->funcs.at[f]) &&
                !tpi_box_is_empty(&region->box))
                finish_rows(self, f, end);
        }
        region->done = end;
        was_due = true;
    }
    return was_due;
}

/* Finds the times between which the outputs' boxes lie, along each axis. */
static tpi_box times_of_outputs(const runner *self) {
    tpi_box times = {{INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}, {0}};
    for (int r = 0; r < self->pipeline->loop_count; r++) {
        const tpi_region *region = &self->pipeline->regions[r];
        const tpi_box *box = &self->regions[r].box;
        if (!region->is_output) continue;
        for (int axis = 0; axis < TPI_AXES; axis++) {
            const int64_t rate = is_outer(self->pipeline, axis) ? 1 : region->rates[axis];
            const int64_t begin = rate == 1 ? box->begin[axis] : box->begin[axis] / rate;
            const int64_t end = rate == 1 ? box->end[axis] : tpi_ceil_div(box->end[axis], rate);
            times.begin[axis] = tpi_min(times.begin[axis], begin);
            times.end[axis] = tpi_max(times.end[axis], end);
        }
    }
    return times;
}

static bool is_anything_due(const runner *self, int64_t time) {
    const int along = self->pipeline->band_axis;
    bool is_due = false;
    tpi_infer_dues(self->pipeline, along, time, self->regions);
    for (const tpi_region_state *region = self->regions;
         region != self->regions + self->pipeline->loop_count; region++)
        is_due |= tpi_min(region->due, region->box.end[along]) > region->done;
    return is_due;
}

/* Goes back from the outputs' first time, in whole bands, until nothing is due. */
static int64_t start_of_time(const runner *self, int64_t time) {
    for (int r = 0; r < self->pipeline->loop_count; r++)
        self->regions[r].done = self->regions[r].box.begin[self->pipeline->band_axis];
    while (is_anything_due(self, time)) time -= self->pipeline->band;
    return time;
}

/* Outputs whose rates are rounded drift apart, so a tile may have a long time between them. */
static void run_bands(const runner *self, const int64_t *at, int64_t time, int64_t end) {
    const int64_t band = self->pipeline->band;
    while (time < end) {
        time += band;
        if (run_band(self, at, time)) continue;
        for (int64_t step = band; time + step < end && !is_anything_due(self, time + step);
             step *= 2)
            time += step;
    }
}

static uintptr_t origin_of(const char *first, const int64_t *place, const int64_t *strides) {
    uintptr_t origin = (uintptr_t)first;
    for (int axis = 0; axis < TPI_AXES; axis++) origin -= (uintptr_t)(place[axis] * strides[axis]);
    return origin;
}

static void fill(char *to, int64_t bytes, int64_t size, uint64_t element) {
    if (size == 1 || element == 0) {
        memset(to, (int)(element & UINT8_MAX), (size_t)bytes);
        return;
    }
    const uint16_t half = (uint16_t)element;
    const uint32_t word = (uint32_t)element;
    for (int64_t i = 0; size == 2 && i < bytes; i += 2) memcpy(to + i, &half, sizeof half);
    for (int64_t i = 0; size == 4 && i < bytes; i += 4) memcpy(to + i, &word, sizeof word);
    for (int64_t i = 0; size == 8 && i < bytes; i += 8) memcpy(to + i, &element, sizeof element);
}

/* No program stores to a margin, so it lasts for the whole strip. */
static void fill_margins(const runner *self, int f) {
    const tpi_func *func = &self->pipeline->funcs.at[f];
    const tpi_placement *placement = &self->pipeline->placements[f];
    const tpi_func_buffer *ring = &self->pipeline->buffers[placement->buffer];
    const tpi_region_state *region = &self->regions[ring->region];
    const int64_t pixel = ring->strides[TPI_W], size = tpi_func_bytes(func);
    const int64_t before = tpi_max(-region->needed.begin[TPI_W], 0) * pixel;
    const int64_t after = tpi_max(region->needed.end[TPI_W] - func->dims[TPI_W], 0) * pixel;
    char *row = self->workspace + ring->offset + placement->position * ring->func_bytes;
    for (int64_t r = 0; (before || after) && r < ring->rows; r++) {
        fill(row - before, before, size, func->margin);
        fill(row + tpi_box_extent(&region->box, TPI_W) * pixel, after, size, func->margin);
        row += ring->func_count * ring->func_bytes;
    }
}

/* The whole windows of a pool have equal entries. */
static void fill_table(const runner *self, const tpi_func_buffer *buffer) {
    const tpi_func_table *table = &self->pipeline->funcs.at[buffer->func].table;
    const tpi_box *box = &self->regions[buffer->region].box;
    const int64_t block = table->axis == TPI_C ? self->pipeline->block : 1;
    const int64_t last = box->end[table->axis] * block;
    const tpi_axis *windows = table->op ? &table->op->window.axes[table->axis - TPI_D] : NULL;
    uint32_t *to = (uint32_t *)(self->workspace + buffer->offset);
    for (int64_t place = box->begin[table->axis] * block, end; place < last; place = end) {
        uint32_t entry = tpi_table_entry(table, place), step = 0;
        end = place + 1;
        if (windows && place >= windows->inner_begin && place < windows->inner_end)
            end = tpi_min(windows->inner_end, last);
        if (table->divisor == 1) end = last, step = (uint32_t)table->stride * (uint32_t)table->unit;
        for (const uint32_t *past = to + (end - place); to != past; entry += step) *to++ = entry;
    }
}

static void prepare_strip(const runner *self) {
    const tpi_pipeline *pipeline = self->pipeline;
    for (int b = 0; b < pipeline->buffer_count; b++) {
        const tpi_func_buffer *buffer = &pipeline->buffers[b];
        if (buffer->kind != TPI_BUFFER_RING && buffer->kind != TPI_BUFFER_TABLE) continue;
        tpi_box box = self->regions[buffer->region].box;
        if (buffer->kind == TPI_BUFFER_RING) box.begin[pipeline->band_axis] = 0;
        self->buffers[b].origin =
            origin_of(self->workspace + buffer->offset, box.begin, buffer->strides);
        if (buffer->kind == TPI_BUFFER_TABLE && buffer->has_cursor) fill_table(self, buffer);
    }
    for (int loop = 0; loop < pipeline->loop_count; loop++) {
        const tpi_region *region = &pipeline->regions[loop];
        for (int p = region->first_pass; p < region->first_pass + region->pass_count; p++)
            self->passes[p].steps = steps_in(&pipeline->passes[p], self->regions[loop].box);
    }
    for (int f = 0; pipeline->unrolled_axis == TPI_NO_AXIS && f < pipeline->funcs.count; f++) {
        const int buffer = pipeline->placements[f].buffer;
        if (buffer != TPI_NO_INDEX && pipeline->buffers[buffer].kind == TPI_BUFFER_RING)
            fill_margins(self, f);
    }
}

static void run_strip(const runner *self, const tpi_box *times) {
    const tpi_pipeline *pipeline = self->pipeline;
    const int along = pipeline->band_axis;
    prepare_strip(self);
    const int64_t start = start_of_time(self, times->begin[along]);
    int64_t at[TPI_AXES];
    memcpy(at, times->begin, sizeof at);
    for (int axis = 0; axis >= 0;) {
        for (int p = 0; p < pipeline->pass_count; p++) aim_pass(self, p, at);
        for (int r = 0; r < pipeline->loop_count; r++)
            self->regions[r].done = self->regions[r].box.begin[along];
        for (int b = 0; b < pipeline->buffer_count; b++) {
            if (pipeline->buffers[b].kind == TPI_BUFFER_RING)
                self->buffers[b].lap = self->regions[pipeline->buffers[b].region].done;
        }
        run_bands(self, at, start, times->end[along]);
        for (axis = along - 1; axis >= 0; axis--) {
            if (is_outer(pipeline, axis) && ++at[axis] < times->end[axis]) break;
            at[axis] = times->begin[axis];
        }
    }
}

/* Finds all regions for the outputs' columns between two times. */
static void select_columns(const runner *self, int64_t begin, int64_t end) {
    const tpi_pipeline *pipeline = self->pipeline;
    for (int r = 0; r < pipeline->loop_count; r++) {
        if (!pipeline->regions[r].is_output) continue;
        const int64_t rate = pipeline->regions[r].rates[TPI_W];
        tpi_box *box = &self->regions[r].box;
        *box = tpi_box_in_blocks(pipeline, self->boxes[tpi_region_func(pipeline, r)->memory.slot]);
        box->begin[TPI_W] = tpi_max(box->begin[TPI_W], tpi_mul_saturated(begin, rate));
        box->end[TPI_W] = tpi_min(box->end[TPI_W], tpi_mul_saturated(end, rate));
    }
    tpi_infer_boxes(pipeline, self->regions);
}

static tpi_view staged_view(const runner *self, const tpi_func_buffer *buffer, const tpi_box *box) {
    tpi_view view = {.data = self->workspace + buffer->offset, .held = *box};
    (void)tpi_staged_tensor(self->pipeline, buffer, &view.tensor);
    return view;
}

static void stage_input(const runner *self, const tpi_func_buffer *buffer) {
    const tpi_pipeline *pipeline = self->pipeline;
    const tpi_func *func = &pipeline->funcs.at[buffer->func];
    if (tpi_box_is_empty(&self->regions[buffer->region].box)) return;
    const tpi_box box = box_in_channels(pipeline, func, self->regions[buffer->region].box);
    const tpi_view staged = staged_view(self, buffer, &box);
    tpi_view source = self->views[func->memory.slot];
    source.data += func->memory.offset;
    tpi_reorder_run(pipeline->options.target, &staged, &source, &box);
    tpi_zero_padding(pipeline->options.target, &staged, &box);
}

static void open_memory(const runner *self, int b) {
    const tpi_func_buffer *buffer = &self->pipeline->buffers[b];
    const tpi_func *func = &self->pipeline->funcs.at[buffer->func];
    if (buffer->kind == TPI_BUFFER_VIEW) {
        const tpi_view *view = &self->views[func->memory.slot];
        self->buffers[b].origin =
            origin_of(view->data + func->memory.offset,
                      tpi_box_in_blocks(self->pipeline, view->held).begin, buffer->strides);
    } else if (buffer->kind == TPI_BUFFER_STAGED) {
        self->buffers[b].origin =
            origin_of(self->workspace + buffer->offset, self->regions[buffer->region].box.begin,
                      buffer->strides);
        if (func->kind == TPI_FUNC_INPUT) stage_input(self, buffer);
    }
}

static void close_memory(const runner *self, const tpi_func_buffer *buffer) {
    const tpi_func *func = &self->pipeline->funcs.at[buffer->func];
    const tpi_target target = self->pipeline->options.target;
    if (func->kind != TPI_FUNC_OUTPUT) return;
    const tpi_view *view = &self->views[func->memory.slot];
    const tpi_box *box = &self->boxes[func->memory.slot];
    if (buffer->kind == TPI_BUFFER_STAGED) {
        const tpi_view staged = staged_view(self, buffer, box);
        (func->memory.is_nontemporal ? tpi_reorder_nontemporal : tpi_reorder_run)(target, view,
                                                                                  &staged, box);
    } else if (func->memory.is_nontemporal) {
        tpi_fence_nontemporal(target);
    }
}

static void run_tile(tpi_pipeline *pipeline, const tpi_view *views, const tpi_box *boxes,
                     void *workspace) {
    tpi_region_state *regions = workspace;
    const bool expects_nan = atomic_load_explicit(&pipeline->met_nan, memory_order_relaxed);
    bool is_optimistic = pipeline->is_optimistic && !expects_nan;
    if (pipeline->is_optimistic) (void)tpi_take_fp_flag(FE_INVALID);
    const runner self = {pipeline,
                         views,
                         boxes,
                         workspace,
                         regions,
                         (tpi_buffer_state *)(regions + pipeline->region_count),
                         (tpi_pass_state *)((char *)workspace + pipeline->passes_offset),
                         (tpi_cursor *)((char *)workspace + pipeline->cursors_offset),
                         (tpi_program_call *)((char *)workspace + pipeline->call_offset),
                         &is_optimistic};
    memset(self.workspace + pipeline->zeros_offset, 0,
           (size_t)(pipeline->zeros_before + pipeline->zeros_after));
    select_columns(&self, 0, INT64_MAX);
    for (int b = 0; b < pipeline->buffer_count; b++) open_memory(&self, b);
    const tpi_box times = times_of_outputs(&self);
    for (int64_t begin = times.begin[TPI_W], end; begin < times.end[TPI_W]; begin = end) {
        const bool is_last =
            times.end[TPI_W] - begin - tpi_strip_granule(pipeline) < pipeline->strip;
        end = is_last ? times.end[TPI_W] : begin + pipeline->strip;
        if (pipeline->strip < INT64_MAX) select_columns(&self, begin, end);
        run_strip(&self, &times);
    }
    for (int b = 0; b < pipeline->buffer_count; b++) close_memory(&self, &pipeline->buffers[b]);
    if (pipeline->is_optimistic && (expects_nan ? !tpi_take_fp_flag(FE_INVALID) : !is_optimistic))
        atomic_store_explicit(&pipeline->met_nan, !expects_nan, memory_order_relaxed);
}

void tpi_pipeline_run(tpi_pipeline *pipeline, const tpi_view *views, const tpi_box *boxes,
                      void *workspace) {
    if (pipeline->after_overflow) (void)tpi_take_fp_flag(FE_OVERFLOW);
    run_tile(pipeline, views, boxes, workspace);
    if (pipeline->after_overflow && tpi_take_fp_flag(FE_OVERFLOW))
        run_tile(pipeline->after_overflow, views, boxes, workspace);
}
