/* The copies that each target builds from vector/, and that reorder.c drives. */
#ifndef TILEPOOL_KERNELS_FIXED_COPY_TABLES_H
#define TILEPOOL_KERNELS_FIXED_COPY_TABLES_H

#include "src/base/op.h"
#include "tables/types.h"

/* Rows of elements in two places. Strides are in bytes. */
typedef struct {
    int64_t size; /* of an element */
    int64_t columns, rows;
    int64_t to_column, to_row;
    int64_t from_column, from_row;
} tpi_plane;

typedef void (*tpi_copy_kernel)(char *to, const char *from, const tpi_plane *plane);

typedef struct {
    tpi_copy_kernel rows;            /* both sides' rows are dense */
    tpi_copy_kernel fill;            /* `to` has dense rows, and from_column is 0 */
    tpi_copy_kernel reversed;        /* the same, and `from` has dense rows that run backward */
    tpi_copy_kernel strided;         /* any plane */
    tpi_copy_kernel nontemporal;     /* as `rows`, with whole cache lines stored past the caches */
    void (*fence_nontemporal)(void); /* before another thread may read them */
    /* Zeroes all but the first `kept` bytes of each block. A block's bytes are a power of 2. */
    void (*trim_blocks)(char *at, int64_t bytes, int64_t block, int64_t kept);
} tpi_copy_table;

/* `to` has dense rows, and `from` dense columns. */
typedef struct {
    tpi_copy_kernel unpack; /* a row fills a vector */
    tpi_copy_kernel pack;   /* a column does */
} tpi_transpose_table;

#endif
