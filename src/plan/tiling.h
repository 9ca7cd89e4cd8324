/* Cuts stages into tiles. Each call takes room for a box for each slot. */
#ifndef TILEPOOL_PLAN_TILING_H
#define TILEPOOL_PLAN_TILING_H

#include "src/plan/plan.h"

/* Sets the stage's tiling, its tile_bytes and its slots' extents. */
void tpi_tile_stage(const tp_plan *plan, tpi_stage *stage, tpi_box *boxes);

/* What the stage would cost on a typical machine, in bytes of memory that would take as long.
 * Infinite if no one grid can cut its sinks. */
double tpi_stage_effort(tpi_stage *stage, tpi_box *boxes);

#endif
