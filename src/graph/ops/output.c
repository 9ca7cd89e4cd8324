/* Stores a value of its own type in a buffer that the caller binds. It runs as a copy only if the
 * value cannot be computed in that buffer. */
#include <inttypes.h>

#include "src/base/overlap.h"
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

const tpi_node_kind tpi_node_output = {
    .id = TPI_KIND_output,
    .role = TPI_ROLE_OUTPUT,
    .operands = {{tpi_pointwise_bounds, TPI_STORED_AS_IS, .always_fuses = true}},
    .is_channelwise = true,
    .is_copy = true,
    .finishes_operand = tpi_always_finishes,
    .name = "copy",
};

static tp_status import_output(const tpi_tensor *value, const tp_tensor *as, tpi_node *output) {
    tp_tensor wanted = as ? *as : (tp_tensor){0};
    if (wanted.rank != 0 && wanted.rank != value->rank) {
        return TPI_INVALID("as.rank is %d, but the value's rank is %d", wanted.rank, value->rank);
    }
    for (int axis = 0; axis < value->rank; axis++) {
        int64_t dim = value->dims[tpi_inner_axis(value->rank, axis)];
        if (wanted.dims[axis] != 0 && wanted.dims[axis] != dim) {
            return TPI_INVALID("as.dims[%d] is %" PRId64 ", but the value's dims are %s", axis,
                               wanted.dims[axis], tpi_format_dims(value->rank, value->dims).text);
        }
        wanted.dims[axis] = dim;
    }
    wanted.rank = value->rank;
    if (wanted.type == TP_TYPE_AUTO) wanted.type = value->type;
    if (wanted.layout == TP_LAYOUT_AUTO) wanted.layout = tpi_result_layout(value);
    TPI_TRY(tpi_import_port(wanted, output));
    if (wanted.layout == TP_STRIDED && tpi_overlaps_itself(&output->tensor)) {
        return TPI_INVALID("as.strides make the output's elements overlap");
    }
    return TP_OK;
}

static tp_status add_output(tp_graph *graph, tp_value value, const tp_tensor *as, int *index) {
    tpi_node node = tpi_node_make(&tpi_node_output, TPI_NONE, &(tpi_tensor){0});
    int *operand = &node.operands[0];
    TPI_TRY(tpi_graph_operand(graph, value, "value", operand));
    TPI_TRY(import_output(tpi_graph_tensor(graph, *operand), as, &node));
    TPI_TRY(tpi_add_convert(graph, operand, node.tensor.type, TP_OVERFLOW_SPECIAL));
    return tpi_graph_add(graph, &node, index);
}

tp_value tp_output(tp_graph *graph, tp_value value, const tp_tensor *as) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_output(graph, value, as, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
