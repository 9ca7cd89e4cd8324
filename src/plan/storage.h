/* Finds the storage of each value. One that ends up in an output or a concat is computed right
 * there, if its kernel can do that. */
#ifndef TILEPOOL_PLAN_STORAGE_H
#define TILEPOOL_PLAN_STORAGE_H

#include "src/plan/plan.h"

/* Fills in the plan's ports, and the storage and the reads of each value. A port has the tensor
 * that it has among the `given` nodes, whatever view of it the plan uses. */
tp_status tpi_assign_storage(tp_plan *plan, const tpi_nodes *given);

/* Gives the box of `whole` that has part's dims and starts at `origin`, which starts a block. */
tpi_storage tpi_storage_part(const tpi_storage *whole, const int64_t origin[TPI_AXES],
                             const tpi_tensor *part);

/* The same for any origin. Returns false if that does not start a block, or if a kernel that was
 * picked for the dense `part` could not walk it. */
bool tpi_storage_within(const tpi_storage *whole, const int64_t origin[TPI_AXES],
                        const tpi_tensor *part, tpi_storage *storage);

/* Finds the node that an operand comes from, behind any rematerialized nodes. */
static inline int tpi_producer_of(const tpi_nodes *nodes, int operand) {
    while (nodes->at[operand].rematerialized) operand = nodes->at[operand].operands[0];
    return operand;
}

/* Finds the node whose memory an alias shows. Any other node is its own. */
static inline int tpi_aliased_node(const tp_plan *plan, int n) {
    return tpi_node_is(&plan->nodes.at[n], TPI_ROLE_ALIAS) ? plan->values[n].shown : n;
}

/* Whether some stage must run the node. A second result is run with the node before it. */
static inline bool tpi_needs_stage(const tp_plan *plan, int n) {
    const tpi_node *node = &plan->nodes.at[n];
    return !tpi_node_is_given(node) && !tpi_node_is(node, TPI_ROLE_ALIAS) &&
           !node->rematerialized && !plan->values[n].in_place &&
           tpi_tensor_elements(&node->tensor) != 0;
}

#endif
