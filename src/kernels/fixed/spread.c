/* The backward of any average. Each gradient is divided into its share, and the shares are then
 * spread from outputs to inputs along one axis at a time. Neighbouring inputs that lie in the same
 * windows make a segment, whose sum is computed once:
 *
 *     windows    a a a a a
 *                      b b b b b
 *                            c c c c c
 *     segments  |  a  |a+b|b|b+c|  c  |
 *
 * Where many windows overlap, a block scan (van Herk) makes each sum from two partial ones. */
#include <math.h>
#include <string.h>

#include "src/kernels/fixed/patch.h"

enum { SCRATCH_BYTES = 64 << 10, MAX_UNSCANNED_TERMS = 6 };

/* Offsets in the workspace. Each pass reads one of the buffers and writes the other. */
typedef struct {
    int64_t segments[TPI_SPATIAL], divisors, buffers[2], bytes;
} spread_offsets;

typedef struct {
    const tpi_backward_kernel *kernel;
    const tpi_backward_table *table;
    const tpi_view *result, *values;
    char *buffers[2];
    /* These are the same for a patch of any plane. */
    tpi_axis_pass passes[TPI_SPATIAL];
    double *divisors;
    bool has_one_divisor;
} spread;

static int64_t period_of(const tpi_axis *axis) {
    return axis->dilation == 1 ? 1 : axis->dilation / tpi_gcd(axis->dilation, axis->stride);
}

/* The most windows that hold one input. For evenly spaced ones this ignores the ends of the axis,
 * and away from those an input lies in at most one window fewer. */
static int64_t max_terms(const tpi_axis *axis) {
    if (axis->adaptive || axis->out == 1) return tpi_axis_max_outputs(axis, 1);
    return tpi_ceil_div(axis->kernel, axis->stride / tpi_gcd(axis->dilation, axis->stride));
}

/* An adaptive window that overlaps many others holds at most two inputs, so it gains nothing. */
static bool is_scanned(const tpi_axis *axis) {
    return !axis->adaptive && tpi_min(max_terms(axis), axis->out) > MAX_UNSCANNED_TERMS;
}

/* Lists the axes that need a pass, and returns their number. The last pass is the largest, so it
 * should have long runs: of channels if they fill vectors, and else of whole rows. */
static int order_passes(const tpi_backward_kernel *kernel, int order[TPI_SPATIAL]) {
    const bool is_width_last = kernel->layout == TP_NSPC && kernel->channels > TPI_MAX_LANES;
    int count = 0;
    order[0] = TPI_WIDTH;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int spatial = is_width_last ? i : TPI_WIDTH - i;
        const tpi_axis *axis = &kernel->op->window.axes[spatial];
        if (!tpi_axis_is_kept(axis) || axis->in != axis->out) order[count++] = spatial;
    }
    return count ? count : 1;
}

static spread_offsets lay_out(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]) {
    const tpi_axis *axes = kernel->op->window.axes;
    spread_offsets at = {0};
    tpi_shape shape = tpi_shape_of_extents(kernel->layout, extents);
    int64_t pixels = 1;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int64_t inputs = extents[TPI_D + i], outputs = tpi_axis_max_outputs(&axes[i], inputs);
        const int64_t segments =
            axes[i].dilation == 1 && outputs < inputs / 2 ? 2 * outputs + 1 : inputs;
        at.segments[i] = tpi_reserve(&at.bytes, segments, sizeof(tpi_segment));
        shape.counts[TPI_D + i] = outputs;
        pixels *= outputs;
    }
    at.divisors = tpi_reserve(&at.bytes, pixels, sizeof(double));
    int order[TPI_SPATIAL];
    int64_t sums = 0;
    for (int i = 0, count = order_passes(kernel, order); i < count; i++) {
        const int64_t copies = is_scanned(&axes[order[i]]) ? 2 : 1;
        sums = tpi_max(sums, tpi_mul_saturated(tpi_shape_elements(&shape), copies));
        shape.counts[TPI_D + order[i]] = extents[TPI_D + order[i]];
    }
    for (int i = 0; i < 2; i++)
        at.buffers[i] = tpi_reserve(&at.bytes, sums, tpi_sum_bytes(kernel->sum));
    return at;
}

static int64_t patch_bytes(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]) {
    return lay_out(kernel, extents).bytes;
}

static spread_offsets lay_out_box(const tpi_backward_kernel *kernel,
                                  const int64_t extents[TPI_AXES]) {
    int64_t patch[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++)
        patch[axis] = tpi_min(extents[axis], kernel->patch[axis]);
    return lay_out(kernel, patch);
}

int64_t tpi_spread_workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]) {
    return lay_out_box(kernel, extents).bytes;
}

