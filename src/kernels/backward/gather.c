/* Small, evenly spaced windows: stages a band of values, with zeros for the windows that do not
 * exist, then sums each result's terms in a register and stores it once. */
#include <math.h>
#include <string.h>

#include "src/kernels/backward/band.h"
#include "src/kernels/backward/terms.h"

enum { MOST_TAPS = 1 << 10 };

typedef struct {
    int64_t terms, starts, divisors, values, indices, bytes;
} layout;

/* Rows and columns of a band. */
typedef struct {
    int64_t top, bottom, left, right;
} area;

typedef struct {
    const tpi_backward_job *job;
    tpi_band band;
    tpi_terms terms;
    tpi_slices slices;
    tpi_divisors divisors;
    tpi_gather call;
    void (*function)(const tpi_gather *gather);
    int64_t depth, lanes; /* that the slices and the terms are for */
    area dirty;           /* the staged values outside it are zero */
} gatherer;

static const area everything = {0, INT64_MAX, 0, INT64_MAX};

static bool can_gather(const tpi_backward_request *request) {
    const tpi_pool_op *op = request->op;
    if (request->unpool || request->result == TP_S32 || op->window.taps > MOST_TAPS) return false;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &op->window.axes[i];
        if (axis->adaptive || tpi_max(axis->kernel, axis->stride) > TPI_MOST_GATHERED) return false;
        if (tpi_tap_unit(op, i) > INT32_MAX / TPI_SPATIAL / TPI_MOST_GATHERED) return false;
    }
    return tpi_band_fits(&op->window);
}

static tpi_gather_loop loop_for(const tpi_axis *width, int64_t lanes, bool dense, int64_t vector) {
    if (!dense) return TPI_GATHER_PIXELS;
    if (width->stride == 1) return TPI_GATHER_FLAT;
    if (width->stride == 2 && lanes == 1) return TPI_GATHER_PAIRS;
    bool narrow = width->dilation == 1 && lanes <= vector / width->stride;
    return narrow ? TPI_GATHER_NARROW : TPI_GATHER_PIXELS;
}

/* The vectors that a row of results takes. */
static double row_vectors(const tpi_axis *width, tpi_gather_loop loop, int64_t lanes,
                          int64_t vector) {
    const int64_t step = width->stride * lanes;
    if (loop == TPI_GATHER_PIXELS) return (double)width->in * tpi_vectors(lanes, vector);
    return tpi_vectors(width->in * lanes,
                       loop == TPI_GATHER_NARROW ? vector / step * step : vector);
}

static double cycles(const tpi_backward_request *request, int64_t lanes, int64_t vector) {
    if (!can_gather(request)) return INFINITY;
    const tpi_axis *axes = request->op->window.axes, *width = &axes[TPI_WIDTH];
    const tpi_gather_loop loop = loop_for(width, lanes, true, vector);
    const bool max = request->op->kind == TP_POOL_MAX;
    double terms = 1,
           staged = (max ? 3 : 2) * tpi_vectors(width->in * lanes, width->stride * vector);
    for (int i = 0; i < TPI_WIDTH; i++) terms *= (double)axes[i].kernel / (double)axes[i].stride;
    terms *= loop == TPI_GATHER_NARROW ? 3 * tpi_vectors(width->kernel, width->stride)
                                       : (double)width->kernel / (double)width->stride;
    staged *=
        (double)axes[TPI_DEPTH].kernel / (double)(axes[TPI_DEPTH].stride * axes[TPI_HEIGHT].stride);
    const double row = row_vectors(width, loop, lanes, vector) * (terms * (max ? 1.2 : 0.7) + 1.5);
    return (double)(axes[TPI_DEPTH].in * axes[TPI_HEIGHT].in) * (row + staged + 6);
}

static layout layout_for(const tpi_pool_op *op, const int64_t extents[TPI_AXES], int64_t cells) {
    const tpi_axis *axes = op->window.axes;
    const bool max = op->kind == TP_POOL_MAX;
    layout at = {0};
    at.terms = tpi_reserve(&at.bytes, op->window.taps, sizeof(tpi_term));
    at.starts = tpi_reserve(&at.bytes, axes[TPI_HEIGHT].stride * axes[TPI_WIDTH].stride + 1,
                            sizeof(int32_t));
    at.divisors = tpi_reserve(&at.bytes, max ? 0 : tpi_divisor_bytes(&op->window, extents), 1);
    at.values = tpi_reserve(&at.bytes, cells, sizeof(float));
    at.indices = tpi_reserve(&at.bytes, max ? cells : 0, sizeof(float));
    return at;
}

static int64_t workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst) {
    const tpi_backward_request *request = &kernel->request;
    int64_t cells =
        at_worst ? tpi_band_most_cells(request, extents) : tpi_band_for(request, extents).cells;
    return layout_for(request->op, extents, cells).bytes;
}

static bool holds(const area *a, const area *b) {
    return a->top <= b->top && a->bottom >= b->bottom && a->left <= b->left && a->right >= b->right;
}

