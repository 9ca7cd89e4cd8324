/* A long reduction, cut into chunks. Each window has the same number of chunks, and each chunk has
 * one partial result. Here are two windows of 7 places, in chunks of 3:
 *
 *     source     0 1 2 3 4 5 6   7 8 9 . . . .
 *                \___/ \___/ |   \___/ \___/ |
 *     partials     0     1   2     3     4   5
 *                  \_________/     \_________/
 *     results           0               1
 *
 * Partials lie in a tensor of type s64. One of floats is an f64, and one of integers an s64. For a
 * pool with indices it is a tpi_winner. The maximum of u32 or u64 is signed, by a flip of its top
 * bit. */
#ifndef TILEPOOL_BASE_CHUNKS_H
#define TILEPOOL_BASE_CHUNKS_H

#include "src/base/op.h"

typedef struct {
    tpi_pool_op pool; /* its windows have no dilation, and each has a real tap */
    int64_t images;   /* in a window: all for a sum over N, and else 1 */
    uint8_t type;     /* of the source */
    bool has_indices;
    uint16_t lengths[TPI_AXES]; /* of a chunk; narrow, since every node has room for this op */
} tpi_chunked_op;

/* Of equal values the least tap wins. */
typedef struct {
    int32_t value; /* an integer, or the bits of an f32. A NaN is infinity */
    int32_t tap; /* its number in the window; the complement for a NaN, and the largest for none */
} tpi_winner;

/* Gives the most real taps that a window has along an axis. */
static inline int64_t tpi_window_length(const tpi_chunked_op *op, int axis) {
    if (axis < TPI_D) return axis == TPI_N ? op->images : 1;
    const tpi_axis *along = &op->pool.window.axes[axis - TPI_D];
    return tpi_min(along->kernel, along->in);
}

/* Gives the chunks of a window along an axis. */
static inline int64_t tpi_chunk_count(const tpi_chunked_op *op, int axis) {
    return tpi_ceil_div(tpi_window_length(op, axis), op->lengths[axis]);
}

/* The source places of one partial along an axis. A short window ends with empty chunks, which lie
 * at its last place, so that no chunk begins before an earlier one. */
static inline tpi_taps tpi_chunk_taps(const tpi_chunked_op *op, int axis, int64_t partial) {
    if (axis == TPI_C) return (tpi_taps){partial, 1, 0};
    const int64_t count = tpi_chunk_count(op, axis);
    const int64_t output = partial / count, before = partial % count * op->lengths[axis];
    const tpi_taps window = axis == TPI_N
                                ? (tpi_taps){output * op->images, op->images, 0}
                                : tpi_axis_taps(&op->pool.window.axes[axis - TPI_D], output);
    return (tpi_taps){window.first + tpi_min(before, window.count - 1),
                      tpi_clamp(window.count - before, 0, op->lengths[axis]),
                      window.skipped + before};
}

#endif
