/* The kernels that each target builds from vector/, and that the code beside this file drives. */
#ifndef TILEPOOL_KERNELS_MAP_TABLES_H
#define TILEPOOL_KERNELS_MAP_TABLES_H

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
    tpi_copy_kernel rows;         /* both sides' rows are dense */
    tpi_copy_kernel fill;         /* `to` has dense rows, and from_column is 0 */
    tpi_copy_kernel strided;      /* any plane */
    tpi_copy_kernel stream;       /* as `rows`, with whole cache lines stored past the caches */
    void (*finish_streams)(void); /* before another thread may read them */
    /* Zeroes all but the first `kept` bytes of each block. A block's bytes are a power of 2. */
    void (*trim_blocks)(char *at, int64_t bytes, int64_t block, int64_t kept);
} tpi_copy_table;

/* `to` has dense rows, and `from` dense columns. */
typedef struct {
    tpi_copy_kernel unpack; /* a row fills a vector */
    tpi_copy_kernel pack;   /* a column does */
} tpi_transpose_table;

/* Works on n dense elements. `to` may be the very memory of an operand whose elements have its
 * size. `from` holds as many operands as the kernel takes. */
typedef void (*tpi_run_kernel)(void *to, const void *const *from, int64_t n, const tpi_map_op *op);

/* Adds each term to its sum. n is a multiple of TPI_MAX_LANES. */
typedef void (*tpi_accumulator)(double *sums, const float *terms, int64_t n);

typedef bool (*tpi_finite_check)(const float *values, int64_t n);

/* On f32, except where noted. */
typedef struct {
    tpi_run_kernel eltwise[TPI_ELTWISE_OPS];
    tpi_run_kernel eltwise_s32[TPI_ELTWISE_OPS]; /* NULL where the op has no exact form */
    tpi_run_kernel lp_power, lp_root;
} tpi_eltwise_table;

typedef struct {
    tpi_run_kernel binary[TPI_BINARY_OPS]; /* from TP_ADD on */
    tpi_run_kernel binary_s32[TPI_BINARY_OPS];
    tpi_run_kernel select; /* a and b may be any 32 bits */
    tpi_accumulator accumulate;
    tpi_finite_check all_finite;
} tpi_binary_table;

typedef struct {
    tpi_run_kernel to_f32[TPI_TYPES];
    tpi_run_kernel from_f32[TPI_TYPES];
    tpi_run_kernel s32_to_odd_f32; /* so that rounding again, to fewer bits, is as rounding once */
    tpi_run_kernel to_keys[TPI_TYPES], from_keys[TPI_TYPES]; /* of f8 alone */
} tpi_convert_table;

#endif
