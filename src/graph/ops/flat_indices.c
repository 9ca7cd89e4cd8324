/* A pool's window indices, renumbered as places in the source, in the format of op.pool. */
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

const tpi_node_kind tpi_node_flat_indices = {
    .id = TPI_KIND_flat_indices,
    .operands = {{tpi_pointwise_bounds, TPI_SAME_LAYOUT, .always_fuses = true}},
    .is_channelwise = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .finishes_operand = tpi_always_finishes,
    .name = "flatten indices",
};

tp_status tpi_add_flat_indices(tp_graph *graph, int *value, const tpi_pool_op *op, tp_type type) {
    const tpi_tensor *indices = tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(&tpi_node_flat_indices, *value, indices);
    node.op.pool = *op;
    TPI_TRY(tpi_tensor_dense(indices, type, indices->layout, &node.tensor));
    return tpi_graph_add(graph, &node, value);
}
