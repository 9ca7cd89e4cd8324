/* Gives the instructions of a row program. Each vector that it stores is evaluated depth first, and
 * each vector of each func just once, so neighbouring windows share what they have in common. */
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/pipeline/emitter.h"

/* Each window that is evaluated beside others keeps a register for its sum. */
enum { MAX_SIDE_BY_SIDE = 6 };

/* A vector that is being evaluated. It waits for its argument `next`. */
typedef struct {
    int func, next;
    vector_id at;
    accumulator state;
} task;

/* The value of a func's vector, or the frame of one of its arguments. */
typedef struct {
    int32_t func; /* counts from 1, so a free entry has 0 */
    int32_t frame;
    int32_t first; /* -1 for argument 0, and so on */
    int32_t result;
} memo_entry;

typedef struct {
    emitter *emitter;
    task *tasks; /* each waits for a func before its own, so there is room for all funcs */
    int depth;
    memo_entry *memo;
    int memo_count, memo_capacity;
    int weighted[MAX_SIDE_BY_SIDE]; /* the windows that are evaluated side by side */
    int weighted_count;
} evaluator;

/* ---- The memo ---- */

static memo_entry *find(const evaluator *self, int f, vector_id at) {
    const uint64_t key = (uint64_t)f << 42 ^ (uint64_t)at.frame << 24 ^ (uint32_t)at.first;
    for (uint64_t hash = key * UINT64_C(0x9e3779b97f4a7c15) >> 40;; hash++) {
        memo_entry *entry = &self->memo[hash & ((uint64_t)self->memo_capacity - 1)];
        if (!entry->func ||
            (entry->func == f + 1 && entry->frame == at.frame && entry->first == at.first))
            return entry;
    }
}

static int32_t remember(evaluator *self, int f, vector_id at, int32_t result) {
    if (2 * self->memo_count >= self->memo_capacity) {
        evaluator grown = {.memo_capacity = 4 * self->memo_capacity};
        grown.memo = tpi_alloc((size_t)grown.memo_capacity, sizeof *grown.memo);
        self->emitter->ir.has_failed |= !grown.memo;
        if (!grown.memo) return result;
        for (const memo_entry *old = self->memo; old != self->memo + self->memo_capacity; old++) {
            if (old->func) *find(&grown, old->func - 1, (vector_id){old->frame, old->first}) = *old;
        }
        tpi_free(self->memo);
        self->memo = grown.memo, self->memo_capacity = grown.memo_capacity;
    }
    *find(self, f, at) = (memo_entry){f + 1, at.frame, at.first, result};
    self->memo_count++;
    return result;
}

/* ---- Frames ---- */

static int add_frame(emitter *self, const frame *wanted) {
    for (int i = 0; i < self->frame_count; i++) {
        if (!memcmp(&self->frames[i].box, &wanted->box, sizeof wanted->box) &&
            !memcmp(self->frames[i].along + TPI_D, wanted->along + TPI_D,
                    TPI_SPATIAL * sizeof *wanted->along))
            return i;
    }
    frame *frames =
        tpi_make_room(self->frames, self->frame_count, &self->frame_capacity, sizeof *frames);
    self->ir.has_failed |= !frames;
    if (!frames) return 0;
    self->frames = frames;
    self->frames[self->frame_count] = *wanted;
    return self->frame_count++;
}

/* Whether the program knows which places it has along an axis, and so which taps are outside. */
static bool knows_places(const emitter *self, int axis) {
    return axis >= self->pipeline->unrolled_axis && (axis != TPI_W || self->has_edge);
}

static tpi_redirection redirection_of(const tpi_func_window *window) {
    if (window->border == TP_BORDER_REFLECT) return TPI_TO_REFLECTED;
    if (window->border == TP_BORDER_SYMMETRIC) return TPI_TO_SYMMETRIC;
    return window->reduction == TPI_REDUCE_SUM && !window->border ? TPI_TO_ZEROS
                                                                  : TPI_TO_NEAREST_TAP;
}

