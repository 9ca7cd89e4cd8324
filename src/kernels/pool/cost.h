/* Which methods can do a pool, and about how fast. */
#ifndef TILEPOOL_KERNELS_POOL_COST_H
#define TILEPOOL_KERNELS_POOL_COST_H

#include "src/kernels/pool/call.h"

/* The cycles for one image in cache, with `items` elements to a vector; INFINITY if the entry
 * cannot do the pool. */
double tpi_pool_cycles(const tpi_pool_entry *entry, const tpi_pool_request *request, int64_t items);

#endif