static double estimate_cycles(const tpi_backward_kernel *kernel) {
    const tpi_axis *axes = kernel->op->window.axes;
    const int64_t dims[] = {1, tpi_max(kernel->channels, 1), axes[0].out, axes[1].out, axes[2].out};
    tpi_shape shape = tpi_shape_of_extents(kernel->layout, dims);
    const double vector = (double)tpi_target_lanes(kernel->target);
    const double width = (double)tpi_sum_bytes(kernel->sum) / 4;
    double cycles = 6 * width * (double)tpi_shape_elements(&shape) / vector;
    int order[TPI_SPATIAL];
    for (int i = 0, count = order_passes(kernel, order); i < count; i++) {
        const tpi_axis *axis = &axes[order[i]];
        const double in = (double)axis->in, out = (double)axis->out;
        double run = (double)shape.lanes, lines = 1;
        for (int other = 0; other < TPI_AXES; other++) {
            if (other != TPI_D + order[i])
                *(other < TPI_D + order[i] ? &lines : &run) *= (double)shape.counts[other];
        }
        const bool has_whole_strides = !axis->adaptive && axis->kernel % axis->stride == 0;
        const double segments =
            axis->dilation > 1 ? in : fmin(in, has_whole_strides ? out : 2 * out);
        const double terms = is_scanned(axis) ? 8 : fmin((double)max_terms(axis), out);
        const double vectors = ceil(run / vector), stores = run == 1 ? in / vector : in * vectors;
        cycles += lines * (segments * (2 + vectors * (1 + terms * width / 2)) + stores * 1.5) +
                  segments * 8;
        shape.counts[TPI_D + order[i]] = axis->in;
    }
    return cycles;
}

void tpi_spread_prepare(tpi_backward_kernel *kernel) {
    int64_t additions = 0;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &kernel->op->window.axes[i];
        additions += tpi_min(max_terms(axis), axis->out) - 1;
    }
    kernel->sum = additions > TPI_MAX_ADDITIONS ? TPI_SUM_F64 : TPI_SUM_F32;
    if (kernel->result == TP_S32) kernel->sum = TPI_SUM_S64;
    tpi_choose_patch(kernel, SCRATCH_BYTES, patch_bytes);
    kernel->cycles = estimate_cycles(kernel);
}

/* Of the outputs from `first` up to `end`, whose spans hold x, finds those with a tap there. */
static tpi_segment dilated_segment(const tpi_axis *axis, int64_t period, int64_t x, int64_t first,
                                   int64_t end) {
    while (first < end) {
        const int64_t past_tap = (x - tpi_axis_origin(axis, first)) % axis->dilation;
        if (past_tap == 0) return (tpi_segment){first, period, (end - 1 - first) / period + 1, 1};
        first += tpi_min(tpi_ceil_div(past_tap, axis->stride), end - first);
    }
    return (tpi_segment){.repeats = 1};
}

/* Restates a sum as the end of one block and the start of the next. Terms within one block reach
 * one of its ends, since they are at most one fewer than it has, or stop where the axis does. */
static void use_scan(const tpi_axis_pass *pass, tpi_segment *segment) {
    if (segment->count == 0) return;
    const int64_t output = pass->first + segment->first;
    const int64_t skipped = (pass->period == 1 ? output : output / pass->period) % pass->block;
    const int64_t to_prefix = pass->outputs + (segment->count - 1) * pass->period;
    if (skipped == 0) segment->first += to_prefix;
    segment->step = to_prefix;
    segment->count = segment->count > pass->block - skipped ? 2 : 1;
}

/* These give where a window's span starts and ends, or INT64_MAX past the last output. */
static int64_t window_start(const tpi_axis *axis, int64_t output) {
    return output < axis->out ? tpi_axis_origin(axis, output) : INT64_MAX;
}

static int64_t window_end(const tpi_axis *axis, int64_t output) {
    if (output >= axis->out) return INT64_MAX;
    return axis->adaptive ? tpi_ceil_div((output + 1) * axis->in, axis->out)
                          : tpi_axis_origin(axis, output) + (axis->kernel - 1) * axis->dilation + 1;
}

static void find_segments(const tpi_axis *axis, int64_t begin, tpi_segment *segment,
                          tpi_axis_pass *pass) {
    const int64_t end = begin + pass->inputs;
    int64_t ended = pass->first, started = pass->first;
    int64_t next_end = window_end(axis, ended), next_start = window_start(axis, started);
    pass->segments = segment;
    for (int64_t x = begin; x < end; x += segment++->repeats) {
        while (next_end <= x) next_end = window_end(axis, ++ended);
        while (next_start <= x) next_start = window_start(axis, ++started);
        const int64_t repeats = tpi_min(tpi_min(next_start, next_end), end) - x;
        *segment = axis->dilation == 1 ? (tpi_segment){ended, 1, started - ended, repeats}
                                       : dilated_segment(axis, pass->period, x, ended, started);
        segment->first = segment->count ? segment->first - pass->first : 0;
        if (segment->count <= 1) segment->step = 0;
        if (pass->block) use_scan(pass, segment);
    }
    pass->segments_end = segment;
}

