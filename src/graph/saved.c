#include "src/graph/saved.h"

#include "src/base/alloc.h"
#include "src/graph/ops/ops.h"

tp_status tpi_saved_tensors_init(tpi_saved_tensors *tensors) {
    const tpi_nodes *nodes = &tensors->forward->nodes;
    if (tensors->forward == tensors->backward) return TP_OK;
    tensors->at = tpi_alloc((size_t)nodes->count, sizeof *tensors->at);
    if (!tensors->at) return TP_OUT_OF_MEMORY;
    tensors->count = nodes->count;
    /* Both plans must agree on a saved value's layout, so one that is left open will not do. */
    for (int n = nodes->count - 1; n >= 0; n--) {
        const tpi_node *node = &nodes->at[n];
        if (node->any_layout || !tpi_node_is_port(node)) continue;
        tensors->at[tpi_node_is(node, TPI_ROLE_INPUT) ? n : node->operands[0]].port =
            tpi_graph_value(tensors->forward, n);
    }
    return TP_OK;
}

void tpi_saved_tensors_free(tpi_saved_tensors *tensors) { tpi_free(tensors->at); }

static tp_status record(tp_graph *graph, tp_saved_value saved) {
    const size_t count = graph->saved_count;
    if ((count & (count - 1)) == 0) {
        tp_saved_value *grown = tpi_grow(graph->saved, count, count ? 2 * count : 1, sizeof *grown);
        if (!grown) return TP_OUT_OF_MEMORY;
        graph->saved = grown;
    }
    graph->saved[graph->saved_count++] = saved;
    return TP_OK;
}

tp_value tpi_save_through(tp_graph *forward, tp_graph *backward, int node, tp_value port) {
    tp_saved_value saved = {.forward = port, .is_new_output = port.id == 0};
    if (saved.is_new_output)
        saved.forward = tp_output(forward, tpi_graph_value(forward, node), NULL);
    tp_tensor tensor;
    const tp_status status = tp_describe(forward, saved.forward, &tensor);
    if (status != TP_OK) {
        /* Both graphs keep the cause, and not the refusal of the next call to take no value. */
        if (backward->status == TP_OK) tpi_graph_fail(backward, status);
        return (tp_value){0};
    }
    saved.backward = tp_input(backward, &tensor);
    if (!saved.backward.id) return saved.backward;
    return tpi_graph_finish(backward, "tp_gradients", record(backward, saved),
                            tpi_value_number(backward->serial, saved.backward));
}

static tp_value save(const tpi_saved_tensors *tensors, int node, tp_value port) {
    const tpi_node *source = &tensors->forward->nodes.at[node];
    if (tpi_node_is(source, TPI_ROLE_CONSTANT))
        return tpi_constant(tensors->backward, &source->tensor, source->op.constant);
    return tpi_save_through(tensors->forward, tensors->backward, node, port);
}

tp_value tpi_save(const tpi_saved_tensors *tensors, int node) {
    if (tensors->forward->status != TP_OK) return (tp_value){0};
    if (tensors->forward == tensors->backward) return tpi_graph_value(tensors->forward, node);
    if (node >= tensors->count) return save(tensors, node, (tp_value){0});
    tpi_saved_tensor *value = &tensors->at[node];
    if (!value->in_backward.id) value->in_backward = save(tensors, node, value->port);
    return value->in_backward;
}

tp_status tp_saved_values(const tp_graph *backward, tp_saved_value *saved, size_t capacity,
                          size_t *count) {
    if (!tpi_graph_usable(backward)) return backward ? backward->status : TP_INVALID_ARGUMENT;
    if (!saved && capacity)
        return TPI_INVALID("tp_saved_values: saved is NULL, but capacity is not 0");
    if (!count) return TPI_INVALID("tp_saved_values: count is NULL");
    *count = backward->saved_count;
    for (size_t i = 0; i < capacity && i < *count; i++) saved[i] = backward->saved[i];
    return TP_OK;
}
