/* Forward pooling over one box: picking a kernel for a pool, and running it. */
#ifndef TILEPOOL_KERNELS_POOL_POOL_H
#define TILEPOOL_KERNELS_POOL_POOL_H

#include "src/base/op.h"
#include "src/kernels/target.h"

typedef struct {
    const tpi_pool_op *op;
    tp_type source, result;
    bool indices;
    tp_layout layout; /* dense: source, result and indices all walk as it */
    int64_t channels;
} tpi_pool_request;

typedef struct tpi_pool_entry tpi_pool_entry;

typedef struct {
    tpi_target target;
    tp_layout layout;
    const tpi_pool_entry *fast;
    const tpi_pool_entry *exact; /* redoes a box that `fast` gave up on; NULL if it never does */
    int64_t items;               /* the elements that `fast` takes at once */
    double cycles;               /* a guess for one image on one core, to compare layouts with */
} tpi_pool_kernel;

typedef struct {
    const tpi_view *source, *result;
    const tpi_view *indices; /* may be NULL */
    bool streams;            /* the source or the result is too large for the cores' own caches */
    bool bypasses;           /* the result is too large to be worth any cache */
    unsigned read_quirks;    /* the CPU's tpi_quirk set if the source exceeds every cache; else 0 */
} tpi_pool_views;

/* Changes the request's types to the nearest that kernels take. Converting the source to the one,
 * and the result from the other, gives the result that was asked for. */
void tpi_pool_settle_types(tpi_pool_request *request);

/* The types are settled. The choice depends on nothing but the arguments. */
tpi_pool_kernel tpi_pool_choose(const tpi_pool_request *request, tpi_target most);

const char *tpi_pool_kernel_name(const tpi_pool_kernel *kernel);

/* The bytes that a box with these extents touches, saturated; `at_worst`, if it is redone. */
int64_t tpi_pool_workspace(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                           const int64_t extents[TPI_AXES], bool at_worst);

/* In a blocked layout the box starts at a block, and the padding of its last one is overwritten.
 * It spans at least a cache line of an NSPC pixel and 16 columns, or all that there are. */
void tpi_pool_run(const tpi_pool_kernel *kernel, const tpi_pool_op *op, const tpi_pool_views *views,
                  const tpi_box *box, void *workspace);

#endif
