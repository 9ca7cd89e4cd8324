/* The minimum cut of a flow network, by push-relabel in waves. Augmenting paths would take
 * quadratic time on a long chain of nodes. */
#ifndef TILEPOOL_GRAPH_MIN_CUT_H
#define TILEPOOL_GRAPH_MIN_CUT_H

#include "tilepool.h"

enum { TPI_SOURCE, TPI_SINK, TPI_TERMINALS };

/* Some cut must be far smaller than this capacity. */
#define TPI_UNCUT INT64_MAX

typedef struct {
    int from, to;
    int64_t capacity;
} tpi_flow_edge;

/* Marks the vertices on the source's side. Of equal cuts, it takes the one with the fewest. */
tp_status tpi_min_cut(const tpi_flow_edge *edges, int edge_count, int vertex_count,
                      bool *is_with_source);

#endif
