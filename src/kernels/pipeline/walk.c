/* Decides how a loop's program goes through memory: along which axes, and how far in an iteration.
 */
#include <string.h>

#include "src/kernels/pipeline/emitter.h"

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
            tpi_mul_saturated(self->pixel, tpi_func_bytes(&self->funcs[at->func]));
        const int64_t stride = self->extents[axis] == 1 ? 0 : buffer->strides[axis];
        const bool is_strided = self->extents[axis] > 1 && stride_along_w(self, at->window) > 1;
        const bool is_vector = self->pixel == 1 ? stride != 0 : buffer->has_channels;
        const bool is_dense =
            !is_vector
                ? stride == 0
                : self->extents[axis] == 1 ||
                      (stride == dense &&
                       (!is_strided || (self->pixel == 1 &&
                                        tpi_stride_is_shuffled(stride_along_w(self, at->window)))));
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
    while (--axis >= TPI_N && axis >= pipeline->streaming_axis) {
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
        if (tpi_func_bytes(func) > 1) return false;
        if (func->kind != TPI_FUNC_MAP || !is_evaluated(self, self->instances[i].func)) continue;
        const bool is_copy = func->map.kind == TPI_MAP_CONVERT && tpi_type_is_integer(func->type) &&
                             self->funcs[func->arguments[0]].type == func->type;
        if (!is_copy && tpi_map_lane_bytes(&func->map) > 1) return false;
    }
    return true;
}

static bool has_only_short_sums(const emitter *self) {
    for (int i = 0; i < self->instance_count; i++) {
        const int f = self->instances[i].func;
        if (is_evaluated(self, f) && !tpi_is_short_sum(&self->funcs[f])) return false;
    }
    return true;
}

static int narrowest_lane_bytes(const emitter *self) {
    return works_on_bytes(self) ? 1 : has_only_short_sums(self) ? 2 : 4;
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

static bool has_window_along_row(const emitter *self) {
    for (int i = 0; i < self->instance_count; i++) {
        const int f = self->instances[i].func;
        if (tpi_is_window_along_row(&self->funcs[f]) && is_evaluated(self, f)) return true;
    }
    return false;
}

/* The columns run along the next axis, so that the steps from row to row are constants of the
 * program. Steps that came from memory would hold up the next row's loads. */
static void walk_by_rows(emitter *self) {
    tpi_row_loop *loop = self->loop;
    const int next = next_axis(self, TPI_W);
    bool are_near = next != TPI_NO_AXIS;
    for (int i = 0; i < self->instance_count; i++) {
        const tpi_func_buffer *buffer = buffer_of(self, self->instances[i].func);
        are_near &= !buffer || buffer->strides[next] <= TPI_MAX_UNROLLED_PITCH;
    }
    self->walk = BY_ROWS;
    self->column_axis = are_near ? next : TPI_NO_AXIS;
    loop->column_axes = 1U << self->column_axis, loop->columns_per_place = 1;
    loop->row_axis = are_near ? next_axis(self, next) : next;
}

static void walk_by_channels(emitter *self) {
    const bool is_nspc = self->pipeline->is_nspc;
    self->walk = BY_CHANNELS;
    self->loop->column_axes = is_nspc ? 1U << TPI_C : 0;
    self->loop->columns_per_place = is_nspc ? 1 : self->pipeline->block;
    self->loop->row_axis = next_axis(self, TPI_W);
}

static int walk_unrolled(emitter *self) {
    tpi_row_loop *loop = self->loop;
    self->lane_bytes = 4, self->lanes = self->ir.features.vector_bytes / 4;
    (self->pipeline->is_nspc || self->pipeline->block > 1 ? walk_by_channels : walk_by_rows)(self);
    loop->plane_axis = next_axis(self, loop->row_axis);
    loop->spanned_axes =
        1U << TPI_W | loop->column_axes | 1U << loop->row_axis | 1U << loop->plane_axis;
    return self->walk == BY_ROWS ? 1 : self->lanes;
}

/* Where rows have one place, a plain loop's columns may run along the next axis. */
static survey choose_column_axis(emitter *self) {
    const survey all = survey_along(self, TPI_W);
    const int outer = next_axis(self, TPI_W);
    if (!all.is_plain || self->extents[TPI_W] > 1 || outer == TPI_NO_AXIS) return all;
    const survey instead = survey_along(self, outer);
    if (!self->pipeline->is_nspc && !instead.are_dense) return all;
    self->column_axis = outer;
    return instead;
}

int tpi_choose_walk(emitter *self, const tpi_box *first) {
    const tpi_pipeline *pipeline = self->pipeline;
    /* A level may lie wholly in the first tile's padding, which then tells nothing of the others.
     */
    const bool is_unknown = tpi_box_is_empty(first);
    const bool pixels_vary = pipeline->is_nspc && (pipeline->options.is_cut[TPI_C] || is_unknown);
    tpi_box largest = {{0}, {0}};
    memcpy(largest.end, self->extents, sizeof largest.end);
    if (is_unknown) first = &largest;
    self->pixel = !pipeline->is_nspc ? pipeline->block
                  : pixels_vary      ? self->extents[TPI_C]
                                     : tpi_box_extent(first, TPI_C);
    self->column_axis = TPI_W;
    self->is_unrolled = pipeline->unrolls_rows && has_window_along_row(self);
    if (self->is_unrolled) return walk_unrolled(self);
    const survey all = choose_column_axis(self);
    self->lane_bytes = all.are_whole_vectors ? narrowest_lane_bytes(self) : 4;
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

void tpi_list_walked_axes(const emitter *self) {
    const tpi_pipeline *pipeline = self->pipeline;
    tpi_row_loop *loop = self->loop;
    unsigned bordered = 0;
    loop->cursor_count = pipeline->programs[self->index].cursor_count;
    loop->aimed_axes = 1U << loop->row_axis | 1U << loop->plane_axis;
    for (tpi_cursor_rule *rule = loop->cursors; rule != loop->cursors + loop->cursor_count;
         rule++) {
        const tpi_func_buffer *buffer = &pipeline->buffers[rule->buffer];
        memcpy(rule->pitches, buffer->strides, sizeof rule->pitches);
        rule->capacity = buffer->capacity;
        loop->aimed_axes |= 1U << rule->axis;
        if (rule->border) bordered |= 1U << rule->axis;
    }
    for (int axis = pipeline->streaming_axis; axis < TPI_AXES; axis++) {
        const bool takes_calls = bordered >> axis & 1 || !(loop->spanned_axes >> axis & 1);
        if (axis == pipeline->streaming_axis || (takes_calls && self->extents[axis] > 1))
            loop->walked_axes[loop->walked_count++] = axis;
    }
}
