#include "src/graph/needs.h"

typedef enum { SAME_PLACE, WINDOW_INPUTS, WINDOW_OUTPUTS, WHOLE_PLANE } reach;

static reach reach_of(const tpi_node *node, int which) {
    switch (node->kind) {
    case TPI_NODE_POOL: return which == TPI_POOL_SOURCE ? WINDOW_INPUTS : SAME_PLACE;
    case TPI_NODE_BACKWARD: return WINDOW_OUTPUTS;
    case TPI_NODE_UNPOOL:
        return node->pool.format == TP_INDEX_WINDOW ? WINDOW_OUTPUTS : WHOLE_PLANE;
    default: return SAME_PLACE;
    }
}

static int64_t least_extent(const tpi_tensor *tensor, int axis) {
    return axis == TPI_W ? tpi_min(TPI_MIN_WIDTH, tensor->dims[axis]) : 1;
}

tpi_box tpi_node_needs(const tpi_node *node, int which, const tpi_tensor *operand,
                       const tpi_box *result) {
    reach kind = reach_of(node, which);
    tpi_box box = kind == WINDOW_INPUTS    ? tpi_window_inputs(&node->pool.window, result)
                  : kind == WINDOW_OUTPUTS ? tpi_window_outputs(&node->pool.window, result)
                                           : *result;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        int64_t dim = operand->dims[axis], least = least_extent(operand, axis);
        if (dim == 1 || (kind == WHOLE_PLANE && axis >= TPI_D)) {
            box.begin[axis] = 0;
            box.end[axis] = dim;
        } else if (tpi_box_extent(&box, axis) < least) {
            box.begin[axis] = tpi_min(box.begin[axis], dim - least);
            box.end[axis] = box.begin[axis] + least;
        }
    }
    return box;
}

void tpi_node_needs_at_most(const tpi_node *node, int which, const tpi_tensor *operand,
                            const int64_t result[TPI_AXES], int64_t extents[TPI_AXES]) {
    reach kind = reach_of(node, which);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        int64_t extent = result[axis];
        if (axis >= TPI_D && kind != SAME_PLACE) {
            const tpi_axis *window = &node->pool.window.axes[axis - TPI_D];
            extent = kind == WINDOW_INPUTS    ? tpi_axis_most_inputs(window, extent)
                     : kind == WINDOW_OUTPUTS ? tpi_axis_most_outputs(window, extent)
                                              : operand->dims[axis];
        }
        /* N is left as asked, so that scratch is the same for every batch. */
        if (axis != TPI_N)
            extent = tpi_clamp(extent, least_extent(operand, axis), operand->dims[axis]);
        extents[axis] = extent;
    }
}
