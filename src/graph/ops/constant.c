/* One f32 everywhere, or an empty tensor of any type. */
#include "src/graph/ops/ops.h"

static void add_to_key(const tpi_node *node, tpi_key *key) {
    tpi_key_add_float(key, node->op.constant);
}

const tpi_node_kind tpi_node_constant = {
    .id = TPI_KIND_constant,
    .role = TPI_ROLE_CONSTANT,
    .add_to_key = add_to_key,
    .name = "constant",
};

/* Its strides are all 0, so every element is the one number in the node. */
tpi_node tpi_make_constant(const tpi_tensor *like, float number) {
    tpi_node node = tpi_node_make(&tpi_node_constant, TPI_NONE, like);
    node.op.constant = number;
    if (tpi_tensor_elements(like) == 0 && like->layout != TP_STRIDED) return node;
    node.tensor.layout = TP_STRIDED;
    node.tensor.block = 1;
    for (int axis = 0; axis < TPI_AXES; axis++) node.tensor.strides[axis] = 0;
    return node;
}

tp_value tpi_constant(tp_graph *graph, const tpi_tensor *like, float number) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    tpi_node constant = tpi_make_constant(like, number);
    int node = TPI_NONE;
    tp_status status = tpi_graph_add(graph, &constant, &node);
    return tpi_graph_finish(graph, "a constant", status, node);
}

tp_value tpi_f32_constant(tp_graph *graph, tpi_tensor like, float number) {
    like.type = TP_F32;
    return tpi_constant(graph, &like, number);
}

tp_value tpi_scalar(tp_graph *graph, int rank, float number) {
    return tpi_f32_constant(graph, (tpi_tensor){.rank = rank, .dims = {1, 1, 1, 1, 1}}, number);
}
