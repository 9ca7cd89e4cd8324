/* The phases of compiling that src/plan adds to the graph's and the layout's, in their order. */
#ifndef TILEPOOL_PLAN_PHASES_H
#define TILEPOOL_PLAN_PHASES_H

#include "src/plan/plan.h"

/* Puts conversions around the pools whose types no kernel takes. The caller frees `to`. */
tp_status tpi_settle_types(const tpi_nodes *from, tpi_nodes *to);

/* Groups the plan's nodes into stages, and fills in its ports, steps and slots. */
tp_status tpi_form_stages(tp_plan *plan);

/* Sets the stage's tiling, its tile_bytes and its slots' extents. */
void tpi_tile_stage(const tp_plan *plan, tpi_stage *stage);

/* Gives offsets to the values in scratch and in the arena, and sizes both. */
tp_status tpi_place_values(tp_plan *plan);

#endif
