/* A caller's own op. What the passes may assume of it differs from op to op, so each node has a
 * descriptor of its own, which is derived from the caller's. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

_Static_assert(TP_MAX_OPERANDS <= TPI_OPERANDS, "a node must hold a custom op's operands");

/* Estimates are clamped here: a larger one changes no decision, and its sums could overflow. */
static const double max_cycles_per_element = 1e12;

/* A more expensive op may need more tiles than its operand's stage can be cut into. */
static const double max_cycles_to_always_fuse = 4;

/* ---- Gradients ---- */

struct tp_forward {
    const tpi_backprop *of;
};

tp_value tp_forward_operand(const tp_forward *forward, int operand) {
    if (!forward) return tpi_set_error("tp_forward_operand: forward is NULL"), (tp_value){0};
    const tpi_backprop *of = forward->of;
    if (!tpi_backprop_ok(of)) return (tp_value){0};
    const int count = of->node->op.custom->operand_count;
    if (operand >= 0 && operand < count) return of->saved(of, of->node->operands[operand]);
    const tp_status status = TPI_INVALID("operand is %d; it must be 0 to %d", operand, count - 1);
    return tpi_graph_finish(of->graph, __func__, status, TPI_NONE);
}

tp_value tp_forward_result(const tp_forward *forward) {
    if (!forward) return tpi_set_error("tp_forward_result: forward is NULL"), (tp_value){0};
    const tpi_backprop *of = forward->of;
    return tpi_backprop_ok(of) ? of->saved(of, of->index) : (tp_value){0};
}

/* Counts the ports from node `first` on, less the saved values, each of which is an input. */
static int64_t unsaved_ports(const tp_graph *graph, int first) {
    int64_t ports = -(int64_t)graph->saved_count;
    for (int n = first; n < graph->nodes.count; n++) ports += tpi_node_is_port(&graph->nodes.at[n]);
    return ports;
}

static tp_status check_gradient(const tpi_backprop *of, int which, tp_value value, int *node) {
    if (!value.id) return TPI_FAIL(TP_UNSUPPORTED, "its function returned no value");
    TPI_TRY(tpi_graph_operand(of->graph, value, "it", node));
    const tpi_tensor operand = tpi_backprop_operand(of, which);
    const tpi_tensor *given = tpi_graph_tensor(of->graph, *node);
    if (!tpi_type_is_float(given->type))
        return TPI_INVALID("it has type %s; it must be a float", tp_type_name(given->type));
    if (given->rank == operand.rank && tpi_same_dims(given, &operand)) return TP_OK;
    return TPI_INVALID("it has dims %s, but the operand has dims %s",
                       tpi_format_dims(given->rank, given->dims).text,
                       tpi_format_dims(operand.rank, operand.dims).text);
}

static void prefix_gradient(const tpi_custom_op *op, int which) {
    tpi_prefix_error("the gradient of operand %d of %s", which, op->name);
}

static tp_value gradient(const tpi_backprop *of, int which) {
    if (!tpi_backprop_ok(of)) return (tp_value){0};
    const tpi_custom_op *op = of->node->op.custom;
    const int first = of->graph->nodes.count;
    const int64_t ports = unsaved_ports(of->graph, first);
    const tp_value value =
        op->gradient(op->context, of->graph, &(tp_forward){of}, of->gradient, which);
    if (!tpi_graph_usable(of->graph)) {
        prefix_gradient(op, which);
        tpi_graph_fail(of->graph, of->graph->status);
    }
    if (!tpi_backprop_ok(of)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = check_gradient(of, which, value, &node);
    if (unsaved_ports(of->graph, first) != ports)
        status = TPI_INVALID("it may add no input or output");
    if (status != TP_OK) prefix_gradient(op, which);
    return tpi_backprop_finish(of, status, node);
}

/* ---- The descriptor ---- */

/* A bounds function is not told which operand it is asked about, so each operand has its own. */
#define DEFINE_BOUNDS(which)                                                                       \
    static tpi_box bounds_##which(const tpi_node *node, const tpi_tensor *operand,                 \
                                  const tpi_box *result) {                                         \
        return tpi_custom_region(&node->op.custom->operands[which], operand, result);              \
    }
