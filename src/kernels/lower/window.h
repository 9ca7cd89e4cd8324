/* A forward pool as funcs of a pipeline. */
#ifndef TILEPOOL_KERNELS_LOWER_WINDOW_H
#define TILEPOOL_KERNELS_LOWER_WINDOW_H

#include "src/kernels/lower/lower.h"

/* These are the hooks of tpi_lowering. */
double tpi_pool_pipeline_cycles(const tpi_kernel_request *request);
int tpi_define_pool(tpi_funcs *funcs, const tpi_definition *node);

#endif
