/* A graph is a list of nodes, each after its operands. Each node makes one value. */
#ifndef TILEPOOL_GRAPH_NODE_H
#define TILEPOOL_GRAPH_NODE_H

#include "src/graph/kind.h"

enum { TPI_NONE = -1 };

/* This is far above TP_MAX_NODES, since passes add nodes. No node has this number. */
enum { TPI_MAX_NODES = (1 << 24) - 1 };

struct tpi_node {
    const tpi_node_kind *kind;
    int operands[TPI_OPERANDS]; /* TPI_NONE where absent */
    int number;                 /* of the caller's value that it is, or that a pass added it for */
    int outer_slice;     /* in a caller's graph, the slice that this one was cut from, or 0 */
    bool rematerialized; /* it has no stage of its own: each stage that reads it repeats it */
    bool any_layout;     /* an input or output whose layout the layout pass picks */
    tpi_tensor tensor;
    tpi_op op;
};

typedef struct {
    tpi_node *at;
    int count, capacity;
} tpi_nodes;

/* Makes a node with one operand, or with TPI_NONE none. Its attributes are zero. */
tpi_node tpi_node_make(const tpi_node_kind *kind, int operand, const tpi_tensor *tensor);

tp_status tpi_nodes_append(tpi_nodes *nodes, const tpi_node *node, int *index);
void tpi_nodes_free(tpi_nodes *nodes);

/* Counts, for each node, the operands that name it. The caller frees the counts, which are NULL if
 * memory ran out. */
int *tpi_nodes_count_uses(const tpi_nodes *nodes);

static inline bool tpi_node_is(const tpi_node *node, tpi_role role) {
    return node->kind->role == role;
}

static inline bool tpi_node_is_port(const tpi_node *node) {
    return tpi_node_is(node, TPI_ROLE_INPUT) || tpi_node_is(node, TPI_ROLE_OUTPUT);
}

/* Whether its value is there before the first stage. */
static inline bool tpi_node_is_given(const tpi_node *node) {
    return tpi_node_is(node, TPI_ROLE_INPUT) || tpi_node_is(node, TPI_ROLE_CONSTANT);
}

/* Whether all that it does is to store operand 0 in its own memory. */
static inline bool tpi_node_is_store(const tpi_node *node) {
    return tpi_node_is(node, TPI_ROLE_OUTPUT) || tpi_node_is(node, TPI_ROLE_PART);
}

/* Whether it has that operand, and takes its elements. */
static inline bool tpi_node_reads(const tpi_node *node, int which) {
    return node->operands[which] != TPI_NONE && !node->kind->operands[which].is_unread;
}

/* Whether node n + 1 is a second result of node n, as a pool's indices are. */
static inline bool tpi_has_indices(const tpi_nodes *nodes, int n) {
    return n + 1 < nodes->count && tpi_node_is(&nodes->at[n + 1], TPI_ROLE_SECOND_RESULT);
}

/* Descriptors share these: the keys of a kind with no attributes and of one with op.origin, and a
 * finishes_operand that always holds. */
void tpi_key_of_nothing(const tpi_node *node, tpi_key *key);
void tpi_key_of_origin(const tpi_node *node, tpi_key *key);
bool tpi_always_finishes(const tpi_node *node, const tpi_node *operand);

/* A pass does this for each node. `node` is a copy of node `old` with its operands renumbered. The
 * pass appends to `to` whatever takes its place, and sets *moved to the node with its value. */
typedef tp_status tpi_rewrite_node(void *pass, int old, tpi_node *node, tpi_nodes *to, int *moved);

/* Fills `to`, which the caller frees whatever the status. */
tp_status tpi_rewrite(const tpi_nodes *from, tpi_rewrite_node *rewrite, void *pass, tpi_nodes *to);

#endif
