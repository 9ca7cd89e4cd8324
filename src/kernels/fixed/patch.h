/* What scatter and spread share. They cut a box into patches, whose size bounds their scratch. */
#ifndef TILEPOOL_KERNELS_FIXED_PATCH_H
#define TILEPOOL_KERNELS_FIXED_PATCH_H

#include "src/kernels/fixed/backward_table.h"

/* The memory of a shape. Strides are in bytes, and a pixel's lanes are dense. */
typedef struct {
    char *data;
    int64_t size; /* of an element */
    int64_t strides[TPI_AXES];
} tpi_array;

const tpi_backward_table *tpi_backward_table_of(tpi_target target);

tpi_shape tpi_shape_of_extents(tp_layout layout, const int64_t extents[TPI_AXES]);
tpi_shape tpi_shape_of(tp_layout layout, const tpi_box *box);
int64_t tpi_shape_elements(const tpi_shape *shape); /* saturated */

tpi_array tpi_array_in_view(const tpi_view *view, const tpi_box *box);
tpi_array tpi_dense_array(void *data, int64_t size, const tpi_shape *shape);

/* The loops over two arrays of one shape. The innermost is dense in both. */
tpi_nest tpi_nest_of_arrays(const tpi_array *to, const tpi_array *from, const tpi_shape *shape);

void tpi_clear_array(const tpi_array *array, const tpi_shape *shape);

/* Loads a box densely, as the table's `load` does. */
void tpi_load_box(const tpi_backward_kernel *kernel, int32_t *to, const tpi_view *view,
                  const tpi_box *box, tp_type type, int64_t base);

/* Adds an array with room for a vector after it to *bytes of workspace, and returns its offset. */
int64_t tpi_reserve(int64_t *bytes, int64_t count, int64_t size);

/* Sets the kernel's patch to about the largest whose `bytes` are within the budget. A patch always
 * spans a few overlaps of its windows, since their values are read again for its neighbours. */
void tpi_choose_patch(tpi_backward_kernel *kernel, int64_t budget,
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
