/* Permutes and reshapes. Neither computes anything: each is its operand's memory under other
 * strides, which the layout pass finds. */
#include "src/graph/ops/views.h"

#include <inttypes.h>
#include <string.h>

#include "src/base/strides.h"

static void key_of_order(const tpi_node *node, tpi_key *key) {
    for (int axis = 0; axis < TPI_AXES; axis++) tpi_key_add(key, node->op.order[axis]);
}

/* The gradient is the inverse view of the result's. */
static tp_value gradient(const tpi_backprop *of, int which) {
    if (!tpi_backprop_ok(of)) return (tp_value){0};
    const tpi_tensor operand = tpi_backprop_operand(of, which);
    int node = tpi_value_number(of->graph->serial, of->gradient), inverse[TPI_AXES];
    tp_status status;
    if (of->node->kind == &tpi_node_permute) {
        tpi_invert_order(of->node->op.order, inverse);
        status = tpi_add_permute(of->graph, &node, inverse, operand.rank);
    } else {
        status = tpi_add_reshape(of->graph, &node, &operand);
    }
    return tpi_backprop_finish(of, status, node);
}

const tpi_node_kind tpi_node_permute = {
    .id = TPI_KIND_permute,
    .role = TPI_ROLE_ALIAS,
    .operands = {{.layout = TPI_SEEN_BY_STRIDES, .is_unread = true}},
    .add_to_key = key_of_order,
    .gradient = gradient,
    .name = "permute",
};

const tpi_node_kind tpi_node_reshape = {
    .id = TPI_KIND_reshape,
    .role = TPI_ROLE_ALIAS,
    .operands = {{.layout = TPI_SEEN_BY_STRIDES, .is_unread = true}},
    .add_to_key = tpi_key_of_nothing,
    .gradient = gradient,
    .name = "reshape",
};

bool tpi_alias_tensor(const tpi_node *alias, const tpi_tensor *memory, tpi_tensor *view) {
    *view = alias->tensor;
    return alias->kind == &tpi_node_permute ? tpi_view_permuted(memory, alias->op.order, view)
                                            : tpi_view_reshaped(memory, view);
}

bool tpi_aliased_tensor(const tpi_node *alias, const tpi_tensor *memory, tpi_tensor *view) {
    if (alias->kind == &tpi_node_reshape) return tpi_view_reshaped(memory, view);
    int inverse[TPI_AXES];
    tpi_invert_order(alias->op.order, inverse);
    return tpi_view_permuted(memory, inverse, view);
}

tpi_tensor tpi_memory_of(const tpi_nodes *nodes, int n) {
    const tpi_node *node = &nodes->at[n];
    if (!tpi_node_is(node, TPI_ROLE_VIEW)) return node->tensor;
    tpi_tensor part = nodes->at[node->operands[0]].tensor;
    memcpy(part.dims, node->tensor.dims, sizeof part.dims);
    return part;
}

/* The axes of several elements pair up in order. Of the others, N and C stay where they can, and
 * the rest pair up from the innermost. */
static bool match_axes(const int64_t *own, const int64_t *theirs, int order[TPI_AXES]) {
    bool is_taken[TPI_AXES] = {false};
    for (int axis = 0, next = 0; axis < TPI_AXES; axis++) {
        order[axis] = TPI_NONE;
        if (own[axis] == 1) continue;
        while (next < TPI_AXES && theirs[next] == 1) next++;
        if (next == TPI_AXES || theirs[next] != own[axis]) return false;
        is_taken[order[axis] = next++] = true;
    }
    for (int axis = TPI_N; axis <= TPI_C; axis++)
        if (own[axis] == 1 && theirs[axis] == 1) is_taken[order[axis] = axis] = true;
    for (int axis = TPI_W, next = TPI_W; axis >= 0; axis--) {
        if (order[axis] != TPI_NONE) continue;
        while (is_taken[next]) next--;
        if (theirs[next] != 1) return false;
        order[axis] = next--;
    }
    return true;
}

bool tpi_moves_axes(const tpi_node *node, const tpi_tensor *operand, int order[TPI_AXES]) {
    if (node->kind == &tpi_node_reshape) return match_axes(node->tensor.dims, operand->dims, order);
    if (node->kind != &tpi_node_permute) return false;
    memcpy(order, node->op.order, sizeof node->op.order);
    return true;
}

