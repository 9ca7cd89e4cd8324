/* The forward values that gradients need. With two graphs, each becomes an output of the one and
 * an input of the other. */
#ifndef TILEPOOL_GRAPH_SAVED_H
#define TILEPOOL_GRAPH_SAVED_H

#include "src/graph/graph.h"

typedef struct {
    tp_value bound; /* an input or output of the forward graph that holds it, or none */
    tp_value kept;  /* in the backward graph, or none */
} tpi_kept_value;

typedef struct {
    tp_graph *forward, *backward; /* may be one graph */
    tpi_kept_value *values;       /* for each node that the forward graph had at the start */
    int count;
} tpi_keeper;

tp_status tpi_keeper_start(tpi_keeper *keeper);
void tpi_keeper_end(tpi_keeper *keeper);

/* A forward node's value in the backward graph. A failure stays in one of the graphs. */
tp_value tpi_keep(tpi_keeper *keeper, int node);

#endif
