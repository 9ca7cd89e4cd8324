#include "tools/benchmark/onednn.h"

#include <dnnl_debug.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_ARGS = 8 };

struct chain_step {
    phase when;
    dnnl_primitive_t primitive;
    dnnl_primitive_attr_t attributes;
    dnnl_exec_arg_t args[MAX_ARGS];
    int arg_count;
};

#define REQUIRE(call) require(call, #call)
static void require(dnnl_status_t status, const char *call) {
    if (status != dnnl_success) errx(EXIT_FAILURE, "%s: %s", call, dnnl_status2str(status));
}

static dnnl_engine_t engine(void) {
    static dnnl_engine_t cpu;
    if (!cpu) REQUIRE(dnnl_engine_create(&cpu, dnnl_cpu, 0));
    return cpu;
}

static void execute(const chain *self, phase when) {
    for (const chain_step *next = self->steps; next < self->steps + self->count; next++)
        if (next->when == when)
            REQUIRE(
                dnnl_primitive_execute(next->primitive, self->stream, next->arg_count, next->args));
    REQUIRE(dnnl_stream_wait(self->stream));
}

static void wake(runner *base) { execute((chain *)base, AT_WAKE); }
static void run(runner *base) { execute((chain *)base, AT_RUN); }
static void collect(runner *base) { execute((chain *)base, AT_COLLECT); }

static void destroy(runner *base) {
    chain *self = (chain *)base;
    for (chain_step *next = self->steps; next < self->steps + self->count; next++) {
        dnnl_primitive_destroy(next->primitive);
        dnnl_primitive_attr_destroy(next->attributes);
        for (int i = 0; i < next->arg_count; i++) dnnl_memory_destroy(next->args[i].memory);
    }
    dnnl_stream_destroy(self->stream);
    free(self->steps);
    free(self);
}

chain *chain_create(tp_layout layout) {
    chain *self = allocate(1, sizeof *self);
    *self = (chain){{run, destroy, wake, .collect = collect}, .layout = layout};
    REQUIRE(dnnl_stream_create(&self->stream, engine(), dnnl_stream_default_flags));
    return self;
}

runner *chain_finish(chain *self) {
    if (!self->is_refused) return &self->base;
    destroy(&self->base);
    return NULL;
}

/* ---- Buffers ---- */

/* Only the pages that a chain touches cost anything. */
static const size_t scratch_bytes = (size_t)1 << 34;

static char *shared_scratch(void) {
    static char *memory;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    if (!memory) memory = mmap(NULL, scratch_bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) err(EXIT_FAILURE, "no room for oneDNN's intermediate tensors");
    return memory;
}

