/* What the kinds offer to the passes, and to builder calls that are made of several nodes. A
 * function that takes `int *value` adds nodes on top of that one, and leaves the last one there. */
#ifndef TILEPOOL_GRAPH_OPS_OPS_H
#define TILEPOOL_GRAPH_OPS_OPS_H

#include "src/graph/graph.h"

/* constant.c */

/* Makes a constant with like's type and dims. */
tpi_node tpi_make_constant(const tpi_tensor *like, float number);

/* These are builder calls: for such a constant, for one that is f32 whatever like's type, and for
 * one f32 that broadcasts to any tensor of this rank. */
tp_value tpi_constant(tp_graph *graph, const tpi_tensor *like, float number);
tp_value tpi_f32_constant(tp_graph *graph, tpi_tensor like, float number);
tp_value tpi_scalar(tp_graph *graph, int rank, float number);

/* input.c */

/* Checks a port's tensor. TP_LAYOUT_ANY counts as NCSP until the layout pass. */
tp_status tpi_import_port(tp_tensor given, tpi_node *port);

/* map.c */

tp_status tpi_add_unary(tp_graph *graph, int *value, tpi_map_op op, tp_type type);
tp_status tpi_add_eltwise(tp_graph *graph, int *value, tp_eltwise_op op, float alpha, float beta);
tp_status tpi_add_binary(tp_graph *graph, int *value, tp_binary_op op, tp_value b,
                         const char *field);

/* Adds nothing if the conversion would change nothing. */
tp_status tpi_add_convert(tp_graph *graph, int *value, tp_type type, tp_overflow overflow);

/* Appends a conversion for a pass. It keeps the number of its operand. */
tp_status tpi_nodes_convert(tpi_nodes *nodes, int value, tp_type type, int *index);

/* Gives a gradient the value of an operand of its node, or of the node's result, in its type. Only
 * the values that a gradient asks for are saved from the forward pass. */
tp_value tpi_forward_operand(const tpi_backprop *of, int which);
tp_value tpi_forward_result(const tpi_backprop *of);

/* Gives a constant with like's dims, in the type of like's gradient. An f64 one is converted. */
tp_value tpi_gradient_constant(tp_graph *graph, const tpi_tensor *like, float number);

/* Gives "relu", "add" or "convert", for example. */
const char *tpi_map_name(const tpi_map_op *op);

/* concat.c */

/* Whether a concat's node holds its last part. */
bool tpi_ends_concat(const tpi_nodes *nodes, const tpi_node *node);

/* slice.c */

/* `layout` is the one that an output of the slice gets by default. */
tp_status tpi_add_slice(tp_graph *graph, int *value, const tpi_box *box, tp_layout layout);

/* pad.c */

/* Pads with zeros. *value has like's images. Adds nothing if it has all of like's dims. */
tp_status tpi_add_pad(tp_graph *graph, int *value, const int64_t origin[TPI_AXES],
                      const tpi_tensor *like);

/* pool.c */

/* Checks a caller's pool, and gives its source's node, its op and the type of its result. */
tp_status tpi_check_pool(const tp_graph *graph, tp_value src, const tp_pooling *pooling, int *value,
                         tpi_pool_op *op, tp_type *type);
tp_status tpi_add_pool(tp_graph *graph, int *value, const tpi_pool_op *op, tp_type type);

/* indices.c and flat_indices.c */

/* *value is a max pool, and the last node of the graph. */
tp_status tpi_add_indices(tp_graph *graph, int *value, const tpi_pool_op *op);
tp_status tpi_add_flat_indices(tp_graph *graph, int *value, const tpi_pool_op *op, tp_type type);

/* lp.c and lp_gradient.c */

/* *value is f32 or f64, and `sum` is as tpi_pooling_import gives it. */
tp_status tpi_add_lp(tp_graph *graph, int *value, const tpi_pool_op *sum);

/* Builds the gradient of an Lp pool's source. With a p of 1 it does not read the norms. */
tp_value tpi_lp_gradient(const tpi_backprop *of, tp_value source, tp_value norms);

#endif
