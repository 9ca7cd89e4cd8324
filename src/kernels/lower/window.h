/* Windows as funcs of a pipeline. window.c reduces along one axis, and the lowerings of pools
 * (pool.c), their indices (argmax.c) and their gradients (pool_backward.c) are built from that. */
#ifndef TILEPOOL_KERNELS_LOWER_WINDOW_H
#define TILEPOOL_KERNELS_LOWER_WINDOW_H

#include "src/kernels/lower/lower.h"

/* The windows along one axis, and how they reduce. Those of a sum may be empty, and its `pad_begin`
 * may be negative. */
typedef struct {
    tpi_axis axis;
    int along; /* TPI_D, TPI_H or TPI_W */
    bool is_sum, has_no_nan, has_positions;
    int64_t pixel;   /* the elements that lie side by side at each place */
    int64_t extent;  /* the most places of the result that one tile needs */
    int64_t largest; /* in a sum of small integers, the magnitude that a place may have; else 0 */
    int64_t sharers; /* of a core of longer windows, how many of those share it; else 0 */
    int lane_bytes;  /* of an element, while it is reduced */
    int first_own;   /* the funcs before this one may have readers in other nodes */
} tpi_axis_windows;

/* The two funcs of a reduction. The second is negative unless a maximum keeps track of its winners.
 */
typedef struct {
    int values, positions;
    bool is_ordered; /* as TPI_REDUCE_ORDERED_ARGMAX asks */
} tpi_reduced;

/* Whether programs can take these windows. */
bool tpi_axis_windows_fit(const tpi_axis_windows *windows);

/* Counts the additions that a tap passes through, at most. */
int64_t tpi_axis_windows_additions(const tpi_axis_windows *windows);

/* Estimates the cycles for a source of that many vectors, where one tap of a vector takes `tap`. */
double tpi_axis_windows_cycles(const tpi_axis_windows *windows, double vectors, int64_t lanes,
                               double tap);

tpi_reduced tpi_reduce_along(tpi_funcs *funcs, const tpi_axis_windows *windows, tpi_reduced x);

/* Sums tap i of sources[i], for up to TPI_MAX_TAPS taps. All are the node's own funcs. */
int tpi_sum_along(tpi_funcs *funcs, const tpi_axis_windows *windows, const int *sources);

/* Gives the low 16 bits of an s32, or the rest. Up to 2^15 of either add up within s32. */
int tpi_half_of_s32(tpi_funcs *funcs, int x, bool is_high);

/* Multiplies the func `factor`, unless that is negative, by a pool's tables for all axes. Ratios
 * give the reciprocal of the divisor, rounded just once for a whole window. */
int tpi_product_of_tables(tpi_funcs *funcs, const tpi_pool_op *op, tpi_table_kind kind,
                          const int64_t *extents, int factor);

/* Gives a pool's divisors as f64. */
int tpi_f64_divisors(tpi_funcs *funcs, const tpi_pool_op *op, const int64_t *extents);

/* The narrowest type for a sum of integers that has at most this magnitude. */
static inline tp_type tpi_type_of_sum(tp_type terms, int64_t largest) {
    const tp_type narrow = tpi_type_is_signed(terms) ? TP_S16 : TP_U16;
    return largest <= (int64_t)tpi_type_highest(narrow) ? narrow : TP_S32;
}

static inline int64_t tpi_pixel_of(tp_layout layout, const tpi_tensor *tensor) {
    return layout == TP_NSPC ? tensor->dims[TPI_C] : tpi_layout_block(layout);
}

/* Counts a tensor's vectors of that many lanes. A pixel of several vectors fills its last. */
static inline double tpi_vectors_in(const tpi_tensor *tensor, tp_layout layout, int64_t lanes) {
    const int64_t *dims = tensor->dims, pixel = tpi_pixel_of(layout, tensor);
    const int64_t channels =
        tpi_round_up(dims[TPI_C], pixel > lanes ? tpi_max(lanes, tpi_layout_block(layout)) : pixel);
    return (double)dims[TPI_N] * (double)channels * (double)dims[TPI_D] * (double)dims[TPI_H] *
           (double)dims[TPI_W] / (double)lanes;
}

/* Describes a pool's own windows along one axis. */
static inline tpi_axis_windows tpi_axis_windows_of(const tpi_pool_op *op, int along,
                                                   int64_t pixel) {
    return (tpi_axis_windows){op->window.axes[along - TPI_D], along, op->kind != TP_POOL_MAX,
                              .pixel = pixel, .lane_bytes = 4};
}

static inline bool tpi_axis_windows_change_nothing(const tpi_axis_windows *windows) {
    const tpi_axis *axis = &windows->axis;
    return axis->kernel == 1 && axis->stride == 1 && axis->pad_begin == 0 && axis->out == axis->in;
}

/* Reduces the values of a max pool, and gives its window indices too. `like` has all that the
 * three axes share. */
tpi_reduced tpi_define_argmax(tpi_funcs *funcs, const tpi_definition *node,
                              const tpi_axis_windows *like, int x);

/* Whether a pool's positions are within their range. */
bool tpi_positions_fit(const tpi_window *window);

/* Subtracts from flat indices that of each window's tap 0, padded or not. */
int tpi_relative_indices(tpi_funcs *funcs, const tpi_pool_op *op, int indices);

/* Whether the flat indices into a source with that N and C are within s32. */
bool tpi_flat_indices_fit(const tpi_pool_op *op, const tpi_tensor *like);

/* Whether row programs can sum and divide an average of these integers as s32. */
bool tpi_sums_fit_s32(const tpi_pool_op *op, tp_type source);

/* These are the hooks of tpi_lowering. */
double tpi_pool_pipeline_cycles(const tpi_kernel_request *request);
int tpi_define_pool(tpi_funcs *funcs, const tpi_definition *node);
double tpi_flat_indices_pipeline_cycles(const tpi_kernel_request *request);
int tpi_define_flat_indices(tpi_funcs *funcs, const tpi_definition *node);
double tpi_backward_pipeline_cycles(const tpi_kernel_request *request);
int tpi_define_backward(tpi_funcs *funcs, const tpi_definition *node);

#endif
