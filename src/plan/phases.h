/* The phases of compiling that src/plan adds to the graph's and the layout's, in their order. */
#ifndef TILEPOOL_PLAN_PHASES_H
#define TILEPOOL_PLAN_PHASES_H

#include "src/plan/plan.h"

/* Puts conversions around the pools whose types no kernel takes. The caller frees `to`. */
tp_status tpi_settle_types(const tpi_nodes *from, tpi_nodes *to);

/* Fills in the plan's ports, and finds where each value would be stored. */
tp_status tpi_find_homes(tp_plan *plan);

/* Groups the plan's nodes into stages, fills in their steps and slots, and cuts them into tiles. */
tp_status tpi_form_stages(tp_plan *plan);

/* Gives offsets to the values in scratch and in the arena, and sizes both. */
tp_status tpi_place_values(tp_plan *plan);

#endif
