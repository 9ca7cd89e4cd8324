/* A batch of windows, which is reduced to a dense array of totals.
 *
 * A pixel is a run of elements that lie side by side and have totals of their own, such as the
 * channels in NSPC. A wide one is reduced a vector at a time. Narrow ones go several to a vector,
 * along a row of the window, and that vector's pixels are merged at the end:
 *
 *     row       | a b c a b c . . | a b c a b c . . | a b c . . . . . |    8 lanes, 3 channels
 *     vector      a b c a b c
 *     totals      a b c
 *
 * A site is a place whose totals are reduced together: a window of narrow pixels, or a few vectors
 * of a wide pixel. The sites of windows of one shape share their loops, four vectors at a time.
 * A large window is cut into pieces, which bound the f32 additions that a tap passes through.
 *
 * An element of 64 bits counts as two of 32, so a pixel of them is twice as long. Each half has its
 * own copy of the extra. */
#ifndef TILEPOOL_KERNELS_FIXED_REDUCE_BATCH_H
#define TILEPOOL_KERNELS_FIXED_REDUCE_BATCH_H

#include "src/base/op.h"
#include "src/kernels/target.h"

/* A total is a value and an extra, of 32 bits each. */
typedef enum {
    TPI_TOTAL_SUM_FLOATS,
    TPI_TOTAL_SUM_BYTES,
    TPI_TOTAL_SUM_WIDE, /* of any integers. The value is the low half, and the extra the high */
    TPI_TOTAL_SUM_DOUBLES,
    TPI_TOTAL_MAX_FLOATS,
    TPI_TOTAL_MAX_INTS, /* the value of a u32, as of a u64, has its top bit flipped */
    TPI_TOTAL_MAX_DOUBLES,
    TPI_TOTAL_MAX_LONGS,
    /* The extra is the tap's number. A NaN is infinity with the complement of its number, so that
     * of equal values the least extra always wins. */
    TPI_TOTAL_ARGMAX_FLOATS,
    TPI_TOTAL_ARGMAX_INTS,
    TPI_TOTAL_ARGMAX_DOUBLES,
    TPI_TOTAL_ARGMAX_LONGS,
    TPI_TOTAL_KINDS
} tpi_total_kind;

enum {
    TPI_MAX_TOTALS = 4096, /* in a batch, before their pixels are merged; half as many in f64 */
    TPI_MAX_SITES = 512,
    TPI_MAX_RANGES = 256, /* along one axis of a batch */
    TPI_UNROLL = 4,       /* the vectors that are reduced side by side */
    /* The most steps over a piece. The sum of so many bytes fits 16 bits, and their tags fit 8. */
    TPI_MAX_STEPS = 128,
    TPI_TERMS = 8 /* add_terms adds so many in f32 at a time */
};

/* The axes of a window. */
enum { TPI_SLICES, TPI_ROWS, TPI_COLUMNS };

/* The real taps of a window along one axis. */
typedef struct {
    int64_t offset; /* of the first, in bytes */
    int64_t count;
    int64_t divisor;    /* this axis's factor */
    uint32_t first_tap; /* this axis's term in the number of the first */
    /* The ranges with one count and first tap form a list. The last has 0 for its next. */
    uint8_t next;
    bool is_head;
} tpi_tap_range;

typedef struct {
    int64_t offset;  /* of its first tap, in bytes */
    int32_t total;   /* where its totals begin */
    int32_t element; /* where it begins in its pixel */
} tpi_site;

/* Vectors are stored whole, so each array has room for one more. */
typedef struct {
    _Alignas(64) int32_t values[TPI_MAX_TOTALS + TPI_MAX_LANES];
    union {
        int32_t extras[TPI_MAX_TOTALS + TPI_MAX_LANES];
        double sums[TPI_MAX_TOTALS / 2];
    };
    float divisors[TPI_MAX_TOTALS + TPI_MAX_LANES]; /* doubles, for a sum of those */
    tpi_site sites[TPI_MAX_SITES];
    tpi_tap_range ranges[TPI_SPATIAL][TPI_MAX_RANGES];
    /* A dense copy of a piece, and room for the loads that run past it. Results wait here too. */
    int32_t bounce[TPI_UNROLL * (TPI_MAX_STEPS + 1) * TPI_MAX_LANES];
} tpi_batch_memory;

