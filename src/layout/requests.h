/* What a node with a window asks of the kernels, if it runs in a layout. */
#ifndef TILEPOOL_LAYOUT_REQUESTS_H
#define TILEPOOL_LAYOUT_REQUESTS_H

#include "src/graph/node.h"
#include "src/kernels/backward/backward.h"
#include "src/kernels/pool/pool.h"

static inline tpi_pool_request tpi_pool_request_of(const tpi_nodes *nodes, int n,
                                                   tp_layout layout) {
    const tpi_node *node = &nodes->at[n];
    return (tpi_pool_request){.op = &node->pool,
                              .source = nodes->at[node->operands[TPI_POOL_SOURCE]].tensor.type,
                              .result = node->tensor.type,
                              .indices = tpi_has_indices(nodes, n),
                              .layout = layout,
                              .channels = node->tensor.dims[TPI_C]};
}

static inline tpi_backward_request tpi_backward_request_of(const tpi_nodes *nodes, int n,
                                                           tp_layout layout) {
    const tpi_node *node = &nodes->at[n];
    return (tpi_backward_request){.op = &node->pool,
                                  .unpool = node->kind == TPI_NODE_UNPOOL,
                                  .values = nodes->at[node->operands[0]].tensor.type,
                                  .result = node->tensor.type,
                                  .layout = layout,
                                  .channels = node->tensor.dims[TPI_C]};
}

#endif
