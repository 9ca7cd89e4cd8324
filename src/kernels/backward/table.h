/* The vector functions of one target, and what the methods hand to them. */
#ifndef TILEPOOL_KERNELS_BACKWARD_TABLE_H
#define TILEPOOL_KERNELS_BACKWARD_TABLE_H

#include "src/base/op.h"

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
    const float *rows, *columns;    /* no rows if all are usual and all columns alike */
    const float *reciprocals;       /* of usual * columns[x] */
    int64_t inner_begin, inner_end; /* these columns are alike */
    int64_t step;                   /* 0 if all columns are alike */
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

/* Terms are summed in blocks, and then the blocks, to keep the chains of additions short. */
typedef struct {
    const tpi_term *at;
    int64_t count, block;
} tpi_term_list;

/* What a gather makes from one vector of cells. */
typedef enum {
    TPI_ITEM_SINGLE, /* a vector */
    TPI_ITEM_PAIR,   /* one for each of two pixels */
    TPI_ITEM_ZIP,    /* the even and the odd columns of two vectors */
    TPI_ITEM_NARROW  /* a vector that holds whole strides of pixels */
} tpi_item;

typedef struct {
    int64_t count, bytes, cells; /* a turn moves this far in the result and in the cells */
} tpi_turns;

enum {
    TPI_SWEEP_LOOPS = 3,
    /* The most values that a max stages, and from each to its index. A constant distance saves a
     * register for each term; this one is no multiple of a page. */
    TPI_MOST_INDEXED = 1 << 14,
    TPI_TO_INDICES = TPI_MOST_INDEXED + 528
};

/* Each item fetches `step` more of the values and the indices that will be staged next. These are
 * numbers, since they run past the buffers. */
typedef struct {
    uintptr_t values, indices;
    int64_t step;
} tpi_lookahead;

/* Items that have the same terms. */
typedef struct {
    char *to;
    const float *values;
    tpi_turns loops[TPI_SWEEP_LOOPS]; /* the innermost first */
    int64_t length;                   /* the elements to store of a vector, or of a zip's two */
    tpi_term_list lists[2];
    int64_t pixel; /* from a pair's first to its second */
    bool streams;  /* whole vectors are aligned, and should bypass the caches */
    tpi_lookahead ahead;
    const int32_t *lane_cells, *lane_phases, *lane_numbers; /* of a narrow item */
} tpi_sweep;

/* One for `lone` terms, one in each list, takes values of the result's own type. */
typedef struct {
    tpi_item item;
    bool max, lone;
    void (*by_type[3])(const tpi_sweep *sweep); /* for an f32, bf16 or f16 result */
} tpi_sweeper;

enum { TPI_MOST_DESCENDED = 3 };

/* Rows and columns of the windows of a band. */
typedef struct {
    int64_t top, bottom, left, right;
} tpi_area;

/* Where a band's first window is, or would be if it existed. In bytes. */
typedef struct {
    uintptr_t first;
    int64_t group, row;
} tpi_unstaged;

/* A band of NCSP planes, from values of the result's own type. */
typedef struct {
    tpi_patch result;
    tpi_cells values;
    struct {
        tpi_unstaged values, indices;
        tpi_area real; /* the windows that exist */
    } in_place;
    int64_t top; /* the row of the result, 0 or less, at which the first windows begin */
    bool odd;    /* at stride 2, windows begin in the odd columns */
    bool streams;
    int32_t numbers[TPI_MOST_DESCENDED][TPI_MOST_DESCENDED]; /* the index of each tap */
    tpi_lookahead ahead;
    uintptr_t next; /* the results to fetch, unless they stream */
} tpi_descent;

/* For square windows. One that works `in_place` needs u8 window indices, and nothing staged. */
typedef struct {
    bool max, in_place;
    int kernel, stride;
    void (*by_type[3])(const tpi_descent *descent);
} tpi_descender;

/* A row of values whose windows hold a row of results. */
typedef struct {
    int64_t value, index; /* in bytes. An average's `index` finds the row's scales */
    int32_t number;       /* the index of the first tap that lies in the row of results */
} tpi_source;

/* One depth of one group, of at least a vector of lanes. */
typedef struct {
    tpi_patch result;
    int64_t channels;             /* the lanes after these are written as zeros */
    const char *values, *indices; /* u8; or an average's reciprocal of each window's divisor */
    int64_t value_pixel, index_pixel;
    const tpi_source *sources; /* `most_sources` for each row, of which `counts` are real */
    const int32_t *counts;
    int64_t most_sources;
    int64_t kernel, stride, windows; /* along the width */
    int64_t first;                   /* the column of the result at which the first window begins */
    int64_t first_window;            /* its place in the whole row */
    bool far,
        streams;   /* beyond the caches, values are fetched ahead, and results unless they stream */
    int64_t ahead; /* the elements from a value to the one to fetch */
    int64_t results_ahead; /* in bytes */
    char *lines;           /* scratch: a cache line for each column */
    float *sums;           /* scratch: two vectors for each of tpi_scanned_cells */
} tpi_roll;

/* The windows of a scan: those that begin in or before the columns, and a run of zeros. */
static inline int64_t tpi_scanned_cells(int64_t columns, int64_t kernel, int64_t stride) {
    return (columns + 2 * kernel) / stride + 2;
}

typedef enum {
    TPI_ROLL_SUMS, /* keeps the sums under a window in registers */
    TPI_ROLL_LONE, /* windows abut along the width, and no result lies in two */
    TPI_ROLL_SCAN  /* an average's block scan, for a kernel no less than its stride */
} tpi_rolling;

/* A kernel or a stride of 0 stands for any. A max at any stride also takes smaller kernels. */
typedef struct {
    tpi_rolling how;
    bool max;
    int kernel, stride;
    void (*by_type[3])(const tpi_roll *roll);
} tpi_roller;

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

typedef struct tpi_backward_table {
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
    void (*fill)(const tpi_patch *to, const tpi_patch *from, float scale, float *scratch,
                 bool streams);
    /* In each list the first that fits is the fastest, and the last has no functions. Some sweeper
     * always fits. */
    const tpi_sweeper *sweepers;
    const tpi_descender *descenders;
    const tpi_roller *rollers;
    /* Copies dense bytes to a patch, with streaming stores for its whole cache lines. */
    void (*stream)(const tpi_patch *to, const char *from);
    void (*clear)(const tpi_patch *to, bool streams);
    void (*finish_streams)(void);
    /* Run i of `to` is the sum of the runs of `from` that covers[i] names, each `cells` long and
     * `pitch` apart. For floats, or 64-bit integers. */
    void (*sum_runs[2])(float *to, const float *from, const tpi_cover *covers, int64_t runs,
                        int64_t cells, int64_t pitch);
    /* Rounds doubles to the floats that start at the same address. */
    void (*round_doubles)(float *sums, int64_t count);
    void (*locate)(const tpi_locator *locator, const float *indices, float *places);
} tpi_backward_table;

#endif
