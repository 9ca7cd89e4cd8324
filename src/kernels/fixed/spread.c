/* The backward of any average. Each gradient is divided into its share, and the shares are then
 * spread from outputs to inputs along one axis at a time. Neighbouring inputs that lie in the same
 * windows make a segment, whose sum is computed once:
 *
 *     windows    a a a a a
 *                      b b b b b
 *                            c c c c c
 *     segments  |  a  |a+b|b|b+c|  c  |
 *
 * Where many windows overlap, a block scan (van Herk) makes each sum from two partial ones. At
 * stride 1 each input has other windows than its neighbour, so a segment's terms slide with it. */
#include <math.h>
#include <string.h>

#include "src/kernels/fixed/patch.h"

enum { SCRATCH_BYTES = 256 << 10, MAX_UNSCANNED_TERMS = 8 };

/* A scan also rounds what it carries, adds that, and joins two blocks. */
_Static_assert(MAX_UNSCANNED_TERMS - 1 <= TPI_TERMS_PER_CARRY + 2 &&
                   (TPI_TERMS_PER_CARRY + 2) * TPI_SPATIAL <= TPI_MAX_ADDITIONS,
               "sums keep their bound");

#define DECLARE(name, isa, lanes) extern const tpi_spread_table tpi_spread_table_##name;
#define ADDRESS(name, isa, lanes) &tpi_spread_table_##name,
TPI_EACH_TARGET(DECLARE)
static const tpi_spread_table *const tables[] = {TPI_EACH_TARGET(ADDRESS)};

/* Offsets in the workspace. Each step reads one of the buffers and writes the other. */
typedef struct {
    int64_t segments[TPI_SPATIAL], divisors, buffers[2], bytes;
} spread_offsets;

typedef struct {
    const tpi_backward_kernel *kernel;
    const tpi_spread_table *table;
    const tpi_view *values;
    char *buffers[2];
    /* These are the same for a patch of any plane. */
    tpi_axis_pass passes[TPI_SPATIAL];
    tpi_spread_segment *segments[TPI_SPATIAL];
    tpi_divisors divisors;
} spread;

static int64_t period_of(const tpi_axis *axis) {
    return axis->dilation == 1 ? 1 : axis->dilation / tpi_gcd(axis->dilation, axis->stride);
}

/* The most windows that hold one input, if the axis had no ends. Away from those, an input lies in
 * at most one window fewer. */
static int64_t max_terms(const tpi_axis *axis) {
    if (axis->adaptive || axis->out == 1) return tpi_axis_max_outputs(axis, 1);
    return tpi_ceil_div(axis->kernel,
                        tpi_max(axis->stride / tpi_gcd(axis->dilation, axis->stride), 1));
}

static bool is_scanned(const tpi_axis *axis) {
    return axis->out > MAX_UNSCANNED_TERMS && max_terms(axis) > MAX_UNSCANNED_TERMS;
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
        at.segments[i] = tpi_reserve(&at.bytes, segments, sizeof(tpi_spread_segment));
        shape.counts[TPI_D + i] = outputs;
        pixels *= outputs;
    }
    at.divisors = tpi_reserve(&at.bytes, pixels, sizeof(double));
    int order[TPI_SPATIAL];
    int64_t sums[2] = {0, 0};
    for (int i = 0, buffer = 0, count = order_passes(kernel, order); i < count; i++) {
        for (int copies = 1; copies <= 1 + is_scanned(&axes[order[i]]); copies++, buffer ^= 1)
            sums[buffer] =
                tpi_max(sums[buffer], tpi_mul_saturated(tpi_shape_elements(&shape), copies));
        shape.counts[TPI_D + order[i]] = extents[TPI_D + order[i]];
    }
    for (int i = 0; i < 2; i++)
        at.buffers[i] = tpi_reserve(&at.bytes, sums[i], tpi_sum_bytes(kernel->sum));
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

static bool may_slide(const tpi_axis *axis) {
    return !axis->adaptive && axis->stride == 1 && axis->dilation == 1;
}

static double vectors_of(const tpi_backward_kernel *kernel, double sums) {
    return sums * (double)tpi_sum_bytes(kernel->sum) / 4 / (double)tpi_target_lanes(kernel->target);
}

