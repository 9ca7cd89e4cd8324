/* A pipeline's algorithm, as a list of funcs. As in Halide, a func defines a value at each place of
 * a tensor, from earlier funcs, and says nothing of where that value is kept or when it is made.
 * Lowerings add funcs. If memory runs out, the calls go on giving func 0, and `has_failed` is set.
 */
#ifndef TILEPOOL_KERNELS_PIPELINE_FUNC_H
#define TILEPOOL_KERNELS_PIPELINE_FUNC_H

#include "src/base/op.h"

enum { TPI_MAX_TAPS = 16 };

enum { TPI_MAX_STRIDE_ALONG_ROW = 8 };

/* Where a pixel has one element, a window with any other stride along W takes one place at a time.
 */
static inline bool tpi_stride_is_shuffled(int64_t stride) {
    return stride <= TPI_MAX_STRIDE_ALONG_ROW && (stride & (stride - 1)) == 0;
}

/* A row is unrolled if it has at most this many vectors, or this many pixels of whole vectors. A
 * program goes over a row of pixels once for each vector of them, so wider ones would defeat the
 * prefetchers. */
enum { TPI_MAX_ROW_VECTORS = 16, TPI_MAX_ROW_PIXELS = 32, TPI_MAX_ROW_CHANNELS = 64 };

typedef enum {
    TPI_FUNC_INPUT,
    TPI_FUNC_CONSTANT,
    TPI_FUNC_TABLE,    /* a number for each window of a pool along one axis */
    TPI_FUNC_MAP,      /* its arguments broadcast */
    TPI_FUNC_QUOTIENT, /* of a sum, a whole divisor, and that divisor's reciprocal */
    TPI_FUNC_WINDOW,   /* reduces one tap of each argument */
    TPI_FUNC_OUTPUT,
} tpi_func_kind;

/* Memory that outlives a run of the pipeline. */
typedef struct {
    int slot;           /* where a run finds its view and, for an output, its box */
    tpi_tensor tensor;  /* with the strides of that view */
    bool is_prefetched; /* no cache is likely to hold it */
    /* The rest is for outputs. */
    bool is_nontemporal;
    bool has_own_box; /* outputs that say so, and have equal dims, have equal boxes in any tile */
    bool holds_all_needed; /* in each tile, its box has all that the pipeline needs of its argument
                            */
    tpi_box first_box;     /* in the first tile. Along an axis that is not cut, all tiles have it */
} tpi_func_memory;

typedef enum {
    TPI_REDUCE_SUM, /* of f32, whose taps are first added in pairs, or of integers as s32 */
    TPI_REDUCE_MAX, /* of f32 or of integers; a NaN wins */
    TPI_REDUCE_MAX_OF_NUMBERS, /* of f32, none of which is NaN */
} tpi_reduction;

/* Place x takes tap i from place x * stride + offsets[i] of argument i. A tap outside its argument
 * counts for nothing, and a maximum has at least one inside. */
typedef struct {
    tpi_reduction reduction;
    int axis; /* TPI_D, TPI_H or TPI_W */
    int64_t stride;
    int64_t
        dilation; /* a maximum may take a tap in place of one that is some dilations further out */
    int64_t offsets[TPI_MAX_TAPS];
    int64_t bytes_summed; /* by a sum of integers, with the sums that it takes; else 0 */
} tpi_func_window;

typedef enum { TPI_TABLE_OF_DIVISORS, TPI_TABLE_OF_RECIPROCALS, TPI_TABLE_OF_TAPS } tpi_table_kind;

typedef struct {
    tpi_table_kind kind;
    const tpi_pool_op *op; /* outlives the pipeline */
    int axis;
} tpi_func_table;

typedef struct {
    tpi_func_kind kind;
    tp_type type;
    int64_t dims[TPI_AXES];
    int64_t extents[TPI_AXES]; /* the most that one tile needs */
    int argument_count, arguments[TPI_MAX_TAPS];
    uint32_t margin; /* the element that windows along W find past the ends of its rows */
    union {
        tpi_func_memory memory;
        float constant;
        tpi_func_table table;
        tpi_map_op map;
        bool sum_is_finite; /* of a quotient, unless it is NaN */
        tpi_func_window window;
    };
} tpi_func;