static void move_to_cursor_tap(const emitter *self, const tpi_func *window, int which, frame *in) {
    const int axis = window->window.axis, tap = which % window->window.tap_count;
    tpi_axis_rule *rule = &in->along[axis];
    rule->offset += window->window.offsets[tap];
    if (tpi_tap_folds(window, tap)) {
        const tpi_mirror mirror = tpi_mirror_of(window, tap);
        const int64_t offset = window->window.offsets[tap];
        rule->redirection = TPI_TO_FOLD;
        rule->mirror =
            (tpi_mirror){mirror.begin + offset, mirror.end + offset, mirror.sum + offset};
        return;
    }
    if (!tpi_tap_may_be_outside(&self->pipeline->funcs, window, tap)) return;
    rule->redirection = redirection_of(&window->window);
    rule->dim = self->funcs[window->arguments[tap]].dims[axis];
    rule->dilation = window->window.dilation;
}

/* The box becomes the hull of all taps that read the same func. */
static void move_to_taps(const emitter *self, const tpi_func *window, int which, frame *in) {
    const int axis = window->window.axis,
              source = window->arguments[which % window->window.tap_count];
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (int tap = 0; tap < window->window.tap_count; tap++) {
        if (window->arguments[tap] != source) continue;
        low = tpi_min(low, window->window.offsets[tap] * self->scale);
        high = tpi_max(high, window->window.offsets[tap] * self->scale);
    }
    int64_t *begin = &in->box.begin[axis], *end = &in->box.end[axis];
    const int64_t origin = in->along[axis].offset, dim = self->funcs[source].dims[axis];
    const bool has_all_windows = origin == 0 && *begin == 0 && *end == window->dims[axis];
    *begin = *begin * window->window.stride + low;
    *end = (*end - 1) * window->window.stride + high + 1;
    if (!knows_places(self, axis)) return;
    /* With the few places that no window reads, a frame's rows are as dense as those in memory. */
    const bool is_whole =
        tpi_is_whole(self->pipeline, axis) && has_all_windows && dim - *end < MAX_LANES;
    *begin = is_whole ? 0 : tpi_clamp(*begin, -origin, dim - origin);
    *end = is_whole ? dim : tpi_clamp(*end, -origin, dim - origin);
}

/* Gives the frame in which a window or an interleave needs one of its arguments. */
static int frame_of_argument(evaluator *self, int f, int own, int which) {
    const memo_entry *known = find(self, f, (vector_id){own, -1 - which});
    if (known->func) return known->result;
    emitter *emit = self->emitter;
    const tpi_func *func = &emit->funcs[f];
    const int axis = func->window.axis;
    frame in = emit->frames[own];
    if (func->kind == TPI_FUNC_WINDOW) {
        in.along[axis].stride *= func->window.stride, in.along[axis].offset *= func->window.stride;
        (has_cursor_taps(emit, axis) ? move_to_cursor_tap : move_to_taps)(emit, func, which, &in);
    } else {
        const int divisor = func->window.divisor;
        in.along[axis].stride /= divisor, in.along[axis].offset /= divisor;
        if (!has_cursor_taps(emit, axis)) {
            in.box.begin[axis] /= divisor;
            in.box.end[axis] = tpi_ceil_div(in.box.end[axis], divisor);
        }
    }
    return remember(self, f, (vector_id){own, -1 - which}, add_frame(emit, &in));
}

/* Gives the first element of the vector that holds this one. Vectors are aligned to the row, but
 * those at the frame's ends stay within it, and overlap their neighbours. */
static int vector_holding(const emitter *self, const frame *in, int element) {
    const int count = lanes_in(self, in);
    if (self->is_by_pixels) {
        const int channel = element % self->pixel;
        return element - channel + (int)tpi_min(channel & -self->lanes, self->pixel - count);
    }
    const int total = elements_from(self, in, TPI_N);
    const bool is_one_row = total == elements_from(self, in, TPI_W);
    const int before = is_one_row ? (int)in->box.begin[TPI_W] * self->pixel : 0;
    return (int)tpi_clamp(((element + before) & -self->lanes) - before, 0, total - count);
}

/* ---- Values ---- */

/* Gives the place along an axis of each of a vector's lanes, and the element at place 0 of the same
 * line in another frame. The two frames differ along that axis alone. Returns the lanes that count:
 * all of a pixel's go as the first. */
