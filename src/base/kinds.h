/* The registry of the kinds of node, which is all that the graph and the kernels share about them.
 * Kind `x` has its descriptor, tpi_node_x, in src/graph/ops, and its lowering, tpi_lowering_x,
 * in src/kernels/lower. The library does not link without both. */
#ifndef TILEPOOL_BASE_KINDS_H
#define TILEPOOL_BASE_KINDS_H

#include "src/base/border.h"
#include "src/base/chunks.h"
#include "src/base/custom.h"

/* Each comment lists the operands. */
#define TPI_FOR_EACH_KIND(X)                                                                       \
    X(input)        /* none */                                                                     \
    X(constant)     /* none */                                                                     \
    X(output)       /* value */                                                                    \
    X(map)          /* as tpi_map_kind lists them */                                               \
    X(reorder)      /* value */                                                                    \
    X(slice)        /* value */                                                                    \
    X(permute)      /* value */                                                                    \
    X(reshape)      /* value */                                                                    \
    X(pad)          /* value */                                                                    \
    X(pad_backward) /* the gradient of a pad's result */                                           \
    X(concat)       /* part, the node of the previous part */                                      \
    X(sum)          /* terms */                                                                    \
    X(custom)       /* as the caller gives them */                                                 \
    X(pool)         /* source */                                                                   \
    X(footprint)    /* source */                                                                   \
    X(correlate)    /* source, weights */                                                          \
    X(partials)     /* source: it reduces each chunk of a long window */                           \
    X(combine)      /* partials */                                                                 \
    X(indices)      /* pool */                                                                     \
    X(flat_indices) /* window indices */                                                           \
    X(backward)     /* gradient, indices of a max */                                               \
    X(unpool)       /* values, indices */                                                          \
    X(pick)         /* source, indices: it reads the tap that each index names */                  \
    X(lp)           /* the norms as f32 gave them, source */                                       \
    X(lp_gradient)  /* the sums as f32 gave them, source, norms, their gradient */                 \
    X(lp_tangent)   /* the sums as f32 gave them, source, norms, the source's tangent */

#define TPI_KIND_ID(name) TPI_KIND_##name,
typedef enum { TPI_FOR_EACH_KIND(TPI_KIND_ID) TPI_KINDS } tpi_kind_id;
#undef TPI_KIND_ID

/* The most operands that a node can have. */
enum { TPI_OPERANDS = 4 };

/* These number the operands of the three Lp kinds. */
enum { TPI_LP_FAST, TPI_LP_SOURCE, TPI_LP_NORMS, TPI_LP_VECTOR };

/* Why the layout pass added a reorder. ops/reorder.c has a sentence for each. */
typedef enum {
    TPI_FOR_SPEED,
    TPI_FOR_POLICY,
    TPI_FOR_GAPS,
    TPI_FOR_OPERANDS,
    TPI_FOR_OUTPUT,
    TPI_FOR_ALIAS,
    TPI_FOR_CUSTOM,
} tpi_purpose;

typedef struct {
    tpi_pool_op pool; /* for its window alone */
    bool is_flipped;  /* the last weight goes with the first tap */
    tp_border border; /* none, unless the planner has given the window pads */
} tpi_correlation_op;

/* A node's attributes. Its kind says which member holds them. */
typedef union {
    tpi_map_op map;
    tpi_pool_op pool; /* of every kind that has windows or indices */
    tpi_chunked_op chunked;
    tpi_correlation_op correlation;
    tpi_pad_op pad;
    tpi_sum_op sum;
    const tpi_custom_op *custom;
    int64_t origin[TPI_AXES]; /* of a slice in its operand, or of an operand in its concat */
    int axis;                 /* of a kind that works along one: TPI_N to TPI_W */
    int order[TPI_AXES];      /* of a permute: the operand's axis for each of the result's */
    tpi_purpose purpose;
    float constant;
} tpi_op;

#endif
