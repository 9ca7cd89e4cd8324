/* The sum or the mean of an f32 or f64 value along N or C, over one box. */
#ifndef TILEPOOL_KERNELS_FIXED_SUM_H
#define TILEPOOL_KERNELS_FIXED_SUM_H

#include "src/base/op.h"
#include "src/base/tensor.h"
#include "src/kernels/target.h"

/* The bytes that a sum needs for a box with these extents, saturated. Unless `at_worst`, it leaves
 * out the room for gathering, most of which does not grow with the box. */
int64_t tpi_sum_workspace(tp_layout layout, const int64_t extents[TPI_AXES], bool at_worst);

/* Both views may have any layout and strides. The work is done in this dense layout. */
void tpi_sum_run(tpi_target target, tp_layout layout, const tpi_view *result,
                 const tpi_view *source, const tpi_sum_op *op, const tpi_box *box, void *workspace);

#endif
