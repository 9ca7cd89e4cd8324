/* The derivatives of an Lp pool. Tap x of a window with norm y has the slope
 *
 *     J = sign(x) (|x| / y)^(p - 1).
 *
 * The gradient sums J v over the windows that hold a tap, and the tangent sums J v over the taps of
 * a window. Each is the other's derivative by v, so the two kinds share this file.
 *
 * Both are built from f32 nodes, as the pool is in lp.c. The node of their own kind comes last: it
 * copies that result, and recomputes in f64 whatever is not finite. Their derivatives are made of
 * such nodes alone, so no power leaves f32's range at any order. In f64, where p is 1 or 2, no
 * power is needed, and the gradient is made of plain nodes. */
#include <math.h>

#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

typedef struct {
    const tpi_backprop *of;
    tp_graph *graph;
    float p;
    tp_value x, y;
} lp_pool;

static lp_pool lp_pool_of(const tpi_backprop *of, tp_value x, tp_value y) {
    return (lp_pool){of, of->graph, of->node->op.pool.p, x, y};
}

static tp_value number(const lp_pool *lp, float value) {
    return tpi_scalar(lp->graph, lp->of->node->tensor.rank, value);
}

static tp_value times(const lp_pool *lp, tp_value a, tp_value b) {
    return tp_binary(lp->graph, a, b, TP_MUL);
}

/* Builds a / b, which is 0 where b is. Nothing is divided by 0, or its derivative would be NaN. */
static tp_value over(const lp_pool *lp, tp_value a, tp_value b) {
    const tp_value divisor = tp_select(lp->graph, b, b, number(lp, 1));
    return tp_select(lp->graph, b, tp_binary(lp->graph, a, divisor, TP_DIV), number(lp, 0));
}

/* Builds the NaN that asks for a repair. A window of zeros needs none. */
static tp_value nan_unless_zeros(const lp_pool *lp) {
    return tp_select(lp->graph, lp->y, number(lp, NAN), number(lp, 0));
}

/* Builds y^(1 - p), or asks for a repair where its products could leave f32's range. */
static tp_value weights_of(const lp_pool *lp) {
    const float p = lp->p;
    const tp_value weight = p == 2 ? tp_binary(lp->graph, number(lp, 1), lp->y, TP_DIV)
                                   : tp_eltwise(lp->graph, lp->y, TP_POW, 1 - p, 0);
    const tp_value clipped = tp_eltwise(lp->graph, weight, TP_CLIP, 0x1p-60F, 0x1p60F);
    const tp_value is_in_range = tp_binary(lp->graph, weight, clipped, TP_EQ);
    return tp_select(lp->graph, is_in_range, weight, nan_unless_zeros(lp));
}

/* Builds sign(x) |x|^(p - 1), which is 0 at 0. */
static tp_value powers_of(const lp_pool *lp) {
    tp_graph *graph = lp->graph;
    const tp_value x = lp->x;
    const float p = lp->p;
    if (p == 2) return x;
    const tp_value zero = number(lp, 0), positive = tp_binary(graph, x, zero, TP_GT);
    const tp_value sign = tp_binary(graph, positive, tp_binary(graph, x, zero, TP_LT), TP_SUB);
    if (p == 1) return sign;
    const tp_value power = tp_eltwise(graph, tp_eltwise(graph, x, TP_ABS, 0, 0), TP_POW, p - 1, 0);
    return tp_select(graph, x, times(lp, sign, power), zero);
}

/* Puts `instead` where a value is so small that underflow may have taken bits from it. */
static tp_value unless_tiny(const lp_pool *lp, tp_value value, tp_value instead) {
    const tp_value magnitude = tp_eltwise(lp->graph, value, TP_ABS, 0, 0);
    const tp_value is_tiny = tp_binary(lp->graph, magnitude, number(lp, 0x1p-110F), TP_LT);
    return tp_select(lp->graph, is_tiny, instead, value);
}

/* Adds the pool's own sum, forward or backward, with the dims of `like`. */
static tp_value add_sum(const lp_pool *lp, tpi_kind_id kind, tp_value values, tp_value like) {
    int node;
    if (tpi_built_node(lp->graph, like, &node) != TP_OK) return (tp_value){0};
    const tpi_tensor shape = *tpi_graph_tensor(lp->graph, node);
    return lp->of->add(lp->of, kind, values, (tp_value){0}, &shape, &lp->of->node->op);
}

/* Sums, for each tap, the values of the windows that hold it. */
static tp_value sum_over_windows(const lp_pool *lp, tp_value values) {
    return add_sum(lp, TPI_KIND_backward, values, lp->x);
}

static tp_value sum_over_taps(const lp_pool *lp, tp_value values) {
    return add_sum(lp, TPI_KIND_pool, values, lp->y);
}

