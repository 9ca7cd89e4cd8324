/* The lowerings of pads and their gradients. In a pipeline a pad is an input with a ring of its
 * own, into which the run copies each band's rows with their borders. */
#include <math.h>
#include <string.h>

#include "src/kernels/fixed/pad.h"
#include "src/kernels/lower/lower.h"

static int define_pad(tpi_funcs *funcs, const tpi_definition *node) {
    tpi_func padded = funcs->at[node->operands[0]];
    padded.memory.pad = &node->op->pad;
    memcpy(padded.dims, node->result->dims, sizeof padded.dims);
    memcpy(padded.extents, node->extents, sizeof padded.extents);
    return tpi_func_add(funcs, &padded);
}

/* A pipeline keeps its channels, so a pad of those runs alone. */
static double pad_pipeline_cycles(const tpi_kernel_request *request) {
    const tpi_tensor *result = request->result;
    if (result->dims[TPI_C] != request->source->dims[TPI_C]) return INFINITY;
    return tpi_vector_count(result, tpi_layout_block(request->layout), request->target) *
           (double)tpi_type_bytes(result->type) / 4;
}

static void run_pad(const tpi_kernel_call *call) {
    tpi_pad_run(call->target, &call->op->pad, call->result, call->operands[0], call->box);
}

const tpi_lowering tpi_lowering_pad = {.define = define_pad,
                                       .pipeline_cycles = pad_pipeline_cycles,
                                       .run = run_pad,
                                       .method = "reorder",
                                       .is_vectorized = true};

static void run_pad_backward(const tpi_kernel_call *call) {
    tpi_pad_backward_run(call->target, &call->op->pad, call->result, call->operands[0], call->box);
}

const tpi_lowering tpi_lowering_pad_backward = {
    .run = run_pad_backward, .method = "reorder", .is_vectorized = true};
