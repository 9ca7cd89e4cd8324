/* Guesses at the cycles that work costs on one core, to choose between layouts. */
#ifndef TILEPOOL_LAYOUT_COST_H
#define TILEPOOL_LAYOUT_COST_H

#include "src/graph/node.h"
#include "src/kernels/target.h"

/* The dense layout that a tensor is, or is most like. */
tp_layout tpi_nearest_layout(const tpi_tensor *tensor);

/* Whether it has more than one channel and more than one pixel, so that layouts differ. */
bool tpi_varies_in_both(const tpi_tensor *tensor);

/* Elementwise kernels walk any strides, and are fast as long as no operand needs a transpose. */
bool tpi_same_innermost_axis(const tpi_tensor *a, tp_layout b);

/* Of bringing a tensor with these dims and this type from one dense layout to another. */
double tpi_conversion_cycles(const tpi_tensor *tensor, tp_layout from, tp_layout to,
                             tpi_target target);

/* Of a node's own work in a layout. */
double tpi_node_cycles(const tpi_nodes *nodes, int node, tp_layout layout, tpi_target target);

#endif
