/* What pad.c offers to the builder calls that take a border. */
#ifndef TILEPOOL_GRAPH_OPS_PAD_H
#define TILEPOOL_GRAPH_OPS_PAD_H

#include "src/graph/graph.h"

tp_status tpi_check_border(const char *field, tp_border border);

/* Adds nothing if it has no pads. */
tp_status tpi_add_padding(tp_graph *graph, int *value, const tp_padding *padding);

#endif
