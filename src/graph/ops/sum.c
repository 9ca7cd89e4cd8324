/* The sum or the mean of an f32 or f64 value over N or C. Only tp_reduce and the gradient of a
 * broadcast add this node. */
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

static tpi_box bounds(const tpi_node *node, const tpi_tensor *terms, const tpi_box *result) {
    return tpi_whole_along(node->op.sum.axis, node->op.sum.axis, terms, *result);
}

static void add_to_key(const tpi_node *node, tpi_key *key) {
    tpi_key_add(key, node->op.sum.axis);
    tpi_key_add(key, node->op.sum.is_mean);
}

/* Adding zeros broadcasts the gradient to every term. */
static tp_value gradient(const tpi_backprop *of, int which) {
    const tpi_tensor terms = tpi_backprop_operand(of, which);
    tp_value share = of->gradient;
    if (of->node->op.sum.is_mean) {
        const float count = (float)terms.dims[of->node->op.sum.axis];
        share = tp_binary(of->graph, share, tpi_scalar(of->graph, terms.rank, count), TP_DIV);
    }
    return tp_binary(of->graph, share, tpi_f32_constant(of->graph, terms, 0), TP_ADD);
}

static void put_name(const tpi_printer *out) {
    tpi_text_put(out->text, "%s", out->node->op.sum.is_mean ? "mean" : "sum");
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
    .put_name = put_name,
};
