/* A tensor that the caller binds for each run. */
#include "src/graph/ops/ops.h"

const tpi_node_kind tpi_node_input = {
    .id = TPI_KIND_input,
    .role = TPI_ROLE_INPUT,
    .name = "input",
};

tp_status tpi_import_port(tp_tensor given, tpi_node *port) {
    port->any_layout = given.layout == TP_LAYOUT_ANY;
    if (port->any_layout) given.layout = TP_NCSP;
    return tpi_tensor_import(&given, &port->tensor);
}

static tp_status add_input(tp_graph *graph, const tp_tensor *given, int *index) {
    if (!given) return TPI_INVALID("tensor is NULL");
    tpi_node node = tpi_node_make(&tpi_node_input, TPI_NONE, &(tpi_tensor){0});
    TPI_TRY(tpi_import_port(*given, &node));
    return tpi_graph_add(graph, &node, index);
}

tp_value tp_input(tp_graph *graph, const tp_tensor *tensor) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_input(graph, tensor, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
