/* tp_gradients: the graph's differentiation, with the costs by which it saves or recomputes. */
#include <math.h>

#include "src/graph/recompute.h"
#include "src/layout/cost.h"
#include "src/plan/phases.h"
#include "src/sched/fp_mode.h"

/* A store reads its line first, and a buffer for one step of training often has fresh pages. */
static const double writes_per_read = 2;

/* No device is known yet. */
static tpi_target typical_target(void) {
    enum { TYPICAL_LANES = 8 };
    int target = TPI_TARGETS - 1;
    while (tpi_target_lanes((tpi_target)target) > TYPICAL_LANES) target--;
    return (tpi_target)target;
}

/* Kernels have estimates only for the types that they take. */
static tp_status add_node_cycles(const tpi_nodes *given, double *cycles) {
    tpi_nodes nodes = {0};
    const tp_status status = tpi_legalize_types(given, &nodes);
    for (int n = 0; status == TP_OK && n < nodes.count; n++) {
        const tpi_node *node = &nodes.at[n];
        const bool computes =
            tpi_node_is(node, TPI_ROLE_COMPUTED) || tpi_node_is(node, TPI_ROLE_PART);
        if (!computes || tpi_tensor_elements(&node->tensor) == 0) continue;
        const tp_layout layout = tpi_nearest_layout(&nodes.at[node->operands[0]].tensor);
        const tpi_node_cost cost = tpi_cost_of_node(&nodes, n, layout, typical_target());
        cycles[node->number] += fmin(cost.apart, cost.in_pipeline);
    }
    tpi_nodes_free(&nodes);
    return status;
}

tp_status tp_gradients(tp_graph *graph, const tp_gradient_request *request, tp_value *gradients) {
    const tpi_fp_mode host = tpi_fp_enter();
    const double read = tpi_memory_cycles(1, 0);
    const tpi_saving_costs costs = {add_node_cycles, read, writes_per_read * read};
    const tp_status status = tpi_gradients(graph, request, &costs, gradients);
    tpi_fp_leave(&host);
    return status;
}
