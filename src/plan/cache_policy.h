/* Decides where a stage prefetches and where its stores are non-temporal, by comparing the memory
 * that it touches with the caches of the device's threads. This changes speed, and never bits. */
#ifndef TILEPOOL_PLAN_CACHE_POLICY_H
#define TILEPOOL_PLAN_CACHE_POLICY_H

#include "src/plan/plan.h"

/* Call it before the stage is tiled, since a non-temporal store may need scratch. */
void tpi_choose_cache_policy(const tp_plan *plan, tpi_stage *stage);

#endif
