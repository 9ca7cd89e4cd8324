/* Floats across channels, with nothing staged. Only the width picks the code: the depth and the
 * height become a list of the rows of values that each row of results sums. */
#include <math.h>
#include <string.h>

#include "src/kernels/backward/band.h"
#include "src/kernels/backward/terms.h"

enum {
    LEAST_AHEAD = 2048, /* the elements to fetch ahead, where a row is shorter */
    MOST_ROWS = 64,     /* of a window, over all its depths */
    MOST_WIDTH = 1 << 10,
    SPAN_ELEMENTS = 1 << 13, /* of a row: longer ones are cut, so that strips share their pages */
    SCANNED_WINDOWS = 160,   /* so that a scan's sums stay in the first cache */
    LEAST_SPAN_KERNELS = 16
};

typedef struct {
    int64_t sources, counts, scales, lines, sums, bytes;
} layout;

typedef struct {
    tpi_backward_job job; /* of one span of columns */
    layout at;
    uint64_t scaled; /* a bit for each row of scales that is ready */
    tpi_roll roll;
} roller_run;

/* A lone window has any stride, and is fastest as one that abuts. */
static int64_t stride_of(const tpi_axis *width) {
    return width->out == 1 ? width->kernel : width->stride;
}

static bool can_roll(const tpi_backward_request *request) {
    const tpi_pool_op *op = request->op;
    const tpi_axis *axes = op->window.axes, *width = &axes[TPI_WIDTH];
    if (op->format != TP_INDEX_WINDOW || request->unpool) return false;
    if (request->values != request->result || request->result == TP_S32) return false;
    if (op->kind == TP_POOL_MAX && op->window.taps > UINT8_MAX) return false;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        if (axes[i].adaptive || tpi_max(axes[i].kernel, axes[i].stride) > MOST_WIDTH) return false;
    }
    return width->dilation == 1 && axes[TPI_DEPTH].kernel <= TPI_MOST_GATHERED &&
           axes[TPI_DEPTH].kernel * axes[TPI_HEIGHT].kernel <= MOST_ROWS;
}

static bool fits(const tpi_roller *roller, const tpi_axis *axes) {
    const int64_t kernel = axes[TPI_WIDTH].kernel, stride = stride_of(&axes[TPI_WIDTH]);
    if (roller->stride && roller->stride != stride) return false;
    if (roller->how == TPI_ROLL_LONE) return kernel == stride && tpi_max_rows(axes) == 1;
    if (roller->how == TPI_ROLL_SCAN) return kernel >= stride;
    return roller->max && !roller->stride ? kernel <= roller->kernel : kernel == roller->kernel;
}

/* A max adds each term to its result in turn. An average sums its rows first, and a scan moves to
 * f64 where its runs are long. */
static bool is_accurate(const tpi_roller *roller, const tpi_axis *axes) {
    const int64_t rows = tpi_max_rows(axes), columns = tpi_max_terms(&axes[TPI_WIDTH]);
    return (roller->max
                ? rows * columns - 1
                : rows + (roller->how == TPI_ROLL_SCAN ? 2 : columns - 2)) <= TPI_MAX_ADDITIONS;
}

static const tpi_roller *roller_for(const tpi_backward_kernel *kernel) {
    const tpi_pool_op *op = kernel->request.op;
    for (const tpi_roller *roller = kernel->table->rollers; roller->by_type[0]; roller++) {
        if (roller->max == (op->kind == TP_POOL_MAX) && fits(roller, op->window.axes))
            return roller;
    }
    return NULL;
}

static double cycles(const tpi_backward_kernel *kernel, int64_t lanes, int64_t vector) {
    const tpi_roller *roller =
        lanes >= vector && can_roll(&kernel->request) ? roller_for(kernel) : NULL;
    const tpi_axis *axes = kernel->request.op->window.axes, *width = &axes[TPI_WIDTH];
    if (!roller || !is_accurate(roller, axes)) return INFINITY;
    double rows = 1, sources = 1;
    for (int i = 0; i < TPI_WIDTH; i++) {
        rows *= (double)axes[i].in;
        sources *= (double)axes[i].out * (double)tpi_min(axes[i].kernel, axes[i].in);
    }
    const bool lone = roller->how == TPI_ROLL_LONE, general = !lone && !roller->stride;
    /* Wide windows are all compares and masked adds, which narrower targets make of three steps. */
    const double tap = !general ? 1 : vector == TPI_MAX_LANES ? 0.7 : 1.4;
    const double source = (roller->max && !lone ? roller->kernel * tap : 0.5) + general;
    const double step = roller->how == TPI_ROLL_SCAN ? 3 : 0;
    const double pixel = general ? 1 + roller->kernel / 4.0 : 0;
    const double sums =
        (double)width->out * (sources * source + rows * step) + rows * (double)width->in * pixel;
    const double memory = 2 * (double)vector / TPI_MAX_LANES * (double)width->in;
    return tpi_vectors(lanes, vector) * (sums * tpi_vector_cost(vector) + rows * (memory + 10));
}

