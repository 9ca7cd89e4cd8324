/* An Lp pool and its gradient, as nodes. All values are f32. */
#ifndef TILEPOOL_GRAPH_LP_H
#define TILEPOOL_GRAPH_LP_H

#include "src/graph/graph.h"

/* Replaces *value with its pool. `sum` is as tpi_pooling_import gives it. */
tp_status tpi_add_lp(tp_graph *graph, int *value, const tpi_pool_op *sum);

/* The gradient of the source, from that of the pool's result `norms`. */
tp_status tpi_add_lp_gradient(tp_graph *graph, const tpi_pool_op *sum, tp_value source,
                              tp_value norms, tp_value gradient, int *result);

#endif
