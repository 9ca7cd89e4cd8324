/* The commonest windows across channels, with nothing staged. */
#include <math.h>

#include "src/kernels/backward/band.h"
#include "src/kernels/backward/terms.h"

enum { LEAST_AHEAD = 2048 }; /* the elements to fetch ahead, where a row is shorter */

static const tpi_roller *roller_for(const tpi_backward_kernel *kernel) {
    const tpi_backward_request *request = &kernel->request;
    const tpi_pool_op *op = request->op;
    const tpi_axis *axes = op->window.axes, *width = &axes[TPI_WIDTH];
    if (op->format != TP_INDEX_WINDOW || request->unpool) return NULL;
    if (request->values != request->result || request->result == TP_S32) return NULL;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        if (axes[i].adaptive || axes[i].kernel > TPI_MOST_ROLLED) return NULL;
    }
    if (width->dilation != 1 || tpi_most_covers(&axes[TPI_DEPTH]) != 1 ||
        tpi_most_covers(&axes[TPI_HEIGHT]) != tpi_most_covers(width))
        return NULL;
    for (const tpi_roller *roller = kernel->table->rollers; roller->kernel; roller++) {
        if (roller->max == (op->kind == TP_POOL_MAX) && roller->kernel == width->kernel &&
            roller->stride == width->stride)
            return roller;
    }
    return NULL;
}

/* Disjoint windows leave the time to memory, which is slow in pieces of a cache line. */
static double cycles(const tpi_backward_kernel *kernel, int64_t lanes, int64_t vector) {
    const tpi_roller *roller = roller_for(kernel);
    if (lanes < vector || !roller) return INFINITY;
    const tpi_axis *axes = kernel->request.op->window.axes;
    const double side = (double)roller->kernel / roller->stride;
    const int64_t piece = lanes == vector ? roller->stride * vector : vector;
    const bool in_pieces = piece * tpi_type_bytes(kernel->request.result) < TPI_CACHE_LINE;
    const double reached = fmin((double)axes[TPI_DEPTH].kernel / (double)axes[TPI_DEPTH].stride, 1);
    const double terms = (roller->max ? side * side : side / 2) * reached * tpi_vector_cost(vector);
    const double memory = 2 * (double)vector / TPI_MAX_LANES + (in_pieces && side == 1 ? 1.5 : 0);
    return (double)(axes[TPI_DEPTH].in * axes[TPI_HEIGHT].in * axes[TPI_WIDTH].in) *
           tpi_vectors(lanes, vector) * (terms + memory);
}

static int64_t workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst) {
    (void)at_worst;
    const tpi_pool_op *op = kernel->request.op;
    const int64_t columns = tpi_axis_most_outputs(&op->window.axes[TPI_WIDTH], extents[TPI_W]);
    int64_t bytes = 0;
    tpi_reserve(&bytes, extents[TPI_H], sizeof(tpi_row_taps));
    tpi_reserve(&bytes, op->kind == TP_POOL_MAX ? 0 : columns, TPI_MOST_ROLLED * sizeof(float));
    return bytes;
}

static int32_t number_of(const tpi_pool_op *op, int64_t output, int64_t tap) {
    if (op->kind == TP_POOL_MAX) return (int32_t)(tap * op->window.axes[TPI_WIDTH].kernel);
    return (int32_t)tpi_pool_divisor(op, TPI_HEIGHT, output) - 1;
}

/* For every divisor that a row may have. */
static void find_scales(const tpi_backward_job *job, int64_t depth, float *scales) {
    const int64_t begin = job->outputs.begin[TPI_W], end = job->outputs.end[TPI_W];
    for (int64_t row = 1; row <= job->op->window.axes[TPI_HEIGHT].kernel; row++) {
        for (int64_t x = begin; x < end; x++) {
            const int64_t taps = row * tpi_pool_divisor(job->op, TPI_WIDTH, x);
            *scales++ = 1 / ((float)depth * (float)taps);
        }
    }
}

