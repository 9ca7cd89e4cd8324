#include "src/base/alloc.h"
#include "src/graph/passes.h"

static tp_status keep_if_live(void *live, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    return ((bool *)live)[old] ? tpi_nodes_append(to, node, moved) : TP_OK;
}

tp_status tpi_prune(const tpi_nodes *from, tpi_nodes *to) {
    bool *live = tpi_alloc((size_t)from->count, sizeof *live);
    if (!live) return TP_OUT_OF_MEMORY;
    for (int n = from->count - 1; n >= 0; n--) {
        const tpi_node *node = &from->at[n];
        live[n] |= node->kind == TPI_NODE_INPUT || node->kind == TPI_NODE_OUTPUT;
        for (int i = 0; live[n] && i < TPI_OPERANDS; i++) {
            if (node->operands[i] != TPI_NONE) live[node->operands[i]] = true;
        }
    }
    tp_status status = tpi_rewrite(from, keep_if_live, live, to);
    tpi_free(live);
    return status;
}
