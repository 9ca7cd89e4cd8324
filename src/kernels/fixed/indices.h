/* How indices number the elements, and the scalar kernels that decode them. */
#ifndef TILEPOOL_KERNELS_FIXED_INDICES_H
#define TILEPOOL_KERNELS_FIXED_INDICES_H

#include "src/base/op.h"

/* An index in the op's format is plane * (n * C + c) + the sum of unit * digit over the axes. A
 * digit is a tap's number or a coordinate, and is below its radix. */
typedef struct {
    int64_t radix[TPI_SPATIAL], unit[TPI_SPATIAL];
    int64_t count; /* the product of the radices */
    int64_t plane;
} tpi_numbering;

tpi_numbering tpi_numbering_of(const tpi_pool_op *op);

/* Gives the flat distance of a window's tap from its tap 0. It may wrap. */
static inline uint64_t tpi_tap_distance(const tpi_axis *axes, const tpi_numbering *flat,
                                        int64_t tap) {
    uint64_t distance = 0;
    for (int i = TPI_WIDTH; i >= 0; i--) {
        distance += (uint64_t)(tap % axes[i].kernel * axes[i].dilation) * (uint64_t)flat->unit[i];
        tap /= axes[i].kernel;
    }
    return distance;
}

/* Moves `at` from an index's own place to the element of the source that it names. Returns false if
 * it names none. The source has this many channels. */
bool tpi_follow_index(const tpi_pool_op *op, const tpi_numbering *numbering, int64_t channels,
                      int64_t index, int64_t at[TPI_AXES]);

static inline int64_t tpi_index_at(const tpi_view *indices, const int64_t at[TPI_AXES]) {
    const void *index = tpi_view_at(indices, at);
    if (indices->tensor.type == TP_U8) return *(const uint8_t *)index;
    return indices->tensor.type == TP_S32 ? *(const int32_t *)index : *(const int64_t *)index;
}

/* Takes the element of `source` that each index names, or 0 where it names none. */
void tpi_pick_run(const tpi_pool_op *op, const tpi_view *result, const tpi_view *source,
                  const tpi_view *indices, const tpi_box *box);

/* Turns window indices into flat ones. Both views walk as `layout`. The window indices are a
 * pool's own, and so in range. */
void tpi_flatten_run(const tpi_pool_op *op, tp_layout layout, const tpi_view *flat,
                     const tpi_view *window, const tpi_box *box);

/* Estimates its cycles on one core, for indices with these dims. */
double tpi_flatten_cycles(const tpi_pool_op *op, tp_layout layout, const int64_t dims[TPI_AXES]);

#endif