static int64_t most_columns(const tpi_backward_kernel *kernel) {
    const tpi_backward_request *request = &kernel->request;
    const tpi_axis *width = &request->op->window.axes[TPI_WIDTH];
    const int64_t lanes = tpi_max(tpi_lanes_of(request->layout, request->channels), 1);
    const int64_t scanned =
        roller_for(kernel)->how == TPI_ROLL_SCAN ? SCANNED_WINDOWS * width->stride : INT64_MAX;
    return tpi_max(tpi_min(SPAN_ELEMENTS / lanes, scanned),
                   LEAST_SPAN_KERNELS * tpi_max(width->kernel, 4));
}

static layout layout_for(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]) {
    const tpi_backward_request *request = &kernel->request;
    const tpi_axis *axes = request->op->window.axes, *width = &axes[TPI_WIDTH];
    const int64_t columns = tpi_min(extents[TPI_W], most_columns(kernel));
    const int64_t scales =
        axes[TPI_DEPTH].kernel * axes[TPI_HEIGHT].kernel * tpi_axis_max_outputs(width, columns);
    const int64_t cells = tpi_scanned_cells(columns, width->kernel, width->stride);
    layout at = {0};
    at.sources =
        tpi_reserve(&at.bytes, extents[TPI_H], (size_t)tpi_max_rows(axes) * sizeof(tpi_source));
    at.counts = tpi_reserve(&at.bytes, extents[TPI_H], sizeof(int32_t));
    at.scales =
        tpi_reserve(&at.bytes, request->op->kind == TP_POOL_MAX ? 0 : scales, sizeof(float));
    at.lines = tpi_reserve(&at.bytes, columns, TPI_CACHE_LINE);
    at.sums = tpi_reserve(&at.bytes, roller_for(kernel)->how == TPI_ROLL_SCAN ? 2 * cells : 0,
                          TPI_MAX_LANES * sizeof(float));
    return at;
}

static int64_t workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst) {
    (void)at_worst;
    return layout_for(kernel, extents).bytes;
}

/* The offset of the reciprocals of a row of windows' divisors. Most rows share theirs. */
static int64_t scales_for(roller_run *r, int64_t z, int64_t y) {
    const tpi_pool_op *op = r->job.op;
    const int64_t across = tpi_pool_divisor(op, TPI_DEPTH, z) * tpi_pool_divisor(op, TPI_HEIGHT, y);
    const int64_t row = op->divisor ? 0 : across - 1, windows = r->roll.windows;
    float *scales = (float *)(r->job.workspace + r->at.scales) + row * windows;
    for (int64_t x = 0, last = 0; !(r->scaled >> row & 1) && x < windows; x++) {
        const int64_t along = tpi_pool_divisor(op, TPI_WIDTH, r->roll.first_window + x);
        scales[x] = along == last ? scales[x - 1] : 1 / ((float)across * (float)along);
        last = along;
    }
    r->scaled |= UINT64_C(1) << row;
    return row * windows * (int64_t)sizeof(float);
}

/* Adds one row of values to the list of each row of results that it holds. */
static void list_source(roller_run *r, int64_t z, int64_t depth_tap, int64_t y) {
    const tpi_backward_job *job = &r->job;
    const tpi_axis *axes = job->op->window.axes, *height = &axes[TPI_HEIGHT];
    const int64_t origin = tpi_axis_origin(height, y) - job->box.begin[TPI_H];
    const int64_t first = tpi_axis_taps_before(height, origin, 0);
    const int64_t end = tpi_axis_taps_before(height, origin, tpi_box_extent(&job->box, TPI_H));
    if (first >= end) return;
    const int64_t dz = z - job->outputs.begin[TPI_D], dy = y - job->outputs.begin[TPI_H];
    const int64_t *values = job->values->tensor.strides;
    const int64_t *indices = job->indices ? job->indices->tensor.strides : NULL;
    tpi_source source = {dz * values[TPI_D] + dy * values[TPI_H],
                         indices ? dz * indices[TPI_D] + dy * indices[TPI_H] : scales_for(r, z, y),
                         0};
    tpi_source *sources = (tpi_source *)(job->workspace + r->at.sources);
    int32_t *counts = (int32_t *)(job->workspace + r->at.counts);
    for (int64_t k = first; k < end; k++) {
        const int64_t row = origin + k * height->dilation;
        source.number = (int32_t)((depth_tap * height->kernel + k) * axes[TPI_WIDTH].kernel);
        sources[row * r->roll.most_sources + counts[row]++] = source;
    }
}

/* False if no window holds the depth. */
static bool list_sources(roller_run *r, int64_t depth) {
    const tpi_backward_job *job = &r->job;
    memset(job->workspace + r->at.counts, 0,
           (size_t)tpi_box_extent(&job->box, TPI_H) * sizeof(int32_t));
    if (!r->roll.windows) return false;
    tpi_slices slices;
    tpi_find_slices(&job->op->window.axes[TPI_DEPTH], depth, &slices);
    for (int64_t s = slices.count - 1; s >= 0; s--) {
        for (int64_t y = job->outputs.begin[TPI_H]; y < job->outputs.end[TPI_H]; y++)
            list_source(r, slices.output[s], slices.tap[s], y);
    }
    return slices.count > 0;
}

