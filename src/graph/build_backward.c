/* The builder calls for backward pools and unpool. */
#include <string.h>

#include "src/graph/graph.h"
#include "src/graph/pooling.h"

/* The dims and the type of a caller's descriptor, laid out as the operand. */
static tp_status import_result(const tp_tensor *given, const char *field, const tpi_tensor *operand,
                               tpi_tensor *result) {
    if (!given) return TPI_INVALID("%s is NULL", field);
    tp_tensor dense = *given;
    dense.layout = tpi_result_layout(operand);
    memset(dense.strides, 0, sizeof dense.strides);
    if (dense.type == TP_TYPE_AUTO) dense.type = operand->type;
    tp_status status = tpi_tensor_import(&dense, result);
    if (status == TP_OK && result->type == TP_S64)
        status = TPI_INVALID("type s64 serves flat indices only");
    if (status != TP_OK) tpi_prefix_error("%s", field);
    return status;
}

static tp_status check_dims(const char *field, const tpi_tensor *given, const char *cause,
                            const tpi_tensor *wanted) {
    if (given->rank == wanted->rank && tpi_same_dims(given, wanted)) return TP_OK;
    return TPI_INVALID("%s has dims %s; to match %s they must be %s", field,
                       tpi_format_dims(given->rank, given->dims).text, cause,
                       tpi_format_dims(wanted->rank, wanted->dims).text);
}

static tp_status import_indices(const tp_graph *graph, tp_value indices, tp_index_format format,
                                const char *values, tpi_node *node) {
    tp_type type;
    TPI_TRY(tpi_pooling_index(&node->pool, format, &type));
    TPI_TRY(tpi_graph_operand(graph, indices, "indices", &node->operands[1]));
    const tpi_tensor *given = tpi_graph_tensor(graph, node->operands[1]);
    if (given->type != type) {
        return TPI_INVALID("indices has type %s; this format and kernel need %s",
                           tp_type_name(given->type), tp_type_name(type));
    }
    return check_dims("indices", given, values, tpi_graph_tensor(graph, node->operands[0]));
}

static tp_status check_gradient_types(tp_type grad, tp_type src) {
    bool floats = grad <= TP_F16 && src <= TP_F16;
    if (floats || (grad == TP_S32 && src == TP_S32)) return TP_OK;
    return TPI_INVALID("grad has type %s and src type %s; gradients are f32, bf16 and f16 in any "
                       "mix, or s32 alone",
                       tp_type_name(grad), tp_type_name(src));
}

static tp_status add_backward(tp_graph *graph, tp_value grad, tp_value indices,
                              tp_index_format format, const tp_tensor *src,
                              const tp_pooling *pooling, int *value) {
    TPI_TRY(tpi_graph_number_operand(graph, grad, "grad", value));
    const tpi_tensor *given = tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(TPI_NODE_BACKWARD, *value, given);
    TPI_TRY(import_result(src, "src", given, &node.tensor));
    TPI_TRY(check_gradient_types(given->type, node.tensor.type));
    TPI_TRY(tpi_pooling_import(pooling, &node.tensor, &node.pool));
    if (pooling->kind == TP_POOL_LP)
        return TPI_FAIL(TP_UNSUPPORTED, "kind TP_POOL_LP has no backward pool");
    if (pooling->kind != TP_POOL_MAX && pooling->nan == TP_NAN_IGNORE && given->type != TP_S32) {
        return TPI_FAIL(TP_UNSUPPORTED, "nan is TP_NAN_IGNORE, and the gradient of such an average "
                                        "needs its source: use tp_gradients");
    }
    const tpi_tensor pooled = tpi_pooled_shape(&node.tensor, &node.pool.window);
    TPI_TRY(check_dims("grad", given, "the pool of src", &pooled));
    if (pooling->kind == TP_POOL_MAX) {
        TPI_TRY(import_indices(graph, indices, format, "grad", &node));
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

/* Flat indices need no windows: only the sizes of the two planes. */
static tpi_pool_op windowless(const tpi_tensor *values, const tpi_tensor *dst) {
    tpi_pool_op op = {.kind = TP_POOL_MAX, .window.taps = 1};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        op.window.axes[i] = (tpi_axis){.in = dst->dims[TPI_D + i],
                                       .out = values->dims[TPI_D + i],
                                       .kernel = 1,
                                       .stride = 1,
                                       .dilation = 1};
    }
    return op;
}

static tp_status add_unpool(tp_graph *graph, tp_value values, tp_value indices,
                            tp_index_format format, const tp_tensor *dst, const tp_pooling *pooling,
                            int *value) {
    TPI_TRY(tpi_graph_number_operand(graph, values, "values", value));
    const tpi_tensor *given = tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(TPI_NODE_UNPOOL, *value, given);
    TPI_TRY(import_result(dst, "dst", given, &node.tensor));
    node.pool = windowless(given, &node.tensor);
    if (format == TP_INDEX_WINDOW) TPI_TRY(tpi_pooling_import(pooling, &node.tensor, &node.pool));
    const tpi_tensor pooled = tpi_pooled_shape(&node.tensor, &node.pool.window);
    TPI_TRY(check_dims("values", given, "dst", &pooled));
    TPI_TRY(import_indices(graph, indices, format, "values", &node));
    return tpi_graph_add(graph, &node, value);
}

tp_value tp_unpool(tp_graph *graph, tp_value values, tp_value indices, tp_index_format format,
                   const tp_tensor *dst, const tp_pooling *pooling) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = add_unpool(graph, values, indices, format, dst, pooling, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
