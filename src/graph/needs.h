/* What a node needs of its operands to make a box of its value. */
#ifndef TILEPOOL_GRAPH_NEEDS_H
#define TILEPOOL_GRAPH_NEEDS_H

#include "src/graph/node.h"

/* No box is narrower than this along W, unless its tensor is: kernels that work along a row count
 * on one whole vector, so that an element's bits do not depend on its tile. */
enum { TPI_MIN_WIDTH = 16 };

/* The box of operand `which`, whose tensor is `operand`. Never empty. Along each axis it depends
 * on that axis of `result` alone. For a concat's node, `result` is a box of the part. */
tpi_box tpi_node_needs(const tpi_node *node, int which, const tpi_tensor *operand,
                       const tpi_box *result);

static inline int tpi_sum_axis(const tpi_tensor *sum, const tpi_tensor *terms) {
    return sum->dims[TPI_N] < terms->dims[TPI_N] ? TPI_N : TPI_C;
}

#endif
