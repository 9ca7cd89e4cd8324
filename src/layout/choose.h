/* Picks a dense layout for every node, so that kernels and conversions together cost least. */
#ifndef TILEPOOL_LAYOUT_CHOOSE_H
#define TILEPOOL_LAYOUT_CHOOSE_H

#include "src/graph/node.h"
#include "src/kernels/target.h"

/* Of two layouts that cost the same, the earlier one here is taken. */
static const tp_layout tpi_dense_layouts[] = {TP_NCSP, TP_BLOCKED16, TP_BLOCKED8, TP_NSPC};
enum { TPI_DENSE_LAYOUTS = sizeof tpi_dense_layouts / sizeof *tpi_dense_layouts };

static inline int tpi_layout_index(tp_layout dense) {
    int index = 0;
    while (index + 1 < TPI_DENSE_LAYOUTS && tpi_dense_layouts[index] != dense) index++;
    return index;
}

/* Gives the layout that a policy forces on the nodes with windows, or TP_LAYOUT_AUTO. */
tp_layout tpi_forced_layout(tp_layout_policy policy);

/* Fills in one layout for each node. A port whose layout is given gets the nearest dense one. */
tp_status tpi_choose_layouts(const tpi_nodes *nodes, tp_layout_policy policy, tpi_target target,
                             tp_layout *layouts);

#endif