static int find_places(const emitter *self, vector_id at, const frame *other, int axis, int *places,
                       int *lines) {
    const frame *in = &self->frames[at.frame];
    const int inner = elements_from(self, in, axis + 1),
              length = (int)tpi_box_extent(&in->box, axis);
    const int other_length = (int)tpi_box_extent(&other->box, axis);
    int rest = at.first % inner, place = at.first / inner % length,
        outer = at.first / inner / length;
    const int count = self->is_by_pixels ? 1 : (int)tpi_max(lanes_in(self, in), 1);
    for (int lane = 0; lane < count; lane++) {
        places[lane] = (int)in->box.begin[axis] + place;
        lines[lane] = (outer * other_length - (int)other->box.begin[axis]) * inner + rest;
        if (++rest < inner) continue;
        rest = 0;
        if (++place == length) place = 0, outer++;
    }
    return count;
}

/* The lanes after the first `count` repeat the last of those. */
static tpi_ir_value vector_of(emitter *self, const uint32_t *words, int count) {
    uint32_t all[TPI_MAX_LANES];
    for (int i = 0; i < TPI_MAX_LANES; i++)
        all[i] = words[tpi_min(self->lane_bytes == 8 ? i / 2 : i, count - 1)];
    return tpi_ir_vector(&self->ir, all);
}

/* Between a row's edges, all of a pool's windows are whole. */
static tpi_ir_value table_value(emitter *self, int f, vector_id at) {
    const tpi_func_table *table = &self->funcs[f].table;
    const frame *in = &self->frames[at.frame];
    if (knows_places(self, table->axis)) {
        int places[MAX_LANES], lines[MAX_LANES];
        uint32_t entries[MAX_LANES] = {0};
        const int count = find_places(self, at, in, table->axis, places, lines);
        for (int lane = 0; lane < count; lane++)
            entries[lane] = tpi_table_entry(table, in->along[table->axis].offset + places[lane]);
        return vector_of(self, entries, count);
    }
    if (!table->op || table->axis < self->pipeline->unrolled_axis)
        return tpi_emit_load(self, f, at);
    return tpi_ir_i32(
        &self->ir, (int32_t)tpi_table_entry(table, table->op->window.axes[TPI_WIDTH].inner_begin));
}

/* Gives a vector's value if it is at hand. If not, it becomes the next task. */
static bool need(evaluator *self, int f, vector_id at, tpi_ir_value *value) {
    emitter *emit = self->emitter;
    const tpi_func *func = &emit->funcs[f];
    if (func->kind == TPI_FUNC_CONSTANT) {
        *value = func->type == TP_F64 ? tpi_ir_f64(&emit->ir, func->constant)
                                      : tpi_ir_f32(&emit->ir, (float)func->constant);
        return true;
    }
    const memo_entry *known = find(self, f, at);
    if (known->func) {
        *value = known->result;
    } else if (!is_evaluated(emit, f)) {
        *value = remember(
            self, f, at, (func->kind == TPI_FUNC_TABLE ? table_value : tpi_emit_load)(emit, f, at));
    } else {
        task *next = &self->tasks[self->depth++];
        next->func = f, next->next = 0, next->at = at;
        return false;
    }
    return true;
}

/* For each lane, a func and one of its elements in a frame. */
typedef struct {
    int frame, count;
    int funcs[MAX_LANES], elements[MAX_LANES]; /* an element of -1 stands for a zero */
} gather;

/* Gives a vector for that lane's func, which holds the lowest of the elements that have none yet.
 * It is aligned, so that other taps share it, or else begins at that element. */
static int next_vector(const emitter *self, const gather *wanted, const int16_t *lanes, int lane,
                       bool is_aligned) {
    const frame *in = &self->frames[wanted->frame];
    int low = INT32_MAX, high = 0;
    for (int i = lane; i < wanted->count; i++) {
        if (lanes[i] != TPI_IR_ANY_LANE || wanted->funcs[i] != wanted->funcs[lane]) continue;
        if (wanted->elements[i] < low) low = wanted->elements[i];
        if (wanted->elements[i] > high) high = wanted->elements[i];
    }
    if (!is_aligned) return (int)tpi_min(low, elements_from(self, in, TPI_N) - lanes_in(self, in));
    const int first = vector_holding(self, in, high);
    return first > low ? vector_holding(self, in, low) : first;
}

