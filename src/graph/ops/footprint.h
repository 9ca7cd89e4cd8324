/* What footprint.c offers to tp_pool. */
#ifndef TILEPOOL_GRAPH_OPS_FOOTPRINT_H
#define TILEPOOL_GRAPH_OPS_FOOTPRINT_H

#include "src/graph/graph.h"

/* Checks a caller's footprint, and gives the op its mask unless all taps count. */
tp_status tpi_import_footprint(tp_graph *graph, const tp_pooling *pooling, const tpi_tensor *src,
                               tpi_pool_op *op);

/* The result has its source's type. */
tp_status tpi_add_footprint(tp_graph *graph, int *value, const tpi_pool_op *op);

#endif
