/* The vector functions of one target, and what the methods hand to them. */
#ifndef TILEPOOL_KERNELS_BACKWARD_TABLE_H
#define TILEPOOL_KERNELS_BACKWARD_TABLE_H

#include "src/base/window.h"

/* Part of one depth of one image. Every layout is groups of pixels with dense lanes: NCSP has a
 * group for each channel and one lane, NSPC one group with a lane for each channel. */
typedef struct {
    tp_type type;
    char *data;
    int64_t group, row, pixel; /* in bytes */
    int64_t groups, rows, columns, lanes;
} tpi_patch;

/* A patch in scratch, with dense rows. A cell is 32 bits: a float, an index, or half of an s32's
 * 64-bit sum. Vector functions read, and write zeros, up to a vector past the end of a row. */
typedef struct {
    float *data;
    int64_t group, row; /* in cells */
} tpi_cells;

/* The divisor of an output is depth * rows[y] * columns[x * step]. */
typedef struct {
    float depth, usual;
    const float *rows, *columns;
    const float *reciprocals; /* of usual * columns[x] */
    int64_t step;             /* 0 if all columns are alike */
} tpi_divisors;

/* What to take from the flat indices of a patch: `first`, and the others for each step. */
typedef struct {
    uint64_t first, group, row, column, lane;
} tpi_origins;

/* One tap, as a result sees it: where its window's cell lies, and the index that names the tap. */
typedef struct {
    int32_t offset, number;
    int32_t phases; /* a narrow gather's: how many places of a stride have this tap */
} tpi_term;

/* The place of a result within a stride is its phase. Results of one phase have the same terms. */
typedef struct {
    tpi_patch result;
    tpi_cells values;
    int64_t to_indices; /* from a value's cell to its index's */
    int64_t row_stride, stride;
    const tpi_term *terms;
    const int32_t *starts; /* in the terms, for each phase and past the last; columns fastest */
    /* A narrow gather has one list for each phase of rows, and these for each lane of a vector. */
    const int32_t *lane_cells, *lane_phases, *lane_numbers;
} tpi_gather;

typedef enum {
    TPI_GATHER_FLAT,   /* dense rows at stride 1 */
    TPI_GATHER_PAIRS,  /* one lane at stride 2 */
    TPI_GATHER_NARROW, /* dense rows, with a whole stride in one vector, and no dilation */
    TPI_GATHER_PIXELS, /* any */
    TPI_GATHER_LOOPS
} tpi_gather_loop;

/* The outputs whose windows hold one input, along an axis: first, first + step, and so on. */
typedef struct {
    int64_t first, step, count;
} tpi_cover;

/* An index has a digit for each axis. Digit low + t, for 0 <= t < count, adds base + t * step to
 * the place of its cell. The arrays have an entry for each output. */
typedef struct {
    const float *low, *count, *base;
    float step, radix;
} tpi_digit;

/* Floats must hold every index that is in range, and every place. */
enum { TPI_MOST_LOCATED = 1 << 21 };

typedef struct {
    tpi_digit digits[TPI_SPATIAL];
    bool reversed; /* the depth's digit is the fastest */
    int64_t rows, columns, lanes;
    float nowhere; /* the place of a vector of spare cells, for the indices that are skipped */
} tpi_locator;

typedef struct {
    /* f32, bf16 and f16 become floats; u8 and s32 integers. */
    void (*stage)(const tpi_patch *from, const tpi_cells *to);
    void (*stage_shares)(const tpi_patch *from, const tpi_cells *to, const tpi_divisors *divisors);
    /* s32, for `count` dense elements: the truncated quotients, in 64 bits. */
    void (*stage_quotients)(const char *from, float *to, int64_t count, double divisor);
    /* A difference that is negative or beyond int32 becomes negative. */
    void (*stage_flat)(const tpi_patch *from, const tpi_cells *to, const tpi_origins *origins);
    /* The reverse of stage; but s32 comes from 64 bits, and saturates. */
    void (*emit)(const tpi_patch *to, const tpi_cells *from);

    /* `from` has one pixel in each group, and `scratch` a cell for each lane. */
    void (*fill)(const tpi_patch *to, const tpi_patch *from, float scale, float *scratch);
    /* For an average or a max, and for f32, bf16 or f16. */
    void (*gather[TPI_GATHER_LOOPS][2][3])(const tpi_gather *gather);
    /* Run i of `to` is the sum of the runs of `from` that covers[i] names, each `cells` long and
     * `pitch` apart. For floats, or 64-bit integers. */
    void (*sum_runs[2])(float *to, const float *from, const tpi_cover *covers, int64_t runs,
                        int64_t cells, int64_t pitch);
    void (*locate)(const tpi_locator *locator, const float *indices, float *places);
} tpi_backward_table;

#endif
