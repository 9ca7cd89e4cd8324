/* The rolling and the direct methods. A driver cuts a box into runs of strips whose windows look
 * alike, so that a kernel is a few tight loops with little geometry in them.
 *
 * A strip is one vector of results for each of a band of rows. Going down it, a rolling kernel
 * reduces each source row along the width once, and keeps it in a register while windows need it.
 * Across channels, a strip has a vector for each of a few columns. */
#ifndef TILEPOOL_KERNELS_POOL_STRIPS_H
#define TILEPOOL_KERNELS_POOL_STRIPS_H

#include "src/kernels/pool/call.h"

enum { TPI_MOST_STRIP_ROWS = 16, TPI_MOST_STRIP_COLUMNS = 4, TPI_MOST_STRIP_TAPS = 9 };

/* From one strip or result to the next, in bytes. */
typedef struct {
    int64_t from, value, index;
} tpi_strip_step;

typedef struct {
    int64_t count;
    tpi_strip_step step;
} tpi_strip_loop;

struct tpi_strips {
    /* The first strip's first real tap. Along the width, its first tap in the row, real or not;
     * and if rolled, likewise down the column. */
    const char *from;
    char *value, *index;
    /* Along the width there is one loop, over planes: the kernel finds a row's strips itself. */
    tpi_strip_loop inner, outer;
    /* From a tap, and from a result, to the bytes that are prefetched with it. */
    tpi_strip_step ahead;
    /* What that gains at each turn of the inner loop, so that prefetches go in the order of memory.
     */
    tpi_strip_step gain;

    /* Of each window: the real taps along each axis, their spacing, and the first one's number. */
    int64_t counts[TPI_SPATIAL], tap_bytes[TPI_SPATIAL];
    int64_t first_tap;
    int64_t note; /* without the width's share along the width, nor the height's if rolled */

    /* Along the width a kernel takes all the rows, a band at a time. */
    int64_t rows, band_rows;
    tpi_strip_step down;
    int64_t inner_begin, inner_end; /* the columns of the box that need no care for its edges */

    /* Along the width, if direct: each real row's offset in bytes, and its first tap's number. */
    int64_t row_count;
    int64_t row_bytes[TPI_MOST_STRIP_ROWS];
    int32_t row_taps[TPI_MOST_STRIP_ROWS];

    /* Across channels. */
    struct {
        int64_t outputs, apart; /* how many are in the box, and in pixels from one to the next */
        int64_t places[TPI_MOST_STRIP_TAPS]; /* of each of its taps, or of the nearest real one */
        int64_t notes[TPI_MOST_STRIP_COLUMNS];
    } columns;

    /* If rolled: source rows are numbered in steps of `down`, and those from 0 to below `height`
     * are real. */
    int64_t top, height;
    const tpi_span *spans;
    int64_t span_step, whole_height_note;
};

/* False if a kernel met data that it cannot pool exactly. */
bool tpi_pool_in_strips(const tpi_pool_entry *entry, int64_t items, const tpi_pool_call *call);

#endif
