/* The lowerings of pads and their gradients. In a pipeline a pad is an input with a ring of its
 * own, into which the run copies each band's rows with their borders. Its gradient is a sum along
 * each axis, of the place itself and of those in the two pads that repeat it. */
#include <math.h>
#include <string.h>

#include "src/kernels/fixed/pad.h"
#include "src/kernels/lower/taps.h"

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

static int fold_along(tpi_funcs *funcs, const tpi_definition *node, int along, int x) {
    const tpi_pad_op *op = &node->op->pad;
    const tpi_fold fold =
        tpi_fold_of(op, along, node->result->dims[along], funcs->at[x].dims[along]);
    tpi_func sum = {TPI_FUNC_WINDOW, funcs->at[x].type,
                    .window = {TPI_REDUCE_SUM, along, .stride = 1, .dilation = 1, .fold = fold}};
    memcpy(sum.dims, funcs->at[x].dims, sizeof sum.dims);
    memcpy(sum.extents, funcs->at[x].extents, sizeof sum.extents);
    sum.dims[along] = node->result->dims[along], sum.extents[along] = node->extents[along];
    /* Rows may be folded in their ring, so no other reader may share that. */
    if (along == TPI_W) {
        x = tpi_func_convert(funcs, x, sum.type);
        funcs->at[x].fold = fold;
    }
    if (fold.before) tpi_add_tap(&sum, x, tpi_fold_first(fold));
    tpi_add_tap(&sum, x, op->origin[along]);
    if (fold.after) tpi_add_tap(&sum, x, tpi_fold_last(fold));
    x = tpi_func_add(funcs, &sum);
    /* A sum of -0 becomes 0 where rows are folded in their ring, so it must everywhere. */
    return along == TPI_W ? tpi_func_binary(funcs, x, TP_ADD, tpi_func_constant(funcs, 0)) : x;
}

static int define_pad_backward(tpi_funcs *funcs, const tpi_definition *node) {
    int x = node->operands[0];
    for (int along = TPI_D; along < TPI_AXES && !funcs->has_failed; along++) {
        if (funcs->at[x].dims[along] != node->result->dims[along])
            x = fold_along(funcs, node, along, x);
    }
    return x;
}

static double pad_backward_pipeline_cycles(const tpi_kernel_request *request) {
    const int64_t *dims = request->result->dims, *padded = request->source->dims;
    double folds = 0;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (axis >= TPI_D && padded[axis] > TPI_MAX_DIM) return INFINITY;
        if (dims[axis] == padded[axis]) continue;
        if (!tpi_fold_of(&request->op->pad, axis, dims[axis], padded[axis]).border) return INFINITY;
        folds++;
    }
    if (dims[TPI_C] > TPI_MAX_SHORT_WINDOW_CHANNELS) return INFINITY;
    return (1 + folds) * pad_pipeline_cycles(request);
}

const tpi_lowering tpi_lowering_pad_backward = {.define = define_pad_backward,
                                                .pipeline_cycles = pad_backward_pipeline_cycles,
                                                .run = run_pad_backward,
                                                .method = "reorder",
                                                .is_vectorized = true};
