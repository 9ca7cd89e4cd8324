/* The passes that need only a graph. Each fills `to`, which the caller frees whatever the status.
 */
#ifndef TILEPOOL_GRAPH_PASSES_H
#define TILEPOOL_GRAPH_PASSES_H

#include "src/graph/node.h"

/* Drops the nodes that no output needs. Inputs stay, since each is bound. */
tp_status tpi_prune(const tpi_nodes *from, tpi_nodes *to);

/* Folds a scale, a bias, a clamp and a conversion back to the source's type, in that order and
 * each optional, into the epilogue of the pool that they follow. The bits stay the same. */
tp_status tpi_fuse_epilogues(const tpi_nodes *from, tpi_nodes *to);

#endif
