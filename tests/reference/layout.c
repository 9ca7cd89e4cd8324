#include "tests/reference/layout.h"

/* The channels that lie side by side at each place of a dense tensor. */
static int64_t channel_group(const tp_tensor *tensor) {
    switch (tensor->layout) {
    case TP_BLOCKED8: return 8;
    case TP_BLOCKED16: return 16;
    case TP_NSPC: return tensor->dims[1] > 0 ? tensor->dims[1] : 1;
    case TP_LAYOUT_AUTO:
    case TP_NCSP:
    case TP_STRIDED:
    case TP_LAYOUT_ANY: break;
    }
    return 1;
}

int64_t ref_padded_channels(const tp_tensor *tensor) {
    int64_t group = channel_group(tensor);
    return (tensor->dims[1] + group - 1) / group * group;
}

/* A buffer starts at its lowest address, which is the last place of an axis that runs backward. */
static int64_t offset_along(const tp_tensor *tensor, int axis, int64_t place) {
    const int64_t stride = tensor->strides[axis];
    return stride * (stride < 0 ? place - (tensor->dims[axis] - 1) : place);
}

int64_t ref_plane_offset(const tp_tensor *tensor, int64_t n, int64_t c) {
    if (tensor->layout == TP_STRIDED)
        return offset_along(tensor, 0, n) + offset_along(tensor, 1, c);
    int64_t lane = c % channel_group(tensor);
    return (n * ref_padded_channels(tensor) + c - lane) * ref_plane_size(tensor) + lane;
}

int64_t ref_place_offset(const tp_tensor *tensor, int64_t place) {
    if (tensor->layout != TP_STRIDED) return place * channel_group(tensor);
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 2; axis--) {
        offset += offset_along(tensor, axis, place % tensor->dims[axis]);
        place /= tensor->dims[axis];
    }
    return offset;
}

size_t ref_tensor_bytes(const tp_tensor *tensor) {
    if (ref_count(tensor) == 0) return 0;
    int64_t last = ref_plane_offset(tensor, tensor->dims[0] - 1, ref_padded_channels(tensor) - 1) +
                   ref_place_offset(tensor, ref_plane_size(tensor) - 1);
    if (tensor->layout == TP_STRIDED) {
        last = 0;
        for (int axis = 0; axis < tensor->rank; axis++)
            last +=
                offset_along(tensor, axis, tensor->strides[axis] < 0 ? 0 : tensor->dims[axis] - 1);
    }
    return (size_t)(last + 1) * ref_type_bytes(tensor->type);
}
