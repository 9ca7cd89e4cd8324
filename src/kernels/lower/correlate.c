/* The lowering of weighted windows. In a pipeline, each line of the kernel along its outermost axis
 * is a weighted window, and plain sums along the other axes take one tap of each. */
#include <math.h>

#include "src/kernels/fixed/correlate.h"
#include "src/kernels/lower/taps.h"
#include "src/kernels/lower/window.h"

enum { MAX_TAPS = 64, WEIGHTS_IN_REGISTERS = 12, MAX_SPAN = 1 << 22 };

/* Adds an input for each of the weights along one axis, and gives the first. */
static int add_weights(tpi_funcs *funcs, const tpi_definition *node, int64_t line, int64_t lines,
                       int64_t kernel) {
    const tpi_correlation_op *op = &node->op->correlation;
    const int first = funcs->count;
    for (int64_t tap = 0; tap < kernel; tap++) {
        tpi_func weight = funcs->at[node->operands[1]];
        int64_t rest = tap * lines + line;
        if (op->is_flipped) rest = op->pool.window.taps - 1 - rest;
        for (int axis = TPI_W; axis >= TPI_D; axis--) {
            weight.memory.offset += rest % weight.dims[axis] * weight.memory.tensor.strides[axis];
            rest /= weight.dims[axis];
            weight.dims[axis] = weight.extents[axis] = 1;
        }
        weight.memory.is_weight = true, weight.memory.is_prefetched = false;
        (void)tpi_func_add(funcs, &weight);
    }
    return first;
}

static tp_border copying_border(const tpi_definition *node) {
    const tp_border border = node->op->correlation.border;
    return border == TP_BORDER_CONSTANT ? TP_BORDER_NONE : border;
}

/* Whether the rows or planes under a window along one axis would evict each other. */
static bool crowds_sets(const tpi_definition *node) {
    const tpi_window *window = &node->op->pool.window;
    int64_t pitch =
        tpi_pixel_of(node->result->layout, node->result) * tpi_type_bytes(node->result->type);
    for (int i = TPI_WIDTH; window->axes[i].kernel == 1; i--)
        pitch = tpi_mul_saturated(pitch, window->axes[i].in);
    return window->taps > tpi_rows_in_l1(pitch);
}

/* A func has one margin, so a window with a border along W reads a copy of its own. So does one
 * whose source has a bad pitch, since a ring has a better one. */
static int source_of(tpi_funcs *funcs, const tpi_definition *node) {
    const int x = node->operands[0];
    if (!node->op->correlation.border) return x;
    const bool is_along_rows = node->op->pool.window.axes[TPI_WIDTH].kernel > 1;
    if (!is_along_rows && !crowds_sets(node)) return x;
    const int copy = tpi_func_convert(funcs, x, funcs->at[x].type);
    if (is_along_rows) funcs->at[copy].margin_border = copying_border(node);
    funcs->at[copy].needs_ring = !is_along_rows;
    return copy;
}

/* Tap i is from func sources[i * pitch]. `weights` is 0 for a plain sum. */
static int add_sum(tpi_funcs *funcs, const tpi_definition *node, int along, const int *sources,
                   int64_t pitch, int weights) {
    const tpi_axis *axis = &node->op->pool.window.axes[along - TPI_D];
    const int kernel = (int)axis->kernel;
    const int each = (int)tpi_ceil_div(kernel, tpi_ceil_div(kernel, TPI_MAX_TAPS));
    int sum = -1;
    for (int first = 0; first < kernel; first += each) {
        tpi_func window = tpi_empty_window(funcs, node, sources[0], TPI_REDUCE_SUM, along);
        if (weights) window.window.weights = weights + first;
        if (weights) window.window.border = copying_border(node);
        for (int tap = first; tap < tpi_min(first + each, kernel); tap++)
            tpi_add_tap(&window, sources[tap * pitch], tap * axis->dilation - axis->pad_begin);
        sum = tpi_merge_windows(funcs, sum, tpi_func_add(funcs, &window));
    }
    return sum;
}

