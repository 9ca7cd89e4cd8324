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
    tp_saved_value *saved; /* that it takes from a forward graph */
    size_t saved_count;
    tp_status status; /* the first error */
    char message[TPI_MESSAGE_BYTES];
};

/* The node that a value names in the graph with this serial, or TPI_NONE. */
int tpi_value_number(uint64_t serial, tp_value value);

tp_value tpi_value_of(uint64_t serial, int number);

/* Whether a builder call may go on. If not, the thread's message says why. */
bool tpi_graph_usable(const tp_graph *graph);

/* The node that gives a value; an output stands for its operand. `field` names the argument. */
tp_status tpi_graph_operand(const tp_graph *graph, tp_value value, const char *field, int *node);

/* The same, refusing s64, which has no arithmetic. */
tp_status tpi_graph_number_operand(const tp_graph *graph, tp_value value, const char *field,
                                   int *node);

/* Refuses more values than a graph may hold, before any is read. */
tp_status tpi_check_count(const char *field, size_t count);

tp_status tpi_graph_add(tp_graph *graph, tpi_node *node, int *index);
tp_value tpi_graph_value(const tp_graph *graph, int node);

/* Keeps this status and the thread's message as the graph's first error. */
void tpi_graph_fail(tp_graph *graph, tp_status status);

/* Ends a builder call: gives the value of `node`, or records the failure under the call's name. */
tp_value tpi_graph_finish(tp_graph *graph, const char *call, tp_status status, int node);

/* Checked elementwise nodes, for the builders that are made of several. Each replaces *value. */
tp_status tpi_add_eltwise(tp_graph *graph, int *value, tp_eltwise_op op, float alpha, float beta);
tp_status tpi_add_unary(tp_graph *graph, int *value, tpi_map_op op, tp_type type);
tp_status tpi_add_convert(tp_graph *graph, int *value, tp_type type, tp_overflow overflow);

/* Adds a node of the pool's dims over *value, and replaces it. */
tp_status tpi_add_pooled(tp_graph *graph, int *value, tpi_node_kind kind, const tpi_pool_op *op,
                         tp_type type);

/* Replaces *value with a box of it, whose default layout this is. */
tp_status tpi_add_slice(tp_graph *graph, int *value, const tpi_box *box, tp_layout layout);

/* A builder call for one number in a tensor like this. */
tp_value tpi_constant(tp_graph *graph, const tpi_tensor *like, float number);

/* One f32 that broadcasts to any tensor of this rank. */
static inline tp_value tpi_scalar(tp_graph *graph, int rank, float number) {
    const tpi_tensor one = {.type = TP_F32, .rank = rank, .dims = {1, 1, 1, 1, 1}};
    return tpi_constant(graph, &one, number);
}

/* The node of a value that builder calls made, or the first error of those calls. */
static inline tp_status tpi_built_node(const tp_graph *graph, tp_value value, int *node) {
    *node = tpi_value_number(graph->serial, value);
    return graph->status;
}

static inline const tpi_tensor *tpi_graph_tensor(const tp_graph *graph, int node) {
    return &graph->nodes.at[node].tensor;
}

#endif
