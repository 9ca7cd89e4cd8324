/* At ties, bounds and NaN these agree with PyTorch. */
#include "src/graph/derivatives.h"

typedef const tpi_derivation *rule;

static tp_value operand(rule of, int which) { return of->forward(of->source, which); }
static tp_value result(rule of) { return of->forward(of->source, TPI_ITS_RESULT); }

static tp_value number(rule of, float value) {
    return tpi_scalar(of->graph, of->node->tensor.rank, value);
}

static tp_value apply(rule of, tp_eltwise_op op, tp_value x) {
    return tp_eltwise(of->graph, x, op, 0, 0);
}

static tp_value line(rule of, tp_value x, float slope, float offset) {
    return tp_eltwise(of->graph, x, TP_LINEAR, slope, offset);
}

static tp_value join(rule of, tp_value a, tp_binary_op op, tp_value b) {
    return tp_binary(of->graph, a, b, op);
}

static tp_value times(rule of, tp_value a, tp_value b) { return join(of, a, TP_MUL, b); }
static tp_value scaled(rule of, tp_value slope) { return times(of, of->gradient, slope); }

static tp_value only_where(rule of, tp_value condition, tp_value x) {
    return tp_select(of->graph, condition, x, number(of, 0));
}

static tp_value is_positive(rule of, tp_value x) { return join(of, x, TP_GT, number(of, 0)); }

static tp_value one_minus_square(rule of, tp_value x) {
    return line(of, apply(of, TP_SQUARE, x), -1, 1);
}

/* The slope of x * sigmoid(u), given x times the slope of u. */
static tp_value gated_slope(rule of, tp_value u, tp_value x_du) {
    tp_value gate = apply(of, TP_SIGMOID, u);
    tp_value rest = apply(of, TP_SIGMOID, line(of, u, -1, 0));
    return times(of, gate, line(of, times(of, x_du, rest), 1, 1));
}

static tp_value gelu_tanh_slope(rule of, tp_value x) {
    const float steepness = 1.5957691216057308F, cubic = 0.044715F * steepness;
    tp_value square = apply(of, TP_SQUARE, x);
    tp_value u = times(of, x, line(of, square, cubic, steepness));
    return gated_slope(of, u, times(of, x, line(of, square, 3 * cubic, steepness)));
}

/* The normal distribution is gelu(x) / x, and a half near 0. */
static tp_value gelu_erf_slope(rule of, tp_value x) {
    tp_value quotient = join(of, apply(of, TP_GELU_ERF, x), TP_DIV, x);
    tp_value near_zero = join(of, apply(of, TP_ABS, x), TP_LT, number(of, 0x1p-30F));
    tp_value below = tp_select(of->graph, near_zero, number(of, 0.5F), quotient);
    tp_value bell = apply(of, TP_EXP, line(of, apply(of, TP_SQUARE, x), -0.5F, 0));
    return join(of, line(of, times(of, x, bell), 0.3989422804014327F, 0), TP_ADD, below);
}

static tp_value mish_slope(rule of, tp_value x) {
    tp_value gate = apply(of, TP_TANH, apply(of, TP_SOFTPLUS, x));
    tp_value swish = apply(of, TP_SWISH, x);
    return join(of, gate, TP_ADD, times(of, swish, one_minus_square(of, gate)));
}

static tp_value hard_gate(rule of, tp_value x) {
    return tp_eltwise(of->graph, x, TP_HARDSIGMOID, of->node->map.alpha, of->node->map.beta);
}

/* Whether a gate is neither shut nor wide open. */
static tp_value is_ajar(rule of, tp_value gate) {
    return is_positive(of, times(of, gate, line(of, gate, -1, 1)));
}

static tp_value hardswish_slope(rule of, tp_value x) {
    tp_value gate = hard_gate(of, x), ajar = is_ajar(of, gate);
    return join(of, gate, TP_ADD, only_where(of, ajar, line(of, x, of->node->map.alpha, 0)));
}

static tp_value sign(rule of, tp_value x) {
    tp_value above = is_positive(of, x);
    return join(of, above, TP_SUB, join(of, x, TP_LT, number(of, 0)));
}

static tp_value power_slope(rule of, tp_value x, float exponent) {
    return line(of, tp_eltwise(of->graph, x, TP_POW, exponent - 1, 0), exponent, 0);
}

