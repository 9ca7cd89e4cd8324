/* The prebuilt kernels of backward pools and unpool. Scatter takes any max and unpool, and spread
 * any average. Each writes all of a box, with bits that do not depend on the box. */
#ifndef TILEPOOL_KERNELS_FIXED_BACKWARD_H
#define TILEPOOL_KERNELS_FIXED_BACKWARD_H

#include "src/base/op.h"
#include "src/kernels/target.h"

/* The type in which terms are added. With none, a value is stored as it is. */
typedef enum { TPI_SUM_NONE, TPI_SUM_F32, TPI_SUM_F64, TPI_SUM_S64 } tpi_sum_type;

typedef struct {
    const tpi_pool_op *op;
    bool is_unpool;         /* its values then have the result's type */
    tp_type values, result; /* both are f64, or neither */
    tp_layout layout;       /* dense: values, indices and result all walk as it */
    int64_t channels;
    tpi_target target;

    /* Preparing sets these. */
    tpi_sum_type sum;
    int64_t patch[TPI_AXES]; /* the most of a box that is computed at a time */
    double cycles;           /* an estimate for one image on one core */
} tpi_backward_kernel;

void tpi_scatter_prepare(tpi_backward_kernel *kernel);
void tpi_spread_prepare(tpi_backward_kernel *kernel);

/* The bytes for a box with at most these extents, saturated. Unless `at_worst`, scatter leaves out
 * its batch, which is the same for any box. */
int64_t tpi_scatter_workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                              bool at_worst);
int64_t tpi_spread_workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]);

/* In a blocked layout the box starts at a block, and the padding of its last one is overwritten.
 * The workspace is aligned to a cache line. */
void tpi_scatter_run(const tpi_backward_kernel *kernel, const tpi_view *result,
                     const tpi_view *values, const tpi_view *indices, const tpi_box *box,
                     void *workspace);
void tpi_spread_run(const tpi_backward_kernel *kernel, const tpi_view *result,
                    const tpi_view *values, const tpi_box *box, void *workspace);

#endif
