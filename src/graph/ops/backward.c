/* The gradient of a pool's source, from the gradient of its result and, for a max, its indices. */
#include "src/graph/pooling.h"

/* A backward pool is linear, so its gradient is the forward pool with the same winners. */
static tp_value gradient(const tpi_backprop *of, int which) {
    const tpi_tensor pooled = tpi_backprop_operand(of, which);
    const tpi_op *op = &of->node->op;
    if (op->pool.kind != TP_POOL_MAX)
        return of->add(of, TPI_KIND_pool, of->gradient, (tp_value){0}, &pooled, op);
    const tp_value indices = of->saved(of, of->node->operands[1]);
    return of->add(of, TPI_KIND_pick, of->gradient, indices, &pooled, op);
}

/* Row programs compute all phases of a stride together. */
static tpi_box bounds(const tpi_node *node, const tpi_tensor *operand, const tpi_box *result) {
    tpi_box periods = *result;
    for (int along = TPI_D; along < TPI_AXES; along++) {
        const tpi_axis *axis = &node->op.pool.window.axes[along - TPI_D];
        if (axis->adaptive || axis->stride > TPI_MAX_PERIOD) continue;
        periods.begin[along] -= periods.begin[along] % axis->stride;
        periods.end[along] = tpi_round_up(periods.end[along], axis->stride);
    }
    return tpi_window_output_bounds(node, operand, &periods);
}

static void put_name(const tpi_printer *out) {
    tpi_text_put(out->text, "%s pool backward", tpi_pool_kind_name(out->node->op.pool.kind));
}

const tpi_node_kind tpi_node_backward = {
    .id = TPI_KIND_backward,
    .operands = {{.bounds = bounds, .layout = TPI_SAME_LAYOUT},
                 {bounds, TPI_SAME_LAYOUT, .stops_gradient = true}},
    .is_channelwise = true,
    .has_window = true,
    .has_phases = true,
    .add_to_key = tpi_key_of_windows_and_format,
    .gradient = gradient,
    .name = "pool backward",
    .put_name = put_name,
    .put_attributes = tpi_put_window,
};

/* An f8 is too coarse to hold a sum of gradients. */
static bool is_float_gradient(tp_type type) {
    return tpi_type_is_float(type) && !tpi_type_is_f8(type);
}

static tp_status check_gradient_types(tp_type grad, tp_type src) {
    bool floats = is_float_gradient(grad) && is_float_gradient(src);
    if (floats || (grad == TP_S32 && src == TP_S32)) return TP_OK;
    return TPI_INVALID(
        "grad has type %s and src type %s; gradients are f64, f32, bf16 and f16 in any "
        "mix, or s32 alone",
        tp_type_name(grad), tp_type_name(src));
}

static tp_status add_backward(tp_graph *graph, tp_value grad, tp_value indices,
                              tp_index_format format, const tp_tensor *src,
                              const tp_pooling *pooling, int *value) {
    TPI_TRY(tpi_graph_number_operand(graph, grad, "grad", value));
    const tpi_tensor *given = tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(&tpi_node_backward, *value, given);
    TPI_TRY(tpi_import_unpooled(src, "src", given, &node.tensor));
    TPI_TRY(check_gradient_types(given->type, node.tensor.type));
    TPI_TRY(tpi_pooling_import(pooling, &node.tensor, &node.op.pool));
    if (pooling->kind == TP_POOL_LP)
        return TPI_FAIL(TP_UNSUPPORTED, "kind TP_POOL_LP has no backward pool");
    if (tpi_sums_numbers(pooling, given->type)) {
        return TPI_FAIL(TP_UNSUPPORTED, "nan is TP_NAN_IGNORE, and the gradient of such an average "
                                        "needs its source: use tp_gradients");
    }
    const tpi_tensor pooled = tpi_pooled_shape(&node.tensor, &node.op.pool.window);
    TPI_TRY(tpi_check_dims("grad", given, "the pool of src", &pooled));
    if (tpi_is_extreme(pooling->kind)) {
        TPI_TRY(tpi_import_indices(graph, indices, format, "grad", &node));
    } else if (indices.id != 0) {
        return TPI_INVALID("indices is a value; the backward of an average takes none");
    }
    return tpi_graph_add(graph, &node, value);
}

tp_value tp_pool_backward(tp_graph *graph, tp_value grad, tp_value indices, tp_index_format format,
                          const tp_tensor *src, const tp_pooling *pooling) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_backward(graph, grad, indices, format, src, pooling, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
