/* One elementwise op, with broadcasting: an eltwise or binary op, a select or a conversion. The
 * builder calls come first, then the derivatives, then the descriptor. */
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

tp_status tpi_add_unary(tp_graph *graph, int *value, tpi_map_op op, tp_type type) {
    const tpi_tensor *source = tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(&tpi_node_map, *value, source);
    node.op.map = op;
    TPI_TRY(tpi_tensor_dense(source, type, tpi_result_layout(source), &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

static tp_status check_arithmetic(const char *name, const char *field, tp_type type) {
    if (tpi_type_has_arithmetic(type)) return TP_OK;
    return TPI_INVALID("%s has type %s, which has only the exact ops and no %s; convert it first",
                       field, tp_type_name(type), name);
}

static tp_status check_eltwise_type(tp_eltwise_op op, float alpha, tp_type type) {
    const char *name = tpi_eltwise_info_of(op)->name;
    if (op != TP_NOT) TPI_TRY(check_arithmetic(name, "src", type));
    if (type != TP_F64 || tpi_eltwise_has_f64(op, alpha)) return TP_OK;
    if (op == TP_POW)
        return TPI_FAIL(TP_UNSUPPORTED,
                        "pow of f64 takes the powers -1, -0.5, 0, 0.5, 1, 2 and 3, not %g; convert "
                        "src to f32 first",
                        alpha);
    return TPI_FAIL(TP_UNSUPPORTED, "%s has no form in f64; convert src to f32 first", name);
}

tp_status tpi_add_eltwise(tp_graph *graph, int *value, tp_eltwise_op op, float alpha, float beta) {
    const tpi_eltwise_info *info = tpi_eltwise_info_of(op);
    if (!info) return TPI_INVALID("op %d is not a tp_eltwise_op", (int)op);
    if (op == TP_CLIP && !(alpha <= beta)) {
        return TPI_INVALID("clip needs alpha <= beta, but alpha is %g and beta is %g", alpha, beta);
    }
    TPI_TRY(check_eltwise_type(op, alpha, tpi_graph_tensor(graph, *value)->type));
    if (tpi_eltwise_takes_defaults(info, alpha, beta)) {
        alpha = info->alpha;
        if (info->beta_name) beta = info->beta;
    }
    tpi_map_op map = {.kind = TPI_MAP_ELTWISE, .eltwise = op, .alpha = alpha, .beta = beta};
    return tpi_add_unary(graph, value, map, tpi_graph_tensor(graph, *value)->type);
}

static bool is_overflow_rule(tp_overflow overflow) {
    switch (overflow) {
    case TP_OVERFLOW_SPECIAL:
    case TP_OVERFLOW_SATURATE: return true;
    }
    return false;
}

tp_status tpi_add_convert(tp_graph *graph, int *value, tp_type type, tp_overflow overflow) {
    tp_type source = tpi_graph_tensor(graph, *value)->type;
    if (!tp_type_name(type)) return TPI_INVALID("type %d is unknown", (int)type);
    if (!is_overflow_rule(overflow)) {
        return TPI_INVALID("overflow %d is not a tp_overflow", (int)overflow);
    }
    if (type == TP_TYPE_AUTO) type = source;
    if (type == source && !(type == TP_F8_E5M2 && overflow == TP_OVERFLOW_SATURATE)) return TP_OK;
    return tpi_add_unary(graph, value, (tpi_map_op){.kind = TPI_MAP_CONVERT, .overflow = overflow},
                         type);
}

tp_status tpi_nodes_convert(tpi_nodes *nodes, int value, tp_type type, int *index) {
    const tpi_node *source = &nodes->at[value];
    tpi_node node = tpi_node_make(&tpi_node_map, value, &source->tensor);
    node.number = source->number;
    node.op.map.kind = TPI_MAP_CONVERT;
    TPI_TRY(
        tpi_tensor_dense(&source->tensor, type, tpi_result_layout(&source->tensor), &node.tensor));
    return tpi_nodes_append(nodes, &node, index);
}

/* Widens `shape` to cover an operand. */
static tp_status broadcast(tpi_tensor *shape, const tpi_tensor *operand, const char *field) {
    if (operand->rank != shape->rank) {
        return TPI_INVALID("%s has rank %d, but the first operand has rank %d", field,
                           operand->rank, shape->rank);
    }
    tpi_tensor wider = *shape;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (wider.dims[axis] == 1) wider.dims[axis] = operand->dims[axis];
        if (operand->dims[axis] != 1 && operand->dims[axis] != wider.dims[axis]) {
            return TPI_INVALID("%s has dims %s, which do not broadcast with dims %s", field,
                               tpi_format_dims(operand->rank, operand->dims).text,
                               tpi_format_dims(shape->rank, shape->dims).text);
        }
    }
    *shape = wider;
    return TP_OK;
}

static tp_status check_binary_types(tp_binary_op op, tp_type a, tp_type b, const char *field) {
    if (op == TP_SUB_WRAP && (a != b || !tpi_type_is_integer(a)))
        return TPI_INVALID("sub_wrap takes two integers of one type, not %s and %s",
                           tp_type_name(a), tp_type_name(b));
    /* u32, s64 and u64 have arithmetic only with their own type. */
    if (tpi_binary_is_exact(op) || a == b) return TP_OK;
    TPI_TRY(check_arithmetic(tpi_binary_info_of(op)->name, "a", a));
    return check_arithmetic(tpi_binary_info_of(op)->name, field, b);
}

/* Adds a map of *value and `count` other operands, which `fields` name in errors. */
static tp_status add_broadcasting(tp_graph *graph, int *value, tpi_map_op op, int count,
                                  const tp_value *others, const char *const *fields) {
    tpi_tensor shape = *tpi_graph_tensor(graph, *value);
    tpi_node node = tpi_node_make(&tpi_node_map, *value, &shape);
    node.op.map = op;
    for (int i = 0; i < count; i++) {
        TPI_TRY(tpi_graph_operand(graph, others[i], fields[i], &node.operands[i + 1]));
        TPI_TRY(broadcast(&shape, tpi_graph_tensor(graph, node.operands[i + 1]), fields[i]));
    }
    const tp_type other = tpi_graph_tensor(graph, node.operands[1])->type;
    if (op.kind == TPI_MAP_BINARY)
        TPI_TRY(check_binary_types(op.binary, shape.type, other, fields[0]));
    /* An s32 stays exact beside a narrower integer. Their quotient is rounded, not truncated. */
    if (shape.type == TP_S32 && tpi_type_is_integer(other) && tpi_type_bytes(other) < 4 &&
        !(op.kind == TPI_MAP_BINARY && op.binary == TP_DIV))
        TPI_TRY(tpi_add_convert(graph, &node.operands[1], TP_S32, TP_OVERFLOW_SATURATE));
    TPI_TRY(tpi_tensor_dense(&shape, shape.type, tpi_result_layout(&shape), &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

tp_status tpi_add_binary(tp_graph *graph, int *value, tp_binary_op op, tp_value b,
                         const char *field) {
    if (!tpi_binary_info_of(op)) return TPI_INVALID("op %d is not a tp_binary_op", (int)op);
    tpi_map_op map = {.kind = TPI_MAP_BINARY, .binary = op};
    return add_broadcasting(graph, value, map, 1, &b, &field);
}

tp_value tp_eltwise(tp_graph *graph, tp_value src, tp_eltwise_op op, float alpha, float beta) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = tpi_graph_operand(graph, src, "src", &node);
    if (status == TP_OK) status = tpi_add_eltwise(graph, &node, op, alpha, beta);
    return tpi_graph_finish(graph, __func__, status, node);
}

tp_value tp_binary(tp_graph *graph, tp_value a, tp_value b, tp_binary_op op) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = tpi_graph_operand(graph, a, "a", &node);
    if (status == TP_OK) status = tpi_add_binary(graph, &node, op, b, "b");
    return tpi_graph_finish(graph, __func__, status, node);
}

tp_value tp_select(tp_graph *graph, tp_value condition, tp_value a, tp_value b) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = tpi_graph_operand(graph, a, "a", &node);
    if (status == TP_OK) {
        status = add_broadcasting(graph, &node, (tpi_map_op){.kind = TPI_MAP_SELECT}, 2,
                                  (tp_value[]){b, condition}, (const char *[]){"b", "condition"});
    }
    return tpi_graph_finish(graph, __func__, status, node);
}

tp_value tp_convert(tp_graph *graph, tp_value src, tp_type type, tp_overflow overflow) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = tpi_graph_operand(graph, src, "src", &node);
    if (status == TP_OK) status = tpi_add_convert(graph, &node, type, overflow);
    return tpi_graph_finish(graph, __func__, status, node);
}

tp_value tpi_gradient_constant(tp_graph *graph, const tpi_tensor *like, float number) {
    const tp_type type = like->type == TP_F64 ? TP_F64 : TP_F32;
    return tp_convert(graph, tpi_f32_constant(graph, *like, number), type, TP_OVERFLOW_SPECIAL);
}

tp_value tpi_forward_operand(const tpi_backprop *of, int which) {
    const tp_value saved = of->saved(of, of->node->operands[which]);
    return tp_convert(of->graph, saved, of->type, TP_OVERFLOW_SPECIAL);
}

tp_value tpi_forward_result(const tpi_backprop *of) {
    return tp_convert(of->graph, of->saved(of, of->index), of->type, TP_OVERFLOW_SPECIAL);
}

/* The derivatives are written with these short builders. At ties, bounds and NaN they agree with
 * PyTorch. */
typedef const tpi_backprop *backprop;

static tp_value operand(backprop of, int which) { return tpi_forward_operand(of, which); }
static tp_value result(backprop of) { return tpi_forward_result(of); }

static tp_value number(backprop of, float value) {
    const tp_value scalar = tpi_scalar(of->graph, of->node->tensor.rank, value);
    return tp_convert(of->graph, scalar, of->type, TP_OVERFLOW_SPECIAL);
}

static tp_value apply(backprop of, tp_eltwise_op op, tp_value x) {
    return tp_eltwise(of->graph, x, op, 0, 0);
}

static tp_value line(backprop of, tp_value x, float slope, float offset) {
    return tp_eltwise(of->graph, x, TP_LINEAR, slope, offset);
}

static tp_value join(backprop of, tp_value a, tp_binary_op op, tp_value b) {
    return tp_binary(of->graph, a, b, op);
}

static tp_value times(backprop of, tp_value a, tp_value b) { return join(of, a, TP_MUL, b); }

static tp_value scaled(backprop of, tp_value slope) { return times(of, of->gradient, slope); }

static tp_value only_where(backprop of, tp_value condition, tp_value x) {
    return tp_select(of->graph, condition, x, number(of, 0));
}

static tp_value is_positive(backprop of, tp_value x) { return join(of, x, TP_GT, number(of, 0)); }

static tp_value one_minus_square(backprop of, tp_value x) {
    return line(of, apply(of, TP_SQUARE, x), -1, 1);
}

/* Gives the slope of x * sigmoid(u), from u and from x times the slope of u. */
static tp_value gated_slope(backprop of, tp_value u, tp_value x_du) {
    tp_value gate = apply(of, TP_SIGMOID, u);
    tp_value rest = apply(of, TP_SIGMOID, line(of, u, -1, 0));
    return times(of, gate, line(of, times(of, x_du, rest), 1, 1));
}

static tp_value swish_slope(backprop of, tp_value x) {
    tp_value u = line(of, x, of->node->op.map.alpha, 0);
    return gated_slope(of, u, u);
}

static tp_value gelu_tanh_slope(backprop of, tp_value x) {
    const float steepness = 1.5957691216057308F, cubic = 0.044715F * steepness;
    tp_value square = apply(of, TP_SQUARE, x);
    tp_value u = times(of, x, line(of, square, cubic, steepness));
    return gated_slope(of, u, times(of, x, line(of, square, 3 * cubic, steepness)));
}

/* The normal distribution is gelu(x) / x, and a half near 0. */
static tp_value gelu_erf_slope(backprop of, tp_value x) {
    tp_value quotient = join(of, apply(of, TP_GELU_ERF, x), TP_DIV, x);
    tp_value near_zero = join(of, apply(of, TP_ABS, x), TP_LT, number(of, 0x1p-30F));
    tp_value below = tp_select(of->graph, near_zero, number(of, 0.5F), quotient);
    tp_value bell = apply(of, TP_EXP, line(of, apply(of, TP_SQUARE, x), -0.5F, 0));
    return join(of, line(of, times(of, x, bell), 0.3989422804014327F, 0), TP_ADD, below);
}

static tp_value mish_slope(backprop of, tp_value x) {
    tp_value gate = apply(of, TP_TANH, apply(of, TP_SOFTPLUS, x));
    tp_value swish = apply(of, TP_SWISH, x);
    return join(of, gate, TP_ADD, times(of, swish, one_minus_square(of, gate)));
}

static tp_value hard_gate(backprop of, tp_value x) {
    return tp_eltwise(of->graph, x, TP_HARDSIGMOID, of->node->op.map.alpha, of->node->op.map.beta);
}

/* Whether a hard gate lies strictly between 0 and 1. */
static tp_value is_unsaturated(backprop of, tp_value gate) {
    return is_positive(of, times(of, gate, line(of, gate, -1, 1)));
}

static tp_value hardswish_slope(backprop of, tp_value x) {
    tp_value gate = hard_gate(of, x), unsaturated = is_unsaturated(of, gate);
    return join(of, gate, TP_ADD,
                only_where(of, unsaturated, line(of, x, of->node->op.map.alpha, 0)));
}

static tp_value sign(backprop of, tp_value x) {
    tp_value above = is_positive(of, x);
    return join(of, above, TP_SUB, join(of, x, TP_LT, number(of, 0)));
}

/* An f64 has no power below -1, so there the result is divided. */
static tp_value power_slope(backprop of, tp_value x, float exponent) {
    if (of->type == TP_F64 && exponent < 0)
        return line(of, join(of, result(of), TP_DIV, x), exponent, 0);
    return line(of, tp_eltwise(of->graph, x, TP_POW, exponent - 1, 0), exponent, 0);
}

static tp_value hardsigmoid_gradient(backprop of, tp_value x) {
    tp_value unsaturated = is_unsaturated(of, hard_gate(of, x));
    return only_where(of, unsaturated, line(of, of->gradient, of->node->op.map.alpha, 0));
}

/* Relu and elu differ only where x is not positive. */
static tp_value rectifier_gradient(backprop of, tp_value x) {
    const tpi_map_op *op = &of->node->op.map;
    tp_value rest = op->eltwise == TP_ELU ? scaled(of, apply(of, TP_EXP, x)) : of->gradient;
    rest = line(of, rest, op->alpha, 0);
    return tp_select(of->graph, is_positive(of, x), of->gradient, rest);
}

static tp_value clip_gradient(backprop of, tp_value x) {
    tp_value clipped =
        tp_eltwise(of->graph, x, TP_CLIP, of->node->op.map.alpha, of->node->op.map.beta);
    return only_where(of, join(of, x, TP_EQ, clipped), of->gradient);
}

static tp_value no_gradient(backprop of) {
    const char *name = tpi_map_name(&of->node->op.map);
    return tpi_backprop_finish(of, TPI_FAIL(TP_UNSUPPORTED, "%s has no gradient", name), TPI_NONE);
}

static tp_value eltwise_gradient(backprop of) {
    const float alpha = of->node->op.map.alpha;
    const tp_value g = of->gradient;
    switch (of->node->op.map.eltwise) {
    case TP_RELU:
        if (alpha != 0) return rectifier_gradient(of, operand(of, 0));
        /* The mask can be saved in a byte. */
        return only_where(of, join(of, result(of), TP_NE, number(of, 0)), g);
    case TP_LINEAR: return line(of, g, alpha, 0);
    case TP_CLIP: return clip_gradient(of, operand(of, 0));
    case TP_TANH: return scaled(of, one_minus_square(of, result(of)));
    case TP_SIGMOID: return scaled(of, times(of, result(of), line(of, result(of), -1, 1)));
    case TP_ABS: return scaled(of, sign(of, operand(of, 0)));
    case TP_SQUARE: return scaled(of, line(of, operand(of, 0), 2, 0));
    case TP_SQRT: return join(of, g, TP_DIV, line(of, result(of), 2, 0));
    case TP_EXP: return scaled(of, result(of));
    case TP_LOG: return join(of, g, TP_DIV, operand(of, 0));
    case TP_POW: return scaled(of, power_slope(of, operand(of, 0), alpha));
    case TP_ELU: return rectifier_gradient(of, operand(of, 0));
    case TP_SOFTPLUS: return scaled(of, apply(of, TP_SIGMOID, operand(of, 0)));
    case TP_GELU_ERF: return scaled(of, gelu_erf_slope(of, operand(of, 0)));
    case TP_GELU_TANH: return scaled(of, gelu_tanh_slope(of, operand(of, 0)));
    case TP_SWISH: return scaled(of, swish_slope(of, operand(of, 0)));
    case TP_MISH: return scaled(of, mish_slope(of, operand(of, 0)));
    case TP_HARDSIGMOID: return hardsigmoid_gradient(of, operand(of, 0));
    case TP_HARDSWISH: return scaled(of, hardswish_slope(of, operand(of, 0)));
    case TP_NOT:
    case TP_ROUND: break; /* has_zero_derivative keeps it from here */
    }
    return no_gradient(of);
}

/* Equal operands share the gradient, and beside a NaN both take all of it. The two operands ask for
 * the same two masks, which the compiler merges. */
static tp_value extreme_gradient(backprop of, bool wins_if_larger) {
    tp_value a = operand(of, 0), b = operand(of, 1);
    tp_value holds = join(of, a, wins_if_larger ? TP_GE : TP_LE, b);
    tp_value other_holds = join(of, a, wins_if_larger ? TP_LE : TP_GE, b);
    tp_value share = only_where(of, holds, line(of, of->gradient, 0.5F, 0));
    return tp_select(of->graph, other_holds, share, of->gradient);
}

static tp_value quotient_gradient(backprop of, int which) {
    tp_value divisor = operand(of, 1);
    if (which == 0) return join(of, of->gradient, TP_DIV, divisor);
    tp_value quotient = join(of, operand(of, 0), TP_DIV, divisor);
    return line(of, scaled(of, join(of, quotient, TP_DIV, divisor)), -1, 0);
}

static tp_value binary_gradient(backprop of, int which) {
    switch (of->node->op.map.binary) {
    case TP_ADD: return of->gradient;
    case TP_SUB: return which == 0 ? of->gradient : line(of, of->gradient, -1, 0);
    case TP_MUL: return scaled(of, operand(of, 1 - which));
    case TP_DIV: return quotient_gradient(of, which);
    case TP_MAX: return extreme_gradient(of, which == 0);
    case TP_MIN: return extreme_gradient(of, which == 1);
    case TP_EQ:
    case TP_NE:
    case TP_LT:
    case TP_LE:
    case TP_GT:
    case TP_AND:
    case TP_OR:
    case TP_XOR:
    case TP_SUB_WRAP:
    case TP_GE: break; /* has_zero_derivative keeps them from here */
    }
    return no_gradient(of);
}

static tp_value select_gradient(backprop of, int which) {
    tp_value condition = operand(of, 2), zero = number(of, 0);
    return which == 0 ? tp_select(of->graph, condition, of->gradient, zero)
                      : tp_select(of->graph, condition, zero, of->gradient);
}

static tp_value gradient(backprop of, int which) {
    switch (of->node->op.map.kind) {
    /* Inversions come in pairs around a pool, so their signs would cancel. */
    case TPI_MAP_INVERT:
    case TPI_MAP_CONVERT: return of->gradient;
    case TPI_MAP_ELTWISE: return eltwise_gradient(of);
    case TPI_MAP_BINARY: return binary_gradient(of, which);
    case TPI_MAP_SELECT: return select_gradient(of, which);
    /* None of these is differentiated: a pass adds the first, and an Lp pool has its own gradient.
     */
    case TPI_MAP_REKEY:
    case TPI_MAP_LP_POWER:
    case TPI_MAP_LP_ROOT: break;
    }
    return no_gradient(of);
}

static bool has_zero_derivative(const tpi_node *node) {
    const tpi_map_op *op = &node->op.map;
    if (op->kind == TPI_MAP_BINARY) return tpi_binary_info_of(op->binary)->is_comparison;
    return op->kind == TPI_MAP_ELTWISE && (op->eltwise == TP_ROUND || op->eltwise == TP_NOT ||
                                           (op->eltwise == TP_POW && op->alpha == 0));
}

static void add_to_key(const tpi_node *node, tpi_key *key) {
    const tpi_map_op *op = &node->op.map;
    tpi_key_add(key, op->kind);
    tpi_key_add(key, op->eltwise);
    tpi_key_add(key, op->binary);
    tpi_key_add(key, op->overflow);
    tpi_key_add_float(key, op->alpha);
    tpi_key_add_float(key, op->beta);
}

/* A conversion that has its operand's number is one that a pass added. */
static bool finishes_operand(const tpi_node *node, const tpi_node *source) {
    return (node->op.map.kind == TPI_MAP_CONVERT || node->op.map.kind == TPI_MAP_REKEY) &&
           node->number == source->number;
}

const char *tpi_map_name(const tpi_map_op *op) {
    switch (op->kind) {
    case TPI_MAP_ELTWISE: return tpi_eltwise_info_of(op->eltwise)->name;
    case TPI_MAP_BINARY: return tpi_binary_info_of(op->binary)->name;
    case TPI_MAP_SELECT: return "select";
    case TPI_MAP_REKEY: return "rekey";
    case TPI_MAP_INVERT: return "invert";
    case TPI_MAP_LP_POWER: return "lp_power";
    case TPI_MAP_LP_ROOT: return "lp_root";
    case TPI_MAP_CONVERT: break;
    }
    return "convert";
}

static void put_name(const tpi_printer *out) {
    tpi_text_put(out->text, "%s", tpi_map_name(&out->node->op.map));
}

const tpi_node_kind tpi_node_map = {
    .id = TPI_KIND_map,
    .operands = {{tpi_pointwise_bounds, TPI_SAME_INNERMOST_AXIS, .always_fuses = true},
                 {tpi_pointwise_bounds, TPI_SAME_INNERMOST_AXIS, .always_fuses = true},
                 {tpi_pointwise_bounds, TPI_SAME_INNERMOST_AXIS, .always_fuses = true,
                  .stops_gradient = true}},
    .is_channelwise = true,
    .is_elementwise = true,
    .add_to_key = add_to_key,
    .finishes_operand = finishes_operand,
    .gradient = gradient,
    .has_zero_derivative = has_zero_derivative,
    .name = "map",
    .put_name = put_name,
};
