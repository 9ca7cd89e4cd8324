/* Small, evenly spaced windows: stages a band of values, with zeros for the windows that do not
 * exist, then sums each result's terms in a register and stores it once. */
#include <math.h>
#include <string.h>

#include "src/kernels/backward/band.h"
#include "src/kernels/backward/descend.h"
#include "src/kernels/backward/sweep.h"
#include "src/kernels/backward/terms.h"

enum { MOST_TAPS = 1 << 10, LONG_ROW = 1 << 7, DETOUR_BYTES = 1 << 17, SWEEP_CYCLES = 100 };

typedef struct {
    int64_t terms, starts, divisors, detour, values, bytes;
} layout;

typedef struct {
    const tpi_backward_job *job;
    tpi_band band;
    tpi_terms terms;
    tpi_slices slices;
    tpi_divisors divisors;
    tpi_cells values;
    const tpi_descender *descender;
    tpi_descent descent;
    char *detour;
    tpi_lookahead ahead;
    int64_t fetch_step;
    tpi_item item;
    int64_t depth, lanes; /* that the slices and the terms are for */
    tpi_area dirty;       /* the staged values outside it are zero */
} gatherer;

static const tpi_area everything = {0, INT64_MAX, 0, INT64_MAX};

static bool can_gather(const tpi_backward_request *request) {
    const tpi_pool_op *op = request->op;
    if (request->unpool || request->result == TP_S32 || op->window.taps > MOST_TAPS) return false;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &op->window.axes[i];
        if (axis->adaptive || tpi_max(axis->kernel, axis->stride) > TPI_MOST_GATHERED) return false;
        if (tpi_tap_unit(op, i) > INT32_MAX / TPI_SPATIAL / TPI_MOST_GATHERED) return false;
    }
    const int64_t additions =
        tpi_max_rows(op->window.axes) + tpi_max_terms(&op->window.axes[TPI_WIDTH]) - 2;
    return additions <= TPI_MAX_ADDITIONS && tpi_band_fits(request);
}

/* The vectors that a row of results takes. */
static double row_vectors(const tpi_axis *width, tpi_item item, int64_t lanes, int64_t vector) {
    const int64_t step = width->stride * lanes;
    if (item == TPI_ITEM_NARROW) return tpi_vectors(width->in * lanes, vector / step * step);
    if (item == TPI_ITEM_ZIP || width->stride == 1) return tpi_vectors(width->in * lanes, vector);
    return (double)width->in * tpi_vectors(lanes, vector);
}

/* For one term of one vector. Along the width, overlapping windows straddle cache lines. */
static double term_cycles(const tpi_backward_kernel *kernel, int64_t lanes, bool lone) {
    const tpi_axis *width = &kernel->request.op->window.axes[TPI_WIDTH];
    const bool max = kernel->request.op->kind == TP_POOL_MAX;
    const tpi_descender *descender = tpi_descender_for(kernel);
    if (descender) return !max ? 0.15 : descender->in_place ? 0.6 : 1;
    if (lanes > 1) return max ? 2.5 : 1.2;
    if (lone) return 0.5;
    if (max) return width->kernel > width->stride ? 2.3 : 1.5;
    return width->kernel > width->stride ? 0.85 : 0.7;
}

/* For one depth of one group. A narrow sweep has another for the end of its rows. */
static double sweeps_of(const tpi_backward_kernel *kernel, tpi_item item) {
    const tpi_backward_request *request = &kernel->request;
    const tpi_axis *height = &request->op->window.axes[TPI_HEIGHT], *width = height + 1;
    const int64_t extents[] = {1, tpi_max(request->channels, 1), 1, height->in, width->in};
    const tpi_band band =
        tpi_band_for(request, extents, tpi_most_halo(height), tpi_most_halo(width));
    const int64_t across = item == TPI_ITEM_NARROW ? 2 : width->stride;
    return tpi_vectors(height->in, band.rows * height->stride) / (double)band.groups *
           (tpi_descender_for(kernel) ? 1 : (double)(height->stride * across));
}