/* Picks vectors that hold the elements, and gives their count. */
static int cover(const emitter *self, const gather *wanted, bool is_aligned, int *funcs,
                 int *firsts, int16_t *lanes) {
    const int length = lanes_in(self, &self->frames[wanted->frame]);
    int count = 0;
    for (int i = 0; i < MAX_LANES; i++)
        lanes[i] =
            i < wanted->count && wanted->elements[i] < 0 ? TPI_IR_ZERO_LANE : TPI_IR_ANY_LANE;
    for (int lane = 0; lane < wanted->count; lane++) {
        while (lanes[lane] == TPI_IR_ANY_LANE) {
            const int first = next_vector(self, wanted, lanes, lane, is_aligned);
            for (int i = lane; i < wanted->count; i++) {
                const int offset = wanted->elements[i] - first;
                if (lanes[i] == TPI_IR_ANY_LANE && wanted->funcs[i] == wanted->funcs[lane] &&
                    offset < length)
                    lanes[i] = (int16_t)(count * self->lanes + offset);
            }
            funcs[count] = wanted->funcs[lane], firsts[count++] = first;
        }
    }
    return count;
}

/* A load may start anywhere, which pays if fewer are needed then. */
static bool need_all(evaluator *self, const gather *wanted, tpi_ir_value *value) {
    emitter *emit = self->emitter;
    if (emit->is_by_pixels) {
        if (wanted->elements[0] >= 0)
            return need(self, wanted->funcs[0], (vector_id){wanted->frame, wanted->elements[0]},
                        value);
        *value = tpi_ir_i32(&emit->ir, 0);
        return true;
    }
    int funcs[MAX_LANES], firsts[MAX_LANES];
    int16_t lanes[MAX_LANES];
    int count = cover(emit, wanted, true, funcs, firsts, lanes);
    bool are_loads = count > 1;
    for (int i = 0; i < count; i++) are_loads &= !is_evaluated(emit, funcs[i]);
    if (are_loads && cover(emit, wanted, false, funcs, firsts, lanes) >= count) {
        (void)cover(emit, wanted, true, funcs, firsts, lanes);
    } else if (are_loads) {
        count = cover(emit, wanted, false, funcs, firsts, lanes);
    }
    tpi_ir_value sources[MAX_LANES];
    for (int i = 0; i < count; i++) {
        if (!need(self, funcs[i], (vector_id){wanted->frame, firsts[i]}, &sources[i])) return false;
    }
    *value = tpi_ir_shuffle(&emit->ir, emit->lane_bytes, sources, lanes);
    return true;
}

static bool is_inside(const frame *in, int axis, int64_t place) {
    return place >= in->box.begin[axis] && place < in->box.end[axis];
}

/* Gives the nearest of a maximum's taps that is inside, or else any. */
static int nearest_tap(const tpi_func_window *window, const frame *source, int64_t start, int tap) {
    const int direction = start + window->offsets[tap] < source->box.begin[window->axis] ? 1 : -1;
    while (!is_inside(source, window->axis, start + window->offsets[tap]) && tap + direction >= 0 &&
           tap + direction < window->tap_count)
        tap += direction;
    return tap;
}

/* Puts a maximum's least value in the lanes that have no tap inside, which hold zeros. */
static tpi_ir_value with_least(emitter *self, const tpi_func *window, const gather *wanted,
                               tpi_ir_value value) {
    const uint64_t least = tpi_least_of(window);
    tpi_ir_vector_bytes fill = {{0}};
    bool is_needed = false;
    for (int lane = 0; lane < self->lanes; lane++) {
        if (wanted->elements[tpi_min(lane, wanted->count - 1)] >= 0) continue;
        memcpy(fill.bytes + (ptrdiff_t)lane * self->lane_bytes, &least, (size_t)self->lane_bytes);
        is_needed = true;
    }
    if (!is_needed) return value;
    return tpi_ir_binary(&self->ir, TPI_IR_or_bits, value, tpi_ir_vector(&self->ir, fill.bytes));
}

/* Gives a place outside the frame where no pad folds onto this one. Rows that are not unrolled have
 * been folded in their ring. */
