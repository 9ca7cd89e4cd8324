/* Decides how a loop goes through memory: in which passes, along which axes, and how much of each
 * an iteration takes. The program's columns are the first of these that suits the loop:
 *
 *     elements    All buffers are dense, so a row runs on through its pixels and any outer axes.
 *     channels    A pixel is too wide to unroll. Its program's rows go along W.
 *     places      Some places of a row. Its edges have passes of their own.
 *     rows        The row is short, and an iteration takes one or more whole rows or planes. */
#include <math.h>
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/pipeline/emitter.h"

/* A vector stays within a pixel unless it would be emptier than this. */
static const double min_fill = 0.7;

enum {
    /* An iteration takes up to this many times its halo, or several short rows, while it has no
     * more instructions than this. */
    PLACES_PER_HALO = 8,
    MAX_BODY_INSTRUCTIONS = 400,
    /* Strided rows lie apart, and are worth gathering only if a vector holds this many. */
    MIN_STRIDED_ROWS = 4
};

/* What all passes of a loop have in common. */
typedef struct {
    emitter emitter;
    const tpi_region *region;
    tpi_box common; /* the region's, within the tensor */
    int64_t phases[TPI_AXES];
    int64_t channels;
    bool loops_channels;
    double instructions; /* for one vector */
    double loads;        /* the pixels that it loads for each place, apart from its halo */
    int64_t halo;        /* the places of a row that two iterations would both evaluate */
    /* The places of a row that need no edge. */
    int64_t inner_begin, inner_end;
    unsigned strided_axes, tap_axes; /* of the windows and interleaves that it evaluates */
} pass_builder;

/* ---- What the loop evaluates ---- */

/* Keeps the loop's inner places to those at which a func has none but its own. */
static void keep_within(pass_builder *self, const tpi_reach *reach, int64_t begin, int64_t end) {
    self->inner_begin = tpi_max(self->inner_begin,
                                tpi_ceil_div(begin - reach->low, reach->stride) * reach->divisor);
    self->inner_end =
        tpi_min(self->inner_end, tpi_ceil_div(end - reach->high, reach->stride) * reach->divisor);
}

static void survey_window(pass_builder *self, const tpi_func *func, const tpi_reach *reach) {
    const tpi_func_window *window = &func->window;
    const int axis = window->axis;
    self->tap_axes |= 1U << axis;
    if (func->kind == TPI_FUNC_INTERLEAVE || window->stride > 1 ||
        (window->fold.border && axis != TPI_W))
        self->strided_axes |= 1U << axis;
    for (int tap = 0; tap < window->tap_count && axis == TPI_W; tap++) {
        const int64_t dim = self->emitter.funcs[func->arguments[tap]].dims[TPI_W];
        if (self->emitter.pipeline->unrolled_axis <= TPI_W)
            keep_within(self, reach, tpi_ceil_div(-window->offsets[tap], window->stride),
                        tpi_ceil_div(dim - window->offsets[tap], window->stride));
    }
}

static void survey_use(pass_builder *self, int f, const tpi_reach *reach, int taps) {
    emitter *emit = &self->emitter;
    const tpi_func *func = &emit->funcs[f];
    if (func->kind == TPI_FUNC_TABLE && func->table.op && func->table.axis == TPI_W &&
        emit->pipeline->unrolled_axis <= TPI_W) {
        const tpi_axis *windows = &func->table.op->window.axes[TPI_WIDTH];
        keep_within(self, reach, windows->inner_begin, windows->inner_end);
    }
    if (!is_evaluated(emit, f)) {
        if (buffer_of(emit, f) && buffer_of(emit, f)->has_channels)
            self->loads += taps * (double)reach->stride / (double)reach->divisor;
        return;
    }
    const int bytes = tpi_func_lane_bytes(&emit->pipeline->funcs, func);
    emit->lane_bytes = (int)tpi_max(emit->lane_bytes, bytes);
    self->instructions += tpi_func_instructions(&emit->pipeline->funcs, func) * taps *
                          (double)reach->stride / (double)reach->divisor;
    self->halo = tpi_max(
        self->halo, tpi_ceil_div((reach->high - reach->low + 1 - reach->stride) * reach->divisor,
                                 reach->stride));
    if (tpi_has_axis(func)) survey_window(self, func, reach);
}

