/* Values that lie within other values' memory. */
#ifndef TILEPOOL_PLAN_HOMES_H
#define TILEPOOL_PLAN_HOMES_H

#include "src/plan/plan.h"

/* The part of `whole` with these dims at `origin`. False if that does not start a block, or if
 * a kernel that was picked for the dense `part` could not walk it. */
bool tpi_home_within(const tpi_home *whole, const int64_t origin[TPI_AXES], const tpi_tensor *part,
                     tpi_home *home);

/* The value that an operand comes from, behind any attached nodes. */
static inline int tpi_origin_of(const tpi_nodes *nodes, int operand) {
    while (nodes->at[operand].attached) operand = nodes->at[operand].operands[0];
    return operand;
}

/* Whether some stage must run the node, or for indices their pool. */
static inline bool tpi_needs_stage(const tp_plan *plan, int n) {
    const tpi_node *node = &plan->nodes.at[n];
    return !tpi_node_is_given(node) && !node->attached && !plan->values[n].in_place &&
           tpi_tensor_elements(&node->tensor) != 0;
}

#endif
