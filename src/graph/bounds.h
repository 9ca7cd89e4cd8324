/* Bounds inference: which box of an operand a node needs to compute a box of its own value. */
#ifndef TILEPOOL_GRAPH_BOUNDS_H
#define TILEPOOL_GRAPH_BOUNDS_H

#include "src/graph/node.h"

/* No box is narrower than this along W, unless its tensor is: kernels that work along a row count
 * on one whole vector, so that an element's bits do not depend on its tile. */
enum { TPI_MIN_WIDTH = 16 };

/* Gives the box of operand `which`, whose tensor is `operand`. The box is never empty. For a part
 * of a concat, `result` counts from that part's own origin. */
tpi_box tpi_operand_bounds(const tpi_node *node, int which, const tpi_tensor *operand,
                           const tpi_box *result);

/* The operand is needed at the result's own places. */
tpi_bounds_function tpi_pointwise_bounds;

/* Widens a box to all of the operand along the axes from `first` to `last`. */
tpi_box tpi_whole_along(int first, int last, const tpi_tensor *operand, tpi_box box);

/* Widens a box to channels that any kernel can compute, since a stage may compute the operand. */
tpi_box tpi_align_channels(const tpi_tensor *operand, tpi_box box);

#endif