static bool is_used(const emitter *self, int f) {
    const tpi_pipeline *pipeline = self->pipeline;
    bool found = is_stored_here(self, f);
    for (int u = pipeline->placements[f].first_use; u != TPI_NO_INDEX; u = pipeline->uses[u].next)
        found |= pipeline->uses[u].demand.loop == self->loop;
    return found;
}

static void survey(pass_builder *self) {
    const tpi_pipeline *pipeline = self->emitter.pipeline;
    for (int f = 0; f < pipeline->funcs.count; f++) {
        if (is_stored_here(&self->emitter, f)) survey_use(self, f, &(tpi_reach){1, 1, 0, 0}, 1);
        for (int u = pipeline->placements[f].first_use; u != TPI_NO_INDEX;
             u = pipeline->uses[u].next) {
            const tpi_use *use = &pipeline->uses[u];
            if (use->demand.loop == self->emitter.loop)
                survey_use(self, f, &use->demand.along[TPI_WIDTH], use->taps);
        }
    }
}

/* Gives the buffer of a func that the loop loads or stores, or else NULL. */
static const tpi_func_buffer *used_buffer(const pass_builder *self, int f) {
    return buffer_of(&self->emitter, f) && is_used(&self->emitter, f) ? buffer_of(&self->emitter, f)
                                                                      : NULL;
}

/* Whether, in each buffer, the places along an axis are that many elements apart. One that has a
 * single number for them all will do, and so will any that is only read, unless `is_strict`. */
static bool is_dense(const pass_builder *self, int axis, int64_t elements, bool is_strict) {
    const emitter *emit = &self->emitter;
    for (int f = 0; f < emit->pipeline->funcs.count; f++) {
        const tpi_func_buffer *buffer = used_buffer(self, f);
        if (!buffer || (!is_strict && !is_stored_here(emit, f))) continue;
        const bool is_vector =
            self->channels > 1 ? buffer->has_channels : buffer->strides[axis] != 0;
        if (buffer->strides[axis] !=
            (is_vector ? tpi_mul_saturated(elements, tpi_func_bytes(&emit->funcs[f])) : 0))
            return false;
    }
    return true;
}

/* Whether, in each buffer, `axis` goes on where that many places of an inner one end. */
static bool continues(const pass_builder *self, int axis, int inner, int64_t places) {
    for (int f = 0; f < self->emitter.pipeline->funcs.count; f++) {
        const tpi_func_buffer *buffer = used_buffer(self, f);
        if (buffer && buffer->strides[axis] != tpi_mul_saturated(buffer->strides[inner], places))
            return false;
    }
    return true;
}

static bool is_near(const pass_builder *self, int axis) {
    for (int f = 0; f < self->emitter.pipeline->funcs.count; f++) {
        const tpi_func_buffer *buffer = used_buffer(self, f);
        if (buffer && (buffer->strides[axis] < 0 || buffer->strides[axis] > TPI_MAX_PITCH / 4))
            return false;
    }
    return true;
}

/* Gives the next axis outward that has several steps in some call, or TPI_NO_AXIS. */
static int next_axis(const pass_builder *self, int inner) {
    const tpi_pipeline *pipeline = self->emitter.pipeline;
    for (int axis = TPI_H; axis >= TPI_N && inner != TPI_NO_AXIS; axis--) {
        const bool is_free =
            axis < inner && axis < pipeline->unrolled_axis && axis >= pipeline->band_axis;
        if (is_free && self->region->extents[axis] > 1 && !(axis == TPI_C && pipeline->is_nspc))
            return axis;
    }
    return TPI_NO_AXIS;
}

