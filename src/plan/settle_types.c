#include "src/base/status.h"
#include "src/graph/passes.h"
#include "src/layout/requests.h"
#include "src/plan/phases.h"

static tpi_pool_request settled(const tpi_nodes *nodes, int pool) {
    tpi_pool_request request = tpi_pool_request_of(nodes, pool, nodes->at[pool].tensor.layout);
    tpi_pool_settle_types(&request);
    return request;
}

static tp_status convert_source(tpi_node *node, tp_type type, tpi_nodes *to) {
    int *source = &node->operands[0];
    if (type == to->at[*source].tensor.type) return TP_OK;
    TPI_TRY(tpi_nodes_convert(to, *source, type, source));
    to->at[*source].attached = true;
    return TP_OK;
}

static bool pools_keys(const tpi_nodes *nodes, int pool) {
    const tpi_node *node = &nodes->at[pool];
    const tp_type type = nodes->at[node->operands[0]].tensor.type;
    return tpi_type_is_f8(type) && node->tensor.type == type && node->pool.kind == TP_POOL_MAX &&
           node->pool.nan == TP_NAN_PROPAGATE && !node->pool.epilogue.active &&
           !tpi_has_indices(nodes, pool);
}

/* The plain maximum of f8 is that of its keys, which stay one byte wide. */
static tp_status append_pool_of_keys(tpi_node *node, tpi_nodes *to, int *moved) {
    const tp_type wanted = node->tensor.type;
    TPI_TRY(convert_source(node, TP_S8, to));
    to->at[node->operands[0]].map.kind = TPI_MAP_REKEY;
    node->pool.lowest = tpi_type_lowest(TP_S8);
    TPI_TRY(tpi_tensor_dense(&node->tensor, TP_S8, node->tensor.layout, &node->tensor));
    TPI_TRY(tpi_nodes_append(to, node, moved));
    TPI_TRY(tpi_nodes_convert(to, *moved, wanted, moved));
    to->at[*moved].map.kind = TPI_MAP_REKEY;
    return TP_OK;
}

static tp_status append_pool(const tpi_nodes *from, int old, tpi_node *node, tpi_nodes *to,
                             int *moved) {
    if (pools_keys(from, old)) return append_pool_of_keys(node, to, moved);
    tpi_pool_request request = settled(from, old);
    TPI_TRY(convert_source(node, request.source, to));
    tp_type wanted = node->tensor.type;
    TPI_TRY(tpi_tensor_dense(&node->tensor, request.result, node->tensor.layout, &node->tensor));
    TPI_TRY(tpi_nodes_append(to, node, moved));
    if (request.indices) {
        tpi_node indices = from->at[old + 1];
        int index;
        indices.operands[0] = *moved;
        TPI_TRY(tpi_nodes_append(to, &indices, &index));
    }
    return wanted == request.result ? TP_OK : tpi_nodes_convert(to, *moved, wanted, moved);
}

static tp_status settle_node(void *pass, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    if (node->kind == TPI_NODE_POOL) return append_pool(pass, old, node, to, moved);
    if (node->kind == TPI_NODE_UNPOOL) TPI_TRY(convert_source(node, node->tensor.type, to));
    if (node->kind != TPI_NODE_INDICES) return tpi_nodes_append(to, node, moved);
    /* It went in with its pool, ahead of the result's conversion if there is one. */
    *moved = to->count - (to->at[to->count - 1].kind == TPI_NODE_INDICES ? 1 : 2);
    return TP_OK;
}

tp_status tpi_settle_types(const tpi_nodes *from, tpi_nodes *to) {
    tpi_nodes nodes = *from;
    TPI_TRY(tpi_rewrite(from, settle_node, &nodes, to));
    if (to->count == from->count) return TP_OK;
    /* Nothing reads the converted result of a pool that is there for its indices. */
    return tpi_prune_in_place(to);
}
