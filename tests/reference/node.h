/* A graph as plain data: an array of nodes, each naming earlier ones by their position. */
#ifndef TESTS_REFERENCE_NODE_H
#define TESTS_REFERENCE_NODE_H

#include "tests/reference/array.h"

#define REF_NONE (-1)

typedef enum {
    REF_INPUT,
    REF_POOL,
    REF_POOL_WITH_INDICES,
    REF_INDICES, /* the second result of the node before it, whose fields it repeats */
    REF_BACKWARD,
    REF_UNPOOL,
    REF_ELTWISE,
    REF_BINARY,
    REF_SELECT,
    REF_CONVERT,
    REF_QUANTIZE,
    REF_DEQUANTIZE,
    REF_CONCAT, /* of two or three parts */
    REF_SLICE,
    REF_OUTPUT
} ref_op;

/* The arguments of the builder call of the same name. */
typedef struct {
    ref_op op;
    int operands[3];  /* those that the call takes, in its order; REF_NONE: no value */
    tp_tensor tensor; /* for a conversion, its type alone */
    tp_pooling pooling;
    tp_index_format format;
    tp_eltwise_op eltwise;
    float alpha;
    float beta;
    tp_binary_op binary;
    tp_overflow overflow;
    int axis;
    int64_t begin, end;
} ref_node;

/* The node's value, from those of the nodes before it. An input gives zeros, to be filled. */
ref_array ref_evaluate(const ref_node *node, const ref_array *values);

#endif
