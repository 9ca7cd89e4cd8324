/* A concat is a list of nodes, one for each part, since a node has few operands. All of them share
 * one memory and have the dims of the whole. The last one is the concat's value.
 *
 *       a          b          c            operand 0
 *       |          |          |
 *     node 0 <-- node 1 <-- node 2         operand 1
 *     [aaa     ] [   bb   ] [     ccc]     what each stores, at its op.origin
 */
#include <stdio.h>

#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

enum { PART, PREVIOUS };

static tp_value gradient(const tpi_backprop *of, int which) {
    if (which == PREVIOUS) return of->gradient;
    const tpi_tensor part = tpi_backprop_operand(of, PART);
    return of->slice(of, of->gradient, of->node->op.origin, &part);
}

const tpi_node_kind tpi_node_concat = {
    .id = TPI_KIND_concat,
    .role = TPI_ROLE_PART,
    .operands = {[PART] = {tpi_pointwise_bounds, TPI_STORED_AS_IS, .always_fuses = true},
                 [PREVIOUS] = {.layout = TPI_SHARES_MEMORY, .is_unread = true}},
    .is_channelwise = true,
    .is_copy = true,
    .add_to_key = tpi_key_of_origin,
    .gradient = gradient,
    .name = "copy into a concat",
};

bool tpi_ends_concat(const tpi_nodes *nodes, const tpi_node *node) {
    const int64_t *part = nodes->at[node->operands[PART]].tensor.dims;
    bool ends = true;
    for (int axis = 0; axis < TPI_AXES; axis++)
        ends &= node->op.origin[axis] + part[axis] == node->tensor.dims[axis];
    return ends;
}

/* Adds a part's dim to `whole`, which starts as the first part. */
static tp_status measure_part(const tp_graph *graph, tp_value value, size_t index, int axis,
                              tpi_tensor *whole) {
    char field[32];
    (void)snprintf(field, sizeof field, "parts[%zu]", index);
    int node;
    TPI_TRY(tpi_graph_operand(graph, value, field, &node));
    const tpi_tensor *part = tpi_graph_tensor(graph, node);
    if (index == 0) {
        *whole = *part;
        return tpi_check_axis(axis, part);
    }
    if (part->type != whole->type) {
        return TPI_INVALID("%s has type %s, but parts[0] has type %s", field,
                           tp_type_name(part->type), tp_type_name(whole->type));
    }
    const int along = tpi_inner_axis(whole->rank, axis);
    tpi_tensor fitting = *whole;
    fitting.dims[along] = part->dims[along];
    if (part->rank != whole->rank || !tpi_same_dims(part, &fitting)) {
        return TPI_INVALID("%s has dims %s; off axis %d they must be those of the parts before, %s",
                           field, tpi_format_dims(part->rank, part->dims).text, axis,
                           tpi_format_dims(whole->rank, whole->dims).text);
    }
    whole->dims[along] = tpi_add_saturated(whole->dims[along], part->dims[along]);
    return TP_OK;
}

static tp_status add_concat(tp_graph *graph, const tp_value *parts, size_t count, int axis,
                            int *value) {
    if (!parts) return TPI_INVALID("parts is NULL");
    if (count == 0) return TPI_INVALID("count is 0; a concat needs a part");
    TPI_TRY(tpi_check_count("count", count));
    tpi_tensor whole;
    for (size_t i = 0; i < count; i++) TPI_TRY(measure_part(graph, parts[i], i, axis, &whole));
    TPI_TRY(tpi_tensor_dense(&whole, whole.type, tpi_result_layout(&whole), &whole));
    tpi_node node = tpi_make_constant(&whole, 0);
    if (tpi_tensor_elements(&whole) == 0) return tpi_graph_add(graph, &node, value);
    node = tpi_node_make(&tpi_node_concat, TPI_NONE, &whole);

    const int along = tpi_inner_axis(whole.rank, axis);
    for (size_t i = 0; i < count; i++) {
        TPI_TRY(tpi_graph_operand(graph, parts[i], "parts", &node.operands[PART]));
        const int64_t length = tpi_graph_tensor(graph, node.operands[PART])->dims[along];
        if (length == 0) continue;
        TPI_TRY(tpi_graph_add(graph, &node, value));
        node.operands[PREVIOUS] = *value;
        node.op.origin[along] += length;
    }
    return TP_OK;
}

tp_value tp_concat(tp_graph *graph, const tp_value *parts, size_t count, int axis) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_concat(graph, parts, count, axis, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
