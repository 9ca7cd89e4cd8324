/* The sum of an f32 or f64 value over op.axis, which is N or C. The gradient of a broadcast adds
 * it, and so does tp_reduce. */
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

static tpi_box bounds(const tpi_node *node, const tpi_tensor *terms, const tpi_box *result) {
    return tpi_whole_along(node->op.axis, node->op.axis, terms, *result);
}

static void add_to_key(const tpi_node *node, tpi_key *key) { tpi_key_add(key, node->op.axis); }

/* Adding zeros broadcasts the gradient to every term. */
static tp_value gradient(const tpi_backprop *of, int which) {
    const tp_value zeros = tpi_f32_constant(of->graph, tpi_backprop_operand(of, which), 0);
    return tp_binary(of->graph, of->gradient, zeros, TP_ADD);
}

const tpi_node_kind tpi_node_sum = {
    .id = TPI_KIND_sum,
    .operands = {{.bounds = bounds, .layout = TPI_SAME_INNERMOST_AXIS}},
    .is_channelwise = true,
    .sums_one_axis = true,
    .drops_channels = true,
    .add_to_key = add_to_key,
    .gradient = gradient,
    .name = "sum",
};
