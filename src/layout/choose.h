/* Picks a dense layout for every node, so that kernels and conversions together cost least. */
#ifndef TILEPOOL_LAYOUT_CHOOSE_H
#define TILEPOOL_LAYOUT_CHOOSE_H

#include "src/graph/node.h"
#include "src/kernels/target.h"

/* Fills one layout for each node. For a port whose layout is given, that is the nearest. */
tp_status tpi_choose_layouts(const tpi_nodes *nodes, tp_layout_policy policy, tpi_target target,
                             tp_layout *layouts);

#endif
