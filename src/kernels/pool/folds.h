/* The folds method: any window, across channels, a row of outputs at a time.
 *
 * A driver lists the vectors of a stretch of a row, in runs whose windows are equally wide, and
 * uses the list for every row. A kernel takes small windows one by one, with all their taps
 * unrolled, and others in bundles, side by side.
 *
 * Where windows overlap down the height, source rows go in blocks of a stride's length, anchored at
 * output 0. Each block is reduced once, into a line of scratch. A window is then some whole blocks
 * and the head of the next. */
#ifndef TILEPOOL_KERNELS_POOL_FOLDS_H
#define TILEPOOL_KERNELS_POOL_FOLDS_H

#include "src/kernels/pool/call.h"

enum { TPI_MOST_ABREAST = 8, TPI_FEW_TAPS = 9, TPI_MOST_BLOCKS = 32 };

/* A kernel has code for a full bundle and for a small one. */
static inline int tpi_small_bundle(int abreast) { return abreast * 3 / 8; }

/* In bytes from the stretch's own; `from` is the window's first real column. `lane` is the
 * vector's first lane in its pixel. */
typedef struct {
    int64_t from, value, index, lane;
} tpi_listed_vector;

typedef struct {
    const tpi_listed_vector *begin, *end;
    const tpi_listed_vector *bundles_end; /* the last vector repeats, to fill its bundle */
    int64_t taps, first_tap, note;        /* along the width */
} tpi_run;

/* Reduces some source rows, for each vector of a stretch. A line has an acc for each of those. */
struct tpi_fold {
    const tpi_run *runs, *runs_end;
    const char *from;                /* the stretch in the first row of the first slice */
    int64_t slices, rows, first_tap; /* real ones, and the number of that row's tap 0 */
    int64_t tap_bytes[TPI_SPATIAL];
    /* The same is done for this many rows or stretches of results, unless lines are kept. */
    int64_t repeats;
    tpi_listed_vector down;
    /* From a tap, and from a result, to the bytes that are prefetched with it; 0 for none. */
    int64_t ahead, value_ahead;
    /* A small window's prefetches may go in the order of memory, and not in that of its taps. They
     * are then this far apart along the width, and gain this much for each lane. */
    int64_t ahead_tap_bytes, ahead_gain;
    int64_t fresh_taps; /* of a small window: so many are not its neighbour's too */

    const char *carried; /* a line of earlier taps to start from; or NULL */
    char *kept;          /* the line that takes the outcome; or NULL */

    /* Unless `value` is NULL, the outcome goes after the lines of `blocks`, and is a result. */
    char *value, *index;
    int64_t note;
    char *const *blocks;
    int64_t block_count, block_taps;
};

/* Whether keeping blocks saves more loads than it adds. */
static inline bool tpi_folds_blocks(const tpi_window *window) {
    const tpi_axis *depth = &window->axes[TPI_DEPTH], *height = &window->axes[TPI_HEIGHT],
                   *width = &window->axes[TPI_WIDTH];
    if (height->adaptive || height->dilation > 1 || height->out == 1 ||
        height->kernel <= height->stride || window->taps <= TPI_FEW_TAPS)
        return false;
    const int64_t blocks = height->kernel / height->stride;
    const int64_t added = blocks + (height->kernel % height->stride ? 5 : 1);
    return blocks < TPI_MOST_BLOCKS && height->kernel <= 2 * height->in &&
           (height->kernel - height->stride) * depth->kernel * width->kernel > added;
}

/* The scratch for the driver, and for the lines of such blocks. */
int64_t tpi_folds_workspace(const tpi_pool_entry *entry, const tpi_window *window);

/* False if a kernel met data that it cannot pool exactly. */
bool tpi_pool_in_folds(const tpi_pool_entry *entry, int64_t items, const tpi_pool_call *call);

#endif
