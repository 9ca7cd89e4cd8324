/* The builder calls for concat and slice. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "src/graph/graph.h"

static tp_status check_axis(int axis, const tpi_tensor *tensor) {
    if (axis >= 0 && axis < tensor->rank) return TP_OK;
    return TPI_INVALID("axis is %d; it must be 0 to %d", axis, tensor->rank - 1);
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
        return check_axis(axis, part);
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
    tpi_node node = tpi_node_constant(&whole, 0);
    if (tpi_tensor_elements(&whole) == 0) return tpi_graph_add(graph, &node, value);
    node = tpi_node_make(TPI_NODE_CONCAT, TPI_NONE, &whole);
    memset(node.origin, 0, sizeof node.origin);
    const int along = tpi_inner_axis(whole.rank, axis);
    for (size_t i = 0; i < count; i++) {
        TPI_TRY(tpi_graph_operand(graph, parts[i], "parts", &node.operands[0]));
        const int64_t length = tpi_graph_tensor(graph, node.operands[0])->dims[along];
        if (length == 0) continue;
        TPI_TRY(tpi_graph_add(graph, &node, value));
        node.operands[1] = *value;
        node.origin[along] += length;
    }
    return TP_OK;
}

tp_value tp_concat(tp_graph *graph, const tp_value *parts, size_t count, int axis) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_concat(graph, parts, count, axis, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}

tp_status tpi_add_slice(tp_graph *graph, int *value, const tpi_box *box, tp_layout layout) {
    const tpi_node *source = &graph->nodes.at[*value];
    const bool nested = source->kind == TPI_NODE_SLICE;
    tpi_node node =
        tpi_node_make(TPI_NODE_SLICE, nested ? source->operands[0] : *value, &source->tensor);
    node.attached = true;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        node.origin[axis] = box->begin[axis] + (nested ? source->origin[axis] : 0);
        node.tensor.dims[axis] = tpi_box_extent(box, axis);
    }
    TPI_TRY(tpi_tensor_dense(&node.tensor, node.tensor.type, layout, &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

static tp_status add_slice(tp_graph *graph, tp_value src, int axis, int64_t begin, int64_t end,
                           int *value) {
    TPI_TRY(tpi_graph_operand(graph, src, "src", value));
    const tpi_tensor *whole = tpi_graph_tensor(graph, *value);
    TPI_TRY(check_axis(axis, whole));
    const int along = tpi_inner_axis(whole->rank, axis);
    if (begin < 0 || end < begin || end > whole->dims[along] || (axis >= TPI_D && end == begin)) {
        return TPI_INVALID("begin is %" PRId64 " and end %" PRId64
                           "; axis %d needs 0 <= begin %s end <= %" PRId64,
                           begin, end, axis, axis >= TPI_D ? "<" : "<=", whole->dims[along]);
    }
    tpi_box box = tpi_whole_box(whole);
    box.begin[along] = begin;
    box.end[along] = end;
    return tpi_add_slice(graph, value, &box, tpi_result_layout(whole));
}

tp_value tp_slice(tp_graph *graph, tp_value src, int axis, int64_t begin, int64_t end) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_slice(graph, src, axis, begin, end, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
