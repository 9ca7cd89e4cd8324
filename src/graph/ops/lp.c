/* An Lp pool is built from powers, their sum and its root, which run on the vector kernels in f32.
 * Powers leave f32's range long before a norm does, so each result that may have lost bits that way
 * comes out as infinity or NaN. The node of this kind comes last: it copies those results, and
 * recomputes the ones that are not finite from the source, in f64. A pool of f64 does the same in
 * its own type. */
#include <math.h>

#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

static tp_value gradient(const tpi_backprop *of, int which) {
    const tp_value source = tpi_forward_operand(of, which);
    const tp_value norms = of->node->op.pool.p == 1 ? (tp_value){0} : tpi_forward_result(of);
    return tpi_backprop_ok(of) ? tpi_lp_gradient(of, source, norms) : (tp_value){0};
}

const tpi_node_kind tpi_node_lp = {
    .id = TPI_KIND_lp,
    .operands = {[TPI_LP_FAST] = {tpi_pointwise_bounds, TPI_PREFERS_SAME_LAYOUT,
                                  .always_fuses = true, .stops_gradient = true},
                 [TPI_LP_SOURCE] = {.bounds = tpi_window_input_bounds, .layout = TPI_ANY_LAYOUT}},
    .is_channelwise = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .gradient = gradient,
    .name = "repair lp pool",
};

/* The root divides the relative error of the sum by p. A power and a root each take three of the
 * roundings that the bound of 2e-6 allows. */
static int allowed_additions(float p) {
    return (int)fmin(floor((TPI_MAX_ADDITIONS + 1.0) * p) - 5, 1 << 20);
}

/* A large sliding window is summed one axis at a time. In one pass, the error bound would make each
 * window add up all of its taps. */
static int count_passes(const tpi_window *window, int additions) {
    int64_t kernels = 0;
    int axes = 0;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        kernels += window->axes[i].kernel;
        axes += window->axes[i].kernel > 1;
    }
    return tpi_windows_overlap(window) && kernels > additions && axes > 1 ? axes : 1;
}

static tp_status add_sums(tp_graph *graph, int *value, tpi_pool_op sum, int passes) {
    const tpi_window whole = sum.window;
    if (passes == 1) return tpi_add_pool(graph, value, &sum, TP_F32);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &whole.axes[i];
        if (tpi_axis_is_kept(axis) && axis->out == axis->in) continue;
        for (int other = 0; other < TPI_SPATIAL; other++)
            sum.window.axes[other] =
                tpi_kept_axis(tpi_graph_tensor(graph, *value)->dims[TPI_D + other]);
        sum.window.axes[i] = *axis;
        sum.window.taps = axis->kernel;
        TPI_TRY(tpi_add_pool(graph, value, &sum, TP_F32));
    }
    return TP_OK;
}

static tp_status add_f32_norms(tp_graph *graph, int *value, const tpi_pool_op *sum) {
    const float p = sum->p;
    const int passes = count_passes(&sum->window, allowed_additions(p));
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
    return p == 1 ? TP_OK : tpi_add_unary(graph, value, root, TP_F32);
}

/* No square underflows, since tiny taps are raised. Norms that could show it ask for a repair. */
static tp_status add_f64_norms(tp_graph *graph, int *value, const tpi_pool_op *sum) {
    if (sum->p != 1 && sum->p != 2)
        return TPI_FAIL(TP_UNSUPPORTED, "p is %g; an Lp pool in f64 takes 1, 2 or infinity",
                        sum->p);
    const int rank = tpi_graph_tensor(graph, *value)->rank;
    TPI_TRY(tpi_add_eltwise(graph, value, TP_ABS, 0, 0));
    if (sum->p == 1) return tpi_add_pool(graph, value, sum, TP_F64);
    const tp_value x = tpi_graph_value(graph, *value);
    const tp_value raised =
        tp_select(graph, x, tp_eltwise(graph, x, TP_CLIP, FLT_MIN, INFINITY), x);
    TPI_TRY(tpi_built_node(graph, tp_eltwise(graph, raised, TP_SQUARE, 0, 0), value));
    TPI_TRY(tpi_add_pool(graph, value, sum, TP_F64));
    const tp_value y = tp_eltwise(graph, tpi_graph_value(graph, *value), TP_SQRT, 0, 0);
    const tp_value tiny = tp_eltwise(graph, y, TP_CLIP, FLT_MIN, 0x1p-70F);
    const tp_value is_sound = tp_binary(graph, y, tiny, TP_NE);
    return tpi_built_node(graph, tp_select(graph, is_sound, y, tpi_scalar(graph, rank, INFINITY)),
                          value);
}

tp_status tpi_add_lp(tp_graph *graph, int *value, const tpi_pool_op *sum) {
    const int source = *value;
    const bool is_f64 = tpi_graph_tensor(graph, source)->type == TP_F64;
    TPI_TRY((is_f64 ? add_f64_norms : add_f32_norms)(graph, value, sum));
    tpi_node repair = tpi_node_make(&tpi_node_lp, *value, tpi_graph_tensor(graph, *value));
    repair.operands[TPI_LP_SOURCE] = source;
    repair.op.pool = *sum;
    return tpi_graph_add(graph, &repair, value);
}
