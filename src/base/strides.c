#include "src/base/strides.h"

static tpi_tensor packed_as(tpi_tensor tensor, tp_layout layout) {
    tensor.layout = layout;
    tensor.block = tpi_layout_block(layout);
    (void)tpi_tensor_pack(&tensor, tensor.dims);
    return tensor;
}

/* The stride of an axis of one element means nothing, so it gets a dense tensor's. */
static tpi_tensor with_layout_named(const tpi_tensor *view) {
    const tpi_tensor planes = packed_as(*view, TP_NCSP), pixels = packed_as(*view, TP_NSPC);
    if (tpi_same_places(view, &planes)) return planes;
    if (tpi_same_places(view, &pixels)) return pixels;
    tpi_tensor strided = planes;
    strided.layout = TP_STRIDED;
    for (int axis = 0; axis < TPI_AXES; axis++)
        if (view->dims[axis] > 1) strided.strides[axis] = view->strides[axis];
    return strided;
}

bool tpi_view_permuted(const tpi_tensor *from, const int order[TPI_AXES], tpi_tensor *view) {
    if (from->block > 1) return false;
    tpi_tensor moved = *from;
    moved.rank = view->rank;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        moved.dims[axis] = from->dims[order[axis]];
        moved.strides[axis] = from->strides[order[axis]];
    }
    *view = with_layout_named(&moved);
    return true;
}

/* Going outward, the view's axes use up runs of evenly spaced elements. An axis that needs more
 * than is left of a run lengthens it by the next axis of `from`, which must go on where it ends. */
static bool find_strides(const tpi_tensor *from, tpi_tensor *view) {
    int next = TPI_W;
    int64_t left = 1, stride = 0;
    for (int axis = TPI_W; axis >= 0; axis--) {
        for (; left % view->dims[axis] != 0; next--) {
            if (from->dims[next] == 1) continue;
            if (left == 1) stride = from->strides[next];
            if (from->strides[next] != left * stride) return false;
            left *= from->dims[next];
        }
        view->strides[axis] = stride;
        stride *= view->dims[axis];
        left /= view->dims[axis];
    }
    return true;
}

bool tpi_view_reshaped(const tpi_tensor *from, tpi_tensor *view) {
    tpi_tensor shaped = *view;
    shaped.type = from->type;
    shaped.block = 1;
    if (tpi_tensor_elements(from) == 0) {
        *view = packed_as(shaped, TP_NCSP);
    } else if (from->block == 1) {
        if (!find_strides(from, &shaped)) return false;
        *view = with_layout_named(&shaped);
    } else {
        /* Blocks stay as they are if only the spatial axes change. */
        const tpi_tensor whole = packed_as(*from, from->layout);
        if (shaped.dims[TPI_N] != from->dims[TPI_N] || shaped.dims[TPI_C] != from->dims[TPI_C] ||
            !tpi_same_places(from, &whole))
            return false;
        *view = packed_as(shaped, from->layout);
    }
    return true;
}

int64_t tpi_first_offset(const tpi_tensor *tensor) {
    if (tpi_tensor_elements(tensor) == 0) return 0;
    int64_t offset = 0;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (tpi_is_reversed(tensor, axis))
            offset -= (tensor->dims[axis] - 1) * tensor->strides[axis];
    }
    return offset;
}

void tpi_sort_descending(const int64_t keys[TPI_AXES], int order[TPI_AXES]) {
    for (int axis = 0; axis < TPI_AXES; axis++) {
        int at = axis;
        for (; at > 0 && keys[order[at - 1]] < keys[axis]; at--) order[at] = order[at - 1];
        order[at] = axis;
    }
}