/* The figures are fitted to timings in cache. All lines of a box share the search for segments. */
static double pass_cycles(const tpi_backward_kernel *kernel, const tpi_shape *shape, int spatial) {
    const tpi_axis *axis = &kernel->op->window.axes[spatial];
    const double in = (double)axis->in, out = (double)axis->out;
    double run = (double)shape->group_size, lines = 1;
    for (int i = 0; i < TPI_D + spatial; i++) lines *= (double)shape->counts[i];
    for (int i = TPI_D + spatial + 1; i < TPI_AXES; i++) run *= (double)shape->counts[i];
    const bool has_whole_strides = !axis->adaptive && axis->kernel % axis->stride == 0;
    const double slid = may_slide(axis) ? fmax(fmin(out - (double)axis->kernel + 1, in), 0) : 0;
    /* Windows that start or end in padding make no cut there. */
    const double uncut = floor((double)axis->pad_begin / (double)axis->stride);
    const double cuts = fmax(out - uncut, 1) * (has_whole_strides && slid == 0 ? 1 : 2);
    const double segments = axis->dilation > 1 ? in : fmin(in - slid, cuts);
    const double terms = is_scanned(axis) ? 2 : fmin((double)max_terms(axis), out);
    const double dense = vectors_of(kernel, run), vectors = run == 1 ? dense : ceil(dense);
    const double slides = slid == 0 ? 0 : is_scanned(axis) ? 2 * slid / (double)axis->kernel : 1;
    const double line = segments * (8 + ceil(dense) * (0.7 + 0.4 * terms)) + (in - slid) * vectors +
                        37 * slides + slid * dense * (1 + 0.7 * terms) +
                        (is_scanned(axis) ? 7.5 * out * ceil(dense) : 0);
    return lines * line + 30 * segments * fmin(lines * in * run * 4 / SCRATCH_BYTES, 1);
}

static double estimate_cycles(const tpi_backward_kernel *kernel) {
    const tpi_axis *axes = kernel->op->window.axes;
    const int64_t dims[] = {1, kernel->channels, axes[0].out, axes[1].out, axes[2].out};
    tpi_shape shape = tpi_shape_of_extents(kernel->layout, dims);
    const double shares = (double)tpi_shape_elements(&shape);
    double cycles = 4.5 * vectors_of(kernel, shares);
    bool is_global = true;
    double vectors = shares * (double)tpi_type_bytes(kernel->result) / 4 /
                     (double)tpi_target_lanes(kernel->target);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        is_global &= axes[i].out == 1 && tpi_axis_taps(&axes[i], 0).count == axes[i].in;
        vectors *= (double)axes[i].in;
    }
    if (is_global)
        return cycles + (shape.group_size > 1 ? 40 : 5) * (double)shape.counts[TPI_C] +
               1.5 * vectors;
    int order[TPI_SPATIAL];
    for (int i = 0, count = order_passes(kernel, order); i < count; i++) {
        cycles += pass_cycles(kernel, &shape, order[i]);
        shape.counts[TPI_D + order[i]] = axes[order[i]].in;
    }
    return cycles;
}

void tpi_spread_prepare(tpi_backward_kernel *kernel) {
    kernel->sum = kernel->result == TP_S32   ? TPI_SUM_S64
                  : kernel->result == TP_F64 ? TPI_SUM_F64
                                             : TPI_SUM_F32;
    tpi_start_patch(kernel);
    tpi_grow_patch(kernel, SCRATCH_BYTES, patch_bytes);
    kernel->cycles = estimate_cycles(kernel);
}

/* Of the outputs from `first` up to `started`, whose spans hold x, finds those with a tap there. */
static tpi_spread_segment dilated_segment(const tpi_axis *axis, int64_t period, int64_t x,
                                          int64_t first, int64_t started) {
    while (first < started) {
        const int64_t past_tap = (x - tpi_axis_origin(axis, first)) % axis->dilation;
        if (past_tap == 0)
            return (tpi_spread_segment){first, period, (started - 1 - first) / period + 1, 1,
                                        false};
        first += tpi_min(tpi_ceil_div(past_tap, axis->stride), started - first);
    }
    return (tpi_spread_segment){.repeats = 1};
}

/* Restates a sum as the end of one block and the start of the next. Terms within one block reach
 * one of its ends, since they are at most one fewer than it has, or stop where the axis does. */
static void use_scan(const tpi_axis_pass *pass, tpi_spread_segment *segment) {
    if (segment->count == 0) return;
    const int64_t output = pass->first + segment->first;
    const int64_t skipped = (pass->period == 1 ? output : output / pass->period) % pass->block;
    const int64_t to_prefix = pass->outputs + (segment->count - 1) * pass->period;
    if (skipped == 0) segment->first += to_prefix;
    if (segment->slides)
        segment->repeats = skipped ? tpi_min(segment->repeats, pass->block - skipped) : 1;
    segment->step = to_prefix;
    segment->count = segment->count > pass->block - skipped ? 2 : 1;
}

/* These give where a window's span starts and ends, or INT64_MAX past the last output. */
static int64_t window_start(const tpi_axis *axis, int64_t output) {
    return output < axis->out ? tpi_axis_origin(axis, output) : INT64_MAX;
}

