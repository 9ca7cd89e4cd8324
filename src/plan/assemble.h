/* Turns a set of nodes into the steps and the slots of a stage. */
#ifndef TILEPOOL_PLAN_ASSEMBLE_H
#define TILEPOOL_PLAN_ASSEMBLE_H

#include "src/plan/plan.h"

typedef struct {
    int stamp; /* of the last stage that met the node; the rest is of that stage */
    int slot;
    int reads; /* by its members */
    bool is_member;
} tpi_sighting;

typedef struct {
    const tp_plan *plan;
    tpi_sighting *sightings; /* one for each node, zeroed at first */
    int stamp;
} tpi_assembler;

/* `members` ascend. The stage's arrays have room for one step and one slot for each of the plan's
 * nodes. Its steps get no kernels. */
void tpi_assemble(tpi_assembler *assembler, const int *members, int count, tpi_stage *stage);

#endif
