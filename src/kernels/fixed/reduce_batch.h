/* What reduce.c hands to the vector code in vector/reduce.c: a batch of windows, to be reduced to a
 * dense array of totals.
 *
 * A pixel is a run of elements that lie side by side and have totals of their own, such as the
 * channels in NSPC. One that is wider than a vector is reduced a vector at a time. Narrower ones go
 * several to a vector, along a row of the window, and that vector's pixels are merged at the end:
 *
 *     row       | a b c a b c . . | a b c a b c . . | a b c . . . . . |    8 lanes, 3 channels
 *     vector      a b c a b c
 *     totals      a b c
 *
 * A large window is cut into pieces, which bound the f32 additions that a tap passes through. */
#ifndef TILEPOOL_KERNELS_FIXED_REDUCE_BATCH_H
#define TILEPOOL_KERNELS_FIXED_REDUCE_BATCH_H

#include "src/base/op.h"
#include "src/kernels/target.h"

/* A total is a value and an extra, of 32 bits each. */
typedef enum {
    TPI_SUM_FLOATS,
    TPI_SUM_BYTES,
    TPI_SUM_WIDE, /* of any integers. The value is the low half, and the extra the high */
    TPI_MAX_FLOATS,
    TPI_MAX_INTS,
    /* The extra is the tap's number. A NaN is infinity with the complement of its number, so that
     * of equal values the least extra always wins. */
    TPI_ARGMAX_FLOATS,
    TPI_ARGMAX_INTS,
    TPI_REDUCTIONS
} tpi_reduction;

enum {
    TPI_MAX_TOTALS = 2048, /* in a batch */
    TPI_TERMS = 8,         /* add_terms adds so many in f32 at a time */
    TPI_UNROLL = 4,        /* the vectors that are reduced side by side */
    /* The most steps that each takes over a piece of narrow pixels, for elements of 4 bytes. */
    TPI_MAX_STEPS = 20
};

/* The axes of a window. */
enum { TPI_SLICES, TPI_ROWS, TPI_COLUMNS };

/* The real taps of a window along one axis. */
typedef struct {
    int64_t offset; /* of the first, in bytes */
    int64_t count;
    int64_t divisor;    /* this axis's factor */
    uint32_t first_tap; /* this axis's term in the number of the first */
} tpi_tap_range;

/* Vectors are stored whole, so each array has room for one more. */
typedef struct {
    _Alignas(64) int32_t values[TPI_MAX_TOTALS + TPI_MAX_LANES];
    int32_t extras[TPI_MAX_TOTALS + TPI_MAX_LANES];
    float divisors[TPI_MAX_TOTALS + TPI_MAX_LANES];
    double sums[TPI_MAX_TOTALS + TPI_MAX_LANES];         /* of one window's pieces */
    int32_t unmerged[2 * TPI_MAX_LANES * TPI_MAX_LANES]; /* a vector for each of some windows */
    int32_t bounce[(TPI_UNROLL + 2) * TPI_MAX_STEPS * TPI_MAX_LANES]; /* a dense copy of a piece */
} tpi_totals;

/* Its totals are in the order of planes, rows, columns and a pixel's elements. */
typedef struct {
    tpi_reduction reduction;
    tp_type type;
    float lowest;
    bool propagates_nan;
    const char *source;
    const char *source_end; /* a load may run on past its taps, up to here */
    int64_t planes, plane_step;
    const tpi_tap_range *ranges[TPI_SPATIAL];
    int64_t range_counts[TPI_SPATIAL]; /* that of slices is 1 */
    int64_t steps[TPI_SPATIAL];        /* from one tap to the next, in bytes */
    uint32_t tap_steps[TPI_SPATIAL];   /* the same, in their numbers */
    int64_t pixel;                     /* in elements */
    int64_t vector_pixels;             /* a power of 2, or 0 for a vector at a time */
    int64_t piece_rows, piece_columns;
    bool sums_in_f64; /* the pieces of wide pixels; those of narrow ones always are */
    /* A row of narrow pixels may join whole rows and slices of the source. If it has gaps, these
     * give the place of each pixel, innermost first. */
    bool has_gaps;
    int64_t joined_counts[TPI_SPATIAL], joined_steps[TPI_SPATIAL];
    bool shares_divisor; /* every total has the first vector of divisors */
    tpi_totals *totals;
} tpi_batch;

typedef struct {
    void (*reduce)(const tpi_batch *batch);
    /* Gives each total its divisor. */
    void (*spread_divisors)(const tpi_batch *batch);
    /* Makes results of the first `count` totals, which are of this reduction. */
    void (*store)(const tpi_batch *batch, tpi_reduction reduction, int64_t count, tp_type type,
                  char *to);
    void (*store_indices)(const tpi_batch *batch, int64_t count, tp_type type, char *to);
    /* Adds `count` runs of f32, `step` bytes apart, to a sum for each of their elements. It may add
     * zeros to a vector of sums beyond the length. */
    void (*add_terms)(double *sums, const char *first, int64_t count, int64_t step, int64_t length);
} tpi_reduce_table;

extern const tpi_reduce_table *const tpi_reduce_tables[TPI_TARGETS];

/* Moves to the next place of a box, along the axes from order[first] on, if there is one. */
static inline bool tpi_box_advance(const tpi_box *box, int64_t at[TPI_AXES], const int *order,
                                   int first) {
    for (int i = first; i < TPI_AXES; i++) {
        if (++at[order[i]] < box->end[order[i]]) return true;
        at[order[i]] = box->begin[order[i]];
    }
    return false;
}

/* Rounds half to even. */
static inline int64_t tpi_rounded_quotient(int64_t sum, int64_t divisor) {
    const int64_t below = sum % divisor < 0 ? sum % divisor + divisor : sum % divisor;
    const int64_t above = divisor - below, quotient = tpi_floor_div(sum, divisor);
    return quotient + (below > above || (below == above && (quotient & 1)));
}

#endif
