/* How the scans method lays out its scratch, in accs. The driver sizes it, and the kernel follows.
 *
 * Outputs go in blocks of a kernel's length, anchored at output 0. A window is then the end of one
 * block of taps and the start of the next (van Herk), so it costs three steps whatever its size.
 * Rows are reduced along the width into a ring of lines, and those down the height. */
#ifndef TILEPOOL_KERNELS_POOL_SCANS_H
#define TILEPOOL_KERNELS_POOL_SCANS_H

#include "src/base/op.h"

enum { TPI_SCANS_ABREAST = 4 };

/* In order: the suffixes of one block of a row; then, for a window of several rows, an identity, a
 * line of prefixes and the ring. */
typedef struct {
    int64_t suffixes;
    int64_t accs; /* in all, for each vector abreast */
} tpi_scans_scratch;

static inline tpi_scans_scratch tpi_scans_scratch_for(const tpi_window *window, int64_t columns) {
    const tpi_axis *height = &window->axes[TPI_HEIGHT];
    const int64_t lines = height->kernel > 1 ? tpi_min(height->kernel, height->in) + 1 : 0;
    const int64_t suffixes = tpi_min(window->axes[TPI_WIDTH].kernel, columns);
    return (tpi_scans_scratch){suffixes,
                               tpi_add_saturated(suffixes + 1, tpi_mul_saturated(lines, columns))};
}

#endif
