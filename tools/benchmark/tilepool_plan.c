#include "tools/benchmark/tilepool_plan.h"

#include <stdio.h>

typedef struct {
    runner base;
    tp_plan *plan;
    tp_binding bindings[MAX_INPUTS + MAX_OUTPUTS];
    size_t binding_count;
} tilepool_runner;

void tilepool_require(tp_status status) {
    if (status != TP_OK) errx(EXIT_FAILURE, "tilepool: %s", tp_last_error());
}

static void bind_buffers(tilepool_runner *self, const tp_value *values, const buffer *memory,
                         int count) {
    for (int i = 0; i < count; i++)
        self->bindings[self->binding_count++] =
            (tp_binding){.value = values[i], .data = memory[i].data, .bytes = memory[i].bytes};
}

/* As in oneDNN, the chain runs in f32 and rounds once, at the output. */
static tp_value add_forward(tp_graph *graph, const problem *job, const tp_value *inputs) {
    tp_pooling pooling = job->pooling;
    if (job->post_op_count) pooling.type = TP_F32;
    tp_value value = tp_pool(graph, *inputs++, &pooling);
    for (int i = 0; i < job->post_op_count; i++) {
        const post_op *op = &job->post_ops[i];
        value = op->kind == ELTWISE ? tp_eltwise(graph, value, op->eltwise, op->alpha, op->beta)
                                    : tp_binary(graph, value, *inputs++, op->binary);
    }
    return value;
}

runner *tilepool_open(const tilepool_setup *setup, const problem *job, const operands *data) {
    model source = {0};
    tilepool_require(tp_graph_create(&source.graph));
    tp_graph *graph = source.graph;
    tp_value *in = source.inputs, *out = source.outputs;
    for (int i = 0; i < data->input_count; i++) in[i] = tp_input(graph, &data->inputs[i].tensor);

    if (job->direction == FORWARD)
        out[0] = add_forward(graph, job, in);
    else if (job->direction == TRAINING)
        out[0] = tp_pool_with_indices(graph, in[0], &job->pooling, TP_INDEX_WINDOW, &out[1]);
    else
        out[0] = tp_pool_backward(graph, in[0], in[1], TP_INDEX_WINDOW, &job->src, &job->pooling);

    for (int i = 0; i < data->output_count; i++)
        out[i] = tp_output(graph, out[i], &data->outputs[i].tensor);
    return tilepool_compile(setup, &source, data);
}

static void explain(const tp_plan *plan) {
    size_t length = 0;
    tilepool_require(tp_plan_explain(plan, TP_EXPLAIN_TEXT, NULL, 0, &length));
    char *text = allocate(length + 1, 1);
    tilepool_require(tp_plan_explain(plan, TP_EXPLAIN_TEXT, text, length + 1, NULL));
    fputs(text, stderr);
    free(text);
}

static void run(runner *base) {
    tilepool_runner *self = (tilepool_runner *)base;
    tilepool_require(tp_run(self->plan, self->bindings, self->binding_count));
}

static void destroy(runner *base) {
    tp_plan_destroy(((tilepool_runner *)base)->plan);
    free(base);
}

runner *tilepool_compile(const tilepool_setup *setup, const model *source, const operands *data) {
    tilepool_runner *self = allocate(1, sizeof *self);
    self->base = (runner){.run = run, .destroy = destroy};
    bind_buffers(self, source->inputs, data->inputs, data->input_count);
    bind_buffers(self, source->outputs, data->outputs, data->output_count);
    tp_status status = tp_compile(setup->device, source->graph, &setup->options, &self->plan);
    tp_graph_destroy(source->graph);
    if (status == TP_UNSUPPORTED) {
        free(self);
        return NULL;
    }
    tilepool_require(status);
    if (setup->explain) explain(self->plan);
    return &self->base;
}
