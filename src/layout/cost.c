#include "src/layout/cost.h"

/* The cycles for each vector, in cache. A repack goes between two layouts that both have their
 * channels innermost. */
static const double transpose_cycles = 3.25, repack_cycles = 6;

tp_layout tpi_nearest_layout(const tpi_tensor *tensor) {
    if (tensor->block > 1) return tensor->layout;
    if (tensor->dims[TPI_C] == 1) return TP_NCSP;
    if (tensor->layout != TP_STRIDED) return tensor->layout;
    return tpi_tensor_walks_as(tensor, TP_NSPC) ? TP_NSPC : TP_NCSP;
}

bool tpi_layout_matters(const tpi_tensor *tensor) {
    const int64_t *dims = tensor->dims;
    return dims[TPI_C] > 1 && (dims[TPI_D] > 1 || dims[TPI_H] > 1 || dims[TPI_W] > 1);
}

bool tpi_same_innermost_axis(const tpi_tensor *tensor, tp_layout layout) {
    return (tpi_nearest_layout(tensor) == TP_NCSP) == (layout == TP_NCSP) ||
           !tpi_layout_matters(tensor);
}

double tpi_conversion_cycles(const tpi_tensor *tensor, tp_layout from, tp_layout to,
                             tpi_target target) {
    const int64_t block = tpi_max(tpi_layout_block(from), tpi_layout_block(to));
    if (from == to || (block == 1 && !tpi_layout_matters(tensor))) return 0;
    const bool transposes = (from == TP_NCSP) != (to == TP_NCSP) && tpi_layout_matters(tensor);
    /* A pixel of few channels takes as long as one that fills a block, or a quarter of a vector. */
    return tpi_vector_count(tensor, tpi_max(block, 4), target) *
           (transposes ? transpose_cycles : repack_cycles);
}

tpi_kernel_request tpi_request_for(const tpi_nodes *nodes, int n, tp_layout layout,
                                   tpi_target target) {
    const tpi_node *node = &nodes->at[n];
    return (tpi_kernel_request){.op = &node->op,
                                .source = &nodes->at[node->operands[0]].tensor,
                                .result = &node->tensor,
                                .has_indices = tpi_has_indices(nodes, n),
                                .layout = layout,
                                .target = target};
}

double tpi_node_cycles(const tpi_nodes *nodes, int n, tp_layout layout, tpi_target target) {
    const tpi_lowering *lowering = tpi_lowering_of(nodes->at[n].kind->id);
    if (!lowering->cycles) return 0;
    const tpi_kernel_request request = tpi_request_for(nodes, n, layout, target);
    return lowering->cycles(&request);
}