/* Gives the places that a call usually has along an axis. */
static int64_t length_along(const pass_builder *self, int axis) {
    const tpi_pipeline *pipeline = self->emitter.pipeline;
    const int64_t length = tpi_is_common(pipeline, axis) ? tpi_box_extent(&self->common, axis)
                                                         : self->region->extents[axis];
    if (axis != pipeline->band_axis) return length;
    return tpi_min(length, tpi_mul_saturated(pipeline->band, self->region->rates[axis]));
}

/* ---- Passes ---- */

static tp_status begin_pass(pass_builder *self, tpi_row_part part, int64_t phase, int64_t steps) {
    tpi_pipeline *pipeline = self->emitter.pipeline;
    tpi_pass *passes = tpi_make_room(pipeline->passes, pipeline->pass_count,
                                     &pipeline->pass_capacity, sizeof *passes);
    if (!passes) return TP_OUT_OF_MEMORY;
    pipeline->passes = passes;
    tpi_pass *pass = self->emitter.pass = &pipeline->passes[pipeline->pass_count++];
    *pass = (tpi_pass){.part = part,
                       .fixed_steps = steps,
                       .columns_per_step = 1,
                       .inner_begin = self->inner_begin,
                       .inner_end = self->inner_end};
    memcpy(pass->periods, self->region->periods, sizeof pass->periods);
    memcpy(pass->phases, self->phases, sizeof pass->phases);
    pass->phases[TPI_W] = phase;
    self->emitter.cursor_capacity = 0, self->emitter.has_edge = false;
    return TP_OK;
}

static void set_axes(pass_builder *self, unsigned column_axes, int row_axis) {
    const tpi_pipeline *pipeline = self->emitter.pipeline;
    tpi_pass *pass = self->emitter.pass;
    self->emitter.column_axis = column_axes ? 31 - __builtin_clz(column_axes) : TPI_NO_AXIS;
    pass->column_axes = column_axes;
    pass->row_axis = row_axis, pass->plane_axis = next_axis(self, row_axis);
    pass->aimed_axes = 1U << pass->row_axis | 1U << pass->plane_axis;
    pass->spanned_axes = column_axes | pass->aimed_axes | (unsigned)pipeline->is_nspc << TPI_C |
                         ~0U << tpi_clamp(pipeline->unrolled_axis, TPI_D, TPI_W);
}

/* Gathers what a run needs to aim the finished programs' cursors. */
static void list_walked_axes(const pass_builder *self, tpi_pass *pass) {
    const tpi_pipeline *pipeline = self->emitter.pipeline;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        bool takes_calls = !(pass->spanned_axes >> axis & 1);
        for (int c = 0; c < pass->cursor_count; c++) {
            const tpi_axis_rule *rule = &pass->cursors[c].along[axis];
            takes_calls |= rule->redirection != TPI_NEVER_OUTSIDE;
            pass->aimed_axes |= (unsigned)(rule->redirection || rule->offset) << axis;
        }
        if (axis == pipeline->band_axis ||
            (axis > pipeline->band_axis && takes_calls && self->region->extents[axis] > 1))
            pass->walked_axes[pass->walked_count++] = axis;
    }
}

/* The box is for one column. An iteration takes `width` of those along the columns' axis, and a
 * call has at least `least`. */
static tp_status finish_pass(pass_builder *self, tpi_box box, int64_t width, int64_t least) {
    emitter *emit = &self->emitter;
    tpi_pass *pass = emit->pass;
    tpi_box wide = box;
    if (!self->loops_channels && width > 1) wide.end[emit->column_axis] *= width;
    TPI_TRY(tpi_emit_program(emit, &wide, (int)width, &pass->program));
    pass->narrow_program = pass->program;
    if (least < width) TPI_TRY(tpi_emit_program(emit, &box, 1, &pass->narrow_program));
    list_walked_axes(self, pass);
    return TP_OK;
}

/* Gives a box with these places of a row, and all places of the other unrolled axes. */
static tpi_box box_of_places(const pass_builder *self, int64_t begin, int64_t end) {
    tpi_box box = {{0, 0, 0, 0, begin}, {1, 1, 1, 1, end}};
    for (int axis = self->emitter.pipeline->unrolled_axis; axis < TPI_W; axis++)
        box.end[axis] = self->common.end[axis];
    return box;
}

