#include "tests/support/scenario.h"

#include <stdlib.h>

scenario *scenario_create(uint64_t seed) {
    scenario *s = ref_allocate(1, sizeof *s);
    s->seed = seed;
    s->random.state = seed;
    return s;
}

void scenario_truncate(scenario *s, int count) {
    while (s->count > count) ref_array_destroy(&s->values[--s->count]);
}

void scenario_destroy(scenario *s) {
    scenario_truncate(s, 0);
    free(s);
}

void scenario_reevaluate(scenario *s) {
    for (int i = 0; i < s->count; i++) {
        if (s->nodes[i].op == REF_INPUT) continue;
        ref_array_destroy(&s->values[i]);
        s->values[i] = ref_evaluate(&s->nodes[i], s->values);
    }
}

int add_node(scenario *s, ref_node node) {
    if (s->count == MAX_NODES) abort();
    s->nodes[s->count] = node;
    s->values[s->count] = ref_evaluate(&node, s->values);
    return s->count++;
}

int add_input(scenario *s, tp_tensor tensor, data_kind kind) {
    int input = add_node(s, (ref_node){.op = REF_INPUT, .tensor = tensor});
    fill_data(&s->random, &s->values[input], kind);
    return input;
}

int add_any_input(scenario *s, tp_tensor tensor) {
    return add_input(s, tensor, draw_data_kind(&s->random));
}

int add_literal(scenario *s, tp_tensor tensor, const double *values, int64_t count) {
    int input = add_node(s, (ref_node){.op = REF_INPUT, .tensor = tensor});
    fill_cycle(&s->values[input], values, count);
    return input;
}

int add_pool(scenario *s, int src, tp_pooling pooling) {
    return add_node(s, (ref_node){REF_POOL, {src}, .pooling = pooling});
}

int add_pool_with_indices(scenario *s, int src, tp_pooling pooling, tp_index_format format) {
    ref_node node = {REF_POOL_WITH_INDICES, {src}, .pooling = pooling, .format = format};
    int pool = add_node(s, node);
    node.op = REF_INDICES;
    add_node(s, node);
    return pool;
}

int add_eltwise(scenario *s, int src, tp_eltwise_op op, float alpha, float beta) {
    return add_node(s, (ref_node){REF_ELTWISE, {src}, .eltwise = op, .alpha = alpha, .beta = beta});
}

int add_binary(scenario *s, int a, int b, tp_binary_op op) {
    return add_node(s, (ref_node){REF_BINARY, {a, b}, .binary = op});
}

int add_convert(scenario *s, int src, tp_type type, tp_overflow overflow) {
    return add_node(s, (ref_node){REF_CONVERT, {src}, .tensor.type = type, .overflow = overflow});
}

int add_concat(scenario *s, int a, int b, int c, int axis) {
    return add_node(s, (ref_node){REF_CONCAT, {a, b, c}, .axis = axis});
}

int add_slice(scenario *s, int src, int axis, int64_t begin, int64_t end) {
    return add_node(s, (ref_node){REF_SLICE, {src}, .axis = axis, .begin = begin, .end = end});
}

int add_backward(scenario *s, int grad, int indices, tp_index_format format, tp_tensor src,
                 tp_pooling pooling) {
    return add_node(s, (ref_node){REF_BACKWARD, {grad, indices}, src, pooling, .format = format});
}

int add_unpool(scenario *s, int values, int indices, tp_index_format format, tp_tensor dst,
               tp_pooling pooling) {
    return add_node(s, (ref_node){REF_UNPOOL, {values, indices}, dst, pooling, .format = format});
}

int add_output(scenario *s, int value) {
    return add_node(s, (ref_node){REF_OUTPUT, .operands = {value}});
}