DEFINE_BOUNDS(0)
DEFINE_BOUNDS(1)
DEFINE_BOUNDS(2)
DEFINE_BOUNDS(3)

static void widen_result(const tpi_node *node, tpi_box *box) {
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        if (node->op.custom->is_whole[axis])
            *box = tpi_whole_along(axis, axis, &node->tensor, *box);
}

static void put_name(const tpi_printer *out) {
    tpi_text_put_name(out->text, out->node->op.custom->name, out->quoted);
}

static bool is_pointwise(const tpi_reach *reach) {
    return !reach->is_whole && reach->stride == 1 && reach->upsampling == 1 && reach->before == 0 &&
           reach->after == 0;
}

static void derive_kind(const tpi_custom_op *op, const tpi_tensor *result, tpi_node_kind *kind) {
    *kind = tpi_node_custom;
    kind->name = op->name;
    kind->layouts = op->layouts;
    kind->is_channelwise = !op->is_whole[TPI_C];
    if (!op->gradient) kind->gradient = NULL;
    for (int i = 0; i < op->operand_count; i++) {
        const tpi_custom_operand *operand = &op->operands[i];
        tpi_operand_rule *rule = &kind->operands[i];
        rule->fixed_layout = operand->layout;
        rule->stops_gradient = operand->stops_gradient;
        rule->spans_images = operand->axes[TPI_N].is_whole;
        rule->is_shared_by_tiles = rule->spans_images;
        rule->always_fuses = op->cycles_per_element <= max_cycles_to_always_fuse;
        for (int axis = 0; axis < TPI_AXES; axis++) {
            const bool may_be_cut = !op->is_whole[axis] && result->dims[axis] > 1;
            rule->is_shared_by_tiles |= operand->axes[axis].is_whole && may_be_cut;
            rule->always_fuses &= is_pointwise(&operand->axes[axis]) && !op->is_whole[axis];
        }
        kind->is_channelwise &= is_pointwise(&operand->axes[TPI_C]);
    }
}

static tp_status attach(tpi_attachments **list, tpi_node *node) {
    const tpi_custom_op *from = node->op.custom;
    struct {
        tpi_custom_op op;
        tpi_node_kind kind;
    } *own = tpi_attach(list, sizeof *own);
    if (!own) return TP_OUT_OF_MEMORY;
    own->op = *from;
    if (from->context_bytes) {
        own->op.context = tpi_attach(list, from->context_bytes);
        if (!own->op.context) return TP_OUT_OF_MEMORY;
        memcpy(own->op.context, from->context, from->context_bytes);
    }
    derive_kind(&own->op, &node->tensor, &own->kind);
    node->op.custom = &own->op, node->kind = &own->kind;
    return TP_OK;
}

const tpi_node_kind tpi_node_custom = {
    .id = TPI_KIND_custom,
    .operands = {{.bounds = bounds_0},
                 {.bounds = bounds_1},
                 {.bounds = bounds_2},
                 {.bounds = bounds_3}},
    .drops_channels = true,
    .widen_result = widen_result,
    .attach = attach,
    .gradient = gradient,
    .name = "custom op",
    .put_name = put_name,
};

/* ---- The builder call ---- */

static tp_status check_layout(const char *field, tp_layout layout) {
    if (layout <= TP_BLOCKED16) return TP_OK;
    return TPI_INVALID("%s has %d, which is not a dense layout", field, (int)layout);
}

static tp_status check_axes(unsigned axes, int rank) {
    if (axes >> rank == 0) return TP_OK;
    return TPI_INVALID("whole_axes is 0x%x, but the rank is %d", axes, rank);
}

static tp_status check_range(const char *field, int axis, int64_t value, int64_t min, int64_t max) {
    if (value >= min && value <= max) return TP_OK;
    return TPI_INVALID("%s[%d] is %" PRId64 "; it must be %" PRId64 " to %" PRId64, field, axis,
                       value, min, max);
}

