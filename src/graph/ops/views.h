/* What permutes and reshapes offer to the passes and to tp_reduce. */
#ifndef TILEPOOL_GRAPH_OPS_VIEWS_H
#define TILEPOOL_GRAPH_OPS_VIEWS_H

#include "src/graph/graph.h"

/* Gives the tensor of an alias whose operand lies in `memory`, if strides can express it. */
bool tpi_alias_tensor(const tpi_node *alias, const tpi_tensor *memory, tpi_tensor *view);

/* Gives the operand's tensor if the alias lies in `memory`. `view` brings the operand's dims. */
bool tpi_aliased_tensor(const tpi_node *alias, const tpi_tensor *memory, tpi_tensor *view);

/* The memory that an alias of this node shows. That of a slice is a part of its operand's. */
tpi_tensor tpi_memory_of(const tpi_nodes *nodes, int n);

/* Whether the node only moves whole axes of an operand with these dims, as a permute does, and a
 * reshape that adds or drops axes of size 1. If so it gives the operand's axis for each of its own.
 */
bool tpi_moves_axes(const tpi_node *node, const tpi_tensor *operand, int order[TPI_AXES]);

/* Gives a dense tensor with the axes of `source` in this order, and at least this rank. */
tpi_tensor tpi_permuted_shape(const tpi_tensor *source, const int order[TPI_AXES], int rank);

/* These add a node on top of *value, and leave it there. The shape gives the rank and the dims. */
tp_status tpi_add_permute(tp_graph *graph, int *value, const int order[TPI_AXES], int rank);
tp_status tpi_add_reshape(tp_graph *graph, int *value, const tpi_tensor *shape);

#endif
