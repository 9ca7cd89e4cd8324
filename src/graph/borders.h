/* A window with a border is a pad, and then a window that has no pads of its own. */
#ifndef TILEPOOL_GRAPH_BORDERS_H
#define TILEPOOL_GRAPH_BORDERS_H

#include "src/graph/graph.h"

/* Does as tpi_check_pool, and then pads *value if the pool's border or footprint needs that. The op
 * is one over the padded value. `format` is NULL unless the pool gives indices. */
tp_status tpi_begin_pool(tp_graph *graph, tp_value src, const tp_pooling *pooling,
                         const tp_index_format *format, int *value, tpi_pool_op *op, tp_type *type);

/* Checks the two fields of a border. */
tp_status tpi_check_border_of(const tp_pooling *pooling);

/* Pads *value as far as the windows' pads go, or with `fills_overhang` as far as their taps, and
 * moves the windows onto the result. */
tp_status tpi_pad_windows(tp_graph *graph, int *value, tpi_window *window, tp_border border,
                          double constant, bool fills_overhang);

#endif
