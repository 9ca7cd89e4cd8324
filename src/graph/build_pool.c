/* tp_pool and tp_pool_with_indices, which choose the nodes that a caller's pool is built from. */
#include <inttypes.h>
#include <math.h>

#include "src/graph/borders.h"
#include "src/graph/ops/footprint.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

/* An f32 counts exactly up to here. */
enum { MAX_COUNT = 1 << 24 };

static tp_value pooled(tp_graph *graph, tp_value value, const tpi_pool_op *op) {
    int node;
    if (tpi_built_node(graph, value, &node) != TP_OK) return (tp_value){0};
    const tp_status status = tpi_add_pool(graph, &node, op, tpi_graph_tensor(graph, node)->type);
    return tpi_graph_finish(graph, "an average", status, node);
}

static bool counts_pads(const tpi_pool_op *op) {
    bool padded = false;
    for (int i = 0; i < TPI_SPATIAL; i++)
        padded |= op->window.axes[i].pad_begin > 0 || op->window.axes[i].pad_end > 0;
    return padded && op->kind == TP_POOL_AVG_INCLUDE_PAD;
}

/* Counts the taps of each window that lie in the input or its pads, times `unit`. Only the last
 * window of an axis can have fewer than its kernel, through ceil_mode. */
static tp_value padded_counts(tp_graph *graph, tpi_pool_op op, int rank, float unit) {
    tp_value counts = tpi_scalar(graph, rank, unit);
    op.divisor = 0;
    for (int axis = 2; axis < rank; axis++) {
        const int along = tpi_inner_axis(rank, axis), spatial = along - TPI_D;
        const int64_t outputs = op.window.axes[spatial].out,
                      kernel = op.window.axes[spatial].kernel;
        const int64_t last = tpi_pool_divisor(&op, spatial, outputs - 1);
        tp_value factor = tpi_scalar(graph, rank, (float)last);
        if (last != kernel && outputs > 1) {
            tpi_tensor others = {.type = TP_F32, .rank = rank, .dims = {1, 1, 1, 1, 1}};
            others.dims[along] = outputs - 1;
            const tp_value parts[] = {tpi_constant(graph, &others, (float)kernel), factor};
            factor = tp_concat(graph, parts, 2, axis);
        }
        counts = tp_binary(graph, counts, factor, TP_MUL);
    }
    return counts;
}

/* Builds the divisor of each window, which is 0 only for a window of NaNs alone. */
static tp_value count_numbers(tp_graph *graph, tp_value x, tp_value is_number,
                              const tpi_pool_op *sum, int rank) {
    const bool pads = counts_pads(sum);
    if (!pads && !tpi_window_may_be_empty(&sum->window)) return pooled(graph, is_number, sum);
    const tp_value nans = pooled(graph, tp_binary(graph, x, x, TP_NE), sum);
    if (pads) {
        const tp_value all = padded_counts(graph, *sum, rank, 1 / (float)sum->divisor);
        return tp_binary(graph, tp_eltwise(graph, nans, TP_LINEAR, -1, 0), all, TP_ADD);
    }
    const tp_value numbers = pooled(graph, is_number, sum);
    return tp_select(graph, numbers, numbers,
                     tp_binary(graph, nans, tpi_scalar(graph, rank, 0), TP_EQ));
}

/* An f32 or f64 average that skips NaNs is the sum of the taps that are numbers, over their count.
 * Both are pooled over one power of 2, which is exact, cancels in the quotient, and keeps the sum
 * within range. */
static tp_status add_nan_average(tp_graph *graph, int *value, const tpi_pool_op *op,
                                 int64_t min_count) {
    const tpi_tensor source = *tpi_graph_tensor(graph, *value);
    const int64_t taps = op->window.taps,
                  plane = source.dims[TPI_D] * source.dims[TPI_H] * source.dims[TPI_W];
    if (counts_pads(op) && tpi_min(taps, 2 * plane) > MAX_COUNT) {
        return TPI_FAIL(TP_UNSUPPORTED,
                        "the kernel has %" PRId64 " taps; an average that counts its "
                        "pads and skips NaNs takes %d",
                        taps, MAX_COUNT);
    }
    if (min_count > MAX_COUNT)
        return TPI_FAIL(TP_UNSUPPORTED, "min_count is %" PRId64 ", past %d", min_count, MAX_COUNT);
    tpi_pool_op sum = *op;
    for (sum.divisor = 1; sum.divisor < tpi_min(taps, plane);) sum.divisor *= 2;
    const tp_value x = tpi_graph_value(graph, *value), is_number = tp_binary(graph, x, x, TP_EQ);
    const tp_value numbers = tp_select(graph, is_number, x, tpi_scalar(graph, source.rank, 0));
    const tp_value total = pooled(graph, numbers, op->divisor ? op : &sum);
    const tp_value count = min_count && !counts_pads(op)
                               ? pooled(graph, is_number, &sum)
                               : count_numbers(graph, x, is_number, &sum, source.rank);
    const tp_value mean = op->divisor ? total : tp_binary(graph, total, count, TP_DIV);
    if (!op->divisor && !min_count) return tpi_built_node(graph, mean, value);
    const tp_value threshold =
        tpi_scalar(graph, source.rank, (float)min_count / (float)sum.divisor);
    const tp_value is_enough = min_count ? tp_binary(graph, count, threshold, TP_GE) : count;
    return tpi_built_node(
        graph, tp_select(graph, is_enough, mean, tpi_scalar(graph, source.rank, NAN)), value);
}

