/* How much of a box a gather stages at a time. */
#ifndef TILEPOOL_KERNELS_BACKWARD_BAND_H
#define TILEPOOL_KERNELS_BACKWARD_BAND_H

#include "src/kernels/backward/job.h"

typedef struct {
    int64_t groups, rows, columns, lanes; /* rows and columns count steps of a stride */
    int64_t row, group, slice, cells;     /* the cells in each of these, and in all slices */
} tpi_band;

/* The most windows that hold one input along an axis, and that a band needs beyond its steps. */
int64_t tpi_most_covers(const tpi_axis *axis);
int64_t tpi_most_halo(const tpi_axis *axis);

/* Whether even the smallest band of these windows stays in a cache. */
bool tpi_band_fits(const tpi_backward_request *request);

tpi_band tpi_band_for(const tpi_backward_request *request, const int64_t extents[TPI_AXES],
                      int64_t halo_rows, int64_t halo_columns);

/* The most cells that a band has, in any box within these extents. */
int64_t tpi_band_most_cells(const tpi_backward_request *request, const int64_t extents[TPI_AXES]);

#endif