static void tabulate_divisors(spread *self, const tpi_box *outputs) {
    const tpi_pool_op *op = self->kernel->op;
    double *divisors = self->divisors;
    int64_t count = 1;
    divisors[0] = 1;
    self->has_one_divisor = true;
    for (int i = TPI_WIDTH; i >= 0; count *= tpi_box_extent(outputs, TPI_D + i--)) {
        const int64_t first = outputs->begin[TPI_D + i], usual = tpi_pool_divisor(op, i, first);
        for (int64_t o = tpi_box_extent(outputs, TPI_D + i) - 1; o >= 0; o--) {
            const int64_t factor = tpi_pool_divisor(op, i, first + o);
            self->has_one_divisor &= factor == usual;
            for (int64_t j = 0; j < count; j++)
                divisors[o * count + j] = divisors[j] * (double)factor;
        }
    }
}

/* Spreads the sums in buffer 0 along an axis, into the patch of the result if one is given. */
static void run_pass(spread *self, int spatial, tpi_shape *shape, const tpi_box *patch) {
    tpi_axis_pass *pass = &self->passes[spatial];
    const int axis = TPI_D + spatial;
    const int64_t size = tpi_sum_bytes(pass->sum);
    for (bool scans = pass->block > 0, is_done = false; !is_done; is_done = !scans, scans = false) {
        const tpi_array from = tpi_dense_array(self->buffers[0], size, shape);
        shape->counts[axis] = scans ? 2 * pass->outputs : pass->inputs;
        const tpi_array to = patch && !scans ? tpi_array_in_view(self->result, patch)
                                             : tpi_dense_array(self->buffers[1], size, shape);
        tpi_shape across = *shape;
        across.counts[axis] = 1;
        pass->to_step = to.strides[axis];
        pass->from_step = from.strides[axis];
        const tp_type type = patch ? self->kernel->result : size == 4 ? TP_F32 : TP_S64;
        tpi_nest nest = tpi_nest_of_arrays(&to, &from, &across);
        do {
            scans ? self->table->scan(&nest, pass) : self->table->sum_segments(&nest, pass, type);
        } while (tpi_nest_advance(&nest));
        self->buffers[0] = self->buffers[1];
        self->buffers[1] = from.data;
    }
}

static void spread_patch(spread *self, const tpi_box *patch, const tpi_box *outputs) {
    const tpi_backward_kernel *kernel = self->kernel;
    tpi_shape shape = tpi_shape_of(kernel->layout, outputs);
    const int64_t elements = tpi_shape_elements(&shape),
                  groups = shape.counts[TPI_N] * shape.counts[TPI_C];
    int32_t *values = (int32_t *)self->buffers[1];
    tpi_load_box(kernel, values, self->values, outputs, kernel->values, 0);
    if (self->has_one_divisor) {
        self->table->divide(kernel->sum, self->buffers[0], values, self->divisors, 1, 1, elements);
    } else {
        self->table->divide(kernel->sum, self->buffers[0], values, self->divisors, groups,
                            elements / (groups * shape.lanes), shape.lanes);
    }
    int order[TPI_SPATIAL];
    for (int i = 0, count = order_passes(kernel, order); i < count; i++)
        run_pass(self, order[i], &shape, i == count - 1 ? patch : NULL);
}

void tpi_spread_run(const tpi_backward_kernel *kernel, const tpi_view *result,
                    const tpi_view *values, const tpi_box *box, void *workspace) {
    tpi_box_cutter patches = tpi_first_part(kernel->layout, box, kernel->patch);
    const tpi_box *patch = &patches.part;
    const spread_offsets at = lay_out_box(kernel, patches.steps);
    char *memory = workspace;
    spread self = {kernel,
                   tpi_backward_table_of(kernel->target),
                   result,
                   values,
                   {memory + at.buffers[0], memory + at.buffers[1]},
                   .divisors = (double *)(memory + at.divisors)};
    do {
        const tpi_box outputs = tpi_window_outputs(&kernel->op->window, patch);
        if (tpi_box_is_empty(&outputs)) {
            const tpi_shape shape = tpi_shape_of(kernel->layout, patch);
            const tpi_array zeros = tpi_array_in_view(result, patch);
            tpi_clear_array(&zeros, &shape);
            continue;
        }
        const bool has_moved =
            patch->begin[TPI_N] == box->begin[TPI_N] && patch->begin[TPI_C] == box->begin[TPI_C];
        for (int i = 0; has_moved && i < TPI_SPATIAL; i++) {
            const tpi_axis *axis = &kernel->op->window.axes[i];
            self.passes[i] = (tpi_axis_pass){.sum = kernel->sum,
                                             .inputs = tpi_box_extent(patch, TPI_D + i),
                                             .outputs = tpi_box_extent(&outputs, TPI_D + i),
                                             .period = period_of(axis),
                                             .block = is_scanned(axis) ? max_terms(axis) : 0,
                                             .first = outputs.begin[TPI_D + i]};
            find_segments(axis, patch->begin[TPI_D + i], (tpi_segment *)(memory + at.segments[i]),
                          &self.passes[i]);
        }
        if (has_moved) tabulate_divisors(&self, &outputs);
        spread_patch(&self, patch, &outputs);
    } while (tpi_next_part(&patches));
}
