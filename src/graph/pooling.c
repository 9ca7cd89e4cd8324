#include "src/graph/pooling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *tpi_pool_kind_name(tp_pool_kind kind) {
    switch (kind) {
    case TP_POOL_MAX: return "max";
    case TP_POOL_AVG_INCLUDE_PAD: return "avg_include_pad";
    case TP_POOL_AVG_EXCLUDE_PAD: return "avg_exclude_pad";
    case TP_POOL_LP: return "lp";
    case TP_POOL_MIN: return "min";
    case TP_POOL_SUM: return "sum";
    }
    return NULL;
}

static bool is_nan_rule(tp_nan_rule rule) {
    switch (rule) {
    case TP_NAN_PROPAGATE:
    case TP_NAN_IGNORE: return true;
    }
    return false;
}

static bool is_index_format(tp_index_format format) {
    switch (format) {
    case TP_INDEX_WINDOW:
    case TP_INDEX_PLANE:
    case TP_INDEX_TENSOR:
    case TP_INDEX_TENSOR_REVERSED: return true;
    }
    return false;
}

static tp_status check_fields(const tp_pooling *pooling, tp_type src) {
    if (!pooling) return TPI_INVALID("pooling is NULL");
    TPI_TRY(tpi_check_reserved("pooling", pooling->reserved, TPI_COUNT(pooling->reserved)));
    if (!tpi_pool_kind_name(pooling->kind)) {
        return TPI_INVALID("kind %d is not a tp_pool_kind", (int)pooling->kind);
    }
    if (!is_nan_rule(pooling->nan)) {
        return TPI_INVALID("nan %d is not a tp_nan_rule", (int)pooling->nan);
    }
    if (pooling->kind == TP_POOL_LP && pooling->nan != TP_NAN_PROPAGATE)
        return TPI_INVALID("nan is TP_NAN_IGNORE; an Lp pool does not skip NaNs");
    if (pooling->border || pooling->border_value != 0 || pooling->footprint) {
        return TPI_FAIL(TP_UNSUPPORTED, "only a forward pool takes a border or a footprint; "
                                        "tp_gradients gives its gradient");
    }
    const bool is_average =
        pooling->kind == TP_POOL_AVG_INCLUDE_PAD || pooling->kind == TP_POOL_AVG_EXCLUDE_PAD;
    if (pooling->divisor < 0 || (pooling->divisor != 0 && !is_average)) {
        return TPI_INVALID("divisor is %" PRId64 "; only averages take one, and it is positive",
                           pooling->divisor);
    }
    if (pooling->p != 0 && !(pooling->kind == TP_POOL_LP && pooling->p > 0))
        return TPI_INVALID("p is %g; only TP_POOL_LP takes one, and it is positive", pooling->p);
    if (pooling->min_count < 0 || (pooling->min_count != 0 && !tpi_sums_numbers(pooling, src))) {
        return TPI_INVALID("min_count is %" PRId64 "; only averages and sums of floats that skip "
                           "NaNs take one, and it is positive",
                           pooling->min_count);
    }
    return TP_OK;
}

static tpi_pool_op inner_pool(const tp_pooling *pooling, tp_type source) {
    const bool is_finite = pooling->nan == TP_NAN_IGNORE || !tpi_type_has_infinity(source);
    const double lowest = is_finite ? tpi_type_lowest(source) : -INFINITY;
    switch (pooling->kind) {
    case TP_POOL_MAX:
    case TP_POOL_MIN: return (tpi_pool_op){TP_POOL_MAX, pooling->nan, .lowest = lowest};
    case TP_POOL_AVG_INCLUDE_PAD:
    case TP_POOL_AVG_EXCLUDE_PAD: return (tpi_pool_op){pooling->kind, .divisor = pooling->divisor};
    case TP_POOL_SUM: return (tpi_pool_op){TP_POOL_AVG_EXCLUDE_PAD, .divisor = 1};
    case TP_POOL_LP: break;
    }
    if (isinf(pooling->p)) return (tpi_pool_op){TP_POOL_MAX, .lowest = 0};
    return (tpi_pool_op){TP_POOL_AVG_EXCLUDE_PAD, .divisor = 1,
                         .p = pooling->p != 0 ? pooling->p : 2};
}

tp_status tpi_pooling_import(const tp_pooling *pooling, const tpi_tensor *src, tpi_pool_op *op) {
    TPI_TRY(check_fields(pooling, src->type));
    *op = inner_pool(pooling, src->type);
    TPI_TRY(tpi_window_import(pooling, src, &op->window));
    if (op->kind != TP_POOL_MAX && !tpi_windows_overlap(&op->window) && src->type != TP_F64)
        op->max_additions = TPI_MAX_ADDITIONS;
    if (op->window.taps <= TP_MAX_WINDOW_TAPS) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED,
                    "the kernel has %" PRId64 " taps, past TP_MAX_WINDOW_TAPS, %" PRId64,
                    op->window.taps, TP_MAX_WINDOW_TAPS);
}

tp_status tpi_check_has_indices(const tp_pooling *pooling) {
    if (tpi_is_extreme(pooling->kind)) return TP_OK;
    return TPI_INVALID("only kind TP_POOL_MAX or TP_POOL_MIN has indices");
}