static void find_rows(const tpi_backward_job *job, tpi_row_taps *rows) {
    const tpi_axis *axes = job->op->window.axes;
    for (int64_t y = job->box.begin[TPI_H]; y < job->box.end[TPI_H]; y++, rows++) {
        tpi_slices windows;
        tpi_find_slices(&axes[TPI_HEIGHT], y, &windows);
        for (int i = 0; i < TPI_MOST_ROLLED; i++) {
            const bool real = i < windows.count;
            rows->row[i] = real ? windows.output[i] - job->outputs.begin[TPI_H] : 0;
            rows->number[i] =
                real ? number_of(job->op, windows.output[i], windows.tap[i]) : TPI_NO_TAP;
        }
    }
}

/* At the values for the part's first depth. Returns their depth, or -1 if there are none. */
static int64_t aim(const tpi_backward_job *job, const tpi_box *part, tpi_roll *roll) {
    const tpi_axis *axes = job->op->window.axes, *width = &axes[TPI_WIDTH];
    tpi_slices windows;
    tpi_find_slices(&axes[TPI_DEPTH], part->begin[TPI_D], &windows);
    roll->result = tpi_patch_of(job, job->result, part);
    roll->values = roll->indices = (tpi_patch){.data = job->workspace};
    roll->first = 0;
    if (!windows.count || tpi_box_is_empty(&job->outputs)) return -1;
    tpi_box from = job->outputs;
    for (int axis = TPI_N; axis < TPI_D; axis++) {
        from.begin[axis] = part->begin[axis];
        from.end[axis] = part->end[axis];
    }
    from.begin[TPI_D] = windows.output[0];
    roll->values = tpi_patch_of(job, job->values, &from);
    if (job->indices) roll->indices = tpi_patch_of(job, job->indices, &from);
    roll->number = (int32_t)(windows.tap[0] * axes[TPI_HEIGHT].kernel * width->kernel);
    roll->first = tpi_axis_origin(width, from.begin[TPI_W]) - part->begin[TPI_W];
    return from.begin[TPI_D];
}

/* A strip must write whole cache lines, or pairs of pixels that follow each other. */
static bool can_stream(const tpi_backward_job *job, const tpi_patch *result) {
    const int64_t size = tpi_type_bytes(result->type), pixel = result->lanes * size;
    const int64_t vector = tpi_target_lanes(job->kernel->target) * size;
    const bool pairs = result->pixel == vector && job->op->window.axes[TPI_WIDTH].stride == 2;
    const int64_t piece =
        pairs ? 2 * vector | result->columns * pixel : vector | pixel | result->pixel;
    return ((int64_t)(uintptr_t)result->data | result->row | piece) % TPI_CACHE_LINE == 0;
}

static void run(const tpi_backward_job *job) {
    const tpi_backward_request *request = &job->kernel->request;
    const tpi_roller *roller = roller_for(job->kernel);
    int64_t offset = 0, scaled_for = 0;
    tpi_reserve(&offset, tpi_box_extent(&job->box, TPI_H), sizeof(tpi_row_taps));
    float *scales = (float *)(job->workspace + offset);
    tpi_roll roll = {.rows = (tpi_row_taps *)job->workspace, .scales = scales};
    find_rows(job, (tpi_row_taps *)job->workspace);
    const int64_t lanes = tpi_lanes_of(request->layout, tpi_box_extent(&job->box, TPI_C));
    for (tpi_box part = {0}; tpi_next_channels(job, lanes, &part);) {
        for (; part.begin[TPI_D] < part.end[TPI_D]; part.begin[TPI_D]++) {
            const int64_t depth = aim(job, &part, &roll);
            if (!roller->max && depth >= 0 &&
                tpi_pool_divisor(job->op, TPI_DEPTH, depth) != scaled_for) {
                scaled_for = tpi_pool_divisor(job->op, TPI_DEPTH, depth);
                find_scales(job, scaled_for, scales);
            }
            roll.ahead = job->streams ? tpi_max(roll.values.row / tpi_type_bytes(request->values),
                                                LEAST_AHEAD)
                                      : 0;
            roll.streams = job->streams && can_stream(job, &roll.result);
            roller->by_type[request->result - TP_F32](&roll);
        }
    }
}

const tpi_method tpi_roll_method = {cycles, workspace, run, {"rolling across channels", NULL}};
