/* A forward max or average. */
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

static tp_status result_type(const tp_pooling *pooling, tp_type source, tp_type *type) {
    if (!tp_type_name(pooling->type)) return TPI_INVALID("type %d is unknown", (int)pooling->type);
    *type = pooling->type ? pooling->type : source;
    return TP_OK;
}

tp_status tpi_check_pool(const tp_graph *graph, tp_value src, const tp_pooling *pooling, int *value,
                         tpi_pool_op *op, tp_type *type) {
    TPI_TRY(tpi_graph_operand(graph, src, "src", value));
    TPI_TRY(tpi_pooling_import(pooling, tpi_graph_tensor(graph, *value), op));
    const tp_type source = tpi_graph_tensor(graph, *value)->type;
    if (!tpi_is_extreme(pooling->kind) && !tpi_type_has_arithmetic(source)) {
        return TPI_INVALID(
            "src has type %s, which takes max and min pools but no %s pool; convert it first",
            tp_type_name(source), tpi_pool_kind_name(pooling->kind));
    }
    return result_type(pooling, source, type);
}

tp_status tpi_add_pool(tp_graph *graph, int *value, const tpi_pool_op *op, tp_type type) {
    if (op->kind != TP_POOL_MAX && type == TP_F64 &&
        tpi_type_is_float(tpi_graph_tensor(graph, *value)->type))
        TPI_TRY(tpi_add_convert(graph, value, TP_F64, TP_OVERFLOW_SPECIAL));
    tpi_tensor shape = tpi_pooled_shape(tpi_graph_tensor(graph, *value), &op->window);
    tpi_node node = tpi_node_make(&tpi_node_pool, *value, &shape);
    node.op.pool = *op;
    if (type == TP_F64 || shape.type == TP_F64) node.op.pool.max_additions = 0;
    TPI_TRY(tpi_tensor_dense(&shape, type, tpi_result_layout(&shape), &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

/* Finds the pool's window indices in the forward graph. A pool that gives none gets a twin that
 * does, and the compiler merges the two. */
static int indices_of(const tpi_backprop *of, tpi_pool_op *op) {
    int index = of->index + 1;
    tp_type type;
    tp_status status = tpi_pooling_index(op, TP_INDEX_WINDOW, &type);
    if (status == TP_OK && tpi_has_indices(&of->forward->nodes, of->index)) return index;
    tpi_node twin = *of->node;
    if (status == TP_OK) status = tpi_graph_add(of->forward, &twin, &index);
    if (status == TP_OK) status = tpi_add_indices(of->forward, &index, op);
    (void)tpi_graph_finish(of->forward, "tp_gradients", status, index);
    return index;
}

static tp_value gradient(const tpi_backprop *of, int which) {
    const tpi_tensor source = tpi_backprop_operand(of, which);
    tpi_op backward = of->node->op;
    tp_value indices = {0};
    if (backward.pool.kind == TP_POOL_MAX) indices = of->saved(of, indices_of(of, &backward.pool));
    return of->add(of, TPI_KIND_backward, of->gradient, indices, &source, &backward);
}

static void put_name(const tpi_printer *out) {
    tpi_text_put(out->text, "%s pool", tpi_pool_kind_name(out->node->op.pool.kind));
}

const tpi_node_kind tpi_node_pool = {
    .id = TPI_KIND_pool,
    .operands = {{.bounds = tpi_window_input_bounds, .layout = TPI_SAME_LAYOUT}},
    .is_channelwise = true,
    .has_window = true,
    /* Its own indices are window indices, whatever format they later take. */
    .add_to_key = tpi_key_of_windows,
    .gradient = gradient,
    .name = "pool",
    .put_name = put_name,
    .put_attributes = tpi_put_window,
};
