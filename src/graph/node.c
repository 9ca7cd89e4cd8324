#include "src/graph/node.h"

#include "src/base/alloc.h"
#include "src/base/status.h"

tpi_node tpi_node_make(tpi_node_kind kind, int operand, const tpi_tensor *tensor) {
    tpi_node node = {.kind = kind, .operands = {operand}, .tensor = *tensor};
    for (int i = 1; i < TPI_OPERANDS; i++) node.operands[i] = TPI_NONE;
    return node;
}

tpi_node tpi_node_constant(const tpi_tensor *like, float value) {
    tpi_node node = tpi_node_make(TPI_NODE_CONSTANT, TPI_NONE, like);
    node.constant = value;
    if (tpi_tensor_elements(like) == 0 && like->layout != TP_STRIDED) return node;
    node.tensor.layout = TP_STRIDED;
    node.tensor.block = 1;
    for (int axis = 0; axis < TPI_AXES; axis++) node.tensor.strides[axis] = 0;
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
    if (nodes->count == TPI_MOST_NODES) {
        return TPI_FAIL(TP_UNSUPPORTED, "the graph has more than %d nodes", TPI_MOST_NODES);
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

tp_status tpi_nodes_convert(tpi_nodes *nodes, int value, tp_type type, int *index) {
    const tpi_node *source = &nodes->at[value];
    tpi_node node = tpi_node_make(TPI_NODE_MAP, value, &source->tensor);
    node.number = source->number;
    node.map.kind = TPI_MAP_CONVERT;
    TPI_TRY(
        tpi_tensor_dense(&source->tensor, type, tpi_result_layout(&source->tensor), &node.tensor));
    return tpi_nodes_append(nodes, &node, index);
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

bool tpi_ends_concat(const tpi_nodes *nodes, const tpi_node *node) {
    const int64_t *part = nodes->at[node->operands[0]].tensor.dims;
    bool ends = true;
    for (int axis = 0; axis < TPI_AXES; axis++)
        ends &= node->origin[axis] + part[axis] == node->tensor.dims[axis];
    return ends;
}

tp_status tpi_rewrite(const tpi_nodes *from, tpi_rewrite_node *step, void *pass, tpi_nodes *to) {
    int *moved = tpi_alloc((size_t)from->count, sizeof *moved);
    tp_status status = moved ? reserve(to, from->count + 2) : TP_OUT_OF_MEMORY;
    for (int old = 0; status == TP_OK && old < from->count; old++) {
        tpi_node node = from->at[old];
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (node.operands[i] != TPI_NONE) node.operands[i] = moved[node.operands[i]];
        }
        moved[old] = TPI_NONE;
        status = step(pass, old, &node, to, &moved[old]);
    }
    tpi_free(moved);
    return status;
}
