#include "tools/benchmark/chain.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGS = 8 };

struct chain_step {
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t args[MAX_ARGS];
    int arg_count;
};

static chain_step *new_step(chain *self) {
    chain_step *grown = reallocarray(self->steps, self->count + 1, sizeof(chain_step));
    if (!grown) errx(EXIT_FAILURE, "out of memory");
    self->steps = grown;
    grown[self->count] = (chain_step){0};
    return &grown[self->count++];
}

/* Takes `desc`, and returns a copy that lives as long as the step. */
static const_dnnl_memory_desc_t bind_memory(chain_step *step, int name, dnnl_memory_desc_t desc,
                                            void *data) {
    dnnl_memory_t memory = NULL;
    ONEDNN_REQUIRE(dnnl_memory_create(&memory, desc, onednn_engine(), data));
    dnnl_memory_desc_destroy(desc);
    step->args[step->arg_count++] = (dnnl_exec_arg_t){name, memory};
    return onednn_desc_of(memory);
}

static const_dnnl_memory_desc_t arg(chain_step *step, int name, buffer value) {
    return bind_memory(step, name, onednn_memory_desc(&value.tensor), value.data);
}

static dnnl_primitive_attr_t fuse(chain_step *step, const fused_op *then) {
    dnnl_post_ops_t ops = NULL;
    ONEDNN_REQUIRE(dnnl_post_ops_create(&ops));
    for (int i = 0; then && then[i].op; i++) {
        int name = DNNL_ARG_ATTR_MULTIPLE_POST_OP(i) | DNNL_ARG_SRC_1;
        fused_op next = then[i];
        ONEDNN_REQUIRE(
            next.operand ? dnnl_post_ops_append_binary(ops, next.op, arg(step, name, *next.operand))
                         : dnnl_post_ops_append_eltwise(ops, next.op, next.alpha, next.beta));
    }
    return onednn_attributes(ops);
}

/* Gives the last step the primitive of `desc`, which is NULL if oneDNN has none. */
static void finish(chain *self, dnnl_primitive_desc_t desc) {
    self->is_refused |= !desc;
    if (!desc) return;
    self->has_reference |= strncmp(onednn_kernel(desc), "ref", strlen("ref")) == 0;
    ONEDNN_REQUIRE(dnnl_primitive_create(&self->steps[self->count - 1].primitive, desc));
    dnnl_primitive_desc_destroy(desc);
}

typedef struct {
    dnnl_alg_kind_t op;
    dnnl_dims_t stride, kernel, gaps, pad;
} window_dims;

static window_dims dims_of(square_window w) {
    return (window_dims){w.is_max ? dnnl_pooling_max : dnnl_pooling_avg_exclude_padding,
                         .stride = {w.stride, w.stride}, .kernel = {w.kernel, w.kernel},
                         .pad = {w.pad, w.pad}};
}

static dnnl_primitive_desc_t forward_desc(dnnl_prop_kind_t use, const_dnnl_memory_desc_t dst,
                                          const_dnnl_memory_desc_t src, square_window window,
                                          dnnl_primitive_attr_t attributes) {
    window_dims w = dims_of(window);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_pooling_forward_primitive_desc_create(&desc, onednn_engine(), use, w.op, src, dst,
                                               w.stride, w.kernel, w.gaps, w.pad, w.pad,
                                               attributes);
    return desc;
}

void chain_pool(chain *self, buffer dst, buffer src, square_window window, const fused_op *then) {
    /* oneDNN 3.13's JIT kernel for NCSP misreads a full-size operand. */
    for (const fused_op *next = then; next && next->op; next++)
        self->is_refused |=
            dst.tensor.layout == TP_NCSP && next->operand && next->operand->bytes == dst.bytes;
    chain_step *step = new_step(self);
    dnnl_primitive_attr_t attributes = fuse(step, then);
    finish(self, forward_desc(dnnl_forward_inference, arg(step, DNNL_ARG_DST, dst),
                              arg(step, DNNL_ARG_SRC, src), window, attributes));
    dnnl_primitive_attr_destroy(attributes);
}

void chain_pool_with_indices(chain *self, buffer dst, buffer indices, buffer src,
                             square_window window) {
    chain_step *step = new_step(self);
    dnnl_primitive_desc_t desc = forward_desc(dnnl_forward_training, arg(step, DNNL_ARG_DST, dst),
                                              arg(step, DNNL_ARG_SRC, src), window, NULL);
    if (desc) onednn_require_indices(desc, arg(step, DNNL_ARG_WORKSPACE, indices));
    finish(self, desc);
}

void chain_pool_backward(chain *self, buffer dst, buffer grad, buffer indices,
                         square_window window) {
    chain_step *step = new_step(self);
    arg(step, DNNL_ARG_WORKSPACE, indices);
    const_dnnl_memory_desc_t large = arg(step, DNNL_ARG_DIFF_SRC, dst);
    const_dnnl_memory_desc_t small = arg(step, DNNL_ARG_DIFF_DST, grad);
    dnnl_primitive_desc_t forward = forward_desc(dnnl_forward_training, small, large, window, NULL);
    window_dims w = dims_of(window);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_pooling_backward_primitive_desc_create(&desc, onednn_engine(), w.op, large, small,
                                                w.stride, w.kernel, w.gaps, w.pad, w.pad, forward,
                                                NULL);
    dnnl_primitive_desc_destroy(forward);
    finish(self, desc);
}

