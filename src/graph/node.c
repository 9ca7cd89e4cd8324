#include "src/graph/node.h"

#include <string.h>

#include "src/base/alloc.h"
#include "src/base/status.h"

tpi_node tpi_node_make(const tpi_node_kind *kind, int operand, const tpi_tensor *tensor) {
    tpi_node node = {.kind = kind, .operands = {operand}, .tensor = *tensor};
    for (int i = 1; i < TPI_OPERANDS; i++) node.operands[i] = TPI_NONE;
    memset(&node.op, 0, sizeof node.op);
    return node;
}

static tp_status reserve(tpi_nodes *nodes, int capacity) {
    tpi_node *grown = tpi_grow(nodes->at, (size_t)nodes->count, (size_t)capacity, sizeof *grown);
    if (!grown) return TP_OUT_OF_MEMORY;
    nodes->at = grown;
    nodes->capacity = capacity;
    return TP_OK;
}

tp_status tpi_nodes_append(tpi_nodes *nodes, const tpi_node *node, int *index) {
    if (nodes->count == TPI_MAX_NODES) {
        return TPI_FAIL(TP_UNSUPPORTED, "the graph has more than %d nodes", TPI_MAX_NODES);
    }
    if (nodes->count == nodes->capacity) TPI_TRY(reserve(nodes, 2 * nodes->count + 8));
    *index = nodes->count++;
    nodes->at[*index] = *node;
    return TP_OK;
}

void tpi_nodes_free(tpi_nodes *nodes) {
    tpi_free(nodes->at);
    *nodes = (tpi_nodes){0};
}

int *tpi_nodes_count_uses(const tpi_nodes *nodes) {
    int *uses = tpi_alloc((size_t)nodes->count, sizeof *uses);
    for (int n = 0; uses && n < nodes->count; n++) {
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (nodes->at[n].operands[i] != TPI_NONE) uses[nodes->at[n].operands[i]]++;
        }
    }
    return uses;
}

void tpi_key_of_nothing(const tpi_node *node, tpi_key *key) { (void)node, (void)key; }

void tpi_key_of_origin(const tpi_node *node, tpi_key *key) {
    for (int axis = 0; axis < TPI_AXES; axis++) tpi_key_add(key, node->op.origin[axis]);
}

bool tpi_always_finishes(const tpi_node *node, const tpi_node *operand) {
    (void)node, (void)operand;
    return true;
}

tp_status tpi_rewrite(const tpi_nodes *from, tpi_rewrite_node *rewrite, void *pass, tpi_nodes *to) {
    int *moved = tpi_alloc((size_t)from->count, sizeof *moved);
    tp_status status = moved ? reserve(to, from->count + 2) : TP_OUT_OF_MEMORY;
    for (int old = 0; status == TP_OK && old < from->count; old++) {
        tpi_node node = from->at[old];
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (node.operands[i] != TPI_NONE) node.operands[i] = moved[node.operands[i]];
        }
        moved[old] = TPI_NONE;
        status = rewrite(pass, old, &node, to, &moved[old]);
    }
    tpi_free(moved);
    return status;
}
