/* The caller's graph, and what its builder calls share. */
#ifndef TILEPOOL_GRAPH_GRAPH_H
#define TILEPOOL_GRAPH_GRAPH_H

#include "src/base/status.h"
#include "src/graph/names.h"
#include "src/graph/node.h"

struct tp_graph {
    uint64_t serial; /* unique in the process: it ties values to their graph */
    tpi_nodes nodes;
    tpi_names names;
    tpi_attachments *attachments;
    tp_saved_value *saved; /* the values that it takes from a forward graph */
    size_t saved_count;
    tp_status status; /* the first error */
    char message[TPI_MESSAGE_BYTES];
};

/* Frees what the graph holds, but not the struct. */
void tpi_graph_free(tp_graph *graph);

/* Gives the node that a value names in the graph with this serial, or TPI_NONE. */
int tpi_value_number(uint64_t serial, tp_value value);

tp_value tpi_value_of(uint64_t serial, int number);
tp_value tpi_graph_value(const tp_graph *graph, int node);

/* Whether a builder call may go on. If not, the thread's message says why. */
bool tpi_graph_usable(const tp_graph *graph);

/* Finds the node that gives a value; an output stands for its operand. `field` names the argument
 * in an error. */
tp_status tpi_graph_operand(const tp_graph *graph, tp_value value, const char *field, int *node);

/* The same, but it refuses u32, s64 and u64, which few ops can compute with. */
tp_status tpi_graph_number_operand(const tp_graph *graph, tp_value value, const char *field,
                                   int *node);

/* Refuses a caller's axis that the tensor does not have. */
tp_status tpi_check_axis(int axis, const tpi_tensor *tensor);

/* Refuses more values than a graph may hold, before any is read. */
tp_status tpi_check_count(const char *field, size_t count);

/* Numbers the node and appends it. This moves the graph's nodes, so pointers to them go stale. */
tp_status tpi_graph_add(tp_graph *graph, tpi_node *node, int *index);

/* Keeps this status and the thread's message as the graph's first error. */
void tpi_graph_fail(tp_graph *graph, tp_status status);

/* Ends a builder call: gives the value of `node`, or records the failure under the call's name. */
tp_value tpi_graph_finish(tp_graph *graph, const char *call, tp_status status, int node);

/* Finds the node of a value that builder calls made, or returns the first error of those calls. */
static inline tp_status tpi_built_node(const tp_graph *graph, tp_value value, int *node) {
    *node = tpi_value_number(graph->serial, value);
    return graph->status;
}

static inline const tpi_tensor *tpi_graph_tensor(const tp_graph *graph, int node) {
    return &graph->nodes.at[node].tensor;
}

/* Gives a copy of the tensor of an operand of the node that is being differentiated. */
static inline tpi_tensor tpi_backprop_operand(const tpi_backprop *of, int which) {
    return *tpi_graph_tensor(of->forward, of->node->operands[which]);
}

/* Whether neither graph has failed. */
static inline bool tpi_backprop_ok(const tpi_backprop *of) {
    return of->graph->status == TP_OK && of->forward->status == TP_OK;
}

/* Ends a part of a gradient, as tpi_graph_finish ends a builder call. */
static inline tp_value tpi_backprop_finish(const tpi_backprop *of, tp_status status, int node) {
    return tpi_graph_finish(of->graph, "tp_gradients", status, node);
}

#endif
