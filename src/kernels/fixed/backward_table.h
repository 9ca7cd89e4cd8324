/* The loops that each target builds for scatter and spread. Every array in scratch has room for a
 * vector past its end, which these may read and write. */
#ifndef TILEPOOL_KERNELS_FIXED_BACKWARD_TABLE_H
#define TILEPOOL_KERNELS_FIXED_BACKWARD_TABLE_H

#include "src/kernels/fixed/backward.h"
#include "src/kernels/fixed/nest.h"

/* A box in the order of its layout: images, groups of channels, pixels, and each pixel's lanes. A
 * group is one channel in NCSP, a block in a blocked layout, and all of them in NSPC. */
typedef struct {
    int64_t counts[TPI_AXES], lanes;
} tpi_shape;

/* How one digit of an index leads to a coordinate in the patch. */
typedef struct {
    /* For each output: where its window starts in the patch, and how many digits it allows. */
    int32_t *origins, *lengths;
    uint32_t unit, dilation, extent;
} tpi_digit;

typedef struct {
    tpi_shape shape; /* of the indices */
    tpi_digit digits[TPI_SPATIAL];
    bool is_flat;     /* a digit is a coordinate in the patch, and not the number of a tap */
    bool is_reversed; /* the depth's digit is the lowest */
    bool is_deep;     /* the depth has a digit */
    uint32_t image_unit, channel_unit; /* what an image and a channel add to an index */
    uint32_t strides[TPI_AXES];        /* of the places, in elements */
} tpi_locator;

/* `repeats` neighbours along an axis, which are each the sum of `count` terms `step` apart. */
typedef struct {
    int64_t first, step, count, repeats;
} tpi_segment;

/* Work along one axis, for each run of a nest's plane. Its steps are in bytes. */
typedef struct {
    tpi_sum_type sum;
    int64_t to_step, from_step;
    int64_t inputs, outputs; /* of the pool, along the axis */
    int64_t period;          /* the outputs whose windows share an input are this far apart */
    int64_t block, first;    /* of a scan: a block's terms, and the number of the first output */
    const tpi_segment *segments, *segments_end;
} tpi_axis_pass;

/* A function that takes a nest runs its plane, from view 1 to view 0. */
typedef struct {
    /* Widens elements to 32 bits. An s64 becomes its distance from `base`, or -1 if that is far. */
    void (*load)(const tpi_nest *nest, tp_type type, int64_t base);
    /* Rounds or saturates sums to a type. */
    void (*store)(const tpi_nest *nest, tpi_sum_type sum, tp_type type);
    /* Writes first, first + step, and so on. */
    void (*ramp)(int32_t *to, int64_t count, uint32_t first, uint32_t step);
    /* Gives the place that each index names, or -1 for one outside its window or the patch. */
    void (*locate)(const tpi_locator *locator, const int32_t *indices, int32_t *places);
    /* Divides each pixel's lanes by its divisor, in each of some groups. */
    void (*divide)(tpi_sum_type sum, char *shares, const int32_t *values, const double *divisors,
                   int64_t groups, int64_t pixels, int64_t lanes);
    /* Gives each output's sum to the end of its block, and then each one's from the start. */
    void (*scan)(const tpi_nest *nest, const tpi_axis_pass *pass);
    /* Gives each segment's sums. TP_S64 stands for sums of 64 bits that are kept as they are. */
    void (*sum_segments)(const tpi_nest *nest, const tpi_axis_pass *pass, tp_type type);
} tpi_backward_table;

static inline int64_t tpi_sum_bytes(tpi_sum_type sum) { return sum == TPI_SUM_F32 ? 4 : 8; }

#endif