/* Sees that what a band needs beyond its real values is zero. Most bands find it so. */
static void clear_around(gatherer *g, const area *real, const area *needed) {
    area *dirty = &g->dirty;
    if (holds(real, needed)) {
        *dirty =
            (area){0, tpi_max(dirty->bottom, real->bottom), 0, tpi_max(dirty->right, real->right)};
        return;
    }
    if (!holds(real, dirty)) memset(g->call.values.data, 0, (size_t)g->band.cells * sizeof(float));
    *dirty = *real;
}

/* The band's results begin at step (y, x) of the box. */
static void stage_band(gatherer *g, const tpi_box *channels, int64_t y, int64_t x,
                       const area *needed) {
    const tpi_backward_job *job = g->job;
    const tpi_box *outputs = &job->outputs;
    const int64_t top = g->terms.height.first + y, left = g->terms.width.first + x;
    const area real = {tpi_max(outputs->begin[TPI_H] - top, 0),
                       tpi_min(outputs->end[TPI_H] - top, needed->bottom),
                       tpi_max(outputs->begin[TPI_W] - left, 0),
                       tpi_min(outputs->end[TPI_W] - left, needed->right)};
    clear_around(g, &real, needed);
    if (real.top >= real.bottom || real.left >= real.right) return;
    tpi_box part = {
        {channels->begin[TPI_N], channels->begin[TPI_C], 0, top + real.top, left + real.left},
        {channels->end[TPI_N], channels->end[TPI_C], 0, top + real.bottom, left + real.right}};
    tpi_cells to = g->call.values;
    to.data += real.top * to.row + real.left * g->lanes;
    for (int64_t s = 0; s < g->slices.count; s++, to.data += g->band.slice) {
        part.begin[TPI_D] = g->slices.output[s];
        if (job->indices) {
            const tpi_patch from = tpi_patch_of(job, job->values, &part);
            job->table->stage(&from, &to);
            tpi_stage_indices(job, &part,
                              &(tpi_cells){to.data + g->call.to_indices, to.group, to.row}, true);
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
    const tpi_gather_loop loop =
        loop_for(&axes[TPI_WIDTH], lanes, dense, tpi_target_lanes(job->kernel->target));
    g->function = job->table->gather[loop][job->indices != NULL][request->result - TP_F32];
    tpi_find_slices(&axes[TPI_DEPTH], g->depth, &g->slices);
    tpi_list_terms(&g->terms, &g->slices, loop == TPI_GATHER_NARROW, g->band.slice, g->band.row,
                   lanes);
}

/* The part's first depth, which is `rows` by `columns` steps. */
static void gather_depth(gatherer *g, const tpi_box *part, int64_t rows, int64_t columns) {
    const tpi_steps *height = &g->terms.height, *width = &g->terms.width;
    const tpi_patch whole = tpi_patch_of(g->job, g->job->result, part);
    tpi_patch *result = &g->call.result;
    prepare(g, part);
    *result = whole;
    for (int64_t y = 0; y < rows; y += g->band.rows) {
        for (int64_t x = 0; x < columns; x += g->band.columns) {
            const area needed = {0, tpi_min(g->band.rows, rows - y) + height->halo, 0,
                                 tpi_min(g->band.columns, columns - x) + width->halo};
            stage_band(g, part, y, x, &needed);
            const int64_t top = y * height->stride, left = x * width->stride;
            result->data = whole.data + top * whole.row + left * whole.pixel;
            result->rows = tpi_min(g->band.rows * height->stride, whole.rows - top);
            result->columns = tpi_min(g->band.columns * width->stride, whole.columns - left);
            g->function(&g->call);
        }
    }
}

static void run(const tpi_backward_job *job) {
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(&job->box, axis);
    gatherer g = {.job = job, .band = tpi_band_for(&job->kernel->request, extents)};
    const layout at = layout_for(job->op, extents, g.band.cells);
    tpi_terms_start(&g.terms, job);
    g.terms.terms = (tpi_term *)(job->workspace + at.terms);
    g.terms.starts = (int32_t *)(job->workspace + at.starts);
    if (!job->indices) g.divisors = tpi_tabulate_divisors(job, job->workspace + at.divisors);
    g.call =
        (tpi_gather){.values = {(float *)(job->workspace + at.values), g.band.group, g.band.row},
                     .to_indices = (at.indices - at.values) / (int64_t)sizeof(float),
                     .row_stride = g.terms.height.stride,
                     .stride = g.terms.width.stride,
                     .terms = g.terms.terms,
                     .starts = g.terms.starts,
                     .lane_cells = g.terms.lane_cells,
                     .lane_phases = g.terms.lane_phases,
                     .lane_numbers = g.terms.lane_numbers};
    const int64_t rows = tpi_ceil_div(extents[TPI_H], g.call.row_stride);
    const int64_t columns = tpi_ceil_div(extents[TPI_W], g.call.stride);
    for (tpi_box part = {0}; tpi_next_channels(job, g.band.groups * g.band.lanes, &part);) {
        for (; part.begin[TPI_D] < part.end[TPI_D]; part.begin[TPI_D]++)
            gather_depth(&g, &part, rows, columns);
    }
}

const tpi_method tpi_gather_method = {
    cycles, workspace, run, {"gather across channels", "gather along width"}};
