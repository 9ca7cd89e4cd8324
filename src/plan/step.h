/* Runs a step through the lowering of its node's kind. */
#ifndef TILEPOOL_PLAN_STEP_H
#define TILEPOOL_PLAN_STEP_H

#include "src/plan/plan.h"

/* Picks the step's kernel, from the targets up to `target`. */
void tpi_step_prepare(tpi_step *step, const tpi_nodes *nodes, tpi_target target);

/* Gives the bytes that a prepared step needs beside its values, for a result with these extents;
 * saturated. Unless `at_worst`, it leaves out those that only rare data makes the step touch. */
int64_t tpi_step_workspace(const tpi_step *step, const int64_t extents[TPI_AXES], bool at_worst);

/* Computes `box` of the results of a step that runs alone. There is a view for each slot. Only a
 * custom op can fail. */
tp_status tpi_step_run(const tpi_step *step, const tpi_view *views, const tpi_box *box,
                       void *workspace, int thread_id);

/* Whether the step moves a value from one layout to another. */
bool tpi_step_converts(const tpi_stage *stage, const tpi_step *step);

#endif
