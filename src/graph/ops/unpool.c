/* Puts each value where its index points, and zeros elsewhere. */
#include "src/graph/bounds.h"
#include "src/graph/pooling.h"

/* A flat index may point anywhere in its plane. */
static bool needs_whole_planes(const tpi_node *node) {
    return node->op.pool.format != TP_INDEX_WINDOW;
}

static tpi_box bounds(const tpi_node *node, const tpi_tensor *operand, const tpi_box *result) {
    return needs_whole_planes(node) ? tpi_whole_along(TPI_D, TPI_W, operand, *result)
                                    : tpi_window_output_bounds(node, operand, result);
}

static tp_value gradient(const tpi_backprop *of, int which) {
    const tpi_tensor values = tpi_backprop_operand(of, which);
    const tp_value indices = of->saved(of, of->node->operands[1]);
    return of->add(of, TPI_KIND_pick, of->gradient, indices, &values, &of->node->op);
}

const tpi_node_kind tpi_node_unpool = {
    .id = TPI_KIND_unpool,
    .operands = {{.bounds = bounds, .layout = TPI_SAME_LAYOUT},
                 {bounds, TPI_SAME_LAYOUT, .stops_gradient = true}},
    .is_channelwise = true,
    .has_window = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .needs_whole_planes = needs_whole_planes,
    .gradient = gradient,
    .name = "unpool",
};

/* Flat indices need only the sizes of the two planes, and no windows. */
static tpi_pool_op windowless(const tpi_tensor *values, const tpi_tensor *dst) {
    tpi_pool_op op = {.kind = TP_POOL_MAX, .window.taps = 1};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        op.window.axes[i] = (tpi_axis){.in = dst->dims[TPI_D + i],
                                       .out = values->dims[TPI_D + i],
                                       .kernel = 1,
                                       .stride = 1,
                                       .dilation = 1};
    }
    return op;
}

static tp_status add_unpool(tp_graph *graph, tp_value values, tp_value indices,
                            tp_index_format format, const tp_tensor *dst, const tp_pooling *pooling,
                            int *value) {
    TPI_TRY(tpi_graph_operand(graph, values, "values", value));
    const tpi_tensor *given = tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(&tpi_node_unpool, *value, given);
    TPI_TRY(tpi_import_unpooled(dst, "dst", given, &node.tensor));
    node.op.pool = windowless(given, &node.tensor);
    if (format == TP_INDEX_WINDOW) {
        TPI_TRY(tpi_pooling_import(pooling, &node.tensor, &node.op.pool));
        TPI_TRY(tpi_check_has_indices(pooling));
    }
    const tpi_tensor pooled = tpi_pooled_shape(&node.tensor, &node.op.pool.window);
    TPI_TRY(tpi_check_dims("values", given, "dst", &pooled));
    TPI_TRY(tpi_import_indices(graph, indices, format, "values", &node));
    return tpi_graph_add(graph, &node, value);
}

tp_value tp_unpool(tp_graph *graph, tp_value values, tp_value indices, tp_index_format format,
                   const tp_tensor *dst, const tp_pooling *pooling) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_unpool(graph, values, indices, format, dst, pooling, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