void chain_relu_backward(chain *self, buffer dst, buffer grad, buffer result) {
    const dnnl_alg_kind_t op = dnnl_eltwise_relu_use_dst_for_bwd;
    chain_step *step = new_step(self);
    const_dnnl_memory_desc_t all = arg(step, DNNL_ARG_DST, result);
    arg(step, DNNL_ARG_DIFF_DST, grad);
    arg(step, DNNL_ARG_DIFF_SRC, dst);
    dnnl_primitive_desc_t forward = NULL;
    ONEDNN_REQUIRE(dnnl_eltwise_forward_primitive_desc_create(
        &forward, onednn_engine(), dnnl_forward_training, op, all, all, 0, 0, NULL));
    dnnl_primitive_desc_t desc = NULL;
    dnnl_eltwise_backward_primitive_desc_create(&desc, onednn_engine(), op, all, all, all, 0, 0,
                                                forward, NULL);
    dnnl_primitive_desc_destroy(forward);
    finish(self, desc);
}

void chain_binary(chain *self, buffer dst, buffer a, dnnl_alg_kind_t op, buffer b,
                  const fused_op *then) {
    chain_step *step = new_step(self);
    dnnl_primitive_attr_t attributes = fuse(step, then);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_binary_primitive_desc_create(&desc, onednn_engine(), op, arg(step, DNNL_ARG_SRC_0, a),
                                      arg(step, DNNL_ARG_SRC_1, b), arg(step, DNNL_ARG_DST, dst),
                                      attributes);
    dnnl_primitive_attr_destroy(attributes);
    finish(self, desc);
}

void chain_reorder(chain *self, buffer dst, buffer src) {
    chain_step *step = new_step(self);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_reorder_primitive_desc_create(&desc, arg(step, DNNL_ARG_FROM, src), onednn_engine(),
                                       arg(step, DNNL_ARG_TO, dst), onednn_engine(), NULL);
    finish(self, desc);
}

void chain_reduce(chain *self, buffer dst, buffer src, dnnl_alg_kind_t op) {
    chain_step *step = new_step(self);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_reduction_primitive_desc_create(&desc, onednn_engine(), op, arg(step, DNNL_ARG_SRC, src),
                                         arg(step, DNNL_ARG_DST, dst), 0, 0, NULL);
    finish(self, desc);
}

void chain_concat_channels(chain *self, buffer dst, const buffer *parts, int count) {
    chain_step *step = new_step(self);
    const_dnnl_memory_desc_t sources[MAX_ARGS];
    for (int i = 0; i < count; i++) sources[i] = arg(step, DNNL_ARG_MULTIPLE_SRC + i, parts[i]);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_concat_primitive_desc_create(&desc, onednn_engine(), arg(step, DNNL_ARG_DST, dst), count,
                                      1, sources, NULL);
    bool had_reference = self->has_reference;
    finish(self, desc);
    self->has_reference = had_reference; /* the "ref" concat is a list of tuned reorders */
}

static void vector_arg(chain_step *step, int name, int64_t length, void *data) {
    dnnl_memory_desc_t desc = NULL;
    ONEDNN_REQUIRE(
        dnnl_memory_desc_create_with_tag(&desc, 1, (dnnl_dims_t){length}, dnnl_f32, dnnl_a));
    bind_memory(step, name, desc, data);
}

void chain_normalize(chain *self, buffer dst, buffer src, buffer scale, buffer bias, float *unit) {
    int64_t channels = src.tensor.dims[1];
    chain_step *step = new_step(self);
    vector_arg(step, DNNL_ARG_MEAN, channels, unit);
    vector_arg(step, DNNL_ARG_VARIANCE, channels, unit + channels);
    vector_arg(step, DNNL_ARG_SCALE, channels, scale.data);
    vector_arg(step, DNNL_ARG_SHIFT, channels, bias.data);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_batch_normalization_forward_primitive_desc_create(
        &desc, onednn_engine(), dnnl_forward_inference, arg(step, DNNL_ARG_SRC, src),
        arg(step, DNNL_ARG_DST, dst), 0,
        dnnl_use_global_stats | dnnl_use_scale | dnnl_use_shift | dnnl_fuse_norm_relu, NULL);
    finish(self, desc);
}

void chain_run(const chain *self, dnnl_stream_t stream) {
    for (const chain_step *next = self->steps; next < self->steps + self->count; next++)
        ONEDNN_REQUIRE(
            dnnl_primitive_execute(next->primitive, stream, next->arg_count, next->args));
    ONEDNN_REQUIRE(dnnl_stream_wait(stream));
}

void chain_destroy(chain *self) {
    for (chain_step *next = self->steps; next < self->steps + self->count; next++) {
        dnnl_primitive_destroy(next->primitive);
        for (int i = 0; i < next->arg_count; i++) dnnl_memory_destroy(next->args[i].memory);
    }
    free(self->steps);
}
