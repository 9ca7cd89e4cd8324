/* The gradient of an Lp pool's source is built from f32 nodes, as the pool is in lp.c. The node of
 * this kind comes last: it copies their result, and recomputes in f64 whatever is not finite. */
#include <math.h>

#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

/* A second gradient goes through the f32 nodes alone. */
static tp_value second_gradient(const tpi_backprop *of, int which) {
    (void)which;
    return of->gradient;
}

const tpi_node_kind tpi_node_lp_gradient = {
    .id = TPI_KIND_lp_gradient,
    .operands =
        {[TPI_LP_FAST] = {tpi_pointwise_bounds, TPI_PREFERS_SAME_LAYOUT, .always_fuses = true},
         [TPI_LP_SOURCE] = {tpi_pointwise_bounds, TPI_ANY_LAYOUT, .stops_gradient = true},
         [TPI_LP_NORMS] = {tpi_window_output_bounds, TPI_ANY_LAYOUT, .stops_gradient = true},
         [TPI_LP_GRADIENT] = {tpi_window_output_bounds, TPI_ANY_LAYOUT, .stops_gradient = true}},
    .is_channelwise = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .gradient = second_gradient,
    .name = "repair lp gradient",
};

/* Builds y^(1 - p). It is 0 for a window of zeros, and NaN where its products could leave f32's
 * range. */
static tp_value weights_of(tp_graph *graph, tp_value y, int rank, float p) {
    const tp_value weight = p == 2 ? tp_binary(graph, tpi_scalar(graph, rank, 1), y, TP_DIV)
                                   : tp_eltwise(graph, y, TP_POW, 1 - p, 0);
    const tp_value clipped = tp_eltwise(graph, weight, TP_CLIP, 0x1p-60F, 0x1p60F);
    const tp_value otherwise = tpi_scalar(graph, rank, NAN);
    const tp_value nan_or_zero = tp_select(graph, y, otherwise, tpi_scalar(graph, rank, 0));
    return tp_select(graph, tp_binary(graph, weight, clipped, TP_EQ), weight, nan_or_zero);
}

/* Builds sign(x) |x|^(p - 1), which is 0 at 0. */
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
    tpi_node repair = tpi_node_make(&tpi_node_lp_gradient, TPI_NONE, &(tpi_tensor){0});
    int *operands = repair.operands, shares;
    TPI_TRY(tpi_built_node(graph, source, &operands[TPI_LP_SOURCE]));
    TPI_TRY(tpi_built_node(graph, gradient, &operands[TPI_LP_GRADIENT]));
    const tpi_tensor like = *tpi_graph_tensor(graph, operands[TPI_LP_SOURCE]);
    const float p = sum->p;
    if (p != 1)
        gradient = tp_binary(graph, gradient, weights_of(graph, norms, like.rank, p), TP_MUL);
    TPI_TRY(tpi_built_node(graph, gradient, &shares));
    tpi_node backward = tpi_node_make(&tpi_node_backward, shares, &like);
    backward.op.pool = *sum;
    TPI_TRY(tpi_tensor_dense(&like, TP_F32, tpi_result_layout(tpi_graph_tensor(graph, shares)),
                             &backward.tensor));
    TPI_TRY(tpi_graph_add(graph, &backward, result));
    const tp_value slopes = slopes_of(graph, source, like.rank, p);
    TPI_TRY(tpi_built_node(graph, tp_binary(graph, tpi_graph_value(graph, *result), slopes, TP_MUL),
                           result));
    if (p == 1) return TP_OK;
    operands[TPI_LP_FAST] = *result;
    TPI_TRY(tpi_built_node(graph, norms, &operands[TPI_LP_NORMS]));
    repair.tensor = *tpi_graph_tensor(graph, *result);
    repair.op.pool = *sum;
    return tpi_graph_add(graph, &repair, result);
}
