/* Any average, one axis at a time: a row of the result sums the rows of shares whose windows hold
 * it, and then their columns. Rows that lie in the same windows are computed once. */
#include <math.h>
#include <string.h>

#include "src/kernels/backward/job.h"

/* The cells that a part's shares should fit in, and the fewest channels to cut a pixel into. */
enum { SHARE_CELLS = 1 << 15, LEAST_LANES = 64 };

typedef struct {
    int64_t lanes;
    int64_t covers[TPI_SPATIAL], divisors, shares, depth_sums, row_sum, line, bytes;
} layout;

typedef struct {
    const tpi_backward_job *job;
    bool wide;
    const tpi_cover *covers[TPI_SPATIAL];
    tpi_divisors divisors;
    float *shares, *depth_sums, *row_sum, *line;
} spreader;

static double overlap(const tpi_axis *axis) {
    return fmin((double)axis->out, (double)axis->out * (double)axis->kernel / (double)axis->in);
}

static double cycles(const tpi_backward_kernel *kernel, int64_t lanes, int64_t vector) {
    const tpi_backward_request *request = &kernel->request;
    if (request->op->kind == TP_POOL_MAX) return INFINITY;
    const tpi_axis *axes = request->op->window.axes, *width = &axes[TPI_WIDTH];
    const tpi_axis *height = &axes[TPI_HEIGHT], *depth = &axes[TPI_DEPTH];
    const bool wide = request->result == TP_S32;
    const double pixel = tpi_vectors(lanes, vector), rows = (double)(depth->in * height->in);
    const double shares = (double)width->out * (double)lanes / (double)vector + 1;
    const double staged = (double)depth->out * (double)height->out;
    const double distinct = fmin(rows, 2 * (double)height->out * (double)depth->in);
    double line = 30 + shares * (overlap(height) + 1) +
                  (double)width->in * (pixel * (overlap(width) + 1) + 2);
    double others = staged * shares * (wide ? 10 : 2) +
                    (lanes > 1 ? 5 : 3) * rows * tpi_vectors(width->in * lanes, vector);
    return 100 + distinct * line * (wide ? 2 : 1) + others;
}

static layout lay_out(const tpi_backward_request *request, const int64_t extents[TPI_AXES],
                      int64_t lanes) {
    const tpi_window *window = &request->op->window;
    layout at = {.lanes = lanes};
    int64_t outputs[TPI_SPATIAL];
    for (int i = 0; i < TPI_SPATIAL; i++) {
        outputs[i] = tpi_axis_max_outputs(&window->axes[i], extents[TPI_D + i]);
        at.covers[i] = tpi_reserve(&at.bytes, extents[TPI_D + i], sizeof(tpi_cover));
    }
    const size_t pixel = (size_t)lanes * (request->result == TP_S32 ? 8 : 4);
    const int64_t slice = outputs[TPI_HEIGHT] * outputs[TPI_WIDTH];
    at.divisors = tpi_reserve(&at.bytes, tpi_divisor_bytes(window, extents), 1);
    at.shares = tpi_reserve(&at.bytes, outputs[TPI_DEPTH] * slice, pixel);
    at.depth_sums = tpi_reserve(&at.bytes, outputs[TPI_DEPTH] > 1 ? slice : 0, pixel);
    at.row_sum = tpi_reserve(&at.bytes, outputs[TPI_WIDTH], pixel);
    at.line = tpi_reserve(&at.bytes, extents[TPI_W], pixel);
    return at;
}

static layout layout_for(const tpi_backward_request *request, const int64_t extents[TPI_AXES]) {
    const tpi_axis *axes = request->op->window.axes;
    const int64_t pixels = axes[TPI_DEPTH].out * axes[TPI_HEIGHT].out * axes[TPI_WIDTH].out;
    const int64_t fitting = SHARE_CELLS / tpi_max(pixels, axes[TPI_WIDTH].in);
    const int64_t most = tpi_max(fitting / LEAST_LANES, 1) * LEAST_LANES;
    return lay_out(request, extents, tpi_min(tpi_lanes_of(request->layout, extents[TPI_C]), most));
}

static int64_t workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst) {
    (void)at_worst;
    return layout_for(&kernel->request, extents).bytes;
}

/* For each of the box's inputs, counting from the job's first output. */
static void find_covers(const tpi_backward_job *job, int spatial, tpi_cover *covers) {
    const tpi_axis *axis = &job->op->window.axes[spatial];
    const int64_t begin = job->box.begin[TPI_D + spatial], end = job->box.end[TPI_D + spatial];
    const int64_t first = job->outputs.begin[TPI_D + spatial];
    memset(covers, 0, (size_t)(end - begin) * sizeof *covers);
    if (tpi_box_is_empty(&job->outputs)) return;
    for (int64_t o = 0; o < tpi_box_extent(&job->outputs, TPI_D + spatial); o++) {
        const tpi_taps taps = tpi_axis_taps(axis, first + o);
        const int64_t stop = tpi_min(tpi_axis_taps_before(axis, taps.first, end), taps.count);
        for (int64_t k = tpi_axis_taps_before(axis, taps.first, begin); k < stop; k++) {
            tpi_cover *cover = &covers[taps.first + k * axis->dilation - begin];
            if (cover->count == 0) cover->first = o;
            if (cover->count++ == 1) cover->step = o - cover->first;
        }
    }
}