/* Its totals are in the order of planes, rows, columns and a pixel's elements. */
typedef struct {
    tpi_target target;
    tpi_total_kind reduction;
    tp_type type; /* of the kernels, which serve both signs of integers wider than a byte */
    int64_t size; /* of an element, or of half a 64-bit one */
    /* These repeat over a vector: the bits that make the source's elements the kernel's, and the
     * value of a total with no tap. */
    uint64_t flip, lowest;
    bool propagates_nan;
    const char *source;
    const char *source_end; /* a load may run on past its taps, up to here */
    int64_t planes, plane_step;
    int64_t range_counts[TPI_SPATIAL]; /* that of slices is 1 */
    int64_t steps[TPI_SPATIAL];        /* from one tap to the next, in bytes */
    uint32_t tap_steps[TPI_SPATIAL];   /* the same, in their numbers */
    int64_t pixel;                     /* in elements */
    int64_t pitch;                     /* the totals that a window has until they are merged */
    int64_t vector_pixels;             /* a power of 2, or 0 if pixels are wide */
    int64_t site_elements;             /* one vector, TPI_UNROLL of them, or two of 16 bits */
    int64_t piece_rows, piece_columns;
    bool unrolls_rows; /* narrow pixels go TPI_UNROLL vectors at a time, as far as those reach */
    bool sums_in_f64;
    /* A row of narrow pixels may join whole rows and slices of the source. If it has gaps, these
     * give the place of each pixel, innermost first. */
    bool has_gaps;
    int64_t joined_counts[TPI_SPATIAL], joined_steps[TPI_SPATIAL];
    bool shares_divisor; /* every total has the first vector of divisors */
    int64_t max_offset;  /* of a site */
    tpi_batch_memory *memory;
} tpi_batch;

static inline int64_t tpi_batch_windows(const tpi_batch *batch) {
    return batch->planes * batch->range_counts[TPI_ROWS] * batch->range_counts[TPI_COLUMNS];
}

/* Lists the batch's sites. They serve for as long as only its source moves. */
void tpi_list_sites(tpi_batch *batch);

void tpi_reduce_batch(const tpi_batch *batch);

/* Rows of taps, each of which is a vector, or TPI_UNROLL of them. */
typedef struct {
    const char *from; /* the sites' offsets count from here */
    int64_t rows, row_step, columns, column_step;
    int64_t rest; /* the narrow pixels that end each row of single vectors, after its columns */
    int64_t repeats, repeat_step; /* pieces of this shape that follow each other */
    uint32_t first_tap, tap_row_step, tap_column_step, tap_repeat_step;
    bool is_first; /* the totals hold nothing yet */
} tpi_piece;

typedef void tpi_piece_kernel(const tpi_batch *batch, const tpi_piece *piece, const tpi_site *sites,
                              int64_t count);

typedef struct {
    /* For sites of one vector, and for those of several. */
    tpi_piece_kernel *kernels[TPI_TOTAL_KINDS][TPI_TYPES][2];
    /* Merges each window's pixels, and moves its totals together. */
    void (*compact)(const tpi_batch *batch);
    /* Gives each total its divisor. */
    void (*spread_divisors)(const tpi_batch *batch);
    /* Makes results of the first `count` totals, which are of this reduction. */
    void (*store)(const tpi_batch *batch, tpi_total_kind reduction, int64_t count, tp_type type,
                  char *to);
    void (*store_indices)(const tpi_batch *batch, int64_t count, tp_type type, char *to);
    /* Adds `count` runs of f32 or f64, `step` bytes apart, to a sum for each of their elements. It
     * may add zeros to a vector of sums beyond the length. */
    void (*add_terms)(double *sums, tp_type type, const char *first, int64_t count, int64_t step,
                      int64_t length);
    /* Looks at a dense run of f32 or f64. */
    bool (*all_finite)(tp_type type, const char *values, int64_t n);
} tpi_reduce_table;

extern const tpi_reduce_table *const tpi_reduce_tables[TPI_TARGETS];

/* Rounds half to even. */
static inline int64_t tpi_rounded_quotient(int64_t sum, int64_t divisor) {
    const int64_t below = sum % divisor < 0 ? sum % divisor + divisor : sum % divisor;
    const int64_t above = divisor - below, quotient = tpi_floor_div(sum, divisor);
    return quotient + (below > above || (below == above && (quotient & 1)));
}

/* Stores the average of integers, which is rounded once and then saturated. The type is f32, f64,
 * or any integer but bool. */
static inline void tpi_store_quotient(void *to, tp_type type, int64_t sum, int64_t divisor) {
    const double mean = (double)sum / (double)divisor;
    const int64_t size = tpi_type_bytes(type);
    if (type == TP_F32) {
        *(float *)to = (float)mean;
        return;
    }
    if (type == TP_F64) {
        *(double *)to = mean;
        return;
    }
    /* A double tells the quotient of a smaller sum from a tie. */
    const bool is_small = sum > -((int64_t)1 << 50) && sum < (int64_t)1 << 50;
    const int64_t whole =
        is_small ? (int64_t)((mean + 0x1.8p52) - 0x1.8p52) : tpi_rounded_quotient(sum, divisor);
    const int64_t lowest = (int64_t)tpi_type_lowest(type);
    switch (size) {
    case 1: *(uint8_t *)to = (uint8_t)tpi_clamp(whole, lowest, lowest + UINT8_MAX); break;
    case 2: *(uint16_t *)to = (uint16_t)tpi_clamp(whole, lowest, lowest + UINT16_MAX); break;
    case 4: *(uint32_t *)to = (uint32_t)tpi_clamp(whole, lowest, lowest + UINT32_MAX); break;
    default: *(int64_t *)to = tpi_max(whole, lowest); break;
    }
}

#endif
