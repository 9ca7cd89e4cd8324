/* The builder calls for forward pools. */
#include "src/graph/graph.h"
#include "src/graph/lp.h"
#include "src/graph/nan_average.h"
#include "src/graph/pooling.h"

static tp_status result_type(const tp_pooling *pooling, tp_type source, tp_type *type) {
    if (!tp_type_name(pooling->type)) return TPI_INVALID("type %d is unknown", (int)pooling->type);
    if (pooling->type == TP_S64) return TPI_INVALID("type s64 serves flat indices only");
    *type = pooling->type ? pooling->type : source;
    return TP_OK;
}

tp_status tpi_add_pooled(tp_graph *graph, int *value, tpi_node_kind kind, const tpi_pool_op *op,
                         tp_type type) {
    tpi_tensor shape = tpi_pooled_shape(tpi_graph_tensor(graph, *value), &op->window);
    tpi_node node = tpi_node_make(kind, *value, &shape);
    node.pool = *op;
    TPI_TRY(tpi_tensor_dense(&shape, type, tpi_result_layout(&shape), &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

static tp_status check_pool(const tp_graph *graph, tp_value src, const tp_pooling *pooling,
                            int *value, tpi_pool_op *op, tp_type *type) {
    TPI_TRY(tpi_graph_number_operand(graph, src, "src", value));
    TPI_TRY(tpi_pooling_import(pooling, tpi_graph_tensor(graph, *value), op));
    return result_type(pooling, tpi_graph_tensor(graph, *value)->type, type);
}

static tp_status add_pool(tp_graph *graph, tp_value src, const tp_pooling *pooling, int *value) {
    tpi_pool_op op;
    tp_type type;
    TPI_TRY(check_pool(graph, src, pooling, value, &op, &type));
    const bool skips_nan = pooling->nan == TP_NAN_IGNORE && pooling->kind != TP_POOL_MAX &&
                           !tpi_type_is_integer(tpi_graph_tensor(graph, *value)->type);
    if (pooling->kind != TP_POOL_LP && !skips_nan)
        return tpi_add_pooled(graph, value, TPI_NODE_POOL, &op, type);
    TPI_TRY(tpi_add_convert(graph, value, TP_F32, TP_OVERFLOW_SPECIAL));
    TPI_TRY((skips_nan ? tpi_add_nan_average : tpi_add_lp)(graph, value, &op));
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
    TPI_TRY(check_pool(graph, src, pooling, value, &op, &type));
    TPI_TRY(tpi_pooling_index(&op, format, &index_type));
    TPI_TRY(tpi_add_pooled(graph, value, TPI_NODE_POOL, &op, type));
    int index = *value;
    TPI_TRY(
        tpi_add_pooled(graph, &index, TPI_NODE_INDICES, &op, tpi_window_index_type(&op.window)));
    if (format != TP_INDEX_WINDOW) {
        tpi_node flat = tpi_node_make(TPI_NODE_FLAT_INDICES, index, tpi_graph_tensor(graph, index));
        flat.pool = op;
        TPI_TRY(tpi_tensor_dense(&flat.tensor, index_type, flat.tensor.layout, &flat.tensor));
        TPI_TRY(tpi_graph_add(graph, &flat, &index));
    }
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
