/* Sums a band of NCSP planes in strips that go down the rows. */
#ifndef TILEPOOL_KERNELS_BACKWARD_DESCEND_H
#define TILEPOOL_KERNELS_BACKWARD_DESCEND_H

#include "src/kernels/backward/terms.h"

/* Or NULL. Its sums have an order of their own, so the choice holds for every box. */
const tpi_descender *tpi_descender_for(const tpi_backward_kernel *kernel);

/* `first_real` is the place in the view of the first of a band's `real` windows. */
tpi_unstaged tpi_unstaged_from(const tpi_view *view, const int64_t first_real[TPI_AXES],
                               const tpi_area *real);

/* Completes the descent from the terms, runs it, and moves its lookahead on. */
void tpi_descend(const tpi_descender *descender, const tpi_terms *terms, int64_t depth_tap,
                 tpi_descent *descent);

#endif
