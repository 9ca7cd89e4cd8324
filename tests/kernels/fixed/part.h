/* Boxes of tensors, and views that hold them between guard pages, as tiles have them. */
#ifndef TESTS_KERNELS_FIXED_PART_H
#define TESTS_KERNELS_FIXED_PART_H

#include "src/base/tensor.h"
#include "src/kernels/fixed/reorder.h"
#include "tests/support/buffer.h"
#include "tests/support/random.h"

typedef struct {
    tp_tensor whole; /* of rank 5 */
    tpi_box box;
    tp_tensor shape; /* the box's extents */
} region;

typedef struct {
    buffer memory;
    tpi_view view;
    int garbage; /* the byte that memory starts with */
} part;

region draw_region(random_source *source);

/* Holds the box and perhaps more of `whole`, whose axes of size 1 broadcast, in any layout. */
part draw_part(random_source *source, const tp_tensor *whole, const tpi_box *box);

/* All of a tensor of rank 5. */
part whole_part(const tp_tensor *tensor, buffer_placement placement);

/* The box of one element: number `index` of `box`, in row-major order. */
tpi_box element_box(const tpi_box *box, int64_t index);

/* That element's address, by the reference's arithmetic. */
unsigned char *part_element(const part *p, const tpi_box *box, int64_t index);

/* Fails the test if bytes outside the box were written, and leaves the part garbage again. */
void part_wipe(part *p, const tpi_box *box);

#endif
