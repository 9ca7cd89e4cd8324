/* How indices number the elements, and window indices to flat ones. */
#ifndef TILEPOOL_KERNELS_BACKWARD_FLATTEN_H
#define TILEPOOL_KERNELS_BACKWARD_FLATTEN_H

#include "src/base/op.h"

/* An index in the op's format is plane * (n * C + c) + the sum of unit * digit over the axes. A
 * digit is a tap's number or a coordinate, and is below its radix. */
typedef struct {
    int64_t radix[TPI_SPATIAL], unit[TPI_SPATIAL];
    int64_t count; /* the product of the radices */
    int64_t plane;
} tpi_numbering;

tpi_numbering tpi_numbering_of(const tpi_pool_op *op);

/* Both views walk as `layout`. The window indices are a pool's own, and so in range. */
void tpi_flatten_run(const tpi_pool_op *op, tp_layout layout, const tpi_view *flat,
                     const tpi_view *window, const tpi_box *box);

#endif
