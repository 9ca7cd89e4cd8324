/* The loops that each target builds for scatter and spread. Every array in scratch has room for a
 * vector past its end, which these may read and write. */
#ifndef TILEPOOL_KERNELS_FIXED_BACKWARD_TABLES_H
#define TILEPOOL_KERNELS_FIXED_BACKWARD_TABLES_H

#include "src/kernels/fixed/backward.h"
#include "src/kernels/fixed/nest.h"

/* A box in the order of its layout: images, groups of channels, pixels, and each pixel's channels.
 * A group is one channel in NCSP, a block in a blocked layout, and all of them in NSPC. */
typedef struct {
    int64_t counts[TPI_AXES], group_size;
} tpi_shape;

/* How one digit of an index leads to a place. Coordinates count from the patch's corner. */
typedef struct {
    int32_t *origins, *lasts; /* for each output: where its window's span starts and ends */
    int32_t last;             /* of the patch */
    uint32_t unit;            /* what the digit counts */
    float reciprocal;         /* of the unit */
    uint32_t dilation;
    uint32_t mask;   /* folds a coordinate into a ring */
    uint32_t stride; /* of the places */
} tpi_digit;

/* The arithmetic wraps at 32 bits. */
typedef struct {
    tpi_shape shape; /* of the indices */
    tpi_digit digits[TPI_SPATIAL];
    bool is_flat;     /* a digit is a coordinate, and not the number of a tap */
    bool is_reversed; /* the depth's digit is the lowest */
    bool is_simple;   /* neither the depth nor dilation counts, and a tap's number is small */
    uint32_t count;   /* of a window's taps */
    uint32_t image_unit, channel_unit;                   /* what these add to an index */
    uint32_t image_stride, group_stride, channel_stride; /* and to a place */
    int32_t nowhere; /* the first of the TPI_MAX_LANES places that misses get */
} tpi_locator;

typedef struct {
    bool has_misses;  /* some index lies outside its window or the patch */
    int64_t furthest; /* the largest place, if the indices are flat */
} tpi_located;

/* `repeats` neighbours along an axis, which are each the sum of `count` terms `step` apart. */
typedef struct {
    int64_t first, step, count, repeats;
    bool slides; /* each neighbour's terms lie one further on, and else they are the same */
} tpi_spread_segment;

/* A scan adds this many terms in f32 before it carries them into f64. */
enum { TPI_TERMS_PER_CARRY = 7 };

/* Work along one axis, for each run of a nest's plane. Its steps are in bytes. */
typedef struct {
    tpi_sum_type sum;
    int64_t to_step, from_step;
    int64_t inputs, outputs; /* of the pool, along the axis */
    int64_t period;          /* the outputs whose windows share an input are this far apart */
    int64_t block, first;    /* of a scan: a block's terms, and the number of the first output */
    const tpi_spread_segment *segments, *segments_end;
} tpi_axis_pass;

/* The divisors of a plane's pixels, or one for all. */
typedef struct {
    double *at;
    int64_t pixels, group_size;
    int64_t next; /* the pixel that comes next */
} tpi_divisors;

/* In both tables, a function that takes a nest runs its plane, from view 1 to view 0. */
typedef struct {
    /* Widens elements to 32 bits. An s64 becomes its distance from `base`, or -1 if that is far. */
    void (*load)(const tpi_nest *nest, tp_type type, int64_t base);
    /* Rounds or saturates sums to a type. */
    void (*store)(const tpi_nest *nest, tpi_sum_type sum, tp_type type);
    /* Writes first, first + step, and so on. */
    void (*ramp)(int32_t *to, int64_t count, uint32_t first, uint32_t step);
    /* Gives the place that each index names. */
    tpi_located (*locate)(const tpi_locator *locator, const int32_t *indices, int32_t *places);
} tpi_scatter_table;

typedef struct {
    /* Turns gradients of a type into shares. */
    void (*divide)(const tpi_nest *nest, tp_type type, tpi_divisors *divisors);
    /* Gives each output's sum to the end of its block, and then each one's from the start. */
    void (*scan)(const tpi_nest *nest, const tpi_axis_pass *pass);
    /* Gives each segment's sums, in a type. */
    void (*sum_segments)(const tpi_nest *nest, const tpi_axis_pass *pass, tp_type type);
} tpi_spread_table;

static inline int64_t tpi_sum_bytes(tpi_sum_type sum) { return sum == TPI_SUM_F32 ? 4 : 8; }

#endif
