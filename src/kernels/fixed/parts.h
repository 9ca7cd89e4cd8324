/* Work on one box whose operand lies elsewhere: concats and slices. */
#ifndef TILEPOOL_KERNELS_FIXED_PARTS_H
#define TILEPOOL_KERNELS_FIXED_PARTS_H

#include "src/kernels/fixed/reorder.h"

/* Copies a box of `source` to the same box of `result`, each counted from its own origin. Channels
 * may lie anywhere within their blocks. */
void tpi_copy_between(tpi_target target, const tpi_view *result, const int64_t to[TPI_AXES],
                      const tpi_view *source, const int64_t from[TPI_AXES], const tpi_box *box,
                      bool is_nontemporal);

#endif