static double cycles(const tpi_backward_kernel *kernel, int64_t lanes, int64_t vector) {
    const tpi_backward_request *request = &kernel->request;
    if (!can_gather(request)) return INFINITY;
    const tpi_axis *axes = request->op->window.axes, *width = &axes[TPI_WIDTH];
    const tpi_item item = tpi_item_for(width, lanes, true, vector);
    const bool max = request->op->kind == TP_POOL_MAX, narrow = item == TPI_ITEM_NARROW;
    double terms = narrow ? tpi_vectors(width->kernel, width->stride)
                          : (double)width->kernel / (double)width->stride;
    double staged = (max ? 3 : 2) * tpi_vectors(width->in * lanes, width->stride * vector);
    for (int i = 0; i < TPI_WIDTH; i++) terms *= (double)axes[i].kernel / (double)axes[i].stride;
    staged *=
        (double)axes[TPI_DEPTH].kernel / (double)(axes[TPI_DEPTH].stride * axes[TPI_HEIGHT].stride);
    const double each = terms * term_cycles(kernel, lanes, terms <= 1) * (narrow ? 2 : 1);
    const double row = row_vectors(width, item, lanes, vector) * (each + (lanes > 1 ? 3 : 1.5));
    return (double)axes[TPI_DEPTH].in *
           ((double)axes[TPI_HEIGHT].in * ((row + staged) * tpi_vector_cost(vector) + 3) +
            sweeps_of(kernel, item) * SWEEP_CYCLES);
}

static layout layout_for(const tpi_pool_op *op, const int64_t extents[TPI_AXES], int64_t cells,
                         bool detour) {
    const tpi_axis *axes = op->window.axes;
    const bool max = op->kind == TP_POOL_MAX;
    layout at = {0};
    at.terms = tpi_reserve(&at.bytes, op->window.taps, sizeof(tpi_term));
    at.starts = tpi_reserve(&at.bytes, axes[TPI_HEIGHT].stride * axes[TPI_WIDTH].stride + 1,
                            sizeof(int32_t));
    at.divisors = tpi_reserve(&at.bytes, max ? 0 : tpi_divisor_bytes(&op->window, extents), 1);
    at.detour = tpi_reserve(&at.bytes, detour ? DETOUR_BYTES : 0, 1);
    at.values = tpi_reserve(&at.bytes, cells, sizeof(float));
    return at;
}

static int64_t workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst) {
    const tpi_backward_request *request = &kernel->request;
    const tpi_axis *axes = request->op->window.axes;
    const bool max = request->op->kind == TP_POOL_MAX;
    const int64_t cells = at_worst
                              ? tpi_band_most_cells(request, extents)
                              : tpi_band_for(request, extents, tpi_most_halo(&axes[TPI_HEIGHT]),
                                             tpi_most_halo(&axes[TPI_WIDTH]))
                                    .cells;
    return layout_for(request->op, extents, cells + max * (at_worst ? TPI_TO_INDICES : cells),
                      at_worst)
        .bytes;
}

static bool holds(const tpi_area *a, const tpi_area *b) {
    return a->top <= b->top && a->bottom >= b->bottom && a->left <= b->left && a->right >= b->right;
}

static void clear(float *begin, const float *end) {
    memset(begin, 0, (size_t)(end - begin) * sizeof *begin);
}

/* Short rows are not worth stepping over. */
static void clear_margins(const gatherer *g, const tpi_area *real) {
    const tpi_band *band = &g->band;
    const int64_t length = real->right > real->left ? (real->right - real->left) * g->lanes : 0;
    float *const end = g->values.data + band->cells, *margin = g->values.data;
    for (float *group = margin; length >= LONG_ROW && group != end; group += band->group) {
        for (int64_t y = real->top; y < real->bottom; y++) {
            float *row = group + y * band->row + real->left * g->lanes;
            clear(margin, row);
            margin = row + length;
        }
    }
    clear(margin, end);
}

/* Sees that what a band needs beyond its real values is zero. Most bands find it so. */
static void clear_around(gatherer *g, const tpi_area *real, const tpi_area *needed) {
    tpi_area *dirty = &g->dirty;
    if (holds(real, needed)) {
        *dirty = (tpi_area){0, tpi_max(dirty->bottom, real->bottom), 0,
                            tpi_max(dirty->right, real->right)};
        return;
    }
    if (!holds(real, dirty)) clear_margins(g, real);
    *dirty = *real;
}

