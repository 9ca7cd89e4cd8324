/* Powers, their sum and its root run on the vector kernels, in f32. Powers leave f32's range long
 * before a norm does, so each result that may have lost bits that way comes out as infinity or NaN.
 * A last node recomputes those alone, in f64. */
#include "src/graph/lp.h"

#include <math.h>

/* The root divides the relative error of the sum by p. A power and a root each take three of the
 * roundings that the bound of 2e-6 allows. */
static int allowed_additions(float p) {
    return (int)fmin(floor((TPI_MAX_ADDITIONS + 1.0) * p) - 5, 1 << 20);
}

static tpi_axis kept_axis(int64_t size) {
    return (tpi_axis){size, size, 1, 1, 1, .inner_end = size};
}

/* Large sliding windows are summed one axis at a time, or the bound would cost each all its taps.
 */
static int count_passes(const tpi_window *window, int additions) {
    int64_t kernels = 0;
    int axes = 0;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        kernels += window->axes[i].kernel;
        axes += window->axes[i].kernel > 1;
    }
    return tpi_window_slides(window) && kernels > additions && axes > 1 ? axes : 1;
}

static tp_status add_sums(tp_graph *graph, int *value, tpi_pool_op sum, int passes) {
    const tpi_window whole = sum.window;
    if (passes == 1) return tpi_add_pooled(graph, value, TPI_NODE_POOL, &sum, TP_F32);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &whole.axes[i];
        if (tpi_axis_is_kept(axis) && axis->out == axis->in) continue;
        for (int other = 0; other < TPI_SPATIAL; other++)
            sum.window.axes[other] =
                kept_axis(tpi_graph_tensor(graph, *value)->dims[TPI_D + other]);
        sum.window.axes[i] = *axis;
        sum.window.taps = axis->kernel;
        TPI_TRY(tpi_add_pooled(graph, value, TPI_NODE_POOL, &sum, TP_F32));
    }
    return TP_OK;
}

/* `operands` are as TPI_LP_FAST and the others number them. */
static tp_status add_repair(tp_graph *graph, tpi_node_kind kind, const tpi_pool_op *op,
                            const int *operands, int count, int *result) {
    tpi_node node = tpi_node_make(kind, TPI_NONE, tpi_graph_tensor(graph, operands[TPI_LP_FAST]));
    for (int i = 0; i < count; i++) node.operands[i] = operands[i];
    node.pool = *op;
    return tpi_graph_add(graph, &node, result);
}

tp_status tpi_add_lp(tp_graph *graph, int *value, const tpi_pool_op *sum) {
    const float p = sum->p;
    const int source = *value, passes = count_passes(&sum->window, allowed_additions(p));
    const int additions = (allowed_additions(p) + 1) / passes - 1;
    tpi_pool_op each = *sum;
    each.max_additions = (int)tpi_max(additions, TPI_MIN_ADDITIONS);
    /* Each power that underflows is off by under 2^-126. For a tiny p, no f32 sum is close enough.
     */
    const float smallest_sum =
        additions < TPI_MIN_ADDITIONS ? INFINITY : (float)sum->window.taps * 0x1p-96F;
    const tpi_map_op power = {TPI_MAP_LP_POWER, .alpha = p},
                     root = {TPI_MAP_LP_ROOT, .alpha = p, .beta = smallest_sum};
    TPI_TRY(p == 1 ? tpi_add_eltwise(graph, value, TP_ABS, 0, 0)
                   : tpi_add_unary(graph, value, power, TP_F32));
    TPI_TRY(add_sums(graph, value, each, passes));
    if (p != 1) TPI_TRY(tpi_add_unary(graph, value, root, TP_F32));
    return add_repair(graph, TPI_NODE_LP, sum, (int[]){*value, source}, 2, value);
}

/* y^(1 - p); 0 for a window of zeros; and NaN where its products could leave f32's range. */
static tp_value weights_of(tp_graph *graph, tp_value y, int rank, float p) {
    const tp_value weight = p == 2 ? tp_binary(graph, tpi_scalar(graph, rank, 1), y, TP_DIV)
                                   : tp_eltwise(graph, y, TP_POW, 1 - p, 0);
    const tp_value clipped = tp_eltwise(graph, weight, TP_CLIP, 0x1p-60F, 0x1p60F);
    const tp_value otherwise = tpi_scalar(graph, rank, NAN);
    const tp_value nan_or_zero = tp_select(graph, y, otherwise, tpi_scalar(graph, rank, 0));
    return tp_select(graph, tp_binary(graph, weight, clipped, TP_EQ), weight, nan_or_zero);
}

/* sign(x) |x|^(p - 1), and 0 at 0. */
static tp_value slopes_of(tp_graph *graph, tp_value x, int rank, float p) {
    if (p == 2) return x;
    const tp_value zero = tpi_scalar(graph, rank, 0), positive = tp_binary(graph, x, zero, TP_GT);
    const tp_value sign = tp_binary(graph, positive, tp_binary(graph, x, zero, TP_LT), TP_SUB);
    if (p == 1) return sign;
    const tp_value power = tp_eltwise(graph, tp_eltwise(graph, x, TP_ABS, 0, 0), TP_POW, p - 1, 0);
    return tp_select(graph, x, tp_binary(graph, sign, power, TP_MUL), zero);
}

tp_status tpi_add_lp_gradient(tp_graph *graph, const tpi_pool_op *sum, tp_value source,
                              tp_value norms, tp_value gradient, int *result) {
    int operands[4], shares;
    TPI_TRY(tpi_built_node(graph, source, &operands[TPI_LP_SOURCE]));
    TPI_TRY(tpi_built_node(graph, gradient, &operands[TPI_LP_GRADIENT]));
    const tpi_tensor like = *tpi_graph_tensor(graph, operands[TPI_LP_SOURCE]);
    const float p = sum->p;
    if (p != 1)
        gradient = tp_binary(graph, gradient, weights_of(graph, norms, like.rank, p), TP_MUL);
    TPI_TRY(tpi_built_node(graph, gradient, &shares));
    tpi_node backward = tpi_node_make(TPI_NODE_BACKWARD, shares, &like);
    backward.pool = *sum;
    TPI_TRY(tpi_tensor_dense(&like, TP_F32, tpi_result_layout(tpi_graph_tensor(graph, shares)),
                             &backward.tensor));
    TPI_TRY(tpi_graph_add(graph, &backward, result));
    const tp_value slopes = slopes_of(graph, source, like.rank, p);
    TPI_TRY(tpi_built_node(graph, tp_binary(graph, tpi_graph_value(graph, *result), slopes, TP_MUL),
                           result));
    if (p == 1) return TP_OK;
    operands[TPI_LP_FAST] = *result;
    TPI_TRY(tpi_built_node(graph, norms, &operands[TPI_LP_NORMS]));
    return add_repair(graph, TPI_NODE_LP_GRADIENT, sum, operands, 4, result);
}
