/* Which staged cells each result of a gather sums. */
#ifndef TILEPOOL_KERNELS_BACKWARD_TERMS_H
#define TILEPOOL_KERNELS_BACKWARD_TERMS_H

#include "src/kernels/backward/band.h"

enum { TPI_MOST_GATHERED = 32 }; /* along an axis: a kernel's taps, and a stride */

/* A box is cut along an axis into steps of one stride. Step i lies in the windows from first + i
 * to first + i + halo, of which some may not exist. */
typedef struct {
    int64_t stride, first, halo;
    int64_t kernel, unit;             /* tap k adds k * unit to an index */
    uint8_t phase[TPI_MOST_GATHERED]; /* of the results that have each tap */
    int32_t shift[TPI_MOST_GATHERED]; /* from `first` to the window in which they have it */
} tpi_steps;

/* The windows that hold one depth. Each is staged as a slice. */
typedef struct {
    int64_t count;
    int64_t output[TPI_MOST_GATHERED], tap[TPI_MOST_GATHERED];
} tpi_slices;

typedef struct {
    tpi_steps height, width;
    int64_t depth_unit;
    int64_t first_phase; /* of the box's first column, in the windows' own strides */
    bool by_rows; /* there are too many terms for one chain, so each row of a window is a block */
    tpi_term *terms;
    int32_t *starts; /* in the terms: for each phase, columns fastest, and past the last */
    int32_t lane_cells[TPI_MAX_LANES], lane_phases[TPI_MAX_LANES], lane_numbers[TPI_MAX_LANES];
} tpi_terms;

/* The most terms that one result takes along an axis, and the most rows of windows that hold it. */
static inline int64_t tpi_max_terms(const tpi_axis *axis) {
    return tpi_min(tpi_most_covers(axis), axis->out);
}

static inline int64_t tpi_max_rows(const tpi_axis *axes) {
    return tpi_max_terms(&axes[TPI_DEPTH]) * tpi_max_terms(&axes[TPI_HEIGHT]);
}

/* What a tap along an axis adds to an index, once flat ones are relative. Saturated. */
int64_t tpi_tap_unit(const tpi_pool_op *op, int spatial);

void tpi_terms_start(tpi_terms *terms, const tpi_backward_job *job);
void tpi_find_slices(const tpi_axis *depth, int64_t input, tpi_slices *slices);

/* The terms that a result of this phase takes from one row of windows. */
int64_t tpi_terms_in_row(const tpi_terms *terms, int64_t phase, bool narrow);

/* Lists the taps in ascending order, whatever the loop, so that every loop gives the same bits.
 * The last three count cells. */
void tpi_list_terms(tpi_terms *terms, const tpi_slices *slices, bool narrow, int64_t slice,
                    int64_t row, int64_t lanes);

#endif
