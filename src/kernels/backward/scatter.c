/* Any max, and unpool: sends each value to its index in zeroed cells, then writes those out. */
#include <math.h>
#include <string.h>

#include "src/kernels/backward/flatten.h"
#include "src/kernels/backward/job.h"

/* The values to take at a time, and the cells that the sums of one group should fit in. */
enum { BATCH = 1024, SUM_CELLS = 1 << 13 };

typedef enum { ADD_FLOAT, ADD_DOUBLE, ADD_INTEGER, STORE } action;

typedef struct {
    int64_t lanes;
    int64_t digits[TPI_SPATIAL], values, indices, places, sums, bytes;
} layout;

typedef struct {
    const tpi_backward_job *job;
    action action;
    tpi_numbering numbering;
    bool by_vector; /* floats can locate the indices */
    tpi_digit digits[TPI_SPATIAL];
    int64_t pixels[TPI_SPATIAL], all_pixels; /* in a step along each axis, and in the box */
    float *values, *indices, *places, *sums;
} scatterer;

/* The digits low to low + count of an output name inputs of the box, from `first` on. */
typedef struct {
    int64_t low, count, first, step;
} reach;

static bool is_anywhere(const tpi_backward_request *request) {
    return request->unpool && request->op->format != TP_INDEX_WINDOW;
}

static action action_for(const tpi_backward_request *request) {
    if (request->unpool) return STORE;
    if (request->result == TP_S32) return ADD_INTEGER;
    int64_t terms = 1;
    for (int i = 0; i < TPI_SPATIAL; i++)
        terms *= tpi_axis_max_outputs(&request->op->window.axes[i], 1);
    return terms - 1 > TPI_MAX_ADDITIONS ? ADD_DOUBLE : ADD_FLOAT;
}

static int64_t cells_in_sum(action how) { return how == ADD_DOUBLE || how == ADD_INTEGER ? 2 : 1; }

/* Neighbouring windows often share their maximum, and with one lane their sums then queue. */
static double cycles(const tpi_backward_kernel *kernel, int64_t lanes, int64_t vector) {
    const tpi_backward_request *request = &kernel->request;
    if (request->op->kind != TP_POOL_MAX) return INFINITY;
    const tpi_axis *axes = request->op->window.axes, *width = &axes[TPI_WIDTH];
    const bool queues = lanes == 1 && width->out > 1 && width->kernel / 2 > width->stride;
    const double values = (double)width->out * (double)lanes;
    const double located = lanes == 1 ? tpi_vectors(width->out, vector)
                                      : (double)width->out * tpi_vectors(lanes, vector);
    return 150 +
           (double)axes[TPI_DEPTH].out * (double)axes[TPI_HEIGHT].out *
               (values * (queues && !request->unpool ? 4 : 1.5) + located * 14) +
           (double)(axes[TPI_DEPTH].in * axes[TPI_HEIGHT].in) * 4.5 *
               tpi_vectors(width->in * lanes, vector);
}

/* Sparse values leave the time to memory, which is slow in short pieces of a pixel. */
static int64_t most_lanes(const tpi_window *window) {
    double inputs = 1, outputs = 1;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        inputs *= (double)window->axes[i].in;
        outputs *= (double)window->axes[i].out;
    }
    const int64_t least = inputs > 2 * outputs ? 16 * TPI_MAX_LANES : 8 * TPI_MAX_LANES;
    return tpi_max((int64_t)(SUM_CELLS / inputs) / least, 1) * least;
}

static layout layout_for(const tpi_backward_request *request, const int64_t extents[TPI_AXES]) {
    const tpi_window *window = &request->op->window;
    layout at = {.lanes =
                     tpi_min(tpi_lanes_of(request->layout, extents[TPI_C]), most_lanes(window))};
    int64_t outputs = 0, cells = at.lanes;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        outputs = is_anywhere(request) ? axis->out : tpi_axis_max_outputs(axis, extents[TPI_D + i]);
        at.digits[i] = tpi_reserve(&at.bytes, outputs, 3 * sizeof(float));
        cells = tpi_mul_saturated(cells, extents[TPI_D + i]);
    }
    const int64_t batch = tpi_max(tpi_mul_saturated(outputs, at.lanes), BATCH);
    at.values = tpi_reserve(&at.bytes, batch, sizeof(float));
    at.indices = tpi_reserve(&at.bytes, batch, sizeof(float));
    at.places = tpi_reserve(&at.bytes, batch, sizeof(float));
    at.sums = tpi_reserve(&at.bytes, tpi_add_saturated(cells, TPI_MAX_LANES),
                          (size_t)cells_in_sum(action_for(request)) * sizeof(float));
    return at;
}

static int64_t workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst) {
    (void)at_worst;
    return layout_for(&kernel->request, extents).bytes;
}

