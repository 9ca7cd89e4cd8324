#include "src/graph/needs.h"

/* Whole blocks, and whole cache lines of a pixel, in every type. */
enum { ANY_CHANNEL_GRANULE = 64 };

static tpi_box sliced(const tpi_node *slice, const tpi_tensor *operand, tpi_box box) {
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] += slice->origin[axis];
        box.end[axis] += slice->origin[axis];
    }
    const int64_t channels = operand->dims[TPI_C];
    if (slice->tensor.dims[TPI_C] == channels) return box;
    int64_t begin = tpi_min(box.begin[TPI_C], tpi_max(channels - ANY_CHANNEL_GRANULE, 0));
    box.begin[TPI_C] = begin - begin % ANY_CHANNEL_GRANULE;
    box.end[TPI_C] = tpi_min(tpi_round_up(box.end[TPI_C], ANY_CHANNEL_GRANULE), channels);
    return box;
}

static tpi_box whole_along(int first, int last, const tpi_tensor *operand, tpi_box box) {
    for (int axis = first; axis <= last; axis++) {
        box.begin[axis] = 0;
        box.end[axis] = operand->dims[axis];
    }
    return box;
}

static tpi_box reached(const tpi_node *node, int which, const tpi_tensor *operand,
                       const tpi_box *result) {
    switch (node->kind) {
    case TPI_NODE_POOL:
        return which == TPI_POOL_SOURCE ? tpi_window_inputs(&node->pool.window, result) : *result;
    case TPI_NODE_BACKWARD: return tpi_window_outputs(&node->pool.window, result);
    case TPI_NODE_UNPOOL:
        return node->pool.format == TP_INDEX_WINDOW ? tpi_window_outputs(&node->pool.window, result)
                                                    : whole_along(TPI_D, TPI_W, operand, *result);
    case TPI_NODE_PICK:
        if (which == 1) return *result;
        return node->pool.format == TP_INDEX_WINDOW ? tpi_window_inputs(&node->pool.window, result)
                                                    : whole_along(TPI_D, TPI_W, operand, *result);
    case TPI_NODE_LP:
        return which == TPI_LP_SOURCE ? tpi_window_inputs(&node->pool.window, result) : *result;
    case TPI_NODE_LP_GRADIENT:
        return which >= TPI_LP_NORMS ? tpi_window_outputs(&node->pool.window, result) : *result;
    case TPI_NODE_SLICE: return sliced(node, operand, *result);
    case TPI_NODE_SUM: {
        int axis = tpi_sum_axis(&node->tensor, operand);
        return whole_along(axis, axis, operand, *result);
    }
    default: return *result;
    }
}

tpi_box tpi_node_needs(const tpi_node *node, int which, const tpi_tensor *operand,
                       const tpi_box *result) {
    tpi_box box = reached(node, which, operand, result);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        int64_t dim = operand->dims[axis], least = axis == TPI_W ? tpi_min(TPI_MIN_WIDTH, dim) : 1;
        if (dim == 1) {
            box.begin[axis] = 0;
            box.end[axis] = 1;
        } else if (tpi_box_extent(&box, axis) < least) {
            box.begin[axis] = tpi_min(box.begin[axis], dim - least);
            box.end[axis] = box.begin[axis] + least;
        }
    }
    return box;
}
