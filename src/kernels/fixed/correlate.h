/* Weighted windows that are too long for a row program, in f32 or f64. */
#ifndef TILEPOOL_KERNELS_FIXED_CORRELATE_H
#define TILEPOOL_KERNELS_FIXED_CORRELATE_H

#include "src/base/window.h"
#include "src/kernels/target.h"

/* Lines of results that lie side by side. Each takes its taps in row-major order, however it is
 * computed, so its bits do not depend on its box. Distances are in bytes. */
typedef struct {
    int64_t size; /* of an element */
    int64_t columns, lines;
    int64_t from_column; /* the result's columns are dense */
    int64_t to_line, from_line;
    int64_t taps[TPI_SPATIAL], from_tap[TPI_SPATIAL], weight_tap[TPI_SPATIAL];
    bool weighs_columns; /* each has weights of its own, which are dense */
} tpi_correlation;

typedef void tpi_correlate_kernel(char *to, const char *from, const char *weights,
                                  const tpi_correlation *work);

/* All of the window's taps lie within the source. */
void tpi_correlate_run(tpi_target target, const tpi_window *window, bool is_flipped,
                       tp_layout layout, const tpi_view *result, const tpi_view *source,
                       const tpi_view *weights, const tpi_box *box);

#endif
