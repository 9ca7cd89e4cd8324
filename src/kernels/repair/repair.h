/* Recomputes, one at a time and in f64, the results that left f32's range on their way. The vector
 * kernels leave an infinity or a NaN in each such place, and all other results keep their bits. */
#ifndef TILEPOOL_KERNELS_REPAIR_REPAIR_H
#define TILEPOOL_KERNELS_REPAIR_REPAIR_H

#include "src/kernels/pool/pool.h"

/* As tpi_pool_run, and repairs the averages whose sums overflowed. */
void tpi_pool_and_repair(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                         const tpi_pool_views *views, const tpi_box *box, void *workspace);

/* The views of these three are f32, in any layouts. */
void tpi_repair_lp(tpi_target target, const tpi_pool_op *op, const tpi_view *norms,
                   const tpi_view *source, const tpi_box *box);

void tpi_repair_lp_gradient(tpi_target target, const tpi_pool_op *op, const tpi_view *result,
                            const tpi_view *source, const tpi_view *norms, const tpi_view *gradient,
                            const tpi_box *box);

void tpi_repair_lp_tangent(tpi_target target, const tpi_pool_op *op, const tpi_view *result,
                           const tpi_view *source, const tpi_view *norms, const tpi_view *tangent,
                           const tpi_box *box);

#endif