/* In backward a flat index must lie within its window's span, or the box would decide its fate. */
static reach reach_of(const tpi_backward_job *job, int spatial, int64_t output) {
    const int64_t begin = job->box.begin[TPI_D + spatial], end = job->box.end[TPI_D + spatial];
    if (is_anywhere(&job->kernel->request)) return (reach){begin, end - begin, 0, 1};
    const tpi_axis *axis = &job->op->window.axes[spatial];
    const tpi_taps taps = tpi_axis_taps(axis, output);
    const int64_t before = tpi_axis_taps_before(axis, taps.first, begin);
    const int64_t count = tpi_min(tpi_axis_taps_before(axis, taps.first, end), taps.count) - before;
    if (job->op->format == TP_INDEX_WINDOW) {
        if (count <= 0) return (reach){0, 0, 0, axis->dilation};
        const int64_t first = taps.first + before * axis->dilation - begin;
        return (reach){taps.skipped + before, count, first, axis->dilation};
    }
    const int64_t low = tpi_max(taps.first, begin);
    const int64_t high = taps.count ? taps.first + (taps.count - 1) * axis->dilation + 1 : 0;
    return (reach){low, tpi_max(tpi_min(high, end) - low, 0), low - begin, 1};
}

static tpi_digit tabulate(const scatterer *s, int spatial, float *low) {
    const int64_t first = s->job->outputs.begin[TPI_D + spatial];
    const int64_t outputs = tpi_max(tpi_box_extent(&s->job->outputs, TPI_D + spatial), 0);
    const float pixels = (float)s->pixels[spatial];
    float *count = low + outputs, *base = count + outputs, step = 0;
    for (int64_t o = 0; o < outputs; o++) {
        const reach r = reach_of(s->job, spatial, first + o);
        low[o] = (float)r.low;
        count[o] = (float)r.count;
        base[o] = (float)r.first * pixels;
        step = (float)tpi_min(r.step, TPI_MOST_LOCATED) * pixels;
    }
    return (tpi_digit){low, count, base, step, (float)s->numbering.radix[spatial]};
}

static inline __attribute__((always_inline)) void deliver(action how, float *sums, int64_t place,
                                                          const float *value) {
    if (how == ADD_FLOAT) {
        sums[place] += *value;
    } else if (how == ADD_DOUBLE) {
        ((double *)sums)[place] += *value;
    } else if (how == STORE) {
        memcpy(&sums[place], value, sizeof *value);
    } else {
        int32_t term;
        memcpy(&term, value, sizeof term);
        ((int64_t *)sums)[place] += term;
    }
}

static inline __attribute__((always_inline)) void deliver_all(action how, const scatterer *s,
                                                              int64_t count) {
    float *sums = s->sums;
    const float *places = s->places, *values = s->values;
#pragma GCC unroll 8
    for (int64_t i = 0; i < count; i++) {
        uint32_t place;
        memcpy(&place, &places[i], sizeof place);
        deliver(how, sums, place, &values[i]);
    }
}

static void send_by_vector(const scatterer *s, const tpi_box *part, const tpi_patch *from) {
    const tpi_backward_job *job = s->job;
    const int64_t row = from->columns * from->lanes;
    tpi_locator locator = {.reversed = job->op->format == TP_INDEX_TENSOR_REVERSED,
                           .rows = from->rows,
                           .columns = from->columns,
                           .lanes = from->lanes,
                           .nowhere = (float)(s->all_pixels * from->lanes)};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_digit *all = &s->digits[i];
        const int64_t o = part->begin[TPI_D + i] - job->outputs.begin[TPI_D + i];
        locator.digits[i] =
            (tpi_digit){all->low + o, all->count + o, all->base + o, all->step, all->radix};
    }
    tpi_stage_indices(job, part, &(tpi_cells){s->indices, 0, row}, false);
    job->table->locate(&locator, s->indices, s->places);
    switch (s->action) {
    case ADD_FLOAT: deliver_all(ADD_FLOAT, s, from->rows * row); break;
    case ADD_DOUBLE: deliver_all(ADD_DOUBLE, s, from->rows * row); break;
    case ADD_INTEGER: deliver_all(ADD_INTEGER, s, from->rows * row); break;
    default: deliver_all(STORE, s, from->rows * row); break;
    }
}

/* The pixel of the box that the index at `at` names, or -1. */
static int64_t locate_one(const scatterer *s, const int64_t at[TPI_AXES]) {
    const tpi_view *indices = s->job->indices;
    const void *from = tpi_view_at(indices, at);
    const int64_t index = indices->tensor.type == TP_U8    ? *(const uint8_t *)from
                          : indices->tensor.type == TP_S32 ? *(const int32_t *)from
                                                           : *(const int64_t *)from;
    const int64_t start =
        (at[TPI_N] * indices->tensor.dims[TPI_C] + at[TPI_C]) * s->numbering.plane;
    if (index < start || index - start >= s->numbering.count) return -1;
    int64_t pixel = 0;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const reach r = reach_of(s->job, i, at[TPI_D + i]);
        const int64_t t = (index - start) / s->numbering.unit[i] % s->numbering.radix[i] - r.low;
        if (t < 0 || t >= r.count) return -1;
        pixel += (r.first + t * r.step) * s->pixels[i];
    }
    return pixel;
}

