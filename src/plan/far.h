/* Finds the values of a stage that no cache will hold. This changes speed, and never bits. */
#ifndef TILEPOOL_PLAN_FAR_H
#define TILEPOOL_PLAN_FAR_H

#include "src/plan/plan.h"

/* Before the stage is tiled, since a sink that bypasses the caches may need scratch. */
void tpi_mark_far_memory(const tp_plan *plan, tpi_stage *stage);

#endif
