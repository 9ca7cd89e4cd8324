/* A program whose rows are not unrolled treats all places of a row alike. So the run sees to the
 * few at each end that a border concerns, in the ring, before any program reads them. */
#ifndef TILEPOOL_KERNELS_PIPELINE_ROW_ENDS_H
#define TILEPOOL_KERNELS_PIPELINE_ROW_ENDS_H

#include "src/kernels/pipeline/schedule.h"

static inline bool tpi_has_row_ends(const tpi_func *func) {
    return func->margin_border || func->fold.border;
}

typedef struct {
    char *data; /* the first place of the region's box, in the first row */
    int64_t count, pitch;
    int64_t pixel_bytes, elements; /* from place to place, and in use at each */
} tpi_ring_rows;

/* Fills the margins of the rows, or folds their pads. The func is one that tpi_has_row_ends. */
void tpi_finish_row_ends(const tpi_func *func, const tpi_region_state *region,
                         const tpi_ring_rows *rows);

#endif