/* The limits keep the arithmetic of tpi_custom_region within int64. */
static tp_status import_reach(const tp_operand *given, int axis, int64_t operand_dim,
                              int64_t result_dim, tpi_reach *reach) {
    const int64_t max = TP_MAX_TENSOR_BYTES;
    *reach =
        (tpi_reach){given->whole_axes >> axis & 1, tpi_max(given->stride[axis], 1),
                    tpi_max(given->upsampling[axis], 1), given->before[axis], given->after[axis]};
    TPI_TRY(check_range("stride", axis, given->stride[axis], 0,
                        INT64_MAX / 2 / tpi_max(result_dim, 1)));
    TPI_TRY(check_range("upsampling", axis, given->upsampling[axis], 0, max));
    TPI_TRY(check_range("before", axis, reach->before, -max, max));
    TPI_TRY(check_range("after", axis, reach->after, -max, max));
    if (reach->before + reach->after < 0)
        return TPI_INVALID("before[%d] and after[%d] have a negative sum", axis, axis);
    if (!is_pointwise(reach) || operand_dim == result_dim || operand_dim == 1) return TP_OK;
    return TPI_INVALID("its dim %d is %" PRId64 " and the result's is %" PRId64
                       ", so it needs a bit in whole_axes%s",
                       axis, operand_dim, result_dim,
                       axis == 0 ? "" : ", a stride, an upsampling or a halo there");
}

static tp_status import_operand(const tp_operand *given, const tpi_tensor *tensor,
                                const tpi_tensor *result, tpi_custom_operand *operand) {
    const int rank = result->rank;
    if (tensor->rank != rank)
        return TPI_INVALID("it has rank %d, but the first has rank %d", tensor->rank, rank);
    if (tpi_tensor_elements(tensor) == 0 && tpi_tensor_elements(result) != 0)
        return TPI_FAIL(TP_UNSUPPORTED, "it is empty, but the result is not");
    TPI_TRY(check_layout("layout", given->layout));
    TPI_TRY(check_axes(given->whole_axes, rank));
    operand->layout = given->layout, operand->stops_gradient = given->stops_gradient;
    for (int axis = 0; axis < TPI_AXES; axis++)
        operand->axes[axis] = (tpi_reach){.stride = 1, .upsampling = 1};
    for (int axis = 0; axis < TP_MAX_RANK; axis++) {
        const bool is_set = given->stride[axis] || given->upsampling[axis] || given->before[axis] ||
                            given->after[axis];
        if (is_set && (axis >= rank || given->whole_axes >> axis & 1)) {
            return TPI_INVALID("axis %d is %s, so its stride, upsampling and halo must be 0", axis,
                               axis < rank ? "whole" : "past the rank");
        }
        if (axis >= rank) continue;
        const int inner = tpi_inner_axis(rank, axis);
        TPI_TRY(import_reach(given, axis, tensor->dims[inner], result->dims[inner],
                             &operand->axes[inner]));
    }
    const tpi_reach *images = &operand->axes[TPI_N];
    if (images->is_whole || is_pointwise(images)) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED, "axis 0 takes no stride, upsampling or halo; make it whole");
}

static tp_status import_result(const tp_custom_op *given, const tpi_tensor *first,
                               tpi_tensor *result) {
    tp_tensor tensor = {given->type ? given->type : first->type, tpi_result_layout(first),
                        .rank = first->rank};
    bool has_dims = false;
    for (int axis = 0; axis < TP_MAX_RANK; axis++) has_dims |= given->dims[axis] != 0;
    memcpy(tensor.dims, has_dims ? given->dims : tpi_tensor_export(first).dims, sizeof tensor.dims);
    return tpi_tensor_import(&tensor, result);
}

static tp_status check_bytes(const char *field, size_t bytes) {
    if (bytes <= (size_t)TP_MAX_TENSOR_BYTES) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED, "%s is %zu, past TP_MAX_TENSOR_BYTES", field, bytes);
}

