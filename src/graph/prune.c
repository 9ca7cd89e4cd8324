#include "src/base/alloc.h"
#include "src/graph/ops/ops.h"
#include "src/graph/passes.h"

static bool is_empty(const tpi_node *node) {
    return !tpi_node_is_port(node) && tpi_tensor_elements(&node->tensor) == 0;
}

static tp_status keep_if_live(void *live, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    if (!((bool *)live)[old]) return TP_OK;
    if (is_empty(node)) {
        int number = node->number;
        *node = tpi_make_constant(&node->tensor, 0);
        node->number = number;
    }
    if (!tpi_node_is(node, TPI_ROLE_VIEW)) return tpi_nodes_append(to, node, moved);
    *moved = node->operands[0];
    bool cuts = !tpi_same_dims(&node->tensor, &to->at[*moved].tensor);
    return cuts ? tpi_nodes_append(to, node, moved) : TP_OK;
}

tp_status tpi_prune(const tpi_nodes *from, tpi_nodes *to) {
    bool *live = tpi_alloc((size_t)from->count, sizeof *live);
    if (!live) return TP_OUT_OF_MEMORY;
    for (int n = from->count - 1; n >= 0; n--) {
        const tpi_node *node = &from->at[n];
        live[n] |= tpi_node_is_port(node);
        if (!live[n] || is_empty(node)) continue;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (node->operands[i] != TPI_NONE) live[node->operands[i]] = true;
        }
    }
    tp_status status = tpi_rewrite(from, keep_if_live, live, to);
    tpi_free(live);
    return status;
}

tp_status tpi_prune_in_place(tpi_nodes *nodes) {
    tpi_nodes all = *nodes;
    *nodes = (tpi_nodes){0};
    const tp_status status = tpi_prune(&all, nodes);
    tpi_nodes_free(&all);
    return status;
}
