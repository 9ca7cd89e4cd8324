/* The forward values that gradients need. With two graphs, each becomes an output of the one and
 * an input of the other. */
#ifndef TILEPOOL_GRAPH_SAVED_H
#define TILEPOOL_GRAPH_SAVED_H

#include "src/graph/graph.h"

typedef struct {
    tp_value port;        /* an input or output of the forward graph that holds it, or none */
    tp_value in_backward; /* its value in the backward graph, or none until it is saved */
} tpi_saved_tensor;

typedef struct {
    tp_graph *forward, *backward; /* may be one graph */
    tpi_saved_tensor *at;         /* one for each node that the forward graph had at the start */
    int count;
} tpi_saved_tensors;

/* The caller has set the two graphs, and zeroed the rest. */
tp_status tpi_saved_tensors_init(tpi_saved_tensors *tensors);
void tpi_saved_tensors_free(tpi_saved_tensors *tensors);

/* Gives a forward node's value in the backward graph. A failure stays in one of the graphs. */
tp_value tpi_save(const tpi_saved_tensors *tensors, int node);

/* Makes a forward node's value an input of the backward graph, through this port of the forward
 * graph, or with none through a new output. */
tp_value tpi_save_through(tp_graph *forward, tp_graph *backward, int node, tp_value port);

#endif
