#include "tools/benchmark/onednn_runner.h"

#include "tools/benchmark/onednn_desc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPERANDS = MAX_INPUTS + MAX_OUTPUTS };

typedef enum { AT_OPEN, AT_RUN, AT_COLLECT } phase;

typedef struct {
    phase when;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t args[MAX_OPERANDS];
    int arg_count;
} step;

typedef struct {
    runner base;
    dnnl_stream_t stream;
    tp_layout layout; /* of the pooling primitive */
    step steps[MAX_OPERANDS + 1];
    dnnl_memory_t memories[2 * MAX_OPERANDS];
    int step_count, memory_count;
} onednn_runner;

void onednn_cap_isa(tp_isa isa) {
    if (isa == TP_ISA_PORTABLE || isa == TP_ISA_SSE42) /* oneDNN goes no lower */
        ONEDNN_REQUIRE(dnnl_set_max_cpu_isa(dnnl_cpu_isa_sse41));
    if (isa == TP_ISA_AVX2) ONEDNN_REQUIRE(dnnl_set_max_cpu_isa(dnnl_cpu_isa_avx2));
}

static dnnl_memory_t add_memory(onednn_runner *self, const tp_tensor *tensor, void *data) {
    dnnl_memory_desc_t desc = onednn_memory_desc(tensor);
    dnnl_memory_t *memory = &self->memories[self->memory_count++];
    ONEDNN_REQUIRE(dnnl_memory_create(memory, desc, onednn_engine(), data));
    dnnl_memory_desc_destroy(desc);
    return *memory;
}

static step *add_step(onednn_runner *self, step draft, dnnl_primitive_desc_t desc) {
    step *added = &self->steps[self->step_count++];
    *added = draft;
    ONEDNN_REQUIRE(dnnl_primitive_create(&added->primitive, desc));
    return added;
}

static void add_arg(step *to, int name, dnnl_memory_t memory) {
    to->args[to->arg_count++] = (dnnl_exec_arg_t){name, memory};
}

static void add_reorder(onednn_runner *self, phase when, dnnl_memory_t from, dnnl_memory_t to) {
    dnnl_primitive_desc_t desc = NULL;
    ONEDNN_REQUIRE(dnnl_reorder_primitive_desc_create(&desc, onednn_desc_of(from), onednn_engine(),
                                                      onednn_desc_of(to), onednn_engine(), NULL));
    step *reorder = add_step(self, (step){.when = when}, desc);
    add_arg(reorder, DNNL_ARG_FROM, from);
    add_arg(reorder, DNNL_ARG_TO, to);
    dnnl_primitive_desc_destroy(desc);
}

/* What the pooling primitive uses for `given`: itself, or a twin in the primitive's layout. */
static dnnl_memory_t stage(onednn_runner *self, const buffer *given) {
    tp_tensor tensor = given->tensor;
    if (tensor.layout == self->layout) return add_memory(self, &tensor, given->data);
    tensor.layout = self->layout;
    return add_memory(self, &tensor, DNNL_MEMORY_ALLOCATE); // NOLINT(performance-no-int-to-ptr)
}

static dnnl_memory_t stage_input(onednn_runner *self, const buffer *given, phase when) {
    dnnl_memory_t staged = stage(self, given);
    if (given->tensor.layout != self->layout)
        add_reorder(self, when, add_memory(self, &given->tensor, given->data), staged);
    return staged;
}

static dnnl_memory_t stage_output(onednn_runner *self, const buffer *given, phase when) {
    dnnl_memory_t staged = stage(self, given);
    if (given->tensor.layout != self->layout)
        add_reorder(self, when, staged, add_memory(self, &given->tensor, given->data));
    return staged;
}

static void add_workspace(step *pool, dnnl_primitive_desc_t desc, dnnl_memory_t indices) {
    onednn_require_indices(desc, onednn_desc_of(indices));
    add_arg(pool, DNNL_ARG_WORKSPACE, indices);
}