static int64_t folded_place(const emitter *self, const tpi_func *window, int tap, const frame *in,
                            int64_t place) {
    const int axis = window->window.axis;
    const tpi_mirror mirror = tpi_mirror_of(window, tap);
    const int64_t origin = in->along[axis].offset, x = origin + place;
    const bool folds = knows_places(self, axis) && x >= mirror.begin && x < mirror.end;
    return folds ? mirror.sum - x - origin : in->box.end[axis];
}

static bool need_tap(evaluator *self, task *reader, tpi_ir_value *value) {
    emitter *emit = self->emitter;
    const tpi_func *func = &emit->funcs[reader->func];
    const tpi_func_window *window = &func->window;
    const int which = reader->next, axis = window->axis, source = func->arguments[which];
    gather wanted = {0};
    wanted.frame = frame_of_argument(self, reader->func, reader->at.frame, which);
    if (emit->ir.has_failed) return false;
    if (has_cursor_taps(emit, axis))
        return need(self, source, (vector_id){wanted.frame, reader->at.first}, value);
    const frame *in = &emit->frames[wanted.frame];
    const int inner = elements_from(emit, in, axis + 1);
    int places[MAX_LANES], taps[MAX_LANES] = {0};
    wanted.count = find_places(emit, reader->at, in, axis, places, wanted.elements);
    for (int lane = 0, own = which % window->tap_count; lane < wanted.count; lane++) {
        const int64_t start = places[lane] * window->stride;
        const bool may_move = window->reduction != TPI_REDUCE_SUM && knows_places(emit, axis);
        taps[lane] = may_move ? nearest_tap(window, in, start, own) : own;
        int64_t place = start + window->offsets[taps[lane]] * emit->scale;
        if (window->border && !is_inside(in, axis, place)) {
            const int64_t origin = in->along[axis].offset, dim = emit->funcs[source].dims[axis];
            place = tpi_repeated_place(window->border, dim, origin + place) - origin;
        }
        if (tpi_tap_folds(func, own)) place = folded_place(emit, func, own, in, start);
        wanted.funcs[lane] = source;
        wanted.elements[lane] =
            is_inside(in, axis, place) ? wanted.elements[lane] + (int)place * inner : -1;
    }
    if (which >= window->tap_count && axis == TPI_W) {
        uint32_t numbers[MAX_LANES] = {0};
        const int64_t base =
            window->reduction == TPI_REDUCE_ORDERED_ARGMAX ? TPI_FIRST_POSITION : 0;
        for (int lane = 0; lane < wanted.count; lane++)
            numbers[lane] = (uint32_t)(base + (window->offsets[taps[lane]] - window->offsets[0]) /
                                                  window->dilation);
        reader->state.numbers[which - window->tap_count] = vector_of(emit, numbers, wanted.count);
    }
    if (!need_all(self, &wanted, value)) return false;
    if (window->reduction == TPI_REDUCE_MAX) *value = with_least(emit, func, &wanted, *value);
    return true;
}

/* Along an axis that is not unrolled, each pass has one phase. */
static bool need_phases(evaluator *self, const task *reader, tpi_ir_value *value) {
    emitter *emit = self->emitter;
    const tpi_func *func = &emit->funcs[reader->func];
    const int axis = func->window.axis, phases = func->argument_count;
    gather wanted = {0};
    wanted.frame = frame_of_argument(self, reader->func, reader->at.frame, 0);
    if (emit->ir.has_failed) return false;
    const frame *own = &emit->frames[reader->at.frame], *in = &emit->frames[wanted.frame];
    if (has_cursor_taps(emit, axis))
        return need(self, func->arguments[own->along[axis].offset % phases],
                    (vector_id){wanted.frame, reader->at.first}, value);
    int places[MAX_LANES];
    const int inner = elements_from(emit, in, axis + 1);
    wanted.count = find_places(emit, reader->at, in, axis, places, wanted.elements);
    for (int lane = 0; lane < wanted.count; lane++) {
        wanted.funcs[lane] = func->arguments[places[lane] % phases];
        wanted.elements[lane] += places[lane] / func->window.divisor * inner;
        if (emit->funcs[wanted.funcs[lane]].kind == TPI_FUNC_CONSTANT) wanted.elements[lane] = -1;
    }
    return need_all(self, &wanted, value);
}

