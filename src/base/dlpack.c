#include "src/base/dlpack.h"

#include <inttypes.h>
#include <string.h>

#include "src/base/checked.h"
#include "src/base/status.h"
#include "src/base/strides.h"

typedef struct {
    char *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides; /* with no strides it is dense, and the last axis is fastest */
    uint64_t byte_offset;
} dl_layout;

/* Pinned memory is the host's too. */
enum { ON_CPU = 1, PINNED_BY_CUDA = 3, PINNED_BY_ROCM = 11 };

static tp_status import_type(const dl_layout *dl, tp_type *type) {
    static const char *const names[] = {"int",    "uint",    "float", "handle",
                                        "bfloat", "complex", "bool"};
    if (dl->lanes != 1)
        return TPI_FAIL(TP_UNSUPPORTED, "the type has %d lanes; it must have 1", dl->lanes);
    TPI_FOR_EACH_TYPE (known) {
        *type = known;
        if (tpi_types[known].dlpack_code == dl->code && tpi_type_bytes(known) * 8 == dl->bits)
            return TP_OK;
    }
    if (dl->code < TPI_COUNT(names))
        return TPI_FAIL(TP_UNSUPPORTED, "type %s%d is not supported", names[dl->code], dl->bits);
    return TPI_FAIL(TP_UNSUPPORTED, "type code %d of %d bits is not supported", dl->code, dl->bits);
}

static tp_status import_axes(const dl_layout *dl, int rank, tp_tensor *tensor) {
    if (rank != 0 && (rank < 3 || rank > TP_MAX_RANK))
        return TPI_INVALID("rank is %d; it must be 0, or 3 to 5", rank);
    const int max = rank ? rank : TP_MAX_RANK;
    if (dl->ndim < 0 || dl->ndim > max)
        return TPI_INVALID("ndim is %" PRId32 "; it must be 0 to %d", dl->ndim, max);
    if (dl->ndim > 0 && !dl->shape) return TPI_INVALID("shape is NULL");
    tensor->rank = rank ? rank : (int)tpi_max(dl->ndim, 3);
    bool is_empty = false;
    for (int axis = 0, own = dl->ndim - tensor->rank; axis < tensor->rank; axis++, own++) {
        tensor->dims[axis] = own < 0 ? 1 : dl->shape[own];
        is_empty |= tensor->dims[axis] == 0;
    }
    tensor->layout = dl->strides && !is_empty ? TP_STRIDED : TP_NCSP;
    for (int own = 0; tensor->layout == TP_STRIDED && own < dl->ndim; own++)
        tensor->strides[tensor->rank - dl->ndim + own] = dl->strides[own];
    return TP_OK;
}

/* The stride of an axis of one element does not count. */
static bool is_dense(const tp_tensor *view, tp_layout layout) {
    int64_t step = 1;
    for (int i = view->rank - 1; i >= 0; i--) {
        /* The axis that is at this place in memory. */
        const int axis = layout == TP_NCSP || i == 0 ? i : i == view->rank - 1 ? 1 : i + 1;
        if (view->dims[axis] != 1 && view->strides[axis] != step) return false;
        step = tpi_mul_saturated(step, view->dims[axis]);
    }
    return true;
}

tp_status tpi_dlpack_import(const void *dl_tensor, int rank, tpi_tensor *tensor, void **data) {
    if (!dl_tensor) return TPI_INVALID("dl_tensor is NULL");
    dl_layout dl;
    memcpy(&dl, dl_tensor, sizeof dl);
    if (dl.device_type != ON_CPU && dl.device_type != PINNED_BY_CUDA &&
        dl.device_type != PINNED_BY_ROCM) {
        return TPI_FAIL(TP_UNSUPPORTED, "device type %" PRId32 " is not the host's memory",
                        dl.device_type);
    }
    tp_tensor given = {0};
    TPI_TRY(import_type(&dl, &given.type));
    TPI_TRY(import_axes(&dl, rank, &given));
    if (given.layout == TP_STRIDED && is_dense(&given, TP_NCSP)) given.layout = TP_NCSP;
    if (given.layout == TP_STRIDED && is_dense(&given, TP_NSPC)) given.layout = TP_NSPC;
    if (given.layout != TP_STRIDED) memset(given.strides, 0, sizeof given.strides);
    TPI_TRY(tpi_tensor_import(&given, tensor));
    if (dl.byte_offset > PTRDIFF_MAX || dl.byte_offset > UINTPTR_MAX - (uintptr_t)dl.data)
        return TPI_INVALID("byte_offset is %" PRIu64 ", which leads past all memory",
                           dl.byte_offset);
    const int64_t before = tpi_first_offset(tensor);
    if (dl.data && (uintptr_t)before >= (uintptr_t)dl.data + dl.byte_offset)
        return TPI_INVALID("the negative strides lead before all memory");
    *data = dl.data ? dl.data + dl.byte_offset - before : NULL;
    return TP_OK;
}

static tp_status describe(const void *dl_tensor, int rank, tp_tensor *tensor) {
    if (!tensor) return TPI_INVALID("tensor is NULL");
    tpi_tensor found;
    void *data;
    TPI_TRY(tpi_dlpack_import(dl_tensor, rank, &found, &data));
    *tensor = tpi_tensor_export(&found);
    return TP_OK;
}

tp_status tp_dlpack_describe(const void *dl_tensor, int rank, tp_tensor *tensor) {
    const tp_status status = describe(dl_tensor, rank, tensor);
    if (status != TP_OK) tpi_prefix_error("%s", __func__);
    return status;
}
