#include "src/plan/storage.h"

#include "src/base/alloc.h"
#include "src/base/strides.h"
#include "src/layout/cost.h"

static bool walks_alike(const tpi_tensor *memory, const tpi_tensor *dense) {
    if (memory->block != dense->block || tpi_has_reversed_axis(memory) ||
        tpi_scatters_pixels(memory))
        return false;
    return (!tpi_tensor_walks_as(dense, TP_NCSP) || tpi_tensor_walks_as(memory, TP_NCSP)) &&
           (!tpi_tensor_walks_as(dense, TP_NSPC) || tpi_tensor_walks_as(memory, TP_NSPC));
}

tpi_storage tpi_storage_part(const tpi_storage *whole, const int64_t origin[TPI_AXES],
                             const tpi_tensor *part) {
    tpi_storage storage = *whole;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        storage.offset +=
            origin[axis] / (axis == TPI_C ? whole->tensor.block : 1) * whole->tensor.strides[axis];
        storage.tensor.dims[axis] = part->dims[axis];
    }
    return storage;
}

bool tpi_storage_within(const tpi_storage *whole, const int64_t origin[TPI_AXES],
                        const tpi_tensor *part, tpi_storage *storage) {
    *storage = tpi_storage_part(whole, origin, part);
    return origin[TPI_C] % whole->tensor.block == 0 && walks_alike(&storage->tensor, part);
}

/* Elementwise kernels and copies can write any strides. Other kernels might not read them, so the
 * caller checks that the value has no other reader. */
static bool writes_any_view(const tpi_node *node, const tpi_tensor *memory) {
    if (node->kind->is_copy) return true;
    return node->kind->is_elementwise && !tpi_scatters_pixels(memory) &&
           !tpi_reverses_rows(memory, node->tensor.layout) &&
           tpi_same_innermost_axis(memory, node->tensor.layout);
}

/* Tries to compute a store's operand in the store's own memory. Kernels fill their last block, so a
 * part that ends within a block must be the last part. */
static void try_in_place(tp_plan *plan, int store, const int *uses) {
    static const int64_t corner[TPI_AXES];
    const tpi_node *node = &plan->nodes.at[store], *producer = &plan->nodes.at[node->operands[0]];
    const int64_t *origin = tpi_node_is(node, TPI_ROLE_PART) ? node->op.origin : corner;
    const tpi_storage *whole = &plan->values[store].storage;
    tpi_value *value = &plan->values[node->operands[0]];
    const int64_t block = whole->tensor.block, end = origin[TPI_C] + producer->tensor.dims[TPI_C];
    if (tpi_node_is_given(producer) || tpi_node_is(producer, TPI_ROLE_ALIAS) ||
        producer->rematerialized || value->is_part || origin[TPI_C] % block ||
        (end % block && end != whole->tensor.dims[TPI_C])) {
        return;
    }
    tpi_storage storage;
    if (!tpi_storage_within(whole, origin, &producer->tensor, &storage) &&
        !(uses[node->operands[0]] == 1 && writes_any_view(producer, &storage.tensor))) {
        return;
    }
    if (value->is_aliased && !tpi_same_places(&storage.tensor, &producer->tensor)) return;
    value->storage = storage;
    value->is_part = plan->values[store].in_place = true;
}

static void assign_own_storage(tp_plan *plan, const tpi_nodes *given) {
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node *node = &plan->nodes.at[n];
        tpi_storage *storage = &plan->values[n].storage;
        *storage = (tpi_storage){tpi_node_is(node, TPI_ROLE_CONSTANT) ? TPI_IN_PLAN : TPI_IN_ARENA,
                                 n, 0, node->tensor};
        if (tpi_node_is(node, TPI_ROLE_ALIAS)) {
            tpi_value *shown = &plan->values[tpi_producer_of(&plan->nodes, node->operands[0])];
            shown->is_aliased = true;
            shown->reads++;
        }
        if (!tpi_node_is_port(node)) continue;
        const tpi_tensor *bound =
            node->any_layout ? &node->tensor : &given->at[node->number].tensor;
        storage->offset = tpi_first_offset(bound);
        storage->space = TPI_IN_PORT;
        storage->owner = plan->port_count;
        plan->ports[plan->port_count++] = (tpi_port){
            node->number, tpi_node_is(node, TPI_ROLE_OUTPUT), *bound, tpi_tensor_span(bound)};
    }
}

/* This goes from the last node back, so that a concat has its storage before its parts look for
 * theirs. */
static void share_storage(tp_plan *plan, const int *uses) {
    for (int n = plan->nodes.count - 1; n >= 0; n--) {
        const tpi_node *node = &plan->nodes.at[n];
        const bool concat = tpi_node_is(node, TPI_ROLE_PART);
        if (concat && node->operands[1] != TPI_NONE)
            plan->values[node->operands[1]].storage = plan->values[n].storage;
        if (tpi_node_is(node, TPI_ROLE_OUTPUT) || (concat && tpi_plan_runs(plan, TP_PASS_VIEWS)))
            try_in_place(plan, n, uses);
        if (!tpi_needs_stage(plan, n)) continue;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (tpi_node_reads(node, i))
                plan->values[tpi_producer_of(&plan->nodes, node->operands[i])].reads++;
        }
    }
}

/* An alias starts at the first element of its operand, which may be a slice. */
static void assign_aliases(tp_plan *plan) {
    const tpi_node *nodes = plan->nodes.at;
    for (int n = 0; n < plan->nodes.count; n++) {
        if (!tpi_node_is(&nodes[n], TPI_ROLE_ALIAS)) continue;
        const tpi_node *operand = &nodes[nodes[n].operands[0]];
        tpi_storage *storage = &plan->values[n].storage;
        const int producer = tpi_producer_of(&plan->nodes, nodes[n].operands[0]);
        plan->values[n].shown = tpi_aliased_node(plan, producer);
        *storage = plan->values[producer].storage;
        if (tpi_node_is(operand, TPI_ROLE_VIEW))
            *storage = tpi_storage_part(storage, operand->op.origin, &operand->tensor);
        storage->tensor = nodes[n].tensor;
    }
}

tp_status tpi_assign_storage(tp_plan *plan, const tpi_nodes *given) {
    size_t ports = 0;
    for (const tpi_node *node = plan->nodes.at; node != plan->nodes.at + plan->nodes.count; node++)
        ports += tpi_node_is_port(node);
    plan->ports = tpi_alloc(ports, sizeof *plan->ports);
    plan->values = tpi_alloc((size_t)plan->nodes.count, sizeof *plan->values);
    int *uses = tpi_nodes_count_uses(&plan->nodes);
    const bool allocated = plan->ports && plan->values && uses;
    if (allocated) {
        assign_own_storage(plan, given);
        share_storage(plan, uses);
        assign_aliases(plan);
    }
    tpi_free(uses);
    return allocated ? TP_OK : TP_OUT_OF_MEMORY;
}
