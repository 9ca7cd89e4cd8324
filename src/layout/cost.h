/* Estimates of the cycles that work takes on one core, by which layouts are chosen. */
#ifndef TILEPOOL_LAYOUT_COST_H
#define TILEPOOL_LAYOUT_COST_H

#include "src/graph/node.h"
#include "src/kernels/lower/lower.h"

/* Gives the dense layout that a tensor has, or is most like. */
tp_layout tpi_nearest_layout(const tpi_tensor *tensor);

/* Whether it has more than one channel and more than one pixel, so that NCSP and NSPC differ. */
bool tpi_layout_matters(const tpi_tensor *tensor);

/* Whether the tensor can be walked beside one in this layout with no transpose. */
bool tpi_same_innermost_axis(const tpi_tensor *tensor, tp_layout layout);

/* Estimates a conversion of a tensor with these dims from one dense layout to another. */
double tpi_conversion_cycles(const tpi_tensor *tensor, tp_layout from, tp_layout to,
                             tpi_target target);

/* Describes node n to its lowering, as it would run in this layout. It has an operand. */
tpi_kernel_request tpi_request_for(const tpi_nodes *nodes, int n, tp_layout layout,
                                   tpi_target target);

/* Estimates node n's own work in a layout. It is 0 if the node's lowering has no estimate. */
double tpi_node_cycles(const tpi_nodes *nodes, int n, tp_layout layout, tpi_target target);

#endif
