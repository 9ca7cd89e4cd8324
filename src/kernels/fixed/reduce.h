/* Reductions that are no row program, each over one box: any pool, a window at a time, and the two
 * halves of a long reduction (see src/base/chunks.h). */
#ifndef TILEPOOL_KERNELS_FIXED_REDUCE_H
#define TILEPOOL_KERNELS_FIXED_REDUCE_H

#include "src/base/chunks.h"
#include "src/kernels/target.h"

/* Gives the bytes of workspace that tpi_reduce_pool and tpi_reduce_chunks need for any box. */
int64_t tpi_reduce_workspace(void);

/* Whether an f32 could not hold this pool's sums of integers, or not round their averages. */
bool tpi_needs_exact_division(const tpi_pool_op *op, tp_type source, tp_type result);

/* The source has any type but f8, and that of an average is no u32, s64 or u64. A maximum has its
 * type, or f32 unless that is u32 or has 64 bits. An average of floats has their type
 * or, unless that is f64, f32. One of integers has their type, but for bool, or any of 32 or 64
 * bits. All views walk as the dense layout, and `indices` may be NULL. */
void tpi_reduce_pool(tpi_target target, const tpi_pool_op *op, tp_layout layout,
                     const tpi_view *result, const tpi_view *indices, const tpi_view *source,
                     const tpi_box *box, void *workspace);

/* Estimates that for the whole result, on one core and in its cache. */
double tpi_reduce_pool_cycles(tpi_target target, const tpi_pool_op *op, tp_layout layout,
                              const tpi_tensor *source, bool has_indices);

/* The source has any type that tpi_reduce_pool takes. Both views may have any layout and strides.
 */
void tpi_reduce_chunks(tpi_target target, const tpi_chunked_op *op, const tpi_view *partials,
                       const tpi_view *source, const tpi_box *box, void *workspace);

/* The result for floats is f32, or f64 if they are. A maximum of integers is s32, or their own type
 * if that does not fit. Their average is as tpi_store_quotient takes it. `indices` may be NULL. */
void tpi_combine_chunks(const tpi_chunked_op *op, const tpi_view *result, const tpi_view *indices,
                        const tpi_view *partials, const tpi_box *box);

#endif