static tp_status import_name(const char *name, tpi_custom_op *op) {
    if (!name || !*name) name = tpi_node_custom.name;
    TPI_TRY(tpi_check_utf8("name", name));
    char kept[TPI_CUSTOM_NAME_BYTES + 1];
    tpi_copy_utf8(kept, sizeof kept, name);
    tpi_text_put_name(&(tpi_text){op->name, sizeof op->name, 0}, kept, false);
    return TP_OK;
}

static tp_status import_op(const tp_custom_op *given, int rank, tpi_custom_op *op) {
    TPI_TRY(tpi_check_reserved("op", given->reserved, TPI_COUNT(given->reserved)));
    if (!given->run) return TPI_INVALID("run is NULL");
    if (given->context_bytes && !given->context)
        return TPI_INVALID("context is NULL, but context_bytes is not 0");
    TPI_TRY(check_bytes("context_bytes", given->context_bytes));
    TPI_TRY(check_bytes("scratch_bytes", given->scratch_bytes));
    unsigned layouts = 0;
    for (size_t i = 0; i < TPI_COUNT(given->layouts); i++) {
        TPI_TRY(check_layout("layouts", given->layouts[i]));
        if (given->layouts[i]) layouts |= 1U << given->layouts[i];
    }
    if (!(given->cycles_per_element >= 0))
        return TPI_INVALID("cycles_per_element is %g; it must be 0 or more",
                           given->cycles_per_element);
    TPI_TRY(check_axes(given->whole_axes, rank));
    if (given->whole_axes & 1)
        return TPI_FAIL(TP_UNSUPPORTED, "whole_axes has bit 0, but tiles always cut N");
    TPI_TRY(import_name(given->name, op));
    op->rank = rank;
    op->run = given->run, op->gradient = given->gradient;
    op->context = given->context, op->context_bytes = given->context_bytes;
    op->scratch_bytes = (int64_t)given->scratch_bytes;
    op->cycles_per_element =
        given->cycles_per_element > 0 ? fmin(given->cycles_per_element, max_cycles_per_element) : 1;
    op->layouts = layouts ? layouts : 1U << TP_NCSP;
    for (int axis = 0; axis < rank; axis++)
        op->is_whole[tpi_inner_axis(rank, axis)] = given->whole_axes >> axis & 1;
    return TP_OK;
}

static tp_status add_custom(tp_graph *graph, const tp_custom_op *given, const tp_operand *operands,
                            size_t count, int *index) {
    if (!given) return TPI_INVALID("op is NULL");
    if (count == 0) return TPI_INVALID("count is 0; an op needs an operand");
    if (!operands) return TPI_INVALID("operands is NULL");
    if (count > TP_MAX_OPERANDS) {
        return TPI_FAIL(TP_UNSUPPORTED, "count is %zu, past TP_MAX_OPERANDS, %d", count,
                        TP_MAX_OPERANDS);
    }
    tpi_custom_op op = {.operand_count = (int)count};
    tpi_node node = tpi_node_make(&tpi_node_custom, TPI_NONE, &(tpi_tensor){0});
    node.op.custom = &op;
    for (int i = 0; i < op.operand_count; i++) {
        char field[32];
        (void)snprintf(field, sizeof field, "operands[%d]", i);
        TPI_TRY(tpi_check_reserved(field, operands[i].reserved, TPI_COUNT(operands[i].reserved)));
        TPI_TRY(tpi_graph_operand(graph, operands[i].value, field, &node.operands[i]));
        const tpi_tensor *tensor = tpi_graph_tensor(graph, node.operands[i]);
        if (i == 0) TPI_TRY(import_result(given, tensor, &node.tensor));
        const tp_status status =
            import_operand(&operands[i], tensor, &node.tensor, &op.operands[i]);
        if (status != TP_OK) return tpi_prefix_error("%s", field), status;
    }
    TPI_TRY(import_op(given, node.tensor.rank, &op));
    TPI_TRY(attach(&graph->attachments, &node));
    return tpi_graph_add(graph, &node, index);
}

tp_value tp_custom(tp_graph *graph, const tp_custom_op *op, const tp_operand *operands,
                   size_t count) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    const tp_status status = add_custom(graph, op, operands, count, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
