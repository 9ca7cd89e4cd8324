/* What scatter and spread share. They cut a box into patches, whose size bounds their scratch. */
#ifndef TILEPOOL_KERNELS_FIXED_PATCH_H
#define TILEPOOL_KERNELS_FIXED_PATCH_H

#include "src/kernels/fixed/backward_tables.h"

/* The memory of a shape. Strides are in bytes, and a pixel's channels are dense. */
typedef struct {
    char *data;
    int64_t size; /* of an element */
    int64_t strides[TPI_AXES];
} tpi_array;

static inline tpi_shape tpi_shape_of_extents(tp_layout layout, const int64_t extents[TPI_AXES]) {
    const int64_t block = tpi_layout_block(layout), channels = extents[TPI_C];
    const int64_t groups =
        layout == TP_NSPC ? 1 : (channels + block - 1) >> __builtin_ctzll((uint64_t)block);
    return (tpi_shape){{extents[TPI_N], groups, extents[TPI_D], extents[TPI_H], extents[TPI_W]},
                       layout == TP_NSPC ? channels : block};
}

static inline tpi_shape tpi_shape_of(tp_layout layout, const tpi_box *box) {
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(box, axis);
    return tpi_shape_of_extents(layout, extents);
}

int64_t tpi_shape_elements(const tpi_shape *shape); /* saturated */

static inline tpi_array tpi_array_in_view(const tpi_view *view, const tpi_box *box) {
    tpi_array array = {tpi_view_at(view, box->begin), tpi_type_bytes(view->tensor.type), {0}};
    for (int axis = 0; axis < TPI_AXES; axis++) array.strides[axis] = view->tensor.strides[axis];
    return array;
}

static inline tpi_array tpi_dense_array(void *data, int64_t size, const tpi_shape *shape) {
    const int64_t *counts = shape->counts, pixel = size * shape->group_size,
                  row = pixel * counts[TPI_W];
    const int64_t slice = row * counts[TPI_H], group = slice * counts[TPI_D];
    return (tpi_array){data, size, {group * counts[TPI_C], group, slice, row, pixel}};
}

/* The loops over two arrays of one shape. The innermost is dense in both. */
tpi_nest tpi_nest_of_arrays(const tpi_array *to, const tpi_array *from, const tpi_shape *shape);

void tpi_clear_array(const tpi_array *array, const tpi_shape *shape);

/* Adds an array with room for a vector after it to *bytes of workspace, and returns its offset. */
int64_t tpi_reserve(int64_t *bytes, int64_t count, int64_t size);

/* Sets the kernel's patch to the least that is efficient. It spans a few overlaps of its windows,
 * since their values are read again for its neighbours, and lies in long runs of memory. */
void tpi_start_patch(tpi_backward_kernel *kernel);

/* Doubles its extents, innermost first, while its `bytes` stay within the budget. */
void tpi_grow_patch(tpi_backward_kernel *kernel, int64_t budget,
                    int64_t (*bytes)(const tpi_backward_kernel *, const int64_t[TPI_AXES]));

/* Cuts a box evenly into parts of at most `limits`. The parts of a plane come in row-major order,
 * and each comes for all planes before the next. */
typedef struct {
    tpi_box whole, part;
    int64_t steps[TPI_AXES];
} tpi_box_cutter;

tpi_box_cutter tpi_first_part(tp_layout layout, const tpi_box *box, const int64_t limits[TPI_AXES]);
bool tpi_next_part(tpi_box_cutter *cutter);

#endif
