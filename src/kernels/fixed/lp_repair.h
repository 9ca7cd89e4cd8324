/* Recomputes, one at a time and in f64, the results of an Lp pool and of its derivatives that left
 * f32's range on their way. Each such place holds an infinity or a NaN, and all others are kept. */
#ifndef TILEPOOL_KERNELS_FIXED_LP_REPAIR_H
#define TILEPOOL_KERNELS_FIXED_LP_REPAIR_H

#include "src/base/op.h"
#include "src/kernels/target.h"

/* The views are all f32 or all f64, in any layouts. */
void tpi_repair_lp(tpi_target target, const tpi_pool_op *op, const tpi_view *norms,
                   const tpi_view *source, const tpi_box *box);

void tpi_repair_lp_gradient(tpi_target target, const tpi_pool_op *op, const tpi_view *result,
                            const tpi_view *source, const tpi_view *norms, const tpi_view *gradient,
                            const tpi_box *box);

void tpi_repair_lp_tangent(tpi_target target, const tpi_pool_op *op, const tpi_view *result,
                           const tpi_view *source, const tpi_view *norms, const tpi_view *tangent,
                           const tpi_box *box);

#endif
