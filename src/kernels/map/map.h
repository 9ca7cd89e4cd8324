/* Elementwise work and copies over one box, on views of any layout and strides. Nothing outside
 * the box is written, and a box is never empty. */
#ifndef TILEPOOL_KERNELS_MAP_MAP_H
#define TILEPOOL_KERNELS_MAP_MAP_H

#include "src/base/op.h"
#include "src/kernels/target.h"

/* A bit for each view that lies in far memory: first the result's, then the operands'. The result
 * then bypasses the caches, and an operand is fetched ahead. */
typedef unsigned tpi_far_views;

/* The bytes of workspace that a map needs, aligned to a cache line. */
int64_t tpi_map_workspace(void);

/* An operand broadcasts along the axes where its dim is 1. Any type but s64 will do for each view.
 * The result may be the very memory of an operand with its type and strides. */
void tpi_map_run(tpi_target target, const tpi_map_op *op, const tpi_view *result,
                 const tpi_view *const operands[TPI_MAP_OPERANDS], const tpi_box *box,
                 tpi_far_views far, void *workspace);

/* Copies bits between views of one type, s64 included, transposing where their layouts differ. */
void tpi_reorder_run(tpi_target target, const tpi_view *result, const tpi_view *source,
                     const tpi_box *box);

/* The same, into far memory. */
void tpi_stream_run(tpi_target target, const tpi_view *result, const tpi_view *source,
                    const tpi_box *box);

/* Zeroes the padding beside the box, if the view is blocked and the box ends at its last channel.
 */
void tpi_zero_padding(tpi_target target, const tpi_view *result, const tpi_box *box);

#endif
