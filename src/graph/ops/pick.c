/* The element of an f32 or f64 source that each index points to. It is the gradient of an unpool,
 * and of the backward of a max. */
#include "src/graph/bounds.h"
#include "src/graph/pooling.h"

/* A flat index may point anywhere in its plane. */
static tpi_box source_bounds(const tpi_node *node, const tpi_tensor *source,
                             const tpi_box *result) {
    return node->op.pool.format == TP_INDEX_WINDOW ? tpi_window_input_bounds(node, source, result)
                                                   : tpi_whole_along(TPI_D, TPI_W, source, *result);
}

static tp_value gradient(const tpi_backprop *of, int which) {
    const tpi_tensor source = tpi_backprop_operand(of, which);
    const tp_value indices = of->saved(of, of->node->operands[1]);
    if (of->node->op.pool.format != TP_INDEX_WINDOW) {
        const tp_status status =
            TPI_FAIL(TP_UNSUPPORTED, "a second gradient needs TP_INDEX_WINDOW");
        return tpi_backprop_finish(of, status, TPI_NONE);
    }
    return of->add(of, TPI_KIND_backward, of->gradient, indices, &source, &of->node->op);
}

const tpi_node_kind tpi_node_pick = {
    .id = TPI_KIND_pick,
    .operands = {{.bounds = source_bounds, .layout = TPI_ANY_LAYOUT},
                 {tpi_pointwise_bounds, TPI_ANY_LAYOUT, .stops_gradient = true}},
    .is_channelwise = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .gradient = gradient,
    .name = "pick",
};