static inline int64_t window_end(const tpi_axis *axis, int64_t output) {
    if (output >= axis->out) return INT64_MAX;
    return axis->adaptive ? tpi_ceil_div((output + 1) * axis->in, axis->out)
                          : tpi_axis_origin(axis, output) + tpi_axis_span(axis);
}

static void find_segments(const tpi_axis *axis, int64_t begin, tpi_spread_segment *segment,
                          tpi_axis_pass *pass) {
    const int64_t end = begin + pass->inputs;
    int64_t ended = pass->first, started = pass->first;
    int64_t next_end = window_end(axis, ended), next_start = window_start(axis, started);
    pass->segments = segment;
    for (int64_t x = begin; x < end; x += segment++->repeats) {
        while (next_end <= x) next_end = window_end(axis, ++ended);
        while (next_start <= x) next_start = window_start(axis, ++started);
        const int64_t repeats = tpi_min(tpi_min(next_start, next_end), end) - x;
        *segment = axis->dilation == 1
                       ? (tpi_spread_segment){ended, 1, started - ended, repeats, false}
                       : dilated_segment(axis, pass->period, x, ended, started);
        if (may_slide(axis) && segment->count == axis->kernel) {
            segment->repeats = tpi_min(axis->out - started + 1, end - x);
            segment->slides = true;
        }
        segment->first = segment->count ? segment->first - pass->first : 0;
        if (segment->count <= 1) segment->step = 0;
        if (pass->block) use_scan(pass, segment);
        if (segment->slides) {
            next_end = window_end(axis, ended += segment->repeats - 1);
            next_start = window_start(axis, started += segment->repeats - 1);
        }
    }
    pass->segments_end = segment;
}

static bool has_one_divisor(const tpi_pool_op *op, const tpi_box *outputs) {
    bool has_one = true;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &op->window.axes[i];
        const int64_t begin = outputs->begin[TPI_D + i], end = outputs->end[TPI_D + i];
        for (int64_t o = begin + 1; has_one && o < end; o++) {
            has_one = tpi_pool_divisor(op, i, o) == tpi_pool_divisor(op, i, begin);
            if (o >= axis->inner_begin) o = tpi_max(o, axis->inner_end - 1);
        }
    }
    return has_one;
}

static void tabulate_divisors(const tpi_pool_op *op, const tpi_box *outputs,
                              tpi_divisors *divisors) {
    const bool has_one = has_one_divisor(op, outputs);
    double *at = divisors->at;
    int64_t pixels = 1;
    at[0] = 1;
    for (int i = TPI_WIDTH; i >= 0; i--) {
        const int64_t count = has_one ? 1 : tpi_box_extent(outputs, TPI_D + i);
        const tpi_axis *axis = &op->window.axes[i];
        double factor = 0;
        for (int64_t o = count - 1; o >= 0; o--) {
            const int64_t output = outputs->begin[TPI_D + i] + o;
            if (o == count - 1 || output < axis->inner_begin || output + 1 >= axis->inner_end)
                factor = (double)tpi_pool_divisor(op, i, output);
            for (int64_t p = 0; p < pixels; p++) at[o * pixels + p] = at[p] * factor;
        }
        pixels *= count;
    }
    divisors->pixels = pixels;
}

static void plan_passes(spread *self, const tpi_box *patch, const tpi_box *outputs) {
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &self->kernel->op->window.axes[i];
        self->passes[i] = (tpi_axis_pass){.sum = self->kernel->sum,
                                          .inputs = tpi_box_extent(patch, TPI_D + i),
                                          .outputs = tpi_box_extent(outputs, TPI_D + i),
                                          .period = period_of(axis),
                                          .block = is_scanned(axis) ? max_terms(axis) : 0,
                                          .first = outputs->begin[TPI_D + i]};
        find_segments(axis, patch->begin[TPI_D + i], self->segments[i], &self->passes[i]);
    }
    tabulate_divisors(self->kernel->op, outputs, &self->divisors);
}

/* The sums of a patch, on their way from the outputs' shape to the inputs'. */
typedef struct {
    char *data, *spare;
    tpi_shape shape;
} partial_sums;

/* Starts a step that leaves `count` sums along an axis, in `result` or else in the spare buffer. */
static tpi_nest start_step(partial_sums *sums, int axis, int64_t count, const tpi_array *result,
                           tpi_axis_pass *pass) {
    const tpi_array from = tpi_dense_array(sums->data, tpi_sum_bytes(pass->sum), &sums->shape);
    sums->shape.counts[axis] = count;
    const tpi_array to = result ? *result : tpi_dense_array(sums->spare, from.size, &sums->shape);
    sums->data = sums->spare;
    sums->spare = from.data;
    pass->to_step = to.strides[axis];
    pass->from_step = from.strides[axis];
    tpi_shape across = sums->shape;
    across.counts[axis] = 1;
    return tpi_nest_of_arrays(&to, &from, &across);
}

