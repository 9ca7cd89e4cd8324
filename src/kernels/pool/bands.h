/* How strips suit the caches: the rows that each takes before the next, and how far it prefetches.
 */
#ifndef TILEPOOL_KERNELS_POOL_BANDS_H
#define TILEPOOL_KERNELS_POOL_BANDS_H

#include "src/kernels/pool/strips.h"

/* The output rows of a band; more than the box has, if several planes make one. A strip's source
 * rows are `row_step` bytes apart. */
int64_t tpi_rows_in_band(const tpi_pool_entry *entry, const tpi_pool_call *call, int64_t row_step);

/* The parts that a band is taken in, each across the whole width, by strips of `items` results. */
int64_t tpi_band_parts(const tpi_pool_entry *entry, const tpi_pool_call *call, int64_t items);

/* For bands of so many rows. Across channels, `strip` leads from one strip to the next. */
tpi_strip_step tpi_strips_ahead(const tpi_pool_entry *entry, const tpi_pool_call *call,
                                int64_t rows, tpi_strip_step strip);

#endif
