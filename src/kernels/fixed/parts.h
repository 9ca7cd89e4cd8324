/* Work on one box whose operand lies elsewhere: concats, slices and sums. */
#ifndef TILEPOOL_KERNELS_FIXED_PARTS_H
#define TILEPOOL_KERNELS_FIXED_PARTS_H

#include "src/kernels/fixed/reorder.h"

/* Copies a box of `source` to the same box of `result`, each counted from its own origin. Channels
 * may lie anywhere within their blocks. */
void tpi_copy_between(tpi_target target, const tpi_view *result, const int64_t to[TPI_AXES],
                      const tpi_view *source, const int64_t from[TPI_AXES], const tpi_box *box,
                      bool bypasses);

/* The bytes that a sum needs for a box with these extents, saturated. */
int64_t tpi_sum_workspace(tp_layout layout, const int64_t extents[TPI_AXES]);

/* Adds up all of `source` along N or C, in f64 and in ascending order. Both views are f32, and the
 * work is done in this dense layout. */
void tpi_sum_run(tpi_target target, tp_layout layout, const tpi_view *result,
                 const tpi_view *source, int axis, const tpi_box *box, void *workspace);

/* Whether a box of an f32 view holds no infinity and no NaN. */
bool tpi_all_finite(tpi_target target, const tpi_view *view, const tpi_box *box);

#endif
