/* What the planner tells a pipeline about its stage and the machine. */
#ifndef TILEPOOL_KERNELS_PIPELINE_OPTIONS_H
#define TILEPOOL_KERNELS_PIPELINE_OPTIONS_H

#include "src/base/box.h"
#include "src/kernels/codegen/code.h"

typedef struct {
    tpi_target target;
    tp_layout layout; /* the dense layout that it works in */
    /* Tiles differ along these axes. In NSPC, each has at least a cache line of each pixel, or all
     * of it, since a loop over channels has no program for less. */
    bool is_cut[TPI_AXES];
    int64_t ring_bytes;    /* what its rings should fit in */
    tpi_code_cache *cache; /* NULL to interpret */
} tpi_pipeline_options;

#endif