static int define_correlate(tpi_funcs *funcs, const tpi_definition *node) {
    const tpi_window *window = &node->op->pool.window;
    int sums[MAX_TAPS] = {source_of(funcs, node)};
    int64_t lines = window->taps;
    bool is_weighted = false;
    for (int along = TPI_D; along < TPI_AXES; along++) {
        const tpi_axis *axis = &window->axes[along - TPI_D];
        const bool weighs = !is_weighted && (axis->kernel > 1 || along == TPI_W);
        if (!weighs && axis->kernel == 1 && axis->out == axis->in) continue;
        const int x = sums[0];
        lines /= axis->kernel, is_weighted |= weighs;
        for (int64_t line = 0; line < (is_weighted ? lines : 1); line++) {
            sums[line] = weighs ? add_sum(funcs, node, along, &x, 0,
                                          add_weights(funcs, node, line, lines, axis->kernel))
                                : add_sum(funcs, node, along, sums + line, lines, 0);
        }
    }
    return sums[0];
}

static double vectors_of(const tpi_kernel_request *request, const tpi_tensor *tensor) {
    return tpi_vectors_in(tensor, request->layout,
                          tpi_target_lanes(request->target) * 4 / tpi_type_bytes(tensor->type));
}

/* Weights with the source's dims could be funcs of the same pipeline, and not inputs. */
static bool fits_pipeline(const tpi_kernel_request *request) {
    const tpi_window *window = &request->op->pool.window;
    bool fits = window->taps <= MAX_TAPS, has_places = false;
    for (const tpi_axis *axis = window->axes; axis != window->axes + TPI_SPATIAL; axis++) {
        fits &= axis->stride <= TPI_MAX_STRIDE && axis->in <= TPI_MAX_DIM &&
                tpi_axis_span(axis) <= MAX_SPAN;
        has_places |= axis->in > axis->kernel;
    }
    const tpi_axis *width = &window->axes[TPI_WIDTH];
    return fits && has_places &&
           tpi_mul_saturated(tpi_axis_span(width) + TPI_MAX_LANES * (width->stride - 1),
                             tpi_pixel_of(request->layout, request->result)) <= MAX_SPAN;
}

static double correlate_pipeline_cycles(const tpi_kernel_request *request) {
    if (!fits_pipeline(request)) return INFINITY;
    const tpi_window *window = &request->op->pool.window;
    const double taps = (double)window->taps, spilled = fmax(taps - WEIGHTS_IN_REGISTERS, 0);
    const bool gathers = tpi_pixel_of(request->layout, request->result) < TPI_MAX_LANES / 2;
    return vectors_of(request, request->result) * (1 + 0.7 * taps + 0.3 * spilled) *
           (gathers ? (double)window->axes[TPI_WIDTH].stride : 1);
}

/* The kernel knows no border. With a stride along W, it takes a pixel or a gathered vector at a
 * time. */
static double correlate_cycles(const tpi_kernel_request *request) {
    if (request->op->correlation.border) return INFINITY;
    const tpi_window *window = &request->op->pool.window;
    const double lanes = (double)tpi_target_lanes(request->target);
    const double pixel = (double)tpi_pixel_of(request->layout, request->result);
    const double waste = window->axes[TPI_WIDTH].stride > 1 ? fmax(lanes / pixel, 1) : 1;
    return vectors_of(request, request->result) * (2 + 0.7 * (double)window->taps) * waste;
}

static void run_correlate(const tpi_kernel_call *call) {
    tpi_correlate_run(call->target, &call->op->pool.window, call->op->correlation.is_flipped,
                      call->layout, call->result, call->operands[0], call->operands[1], call->box);
}

const tpi_lowering tpi_lowering_correlate = {.define = define_correlate,
                                             .pipeline_cycles = correlate_pipeline_cycles,
                                             .run = run_correlate,
                                             .method = "a loop over the taps",
                                             .is_vectorized = true,
                                             .cycles = correlate_cycles,
                                             .is_direct = true};
