#include "tools/benchmark/problem.h"

#include <string.h>

int64_t window_span(const tp_pooling *pooling, int axis) {
    return (pooling->kernel[axis] - 1) * pooling->dilation[axis] + 1;
}

int64_t problem_taps(const problem *self) {
    int64_t taps = 1;
    for (int axis = 0; axis < self->src.rank - 2; axis++) taps *= self->pooling.kernel[axis];
    return taps;
}

tp_tensor problem_result(const problem *self) {
    const tp_pooling *pooling = &self->pooling;
    tp_tensor result = self->src;
    for (int axis = 0; axis < result.rank - 2; axis++) {
        int64_t *size = &result.dims[axis + 2];
        int64_t padded = *size + pooling->pad_begin[axis] + pooling->pad_end[axis];
        *size = (padded - window_span(pooling, axis)) / pooling->stride[axis] + 1;
    }
    return result;
}

int64_t flat_index(const problem *self, size_t element, int64_t tap) {
    const tp_pooling *pooling = &self->pooling;
    const tp_tensor result = problem_result(self);
    int64_t pixel = (int64_t)element / channel_block(&result), place = 0, step = 1;
    for (int axis = result.rank - 3; axis >= 0; axis--) {
        const int64_t origin = pixel % result.dims[axis + 2] * pooling->stride[axis];
        const int64_t offset = tap % pooling->kernel[axis] * pooling->dilation[axis];
        place += (origin + offset - pooling->pad_begin[axis]) * step;
        pixel /= result.dims[axis + 2], tap /= pooling->kernel[axis];
        step *= self->src.dims[axis + 2];
    }
    return place;
}

static void add_input(operands *self, const tp_tensor *tensor) {
    buffer *input = &self->inputs[self->input_count++];
    *input = buffer_create(tensor);
    buffer_fill_random(input, (uint64_t)self->input_count);
}

static void add_post_op_input(operands *self, tp_tensor result, const post_op *op) {
    if (op->kind == ELTWISE) return;
    result.type = TP_F32;
    if (op->kind == BINARY_PER_CHANNEL) {
        result.layout = TP_NCSP;
        for (int axis = 0; axis < result.rank; axis++)
            if (axis != 1) result.dims[axis] = 1;
    }
    add_input(self, &result);
}

operands operands_create(const problem *job) {
    tp_tensor result = problem_result(job);
    tp_tensor indices = result;
    indices.type = problem_taps(job) <= UINT8_MAX ? TP_U8 : TP_S32;
    bool backward = job->direction == BACKWARD;

    operands self = {0};
    add_input(&self, backward ? &result : &job->src);
    for (int i = 0; i < job->post_op_count; i++)
        add_post_op_input(&self, result, &job->post_ops[i]);
    if (backward && job->pooling.kind == TP_POOL_MAX)
        self.inputs[self.input_count++] = buffer_create(&indices);
    self.outputs[self.output_count++] = buffer_create(backward ? &job->src : &result);
    if (job->direction == TRAINING) self.outputs[self.output_count++] = buffer_create(&indices);
    return self;
}

void operands_destroy(operands *self) {
    for (int i = 0; i < self->input_count; i++) free(self->inputs[i].data);
    for (int i = 0; i < self->output_count; i++) free(self->outputs[i].data);
}

void runner_compute(runner *self, operands *data) {
    for (int i = 0; i < data->output_count; i++) /* all ones is a NaN, which agrees with nothing */
        memset(data->outputs[i].data, 0xFF, data->outputs[i].bytes);
    if (self->wake) self->wake(self);
    self->run(self);
    if (self->collect) self->collect(self);
}
