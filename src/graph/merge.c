/* Common subexpressions, found by hashing what each node computes. */
#include <string.h>

#include "src/base/alloc.h"
#include "src/graph/passes.h"

enum { KEY_WORDS = 2 + TPI_MAP_OPERANDS + TPI_AXES + 7 + 6 * TPI_SPATIAL };

/* Word by word, since structs have padding. Layouts are left out: the layout pass sets them. */
typedef struct {
    int count;
    int64_t words[KEY_WORDS];
} key;

typedef struct {
    const tpi_nodes *from;
    int *first;   /* for each node: the first that computes its value */
    int *indices; /* for each first pool: the first node that asks for its indices, or 0 */
    int *table;   /* open addressing; a node's number plus 1 */
    size_t table_size;
    int *moved; /* where each first node went */
} merger;

static void add(key *to, int64_t word) { to->words[to->count++] = word; }

static void add_float(key *to, float x) {
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    add(to, bits);
}

static void add_map(key *to, const tpi_map_op *op) {
    add(to, op->kind), add(to, op->eltwise), add(to, op->binary), add(to, op->overflow);
    add_float(to, op->alpha), add_float(to, op->beta);
}

static void add_pool(key *to, const tpi_node *node) {
    const tpi_pool_op *op = &node->pool;
    add(to, op->kind), add(to, op->nan), add(to, op->divisor), add_float(to, op->lowest);
    add(to, op->max_additions), add_float(to, op->p);
    /* A pool's own indices are window indices, whatever they become. */
    if (node->kind != TPI_NODE_POOL) add(to, op->format);
    for (const tpi_axis *axis = op->window.axes; axis != op->window.axes + TPI_SPATIAL; axis++) {
        add(to, axis->kernel), add(to, axis->stride), add(to, axis->dilation);
        add(to, axis->pad_begin), add(to, axis->pad_end), add(to, axis->adaptive);
    }
}

static void describe(const merger *pass, const tpi_node *node, key *to) {
    to->count = 0;
    add(to, node->kind), add(to, node->tensor.type * TP_MAX_RANK + (unsigned)node->tensor.rank);
    for (int i = 0; i < TPI_MAP_OPERANDS; i++)
        add(to, node->operands[i] == TPI_NONE ? TPI_NONE : pass->first[node->operands[i]]);
    for (int axis = 0; axis < TPI_AXES; axis++) add(to, node->tensor.dims[axis]);
    switch (node->kind) {
    case TPI_NODE_MAP: add_map(to, &node->map); break;
    case TPI_NODE_CONSTANT: add_float(to, node->constant); break;
    case TPI_NODE_SLICE:
    case TPI_NODE_CONCAT:
        for (int axis = 0; axis < TPI_AXES; axis++) add(to, node->origin[axis]);
        break;
    case TPI_NODE_INDICES:
    case TPI_NODE_SUM: break;
    default: add_pool(to, node);
    }
}

static size_t hash(const key *of) {
    uint64_t mixed = 0;
    for (int i = 0; i < of->count; i++) {
        mixed = (mixed ^ (uint64_t)of->words[i]) * 0x9e3779b97f4a7c15U;
        mixed ^= mixed >> 32;
    }
    return (size_t)mixed;
}

static int find_first(merger *pass, int n) {
    const tpi_node *nodes = pass->from->at;
    if (tpi_node_is_port(&nodes[n])) return n;
    key wanted, known;
    describe(pass, &nodes[n], &wanted);
    for (size_t at = hash(&wanted);; at++) {
        int *entry = &pass->table[at % pass->table_size];
        if (*entry == 0) *entry = n + 1;
        if (*entry == n + 1) return n;
        describe(pass, &nodes[*entry - 1], &known);
        if (known.count == wanted.count &&
            !memcmp(known.words, wanted.words, (size_t)known.count * sizeof *known.words)) {
            return *entry - 1;
        }
    }
}

/* A pool takes with it the indices that any of its equals gives. Concats merge whole or not at
 * all, since the nodes of one share its memory. */
static tp_status keep_if_first(void *state, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    merger *pass = state;
    const bool inner_part = node->kind == TPI_NODE_CONCAT && !tpi_ends_concat(to, node);
    if (node->kind == TPI_NODE_INDICES || (pass->first[old] != old && !inner_part)) {
        *moved = pass->moved[pass->first[old]];
        return TP_OK;
    }
    tp_status status = tpi_nodes_append(to, node, moved);
    pass->moved[old] = *moved;
    if (status != TP_OK || !pass->indices[old]) return status;
    tpi_node indices = pass->from->at[pass->indices[old]];
    indices.operands[0] = *moved;
    return tpi_nodes_append(to, &indices, &pass->moved[pass->indices[old]]);
}

static tp_status merge(merger *pass, tpi_nodes *to) {
    bool concats = false;
    for (int n = 0; n < pass->from->count; n++) {
        const tpi_node *node = &pass->from->at[n];
        pass->first[n] = find_first(pass, n);
        concats |= node->kind == TPI_NODE_CONCAT && pass->first[n] != n;
        if (node->kind == TPI_NODE_INDICES && pass->first[n] == n)
            pass->indices[pass->first[node->operands[0]]] = n;
    }
    const tp_status status = tpi_rewrite(pass->from, keep_if_first, pass, to);
    return status == TP_OK && concats ? tpi_prune_in_place(to) : status;
}

tp_status tpi_merge(const tpi_nodes *from, tpi_nodes *to) {
    const size_t count = (size_t)from->count;
    int *all = tpi_alloc(5 * count, sizeof *all);
    if (!all) return TP_OUT_OF_MEMORY;
    merger pass = {from, all, all + count, all + 3 * count, 2 * count, all + 2 * count};
    tp_status status = merge(&pass, to);
    tpi_free(all);
    return status;
}
