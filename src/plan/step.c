#include "src/plan/step.h"

#include "src/base/status.h"
#include "src/kernels/fixed/reorder.h"
#include "src/layout/cost.h"

void tpi_step_prepare(tpi_step *step, const tpi_nodes *nodes, tpi_target target) {
    const tpi_node *node = step->node;
    const tpi_lowering *lowering = tpi_lowering_of(node->kind->id);
    step->lowering = lowering;
    step->target = target;
    if (step->in_pipeline) {
        step->kernel = (tpi_kernel){.target = target, .method = "row programs"};
    } else if (lowering->choose) {
        const tpi_kernel_request request =
            tpi_request_for(nodes, (int)(node - nodes->at), node->tensor.layout, target);
        step->kernel = lowering->choose(&request);
    } else {
        step->kernel =
            (tpi_kernel){.target = lowering->is_vectorized ? target : TPI_TARGET_portable,
                         .method = lowering->method};
    }
}

int64_t tpi_step_workspace(const tpi_step *step, const int64_t extents[TPI_AXES], bool at_worst) {
    const tpi_node *node = step->node;
    if (step->pipeline) return tpi_pipeline_workspace_bytes(step->pipeline);
    if (step->in_pipeline || !step->lowering->workspace) return 0;
    return step->lowering->workspace(&step->kernel, &node->op, node->tensor.layout, extents,
                                     at_worst);
}

static const tpi_view *view_of(const tpi_view *views, int slot) {
    return slot == TPI_NONE ? NULL : &views[slot];
}

tp_status tpi_step_run(const tpi_step *step, const tpi_view *views, const tpi_box *box,
                       void *workspace, int thread_id) {
    const tpi_lowering *lowering = step->lowering;
    tpi_kernel_call call = {.op = &step->node->op,
                            .kernel = &step->kernel,
                            .target = step->target,
                            .layout = step->node->tensor.layout,
                            .result = &views[step->result],
                            .indices = view_of(views, step->indices),
                            .box = box,
                            .workspace = workspace,
                            .thread_id = thread_id,
                            .nontemporal = step->nontemporal};
    for (int i = 0; i < TPI_OPERANDS; i++) call.operands[i] = view_of(views, step->operands[i]);
    if (lowering->run) {
        lowering->run(&call);
    } else if (lowering->run_custom(&call) != TP_OK) {
        tpi_prefix_error("node %d", step->node->number);
        return TP_KERNEL_FAILED;
    }
    if (lowering->zeroes_padding) return TP_OK;
    /* Padding is zeroed in scratch too: pools read whole blocks, and a stale NaN would send them
     * down a slow path. */
    tpi_zero_padding(step->target, call.result, box);
    if (call.indices) tpi_zero_padding(step->target, call.indices, box);
    return TP_OK;
}

bool tpi_step_converts(const tpi_stage *stage, const tpi_step *step) {
    const tpi_slot *source = &stage->slots[step->operands[0]];
    return step->node->kind->is_copy && source->storage.space != TPI_IN_PLAN &&
           source->tensor.layout != stage->slots[step->result].storage.tensor.layout;
}
