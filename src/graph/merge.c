/* Common subexpressions, found by hashing what each node computes. */
#include <string.h>

#include "src/base/alloc.h"
#include "src/graph/ops/ops.h"
#include "src/graph/passes.h"

typedef struct {
    const tpi_nodes *from;
    int *first;   /* for each node: the first that computes its value */
    int *indices; /* for each first pool: the first node that asks for its indices, or 0 */
    int *table;   /* open addressing; a node's number plus 1 */
    size_t table_size;
    int *moved; /* where each first node went */
} merger;

/* Returns false for a node that may not merge. Layouts are left out: the layout pass sets them. */
static bool make_key(const merger *pass, const tpi_node *node, tpi_key *key) {
    key->count = 0;
    if (!node->kind->add_to_key) return false;
    tpi_key_add(key, node->kind->id);
    tpi_key_add(key, node->tensor.type);
    tpi_key_add(key, node->tensor.rank);
    for (int axis = 0; axis < TPI_AXES; axis++) tpi_key_add(key, node->tensor.dims[axis]);
    for (int i = 0; i < TPI_OPERANDS; i++)
        tpi_key_add(key, node->operands[i] == TPI_NONE ? TPI_NONE : pass->first[node->operands[i]]);
    node->kind->add_to_key(node, key);
    return key->count <= TPI_KEY_WORDS;
}

static size_t hash(const tpi_key *of) {
    uint64_t mixed = 0;
    for (int i = 0; i < of->count; i++) {
        mixed = (mixed ^ (uint64_t)of->words[i]) * 0x9e3779b97f4a7c15U;
        mixed ^= mixed >> 32;
    }
    return (size_t)mixed;
}

static int find_first(merger *pass, int n) {
    const tpi_node *nodes = pass->from->at;
    tpi_key wanted, known;
    if (!make_key(pass, &nodes[n], &wanted)) return n;
    for (size_t at = hash(&wanted);; at++) {
        int *entry = &pass->table[at % pass->table_size];
        if (*entry == 0) *entry = n + 1;
        if (*entry == n + 1) return n;
        if (make_key(pass, &nodes[*entry - 1], &known) && known.count == wanted.count &&
            !memcmp(known.words, wanted.words, (size_t)known.count * sizeof *known.words)) {
            return *entry - 1;
        }
    }
}

/* A pool takes with it the indices that any of its equals gives. Concats merge whole or not at
 * all, since the nodes of one share its memory. */
static tp_status keep_if_first(void *state, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    merger *pass = state;
    const bool inner_part = tpi_node_is(node, TPI_ROLE_PART) && !tpi_ends_concat(to, node);
    if (tpi_node_is(node, TPI_ROLE_SECOND_RESULT) || (pass->first[old] != old && !inner_part)) {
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
        concats |= tpi_node_is(node, TPI_ROLE_PART) && pass->first[n] != n;
        if (tpi_node_is(node, TPI_ROLE_SECOND_RESULT) && pass->first[n] == n)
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
