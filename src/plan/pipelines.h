/* Steps that run together, as one pipeline of row programs. */
#ifndef TILEPOOL_PLAN_PIPELINES_H
#define TILEPOOL_PLAN_PIPELINES_H

#include "src/plan/plan.h"

/* Decides which steps of a stage share a pipeline, and moves them next to each other. The choice
 * depends on the graph and the options alone. */
void tpi_form_pipelines(const tp_plan *plan, tpi_stage *stage);

/* Compiles the pipelines of a stage that has its tiles. `boxes` has room for each slot. */
tp_status tpi_compile_pipelines(const tp_plan *plan, tpi_stage *stage, tpi_box *boxes);

#endif
