#include "tests/reference/node.h"

#include "tests/reference/ops.h"

static const ref_array *optional(const ref_array *values, int operand) {
    return operand == REF_NONE ? NULL : &values[operand];
}

ref_array ref_evaluate(const ref_node *node, const ref_array *values) {
    const ref_array *a = &values[node->operands[0]];
    const ref_array *b = optional(values, node->operands[1]);
    const ref_array *c = optional(values, node->operands[2]);
    switch (node->op) {
    case REF_POOL:
    case REF_POOL_WITH_INDICES: return ref_pool(a, &node->pooling);
    case REF_INDICES: return ref_pool_indices(a, &node->pooling, node->format);
    case REF_BACKWARD: return ref_pool_backward(a, b, node->format, &node->tensor, &node->pooling);
    case REF_UNPOOL: return ref_unpool(a, b, node->format, &node->tensor, &node->pooling);
    case REF_ELTWISE: return ref_eltwise(a, node->eltwise, node->alpha, node->beta);
    case REF_BINARY: return ref_binary(a, b, node->binary);
    case REF_SELECT: return ref_select(a, b, c);
    case REF_CONVERT:
    case REF_OUTPUT: return ref_convert(a, node->tensor.type, node->overflow);
    case REF_QUANTIZE: return ref_quantize(a, b, c, node->tensor.type);
    case REF_DEQUANTIZE: return ref_dequantize(a, b, c);
    case REF_CONCAT: return ref_concat((const ref_array *[]){a, b, c}, c ? 3 : 2, node->axis);
    case REF_SLICE: return ref_slice(a, node->axis, node->begin, node->end);
    case REF_INPUT: break;
    }
    return ref_array_create(&node->tensor, node->tensor.type, TP_F32);
}
