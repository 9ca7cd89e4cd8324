/* How the separable method lays out its work. The driver sizes scratch by it, and the kernel
 * follows it.
 *
 * The depth and the height are reduced first, into lines of scratch; a batch of lines is then
 * reduced along the width. What decides the order of a sum depends on the op alone. */
#ifndef TILEPOOL_KERNELS_POOL_SEPARABLE_H
#define TILEPOOL_KERNELS_POOL_SEPARABLE_H

#include "src/base/op.h"
#include "src/kernels/target.h"

enum {
    TPI_RUNG_TAPS = 4,      /* each rung of the ladder joins this many results of the one below */
    TPI_MOST_LINES = 32,    /* in a batch */
    TPI_BATCH_CELLS = 2048, /* a batch stays in L1, yet its first store has landed when read */
    TPI_MOST_LADDER_TAPS = 64
};

/* Block scans (van Herk) cost three steps a row, whatever the window's height. */
static inline bool tpi_scans_rows(const tpi_window *window) {
    const tpi_axis *height = &window->axes[TPI_HEIGHT];
    return !height->adaptive && height->dilation == 1 && height->out > 2 &&
           tpi_min(height->kernel, height->in) / 6 >= height->stride;
}

/* Whether lines carry their padding, so that all windows look alike. Otherwise each output finds
 * its own taps. `narrow`: a vector holds more than one pixel. */
static inline bool tpi_pads_lines(const tpi_axis *width, bool narrow) {
    int64_t span = (width->kernel - 1) * width->dilation + 1;
    return !width->adaptive && width->out > 1 && span < 1 << 24 && span / 4 <= width->in + 16 &&
           width->stride <= (narrow ? 8 : tpi_min(width->kernel / 2, 16));
}

/* Rung r holds, at every column, the result of the TPI_RUNG_TAPS^r taps from there on. */
static inline int tpi_ladder_rungs(const tpi_axis *width, bool narrow) {
    int64_t worth = 7 * (narrow ? 1 : tpi_min(width->stride, 4));
    int rungs = 0;
    for (int64_t taps = width->kernel; taps > worth; taps /= TPI_RUNG_TAPS) rungs++;
    return tpi_pads_lines(width, narrow) ? rungs : 0;
}

/* The columns in a line that serves this many outputs. */
static inline int64_t tpi_line_columns(const tpi_axis *width, bool narrow, int64_t outputs) {
    if (!tpi_pads_lines(width, narrow)) return tpi_axis_max_inputs(width, outputs);
    return (outputs - 1) * width->stride + (width->kernel - 1) * width->dilation + 1;
}

/* A wide pixel goes in chunks of this many lanes. The last takes up to a vector more. */
static inline int64_t tpi_chunk_lanes(int64_t columns) {
    return tpi_clamp(TPI_BATCH_CELLS / TPI_MAX_LANES / columns, 1, 16) * TPI_MAX_LANES;
}

/* Scratch, in 32-bit cells: a batch for each rung, then the scan's lines. */
typedef struct {
    int64_t pitch, lines; /* of a batch */
    int64_t rung_cells, cells;
} tpi_separable_scratch;

static inline tpi_separable_scratch tpi_separable_scratch_for(const tpi_window *window, int rungs,
                                                              int64_t line_cells) {
    const tpi_axis *height = &window->axes[TPI_HEIGHT];
    int64_t pitch = tpi_round_up(line_cells, TPI_MAX_LANES);
    int64_t rung_cells = tpi_add_saturated(tpi_max(pitch, TPI_BATCH_CELLS), 3 * TPI_MAX_LANES);
    int64_t scan_lines = tpi_scans_rows(window) ? tpi_min(height->kernel, height->in) + 1 : 0;
    return (tpi_separable_scratch){pitch, tpi_clamp(TPI_BATCH_CELLS / pitch, 1, TPI_MOST_LINES),
                                   rung_cells,
                                   tpi_add_saturated(tpi_mul_saturated(rung_cells, rungs + 1),
                                                     tpi_mul_saturated(pitch, scan_lines))};
}

#endif
