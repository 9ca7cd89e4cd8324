/* A graph is a list of nodes, each after its operands. Each node makes one value. */
#ifndef TILEPOOL_GRAPH_NODE_H
#define TILEPOOL_GRAPH_NODE_H

#include "src/base/chain.h"

typedef enum {
    TPI_NODE_INPUT,
    TPI_NODE_OUTPUT,       /* value: of its type */
    TPI_NODE_MAP,          /* as tpi_map_kind lists them */
    TPI_NODE_REORDER,      /* value: the same elements in another layout */
    TPI_NODE_POOL,         /* source, and the epilogue's scale and bias */
    TPI_NODE_INDICES,      /* pool, which it directly follows: its second result, window indices */
    TPI_NODE_FLAT_INDICES, /* window indices */
    TPI_NODE_BACKWARD,     /* gradient, and a max pool's indices */
    TPI_NODE_UNPOOL,       /* values, indices */
    TPI_NODE_CONSTANT,     /* one f32 everywhere, or an empty tensor */
    TPI_NODE_SLICE,        /* value, which is no slice */
    TPI_NODE_CONCAT,       /* a part, and the node of the part before it. The last is the value */
    TPI_NODE_CHAIN,        /* as tpi_chain tells */
    TPI_NODE_SUM,          /* f32 value, over its N or its C */
    TPI_NODE_PICK,         /* f32 value, indices: the element at each index */
    /* These two copy their first operand, and recompute what is not finite in it. See lp.c. */
    TPI_NODE_LP,         /* an Lp pool as f32 gives it, and its source */
    TPI_NODE_LP_GRADIENT /* the source's gradient likewise, the source, the pool and its gradient */
} tpi_node_kind;

/* Why the layout pass added a conversion. */
typedef enum {
    TPI_FOR_SPEED,
    TPI_FOR_POLICY,
    TPI_FOR_GAPS,
    TPI_FOR_OPERANDS,
    TPI_FOR_OUTPUT
} tpi_purpose;

enum { TPI_NONE = -1, TPI_OPERANDS = TPI_CHAIN_OPERANDS };

/* Far above TP_MAX_NODES, since passes add nodes. No node has this number. */
enum { TPI_MOST_NODES = (1 << 24) - 1 };
enum { TPI_POOL_SOURCE, TPI_POOL_SCALE, TPI_POOL_BIAS };
enum { TPI_LP_FAST, TPI_LP_SOURCE, TPI_LP_NORMS, TPI_LP_GRADIENT };

typedef struct {
    tpi_node_kind kind;
    int operands[TPI_OPERANDS]; /* TPI_NONE where absent */
    int number;                 /* of the caller's value that it is, or serves */
    bool attached;              /* it has no stage of its own: each that reads it makes it anew */
    bool any_layout;            /* an input or output whose layout the layout pass picks */
    tpi_tensor tensor;
    union {
        tpi_map_op map;
        tpi_pool_op pool;
        tpi_chain chain;
        int64_t origin[TPI_AXES]; /* of a slice in its operand, or of a part in its concat */
        tpi_purpose purpose;
        float constant;
    };
} tpi_node;

typedef struct {
    tpi_node *at;
    int count, capacity;
} tpi_nodes;

/* A node with one operand, or none, and no op yet. */
tpi_node tpi_node_make(tpi_node_kind kind, int operand, const tpi_tensor *tensor);

/* A view with no strides, unless the tensor is empty. */
tpi_node tpi_node_constant(const tpi_tensor *like, float value);

tp_status tpi_nodes_append(tpi_nodes *nodes, const tpi_node *node, int *index);
void tpi_nodes_free(tpi_nodes *nodes);

/* Appends a conversion of a value to another type. */
tp_status tpi_nodes_convert(tpi_nodes *nodes, int value, tp_type type, int *index);

/* For each node, how many operands name it. Freed by the caller; NULL if out of memory. */
int *tpi_nodes_count_uses(const tpi_nodes *nodes);

/* Whether it takes values from a pool's outputs back to its inputs. */
static inline bool tpi_node_reverses(const tpi_node *node) {
    return node->kind == TPI_NODE_BACKWARD || node->kind == TPI_NODE_UNPOOL;
}

/* Whether its kernels need operands in its own layout. */
static inline bool tpi_node_has_window(const tpi_node *node) {
    return node->kind == TPI_NODE_POOL || tpi_node_reverses(node);
}

static inline bool tpi_node_repairs(const tpi_node *node) {
    return node->kind == TPI_NODE_LP || node->kind == TPI_NODE_LP_GRADIENT;
}

static inline bool tpi_node_is_map(const tpi_node *node) {
    return node->kind == TPI_NODE_MAP || node->kind == TPI_NODE_CHAIN;
}

static inline bool tpi_node_is_port(const tpi_node *node) {
    return node->kind == TPI_NODE_INPUT || node->kind == TPI_NODE_OUTPUT;
}

/* Whether its value is there before the first stage. */
static inline bool tpi_node_is_given(const tpi_node *node) {
    return node->kind == TPI_NODE_INPUT || node->kind == TPI_NODE_CONSTANT;
}

/* Whether it takes the elements of that operand, and does not only follow it. */
static inline bool tpi_node_reads(const tpi_node *node, int which) {
    return node->operands[which] != TPI_NONE && node->kind != TPI_NODE_INDICES &&
           !(node->kind == TPI_NODE_CONCAT && which == 1);
}

static inline bool tpi_has_indices(const tpi_nodes *nodes, int pool) {
    return pool + 1 < nodes->count && nodes->at[pool + 1].kind == TPI_NODE_INDICES;
}

/* Whether a concat's node holds its last part. */
bool tpi_ends_concat(const tpi_nodes *nodes, const tpi_node *node);

/* One step of a pass. `node` is a copy of node `old` with its operands renumbered. The step
 * appends to `to` whatever takes its place, and sets *moved to the node that gives its value. */
typedef tp_status tpi_rewrite_node(void *pass, int old, tpi_node *node, tpi_nodes *to, int *moved);

/* Fills `to`, which the caller frees whatever the status. */
tp_status tpi_rewrite(const tpi_nodes *from, tpi_rewrite_node *step, void *pass, tpi_nodes *to);

#endif