/* In lanes of 4 bytes, the loads and stores shorten and extend an index. */
static tpi_ir_value formula_on_indices(emitter *self, const tpi_func *func,
                                       const tpi_ir_value *arguments) {
    tpi_ir_builder *ir = &self->ir;
    tpi_ir_value shortened[TPI_MAP_OPERANDS];
    for (int i = 0; i < func->argument_count; i++) {
        const tpi_ir_value x = arguments[i];
        shortened[i] = self->funcs[func->arguments[i]].type != TP_S64
                           ? x
                           : tpi_short_index(ir, tpi_ir_pick_words(ir, x, 0, 0),
                                             tpi_ir_pick_words(ir, x, 1, 1));
    }
    const tpi_ir_value value = func->formula.build(ir, func, shortened);
    return func->type == TP_S64
               ? tpi_ir_binary(ir, TPI_IR_and_bits, value, tpi_ir_bits(ir, UINT32_MAX))
               : value;
}

static tpi_ir_value pointwise(emitter *self, const tpi_func *func, const tpi_ir_value *arguments) {
    if (func->kind == TPI_FUNC_OUTPUT) return arguments[0];
    if (func->kind == TPI_FUNC_FORMULA) {
        if (func->formula.has_short_indices && self->lane_bytes == 8)
            return formula_on_indices(self, func, arguments);
        const tpi_ir_value value = func->formula.build(&self->ir, func, arguments);
        if (!func->formula.has_16_bit_lanes || self->lane_bytes == 2) return value;
        /* A wider lane extends its lower half. */
        return tpi_ir_with_immediate(
            &self->ir, func->type == TP_S16 ? TPI_IR_shr_s32 : TPI_IR_shr_u32,
            tpi_ir_with_immediate(&self->ir, TPI_IR_shl_i32, value, 16), 16);
    }
    tpi_elements operands[TPI_MAP_OPERANDS] = {{0}};
    for (int i = 0; i < func->argument_count; i++)
        operands[i] = (tpi_elements){arguments[i], self->funcs[func->arguments[i]].type};
    return tpi_lower_map(&self->ir, &func->map, func->type, operands, self->lane_bytes).value;
}

/* Takes in a task's next argument if that is at hand. If not, it has begun another task. */
static bool take_argument(evaluator *self, task *now) {
    const tpi_func *func = &self->emitter->funcs[now->func];
    accumulator *state = &now->state;
    tpi_ir_value *argument = &state->arguments[now->next];
    if (func->kind == TPI_FUNC_WINDOW && func->window.weights)
        (void)need(self, func->window.weights + now->next, now->at, &state->numbers[now->next]);
    if (!(func->kind == TPI_FUNC_WINDOW
              ? need_tap(self, now, argument)
              : need(self, func->arguments[now->next], now->at, argument)))
        return false;
    if (tpi_reduces(func)) tpi_accumulate(self->emitter, func, now->next, state);
    now->next++;
    return true;
}

/* Goes on with a task, and says whether that is done. If not, it has begun another. */
static bool resume(evaluator *self, task *now) {
    const tpi_func *func = &self->emitter->funcs[now->func];
    accumulator *state = &now->state;
    if (func->kind == TPI_FUNC_INTERLEAVE) return need_phases(self, now, &state->total);
    while (now->next < func->argument_count) {
        if (!take_argument(self, now)) return false;
    }
    if (!tpi_reduces(func)) state->total = pointwise(self->emitter, func, state->arguments);
    return true;
}

/* Gives the value of the first task, or `value` if there is none. */
static tpi_ir_value finish_tasks(evaluator *self, tpi_ir_value value) {
    while (self->depth > 0 && !self->emitter->ir.has_failed) {
        task *now = &self->tasks[self->depth - 1];
        if (!resume(self, now)) continue;
        value = remember(self, now->func, now->at, now->state.total);
        self->depth--;
    }
    return value;
}

static tpi_ir_value evaluate(evaluator *self, int f, vector_id at) {
    tpi_ir_value value = 0;
    (void)need(self, f, at, &value);
    return finish_tasks(self, value);
}

/* Evaluates the weighted windows that the loop needs at its own places, a tap of each in turn.
 * They then share the loads of their cursors, their weights and their sources. */
