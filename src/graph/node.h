/* A graph is a list of nodes, each after its operands. Each node makes one value. */
#ifndef TILEPOOL_GRAPH_NODE_H
#define TILEPOOL_GRAPH_NODE_H

#include "src/base/op.h"

typedef enum {
    TPI_NODE_INPUT,
    TPI_NODE_OUTPUT,       /* value: of its type; after the layout pass, written in its place */
    TPI_NODE_MAP,          /* as tpi_map_kind lists them */
    TPI_NODE_REORDER,      /* value: the same elements in another layout */
    TPI_NODE_POOL,         /* source, and the epilogue's scale and bias */
    TPI_NODE_INDICES,      /* pool, which it directly follows: its second result, window indices */
    TPI_NODE_FLAT_INDICES, /* window indices */
    TPI_NODE_BACKWARD,     /* gradient, and a max pool's indices */
    TPI_NODE_UNPOOL        /* values, indices */
} tpi_node_kind;

enum { TPI_NONE = -1, TPI_OPERANDS = 3 };
enum { TPI_POOL_SOURCE, TPI_POOL_SCALE, TPI_POOL_BIAS };

typedef struct {
    tpi_node_kind kind;
    int operands[TPI_OPERANDS]; /* TPI_NONE where absent */
    int number;                 /* of the caller's value that it is, or serves */
    bool attached;              /* added by a pass to feed one node, in whose tiles it runs */
    bool any_layout;            /* an input or output whose layout the layout pass picks */
    tpi_tensor tensor;
    union {
        tpi_map_op map;
        tpi_pool_op pool;
    };
} tpi_node;

typedef struct {
    tpi_node *at;
    int count, capacity;
} tpi_nodes;

/* A node with one operand, or none, and no op yet. */
tpi_node tpi_node_make(tpi_node_kind kind, int operand, const tpi_tensor *tensor);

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

static inline bool tpi_has_indices(const tpi_nodes *nodes, int pool) {
    return pool + 1 < nodes->count && nodes->at[pool + 1].kind == TPI_NODE_INDICES;
}

/* One step of a pass. `node` is a copy of node `old` with its operands renumbered. The step
 * appends to `to` whatever takes its place, and sets *moved to the node that gives its value. */
typedef tp_status tpi_rewrite_node(void *pass, int old, tpi_node *node, tpi_nodes *to, int *moved);

/* Fills `to`, which the caller frees whatever the status. */
tp_status tpi_rewrite(const tpi_nodes *from, tpi_rewrite_node *step, void *pass, tpi_nodes *to);

#endif