static tp_value repaired(const lp_pool *lp, const tpi_node_kind *kind, tp_value fast, tp_value v) {
    const tp_value operands[] = {
        [TPI_LP_FAST] = fast, [TPI_LP_SOURCE] = lp->x, [TPI_LP_NORMS] = lp->y, [TPI_LP_VECTOR] = v};
    int node;
    if (tpi_built_node(lp->graph, fast, &node) != TP_OK) return (tp_value){0};
    tpi_node repair = tpi_node_make(kind, node, tpi_graph_tensor(lp->graph, node));
    for (size_t i = 0; i < TPI_COUNT(operands); i++)
        (void)tpi_built_node(lp->graph, operands[i], &repair.operands[i]);
    repair.op = lp->of->node->op;
    const tp_status status = tpi_graph_add(lp->graph, &repair, &node);
    return tpi_backprop_finish(lp->of, status, node);
}

static tp_value gradient_of(const lp_pool *lp, tp_value v) {
    if (lp->p == 1) return times(lp, sum_over_windows(lp, v), powers_of(lp));
    if (lp->of->type == TP_F64) return times(lp, sum_over_windows(lp, over(lp, v, lp->y)), lp->x);
    const tp_value shares = times(lp, v, weights_of(lp));
    const tp_value instead = tp_select(lp->graph, v, nan_unless_zeros(lp), number(lp, 0));
    const tp_value sums = sum_over_windows(lp, unless_tiny(lp, shares, instead));
    return repaired(lp, &tpi_node_lp_gradient, times(lp, sums, powers_of(lp)), v);
}

static tp_value tangent_of(const lp_pool *lp, tp_value v) {
    const tp_value sums = sum_over_taps(lp, times(lp, v, powers_of(lp)));
    const tp_value checked = unless_tiny(lp, sums, nan_unless_zeros(lp));
    return repaired(lp, &tpi_node_lp_tangent, times(lp, checked, weights_of(lp)), v);
}

tp_value tpi_lp_gradient(const tpi_backprop *of, tp_value source, tp_value norms) {
    const lp_pool lp = lp_pool_of(of, source, norms);
    return gradient_of(&lp, of->gradient);
}

/* For either kind, this differentiates the sum of J * at_taps * at_windows, where one of those two
 * is v and the other is the incoming gradient. */
static tp_value derivative(const tpi_backprop *of, int which) {
    const tp_value x = tpi_forward_operand(of, TPI_LP_SOURCE);
    const tp_value y = tpi_forward_operand(of, TPI_LP_NORMS);
    const lp_pool lp = lp_pool_of(of, x, y);
    const bool is_gradient = of->node->kind == &tpi_node_lp_gradient;
    if (which == TPI_LP_VECTOR)
        return is_gradient ? tangent_of(&lp, of->gradient) : gradient_of(&lp, of->gradient);

    const tp_value v = tpi_forward_operand(of, TPI_LP_VECTOR);
    const tp_value at_taps = is_gradient ? of->gradient : v;
    const tp_value at_windows = is_gradient ? v : of->gradient;
    const float p = lp.p;
    if (which == TPI_LP_NORMS) {
        const tp_value product = times(&lp, at_windows, over(&lp, tangent_of(&lp, at_taps), y));
        return tp_eltwise(of->graph, product, TP_LINEAR, 1 - p, 0);
    }
    /* With a p of 2, J / x is 1 / y also where x is 0. */
    if (p == 2) return times(&lp, at_taps, sum_over_windows(&lp, over(&lp, at_windows, y)));
    const tp_value product = times(&lp, at_taps, over(&lp, gradient_of(&lp, at_windows), x));
    return tp_eltwise(of->graph, product, TP_LINEAR, p - 1, 0);
}

const tpi_node_kind tpi_node_lp_gradient = {
    .id = TPI_KIND_lp_gradient,
    .operands = {[TPI_LP_FAST] = {tpi_pointwise_bounds, TPI_PREFERS_SAME_LAYOUT,
                                  .always_fuses = true, .stops_gradient = true},
                 [TPI_LP_SOURCE] = {.bounds = tpi_pointwise_bounds, .layout = TPI_ANY_LAYOUT},
                 [TPI_LP_NORMS] = {.bounds = tpi_window_output_bounds, .layout = TPI_ANY_LAYOUT},
                 [TPI_LP_VECTOR] = {.bounds = tpi_window_output_bounds, .layout = TPI_ANY_LAYOUT}},
    .is_channelwise = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .gradient = derivative,
    .name = "repair lp gradient",
};

const tpi_node_kind tpi_node_lp_tangent = {
    .id = TPI_KIND_lp_tangent,
    .operands = {[TPI_LP_FAST] = {tpi_pointwise_bounds, TPI_PREFERS_SAME_LAYOUT,
                                  .always_fuses = true, .stops_gradient = true},
                 [TPI_LP_SOURCE] = {.bounds = tpi_window_input_bounds, .layout = TPI_ANY_LAYOUT},
                 [TPI_LP_NORMS] = {.bounds = tpi_pointwise_bounds, .layout = TPI_ANY_LAYOUT},
                 [TPI_LP_VECTOR] = {.bounds = tpi_window_input_bounds, .layout = TPI_ANY_LAYOUT}},
    .is_channelwise = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .gradient = derivative,
    .name = "repair lp tangent",
};
