/* Puts conversions around each node whose types none of its kernels takes. */
#include "src/base/status.h"
#include "src/graph/ops/ops.h"
#include "src/graph/passes.h"
#include "src/layout/cost.h"
#include "src/plan/phases.h"

static tp_status convert_source(tpi_node *node, tp_type type, tpi_nodes *to) {
    int *source = &node->operands[0];
    if (type == to->at[*source].tensor.type) return TP_OK;
    TPI_TRY(tpi_nodes_convert(to, *source, type, source));
    to->at[*source].rematerialized = true;
    return TP_OK;
}

static bool pools_keys(const tpi_nodes *nodes, int pool) {
    const tpi_node *node = &nodes->at[pool];
    if (node->kind != &tpi_node_pool) return false;
    const tp_type type = nodes->at[node->operands[0]].tensor.type;
    return tpi_type_is_f8(type) && node->tensor.type == type && node->op.pool.kind == TP_POOL_MAX &&
           node->op.pool.nan == TP_NAN_PROPAGATE && !tpi_has_indices(nodes, pool);
}

/* A plain maximum of f8 values is taken on s8 keys of the same order, which stay one byte wide. */
static tp_status append_pool_of_keys(tpi_node *node, tpi_nodes *to, int *moved) {
    const tp_type wanted = node->tensor.type;
    TPI_TRY(convert_source(node, TP_S8, to));
    to->at[node->operands[0]].op.map.kind = TPI_MAP_REKEY;
    node->op.pool.lowest = tpi_type_lowest(TP_S8);
    TPI_TRY(tpi_tensor_dense(&node->tensor, TP_S8, node->tensor.layout, &node->tensor));
    TPI_TRY(tpi_nodes_append(to, node, moved));
    TPI_TRY(tpi_nodes_convert(to, *moved, wanted, moved));
    to->at[*moved].op.map.kind = TPI_MAP_REKEY;
    return TP_OK;
}

/* A second result must directly follow its node, so it goes in here, before any conversion. */
static tp_status append_legalized(const tpi_nodes *from, int old, tpi_node *node, tpi_nodes *to,
                                  int *moved) {
    const tpi_lowering *lowering = tpi_lowering_of(node->kind->id);
    const tp_type wanted = node->tensor.type;
    tp_type result = wanted;
    if (lowering->legalize_types) {
        const tpi_kernel_request request =
            tpi_request_for(from, old, node->tensor.layout, TPI_TARGET_portable);
        tp_type source = request.source->type;
        lowering->legalize_types(&request, &source, &result);
        TPI_TRY(convert_source(node, source, to));
        TPI_TRY(tpi_tensor_dense(&node->tensor, result, node->tensor.layout, &node->tensor));
    }
    TPI_TRY(tpi_nodes_append(to, node, moved));
    if (tpi_has_indices(from, old)) {
        tpi_node indices = from->at[old + 1];
        int index;
        indices.operands[0] = *moved;
        TPI_TRY(tpi_nodes_append(to, &indices, &index));
    }
    return wanted == result ? TP_OK : tpi_nodes_convert(to, *moved, wanted, moved);
}

static tp_status legalize_node(void *from, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    if (pools_keys(from, old)) return append_pool_of_keys(node, to, moved);
    if (!tpi_node_is(node, TPI_ROLE_SECOND_RESULT))
        return append_legalized(from, old, node, to, moved);
    /* It went in with the node before it, and at most one conversion has followed. */
    *moved = to->count - (tpi_node_is(&to->at[to->count - 1], TPI_ROLE_SECOND_RESULT) ? 1 : 2);
    return TP_OK;
}

tp_status tpi_legalize_types(const tpi_nodes *from, tpi_nodes *to) {
    tpi_nodes nodes = *from;
    TPI_TRY(tpi_rewrite(from, legalize_node, &nodes, to));
    if (to->count == from->count) return TP_OK;
    /* Nothing reads the converted result of a pool that is there for its indices. */
    return tpi_prune_in_place(to);
}
