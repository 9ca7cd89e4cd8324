/* Whether views share memory. Exact for slices and permutations of one dense tensor; a search that
 * runs too long on other views answers "yes". */
#ifndef TILEPOOL_BASE_OVERLAP_H
#define TILEPOOL_BASE_OVERLAP_H

#include "src/base/tensor.h"

/* Each address is its tensor's lowest, and is aligned to an element. */
bool tpi_views_overlap(const tpi_tensor *a, const void *a_data, const tpi_tensor *b,
                       const void *b_data);

/* Whether two elements of a strided tensor have one address. */
bool tpi_overlaps_itself(const tpi_tensor *given);

#endif
