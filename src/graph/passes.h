/* The passes that need only a graph. Each fills `to`, which the caller frees either way. */
#ifndef TILEPOOL_GRAPH_PASSES_H
#define TILEPOOL_GRAPH_PASSES_H

#include "src/graph/node.h"

/* Drops the nodes that no output needs, and slices that cut nothing. An empty value becomes a
 * constant. Inputs stay, since the caller binds each. */
tp_status tpi_prune(const tpi_nodes *from, tpi_nodes *to);

/* Prunes what a pass has written, if it has left dead nodes there. */
tp_status tpi_prune_in_place(tpi_nodes *nodes);

/* Moves permutes through elementwise nodes and slices, until they cancel or reach a port. */
tp_status tpi_move_views(const tpi_nodes *from, tpi_nodes *to);

/* Keeps one of the nodes that compute the same value. */
tp_status tpi_merge(const tpi_nodes *from, tpi_nodes *to);

/* Lets a pool read the result of a finer pool of its source, whose windows tile its own. */
tp_status tpi_nest_pools(const tpi_nodes *from, tpi_nodes *to);

/* Cuts each long reduction into chunks, which tiles can share out. */
tp_status tpi_split_reductions(const tpi_nodes *from, tpi_nodes *to);

#endif