/* The band's results begin at step (y, x) of the box. */
static void find_band(gatherer *g, const tpi_box *channels, int64_t y, int64_t x,
                      const tpi_area *needed) {
    const tpi_backward_job *job = g->job;
    const tpi_box *outputs = &job->outputs;
    const int64_t top = g->terms.height.first + y, left = g->terms.width.first + x;
    const tpi_area real = {tpi_max(outputs->begin[TPI_H] - top, 0),
                           tpi_min(outputs->end[TPI_H] - top, needed->bottom),
                           tpi_max(outputs->begin[TPI_W] - left, 0),
                           tpi_min(outputs->end[TPI_W] - left, needed->right)};
    const bool in_place = g->descender && g->descender->in_place;
    g->descent.in_place.real = real;
    if (!in_place) clear_around(g, &real, needed);
    if (real.top >= real.bottom || real.left >= real.right) return;
    tpi_box part = {
        {channels->begin[TPI_N], channels->begin[TPI_C], 0, top + real.top, left + real.left},
        {channels->end[TPI_N], channels->end[TPI_C], 0, top + real.bottom, left + real.right}};
    if (in_place) {
        part.begin[TPI_D] = g->slices.output[0];
        g->descent.in_place.values = tpi_unstaged_from(job->values, part.begin, &real);
        g->descent.in_place.indices = tpi_unstaged_from(job->indices, part.begin, &real);
        return;
    }
    tpi_cells to = g->values;
    to.data += real.top * to.row + real.left * g->lanes;
    for (int64_t s = 0; s < g->slices.count; s++, to.data += g->band.slice) {
        part.begin[TPI_D] = g->slices.output[s];
        if (job->indices) {
            const tpi_patch from = tpi_patch_of(job, job->values, &part);
            job->table->stage(&from, &to);
            tpi_stage_indices(job, &part, &(tpi_cells){to.data + TPI_TO_INDICES, to.group, to.row},
                              true);
        } else {
            tpi_stage_shares(job, &g->divisors, &part, &to);
        }
    }
}

static void prepare(gatherer *g, const tpi_box *part) {
    const tpi_backward_job *job = g->job;
    const tpi_backward_request *request = &job->kernel->request;
    const int64_t lanes = tpi_lanes_of(request->layout, tpi_box_extent(part, TPI_C));
    if (lanes == g->lanes && part->begin[TPI_D] == g->depth) return;
    if (lanes != g->lanes) g->dirty = everything;
    g->lanes = lanes;
    g->depth = part->begin[TPI_D];
    const tpi_axis *axes = job->op->window.axes;
    const bool dense =
        tpi_patch_of(job, job->result, part).pixel == lanes * tpi_type_bytes(request->result);
    g->item = tpi_item_for(&axes[TPI_WIDTH], lanes, dense, tpi_target_lanes(job->kernel->target));
    const int64_t stride = axes[TPI_WIDTH].stride;
    const int64_t sweeps =
        axes[TPI_HEIGHT].stride * (g->item == TPI_ITEM_NARROW ? stride : (stride + 1) / 2);
    const bool whole_pixels =
        lanes == tpi_lanes_of(request->layout, job->result->tensor.dims[TPI_C]);
    const bool fetches = (job->streams || g->descender) && whole_pixels;
    g->fetch_step = fetches && !tpi_box_is_empty(&job->outputs)
                        ? tpi_target_lanes(job->kernel->target) / (g->descender ? 1 : sweeps)
                        : 0;
    tpi_find_slices(&axes[TPI_DEPTH], g->depth, &g->slices);
    tpi_list_terms(&g->terms, &g->slices, g->item == TPI_ITEM_NARROW, g->band.slice, g->band.row,
                   lanes);
}

/* What follows a row of bands in memory is staged next, unless the band holds part of a pixel. */
static uintptr_t after_rows(const gatherer *g, const tpi_view *view, const tpi_box *part,
                            int64_t row) {
    const tpi_box *outputs = &g->job->outputs;
    const int64_t at[TPI_AXES] = {
        part->begin[TPI_N], part->begin[TPI_C], g->slices.output[0],
        tpi_clamp(row, outputs->begin[TPI_H] + 1, outputs->end[TPI_H]) - 1, outputs->begin[TPI_W]};
    const int64_t *strides = view->tensor.strides;
    return (uintptr_t)tpi_view_at(view, at) + (uintptr_t)strides[TPI_H] +
           (uintptr_t)(g->band.groups - 1) * (uintptr_t)strides[TPI_C];
}

static void aim_ahead(gatherer *g, const tpi_box *part, int64_t y) {
    const tpi_backward_job *job = g->job;
    const tpi_steps *height = &g->terms.height;
    const int64_t row = height->first + y + g->band.rows + height->halo;
    g->ahead = (tpi_lookahead){(uintptr_t)g->values.data, (uintptr_t)g->values.data, 0};
    if (!g->fetch_step) return;
    g->ahead.step = g->fetch_step;
    g->ahead.values = after_rows(g, job->values, part, row);
    if (job->indices) g->ahead.indices = after_rows(g, job->indices, part, row);
}

