#include "src/layout/cost.h"

#include <math.h>

#include "src/base/alloc.h"
#include "src/base/strides.h"

/* The cycles for each vector, in cache. A repack goes between two layouts that both have their
 * channels innermost. */
static const double transpose_cycles = 3.25, repack_cycles = 6, copy_cycles = 1;

static const double cache_bytes_per_cycle = 24, memory_bytes_per_cycle = 8;

/* Prefetchers take a while to find a run of memory, and overshoot its end. */
static const double run_cycles = 96;

tp_layout tpi_nearest_layout(const tpi_tensor *tensor) {
    if (tensor->block > 1) return tensor->layout;
    if (tensor->dims[TPI_C] == 1) return TP_NCSP;
    if (tensor->layout != TP_STRIDED) return tensor->layout;
    return tpi_tensor_walks_as(tensor, TP_NSPC) ? TP_NSPC : TP_NCSP;
}

bool tpi_layout_matters(const tpi_tensor *tensor) {
    return tensor->dims[TPI_C] > 1 && tpi_tensor_has_places(tensor);
}

bool tpi_same_innermost_axis(const tpi_tensor *tensor, tp_layout layout) {
    return (tpi_nearest_layout(tensor) == TP_NCSP) == (layout == TP_NCSP) ||
           !tpi_layout_matters(tensor);
}

bool tpi_reverses_rows(const tpi_tensor *tensor, tp_layout layout) {
    return tpi_is_reversed(tensor, TPI_W) || (layout != TP_NCSP && tpi_is_reversed(tensor, TPI_C));
}

bool tpi_scatters_pixels(const tpi_tensor *tensor) {
    const tpi_tensor view = tpi_ascending(tensor);
    return view.block == 1 && view.dims[TPI_W] > 1 && view.dims[TPI_H] > 1 &&
           view.strides[TPI_W] >= TPI_CACHE_LINE && view.strides[TPI_H] > 0 &&
           view.strides[TPI_H] < TPI_CACHE_LINE;
}

double tpi_conversion_cycles(const tpi_tensor *tensor, tp_layout from, tp_layout to,
                             tpi_target target) {
    const int64_t block = tpi_max(tpi_layout_block(from), tpi_layout_block(to));
    if (from == to || (block == 1 && !tpi_layout_matters(tensor))) return 0;
    const bool transposes = (from == TP_NCSP) != (to == TP_NCSP) && tpi_layout_matters(tensor);
    /* A pixel of few channels takes as long as one that fills a block, or a quarter of a vector. */
    const double pixels = tpi_vector_count(tensor, tpi_max(block, 4), target);
    if (!transposes) return pixels * repack_cycles;
    /* Narrow elements fill fewer vectors if their pixels are wide, but each takes more shuffles. */
    const int64_t size = tpi_min(tpi_type_bytes(tensor->type), 4);
    const bool is_wide = block == 1 && tensor->dims[TPI_C] >= TPI_CACHE_LINE / size;
    return pixels * transpose_cycles * (is_wide ? sqrt((double)size / 4) : 1);
}

tpi_kernel_request tpi_request_for(const tpi_nodes *nodes, int n, tp_layout layout,
                                   tpi_target target) {
    const tpi_node *node = &nodes->at[n];
    tpi_kernel_request request = {.op = &node->op,
                                  .source = &nodes->at[node->operands[0]].tensor,
                                  .result = &node->tensor,
                                  .has_indices = tpi_has_indices(nodes, n),
                                  .layout = layout,
                                  .target = target};
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++)
        request.operand_types[i] = nodes->at[node->operands[i]].tensor.type;
    return request;
}

static double bytes_of(const tpi_tensor *tensor) {
    return (double)tpi_tensor_elements(tensor) * (double)tpi_type_bytes(tensor->type);
}

/* A kind with no estimate of its own counts as a copy, in any layout. */
tpi_node_cost tpi_cost_of_node(const tpi_nodes *nodes, int n, tp_layout layout, tpi_target target) {
    const tpi_lowering *lowering = tpi_lowering_of(nodes->at[n].kind->id);
    const tpi_kernel_request request = tpi_request_for(nodes, n, layout, target);
    tpi_node_cost cost = {lowering->define ? INFINITY : 0, INFINITY, 0};
    const tpi_tensor *own = tpi_node_is_store(&nodes->at[n]) ? request.source : request.result;
    if (lowering->define) cost.in_pipeline = lowering->pipeline_cycles(&request);
    if (lowering->cycles) {
        cost.alone = lowering->cycles(&request);
    } else if (lowering->run) {
        cost.alone =
            tpi_vector_count(own, 1, target) * (double)tpi_type_bytes(own->type) / 4 * copy_cycles;
    }
    cost.apart = cost.alone + tpi_cache_cycles(bytes_of(request.source) + bytes_of(own));
    return cost;
}

double tpi_cache_cycles(double bytes) { return bytes / cache_bytes_per_cycle; }

double tpi_memory_cycles(double bytes, double runs) {
    return bytes / memory_bytes_per_cycle + runs * run_cycles;
}
