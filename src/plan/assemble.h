/* Turns a group of nodes into the steps and the slots of a stage. */
#ifndef TILEPOOL_PLAN_ASSEMBLE_H
#define TILEPOOL_PLAN_ASSEMBLE_H

#include "src/plan/plan.h"

/* The longest chain of rematerialized nodes is a slice, and its conversions to a layout, to a type,
 * and to a layout again. */
enum {
    TPI_MAX_REMATERIALIZED = 4,
    TPI_MAX_SLOTS_PER_MEMBER = 1 + TPI_OPERANDS * (1 + TPI_MAX_REMATERIALIZED)
};

/* What the stage that is being assembled knows of a node. */
typedef struct {
    int epoch; /* of the last stage that visited the node; under another epoch the rest is stale */
    int slot;
    int reads; /* by the stage's members */
    bool is_member;
} tpi_visited;

typedef struct {
    const tp_plan *plan;
    tpi_visited *visited; /* one for each node, zeroed at first */
    int epoch;            /* counts the stages, so that `visited` is never cleared */
} tpi_assembler;

/* `members` ascend. The stage's arrays have room for as many steps as it may have slots. Its steps
 * are not yet prepared. */
void tpi_assemble(tpi_assembler *assembler, const int *members, int count, tpi_stage *stage);

#endif
