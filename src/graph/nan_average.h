/* An average that skips NaNs, as nodes. */
#ifndef TILEPOOL_GRAPH_NAN_AVERAGE_H
#define TILEPOOL_GRAPH_NAN_AVERAGE_H

#include "src/graph/graph.h"

/* Replaces *value, which is f32, with its f32 average. */
tp_status tpi_add_nan_average(tp_graph *graph, int *value, const tpi_pool_op *op);

#endif
