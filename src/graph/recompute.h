/* Saving or recomputing. Gradients are built in a joint graph, which starts as a copy of the
 * forward one. What depends on a seed goes to the backward graph. Through the rest runs a minimum
 * cut: the values on it are saved, and those after it are computed by the backward graph. */
#ifndef TILEPOOL_GRAPH_RECOMPUTE_H
#define TILEPOOL_GRAPH_RECOMPUTE_H

#include "src/graph/graph.h"

/* The cost model lies in a layer above this one, and is handed down. */
typedef struct {
    /* Adds each node's cycles to the entry of its number. */
    tp_status (*add_node_cycles)(const tpi_nodes *nodes, double *cycles);
    double read_cycles, write_cycles; /* for each byte of a saved value */
} tpi_saving_costs;

typedef struct {
    tp_graph graph; /* it has the forward graph's serial, so that their values are the same */
    tp_graph *forward, *backward;
    int first_seed; /* the count of the forward graph's nodes; an input for each seed follows */
    const tp_value *seeds; /* in the backward graph */
} tpi_joint_graph;

/* The caller has set the two graphs and the seeds, and zeroed the rest. It calls tpi_graph_free,
 * whatever the status. */
tp_status tpi_joint_graph_init(tpi_joint_graph *joint, size_t seed_count);

/* Replaces each value of the joint graph with its equal in the backward graph. It skips the
 * entries whose id is 0. */
tp_status tpi_joint_graph_split(tpi_joint_graph *joint, tp_saving saving,
                                const tpi_saving_costs *costs, tp_value *values, size_t count);

/* tp_gradients, which plan/gradients.c calls with the costs. */
tp_status tpi_gradients(tp_graph *graph, const tp_gradient_request *request,
                        const tpi_saving_costs *costs, tp_value *gradients);

#endif
