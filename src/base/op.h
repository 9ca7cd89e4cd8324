/* Checked descriptions of what nodes compute: the graph makes them and the kernels read them. */
#ifndef TILEPOOL_BASE_OP_H
#define TILEPOOL_BASE_OP_H

#include "src/base/window.h"
#include "tables/elementwise.h"

typedef enum {
    TPI_MAP_CONVERT, /* one operand, to the result's type */
    TPI_MAP_ELTWISE, /* one operand */
    TPI_MAP_BINARY,  /* a, b */
    TPI_MAP_SELECT,  /* a, b, condition */
    TPI_MAP_REKEY,   /* one operand: f8 to s8 keys of the same order, with NaN on top, or back */
    /* One operand, in reversed order: a float's negation or an integer's complement. A min pool is
     * a max pool between two of these. */
    TPI_MAP_INVERT,
    /* The two ends of an Lp pool, with p in alpha. See src/graph/ops/lp.c. */
    TPI_MAP_LP_POWER, /* one operand: |x|^p, which is 0 only where x is */
    TPI_MAP_LP_ROOT   /* one operand: x^(1/p), or infinity where 0 < x < beta */
} tpi_map_kind;

enum { TPI_MAP_OPERANDS = 3 };

/* An op that makes each element from the operands' elements at the same place. */
typedef struct {
    tpi_map_kind kind;
    tp_eltwise_op eltwise;
    tp_binary_op binary;
    float alpha, beta; /* with the header's defaults filled in */
    tp_overflow overflow;
} tpi_map_op;

static inline int tpi_map_operands(const tpi_map_op *op) {
    switch (op->kind) {
    case TPI_MAP_SELECT: return 3;
    case TPI_MAP_BINARY: return 2;
    case TPI_MAP_CONVERT:
    case TPI_MAP_ELTWISE:
    case TPI_MAP_REKEY:
    case TPI_MAP_INVERT:
    case TPI_MAP_LP_POWER:
    case TPI_MAP_LP_ROOT: break;
    }
    return 1;
}

/* A sum whose terms each pass through at most this many f32 additions is within 2e-6 of the sum of
 * their magnitudes, with five roundings to spare for its divisor. */
enum { TPI_MAX_ADDITIONS = 28 };

/* No sum can ask for fewer, since the prebuilt pool cuts no smaller pieces. */
enum { TPI_MIN_ADDITIONS = 3 };

/* A sum over N or C. */
typedef struct {
    int axis;
    bool is_mean;
} tpi_sum_op;

/* A pool, forward or backward. */
typedef struct {
    tp_pool_kind kind; /* a max or an average, from which the other kinds are built */
    tp_nan_rule nan;   /* of a max. An average that skips NaNs is built from other nodes */
    /* Max: what a window gives if no tap counts. Minus infinity, its source type's lowest, or 0
     * for the magnitudes of an Lp pool. */
    double lowest;
    int64_t divisor; /* averages: 0 to count taps */
    /* Forward averages: the most f32 additions that a tap may pass through, or 0 for any number. */
    int max_additions;
    float p; /* of the Lp pool whose sum this is, or 0 */
    tp_index_format format;
    const struct tpi_mask *mask; /* of a footprint; else NULL */
    tpi_window window;
} tpi_pool_op;

/* One axis's factor in the divisor of an average; never 0. A divisor that the caller gave counts
 * as the depth's. */
static inline int64_t tpi_pool_divisor(const tpi_pool_op *op, int spatial, int64_t output) {
    const tpi_axis *axis = &op->window.axes[spatial];
    if (op->divisor) return spatial == TPI_DEPTH ? op->divisor : 1;
    if (output >= axis->inner_begin && output < axis->inner_end) return axis->kernel;
    int64_t count = op->kind == TP_POOL_AVG_INCLUDE_PAD && !axis->adaptive
                        ? tpi_axis_taps_before(axis, output * axis->stride,
                                               axis->pad_begin + axis->in + axis->pad_end)
                        : tpi_axis_taps(axis, output).count;
    return tpi_max(count, 1);
}

/* The type of TP_INDEX_WINDOW indices. */
static inline tp_type tpi_window_index_type(const tpi_window *window) {
    return window->taps <= UINT8_MAX ? TP_U8 : TP_S32;
}

#endif
