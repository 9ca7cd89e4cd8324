/* The second result of a max pool: for each window, the number of the tap that won. */
#include "src/graph/ops/ops.h"

const tpi_node_kind tpi_node_indices = {
    .id = TPI_KIND_indices,
    .role = TPI_ROLE_SECOND_RESULT,
    .operands = {{.layout = TPI_GIVES_LAYOUT, .is_unread = true}},
    .add_to_key = tpi_key_of_nothing,
    .name = "indices",
};

tp_status tpi_add_indices(tp_graph *graph, int *value, const tpi_pool_op *op) {
    const tpi_tensor *pool = tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(&tpi_node_indices, *value, pool);
    TPI_TRY(tpi_tensor_dense(pool, tpi_window_index_type(&op->window), pool->layout, &node.tensor));
    return tpi_graph_add(graph, &node, value);
}
