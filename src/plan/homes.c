/* A value that ends up in an output or a concat is made there, where its kernel can do that. */
#include "src/plan/homes.h"

#include "src/base/alloc.h"
#include "src/layout/cost.h"
#include "src/plan/phases.h"

static bool walks_alike(const tpi_tensor *memory, const tpi_tensor *dense) {
    if (memory->block != dense->block) return false;
    return (!tpi_tensor_walks_as(dense, TP_NCSP) || tpi_tensor_walks_as(memory, TP_NCSP)) &&
           (!tpi_tensor_walks_as(dense, TP_NSPC) || tpi_tensor_walks_as(memory, TP_NSPC));
}

static tpi_home part_of(const tpi_home *whole, const int64_t origin[TPI_AXES],
                        const tpi_tensor *part) {
    tpi_home home = *whole;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        home.offset +=
            origin[axis] / (axis == TPI_C ? whole->tensor.block : 1) * whole->tensor.strides[axis];
        home.tensor.dims[axis] = part->dims[axis];
    }
    return home;
}

bool tpi_home_within(const tpi_home *whole, const int64_t origin[TPI_AXES], const tpi_tensor *part,
                     tpi_home *home) {
    *home = part_of(whole, origin, part);
    return origin[TPI_C] % whole->tensor.block == 0 && walks_alike(&home->tensor, part);
}

/* Elementwise kernels and copies write any view, but a node that reads the value may not read it.
 */
static bool writes_any_view(const tpi_node *node, const tpi_tensor *memory) {
    if (node->kind == TPI_NODE_REORDER || node->kind == TPI_NODE_CONCAT) return true;
    return tpi_node_is_map(node) && tpi_same_innermost_axis(memory, node->tensor.layout);
}

/* Kernels fill their last block, so a part that ends within one must be the last. */
static void try_in_place(tp_plan *plan, int store, const int *uses) {
    static const int64_t corner[TPI_AXES];
    const tpi_node *node = &plan->nodes.at[store], *maker = &plan->nodes.at[node->operands[0]];
    const int64_t *origin = node->kind == TPI_NODE_CONCAT ? node->origin : corner;
    const tpi_home *whole = &plan->values[store].home;
    tpi_value *value = &plan->values[node->operands[0]];
    const int64_t block = whole->tensor.block, end = origin[TPI_C] + maker->tensor.dims[TPI_C];
    if (tpi_node_is_given(maker) || maker->attached || value->is_part || origin[TPI_C] % block ||
        (end % block && end != whole->tensor.dims[TPI_C])) {
        return;
    }
    tpi_home home;
    if (!tpi_home_within(whole, origin, &maker->tensor, &home) &&
        !(uses[node->operands[0]] == 1 && writes_any_view(maker, &home.tensor))) {
        return;
    }
    value->home = home;
    value->is_part = plan->values[store].in_place = true;
}

static void give_own_homes(tp_plan *plan) {
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node *node = &plan->nodes.at[n];
        tpi_home *home = &plan->values[n].home;
        *home = (tpi_home){node->kind == TPI_NODE_CONSTANT ? TPI_IN_PLAN : TPI_IN_ARENA, n, 0,
                           node->tensor};
        if (!tpi_node_is_port(node)) continue;
        home->storage = TPI_IN_PORT;
        home->owner = plan->port_count;
        plan->ports[plan->port_count++] = (tpi_port){node->number, node->kind == TPI_NODE_OUTPUT,
                                                     node->tensor, tpi_tensor_span(&node->tensor)};
    }
}

/* From the last node back, so that a concat has its home before its parts look for theirs. */
static void share_homes(tp_plan *plan, const int *uses) {
    for (int n = plan->nodes.count - 1; n >= 0; n--) {
        const tpi_node *node = &plan->nodes.at[n];
        const bool concat = node->kind == TPI_NODE_CONCAT;
        if (concat && node->operands[1] != TPI_NONE)
            plan->values[node->operands[1]].home = plan->values[n].home;
        if (node->kind == TPI_NODE_OUTPUT || (concat && tpi_plan_runs(plan, TP_PASS_VIEWS)))
            try_in_place(plan, n, uses);
        if (!tpi_needs_stage(plan, n)) continue;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (tpi_node_reads(node, i))
                plan->values[tpi_origin_of(&plan->nodes, node->operands[i])].reads++;
        }
    }
}

tp_status tpi_find_homes(tp_plan *plan) {
    size_t ports = 0;
    for (const tpi_node *node = plan->nodes.at; node != plan->nodes.at + plan->nodes.count; node++)
        ports += tpi_node_is_port(node);
    plan->ports = tpi_alloc(ports, sizeof *plan->ports);
    plan->values = tpi_alloc((size_t)plan->nodes.count, sizeof *plan->values);
    int *uses = tpi_nodes_count_uses(&plan->nodes);
    const bool allocated = plan->ports && plan->values && uses;
    if (allocated) {
        give_own_homes(plan);
        share_homes(plan, uses);
    }
    tpi_free(uses);
    return allocated ? TP_OK : TP_OUT_OF_MEMORY;
}
