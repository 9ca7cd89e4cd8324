/* Cuts a stage into tiles that fit the cache, keep the threads busy, and repeat little work. */
#ifndef TILEPOOL_PLAN_TILING_H
#define TILEPOOL_PLAN_TILING_H

#include "src/plan/working_set.h"

/* Sets the stage's tiling, and all that tpi_measure_tiles finds for it. */
void tpi_tile_stage(const tp_plan *plan, tpi_stage *stage, const tpi_tiler_memory *memory);

/* Estimates what the stage would cost on a typical machine, in cycles. The cost is infinite if no
 * one grid can cut all of its sinks. */
double tpi_stage_cost(const tpi_stage *stage, const tpi_tiler_memory *memory);

#endif
