/* Work on one box whose operand lies elsewhere: concats, slices, sums and picks. */
#ifndef TILEPOOL_KERNELS_MAP_PARTS_H
#define TILEPOOL_KERNELS_MAP_PARTS_H

#include "src/kernels/map/map.h"

/* Copies a box of `source` to the same box of `result`, each counted from its own origin. Channels
 * may lie anywhere within their blocks. */
void tpi_copy_between(tpi_target target, const tpi_view *result, const int64_t to[TPI_AXES],
                      const tpi_view *source, const int64_t from[TPI_AXES], const tpi_box *box,
                      bool bypasses);

/* Adds up all of `source` along N or C, in ascending order. Both views are f32. */
void tpi_sum_run(tpi_target target, const tpi_view *result, const tpi_view *source, int axis,
                 const tpi_box *box);

/* Takes the element of `source` that each index points to, or 0 where it points to none. */
void tpi_pick_run(const tpi_pool_op *op, const tpi_view *result, const tpi_view *source,
                  const tpi_view *indices, const tpi_box *box);

#endif
