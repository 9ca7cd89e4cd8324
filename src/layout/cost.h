/* Guesses at the cycles that one image costs on one core, to choose between layouts. */
#ifndef TILEPOOL_LAYOUT_COST_H
#define TILEPOOL_LAYOUT_COST_H

#include "src/graph/node.h"
#include "src/kernels/target.h"

/* A node with a window, and what lies around it. */
typedef struct {
    const tpi_node *node;
    const tpi_tensor *source;   /* its first operand */
    const tpi_tensor *indices;  /* that it reads or writes; or NULL */
    const tpi_tensor *consumer; /* the output that its value ends up in; or NULL */
    tpi_target target;
} tpi_layout_question;

/* The dense layout that a tensor is, or is most like. */
tp_layout tpi_nearest_layout(const tpi_tensor *tensor);

/* The layout in which the node and its conversions cost least. */
tp_layout tpi_cheapest_layout(const tpi_layout_question *question);

#endif