/* The result is NSPC if that is how the source's memory lies under it. */
tpi_tensor tpi_permuted_shape(const tpi_tensor *source, const int order[TPI_AXES], int rank) {
    tpi_tensor shape = *source, view = {0};
    for (int axis = 0; axis < TPI_AXES; axis++) shape.dims[axis] = source->dims[order[axis]];
    shape.rank = shape.dims[TPI_D] > 1 ? 5 : (int)tpi_max(rank, shape.dims[TPI_H] > 1 ? 4 : 3);
    const bool is_nspc = tpi_view_permuted(source, order, &view) && view.layout == TP_NSPC;
    shape.layout = is_nspc ? TP_NSPC : TP_NCSP;
    shape.block = 1;
    (void)tpi_tensor_pack(&shape, shape.dims);
    return shape;
}

tp_status tpi_add_permute(tp_graph *graph, int *value, const int order[TPI_AXES], int rank) {
    const tpi_tensor shape = tpi_permuted_shape(tpi_graph_tensor(graph, *value), order, rank);
    tpi_node node = tpi_node_make(&tpi_node_permute, *value, &shape);
    memcpy(node.op.order, order, sizeof node.op.order);
    return tpi_graph_add(graph, &node, value);
}

tp_status tpi_add_reshape(tp_graph *graph, int *value, const tpi_tensor *shape) {
    tpi_node node = tpi_node_make(&tpi_node_reshape, *value, shape);
    TPI_TRY(tpi_tensor_dense(shape, tpi_graph_tensor(graph, *value)->type, TP_NCSP, &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

static tp_status add_permute(tp_graph *graph, tp_value src, const int *given, int *value) {
    TPI_TRY(tpi_graph_operand(graph, src, "src", value));
    if (!given) return TPI_INVALID("order is NULL");
    const tpi_tensor *source = tpi_graph_tensor(graph, *value);
    const int rank = source->rank;
    int order[TPI_AXES] = {TPI_N, TPI_C, TPI_D, TPI_H, TPI_W};
    for (int axis = 0, seen = 0; axis < rank; seen |= 1 << given[axis++]) {
        if (given[axis] < 0 || given[axis] >= rank || seen >> given[axis] & 1) {
            return TPI_INVALID("order[%d] is %d; the order must name each axis from 0 to %d once",
                               axis, given[axis], rank - 1);
        }
        const int from = tpi_inner_axis(rank, given[axis]);
        if (axis >= TPI_D && source->dims[from] == 0) {
            return TPI_INVALID("order[%d] is %d, an empty axis; only N and C may be empty", axis,
                               given[axis]);
        }
        order[tpi_inner_axis(rank, axis)] = from;
    }
    return tpi_add_permute(graph, value, order, rank);
}

tp_value tp_permute(tp_graph *graph, tp_value src, const int *order) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    const tp_status status = add_permute(graph, src, order, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}

static tp_status add_reshape(tp_graph *graph, tp_value src, int rank, const int64_t *dims,
                             int *value) {
    TPI_TRY(tpi_graph_operand(graph, src, "src", value));
    if (!dims) return TPI_INVALID("dims is NULL");
    const tpi_tensor *source = tpi_graph_tensor(graph, *value);
    tp_tensor given = {.type = source->type, .rank = rank};
    for (int axis = 0; rank <= TP_MAX_RANK && axis < rank; axis++) given.dims[axis] = dims[axis];
    tpi_tensor shape;
    TPI_TRY(tpi_tensor_import(&given, &shape));
    if (tpi_tensor_elements(&shape) == tpi_tensor_elements(source))
        return tpi_add_reshape(graph, value, &shape);
    return TPI_INVALID("dims %s hold %" PRId64 " elements, but src, with dims %s, has %" PRId64,
                       tpi_format_dims(rank, shape.dims).text, tpi_tensor_elements(&shape),
                       tpi_format_dims(source->rank, source->dims).text,
                       tpi_tensor_elements(source));
}

tp_value tp_reshape(tp_graph *graph, tp_value src, int rank, const int64_t *dims) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    const tp_status status = add_reshape(graph, src, rank, dims, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
