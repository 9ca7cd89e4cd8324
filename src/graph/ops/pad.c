/* An f32 value at op.origin, with zeros around it: the gradient of a slice. Unlike a concat with
 * zeros, it fuses with its readers. It has its operand's images, since a stage's steps share
 * theirs.
 */
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

/* A box of nothing but zeros still needs the nearest element, since no bounds are empty. */
static tpi_box bounds(const tpi_node *pad, const tpi_tensor *operand, const tpi_box *result) {
    tpi_box box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t origin = pad->op.origin[axis], dim = operand->dims[axis];
        box.begin[axis] = tpi_clamp(result->begin[axis] - origin, 0, dim - 1);
        box.end[axis] = tpi_clamp(result->end[axis] - origin, box.begin[axis] + 1, dim);
    }
    return pad->tensor.dims[TPI_C] == operand->dims[TPI_C] ? box : tpi_align_channels(operand, box);
}

static tp_value gradient(const tpi_backprop *of, int which) {
    const tpi_tensor operand = tpi_backprop_operand(of, which);
    return of->slice(of, of->gradient, of->node->op.origin, &operand);
}

const tpi_node_kind tpi_node_pad = {
    .id = TPI_KIND_pad,
    .operands = {{.bounds = bounds, .layout = TPI_SAME_INNERMOST_AXIS}},
    .is_channelwise = true,
    .add_to_key = tpi_key_of_origin,
    .gradient = gradient,
    .name = "padded copy",
};

tp_status tpi_add_pad(tp_graph *graph, int *value, const int64_t origin[TPI_AXES],
                      const tpi_tensor *like) {
    const tpi_node *source = &graph->nodes.at[*value];
    if (tpi_same_dims(&source->tensor, like)) return TP_OK;
    const bool nested = source->kind == &tpi_node_pad;
    tpi_node node = tpi_node_make(&tpi_node_pad, nested ? source->operands[0] : *value, like);
    for (int axis = 0; axis < TPI_AXES; axis++)
        node.op.origin[axis] = origin[axis] + (nested ? source->op.origin[axis] : 0);
    TPI_TRY(tpi_tensor_dense(like, TP_F32, tpi_result_layout(&source->tensor), &node.tensor));
    return tpi_graph_add(graph, &node, value);
}
