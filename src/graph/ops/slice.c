/* A box of a value that is no slice itself. It is read in place where it can be, and else copied
 * by each stage that reads it. */
#include <inttypes.h>

#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

/* A slice of channels does not keep to the granules of its operand, even where it starts at 0. */
static tpi_box bounds(const tpi_node *slice, const tpi_tensor *operand, const tpi_box *result) {
    tpi_box box = *result;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] += slice->op.origin[axis];
        box.end[axis] += slice->op.origin[axis];
    }
    return slice->tensor.dims[TPI_C] == operand->dims[TPI_C] ? box
                                                             : tpi_align_channels(operand, box);
}

const tpi_node_kind tpi_node_slice = {
    .id = TPI_KIND_slice,
    .role = TPI_ROLE_VIEW,
    .operands = {{.bounds = bounds, .layout = TPI_GIVES_LAYOUT}},
    .is_channelwise = true,
    .drops_channels = true,
    .add_to_key = tpi_key_of_origin,
    .name = "copy a slice",
};

tp_status tpi_add_slice(tp_graph *graph, int *value, const tpi_box *box, tp_layout layout) {
    const tpi_node *source = &graph->nodes.at[*value];
    const bool nested = source->kind == &tpi_node_slice;
    tpi_node node =
        tpi_node_make(&tpi_node_slice, nested ? source->operands[0] : *value, &source->tensor);
    node.rematerialized = true;
    node.outer_slice = nested ? *value : 0;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        node.op.origin[axis] = box->begin[axis] + (nested ? source->op.origin[axis] : 0);
        node.tensor.dims[axis] = tpi_box_extent(box, axis);
    }
    TPI_TRY(tpi_tensor_dense(&node.tensor, node.tensor.type, layout, &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

static tp_status add_slice(tp_graph *graph, tp_value src, int axis, int64_t begin, int64_t end,
                           int *value) {
    TPI_TRY(tpi_graph_operand(graph, src, "src", value));
    const tpi_tensor *whole = tpi_graph_tensor(graph, *value);
    TPI_TRY(tpi_check_axis(axis, whole));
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