/* ---- Columns of elements ---- */

/* A tap is a constant distance along the columns only if its axis is their outermost. Gives the
 * axes of the columns, or 0 if the loop's buffers do not allow any. */
static unsigned element_axes(const pass_builder *self, int64_t *least, int64_t *usual) {
    const tpi_pipeline *pipeline = self->emitter.pipeline;
    const unsigned unrolled = ~0U << pipeline->unrolled_axis;
    const bool has_one_place = self->region->extents[TPI_W] == 1 && !(self->tap_axes >> TPI_W & 1);
    const int first = has_one_place ? next_axis(self, TPI_W) : TPI_W;
    if (self->tap_axes & unrolled || pipeline->unrolled_axis < TPI_W || first == TPI_NO_AXIS ||
        self->inner_begin > self->common.begin[TPI_W] ||
        self->inner_end < self->common.end[TPI_W] ||
        (pipeline->is_nspc && !tpi_is_common(pipeline, TPI_C)) || self->strided_axes >> first & 1 ||
        !is_dense(self, first, self->channels, true))
        return 0;
    unsigned axes = 0;
    int64_t places = 1;
    for (int axis = first;;) {
        const bool is_common = tpi_is_common(pipeline, axis) && axis != pipeline->band_axis;
        const bool is_even = is_common && (axis == TPI_W || !(self->tap_axes >> axis & 1));
        axes |= 1U << axis;
        *least = tpi_mul_saturated(places, self->channels);
        places = tpi_mul_saturated(places, length_along(self, axis));
        *usual = tpi_mul_saturated(places, self->channels);
        if (is_even) *least = *usual;
        const int outer = next_axis(self, axis);
        if (!is_even || self->tap_axes >> axis & 1 || outer == TPI_NO_AXIS ||
            self->strided_axes >> outer & 1 || !continues(self, outer, first, places))
            return axes;
        axis = outer;
    }
}

static tp_status add_elements(pass_builder *self, unsigned axes, int64_t least, int64_t usual) {
    emitter *emit = &self->emitter;
    emit->pixel = 1, emit->scale = self->channels;
    TPI_TRY(begin_pass(self, TPI_WHOLE_PERIODS, 0, 0));
    emit->pass->columns_per_step = self->channels;
    set_axes(self, axes, next_axis(self, __builtin_ctz(axes)));
    return finish_pass(self, box_of_places(self, 0, 1), tpi_min(usual, emit->lanes), least);
}

/* ---- Columns of channels, places or rows ---- */

static double vectors_of(const pass_builder *self, int64_t places) {
    const emitter *emit = &self->emitter;
    return emit->is_by_pixels ? (double)places * (double)tpi_ceil_div(emit->pixel, emit->lanes)
                              : ceil((double)places * emit->pixel / emit->lanes);
}

/* Gives how many rows or planes, of that many places each, fill an iteration's vectors best. */
static int64_t rows_at_once(const pass_builder *self, int axis, int64_t places) {
    const emitter *emit = &self->emitter;
    if (emit->is_by_pixels || self->region->periods[axis] > 1 ||
        !is_dense(self, axis, places * emit->pixel, false) ||
        (self->strided_axes >> axis & 1 && places * emit->pixel * MIN_STRIDED_ROWS > emit->lanes))
        return 1;
    /* Borders take about two rows from the calls between them. */
    const int64_t length = length_along(self, axis) - (self->tap_axes >> axis & 1 ? 2 : 0);
    int64_t best = 1;
    double least = INFINITY;
    for (int64_t rows = 1; rows <= tpi_min(length, emit->lanes); rows++) {
        const double vectors = vectors_of(self, rows * places);
        if (rows > 1 && vectors * self->instructions > MAX_BODY_INSTRUCTIONS) break;
        /* A longer program must be clearly better, since calls with fewer rows cannot use it. */
        const double cost = (double)tpi_ceil_div(length, rows) * vectors * (1 + vectors / 64);
        if (cost < least * 0.85) least = cost, best = rows;
    }
    return best;
}

