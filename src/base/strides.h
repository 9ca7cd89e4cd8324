/* The same memory as a tensor of other axes. Each view starts at the same element, and has a dense
 * layout's name if its strides are that layout's. */
#ifndef TILEPOOL_BASE_STRIDES_H
#define TILEPOOL_BASE_STRIDES_H

#include "src/base/tensor.h"

/* Axis i of the view is axis order[i] of `from`. Only the view's rank is read. Returns false, and
 * leaves the view alone, if strides cannot express it. */
bool tpi_view_permuted(const tpi_tensor *from, const int order[TPI_AXES], tpi_tensor *view);

/* The same for the elements of `from` in row-major order, with the view's rank and dims. */
bool tpi_view_reshaped(const tpi_tensor *from, tpi_tensor *view);

/* The bytes from a tensor's lowest address to its element 0. */
int64_t tpi_first_offset(const tpi_tensor *tensor);

static inline bool tpi_is_reversed(const tpi_tensor *tensor, int axis) {
    return tensor->dims[axis] > 1 && tensor->strides[axis] < 0;
}

static inline bool tpi_has_reversed_axis(const tpi_tensor *tensor) {
    bool found = false;
    for (int axis = 0; axis < TPI_AXES; axis++) found |= tpi_is_reversed(tensor, axis);
    return found;
}

/* The same addresses, with every axis ascending from the lowest. */
static inline tpi_tensor tpi_ascending(const tpi_tensor *tensor) {
    tpi_tensor ascending = *tensor;
    for (int axis = 0; axis < TPI_AXES; axis++)
        if (tensor->strides[axis] < 0) ascending.strides[axis] = -tensor->strides[axis];
    return ascending;
}

/* Lists the axes by their keys, from the largest. Equal ones keep their order. */
void tpi_sort_descending(const int64_t keys[TPI_AXES], int order[TPI_AXES]);

static inline void tpi_invert_order(const int order[TPI_AXES], int inverse[TPI_AXES]) {
    for (int axis = 0; axis < TPI_AXES; axis++) inverse[order[axis]] = axis;
}

#endif
