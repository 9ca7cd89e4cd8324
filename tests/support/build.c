#include "tests/support/suite.h"
#include "tests/support/trial.h"

static tp_value operand(const ref_node *node, const tp_value *values, int which) {
    return node->operands[which] == REF_NONE ? (tp_value){0} : values[node->operands[which]];
}

/* `self` is the node's own entry in `values`. */
static tp_value build_node(tp_graph *graph, const ref_node *node, const tp_value *values,
                           tp_value *self) {
    tp_value a = operand(node, values, 0);
    tp_value b = operand(node, values, 1);
    tp_value c = operand(node, values, 2);
    const tp_pooling *pooling = &node->pooling;
    switch (node->op) {
    case REF_INPUT: return tp_input(graph, &node->tensor);
    case REF_POOL: return tp_pool(graph, a, pooling);
    case REF_POOL_WITH_INDICES:
        return tp_pool_with_indices(graph, a, pooling, node->format, self + 1);
    case REF_INDICES: return *self;
    case REF_BACKWARD: return tp_pool_backward(graph, a, b, node->format, &node->tensor, pooling);
    case REF_UNPOOL:
        return tp_unpool(graph, a, b, node->format, &node->tensor,
                         node->format == TP_INDEX_WINDOW ? pooling : NULL);
    case REF_ELTWISE: return tp_eltwise(graph, a, node->eltwise, node->alpha, node->beta);
    case REF_BINARY: return tp_binary(graph, a, b, node->binary);
    case REF_SELECT: return tp_select(graph, a, b, c);
    case REF_CONVERT: return tp_convert(graph, a, node->tensor.type, node->overflow);
    case REF_QUANTIZE: return tp_quantize(graph, a, b, c, node->tensor.type);
    case REF_DEQUANTIZE: return tp_dequantize(graph, a, b, c);
    case REF_CONCAT:
        return tp_concat(graph, (tp_value[]){a, b, c}, node->operands[2] == REF_NONE ? 2 : 3,
                         node->axis);
    case REF_SLICE: return tp_slice(graph, a, node->axis, node->begin, node->end);
    case REF_OUTPUT: return tp_output(graph, a, &node->tensor);
    }
    return (tp_value){0};
}

void add_to_graph(tp_graph *graph, const scenario *s, tp_value *values) {
    for (int i = 0; i < s->count; i++)
        values[i] = build_node(graph, &s->nodes[i], values, &values[i]);
}

tp_graph *build_graph(const scenario *s, tp_value *values) {
    tp_graph *graph = create_graph();
    add_to_graph(graph, s, values);
    return graph;
}
