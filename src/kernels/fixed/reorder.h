/* Copies over one box, on views of any layout and strides, negative ones too. Nothing outside
 * the box is written, and a box is never empty. */
#ifndef TILEPOOL_KERNELS_FIXED_REORDER_H
#define TILEPOOL_KERNELS_FIXED_REORDER_H

#include "src/base/op.h"
#include "src/kernels/target.h"

/* Copies bits between views of one type, transposing where their layouts differ. */
void tpi_reorder_run(tpi_target target, const tpi_view *result, const tpi_view *source,
                     const tpi_box *box);

/* The same, with nontemporal stores. */
void tpi_reorder_nontemporal(tpi_target target, const tpi_view *result, const tpi_view *source,
                             const tpi_box *box);

/* Copies a box of `source` to the same box of `result`, each counted from its own origin. Channels
 * may lie anywhere within their blocks. */
void tpi_copy_between(tpi_target target, const tpi_view *result, const int64_t to[TPI_AXES],
                      const tpi_view *source, const int64_t from[TPI_AXES], const tpi_box *box,
                      bool is_nontemporal);

/* Makes the thread's nontemporal stores visible to others. */
void tpi_fence_nontemporal(tpi_target target);

/* Zeroes the padding beside the box, if the view is blocked and the box ends at its last channel.
 */
void tpi_zero_padding(tpi_target target, const tpi_view *result, const tpi_box *box);

#endif