/* The pass has one step along W. Its columns run along the next axis, so that the steps from row to
 * row are constants of the program. Steps that came from memory would hold up the next row's loads.
 */
static tp_status finish_one_step(pass_builder *self, int64_t begin, int64_t end) {
    const tpi_box box = box_of_places(self, begin, end);
    const int next = next_axis(self, TPI_W);
    if (self->loops_channels) {
        set_axes(self, 1U << TPI_C, next);
        return finish_pass(self, box, self->emitter.pixel, self->emitter.pixel);
    }
    if (next == TPI_NO_AXIS || !is_near(self, next)) {
        set_axes(self, 0, next);
        return finish_pass(self, box, 1, 1);
    }
    int64_t places = 1;
    for (int axis = TPI_D; axis < TPI_AXES; axis++) places *= tpi_box_extent(&box, axis);
    set_axes(self, 1U << next, next_axis(self, next));
    return finish_pass(self, box, rows_at_once(self, next, places), 1);
}

static tp_status add_edge(pass_builder *self, int64_t begin, int64_t end) {
    if (begin >= end) return TP_OK;
    const int64_t before = begin % self->region->periods[TPI_W];
    TPI_TRY(begin_pass(self, TPI_FIXED_STEPS, begin, 1));
    self->emitter.has_edge = true;
    return finish_one_step(self, before, before + end - begin);
}

/* An iteration takes that many places, which are whole periods. A call has at least `least`. */
static tp_status finish_middle(pass_builder *self, int64_t places, int64_t least) {
    const int64_t period = self->region->periods[TPI_W];
    if (self->loops_channels) {
        self->emitter.pass->periods[TPI_W] = places;
        set_axes(self, 1U << TPI_C, TPI_W);
        return finish_pass(self, box_of_places(self, 0, places), self->emitter.pixel,
                           self->emitter.pixel);
    }
    set_axes(self, 1U << TPI_W, next_axis(self, TPI_W));
    return finish_pass(self, box_of_places(self, 0, period), places / period, least / period);
}

/* Gives the fewest places whose vectors are nearly full in each phase. */
static int64_t vector_period(const pass_builder *self) {
    const emitter *emit = &self->emitter;
    const int64_t common = tpi_gcd(emit->pixel, emit->lanes);
    const int64_t places = emit->is_by_pixels ? 1
                           : emit->pixel / common <= TPI_MAX_PIXEL_VECTORS
                               ? emit->lanes / common
                               : (TPI_MAX_PIXEL_VECTORS - 1) * emit->lanes / emit->pixel;
    return tpi_max(places, 1) * self->region->periods[TPI_W];
}

/* Gives the places of an iteration in the middle of a row, where that has this length. It is long
 * enough that its halo hardly shows, as far as its instructions allow. */
static int64_t places_at_once(const pass_builder *self, int64_t length) {
    const int64_t unit = vector_period(self), period = self->region->periods[TPI_W];
    const double wanted = PLACES_PER_HALO * (double)tpi_ceil_div(self->halo, unit);
    double allowed = MAX_BODY_INSTRUCTIONS / (vectors_of(self, unit) * self->instructions);
    if (self->loops_channels)
        allowed = fmin(allowed, tpi_max_parallel_loads(self->emitter.pipeline) /
                                    (self->loads * (double)unit));
    const int64_t most = unit * (int64_t)fmax(fmin(wanted, allowed), 1);
    const int64_t even = tpi_round_up(tpi_ceil_div(length, tpi_ceil_div(length, most)), unit);
    return tpi_max(tpi_min(even, length - length % period), period);
}

