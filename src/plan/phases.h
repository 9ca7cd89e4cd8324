/* The phases of compiling that need no header of their own, in their order. */
#ifndef TILEPOOL_PLAN_PHASES_H
#define TILEPOOL_PLAN_PHASES_H

#include "src/plan/plan.h"

/* Lets correlations apply their own borders, in place of a pad. The caller frees `to`. */
tp_status tpi_absorb_pads(const tpi_nodes *from, tpi_nodes *to);

/* Puts conversions around the nodes whose types no kernel takes. The caller frees `to`. */
tp_status tpi_legalize_types(const tpi_nodes *from, tpi_nodes *to);

/* Groups the plan's nodes into stages, fills in their steps and slots, and cuts them into tiles. */
tp_status tpi_form_stages(tp_plan *plan);

/* Gives offsets to the values in scratch and in the arena, and sizes both. */
tp_status tpi_place_values(tp_plan *plan);

#endif
