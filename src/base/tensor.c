#include "src/base/tensor.h"

#include <inttypes.h>
#include <stdio.h>

#include "src/base/status.h"

const char *tp_type_name(tp_type type) {
    return (unsigned)type < TPI_TYPES ? tpi_types[type].name : NULL;
}

const char *tp_layout_name(tp_layout layout) {
    switch (layout) {
    case TP_LAYOUT_AUTO: return "auto";
    case TP_NCSP: return "ncsp";
    case TP_NSPC: return "nspc";
    case TP_BLOCKED8: return "blocked8";
    case TP_BLOCKED16: return "blocked16";
    case TP_STRIDED: return "strided";
    case TP_LAYOUT_ANY: return "any";
    }
    return NULL;
}

tpi_dims_text tpi_format_dims(int rank, const int64_t dims[TPI_AXES]) {
    tpi_dims_text result;
    size_t length = 0;
    for (int axis = 0; axis < rank; axis++) {
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   axis ? "x" : "", dims[tpi_inner_axis(rank, axis)]);
    }
    return result;
}

int64_t tpi_tensor_pack(tpi_tensor *tensor, const int64_t extents[TPI_AXES]) {
    const int *order = tpi_fastest_first(tensor->layout == TP_NSPC);
    int64_t bytes = tpi_type_bytes(tensor->type) * tensor->block;
    for (int i = 0; i < TPI_AXES; i++) {
        int64_t extent = extents[order[i]];
        if (order[i] == TPI_C && tensor->block > 1) extent = tpi_ceil_div(extent, tensor->block);
        tensor->strides[order[i]] = bytes;
        bytes = tpi_mul_saturated(bytes, extent);
    }
    return bytes;
}

int64_t tpi_tensor_elements(const tpi_tensor *tensor) {
    int64_t elements = 1;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        elements = tpi_mul_saturated(elements, tensor->dims[axis]);
    }
    return elements;
}

int64_t tpi_tensor_span(const tpi_tensor *tensor) {
    if (tpi_tensor_elements(tensor) == 0) return 0;
    int64_t span = tpi_type_bytes(tensor->type) * tensor->block;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        int64_t steps = (tensor->dims[axis] - 1) / (axis == TPI_C ? tensor->block : 1);
        span = tpi_add_saturated(span, tpi_mul_saturated(steps, imaxabs(tensor->strides[axis])));
    }
    return span;
}

bool tpi_tensor_walks_as(const tpi_tensor *tensor, tp_layout layout) {
    if (tensor->block != tpi_layout_block(layout)) return false;
    if (tensor->block > 1) return true;
    int inner = layout == TP_NSPC ? TPI_C : TPI_W;
    return tensor->dims[inner] == 1 || tensor->strides[inner] == tpi_type_bytes(tensor->type);
}

bool tpi_same_places(const tpi_tensor *a, const tpi_tensor *b) {
    bool same = a->block == b->block;
    for (int axis = 0; axis < TPI_AXES; axis++)
        same &= a->dims[axis] == 1 || a->strides[axis] == b->strides[axis];
    return same || tpi_tensor_elements(a) == 0;
}

/* An empty tensor's other dims must fit too, since strides and windows come from them. */
static tp_status check_size(const tpi_tensor *tensor) {
    int64_t bytes = tpi_type_bytes(tensor->type);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        int64_t dim = tpi_max(tensor->dims[axis], 1);
        bytes = tpi_mul_saturated(bytes, axis == TPI_C ? tpi_round_up(dim, tensor->block) : dim);
    }
    if (bytes < INT64_MAX) return TP_OK;
    return TPI_INVALID("dims %s of %s overflow: the bytes must fit int64",
                       tpi_format_dims(tensor->rank, tensor->dims).text,
                       tp_type_name(tensor->type));
}

tp_status tpi_tensor_dense(const tpi_tensor *like, tp_type type, tp_layout layout,
                           tpi_tensor *tensor) {
    *tensor = *like;
    tensor->type = type;
    tensor->layout = layout;
    tensor->block = tpi_layout_block(layout);
    tpi_tensor_pack(tensor, tensor->dims);
    return check_size(tensor);
}

