#include "src/plan/step.h"

#include "src/kernels/backward/flatten.h"
#include "src/kernels/map/map.h"

void tpi_step_prepare(tpi_step *step, const tpi_slot *slots, tpi_target most) {
    const tpi_node *node = step->node;
    step->target = most;
    if (tpi_node_reverses(node)) {
        tpi_backward_request request = {
            &node->pool,       node->kind == TPI_NODE_UNPOOL, slots[step->operands[0]].tensor.type,
            node->tensor.type, node->tensor.layout,           node->tensor.dims[TPI_C]};
        step->kernel.backward = tpi_backward_choose(&request, most);
    }
    if (node->kind != TPI_NODE_POOL) return;
    tpi_pool_request request = {.op = &node->pool,
                                .source = slots[step->operands[TPI_POOL_SOURCE]].tensor.type,
                                .result = node->tensor.type,
                                .indices = step->indices != TPI_NONE,
                                .layout = node->tensor.layout,
                                .channels = node->tensor.dims[TPI_C]};
    step->kernel.pool = tpi_pool_choose(&request, most);
}

int64_t tpi_step_workspace(const tpi_step *step, const tpi_slot *slots, bool at_worst) {
    if (tpi_node_reverses(step->node))
        return tpi_backward_workspace(&step->kernel.backward, slots[step->result].extents,
                                      at_worst);
    if (step->node->kind != TPI_NODE_POOL) return 0;
    return tpi_pool_workspace(&step->kernel.pool, &step->node->pool, slots[step->result].extents,
                              at_worst);
}

static const tpi_view *view_of(const tpi_view *views, int slot) {
    return slot == TPI_NONE ? NULL : &views[slot];
}

void tpi_step_run(const tpi_step *step, const tpi_view *views, const tpi_box *box,
                  void *workspace) {
    const tpi_node *node = step->node;
    const tpi_view *result = &views[step->result], *indices = view_of(views, step->indices);
    const tpi_view *operands[TPI_OPERANDS];
    for (int i = 0; i < TPI_OPERANDS; i++) operands[i] = view_of(views, step->operands[i]);

    switch (node->kind) {
    case TPI_NODE_MAP: tpi_map_run(step->target, &node->map, result, operands, box); break;
    case TPI_NODE_REORDER: tpi_reorder_run(step->target, result, operands[0], box); break;
    case TPI_NODE_POOL: {
        tpi_pool_views pool = {
            operands[TPI_POOL_SOURCE], result,       indices, operands[TPI_POOL_SCALE],
            operands[TPI_POOL_BIAS],   step->streams};
        tpi_pool_run(&step->kernel.pool, &node->pool, &pool, box, workspace);
        break;
    }
    case TPI_NODE_FLAT_INDICES:
        tpi_flatten_run(&node->pool, node->tensor.layout, result, operands[0], box);
        break;
    case TPI_NODE_BACKWARD:
    case TPI_NODE_UNPOOL:
        tpi_backward_run(&step->kernel.backward,
                         &(tpi_backward_views){operands[0], operands[1], result, step->bypasses},
                         box, workspace);
        break;
    default: break;
    }
    /* In scratch too: pools read whole blocks, and a stale NaN would send them down a slow path. */
    tpi_zero_padding(step->target, result, box);
    if (indices) tpi_zero_padding(step->target, indices, box);
}

tpi_kernel_label tpi_step_label(const tpi_step *step) {
    switch (step->node->kind) {
    case TPI_NODE_POOL:
        return (tpi_kernel_label){step->kernel.pool.target,
                                  tpi_pool_kernel_name(&step->kernel.pool)};
    case TPI_NODE_BACKWARD:
    case TPI_NODE_UNPOOL:
        return (tpi_kernel_label){step->kernel.backward.target,
                                  tpi_backward_kernel_name(&step->kernel.backward)};
    case TPI_NODE_FLAT_INDICES: return (tpi_kernel_label){TPI_TARGET_portable, "flatten"};
    case TPI_NODE_REORDER: return (tpi_kernel_label){step->target, "reorder"};
    default: return (tpi_kernel_label){step->target, "elementwise"};
    }
}
