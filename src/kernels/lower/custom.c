/* Calls a caller's own op, with its views in the public form. */
#include <inttypes.h>

#include "src/base/status.h"
#include "src/base/text.h"
#include "src/kernels/lower/lower.h"

static void export_view(const tpi_view *from, tpi_box box, int rank, tp_layout layout,
                        tp_view *view) {
    const tpi_tensor *tensor = &from->tensor;
    box.begin[TPI_C] -= box.begin[TPI_C] % tensor->block;
    *view = (tp_view){.data = tpi_view_at(from, box.begin),
                      .type = tensor->type,
                      .layout = layout,
                      .rank = rank,
                      .block = (int)tensor->block};
    for (int axis = 0; axis < rank; axis++) {
        const int inner = tpi_inner_axis(rank, axis);
        view->dims[axis] = tensor->dims[inner];
        view->begin[axis] = box.begin[inner], view->end[axis] = box.end[inner];
        view->strides[axis] = tensor->strides[inner] / tpi_type_bytes(tensor->type);
    }
}

void *tp_view_at(const tp_view *view, const int64_t *index) {
    if (!view || !index) return NULL;
    int64_t offset = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        if (index[axis] < view->begin[axis] || index[axis] >= view->end[axis]) return NULL;
        int64_t steps = index[axis] - view->begin[axis];
        if (axis == TPI_C) {
            offset += steps & (view->block - 1);
            steps >>= __builtin_ctz((unsigned)view->block);
        }
        offset += steps * view->strides[axis];
    }
    return (char *)view->data + offset * tpi_type_bytes(view->type);
}

static tp_status fail(const tpi_custom_op *op, const tp_view *result, int error) {
    char box[TPI_MESSAGE_BYTES / 2];
    tpi_text text = {box, sizeof box, 0};
    for (int axis = 0; axis < result->rank; axis++) {
        tpi_text_put(&text, "%s%" PRId64 ":%" PRId64, axis ? ", " : "", result->begin[axis],
                     result->end[axis]);
    }
    return TPI_FAIL(TP_KERNEL_FAILED, "%s returned %d for the box [%s]", op->name, error, box);
}

static tp_status run_custom(const tpi_kernel_call *call) {
    const tpi_custom_op *op = call->op->custom;
    tp_view result, operands[TP_MAX_OPERANDS];
    export_view(call->result, *call->box, op->rank, call->layout, &result);
    for (int i = 0; i < op->operand_count; i++) {
        const tpi_custom_operand *declared = &op->operands[i];
        const tpi_view *operand = call->operands[i];
        export_view(operand, tpi_custom_region(declared, &operand->tensor, call->box), op->rank,
                    declared->layout ? declared->layout : call->layout, &operands[i]);
    }
    const tp_custom_call given = {.result = &result,
                                  .operands = operands,
                                  .scratch = op->scratch_bytes ? call->workspace : NULL,
                                  .worker = call->thread_id};
    const int error = op->run(op->context, &given);
    return error ? fail(op, &result, error) : TP_OK;
}

/* The padding of a blocked layout counts, since vector code computes it too. */
static double cycles(const tpi_kernel_request *request) {
    return request->op->custom->cycles_per_element * (double)tpi_target_lanes(request->target) *
           tpi_vector_count(request->result, tpi_layout_block(request->layout), request->target);
}

static int64_t workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                         const int64_t extents[TPI_AXES], bool at_worst) {
    (void)kernel, (void)layout, (void)extents, (void)at_worst;
    return op->custom->scratch_bytes;
}

const tpi_lowering tpi_lowering_custom = {
    .run_custom = run_custom, .cycles = cycles, .workspace = workspace};