/* Strips must fill whole cache lines: together, or each with the pixels of one stride. */
static bool can_stream(const tpi_backward_job *job, const tpi_roll *roll) {
    const tpi_patch *result = &roll->result;
    const int64_t size = tpi_type_bytes(result->type), pixel = result->lanes * size;
    const bool one_strip = result->lanes == tpi_target_lanes(job->kernel->target);
    int64_t bits = pixel | result->pixel;
    if (one_strip && result->pixel == pixel)
        bits = (roll->stride | roll->first | result->columns) * pixel;
    return ((int64_t)(uintptr_t)result->data | result->row | bits) % TPI_CACHE_LINE == 0;
}

/* In elements: a row, unless that is too near or there is no other. */
static int64_t distance_ahead(const tpi_tensor *tensor) {
    const int64_t row = tensor->strides[TPI_H] / tpi_type_bytes(tensor->type);
    return tensor->dims[TPI_H] == 1 ? LEAST_AHEAD : tpi_max(row, LEAST_AHEAD);
}

static void aim(roller_run *r, const tpi_box *part) {
    const tpi_backward_job *job = &r->job;
    tpi_roll *roll = &r->roll;
    roll->channels = tpi_box_extent(part, TPI_C);
    roll->streams = job->streams && can_stream(job, roll);
    const int64_t *first = job->outputs.begin;
    const int64_t at[] = {part->begin[TPI_N], part->begin[TPI_C], first[TPI_D], first[TPI_H],
                          first[TPI_W]};
    roll->values = tpi_view_at(job->values, at);
    if (job->indices) roll->indices = tpi_view_at(job->indices, at);
}

static tpi_roll roll_for(const tpi_backward_job *job, const layout *at) {
    const tpi_axis *axes = job->op->window.axes, *width = &axes[TPI_WIDTH];
    const tpi_tensor *values = &job->values->tensor;
    const bool empty = tpi_box_is_empty(&job->outputs);
    const int64_t first = empty ? 0 : job->outputs.begin[TPI_W];
    return (tpi_roll){.indices = job->workspace + at->scales,
                      .value_pixel = values->strides[TPI_W],
                      .index_pixel = job->indices ? job->indices->tensor.strides[TPI_W] : 0,
                      .sources = (tpi_source *)(job->workspace + at->sources),
                      .counts = (int32_t *)(job->workspace + at->counts),
                      .most_sources = tpi_max_rows(axes),
                      .kernel = width->kernel,
                      .stride = stride_of(width),
                      .windows = empty ? 0 : tpi_box_extent(&job->outputs, TPI_W),
                      .first = empty ? 0 : tpi_axis_origin(width, first) - job->box.begin[TPI_W],
                      .first_window = first,
                      .far = job->streams,
                      .ahead = distance_ahead(values),
                      .results_ahead =
                          distance_ahead(&job->result->tensor) * tpi_type_bytes(values->type),
                      .lines = job->workspace + at->lines,
                      .sums = (float *)(job->workspace + at->sums)};
}

static void roll_span(roller_run *r) {
    const tpi_backward_job *job = &r->job;
    const tpi_backward_request *request = &job->kernel->request;
    const tpi_roller *roller = roller_for(job->kernel);
    const int64_t lanes = tpi_lanes_of(request->layout, tpi_box_extent(&job->box, TPI_C));
    r->roll = roll_for(job, &r->at);
    r->scaled = 0;
    for (int64_t z = job->box.begin[TPI_D]; z < job->box.end[TPI_D]; z++) {
        const bool held = list_sources(r, z);
        for (tpi_box part = {0}; tpi_next_channels(job, lanes, &part);) {
            part.begin[TPI_D] = z;
            r->roll.result = tpi_patch_of(job, job->result, &part);
            if (!held) {
                job->table->clear(&r->roll.result, job->streams);
                continue;
            }
            aim(r, &part);
            roller->by_type[request->result - TP_F32](&r->roll);
        }
    }
}

static void run(const tpi_backward_job *job) {
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(&job->box, axis);
    roller_run r = {.job = *job, .at = layout_for(job->kernel, extents)};
    const int64_t spans = tpi_ceil_div(extents[TPI_W], most_columns(job->kernel));
    const int64_t span = tpi_ceil_div(extents[TPI_W], spans);
    for (int64_t x = job->box.begin[TPI_W]; x < job->box.end[TPI_W]; x += span) {
        r.job.box.begin[TPI_W] = x;
        r.job.box.end[TPI_W] = tpi_min(x + span, job->box.end[TPI_W]);
        r.job.outputs = tpi_window_outputs(&job->op->window, &r.job.box);
        roll_span(&r);
    }
}

const tpi_method tpi_roll_method = {cycles, workspace, run, {"rolling across channels", NULL}};
