/* The two halves of a long reduction, each over one box. See src/base/chunks.h. */
#ifndef TILEPOOL_KERNELS_REDUCE_REDUCE_H
#define TILEPOOL_KERNELS_REDUCE_REDUCE_H

#include "src/base/chunks.h"
#include "src/kernels/target.h"

int64_t tpi_partials_workspace(void);

/* The source has any type but f8 and s64. Both views may have any layout and strides. */
void tpi_partials_run(tpi_target target, const tpi_chunked_op *op, const tpi_view *partials,
                      const tpi_view *source, const tpi_box *box, void *workspace);

/* The result is f32, or s32 if the source was of integers. */
void tpi_combine_run(const tpi_chunked_op *op, const tpi_view *result, const tpi_view *partials,
                     const tpi_box *box);

#endif