/* The ops whose gradient is found from their operand. */
static tp_value gradient_at(rule of, tp_value x) {
    const tpi_map_op *op = &of->node->map;
    const tp_value g = of->gradient;
    switch (op->eltwise) {
    case TP_RELU:
    case TP_ELU: {
        tp_value rest = op->eltwise == TP_ELU ? scaled(of, apply(of, TP_EXP, x)) : g;
        rest = line(of, rest, op->alpha, 0);
        return tp_select(of->graph, is_positive(of, x), g, rest);
    }
    case TP_CLIP:
        return only_where(
            of, join(of, x, TP_EQ, tp_eltwise(of->graph, x, TP_CLIP, op->alpha, op->beta)), g);
    case TP_ABS: return scaled(of, sign(of, x));
    case TP_SQUARE: return scaled(of, line(of, x, 2, 0));
    case TP_LOG: return join(of, g, TP_DIV, x);
    case TP_POW: return scaled(of, power_slope(of, x, op->alpha));
    case TP_SOFTPLUS: return scaled(of, apply(of, TP_SIGMOID, x));
    case TP_GELU_ERF: return scaled(of, gelu_erf_slope(of, x));
    case TP_GELU_TANH: return scaled(of, gelu_tanh_slope(of, x));
    case TP_SWISH: {
        tp_value u = line(of, x, op->alpha, 0);
        return scaled(of, gated_slope(of, u, u));
    }
    case TP_MISH: return scaled(of, mish_slope(of, x));
    case TP_HARDSIGMOID: {
        tp_value ajar = is_ajar(of, hard_gate(of, x));
        return only_where(of, ajar, line(of, g, op->alpha, 0));
    }
    default: return scaled(of, hardswish_slope(of, x));
    }
}

static tp_value eltwise_gradient(rule of) {
    const tpi_map_op *op = &of->node->map;
    const tp_value g = of->gradient;
    switch (op->eltwise) {
    case TP_LINEAR: return line(of, g, op->alpha, 0);
    case TP_TANH: return scaled(of, one_minus_square(of, result(of)));
    case TP_SIGMOID: return scaled(of, times(of, result(of), line(of, result(of), -1, 1)));
    case TP_SQRT: return join(of, g, TP_DIV, line(of, result(of), 2, 0));
    case TP_EXP: return scaled(of, result(of));
    default:
        if (op->eltwise == TP_RELU && op->alpha == 0) return only_where(of, result(of), g);
        return gradient_at(of, operand(of, 0));
    }
}

/* Equal operands share the gradient. */
static tp_value extreme_gradient(rule of, int which, tp_binary_op loses) {
    tp_value own = operand(of, which), other = operand(of, 1 - which);
    tp_value half = line(of, of->gradient, 0.5F, 0);
    tp_value share = tp_select(of->graph, join(of, own, TP_EQ, other), half, of->gradient);
    tp_value lost = join(of, own, loses, other);
    return tp_select(of->graph, lost, number(of, 0), share);
}

static tp_value binary_gradient(rule of, int which) {
    const tp_value g = of->gradient;
    switch (of->node->map.binary) {
    case TP_ADD: return g;
    case TP_SUB: return which == 0 ? g : line(of, g, -1, 0);
    case TP_MUL: return scaled(of, operand(of, 1 - which));
    case TP_DIV: {
        tp_value divisor = operand(of, 1);
        if (which == 0) return join(of, g, TP_DIV, divisor);
        tp_value quotient = join(of, operand(of, 0), TP_DIV, divisor);
        return line(of, scaled(of, join(of, quotient, TP_DIV, divisor)), -1, 0);
    }
    default: return extreme_gradient(of, which, of->node->map.binary == TP_MAX ? TP_LT : TP_GT);
    }
}

bool tpi_map_has_gradient(const tpi_map_op *op, int which) {
    switch (op->kind) {
    case TPI_MAP_ELTWISE:
        return op->eltwise != TP_ROUND && !(op->eltwise == TP_POW && op->alpha == 0);
    case TPI_MAP_BINARY: return op->binary < TP_EQ;
    default: return which < 2;
    }
}

tp_value tpi_map_gradient(const tpi_derivation *of, int which) {
    switch (of->node->map.kind) {
    case TPI_MAP_ELTWISE: return eltwise_gradient(of);
    case TPI_MAP_BINARY: return binary_gradient(of, which);
    case TPI_MAP_SELECT: {
        tp_value condition = operand(of, 2), zero = number(of, 0);
        return which == 0 ? tp_select(of->graph, condition, of->gradient, zero)
                          : tp_select(of->graph, condition, zero, of->gradient);
    }
    default: return of->gradient;
    }
}
