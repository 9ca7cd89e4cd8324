#include "src/layout/cost.h"

#include "src/layout/requests.h"

/* For each vector, in cache. Regrouping copies between two layouts with channels innermost. */
static const double transpose_cycles = 3.25, regroup_cycles = 6, map_cycles = 1;

tp_layout tpi_nearest_layout(const tpi_tensor *tensor) {
    if (tensor->block > 1) return tensor->layout;
    if (tensor->dims[TPI_C] == 1) return TP_NCSP;
    if (tensor->layout != TP_STRIDED) return tensor->layout;
    return tpi_tensor_walks_as(tensor, TP_NSPC) ? TP_NSPC : TP_NCSP;
}

static double pixels_of(const tpi_tensor *tensor) {
    return (double)tensor->dims[TPI_D] * (double)tensor->dims[TPI_H] * (double)tensor->dims[TPI_W];
}

bool tpi_varies_in_both(const tpi_tensor *tensor) {
    return tensor->dims[TPI_C] > 1 && pixels_of(tensor) > 1;
}

bool tpi_same_innermost_axis(const tpi_tensor *a, tp_layout b) {
    return (tpi_nearest_layout(a) == TP_NCSP) == (b == TP_NCSP) || !tpi_varies_in_both(a);
}

static double vectors_of(const tpi_tensor *tensor, int64_t block, tpi_target target) {
    return (double)tensor->dims[TPI_N] * (double)tpi_round_up(tensor->dims[TPI_C], block) *
           pixels_of(tensor) / (double)tpi_target_lanes(target);
}

double tpi_conversion_cycles(const tpi_tensor *tensor, tp_layout from, tp_layout to,
                             tpi_target target) {
    const int64_t block = tpi_max(tpi_layout_block(from), tpi_layout_block(to));
    if (from == to || (block == 1 && !tpi_varies_in_both(tensor))) return 0;
    const bool transposes = (from == TP_NCSP) != (to == TP_NCSP) && tpi_varies_in_both(tensor);
    /* A pixel of few channels takes as long as one that fills a block, or a quarter of a vector. */
    return vectors_of(tensor, tpi_max(block, 4), target) *
           (transposes ? transpose_cycles : regroup_cycles);
}

static double image_cycles(const tpi_nodes *nodes, int n, tp_layout layout, tpi_target target) {
    if (tpi_node_reverses(&nodes->at[n])) {
        const tpi_backward_request request = tpi_backward_request_of(nodes, n, layout);
        return tpi_backward_choose(&request, target).cycles;
    }
    const tpi_pool_request request = tpi_pool_request_of(nodes, n, layout);
    return tpi_pool_choose(&request, target).cycles;
}

double tpi_node_cycles(const tpi_nodes *nodes, int n, tp_layout layout, tpi_target target) {
    const tpi_node *node = &nodes->at[n];
    if (tpi_node_has_window(node))
        return (double)node->tensor.dims[TPI_N] * image_cycles(nodes, n, layout, target);
    const tpi_tensor *walked =
        node->kind == TPI_NODE_SUM ? &nodes->at[node->operands[0]].tensor : &node->tensor;
    const double vectors = vectors_of(walked, tpi_layout_block(layout), target);
    /* Unless planes are dense, a sum over channels takes its terms one element at a time. */
    const bool scalar = walked->dims[TPI_C] > node->tensor.dims[TPI_C] && layout != TP_NCSP;
    return vectors * (scalar ? (double)tpi_target_lanes(target) : map_cycles);
}
