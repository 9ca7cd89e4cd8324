/* The kernels that tpi_pool_choose picks from. */
#ifndef TILEPOOL_KERNELS_POOL_CHOOSE_H
#define TILEPOOL_KERNELS_POOL_CHOOSE_H

#include "src/kernels/pool/call.h"

/* Two reductions, on two targets, by each method. */
enum { TPI_MOST_POOL_KERNELS = 2 * 2 * 7 };

/* Every kernel that can do the pool; returns how many, which is at least 1. */
int tpi_pool_list(const tpi_pool_request *request, tpi_target most,
                  tpi_pool_kernel kernels[TPI_MOST_POOL_KERNELS]);

#endif