typedef struct {
    tpi_func *at;
    int count, capacity;
    bool has_failed;
    /* A sum may leave f32's range although its average does not. A lowering that builds one sets
     * `may_overflow`. If a tile then raises the overflow flag, it is run again on funcs that were
     * built with `avoids_overflow`. Those must give the same bits wherever the first were finite.
     */
    bool may_overflow, avoids_overflow;
} tpi_funcs;

/* The first func is an input or a constant. If adding that one fails, nothing more may be added. */
int tpi_func_add(tpi_funcs *funcs, const tpi_func *func);

int tpi_func_constant(tpi_funcs *funcs, float number);

/* Adds a map or a quotient, whose dims are those that its arguments broadcast to. */
int tpi_func_pointwise(tpi_funcs *funcs, tpi_func func);

static inline int tpi_func_convert(tpi_funcs *funcs, int x, tp_type type) {
    return tpi_func_pointwise(funcs,
                              (tpi_func){TPI_FUNC_MAP, type, .argument_count = 1, .arguments = {x},
                                         .map = {.kind = TPI_MAP_CONVERT}});
}

/* These three give an f32. */
static inline int tpi_func_eltwise(tpi_funcs *funcs, int x, tp_eltwise_op op, float alpha,
                                   float beta) {
    const tpi_map_op map = {TPI_MAP_ELTWISE, op, .alpha = alpha, .beta = beta};
    return tpi_func_pointwise(
        funcs, (tpi_func){TPI_FUNC_MAP, TP_F32, .argument_count = 1, .arguments = {x}, .map = map});
}

static inline int tpi_func_binary(tpi_funcs *funcs, int a, tp_binary_op op, int b) {
    return tpi_func_pointwise(funcs, (tpi_func){TPI_FUNC_MAP, TP_F32, .argument_count = 2,
                                                .arguments = {a, b},
                                                .map = {TPI_MAP_BINARY, .binary = op}});
}

static inline int tpi_func_select(tpi_funcs *funcs, int condition, int a, int b) {
    return tpi_func_pointwise(funcs, (tpi_func){TPI_FUNC_MAP, TP_F32, .argument_count = 3,
                                                .arguments = {a, b, condition},
                                                .map = {.kind = TPI_MAP_SELECT}});
}

/* Such a sum fits an s16, and is stored as one. */
static inline bool tpi_is_short_sum(const tpi_func *func) {
    return func->kind == TPI_FUNC_WINDOW && func->window.bytes_summed > 0 &&
           func->window.bytes_summed <= INT16_MAX / UINT8_MAX;
}

static inline int64_t tpi_func_bytes(const tpi_func *func) {
    return tpi_is_short_sum(func) ? 2 : tpi_type_bytes(func->type);
}

static inline bool tpi_has_places(const tpi_func *func) {
    return func->dims[TPI_D] > 1 || func->dims[TPI_H] > 1 || func->dims[TPI_W] > 1;
}

static inline bool tpi_is_window_along_row(const tpi_func *func) {
    return func->kind == TPI_FUNC_WINDOW && func->window.axis == TPI_W;
}

/* Whether that tap of a window lies outside its argument at some place. */
static inline bool tpi_tap_may_be_outside(const tpi_funcs *funcs, const tpi_func *window, int tap) {
    const int axis = window->window.axis;
    const int64_t offset = window->window.offsets[tap];
    return offset < 0 || (window->dims[axis] - 1) * window->window.stride + offset >=
                             funcs->at[window->arguments[tap]].dims[axis];
}

/* Estimates the instructions of a map func by itself. */
int tpi_map_func_instructions(const tpi_funcs *funcs, const tpi_func *map);

float tpi_table_entry(const tpi_func_table *table, int64_t place);

#endif
