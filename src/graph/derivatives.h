/* The gradients of elementwise ops, as nodes. All values are f32. A failure stays in the graph, as
 * that of any builder call does. */
#ifndef TILEPOOL_GRAPH_DERIVATIVES_H
#define TILEPOOL_GRAPH_DERIVATIVES_H

#include "src/graph/graph.h"

/* Gives an operand of the node, or with TPI_ITS_RESULT its result. Only what a formula asks for is
 * kept from the forward pass. */
typedef tp_value tpi_forward_value(void *source, int which);

enum { TPI_ITS_RESULT = -1 };

typedef struct {
    tp_graph *graph; /* that takes the new nodes */
    const tpi_node *node;
    tp_value gradient; /* of its result */
    tpi_forward_value *forward;
    void *source;
} tpi_derivation;

/* Whether any gradient flows to that operand. */
bool tpi_map_has_gradient(const tpi_map_op *op, int which);

/* The operand's gradient, with the dims of the node's result. */
tp_value tpi_map_gradient(const tpi_derivation *of, int which);

#endif
