#include "src/graph/saved.h"

#include "src/base/alloc.h"

tp_status tpi_keeper_start(tpi_keeper *keeper) {
    const tpi_nodes *nodes = &keeper->forward->nodes;
    if (keeper->forward == keeper->backward) return TP_OK;
    keeper->values = tpi_alloc((size_t)nodes->count, sizeof *keeper->values);
    if (!keeper->values) return TP_OUT_OF_MEMORY;
    keeper->count = nodes->count;
    /* Both plans must agree on a saved value's layout, so one that is left open will not do. */
    for (int n = nodes->count - 1; n >= 0; n--) {
        const tpi_node *node = &nodes->at[n];
        if (node->any_layout || !tpi_node_is_port(node)) continue;
        keeper->values[node->kind == TPI_NODE_INPUT ? n : node->operands[0]].bound =
            tpi_graph_value(keeper->forward, n);
    }
    return TP_OK;
}

void tpi_keeper_end(tpi_keeper *keeper) { tpi_free(keeper->values); }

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

static tp_value save(const tpi_keeper *keeper, int node, tp_value bound) {
    tp_graph *forward = keeper->forward, *backward = keeper->backward;
    const tpi_node *source = &forward->nodes.at[node];
    if (source->kind == TPI_NODE_CONSTANT)
        return tpi_constant(backward, &source->tensor, source->constant);
    tp_saved_value saved = {.forward = bound, .is_new_output = bound.id == 0};
    if (saved.is_new_output)
        saved.forward = tp_output(forward, tpi_graph_value(forward, node), NULL);
    tp_tensor tensor;
    if (tp_describe(forward, saved.forward, &tensor) != TP_OK) return (tp_value){0};
    saved.backward = tp_input(backward, &tensor);
    if (!saved.backward.id) return saved.backward;
    return tpi_graph_finish(backward, "tp_gradients", record(backward, saved),
                            tpi_value_number(backward->serial, saved.backward));
}

tp_value tpi_keep(tpi_keeper *keeper, int node) {
    if (keeper->forward->status != TP_OK) return (tp_value){0};
    if (keeper->forward == keeper->backward) return tpi_graph_value(keeper->forward, node);
    if (node >= keeper->count) return save(keeper, node, (tp_value){0});
    tpi_kept_value *value = &keeper->values[node];
    if (!value->kept.id) value->kept = save(keeper, node, value->bound);
    return value->kept;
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
