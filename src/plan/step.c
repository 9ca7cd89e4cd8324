#include "src/plan/step.h"

#include "src/graph/needs.h"
#include "src/kernels/backward/flatten.h"
#include "src/kernels/map/parts.h"
#include "src/kernels/repair/repair.h"
#include "src/layout/requests.h"

static const int64_t corner[TPI_AXES];

void tpi_step_prepare(tpi_step *step, const tpi_nodes *nodes, tpi_target most) {
    const tpi_node *node = step->node;
    const int n = (int)(node - nodes->at);
    step->target = most;
    if (tpi_node_reverses(node)) {
        const tpi_backward_request request = tpi_backward_request_of(nodes, n, node->tensor.layout);
        step->kernel.backward = tpi_backward_choose(&request, most);
    } else if (node->kind == TPI_NODE_POOL) {
        const tpi_pool_request request = tpi_pool_request_of(nodes, n, node->tensor.layout);
        step->kernel.pool = tpi_pool_choose(&request, most);
    }
}

int64_t tpi_step_workspace(const tpi_step *step, const tpi_slot *slots, bool at_worst) {
    const tpi_node *node = step->node;
    const int64_t *extents = slots[step->result].extents;
    if (tpi_node_reverses(node))
        return tpi_backward_workspace(&step->kernel.backward, extents, at_worst);
    if (node->kind == TPI_NODE_POOL)
        return tpi_pool_workspace(&step->kernel.pool, &node->pool, extents, at_worst);
    if (node->kind == TPI_NODE_SUM) return tpi_sum_workspace(node->tensor.layout, extents);
    /* Most maps touch few of their buffers. */
    return tpi_node_is_map(node) && at_worst ? tpi_map_workspace() : 0;
}

static const tpi_view *view_of(const tpi_view *views, int slot) {
    return slot == TPI_NONE ? NULL : &views[slot];
}

static void copy_into_concat(const tpi_step *step, const tpi_view *whole, const tpi_view *part,
                             const tpi_box *box) {
    const int64_t *origin = step->node->origin;
    tpi_copy_between(step->target, whole, origin, part, corner, box, step->bypasses);
    tpi_box there = *box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        there.begin[axis] += origin[axis];
        there.end[axis] += origin[axis];
    }
    tpi_zero_padding(step->target, whole, &there);
}

/* Where every operand has the result's blocks, an elementwise step runs over their padding too,
 * which is zeroed afterwards: a run is then dense, and needs no gathering. */
static tpi_box with_padding(tpi_box box, const tpi_view *result, const tpi_view *const *operands) {
    const int64_t channels = result->tensor.dims[TPI_C], block = result->tensor.block;
    if (box.end[TPI_C] != channels || channels == 1) return box;
    for (int i = 0; i < TPI_OPERANDS && operands[i]; i++) {
        const tpi_tensor *operand = &operands[i]->tensor;
        if (operand->dims[TPI_C] > 1 && operand->block != block) return box;
    }
    box.end[TPI_C] = (channels + block - 1) & -block;
    return box;
}

static void run_elementwise(const tpi_step *step, const tpi_view *result,
                            const tpi_view *const *operands, const tpi_box *box, void *workspace) {
    const tpi_box whole = with_padding(*box, result, operands);
    const tpi_far_views far = step->far_operands << 1 | step->bypasses;
    if (step->node->kind == TPI_NODE_MAP) {
        tpi_map_run(step->target, &step->node->map, result, operands, &whole, far, workspace);
    } else {
        tpi_chain_run(step->target, &step->node->chain, result, operands, &whole, far, workspace);
    }
}

void tpi_step_run(const tpi_step *step, const tpi_view *views, const tpi_box *box,
                  void *workspace) {
    const tpi_node *node = step->node;
    const tpi_view *result = &views[step->result], *indices = view_of(views, step->indices);
    const tpi_view *operands[TPI_OPERANDS];
    for (int i = 0; i < TPI_OPERANDS; i++) operands[i] = view_of(views, step->operands[i]);

    switch (node->kind) {
    case TPI_NODE_MAP:
    case TPI_NODE_CHAIN: run_elementwise(step, result, operands, box, workspace); break;
    case TPI_NODE_OUTPUT:
    case TPI_NODE_REORDER:
        (step->bypasses ? tpi_stream_run : tpi_reorder_run)(step->target, result, operands[0], box);
        break;
    case TPI_NODE_SLICE:
        tpi_copy_between(step->target, result, corner, operands[0], node->origin, box, false);
        break;
    case TPI_NODE_CONCAT: copy_into_concat(step, result, operands[0], box); return;
    case TPI_NODE_SUM:
        tpi_sum_run(step->target, node->tensor.layout, result, operands[0],
                    tpi_sum_axis(&result->tensor, &operands[0]->tensor), box, workspace);
        break;
    case TPI_NODE_PICK: tpi_pick_run(&node->pool, result, operands[0], operands[1], box); break;
    case TPI_NODE_LP:
        tpi_reorder_run(step->target, result, operands[TPI_LP_FAST], box);
        tpi_repair_lp(step->target, &node->pool, result, operands[TPI_LP_SOURCE], box);
        break;
    case TPI_NODE_LP_GRADIENT:
        tpi_reorder_run(step->target, result, operands[TPI_LP_FAST], box);
        tpi_repair_lp_gradient(step->target, &node->pool, result, operands[TPI_LP_SOURCE],
                               operands[TPI_LP_NORMS], operands[TPI_LP_GRADIENT], box);
        break;
    case TPI_NODE_POOL: {
        tpi_pool_views pool = {
            operands[TPI_POOL_SOURCE], result,       indices,        operands[TPI_POOL_SCALE],
            operands[TPI_POOL_BIAS],   step->is_far, step->bypasses, step->read_quirks};
        tpi_pool_and_repair(&step->kernel.pool, &node->pool, &pool, box, workspace);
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
        if (tpi_backward_zeroes_padding(&step->kernel.backward)) return;
        break;
    default: break;
    }
    /* In scratch too: pools read whole blocks, and a stale NaN would send them down a slow path. */
    tpi_zero_padding(step->target, result, box);
    if (indices) tpi_zero_padding(step->target, indices, box);
}

bool tpi_step_frees(const tpi_stage *stage, int now, int which) {
    const int *operands = stage->steps[now].operands;
    bool last = operands[which] != TPI_NONE && stage->slots[operands[which]].last_step == now;
    for (int i = which + 1; last && i < TPI_OPERANDS; i++) last = operands[i] != operands[which];
    return last;
}

bool tpi_step_converts(const tpi_stage *stage, const tpi_step *step) {
    const tpi_node_kind kind = step->node->kind;
    const tpi_slot *source = &stage->slots[step->operands[0]];
    return (kind == TPI_NODE_REORDER || kind == TPI_NODE_OUTPUT || kind == TPI_NODE_CONCAT) &&
           source->home.storage != TPI_IN_PLAN &&
           source->tensor.layout != stage->slots[step->result].home.tensor.layout;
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
    case TPI_NODE_PICK: return (tpi_kernel_label){TPI_TARGET_portable, "pick"};
    case TPI_NODE_OUTPUT:
    case TPI_NODE_SLICE:
    case TPI_NODE_CONCAT:
    case TPI_NODE_REORDER: return (tpi_kernel_label){step->target, "reorder"};
    default: return (tpi_kernel_label){step->target, "elementwise"};
    }
}
