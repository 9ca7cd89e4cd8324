/* Borders over one box, on views of any layout and strides. */
#ifndef TILEPOOL_KERNELS_FIXED_PAD_H
#define TILEPOOL_KERNELS_FIXED_PAD_H

#include "src/base/border.h"
#include "src/kernels/target.h"

/* Copies a box of the padded tensor from its source. */
void tpi_pad_run(tpi_target target, const tpi_pad_op *op, const tpi_view *padded,
                 const tpi_view *source, const tpi_box *box);

/* Gives each place in a box of `result` the sum of the padded places that would be copied from it.
 * Both are f32, or both f64. */
void tpi_pad_backward_run(tpi_target target, const tpi_pad_op *op, const tpi_view *result,
                          const tpi_view *padded, const tpi_box *box);

#endif