static void sum_segments(const spread *self, tpi_nest nest, const tpi_axis_pass *pass,
                         tp_type type) {
    do {
        self->table->sum_segments(&nest, pass, type);
    } while (tpi_nest_advance(&nest));
}

/* If each plane is dense and lies in one window, as in a global pool, fills it as one long row. */
static bool fill_planes(const spread *self, partial_sums *sums, const tpi_array *result) {
    tpi_spread_segment all = {.count = 1, .repeats = 1};
    for (int i = TPI_WIDTH; i >= 0; i--) {
        const tpi_axis_pass *pass = &self->passes[i];
        const bool is_dense =
            pass->inputs == 1 || result->strides[TPI_D + i] == all.repeats * result->strides[TPI_W];
        if (!is_dense || pass->outputs > 1 || pass->segments->count != 1 ||
            pass->segments->repeats < pass->inputs)
            return false;
        all.repeats *= pass->inputs;
    }
    tpi_axis_pass row = {.sum = self->kernel->sum,
                         .inputs = all.repeats,
                         .outputs = 1,
                         .segments = &all,
                         .segments_end = &all + 1};
    sum_segments(self, start_step(sums, TPI_W, row.inputs, result, &row), &row,
                 self->kernel->result);
    return true;
}

static void spread_patch(spread *self, const tpi_array *result, const tpi_box *outputs) {
    const tpi_backward_kernel *kernel = self->kernel;
    partial_sums sums = {self->buffers[0], self->buffers[1], tpi_shape_of(kernel->layout, outputs)};
    const tpi_array shares = tpi_dense_array(sums.data, tpi_sum_bytes(kernel->sum), &sums.shape);
    const tpi_array values = tpi_array_in_view(self->values, outputs);
    self->divisors.group_size = sums.shape.group_size;
    tpi_nest nest = tpi_nest_of_arrays(&shares, &values, &sums.shape);
    do {
        self->table->divide(&nest, kernel->values, &self->divisors);
    } while (tpi_nest_advance(&nest));
    if (fill_planes(self, &sums, result)) return;
    int order[TPI_SPATIAL];
    for (int i = 0, count = order_passes(kernel, order); i < count; i++) {
        tpi_axis_pass *pass = &self->passes[order[i]];
        if (pass->block) {
            nest = start_step(&sums, TPI_D + order[i], 2 * pass->outputs, NULL, pass);
            do {
                self->table->scan(&nest, pass);
            } while (tpi_nest_advance(&nest));
        }
        const bool is_last = i == count - 1;
        const tp_type kept = kernel->sum == TPI_SUM_F32   ? TP_F32
                             : kernel->sum == TPI_SUM_F64 ? TP_F64
                                                          : TP_S64;
        nest = start_step(&sums, TPI_D + order[i], pass->inputs, is_last ? result : NULL, pass);
        sum_segments(self, nest, pass, is_last ? kernel->result : kept);
    }
}

void tpi_spread_run(const tpi_backward_kernel *kernel, const tpi_view *result,
                    const tpi_view *values, const tpi_box *box, void *workspace) {
    tpi_box_cutter patches = tpi_first_part(kernel->layout, box, kernel->patch);
    const tpi_box *patch = &patches.part;
    const spread_offsets at = lay_out_box(kernel, patches.steps);
    char *memory = workspace;
    spread self = {.kernel = kernel,
                   .table = tables[kernel->target],
                   .values = values,
                   .buffers = {memory + at.buffers[0], memory + at.buffers[1]},
                   .divisors.at = (double *)(memory + at.divisors)};
    for (int i = 0; i < TPI_SPATIAL; i++)
        self.segments[i] = (tpi_spread_segment *)(memory + at.segments[i]);
    do {
        const tpi_box outputs = tpi_window_outputs(&kernel->op->window, patch);
        const tpi_array to = tpi_array_in_view(result, patch);
        if (tpi_box_is_empty(&outputs)) {
            const tpi_shape shape = tpi_shape_of(kernel->layout, patch);
            tpi_clear_array(&to, &shape);
            continue;
        }
        if (patch->begin[TPI_N] == box->begin[TPI_N] && patch->begin[TPI_C] == box->begin[TPI_C])
            plan_passes(&self, patch, &outputs);
        spread_patch(&self, &to, &outputs);
    } while (tpi_next_part(&patches));
}
