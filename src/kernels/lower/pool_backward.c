/* A backward pool as funcs. Each place gathers from the windows that hold it, so nothing is zeroed
 * first, and no two tiles add to one place.
 *
 * Along an axis with a stride of s, the places of each phase x % s meet the same taps. So a phase
 * is a sum with a stride of 1 over the gradient, and the result interleaves the phases. For a
 * kernel of 3 and a stride of 2:
 *
 *     gradient   a       b       c
 *     result     a   a  a+b  b  b+c  c   c       phase 0 has taps 0 and 2, and phase 1 has tap 1
 *
 * An average sends the same share to each tap. A maximum has a func for each tap, which is the
 * gradient where the index names that tap, and 0 elsewhere. */
#include "src/kernels/fixed/indices.h"
#include "src/kernels/lower/formulas.h"
#include "src/kernels/lower/window.h"

/* These bound the funcs, and the passes of a loop. */
enum { MAX_COMPARED_TAPS = 256, MAX_OUTER_PHASES = 32 };

typedef struct {
    tpi_axis_windows windows; /* their kernel is 0 if no tap has the phase */
    /* Their tap i is the pool's tap first_tap - i * tap_step. */
    int64_t first_tap, tap_step;
} phase;

static phase phase_of(const tpi_pool_op *op, int along, int64_t pixel, int64_t number) {
    const tpi_axis *axis = &op->window.axes[along - TPI_D];
    const int64_t period = tpi_axis_period(axis), common = tpi_gcd(axis->dilation, period);
    phase own = {{{axis->out, tpi_ceil_div(axis->in, period), .stride = 1,
                   .dilation = axis->dilation / common},
                  along,
                  .is_sum = true,
                  .pixel = pixel,
                  .lane_bytes = 4},
                 .tap_step = period / common};
    for (int64_t tap = axis->kernel - 1; tap >= tpi_max(axis->kernel - own.tap_step, 0); tap--) {
        const int64_t distance = tap * axis->dilation - axis->pad_begin - number;
        if (distance % period != 0) continue;
        own.first_tap = tap;
        own.windows.axis.kernel = tap / own.tap_step + 1;
        own.windows.axis.pad_begin = distance / period;
    }
    return own;
}

/* Counts the most additions that a share passes through along an axis, or gives a negative number
 * if programs cannot take its phases. */
static int64_t additions_along(const tpi_pool_op *op, int along, int64_t pixel) {
    const tpi_axis_windows forward = tpi_axis_windows_of(op, along, pixel);
    const int64_t period = tpi_axis_period(&forward.axis);
    if (period > TPI_MAX_PERIOD || !tpi_axis_windows_fit(&forward)) return -1;
    const bool is_max = op->kind == TP_POOL_MAX;
    int64_t most = 0;
    for (int64_t number = 0; number < period; number++) {
        const tpi_axis_windows windows = phase_of(op, along, pixel, number).windows;
        if (windows.axis.kernel == 0) continue;
        if (!tpi_axis_windows_fit(&windows) || (is_max && windows.axis.kernel > TPI_MAX_TAPS))
            return -1;
        most = tpi_max(most,
                       is_max ? windows.axis.kernel / 2 + 1 : tpi_axis_windows_additions(&windows));
    }
    return most;
}

static bool fits_pipeline(const tpi_kernel_request *request) {
    const tpi_pool_op *op = &request->op->pool;
    const bool is_max = op->kind == TP_POOL_MAX;
    if (is_max && (op->window.taps > MAX_COMPARED_TAPS ||
                   (op->format != TP_INDEX_WINDOW && !tpi_flat_indices_fit(op, request->result))))
        return false;
    const int64_t pixel = tpi_pixel_of(request->layout, request->result);
    int64_t additions = 0, phases = 1;
    for (int along = TPI_D; along < TPI_AXES; along++) {
        const int64_t own = additions_along(op, along, pixel);
        if (own < 0) return false;
        additions += own;
        if (along != TPI_W) phases *= tpi_axis_period(&op->window.axes[along - TPI_D]);
    }
    if (request->source->type == TP_S32)
        return phases <= MAX_OUTER_PHASES && tpi_max(op->window.taps, op->divisor) <= INT16_MAX;
    /* A share of three tables has three more roundings than a quotient. */
    return phases <= MAX_OUTER_PHASES && additions + (is_max ? 0 : 3) <= TPI_MAX_ADDITIONS;
}