/* A tile may end anywhere, so each place of an edge or of a broken period has a pass. */
static tp_status add_cut_rows(pass_builder *self) {
    const int64_t period = self->region->periods[TPI_W], dim = self->common.end[TPI_W];
    self->inner_begin = tpi_min(self->inner_begin, dim);
    self->inner_end = tpi_clamp(self->inner_end, self->inner_begin, dim);
    for (int64_t place = 0; place < self->inner_begin; place++)
        TPI_TRY(add_edge(self, place, place + 1));
    for (int64_t place = self->inner_end; place < dim; place++)
        TPI_TRY(add_edge(self, place, place + 1));
    if (self->inner_begin == self->inner_end) return TP_OK;
    TPI_TRY(begin_pass(self, TPI_WHOLE_PERIODS, 0, 0));
    TPI_TRY(finish_middle(
        self, self->loops_channels ? period : places_at_once(self, length_along(self, TPI_W)),
        period));
    for (int64_t phase = 0; period > 1 && phase < period; phase++) {
        TPI_TRY(begin_pass(self, TPI_FIRST_PERIOD, phase, 0));
        TPI_TRY(finish_one_step(self, phase, phase + 1));
        TPI_TRY(begin_pass(self, TPI_LAST_PERIOD, phase, 0));
        tpi_pass *last = self->emitter.pass;
        *last = last[-1];
        last->part = TPI_LAST_PERIOD;
    }
    return TP_OK;
}

static bool is_short_row(const pass_builder *self, int64_t length) {
    const tpi_pipeline *pipeline = self->emitter.pipeline;
    if (pipeline->unrolled_axis < TPI_W || length < 2 * vector_period(self)) return true;
    if (pipeline->unrolled_axis != TPI_W || !(self->tap_axes >> TPI_W & 1)) return false;
    const double vectors = vectors_of(self, length);
    if (self->loops_channels &&
        (self->halo <= 0 || self->loads * (double)length > tpi_max_parallel_loads(pipeline)))
        return false;
    return vectors <= TPI_MAX_ROW_VECTORS &&
           vectors * self->instructions <= TPI_MAX_WHOLE_INSTRUCTIONS;
}

/* The edges fill their vectors, which also keeps the middle aligned. */
static tp_status add_rows(pass_builder *self) {
    const int64_t begin = self->common.begin[TPI_W], end = self->common.end[TPI_W];
    const int64_t period = self->region->periods[TPI_W], unit = vector_period(self);
    const int64_t first = self->inner_begin > begin ? tpi_round_up(self->inner_begin, unit)
                                                    : tpi_round_up(begin, period);
    int64_t last = tpi_min(self->inner_end, end);
    if (last < end) last = tpi_min(last, end - unit);
    last = tpi_floor_div(last, period) * period;
    if (last - first < unit || is_short_row(self, end - begin)) return add_edge(self, begin, end);
    const int64_t places = places_at_once(self, last - first);
    const int64_t step = self->loops_channels ? places : period, steps = (last - first) / step;
    TPI_TRY(begin_pass(self, TPI_FIXED_STEPS, first, steps));
    TPI_TRY(finish_middle(self, places, places));
    TPI_TRY(add_edge(self, begin, first));
    return add_edge(self, first + steps * step, end);
}

/* Whether the widest of the loop's elements in memory are half a lane. Bytes alone gain nothing. */
static bool has_half_lanes(const pass_builder *self) {
    const emitter *emit = &self->emitter;
    int64_t size = 0;
    for (int f = 0; f < emit->pipeline->funcs.count; f++) {
        const tpi_func_buffer *buffer = used_buffer(self, f);
        const tpi_func *func = &emit->funcs[f];
        if (!buffer || !(buffer->has_channels || is_stored_here(emit, f))) continue;
        const bool converts = func->type == TP_F16 && emit->ir.features.has_f16;
        size = tpi_max(size, converts || !buffer->has_channels ? 4 : tpi_func_bytes(func));
    }
    return emit->lane_bytes == 4 && size == 2;
}

