/* Checks a caller's tp_pooling, for the forward and the backward builders. */
#ifndef TILEPOOL_GRAPH_POOLING_H
#define TILEPOOL_GRAPH_POOLING_H

#include "src/base/op.h"

/* An Lp pool comes back as the sum inside it. */
tp_status tpi_pooling_import(const tp_pooling *pooling, const tpi_tensor *src, tpi_pool_op *op);

/* Records the format in the op, and gives the type that its indices have. */
tp_status tpi_pooling_index(tpi_pool_op *op, tp_index_format format, tp_type *type);

/* src's dims after pooling. */
tpi_tensor tpi_pooled_shape(const tpi_tensor *src, const tpi_window *window);

#endif