double tpi_backward_pipeline_cycles(const tpi_kernel_request *request) {
    if (!fits_pipeline(request)) return INFINITY;
    const tpi_pool_op *op = &request->op->pool;
    const int64_t lanes = tpi_target_lanes(request->target);
    const int64_t pixel = tpi_pixel_of(request->layout, request->result);
    double vectors = tpi_vectors_in(request->source, request->layout, lanes);
    /* The rows of a plane that is too large to unroll may not fill their vectors. */
    const int64_t *dims = request->result->dims, row = request->source->dims[TPI_W] * pixel;
    if ((double)dims[TPI_H] * (double)dims[TPI_W] > 16.0 * (double)lanes && dims[TPI_H] > 1)
        vectors *= sqrt((double)tpi_round_up(row, lanes) / (double)row);
    double cycles = op->kind == TP_POOL_MAX ? 1.6 * vectors * (double)op->window.taps : vectors;
    for (int along = TPI_D; along < TPI_AXES; along++) {
        const tpi_axis *axis = &op->window.axes[along - TPI_D];
        const int64_t period = tpi_axis_period(axis);
        for (int64_t number = 0; op->kind != TP_POOL_MAX && number < period; number++) {
            const tpi_axis_windows windows = phase_of(op, along, pixel, number).windows;
            if (windows.axis.kernel)
                cycles += tpi_axis_windows_cycles(&windows, vectors, lanes, 0.4);
        }
        vectors *= (double)axis->in / (double)axis->out;
    }
    const int64_t period = tpi_axis_period(&op->window.axes[TPI_WIDTH]);
    const double shuffles = (op->kind == TP_POOL_MAX ? 0.4 : 0.1) *
                            (double)(tpi_min(period, tpi_ceil_div(lanes, pixel)) - 1);
    const double narrowing =
        tpi_type_bytes(request->result->type) < 4 ? 1 + tpi_windows_overlap(&op->window) : 0;
    return (cycles + vectors * (1 + shuffles + narrowing)) * (request->source->type == TP_S32 ? 3
                                                              : request->result->type == TP_F64
                                                                  ? 2
                                                                  : 1);
}

typedef struct {
    tpi_funcs *funcs;
    const tpi_definition *node;
    const tpi_pool_op *op;
} definer;

/* Sums one phase. A maximum's tap i along the axis has the func terms[i * pitch]. */
static int sum_phase(const definer *self, const phase *own, const int *terms, int64_t pitch) {
    const tpi_axis_windows *windows = &own->windows;
    if (windows->axis.kernel == 0) return tpi_func_constant(self->funcs, 0);
    if (self->op->kind != TP_POOL_MAX)
        return tpi_reduce_along(self->funcs, windows, (tpi_reduced){terms[0], -1, false}).values;
    int sources[TPI_MAX_TAPS];
    for (int tap = 0; tap < windows->axis.kernel; tap++)
        sources[tap] = terms[(own->first_tap - tap * own->tap_step) * pitch];
    return tpi_sum_along(self->funcs, windows, sources);
}

static int gather_along(const definer *self, int along, const int *terms, int64_t pitch) {
    const tpi_tensor *result = self->node->result;
    const int64_t period = tpi_axis_period(&self->op->window.axes[along - TPI_D]);
    const int64_t extent = self->node->extents[along];
    const tpi_func *like = &self->funcs->at[terms[0]];
    tpi_func phases = {TPI_FUNC_INTERLEAVE, like->type,
                       .window = {.axis = along, .divisor = (int)period}};
    memcpy(phases.dims, like->dims, sizeof phases.dims);
    memcpy(phases.extents, like->extents, sizeof phases.extents);
    phases.dims[along] = result->dims[along], phases.extents[along] = extent;
    tpi_axis last = {.kernel = -1};
    for (int number = 0; number < period; number++) {
        phase own = phase_of(self->op, along, tpi_pixel_of(result->layout, result), number);
        own.windows.extent = tpi_ceil_div(extent - 1, period) + 1;
        const bool is_repeated = self->op->kind != TP_POOL_MAX &&
                                 own.windows.axis.kernel == last.kernel &&
                                 own.windows.axis.pad_begin == last.pad_begin;
        phases.arguments[phases.argument_count++] =
            is_repeated ? phases.arguments[number - 1] : sum_phase(self, &own, terms, pitch);
        last = own.windows.axis;
    }
    return period == 1 ? phases.arguments[0] : tpi_func_add(self->funcs, &phases);
}

static tpi_ir_value build_if_named(tpi_ir_builder *ir, const tpi_func *func,
                                   const tpi_ir_value *arguments) {
    return IF(EQ_I32, (vec){arguments[1]}, func->formula.numbers[0], (vec){arguments[0]}, 0).value;
}

