/* Graphs and their values. */
#include "src/graph/graph.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "src/base/alloc.h"

/* A value's id is its graph's serial, then its node's number. Serials start at 1. */
enum { NUMBER_BITS = 24 };

tp_status tp_graph_create(tp_graph **graph) {
    static _Atomic uint64_t serials;
    if (!graph) return TPI_INVALID("tp_graph_create: graph is NULL");
    *graph = tpi_alloc(1, sizeof **graph);
    if (!*graph) return TP_OUT_OF_MEMORY;
    (*graph)->serial = atomic_fetch_add_explicit(&serials, 1, memory_order_relaxed) + 1;
    return TP_OK;
}

void tpi_graph_free(tp_graph *graph) {
    tpi_nodes_free(&graph->nodes);
    tpi_names_free(&graph->names);
    tpi_attachments_release(graph->attachments);
    tpi_free(graph->saved);
}

void tp_graph_destroy(tp_graph *graph) {
    if (!graph) return;
    tpi_graph_free(graph);
    tpi_free(graph);
}

int tpi_value_number(uint64_t serial, tp_value value) {
    return value.id >> NUMBER_BITS == serial ? (int)(value.id & ((1U << NUMBER_BITS) - 1))
                                             : TPI_NONE;
}

tp_value tpi_value_of(uint64_t serial, int number) {
    return (tp_value){serial << NUMBER_BITS | (uint64_t)number};
}

tp_value tpi_graph_value(const tp_graph *graph, int node) {
    return tpi_value_of(graph->serial, node);
}

bool tpi_graph_usable(const tp_graph *graph) {
    if (graph && graph->status == TP_OK) return true;
    tpi_set_error("%s", graph ? graph->message : "graph is NULL");
    return false;
}

static tp_status find_node(const tp_graph *graph, tp_value value, const char *field, int *node) {
    if (value.id == 0) return TPI_INVALID("%s is no value: its id is 0", field);
    *node = tpi_value_number(graph->serial, value);
    if (*node != TPI_NONE && *node < graph->nodes.count) return TP_OK;
    return TPI_INVALID("%s is a value from another graph", field);
}

tp_status tpi_graph_operand(const tp_graph *graph, tp_value value, const char *field, int *node) {
    TPI_TRY(find_node(graph, value, field, node));
    const tpi_node *found = &graph->nodes.at[*node];
    if (tpi_node_is(found, TPI_ROLE_OUTPUT)) *node = found->operands[0];
    return TP_OK;
}

tp_status tpi_graph_number_operand(const tp_graph *graph, tp_value value, const char *field,
                                   int *node) {
    TPI_TRY(tpi_graph_operand(graph, value, field, node));
    const tp_type type = tpi_graph_tensor(graph, *node)->type;
    if (tpi_type_has_arithmetic(type)) return TP_OK;
    return TPI_INVALID(
        "%s has type %s, which takes only exact ops such as max and min; convert it first", field,
        tp_type_name(type));
}

tp_status tpi_check_axis(int axis, const tpi_tensor *tensor) {
    if (axis >= 0 && axis < tensor->rank) return TP_OK;
    return TPI_INVALID("axis is %d; it must be 0 to %d", axis, tensor->rank - 1);
}

tp_status tpi_check_count(const char *field, size_t count) {
    if (count <= TP_MAX_NODES) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED, "%s is %zu, past TP_MAX_NODES, %d", field, count, TP_MAX_NODES);
}

/* A view that broadcasts has more elements than it spans, so both are checked. The other axes of an
 * empty tensor count too, since its windows and strides come from them. */
static tp_status check_bytes(const tpi_tensor *tensor) {
    int64_t bytes = tpi_type_bytes(tensor->type);
    for (int axis = 0; axis < TPI_AXES; axis++)
        bytes = tpi_mul_saturated(bytes, tpi_max(tensor->dims[axis], 1));
    bytes = tpi_max(bytes, tpi_tensor_span(tensor));
    if (bytes <= TP_MAX_TENSOR_BYTES) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED,
                    "a tensor with dims %s takes %" PRId64
                    " bytes, past TP_MAX_TENSOR_BYTES, %" PRId64,
                    tpi_format_dims(tensor->rank, tensor->dims).text, bytes, TP_MAX_TENSOR_BYTES);
}

static tp_status check_bounds(const tpi_node *node) {
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (!tpi_node_reads(node, i) || node->kind->operands[i].bounds) continue;
        return TPI_FAIL(TP_UNSUPPORTED, "kind %s gives no bounds for operand %d", node->kind->name,
                        i);
    }
    return TP_OK;
}

tp_status tpi_graph_add(tp_graph *graph, tpi_node *node, int *index) {
    TPI_TRY(tpi_check_count("the count of nodes", (size_t)graph->nodes.count + 1));
    TPI_TRY(check_bytes(&node->tensor));
    TPI_TRY(check_bounds(node));
    node->number = graph->nodes.count;
    return tpi_nodes_append(&graph->nodes, node, index);
}

void tpi_graph_fail(tp_graph *graph, tp_status status) {
    graph->status = status;
    (void)snprintf(graph->message, sizeof graph->message, "%s", tp_last_error());
}

tp_value tpi_graph_finish(tp_graph *graph, const char *call, tp_status status, int node) {
    if (status == TP_OK) return tpi_graph_value(graph, node);
    tpi_prefix_error("%s (node %d)", call, graph->nodes.count);
    tpi_graph_fail(graph, status);
    return (tp_value){0};
}

tp_value tp_name(tp_graph *graph, tp_value value, const char *name) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = find_node(graph, value, "value", &node);
    if (status == TP_OK) status = tpi_names_set(&graph->names, node, name);
    return tpi_graph_finish(graph, __func__, status, node);
}

tp_status tp_describe(const tp_graph *graph, tp_value value, tp_tensor *tensor) {
    if (!graph) return TPI_INVALID("tp_describe: graph is NULL");
    if (!tensor) return TPI_INVALID("tp_describe: tensor is NULL");
    if (value.id == 0 && !tpi_graph_usable(graph)) return graph->status;
    int node;
    TPI_TRY(find_node(graph, value, "tp_describe: value", &node));
    *tensor = tpi_tensor_export(tpi_graph_tensor(graph, node));
    if (graph->nodes.at[node].any_layout) tensor->layout = TP_LAYOUT_ANY;
    return TP_OK;
}
