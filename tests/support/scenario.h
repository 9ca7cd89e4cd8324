/* A graph, its inputs' values and the reference's value of every node. Nodes are evaluated as
 * they are added; layouts and options may be changed afterwards. */
#ifndef TESTS_SUPPORT_SCENARIO_H
#define TESTS_SUPPORT_SCENARIO_H

#include <stdio.h>

#include "tests/reference/node.h"
#include "tests/support/data.h"

#define MAX_NODES 48

typedef struct {
    uint64_t seed;
    random_source random;
    int count;
    ref_node nodes[MAX_NODES];
    ref_array values[MAX_NODES];
    tp_compile_options options;
    bool views; /* whether drawn layouts include strided views */
} scenario;

scenario *scenario_create(uint64_t seed);
void scenario_destroy(scenario *s);

/* Destroys every node after the first `count`. */
void scenario_truncate(scenario *s, int count);

/* Brings every node up to date after a change to the inputs' values. */
void scenario_reevaluate(scenario *s);

void scenario_print(const scenario *s, FILE *file);

/* Each returns the new node's position. */
int add_node(scenario *s, ref_node node);
int add_input(scenario *s, tp_tensor tensor, data_kind kind);
int add_any_input(scenario *s, tp_tensor tensor);
int add_literal(scenario *s, tp_tensor tensor, const double *values, int64_t count);
int add_pool(scenario *s, int src, tp_pooling pooling);
int add_eltwise(scenario *s, int src, tp_eltwise_op op, float alpha, float beta);
int add_binary(scenario *s, int a, int b, tp_binary_op op);
int add_output(scenario *s, int value);

int add_convert(scenario *s, int src, tp_type type, tp_overflow overflow);

/* `c` may be REF_NONE. */
int add_concat(scenario *s, int a, int b, int c, int axis);
int add_slice(scenario *s, int src, int axis, int64_t begin, int64_t end);

/* `indices` is REF_NONE for an average. */
int add_backward(scenario *s, int grad, int indices, tp_index_format format, tp_tensor src,
                 tp_pooling pooling);
int add_unpool(scenario *s, int values, int indices, tp_index_format format, tp_tensor dst,
               tp_pooling pooling);

/* The indices are the node after the one returned. */
int add_pool_with_indices(scenario *s, int src, tp_pooling pooling, tp_index_format format);

static inline tp_tensor shape_of(const scenario *s, int node) { return s->values[node].shape; }

static inline bool is_bound(const ref_node *node) {
    return node->op == REF_INPUT || node->op == REF_OUTPUT;
}

#endif