static tp_status invert(tp_graph *graph, int *value) {
    return tpi_add_unary(graph, value, (tpi_map_op){.kind = TPI_MAP_INVERT},
                         tpi_graph_tensor(graph, *value)->type);
}

/* Adds the window indices too, unless `indices` is NULL. */
static tp_status add_extreme(tp_graph *graph, int *value, tp_pool_kind kind, const tpi_pool_op *op,
                             tp_type type, int *indices) {
    const bool is_min = kind == TP_POOL_MIN;
    if (is_min) TPI_TRY(invert(graph, value));
    const tp_type pooled_type = is_min ? tpi_graph_tensor(graph, *value)->type : type;
    TPI_TRY(op->mask ? tpi_add_footprint(graph, value, op)
                     : tpi_add_pool(graph, value, op, pooled_type));
    if (indices) {
        *indices = *value;
        TPI_TRY(tpi_add_indices(graph, indices, op));
    }
    if (is_min) TPI_TRY(invert(graph, value));
    return tpi_add_convert(graph, value, type, TP_OVERFLOW_SPECIAL);
}

static tp_status add_norm(tp_graph *graph, int *value, const tpi_pool_op *op) {
    if (op->kind != TP_POOL_MAX) return tpi_add_lp(graph, value, op);
    TPI_TRY(tpi_add_eltwise(graph, value, TP_ABS, 0, 0));
    return tpi_add_pool(graph, value, op, tpi_graph_tensor(graph, *value)->type);
}

static tp_status add_pool(tp_graph *graph, tp_value src, const tp_pooling *pooling, int *value) {
    tpi_pool_op op;
    tp_type type;
    TPI_TRY(tpi_begin_pool(graph, src, pooling, NULL, value, &op, &type));
    if (tpi_is_extreme(pooling->kind))
        return add_extreme(graph, value, pooling->kind, &op, type, NULL);
    const bool skips_nan = tpi_sums_numbers(pooling, tpi_graph_tensor(graph, *value)->type);
    if (pooling->kind != TP_POOL_LP && !skips_nan) return tpi_add_pool(graph, value, &op, type);
    const bool is_f64 = type == TP_F64 || tpi_graph_tensor(graph, *value)->type == TP_F64;
    TPI_TRY(tpi_add_convert(graph, value, is_f64 ? TP_F64 : TP_F32, TP_OVERFLOW_SPECIAL));
    TPI_TRY(skips_nan ? add_nan_average(graph, value, &op, pooling->min_count)
                      : add_norm(graph, value, &op));
    return tpi_add_convert(graph, value, type, TP_OVERFLOW_SPECIAL);
}

tp_value tp_pool(tp_graph *graph, tp_value src, const tp_pooling *pooling) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_pool(graph, src, pooling, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}

static tp_status add_pool_with_indices(tp_graph *graph, tp_value src, const tp_pooling *pooling,
                                       tp_index_format format, int *value, tp_value *indices) {
    if (!indices) return TPI_INVALID("indices is NULL");
    tpi_pool_op op;
    tp_type type, index_type;
    TPI_TRY(tpi_begin_pool(graph, src, pooling, &format, value, &op, &type));
    TPI_TRY(tpi_check_has_indices(pooling));
    TPI_TRY(tpi_pooling_index(&op, format, &index_type));
    int index = TPI_NONE;
    TPI_TRY(add_extreme(graph, value, pooling->kind, &op, type, &index));
    if (format != TP_INDEX_WINDOW) TPI_TRY(tpi_add_flat_indices(graph, &index, &op, index_type));
    *indices = tpi_graph_value(graph, index);
    return TP_OK;
}

tp_value tp_pool_with_indices(tp_graph *graph, tp_value src, const tp_pooling *pooling,
                              tp_index_format format, tp_value *indices) {
    if (indices) *indices = (tp_value){0};
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_pool_with_indices(graph, src, pooling, format, &node, indices);
    return tpi_graph_finish(graph, __func__, status, node);
}