static void stage_quotients(const tpi_backward_job *job, const tpi_box *part, const tpi_cells *to) {
    const tpi_patch from = tpi_patch_of(job, job->values, part);
    const tpi_axis *width = &job->op->window.axes[TPI_WIDTH];
    const int64_t begin = part->begin[TPI_W],
                  inner_end = tpi_min(width->inner_end, part->end[TPI_W]);
    for (int64_t y = 0; y < from.rows; y++) {
        double row = (double)tpi_pool_divisor(job->op, TPI_DEPTH, part->begin[TPI_D]) *
                     (double)tpi_pool_divisor(job->op, TPI_HEIGHT, part->begin[TPI_H] + y);
        for (int64_t x = 0, columns; x < from.columns; x += columns) {
            bool run = from.pixel == 4 * from.lanes && begin + x >= width->inner_begin;
            columns = run ? tpi_max(inner_end - begin - x, 1) : 1;
            job->table->stage_quotients(
                from.data + y * from.row + x * from.pixel,
                to->data + y * to->row + 2 * x * from.lanes, columns * from.lanes,
                row * (double)tpi_pool_divisor(job->op, TPI_WIDTH, begin + x));
        }
    }
}

static void stage(const spreader *s, const tpi_box *channels, int64_t row, int64_t slice) {
    tpi_box part = s->job->outputs;
    memcpy(part.begin, channels->begin, TPI_D * sizeof *part.begin);
    memcpy(part.end, channels->end, TPI_D * sizeof *part.end);
    for (tpi_cells to = {s->shares, 0, row}; !tpi_box_is_empty(&part);
         part.begin[TPI_D]++, to.data += slice) {
        if (s->wide) {
            stage_quotients(s->job, &part, &to);
        } else {
            tpi_stage_shares(s->job, &s->divisors, &part, &to);
        }
    }
}

/* The sum of the runs that a cover names: in `to`, unless it is just one of them. */
static const float *sum_of(const spreader *s, float *to, const float *from, const tpi_cover *cover,
                           int64_t cells) {
    if (cover->count == 1) return from + cover->first * cells;
    s->job->table->sum_runs[s->wide](to, from, cover, 1, cells, cells);
    return to;
}

static bool same_cover(const tpi_cover *a, const tpi_cover *b) {
    return a->first == b->first && a->count == b->count && a->step == b->step;
}

/* With no slice, the rows are zero. */
static void spread_rows(const spreader *s, tpi_patch to, const float *slice, int64_t row) {
    const int64_t pixel = to.lanes << s->wide, rows = to.rows;
    const tpi_cover *covers = s->covers[TPI_HEIGHT];
    char *const first = to.data;
    for (int64_t y = 0; y < rows; y += to.rows) {
        for (to.rows = 1; y + to.rows < rows && same_cover(&covers[y], &covers[y + to.rows]);)
            to.rows++;
        if (slice && covers[y].count) {
            s->job->table->sum_runs[s->wide](s->line, sum_of(s, s->row_sum, slice, &covers[y], row),
                                             s->covers[TPI_WIDTH], to.columns, pixel, pixel);
        } else {
            memset(s->line, 0, (size_t)(to.columns * pixel) * sizeof *s->line);
        }
        to.data = first + y * to.row;
        s->job->table->emit(&to, &(tpi_cells){s->line, 0, 0});
    }
}

static void spread_group(const spreader *s, tpi_box part) {
    const tpi_backward_job *job = s->job;
    const int64_t lanes = tpi_lanes_of(job->kernel->request.layout, tpi_box_extent(&part, TPI_C));
    const int64_t row = tpi_max(tpi_box_extent(&job->outputs, TPI_W), 0) * lanes << s->wide;
    const int64_t slice = tpi_max(tpi_box_extent(&job->outputs, TPI_H), 0) * row;
    stage(s, &part, row, slice);
    for (const tpi_cover *cover = s->covers[TPI_DEPTH]; part.begin[TPI_D] < part.end[TPI_D];
         part.begin[TPI_D]++, cover++) {
        spread_rows(s, tpi_patch_of(job, job->result, &part),
                    cover->count ? sum_of(s, s->depth_sums, s->shares, cover, slice) : NULL, row);
    }
}

static void run(const tpi_backward_job *job) {
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(&job->box, axis);
    const layout at = layout_for(&job->kernel->request, extents);
    char *const memory = job->workspace;
    spreader s = {.job = job,
                  .wide = job->kernel->request.result == TP_S32,
                  .divisors = tpi_tabulate_divisors(job, memory + at.divisors),
                  .shares = (float *)(memory + at.shares),
                  .depth_sums = (float *)(memory + at.depth_sums),
                  .row_sum = (float *)(memory + at.row_sum),
                  .line = (float *)(memory + at.line)};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        tpi_cover *covers = (tpi_cover *)(memory + at.covers[i]);
        find_covers(job, i, covers);
        s.covers[i] = covers;
    }
    for (tpi_box part = {0}; tpi_next_channels(job, at.lanes, &part);) spread_group(&s, part);
}

const tpi_method tpi_spread_method = {
    cycles, workspace, run, {"spread across channels", "spread along width"}};