static void add_post_op_args(onednn_runner *self, step *pool, const problem *job,
                             const buffer *operand, phase when) {
    for (int i = 0; i < job->post_op_count; i++) {
        if (job->post_ops[i].kind == ELTWISE) continue;
        dnnl_memory_t memory = job->post_ops[i].kind == BINARY_FULL
                                   ? stage_input(self, operand, when)
                                   : add_memory(self, &operand->tensor, operand->data);
        add_arg(pool, DNNL_ARG_ATTR_MULTIPLE_POST_OP(i) | DNNL_ARG_SRC_1, memory);
        operand++;
    }
}

static void add_steps(onednn_runner *self, dnnl_primitive_desc_t desc, const problem *job,
                      const operands *data, bool time_reorders) {
    bool backward = job->direction == BACKWARD;
    phase before = time_reorders ? AT_RUN : AT_OPEN;
    phase after = time_reorders ? AT_RUN : AT_COLLECT;
    step pool = {.when = AT_RUN};
    add_arg(&pool, backward ? DNNL_ARG_DIFF_DST : DNNL_ARG_SRC,
            stage_input(self, &data->inputs[0], before));
    add_post_op_args(self, &pool, job, &data->inputs[1], before);
    if (backward && job->pooling.kind == TP_POOL_MAX)
        add_workspace(&pool, desc, stage_input(self, &data->inputs[1], AT_OPEN));

    step *added = add_step(self, pool, desc);
    add_arg(added, backward ? DNNL_ARG_DIFF_SRC : DNNL_ARG_DST,
            stage_output(self, &data->outputs[0], after));
    if (job->direction == TRAINING)
        add_workspace(added, desc, stage_output(self, &data->outputs[1], AT_COLLECT));
}

static void execute(const onednn_runner *self, phase when) {
    for (const step *next = self->steps; next < self->steps + self->step_count; next++)
        if (next->when == when)
            ONEDNN_REQUIRE(
                dnnl_primitive_execute(next->primitive, self->stream, next->arg_count, next->args));
    ONEDNN_REQUIRE(dnnl_stream_wait(self->stream));
}

static void run(runner *base) { execute((onednn_runner *)base, AT_RUN); }

static void collect(runner *base) { execute((onednn_runner *)base, AT_COLLECT); }

static void destroy(runner *base) {
    onednn_runner *self = (onednn_runner *)base;
    for (int i = 0; i < self->step_count; i++) dnnl_primitive_destroy(self->steps[i].primitive);
    for (int i = 0; i < self->memory_count; i++) dnnl_memory_destroy(self->memories[i]);
    dnnl_stream_destroy(self->stream);
    free(self);
}

static runner *open_in(tp_layout layout, const problem *job, const operands *data,
                       bool time_reorders) {
    dnnl_primitive_desc_t desc = onednn_pooling_desc(onednn_engine(), job, data, layout);
    if (!desc) return NULL;
    const char *kernel = onednn_kernel(desc);
    bool is_jit = strncmp(kernel, "jit", strlen("jit")) == 0;
    bool is_direct = layout == job->src.layout;
    onednn_runner *self = NULL;
    if (is_jit || is_direct) {
        self = allocate(1, sizeof *self);
        self->base = (runner){run, collect, destroy, .is_fallback = !is_jit};
        self->layout = layout;
        snprintf(self->base.kernel, sizeof self->base.kernel, "%s",
                 is_direct ? kernel : tp_layout_name(layout));
        ONEDNN_REQUIRE(
            dnnl_stream_create(&self->stream, onednn_engine(), dnnl_stream_default_flags));
        add_steps(self, desc, job, data, time_reorders);
        execute(self, AT_OPEN);
    }
    dnnl_primitive_desc_destroy(desc);
    return (runner *)self;
}

runner *onednn_open(const problem *job, const operands *data) {
    return open_in(job->src.layout, job, data, true);
}

runner *onednn_open_routed(const problem *job, const operands *data, tp_layout layout) {
    return layout == job->src.layout ? NULL : open_in(layout, job, data, true);
}

runner *onednn_open_bare(const problem *job, const operands *data, tp_layout layout) {
    return layout == job->src.layout ? NULL : open_in(layout, job, data, false);
}