static tp_status import_dims(const tp_tensor *given, tpi_tensor *tensor) {
    if (given->rank < 3 || given->rank > TP_MAX_RANK) {
        return TPI_INVALID("rank is %d; it must be 3 to 5: N, C and the spatial axes", given->rank);
    }
    *tensor = (tpi_tensor){.rank = given->rank, .dims = {1, 1, 1, 1, 1}};
    for (int axis = 0; axis < given->rank; axis++) {
        int min = axis < TPI_D ? 0 : 1;
        if (given->dims[axis] < min) {
            return TPI_INVALID("dims[%d] is %" PRId64 "; it must be at least %d", axis,
                               given->dims[axis], min);
        }
        tensor->dims[tpi_inner_axis(given->rank, axis)] = given->dims[axis];
    }
    return TP_OK;
}

/* Strides that were ignored would have the caller's elements read from the wrong places. */
static tp_status check_unread_entries(const tp_tensor *given) {
    for (int axis = 0; axis < TP_MAX_RANK; axis++) {
        const bool is_past_rank = axis >= given->rank;
        if (given->dims[axis] != 0 && is_past_rank) {
            return TPI_INVALID("dims[%d] is %" PRId64 "; it must be 0, past the rank of %d", axis,
                               given->dims[axis], given->rank);
        }
        if (given->strides[axis] != 0 && (is_past_rank || given->layout != TP_STRIDED)) {
            return TPI_INVALID("strides[%d] is %" PRId64 "; it must be 0, %s", axis,
                               given->strides[axis],
                               is_past_rank ? "past the rank" : "unless the layout is TP_STRIDED");
        }
    }
    return TP_OK;
}

/* The stride of a size-1 axis means nothing, so it keeps a dense tensor's. */
static tp_status import_strides(const tp_tensor *given, tpi_tensor *tensor) {
    tensor->layout = TP_STRIDED;
    for (int axis = 0; axis < given->rank; axis++) {
        if (given->dims[axis] == 1) continue;
        const int64_t stride = tpi_max(given->strides[axis], -INT64_MAX);
        const int64_t bytes = tpi_mul_saturated(imaxabs(stride), tpi_type_bytes(tensor->type));
        tensor->strides[tpi_inner_axis(given->rank, axis)] = stride < 0 ? -bytes : bytes;
    }
    if (tpi_tensor_span(tensor) < INT64_MAX) return TP_OK;
    return TPI_INVALID("strides overflow: the bytes that the view spans must fit int64");
}

tp_status tpi_tensor_import(const tp_tensor *given, tpi_tensor *tensor) {
    if (!given) return TPI_INVALID("tensor is NULL");
    TPI_TRY(tpi_check_reserved("tensor", given->reserved, TPI_COUNT(given->reserved)));
    if (!tp_type_name(given->type)) return TPI_INVALID("type %d is unknown", (int)given->type);
    if (!tp_layout_name(given->layout)) {
        return TPI_INVALID("layout %d is unknown", (int)given->layout);
    }
    if (given->layout == TP_LAYOUT_ANY) {
        return TPI_INVALID("layout TP_LAYOUT_ANY has no size; ask tp_plan_describe for the layout");
    }
    TPI_TRY(import_dims(given, tensor));
    TPI_TRY(check_unread_entries(given));
    bool named = given->layout != TP_LAYOUT_AUTO && given->layout != TP_STRIDED;
    TPI_TRY(tpi_tensor_dense(tensor, given->type ? given->type : TP_F32,
                             named ? given->layout : TP_NCSP, tensor));
    return given->layout == TP_STRIDED ? import_strides(given, tensor) : TP_OK;
}

tp_tensor tpi_tensor_export(const tpi_tensor *tensor) {
    tp_tensor result = {.type = tensor->type, .layout = tensor->layout, .rank = tensor->rank};
    for (int axis = 0; axis < tensor->rank; axis++) {
        int inner = tpi_inner_axis(tensor->rank, axis);
        result.dims[axis] = tensor->dims[inner];
        if (tensor->layout == TP_STRIDED) {
            result.strides[axis] = tensor->strides[inner] / tpi_type_bytes(tensor->type);
        }
    }
    return result;
}

size_t tp_tensor_bytes(const tp_tensor *tensor) {
    tpi_tensor checked;
    return tpi_tensor_import(tensor, &checked) == TP_OK ? (size_t)tpi_tensor_span(&checked) : 0;
}