static void choose_pixel(pass_builder *self) {
    emitter *emit = &self->emitter;
    const tpi_pipeline *pipeline = emit->pipeline;
    /* Uncached memory is best met in its own order, even if that spills some registers. */
    bool is_nontemporal = false;
    for (int f = 0; f < pipeline->funcs.count; f++)
        is_nontemporal |=
            emit->funcs[f].kind == TPI_FUNC_OUTPUT && emit->funcs[f].memory.is_nontemporal;
    self->loops_channels =
        pipeline->is_nspc &&
        (!tpi_is_common(pipeline, TPI_C) ||
         self->channels > (is_nontemporal ? 2 : 1) * TPI_MAX_PIXEL_VECTORS * emit->lanes ||
         (self->region->extents[TPI_W] > 1 && !is_near(self, TPI_W)));
    const bool has_pairs = self->loops_channels ? self->channels >= 2 * emit->lanes
                                                : self->channels % (2 * emit->lanes) == 0;
    emit->packing = has_pairs && has_half_lanes(self) ? 2 : 1;
    /* A loop over channels takes up to a cache line at a time, which every tile has. */
    const bool takes_pairs =
        emit->packing > 1 || (has_pairs && emit->ir.features.vector_bytes < TPI_CACHE_LINE);
    const int at_once = takes_pairs ? 2 * emit->lanes : emit->lanes;
    emit->pixel = (int)(self->loops_channels ? tpi_min(self->channels, at_once) : self->channels);
    emit->scale = 1;
    const double fill = (double)emit->pixel / (double)tpi_round_up(emit->pixel, emit->lanes);
    const int bytes = emit->pixel * emit->lane_bytes;
    /* Shuffles of less than 32 bits take several instructions. */
    emit->is_by_pixels = self->loops_channels || fill >= min_fill ||
                         (bytes % 4 != 0 && bytes >= 16) ||
                         (emit->pixel > 1 && self->region->extents[TPI_W] > 1 &&
                          !is_dense(self, TPI_W, emit->pixel, false));
}

static tp_status add_phase(pass_builder *self) {
    int64_t least = 0, usual = 0;
    const unsigned axes = element_axes(self, &least, &usual);
    self->loops_channels = self->emitter.is_by_pixels = false;
    self->emitter.packing = 1;
    if (axes &&
        (usual >= self->emitter.lanes || next_axis(self, __builtin_ctz(axes)) == TPI_NO_AXIS))
        return add_elements(self, axes, least, usual);
    choose_pixel(self);
    return (tpi_is_common(self->emitter.pipeline, TPI_W) ? add_rows : add_cut_rows)(self);
}

tp_status tpi_form_passes(tpi_pipeline *pipeline, int loop) {
    tpi_region *region = &pipeline->regions[loop];
    pass_builder self = {{pipeline, pipeline->funcs.at, loop,
                          .ir = {.features = tpi_ir_features_of(pipeline->options.target)}},
                         region,
                         .inner_end = INT64_MAX};
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t dim = tpi_region_func(pipeline, loop)->dims[axis];
        self.common.begin[axis] = dim == 1 ? 0 : tpi_clamp(region->common.begin[axis], 0, dim);
        self.common.end[axis] = dim == 1 ? 1 : tpi_clamp(region->common.end[axis], 0, dim);
    }
    if (tpi_box_is_empty(&region->common) || tpi_box_is_empty(&self.common)) return TP_OK;
    survey(&self);
    self.emitter.lanes = self.emitter.ir.features.vector_bytes / self.emitter.lane_bytes;
    self.channels = pipeline->is_nspc ? length_along(&self, TPI_C) : pipeline->block;
    region->first_pass = pipeline->pass_count;
    const int64_t depths = has_cursor_taps(&self.emitter, TPI_D) ? region->periods[TPI_D] : 1;
    const int64_t heights = has_cursor_taps(&self.emitter, TPI_H) ? region->periods[TPI_H] : 1;
    tp_status status = TP_OK;
    for (int64_t phase = 0; phase < depths * heights && status == TP_OK; phase++) {
        self.phases[TPI_D] = phase / heights, self.phases[TPI_H] = phase % heights;
        status = add_phase(&self);
    }
    region->pass_count = pipeline->pass_count - region->first_pass;
    tpi_free(self.emitter.frames);
    return status;
}