/* Gives the index that names a tap: its number, or its flat distance from tap 0. */
static int32_t name_of(const tpi_pool_op *op, int64_t tap) {
    if (op->format == TP_INDEX_WINDOW) return (int32_t)tap;
    const tpi_numbering flat = tpi_numbering_of(op);
    return (int32_t)tpi_tap_distance(op->window.axes, &flat, tap);
}

/* A window along W sets its source's margin, so each source here is one of this node's own funcs.
 */
static int gather(const definer *self, int shares, int indices) {
    const bool is_max = self->op->kind == TP_POOL_MAX;
    int terms[MAX_COMPARED_TAPS] = {shares};
    int64_t count = is_max ? self->op->window.taps : 1;
    for (int64_t tap = 0; is_max && tap < count; tap++) {
        const tpi_formula if_named = {build_if_named, .instructions = 2, .keeps_zeros = true,
                                      .numbers = {name_of(self->op, tap)}};
        terms[tap] = tpi_func_formula(self->funcs, self->funcs->at[shares].type, if_named, shares,
                                      indices, -1);
    }
    for (int along = TPI_D; along < TPI_AXES; along++) {
        if (is_max) count /= self->op->window.axes[along - TPI_D].kernel;
        for (int64_t i = 0; i < count; i++) terms[i] = gather_along(self, along, terms + i, count);
    }
    return terms[0];
}

static tpi_ir_value build_share(tpi_ir_builder *ir, const tpi_func *func,
                                const tpi_ir_value *arguments) {
    const vec gradient = {arguments[0]}, factor = {arguments[1]};
    if (func->type == TP_F32) return MUL(gradient, factor).value;
    if (func->type == TP_F64) return OP2(div_f64, gradient, factor).value;
    return join_halves(ir, TPI_IR_f64_to_s32, WDIV(WIDEN_INTS(gradient), WIDEN(factor))).value;
}

/* Joins the sums of the low and the high halves, and saturates. */
static tpi_ir_value build_joined(tpi_ir_builder *ir, const tpi_func *func,
                                 const tpi_ir_value *arguments) {
    (void)func;
    const vec low = {arguments[0]}, high = IADD((vec){arguments[1]}, SHR(low, 16));
    const vec whole = OR(SHL(high, 16), AND(low, UINT16_MAX));
    return IF(GT_S32, high, INT16_MAX, INT32_MAX, IF(GT_S32, INT16_MIN, high, INT32_MIN, whole))
        .value;
}

int tpi_define_backward(tpi_funcs *funcs, const tpi_definition *node) {
    const definer self = {funcs, node, &node->op->pool};
    const tp_type type =
        node->result->type == TP_S32 || node->result->type == TP_F64 ? node->result->type : TP_F32;
    int shares = node->operands[0], indices = node->operands[1];
    if (self.op->kind != TP_POOL_MAX) {
        shares = tpi_func_as(funcs, shares, type);
        int64_t extents[TPI_AXES];
        memcpy(extents, funcs->at[shares].extents, sizeof extents);
        const tpi_table_kind kind = type == TP_F32 ? TPI_TABLE_OF_RATIOS : TPI_TABLE_OF_DIVISORS;
        const int factors = type == TP_F64
                                ? tpi_f64_divisors(funcs, self.op, extents)
                                : tpi_product_of_tables(funcs, self.op, kind, extents, -1);
        const tpi_formula share = {build_share, .instructions = type == TP_F32 ? 1 : 16,
                                   .keeps_zeros = type != TP_S32};
        shares = tpi_func_formula(funcs, type, share, shares, factors, -1);
    } else if (self.op->format != TP_INDEX_WINDOW) {
        indices = tpi_relative_indices(funcs, self.op, indices);
    }
    /* Where windows do not overlap nothing is added, so each share can be rounded just once. */
    if (!tpi_windows_overlap(&self.op->window))
        return gather(&self, tpi_func_as(funcs, shares, node->result->type), indices);
    if (type != TP_S32)
        return tpi_func_as(funcs, gather(&self, tpi_func_as(funcs, shares, type), indices),
                           node->result->type);
    const int low = gather(&self, tpi_half_of_s32(funcs, shares, false), indices);
    const int high = gather(&self, tpi_half_of_s32(funcs, shares, true), indices);
    return tpi_func_formula(funcs, TP_S32, (tpi_formula){build_joined, .instructions = 9}, low,
                            high, -1);
}