static void send_one_by_one(const scatterer *s, const tpi_box *part, int64_t lanes) {
    const int64_t *begin = part->begin;
    const float *values = s->values;
    for (int64_t y = begin[TPI_H]; y < part->end[TPI_H]; y++) {
        for (int64_t x = begin[TPI_W]; x < part->end[TPI_W]; x++, values += lanes) {
            for (int64_t c = 0; c < tpi_box_extent(part, TPI_C); c++) {
                int64_t pixel =
                    locate_one(s, (int64_t[]){begin[TPI_N], begin[TPI_C] + c, begin[TPI_D], y, x});
                if (pixel >= 0) deliver(s->action, s->sums, pixel * lanes + c, &values[c]);
            }
        }
    }
}

/* Unpool moves the bits of all but the floats that f32 holds exactly. */
static tpi_patch patch_of(const scatterer *s, const tpi_view *view, const tpi_box *part) {
    tpi_patch patch = tpi_patch_of(s->job, view, part);
    const int64_t size = tpi_type_bytes(patch.type);
    if (s->action == STORE && size != 2) patch.type = size == 1 ? TP_U8 : TP_F32;
    return patch;
}

static void send_values(const scatterer *s, const tpi_box *channels, int64_t lanes) {
    const tpi_box *outputs = &s->job->outputs;
    tpi_box part = *outputs;
    memcpy(part.begin, channels->begin, TPI_D * sizeof *part.begin);
    memcpy(part.end, channels->end, TPI_D * sizeof *part.end);
    const int64_t row = tpi_box_extent(&part, TPI_W) * lanes, rows = tpi_max(BATCH / row, 1);
    for (; part.begin[TPI_D] < part.end[TPI_D]; part.begin[TPI_D]++) {
        for (int64_t y = outputs->begin[TPI_H]; y < outputs->end[TPI_H]; y += rows) {
            part.begin[TPI_H] = y;
            part.end[TPI_H] = tpi_min(y + rows, outputs->end[TPI_H]);
            const tpi_patch from = patch_of(s, s->job->values, &part);
            s->job->table->stage(&from, &(tpi_cells){s->values, 0, row});
            if (s->by_vector) {
                send_by_vector(s, &part, &from);
            } else {
                send_one_by_one(s, &part, lanes);
            }
        }
    }
}

static void scatter_group(const scatterer *s, tpi_box part) {
    const tpi_backward_job *job = s->job;
    const int64_t lanes = tpi_lanes_of(job->kernel->request.layout, tpi_box_extent(&part, TPI_C));
    const int64_t pixel = s->action == ADD_INTEGER ? 2 * lanes : lanes;
    const int64_t sums = s->all_pixels * lanes;
    memset(s->sums, 0,
           (size_t)(sums * cells_in_sum(s->action) + 2 * TPI_MAX_LANES) * sizeof *s->sums);
    if (!tpi_box_is_empty(&job->outputs)) send_values(s, &part, lanes);
    if (s->action == ADD_DOUBLE) job->table->round_doubles(s->sums, sums);
    for (tpi_cells from = {s->sums, 0, s->pixels[TPI_HEIGHT] * pixel};
         part.begin[TPI_D] < part.end[TPI_D];
         part.begin[TPI_D]++, from.data += s->pixels[TPI_DEPTH] * pixel) {
        const tpi_patch to = patch_of(s, job->result, &part);
        job->table->emit(&to, &from);
    }
}

static void run(const tpi_backward_job *job) {
    const tpi_backward_request *request = &job->kernel->request;
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(&job->box, axis);
    const layout at = layout_for(request, extents);
    char *const memory = job->workspace;
    scatterer s = {.job = job,
                   .action = action_for(request),
                   .numbering = tpi_numbering_of(job->op),
                   .pixels = {extents[TPI_H] * extents[TPI_W], extents[TPI_W], 1},
                   .all_pixels = extents[TPI_D] * extents[TPI_H] * extents[TPI_W],
                   .values = (float *)(memory + at.values),
                   .indices = (float *)(memory + at.indices),
                   .places = (float *)(memory + at.places),
                   .sums = (float *)(memory + at.sums)};
    s.by_vector = tpi_max(s.numbering.count, s.all_pixels * at.lanes) <= TPI_MOST_LOCATED;
    for (int i = 0; s.by_vector && i < TPI_SPATIAL; i++)
        s.digits[i] = tabulate(&s, i, (float *)(memory + at.digits[i]));
    for (tpi_box part = {0}; tpi_next_channels(job, at.lanes, &part);) scatter_group(&s, part);
}

const tpi_method tpi_scatter_method = {
    cycles, workspace, run, {"scatter across channels", "scatter along width"}};
