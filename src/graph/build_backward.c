/* The builder calls for backward pools and unpool. */
#include "src/graph/graph.h"

tp_value tp_pool_backward(tp_graph *graph, tp_value grad, tp_value indices, tp_index_format format,
                          const tp_tensor *src, const tp_pooling *pooling) {
    (void)grad, (void)indices, (void)format, (void)src, (void)pooling;
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    tp_status status =
        TPI_FAIL(TP_UNSUPPORTED,
                 "backward pooling is not supported; this version computes forward pools only");
    return tpi_graph_finish(graph, __func__, status, TPI_NONE);
}

tp_value tp_unpool(tp_graph *graph, tp_value values, tp_value indices, tp_index_format format,
                   const tp_tensor *dst, const tp_pooling *pooling) {
    (void)values, (void)indices, (void)format, (void)dst, (void)pooling;
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    tp_status status = TPI_FAIL(
        TP_UNSUPPORTED, "unpool is not supported; this version computes forward pools only");
    return tpi_graph_finish(graph, __func__, status, TPI_NONE);
}
