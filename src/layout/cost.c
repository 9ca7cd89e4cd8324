#include "src/layout/cost.h"

#include "src/base/status.h"
#include "src/kernels/backward/backward.h"
#include "src/kernels/pool/pool.h"

/* For each vector, in cache: a transpose, and a copy between two layouts with channels innermost.
 */
static const double transpose_cycles = 2.5;
static const double regroup_cycles = 1.5;

tp_layout tpi_nearest_layout(const tpi_tensor *tensor) {
    if (tensor->block > 1) return tensor->layout;
    if (tensor->dims[TPI_C] == 1) return TP_NCSP;
    if (tensor->layout != TP_STRIDED) return tensor->layout;
    return tpi_tensor_walks_as(tensor, TP_NSPC) ? TP_NSPC : TP_NCSP;
}

static double conversion_cycles(const tpi_tensor *tensor, tp_layout layout, tpi_target target) {
    if (!tensor || tpi_tensor_walks_as(tensor, layout)) return 0;
    bool transposes = (layout == TP_NCSP) != (tpi_nearest_layout(tensor) == TP_NCSP);
    int64_t lanes = tpi_target_lanes(target);
    /* A pixel of few channels takes as long as one that fills a vector or a block. */
    int64_t channels = tpi_round_up(tensor->dims[TPI_C], tpi_max(tpi_layout_block(layout), 4));
    double pixels = (double)(tensor->dims[TPI_D] * tensor->dims[TPI_H] * tensor->dims[TPI_W]);
    return pixels * (double)channels / (double)lanes *
           (transposes ? transpose_cycles : regroup_cycles);
}

static double kernel_cycles(const tpi_layout_question *question, tp_layout layout) {
    const tpi_node *node = question->node;
    if (tpi_node_reverses(node)) {
        tpi_backward_request request = {
            &node->pool, node->kind == TPI_NODE_UNPOOL, question->source->type, node->tensor.type,
            layout,      node->tensor.dims[TPI_C]};
        return tpi_backward_choose(&request, question->target).cycles;
    }
    tpi_pool_request request = {.op = &node->pool,
                                .source = question->source->type,
                                .result = node->tensor.type,
                                .indices = question->indices != NULL,
                                .layout = layout,
                                .channels = node->tensor.dims[TPI_C]};
    return tpi_pool_choose(&request, question->target).cycles;
}

static double total_cycles(const tpi_layout_question *question, tp_layout layout) {
    return conversion_cycles(question->source, layout, question->target) +
           kernel_cycles(question, layout) +
           conversion_cycles(question->indices, layout, question->target) +
           conversion_cycles(question->consumer, layout, question->target);
}

tp_layout tpi_cheapest_layout(const tpi_layout_question *question) {
    tp_layout best = tpi_nearest_layout(question->source);
    double least = total_cycles(question, best);
    const tp_layout others[] = {
        question->consumer ? tpi_nearest_layout(question->consumer) : best,
        tpi_target_lanes(question->target) > 8 ? TP_BLOCKED16 : TP_BLOCKED8,
        TP_NCSP,
    };
    for (size_t i = 0; i < TPI_COUNT(others); i++) {
        double cycles = others[i] == best ? least : total_cycles(question, others[i]);
        if (cycles < least) {
            least = cycles;
            best = others[i];
        }
    }
    return best;
}
