#include "tools/benchmark/onednn.h"

#include "tools/benchmark/chain.h"

static dnnl_alg_kind_t algorithm_of(const post_op *op) {
    switch (op->kind == ELTWISE ? (int)op->eltwise : (int)op->binary) {
    case TP_RELU: return dnnl_eltwise_relu;
    case TP_LINEAR: return dnnl_eltwise_linear;
    case TP_CLIP: return dnnl_eltwise_clip;
    case TP_TANH: return dnnl_eltwise_tanh;
    case TP_ABS: return dnnl_eltwise_abs;
    case TP_ADD: return dnnl_binary_add;
    case TP_SUB: return dnnl_binary_sub;
    case TP_MUL: return dnnl_binary_mul;
    case TP_MAX: return dnnl_binary_max;
    case TP_MIN: return dnnl_binary_min;
    default: errx(EXIT_FAILURE, "a post-op has no oneDNN algorithm here");
    }
}

runner *onednn_open(const problem *job, const operands *data, tp_layout layout) {
    chain *self = chain_create(layout);
    self->given = *data;
    buffer inputs[MAX_INPUTS] = {chain_input(self, 0)};
    fused_op then[MAX_POST_OPS + 1] = {0};
    for (int i = 0, next = 1; i < job->post_op_count; i++) {
        const post_op *op = &job->post_ops[i];
        then[i] = (fused_op){algorithm_of(op), NULL, op->alpha, op->beta};
        if (op->kind == ELTWISE) continue;
        inputs[next] = op->kind == BINARY_FULL ? chain_input(self, next) : data->inputs[next];
        then[i].operand = &inputs[next++];
    }

    /* A network keeps its indices to itself, in any layout, so their reorders are not timed. */
    bool is_backward = job->direction == BACKWARD;
    bool has_indices = job->direction != FORWARD && job->pooling.kind == TP_POOL_MAX;
    buffer given = is_backward ? data->inputs[1] : data->outputs[1];
    buffer indices = has_indices ? chain_staged(self, given) : (buffer){0};
    if (chain_owns(indices) && is_backward) chain_reorder(self, indices, given, AT_WAKE);
    if (chain_owns(indices) && !is_backward) chain_reorder(self, given, indices, AT_COLLECT);

    chain_pool(self, job->direction, chain_output(self, 0), inputs[0],
               has_indices ? &indices : NULL, &job->pooling, then);
    chain_store_outputs(self);
    return chain_finish(self);
}
