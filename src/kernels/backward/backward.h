/* Backward pooling and unpool over one box: picking a kernel, and running it. */
#ifndef TILEPOOL_KERNELS_BACKWARD_BACKWARD_H
#define TILEPOOL_KERNELS_BACKWARD_BACKWARD_H

#include "src/base/op.h"
#include "src/kernels/target.h"

typedef struct {
    const tpi_pool_op *op;
    bool unpool; /* its values then have the result's type */
    tp_type values, result;
    tp_layout layout; /* dense: values, indices and result all walk as it */
    int64_t channels;
} tpi_backward_request;

typedef enum {
    TPI_BACKWARD_FILL,    /* a float average of whole planes */
    TPI_BACKWARD_GATHER,  /* floats, in small and evenly spaced windows */
    TPI_BACKWARD_ROLL,    /* floats across channels, with window indices */
    TPI_BACKWARD_SPREAD,  /* any average */
    TPI_BACKWARD_SCATTER, /* any max, and unpool */
    TPI_BACKWARD_METHODS
} tpi_backward_method;

typedef struct tpi_backward_table tpi_backward_table;

typedef struct {
    tpi_backward_request request;
    tpi_backward_method method;
    tpi_target target;
    const tpi_backward_table *table; /* the target's */
    double cycles; /* a guess for one image on one core; infinite if it cannot do the request */
} tpi_backward_kernel;

typedef struct {
    const tpi_view *values, *indices, *result; /* an average has no indices */
    bool streams; /* the result goes to memory that no cache can hold */
} tpi_backward_views;

tpi_backward_kernel tpi_backward_weigh(const tpi_backward_request *request,
                                       tpi_backward_method method, tpi_target target);

/* The choice depends on nothing but the arguments. The kernel points to the request's op. */
tpi_backward_kernel tpi_backward_choose(const tpi_backward_request *request, tpi_target most);

const char *tpi_backward_kernel_name(const tpi_backward_kernel *kernel);

/* The bytes that a box with these extents touches, saturated; `at_worst`, any smaller box too. */
int64_t tpi_backward_workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                               bool at_worst);

/* Whether it leaves zeros in a block's padding, and not just anything. */
static inline bool tpi_backward_zeroes_padding(const tpi_backward_kernel *kernel) {
    return kernel->method == TPI_BACKWARD_ROLL;
}

/* In a blocked layout the box starts at a block, and the padding of its last one is overwritten.
 * It spans at least a cache line of an NSPC pixel, or all of it. The workspace is aligned to a
 * cache line. */
void tpi_backward_run(const tpi_backward_kernel *kernel, const tpi_backward_views *views,
                      const tpi_box *box, void *workspace);

#endif