buffer chain_scratch(chain *self, tp_tensor tensor) {
    tensor.layout = self->layout;
    buffer room = {tensor, shared_scratch() + self->scratch_used, tp_tensor_bytes(&tensor)};
    self->scratch_used += (room.bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (self->scratch_used > scratch_bytes) errx(EXIT_FAILURE, "a oneDNN chain outgrew its room");
    return room;
}

bool chain_owns(buffer value) {
    return (uintptr_t)value.data - (uintptr_t)shared_scratch() < scratch_bytes;
}

/* The plain layouts are one and the same for a single channel or pixel. */
buffer chain_staged(chain *self, buffer given) {
    bool are_plain = given.tensor.layout <= TP_NSPC && self->layout <= TP_NSPC;
    if (are_plain && (given.tensor.dims[1] == 1 || pixels_of(&given.tensor) == 1))
        given.tensor.layout = self->layout;
    return given.tensor.layout == self->layout ? given : chain_scratch(self, given.tensor);
}

buffer chain_input(chain *self, int index) {
    buffer staged = chain_staged(self, self->given.inputs[index]);
    if (chain_owns(staged)) chain_reorder(self, staged, self->given.inputs[index], AT_RUN);
    return staged;
}

buffer chain_output(chain *self, int index) {
    return self->staged[index] = chain_staged(self, self->given.outputs[index]);
}

void chain_store_outputs(chain *self) {
    for (int i = 0; i < self->given.output_count; i++)
        if (chain_owns(self->staged[i]))
            chain_reorder(self, self->given.outputs[i], self->staged[i], AT_RUN);
    self->scratch_used = 0;
}

/* ---- Primitives ---- */

static chain_step *new_step(chain *self) {
    chain_step *grown = reallocarray(self->steps, self->count + 1, sizeof(chain_step));
    if (!grown) errx(EXIT_FAILURE, "out of memory");
    self->steps = grown;
    grown[self->count] = (chain_step){.when = AT_RUN};
    return &grown[self->count++];
}

/* Binds a buffer to the step, and returns a descriptor that lives as long as the step. */
static const_dnnl_memory_desc_t arg(chain_step *step, int name, buffer value) {
    static const dnnl_data_type_t types[] = {
        [TP_F32] = dnnl_f32,         [TP_BF16] = dnnl_bf16,       [TP_F16] = dnnl_f16,
        [TP_F8_E4M3] = dnnl_f8_e4m3, [TP_F8_E5M2] = dnnl_f8_e5m2, [TP_S32] = dnnl_s32,
        [TP_S8] = dnnl_s8,           [TP_U8] = dnnl_u8,
    };
    static const dnnl_format_tag_t tags[][TP_MAX_SPATIAL] = {
        [TP_NCSP] = {dnnl_ncw, dnnl_nchw, dnnl_ncdhw},
        [TP_NSPC] = {dnnl_nwc, dnnl_nhwc, dnnl_ndhwc},
        [TP_BLOCKED8] = {dnnl_nCw8c, dnnl_nChw8c, dnnl_nCdhw8c},
        [TP_BLOCKED16] = {dnnl_nCw16c, dnnl_nChw16c, dnnl_nCdhw16c},
    };
    const tp_tensor *tensor = &value.tensor;
    dnnl_dims_t dims = {0};
    memcpy(dims, tensor->dims, sizeof tensor->dims);
    dnnl_format_tag_t tag = tensor->rank < 3 ? dnnl_a : tags[tensor->layout][tensor->rank - 3];
    dnnl_memory_desc_t desc = NULL;
    REQUIRE(dnnl_memory_desc_create_with_tag(&desc, tensor->rank, dims, types[tensor->type], tag));
    dnnl_memory_t memory = NULL;
    REQUIRE(dnnl_memory_create(&memory, desc, engine(), value.data));
    dnnl_memory_desc_destroy(desc);
    step->args[step->arg_count++] = (dnnl_exec_arg_t){name, memory};
    const_dnnl_memory_desc_t kept = NULL;
    REQUIRE(dnnl_memory_get_memory_desc(memory, &kept));
    return kept;
}

static dnnl_primitive_attr_t fuse(chain_step *step, const fused_op *then) {
    dnnl_post_ops_t ops = NULL;
    REQUIRE(dnnl_post_ops_create(&ops));
    for (int i = 0; then && then[i].op; i++) {
        int name = DNNL_ARG_ATTR_MULTIPLE_POST_OP(i) | DNNL_ARG_SRC_1;
        fused_op next = then[i];
        REQUIRE(next.operand
                    ? dnnl_post_ops_append_binary(ops, next.op, arg(step, name, *next.operand))
                    : dnnl_post_ops_append_eltwise(ops, next.op, next.alpha, next.beta));
    }
    REQUIRE(dnnl_primitive_attr_create(&step->attributes));
    REQUIRE(dnnl_primitive_attr_set_post_ops(step->attributes, ops));
    dnnl_post_ops_destroy(ops);
    return step->attributes;
}

static const char *kernel_of(const_dnnl_primitive_desc_t desc) {
    const char *kernel = NULL;
    REQUIRE(dnnl_primitive_desc_query(desc, dnnl_query_impl_info_str, 0, (void *)&kernel));
    return kernel;
}

/* Gives the last step the primitive of `desc`, which is NULL if oneDNN has none. */
static void set_primitive(chain *self, dnnl_primitive_desc_t desc) {
    self->is_refused |= !desc;
    if (!desc) return;
    self->has_reference |= strncmp(kernel_of(desc), "ref", strlen("ref")) == 0;
    REQUIRE(dnnl_primitive_create(&self->steps[self->count - 1].primitive, desc));
    dnnl_primitive_desc_destroy(desc);
}

void chain_pool(chain *self, direction way, buffer dst, buffer src, const buffer *indices,
                const tp_pooling *window, const fused_op *then) {
    static const dnnl_alg_kind_t algorithms[] = {
        [TP_POOL_MAX] = dnnl_pooling_max,
        [TP_POOL_AVG_INCLUDE_PAD] = dnnl_pooling_avg_include_padding,
        [TP_POOL_AVG_EXCLUDE_PAD] = dnnl_pooling_avg_exclude_padding,
    };
    dnnl_dims_t stride = {0}, kernel = {0}, gaps = {0}, begin = {0}, end = {0};
    for (int axis = 0; axis < src.tensor.rank - 2; axis++) {
        stride[axis] = window->stride[axis];
        kernel[axis] = window->kernel[axis];
        gaps[axis] = window->dilation[axis] - 1;
        begin[axis] = window->pad_begin[axis];
        end[axis] = window->pad_end[axis];
    }
    dnnl_alg_kind_t op = algorithms[window->kind];
    chain_step *step = new_step(self);
    const bool is_backward = way == BACKWARD;
    const_dnnl_memory_desc_t large =
        is_backward ? arg(step, DNNL_ARG_DIFF_SRC, dst) : arg(step, DNNL_ARG_SRC, src);
    const_dnnl_memory_desc_t small =
        is_backward ? arg(step, DNNL_ARG_DIFF_DST, src) : arg(step, DNNL_ARG_DST, dst);
    dnnl_prop_kind_t use = way == FORWARD ? dnnl_forward_inference : dnnl_forward_training;
    dnnl_primitive_desc_t desc = NULL;
    dnnl_pooling_forward_primitive_desc_create(&desc, engine(), use, op, large, small, stride,
                                               kernel, gaps, begin, end, fuse(step, then));
    if (desc && is_backward) {
        dnnl_primitive_desc_t forward = desc;
        desc = NULL;
        dnnl_pooling_backward_primitive_desc_create(&desc, engine(), op, large, small, stride,
                                                    kernel, gaps, begin, end, forward, NULL);
        dnnl_primitive_desc_destroy(forward);
    }
    /* oneDNN calls its workspace opaque, so its layout is checked. */
    if (desc && indices &&
        !dnnl_memory_desc_equal(dnnl_primitive_desc_query_md(desc, dnnl_query_workspace_md, 0),
                                arg(step, DNNL_ARG_WORKSPACE, *indices)))
        errx(EXIT_FAILURE, "oneDNN's workspace is not a tensor of window indices");
    snprintf(self->base.kernel, sizeof self->base.kernel, "%s", desc ? kernel_of(desc) : "");
    self->base.is_fallback = strncmp(self->base.kernel, "jit", strlen("jit")) != 0;
    /* oneDNN 3.13's JIT kernel for NCSP misreads a full-size operand. */
    for (; then && then->op && !self->base.is_fallback && self->layout == TP_NCSP; then++)
        self->is_refused |= then->operand && !memcmp(then->operand->tensor.dims, dst.tensor.dims,
                                                     sizeof dst.tensor.dims);
    set_primitive(self, desc);
}

void chain_relu_backward(chain *self, buffer dst, buffer grad, buffer result) {
    const dnnl_alg_kind_t op = dnnl_eltwise_relu_use_dst_for_bwd;
    chain_step *step = new_step(self);
    const_dnnl_memory_desc_t all = arg(step, DNNL_ARG_DST, result);
    arg(step, DNNL_ARG_DIFF_DST, grad);
    arg(step, DNNL_ARG_DIFF_SRC, dst);
    dnnl_primitive_desc_t forward = NULL;
    REQUIRE(dnnl_eltwise_forward_primitive_desc_create(&forward, engine(), dnnl_forward_training,
                                                       op, all, all, 0, 0, NULL));
    dnnl_primitive_desc_t desc = NULL;
    dnnl_eltwise_backward_primitive_desc_create(&desc, engine(), op, all, all, all, 0, 0, forward,
                                                NULL);
    dnnl_primitive_desc_destroy(forward);
    set_primitive(self, desc);
}

void chain_binary(chain *self, buffer dst, buffer a, dnnl_alg_kind_t op, buffer b,
                  const fused_op *then) {
    chain_step *step = new_step(self);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_binary_primitive_desc_create(&desc, engine(), op, arg(step, DNNL_ARG_SRC_0, a),
                                      arg(step, DNNL_ARG_SRC_1, b), arg(step, DNNL_ARG_DST, dst),
                                      fuse(step, then));
    set_primitive(self, desc);
}

void chain_reorder(chain *self, buffer dst, buffer src, phase when) {
    chain_step *step = new_step(self);
    step->when = when;
    dnnl_primitive_desc_t desc = NULL;
    dnnl_reorder_primitive_desc_create(&desc, arg(step, DNNL_ARG_FROM, src), engine(),
                                       arg(step, DNNL_ARG_TO, dst), engine(), NULL);
    set_primitive(self, desc);
}

void chain_reduce(chain *self, buffer dst, buffer src, dnnl_alg_kind_t op) {
    chain_step *step = new_step(self);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_reduction_primitive_desc_create(&desc, engine(), op, arg(step, DNNL_ARG_SRC, src),
                                         arg(step, DNNL_ARG_DST, dst), 0, 0, NULL);
    set_primitive(self, desc);
}

void chain_concat_channels(chain *self, buffer dst, const buffer *parts, int count) {
    chain_step *step = new_step(self);
    const_dnnl_memory_desc_t sources[MAX_ARGS];
    for (int i = 0; i < count; i++) sources[i] = arg(step, DNNL_ARG_MULTIPLE_SRC + i, parts[i]);
    dnnl_primitive_desc_t desc = NULL;
    dnnl_concat_primitive_desc_create(&desc, engine(), arg(step, DNNL_ARG_DST, dst), count, 1,
                                      sources, NULL);
    bool had_reference = self->has_reference;
    set_primitive(self, desc);
    self->has_reference = had_reference; /* the "ref" concat is a list of tuned reorders */
}

void chain_normalize(chain *self, buffer dst, buffer src, buffer scale, buffer bias, float *unit) {
    tp_tensor vector = {TP_F32, .rank = 1, .dims = {src.tensor.dims[1]}};
    chain_step *step = new_step(self);
    arg(step, DNNL_ARG_MEAN, (buffer){vector, .data = unit});
    arg(step, DNNL_ARG_VARIANCE, (buffer){vector, .data = unit + vector.dims[0]});
    arg(step, DNNL_ARG_SCALE, (buffer){vector, .data = scale.data});
    arg(step, DNNL_ARG_SHIFT, (buffer){vector, .data = bias.data});
    dnnl_primitive_desc_t desc = NULL;
    dnnl_batch_normalization_forward_primitive_desc_create(
        &desc, engine(), dnnl_forward_inference, arg(step, DNNL_ARG_SRC, src),
        arg(step, DNNL_ARG_DST, dst), 0,
        dnnl_use_global_stats | dnnl_use_scale | dnnl_use_shift | dnnl_fuse_norm_relu, NULL);
    set_primitive(self, desc);
}

/* ---- A layer ---- */

runner *onednn_open(const problem *job, const operands *data, tp_layout layout) {
    chain *self = chain_create(layout);
    self->given = *data;
    buffer inputs[MAX_INPUTS] = {chain_input(self, 0)};
    fused_op then[MAX_POST_OPS + 1] = {0};
    for (int i = 0, next = 1; i < job->post_op_count; i++) {
        const post_op *op = &job->post_ops[i];
        then[i] = (fused_op){(dnnl_alg_kind_t)op->algorithm, NULL, op->alpha, op->beta};
        if (op->kind == ELTWISE) continue;
        inputs[next] = op->kind == BINARY_FULL ? chain_input(self, next) : data->inputs[next];
        then[i].operand = &inputs[next++];
    }

    /* A network keeps its indices to itself, in any layout, so their reorders are not timed. */
    bool is_backward = job->direction == BACKWARD;
    bool has_indices = job->direction != FORWARD && job->pooling.kind == TP_POOL_MAX;
    buffer indices = {0}, given = is_backward ? data->inputs[1] : data->outputs[1];
    if (has_indices) indices = chain_staged(self, given);
    if (has_indices && chain_owns(indices))
        chain_reorder(self, is_backward ? indices : given, is_backward ? given : indices,
                      is_backward ? AT_WAKE : AT_COLLECT);

    chain_pool(self, job->direction, chain_output(self, 0), inputs[0],
               has_indices ? &indices : NULL, &job->pooling, then);
    chain_store_outputs(self);
    return chain_finish(self);
}
