/* The kernels that each target builds from vector/table.c, and that reduce.c drives. They keep a
 * total for each element of a segment, which is a dense run of memory. The total of a sum is an
 * f64, and that of a maximum an f32 or an s32. No total depends on its neighbours. */
#ifndef TILEPOOL_KERNELS_REDUCE_TABLE_H
#define TILEPOOL_KERNELS_REDUCE_TABLE_H

#include "src/base/op.h"

/* Segments go this many at a time. A sum adds them as a tree in f32, and then to its totals. */
enum { TPI_TREE = 1 << TPI_MIN_ADDITIONS };

typedef struct {
    const char *first;
    int64_t count, step; /* the step is in bytes */
    int64_t length;      /* in elements */
} tpi_segments;

/* A sum may add zeros to as many as TPI_MAX_LANES totals beyond the length. */
typedef void tpi_segment_kernel(void *totals, const tpi_segments *segments, tp_nan_rule nan);

/* Each array has an entry for each type of source but f8. */
typedef struct {
    tpi_segment_kernel *sum[TPI_TYPES], *max[TPI_TYPES];
    void (*add_totals)(double *totals, const double *others, int64_t count);
} tpi_reduce_table;

#endif
