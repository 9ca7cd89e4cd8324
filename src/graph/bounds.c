#include "src/graph/bounds.h"

/* This many channels are whole blocks, and whole cache lines of a pixel, in every type. */
enum { ANY_CHANNEL_GRANULE = 64 };

tpi_box tpi_align_channels(const tpi_tensor *operand, tpi_box box) {
    const int64_t channels = operand->dims[TPI_C];
    const int64_t begin = tpi_min(box.begin[TPI_C], tpi_max(channels - ANY_CHANNEL_GRANULE, 0));
    box.begin[TPI_C] = begin - begin % ANY_CHANNEL_GRANULE;
    box.end[TPI_C] = tpi_min(tpi_round_up(box.end[TPI_C], ANY_CHANNEL_GRANULE), channels);
    return box;
}

tpi_box tpi_pointwise_bounds(const tpi_node *node, const tpi_tensor *operand,
                             const tpi_box *result) {
    (void)node, (void)operand;
    return *result;
}

tpi_box tpi_whole_along(int first, int last, const tpi_tensor *operand, tpi_box box) {
    for (int axis = first; axis <= last; axis++) {
        box.begin[axis] = 0;
        box.end[axis] = operand->dims[axis];
    }
    return box;
}

tpi_box tpi_operand_bounds(const tpi_node *node, int which, const tpi_tensor *operand,
                           const tpi_box *result) {
    tpi_box box = node->kind->operands[which].bounds(node, operand, result);
    if (box.begin[TPI_C] != result->begin[TPI_C] || box.end[TPI_C] != result->end[TPI_C])
        box = tpi_align_channels(operand, box);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t dim = operand->dims[axis];
        const int64_t min_extent = axis == TPI_W ? tpi_min(TPI_MIN_WIDTH, dim) : 1;
        if (dim == 1) {
            box.begin[axis] = 0;
            box.end[axis] = 1;
        } else if (tpi_box_extent(&box, axis) < min_extent) {
            box.begin[axis] = tpi_min(box.begin[axis], dim - min_extent);
            box.end[axis] = box.begin[axis] + min_extent;
        }
    }
    return box;
}
