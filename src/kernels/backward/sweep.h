/* Cuts the results of a staged band into sweeps, and runs them. */
#ifndef TILEPOOL_KERNELS_BACKWARD_SWEEP_H
#define TILEPOOL_KERNELS_BACKWARD_SWEEP_H

#include "src/kernels/backward/terms.h"

/* For pixels of `lanes` that are `dense` in their rows, and vectors of `vector` lanes. */
tpi_item tpi_item_for(const tpi_axis *width, int64_t lanes, bool dense, int64_t vector);

bool tpi_sweep_can_stream(const tpi_backward_job *job, tpi_item item, const tpi_patch *result);

/* Moves `ahead` on by about as many elements as the band has staged, unless its step is 0. */
void tpi_sweep_band(const tpi_backward_job *job, const tpi_terms *terms, tpi_item item,
                    const tpi_patch *result, const tpi_cells *values, tpi_lookahead *ahead,
                    bool streams);

#endif