static tpi_patch packed_at(tpi_patch patch, char *data) {
    patch.data = data;
    patch.pixel = patch.lanes * tpi_type_bytes(patch.type);
    patch.row = patch.columns * patch.pixel;
    patch.group = patch.rows * patch.row;
    return patch;
}

/* The results after a band. After a plane's last, they skip the depths that no window holds. */
static uintptr_t next_results(const gatherer *g, const tpi_patch *band, bool last) {
    const tpi_axis *depth = &g->job->op->window.axes[TPI_DEPTH];
    const bool skips = last && depth->dilation == 1 && g->slices.tap[0] == depth->kernel - 1;
    return (uintptr_t)(band->data + (band->groups - 1) * band->group) +
           (uintptr_t)band->rows * (uintptr_t)band->row +
           (uintptr_t)(skips * (depth->stride - depth->kernel)) *
               (uintptr_t)g->job->result->tensor.strides[TPI_D];
}

/* Of results that should stream but make no whole cache lines, a sweep's take a detour through
 * scratch. A descent does better by fetching their lines ahead. */
static void sum_band(gatherer *g, const tpi_patch *result, bool last) {
    const tpi_backward_job *job = g->job;
    const bool streams = job->streams && tpi_sweep_can_stream(job, g->item, result);
    if (g->descender) {
        tpi_descent *descent = &g->descent;
        descent->result = *result, descent->values = g->values, descent->streams = streams;
        descent->ahead = g->ahead, descent->next = next_results(g, result, last);
        tpi_descend(g->descender, &g->terms, g->slices.tap[0], descent);
        g->ahead = descent->ahead;
        return;
    }
    const tpi_patch packed = packed_at(*result, g->detour);
    const bool detours = job->streams && !streams && packed.groups * packed.group <= DETOUR_BYTES;
    tpi_sweep_band(job, &g->terms, g->item, detours ? &packed : result, &g->values, &g->ahead,
                   streams);
    if (detours) job->table->stream(result, g->detour);
}

/* The part's first depth, which is `rows` by `columns` steps. */
static void gather_depth(gatherer *g, const tpi_box *part, int64_t rows, int64_t columns) {
    const tpi_steps *height = &g->terms.height, *width = &g->terms.width;
    const tpi_patch whole = tpi_patch_of(g->job, g->job->result, part);
    tpi_patch result = whole;
    prepare(g, part);
    if (!g->slices.count) {
        g->job->table->clear(&whole, g->job->streams);
        return;
    }
    for (int64_t y = 0; y < rows; y += g->band.rows) {
        aim_ahead(g, part, y);
        for (int64_t x = 0; x < columns; x += g->band.columns) {
            const tpi_area needed = {0, tpi_min(g->band.rows, rows - y) + height->halo, 0,
                                     tpi_min(g->band.columns, columns - x) + width->halo};
            find_band(g, part, y, x, &needed);
            const int64_t top = y * height->stride, left = x * width->stride;
            result.data = whole.data + top * whole.row + left * whole.pixel;
            result.rows = tpi_min(g->band.rows * height->stride, whole.rows - top);
            result.columns = tpi_min(g->band.columns * width->stride, whole.columns - left);
            sum_band(g, &result, y + g->band.rows >= rows);
        }
    }
}

static void run(const tpi_backward_job *job) {
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(&job->box, axis);
    gatherer g = {.job = job, .descender = tpi_descender_for(job->kernel)};
    tpi_terms_start(&g.terms, job);
    g.band = tpi_band_for(&job->kernel->request, extents, g.terms.height.halo, g.terms.width.halo);
    const layout at = layout_for(job->op, extents, g.band.cells, job->streams);
    g.detour = job->workspace + at.detour;
    g.terms.terms = (tpi_term *)(job->workspace + at.terms);
    g.terms.starts = (int32_t *)(job->workspace + at.starts);
    if (!job->indices) g.divisors = tpi_tabulate_divisors(job, job->workspace + at.divisors);
    g.values = (tpi_cells){(float *)(job->workspace + at.values), g.band.group, g.band.row};
    const int64_t rows = tpi_ceil_div(extents[TPI_H], g.terms.height.stride);
    const int64_t columns = tpi_ceil_div(extents[TPI_W], g.terms.width.stride);
    for (tpi_box part = {0}; tpi_next_channels(job, g.band.groups * g.band.lanes, &part);) {
        for (; part.begin[TPI_D] < part.end[TPI_D]; part.begin[TPI_D]++)
            gather_depth(&g, &part, rows, columns);
    }
}

const tpi_method tpi_gather_method = {
    cycles, workspace, run, {"gather across channels", "gather along width"}};