static void evaluate_weighted(evaluator *self, vector_id at) {
    const emitter *emit = self->emitter;
    task windows[MAX_SIDE_BY_SIDE];
    const int count = self->weighted_count;
    for (int i = 0; i < count; i++) windows[i] = (task){self->weighted[i], .at = at};
    for (int tap = 0; tap < TPI_MAX_TAPS; tap++) {
        for (int i = 0; i < count; i++) {
            task *now = &windows[i];
            const int taps = emit->funcs[now->func].argument_count;
            while (tap < taps && !emit->ir.has_failed && !take_argument(self, now))
                (void)finish_tasks(self, 0);
            if (tap + 1 == taps) (void)remember(self, now->func, at, now->state.total);
        }
    }
}

/* Lists those windows, going back from the stores through maps. `tasks` marks what is needed. */
static void list_weighted(evaluator *self) {
    const emitter *emit = self->emitter;
    for (int f = emit->pipeline->funcs.count - 1; f >= 0; f--) {
        const tpi_func *func = &emit->funcs[f];
        if (!is_stored_here(emit, f) && !(self->tasks[f].next && is_evaluated(emit, f))) continue;
        for (int i = 0; !tpi_has_axis(func) && i < func->argument_count; i++)
            self->tasks[func->arguments[i]].next = 1;
        if (func->kind == TPI_FUNC_WINDOW && func->window.weights &&
            self->weighted_count < MAX_SIDE_BY_SIDE &&
            func->window.axis < emit->pipeline->unrolled_axis)
            self->weighted[self->weighted_count++] = f;
    }
    if (self->weighted_count == 1 || emit->packing > 1) self->weighted_count = 0;
}

static void emit_stores(evaluator *self) {
    emitter *emit = self->emitter;
    const int total = elements_from(emit, emit->frames, TPI_N),
              count = lanes_in(emit, emit->frames);
    list_weighted(self);
    for (int done = 0; done < total && !emit->ir.has_failed;) {
        const vector_id at = {0, vector_holding(emit, emit->frames, done)};
        evaluate_weighted(self, at);
        for (int f = 0; f < emit->pipeline->funcs.count && !emit->ir.has_failed; f++) {
            if (!is_stored_here(emit, f)) continue;
            tpi_ir_value values[MAX_PACKING];
            for (int i = 0; i < emit->packing; i++)
                values[i] = evaluate(self, f, (vector_id){0, at.first + i * count});
            tpi_emit_store(emit, f, at, values);
        }
        tpi_prefetch_next_band(emit, at);
        done = at.first + emit->packing * count;
    }
}

tp_status tpi_emit_program(emitter *self, const tpi_box *box, int width, int *program) {
    enum { MIN_MEMO = 128 };
    tpi_pipeline *pipeline = self->pipeline;
    tpi_program *programs = tpi_make_room(pipeline->programs, pipeline->program_count,
                                          &pipeline->program_capacity, sizeof *programs);
    if (!programs) return TP_OUT_OF_MEMORY;
    pipeline->programs = programs;
    frame own = {.box = *box};
    for (int axis = 0; axis < TPI_AXES; axis++) {
        /* A pass that has one place of each period points to that period. */
        const int64_t phase = self->pass->phases[axis] - (axis == TPI_W ? box->begin[axis] : 0);
        own.along[axis] = (tpi_axis_rule){.stride = self->pass->periods[axis], .offset = phase};
    }
    self->width = width, self->frame_count = 0;
    (void)add_frame(self, &own);
    for (int c = 0; c < self->pass->cursor_count; c++)
        (void)tpi_ir_cursor(&self->ir, self->pass->cursors[c].step);
    evaluator state = {self, tpi_alloc((size_t)pipeline->funcs.count, sizeof(task)),
                       .memo = tpi_alloc(MIN_MEMO, sizeof(memo_entry)), .memo_capacity = MIN_MEMO};
    self->ir.has_failed |= !state.tasks || !state.memo;
    if (!self->ir.has_failed) emit_stores(&state);
    tpi_free(state.tasks);
    tpi_free(state.memo);
    TPI_TRY(tpi_ir_finish(&self->ir, width, &pipeline->programs[pipeline->program_count]));
    *program = pipeline->program_count++;
    return TP_OK;
}