tp_status tpi_pooling_index(tpi_pool_op *op, tp_index_format format, tp_type *type) {
    if (!is_index_format(format)) {
        return TPI_INVALID("format %d is not a tp_index_format", (int)format);
    }
    if (op->window.taps > INT32_MAX) {
        return TPI_FAIL(TP_UNSUPPORTED, "the kernel has %" PRId64 " taps; indices count to %d",
                        op->window.taps, INT32_MAX);
    }
    op->format = format;
    *type = format == TP_INDEX_WINDOW ? tpi_window_index_type(&op->window) : TP_S64;
    return TP_OK;
}

tpi_tensor tpi_pooled_shape(const tpi_tensor *src, const tpi_window *window) {
    tpi_tensor shape = *src;
    for (int i = 0; i < TPI_SPATIAL; i++) shape.dims[TPI_D + i] = window->axes[i].out;
    return shape;
}

tp_status tpi_import_unpooled(const tp_tensor *given, const char *field, const tpi_tensor *operand,
                              tpi_tensor *result) {
    if (!given) return TPI_INVALID("%s is NULL", field);
    tp_tensor dense = *given;
    dense.layout = tpi_result_layout(operand);
    memset(dense.strides, 0, sizeof dense.strides);
    if (dense.type == TP_TYPE_AUTO) dense.type = operand->type;
    tp_status status = tpi_tensor_import(&dense, result);
    if (status != TP_OK) tpi_prefix_error("%s", field);
    return status;
}

tp_status tpi_check_dims(const char *field, const tpi_tensor *given, const char *cause,
                         const tpi_tensor *wanted) {
    if (given->rank == wanted->rank && tpi_same_dims(given, wanted)) return TP_OK;
    return TPI_INVALID("%s has dims %s; to match %s they must be %s", field,
                       tpi_format_dims(given->rank, given->dims).text, cause,
                       tpi_format_dims(wanted->rank, wanted->dims).text);
}

tp_status tpi_import_indices(const tp_graph *graph, tp_value indices, tp_index_format format,
                             const char *values, tpi_node *node) {
    tp_type type;
    TPI_TRY(tpi_pooling_index(&node->op.pool, format, &type));
    TPI_TRY(tpi_graph_operand(graph, indices, "indices", &node->operands[1]));
    const tpi_tensor *given = tpi_graph_tensor(graph, node->operands[1]);
    if (given->type != type) {
        return TPI_INVALID("indices has type %s; this format and kernel need %s",
                           tp_type_name(given->type), tp_type_name(type));
    }
    return tpi_check_dims("indices", given, values, tpi_graph_tensor(graph, node->operands[0]));
}

tpi_box tpi_window_input_bounds(const tpi_node *node, const tpi_tensor *operand,
                                const tpi_box *result) {
    (void)operand;
    return tpi_window_inputs(&node->op.pool.window, result);
}

tpi_box tpi_window_output_bounds(const tpi_node *node, const tpi_tensor *operand,
                                 const tpi_box *result) {
    (void)operand;
    return tpi_window_outputs(&node->op.pool.window, result);
}

void tpi_key_of_windows(const tpi_node *node, tpi_key *key) {
    const tpi_pool_op *op = &node->op.pool;
    tpi_key_add(key, op->kind);
    tpi_key_add(key, op->nan);
    tpi_key_add(key, op->divisor);
    tpi_key_add(key, op->max_additions);
    tpi_key_add_float(key, op->lowest);
    tpi_key_add_float(key, op->p);
    for (const tpi_axis *axis = op->window.axes; axis != op->window.axes + TPI_SPATIAL; axis++) {
        const int64_t fields[] = {axis->kernel,    axis->stride,  axis->dilation,
                                  axis->pad_begin, axis->pad_end, axis->adaptive};
        for (size_t f = 0; f < TPI_COUNT(fields); f++) tpi_key_add(key, fields[f]);
    }
}

void tpi_key_of_windows_and_format(const tpi_node *node, tpi_key *key) {
    tpi_key_of_windows(node, key);
    tpi_key_add(key, node->op.pool.format);
}

void tpi_put_window(const tpi_printer *out) {
    static const char *const names[] = {"kernel", "stride", "dilation", "pad_begin", "pad_end"};
    static const int64_t defaults[] = {0, 1, 1, 0, 0};
    int64_t fields[TPI_COUNT(names)][TPI_SPATIAL];
    bool adaptive = false;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &out->node->op.pool.window.axes[i];
        const int64_t values[] = {axis->kernel, axis->stride, axis->dilation, axis->pad_begin,
                                  axis->pad_end};
        for (size_t f = 0; f < TPI_COUNT(names); f++) fields[f][i] = values[f];
        adaptive |= axis->adaptive;
    }
    tpi_text_put(out->text, ",%s", adaptive ? " adaptive, up to" : "");
    for (size_t f = 0; f < (adaptive ? 1 : TPI_COUNT(names)); f++) {
        if (fields[f][0] == defaults[f] && fields[f][1] == defaults[f] &&
            fields[f][2] == defaults[f])
            continue;
        tpi_text_put(out->text, " %s ", names[f]);
        for (int i = TP_MAX_RANK - out->node->tensor.rank; i < TPI_SPATIAL; i++)
            tpi_text_put(out->text, "%" PRId64 "%s", fields[f][i], i + 1 < TPI_SPATIAL ? "x" : "");
    }
    if (out->node->op.pool.divisor)
        tpi_text_put(out->text, " divisor %" PRId64, out->node->op.pool.divisor);
}
