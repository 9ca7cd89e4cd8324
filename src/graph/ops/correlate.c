/* A weighted window. Both operands and the result are f32, or all are f64. All of its taps lie
 * within its source, until src/plan/absorb_pads.c gives it a border. */
#include <inttypes.h>

#include "src/graph/borders.h"
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

enum { SOURCE, WEIGHTS };

static tpi_box weight_bounds(const tpi_node *node, const tpi_tensor *weights,
                             const tpi_box *result) {
    (void)node;
    return tpi_whole_along(TPI_D, TPI_W, weights, *result);
}

static void add_to_key(const tpi_node *node, tpi_key *key) {
    tpi_key_of_windows(node, key);
    tpi_key_add(key, node->op.correlation.is_flipped);
    tpi_key_add(key, node->op.correlation.border);
}

static void put_attributes(const tpi_printer *out) {
    const tp_border border = out->node->op.correlation.border;
    tpi_put_window(out);
    if (border) tpi_text_put(out->text, ", border %s", tp_border_name(border));
}

static tp_status add_node(tp_graph *graph, int *value, int weights, const tpi_correlation_op *op) {
    const tpi_tensor shape = tpi_pooled_shape(tpi_graph_tensor(graph, *value), &op->pool.window);
    tpi_node node = tpi_node_make(&tpi_node_correlate, *value, &shape);
    node.operands[WEIGHTS] = weights, node.op.correlation = *op;
    TPI_TRY(tpi_tensor_dense(&shape, shape.type, tpi_result_layout(&shape), &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

/* Puts stride - 1 zeros between neighbours, which is the backward of windows of one tap. */
static tp_value spread(const tpi_backprop *of) {
    tpi_tensor shape = of->node->tensor;
    tpi_op op = {.pool = {TP_POOL_AVG_EXCLUDE_PAD, .divisor = 1, .window = {.taps = 1}}};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &of->node->op.pool.window.axes[i];
        shape.dims[TPI_D + i] = (axis->out - 1) * axis->stride + 1;
        op.pool.window.axes[i] = (tpi_axis){shape.dims[TPI_D + i], axis->out, 1, axis->stride, 1,
                                            .inner_end = axis->out};
    }
    if (tpi_same_dims(&shape, &of->node->tensor)) return of->gradient;
    return of->add(of, TPI_KIND_backward, of->gradient, (tp_value){0}, &shape, &op);
}

/* The source's gradient is a full correlation of the result's, with the weights flipped. */
static tp_status add_gradient(const tpi_backprop *of, int which, int *value) {
    if (which == WEIGHTS)
        return TPI_FAIL(TP_UNSUPPORTED, "no gradient flows to a correlation's weights");
    tp_graph *graph = of->graph;
    tpi_correlation_op op = of->node->op.correlation;
    tpi_tensor padded = of->node->tensor;
    int64_t origin[TPI_AXES] = {0};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        tpi_axis *axis = &op.pool.window.axes[i];
        origin[TPI_D + i] = tpi_axis_span(axis) - 1;
        padded.dims[TPI_D + i] = axis->in + origin[TPI_D + i];
        *axis = (tpi_axis){padded.dims[TPI_D + i], axis->in, axis->kernel, 1, axis->dilation,
                           .inner_end = axis->in};
    }
    op.is_flipped = !op.is_flipped;
    int weights;
    TPI_TRY(tpi_built_node(graph, of->saved(of, of->node->operands[WEIGHTS]), &weights));
    TPI_TRY(tpi_built_node(graph, spread(of), value));
    TPI_TRY(tpi_add_convert(graph, &weights, tpi_graph_tensor(graph, *value)->type,
                            TP_OVERFLOW_SPECIAL));
    TPI_TRY(tpi_add_pad(graph, value, origin, &padded));
    return add_node(graph, value, weights, &op);
}

static tp_value gradient(const tpi_backprop *of, int which) {
    int node = TPI_NONE;
    if (!tpi_backprop_ok(of)) return (tp_value){0};
    const tp_status status = add_gradient(of, which, &node);
    return tpi_backprop_ok(of) ? tpi_backprop_finish(of, status, node) : (tp_value){0};
}

const tpi_node_kind tpi_node_correlate = {
    .id = TPI_KIND_correlate,
    .operands = {[SOURCE] = {.bounds = tpi_window_input_bounds, .layout = TPI_SAME_LAYOUT},
                 [WEIGHTS] = {.bounds = weight_bounds, .layout = TPI_SAME_LAYOUT}},
    .is_channelwise = true,
    .has_window = true,
    .add_to_key = add_to_key,
    .gradient = gradient,
    .name = "correlation",
    .put_attributes = put_attributes,
};

static tp_status check_weights(const tpi_tensor *weights, const tpi_tensor *source) {
    if (!tpi_type_is_float(weights->type))
        return TPI_INVALID("weights has type %s; it must be a float", tp_type_name(weights->type));
    if (weights->rank == source->rank && weights->dims[TPI_N] == 1 &&
        (weights->dims[TPI_C] == 1 || weights->dims[TPI_C] == source->dims[TPI_C]))
        return TP_OK;
    return TPI_INVALID("weights has dims %s; for a source of %s they must be 1, then 1 or %" PRId64
                       ", then the kernel",
                       tpi_format_dims(weights->rank, weights->dims).text,
                       tpi_format_dims(source->rank, source->dims).text, source->dims[TPI_C]);
}

static tp_status import_window(const tp_pooling *given, const tpi_tensor *weights,
                               const tpi_tensor *source, tpi_pool_op *op) {
    if (given->kind || given->nan || given->divisor || given->p != 0 || given->min_count ||
        given->footprint) {
        return TPI_INVALID("a correlation reads none of kind, nan, divisor, p, min_count and "
                           "footprint, so they must be 0");
    }
    if (given->window_rule == TP_WINDOW_GLOBAL || given->window_rule == TP_WINDOW_ADAPTIVE)
        return TPI_INVALID("the weights give a kernel, which this window rule does not read");
    TPI_TRY(tpi_check_border_of(given));
    tp_pooling plain = *given;
    plain.border = TP_BORDER_NONE, plain.border_value = 0;
    for (int i = 0; i < source->rank - 2; i++) {
        plain.kernel[i] = weights->dims[tpi_inner_axis(source->rank, TPI_D + i)];
        if (given->kernel[i] == 0 || given->kernel[i] == plain.kernel[i]) continue;
        return TPI_INVALID("kernel[%d] is %" PRId64 ", but the weights have %" PRId64, i,
                           given->kernel[i], plain.kernel[i]);
    }
    *op = (tpi_pool_op){TP_POOL_AVG_EXCLUDE_PAD, .divisor = 0};
    TPI_TRY(tpi_check_reserved("window", given->reserved, TPI_COUNT(given->reserved)));
    return tpi_window_import(&plain, source, &op->window);
}

/* An f32 holds every element of up to 16 bits. */
static tp_type working_type(tp_type source, tp_type weights, tp_type result) {
    const bool is_wide = source != TP_F32 && tpi_type_bytes(source) >= 4;
    return is_wide || weights == TP_F64 || result == TP_F64 ? TP_F64 : TP_F32;
}

static tp_status add_correlate(tp_graph *graph, tp_value src, tp_value given,
                               const tp_pooling *window, int *value) {
    int weights;
    TPI_TRY(tpi_graph_operand(graph, src, "src", value));
    TPI_TRY(tpi_graph_operand(graph, given, "weights", &weights));
    const tpi_tensor source = *tpi_graph_tensor(graph, *value);
    tpi_correlation_op op = {.is_flipped = false};
    TPI_TRY(check_weights(tpi_graph_tensor(graph, weights), &source));
    TPI_TRY(import_window(window, tpi_graph_tensor(graph, weights), &source, &op.pool));
    const tp_type result = window->type ? window->type : source.type;
    const tp_type type = working_type(source.type, tpi_graph_tensor(graph, weights)->type, result);
    if (window->border) {
        TPI_TRY(tpi_pad_windows(graph, value, &op.pool.window, window->border, window->border_value,
                                false));
    }
    TPI_TRY(tpi_pad_windows(graph, value, &op.pool.window, TP_BORDER_CONSTANT, 0, true));
    TPI_TRY(tpi_add_convert(graph, value, type, TP_OVERFLOW_SPECIAL));
    TPI_TRY(tpi_add_convert(graph, &weights, type, TP_OVERFLOW_SPECIAL));
    TPI_TRY(add_node(graph, value, weights, &op));
    return tpi_add_convert(graph, value, result, TP_OVERFLOW_SPECIAL);
}

tp_value tp_correlate(tp_graph *graph, tp_value src, tp_value weights, const tp_pooling *window) {
    static const tp_pooling defaults;
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    const tp_status status = add_correlate(graph, src, weights, window ? window : &defaults, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
