/* Joins each kind of node to its kernels. */
#ifndef TILEPOOL_PLAN_STEP_H
#define TILEPOOL_PLAN_STEP_H

#include "src/plan/plan.h"

/* Picks the kernel, from targets up to `most`. */
void tpi_step_prepare(tpi_step *step, const tpi_nodes *nodes, tpi_target most);

/* The bytes that the step needs beside its values, for its slots' extents; saturated. Unless
 * `at_worst`, without those that only rare data makes it touch. */
int64_t tpi_step_workspace(const tpi_step *step, const tpi_slot *slots, bool at_worst);

/* Computes `box` of the step's results. There is a view for each slot. */
void tpi_step_run(const tpi_step *step, const tpi_view *views, const tpi_box *box, void *workspace);

/* Whether no later step or operand of this step reads operand `which` of step `now`. */
bool tpi_step_frees(const tpi_stage *stage, int now, int which);

/* The kernel that the step runs, for people to read. */
typedef struct {
    tpi_target target;
    const char *method;
} tpi_kernel_label;
tpi_kernel_label tpi_step_label(const tpi_step *step);

#endif
