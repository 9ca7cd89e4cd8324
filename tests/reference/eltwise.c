#include "tests/reference/ops.h"
#include "tests/reference/sum.h"

enum { ALLOWED_ULPS = 8 };

typedef struct {
    tp_eltwise_op op;
    double alpha;
    double beta;
    tp_type type;
} function;

static double f32(double x) { return (float)x; }
static double rounded(const function *f, double x) { return f->type == TP_F64 ? x : f32(x); }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double softplus(double x) { return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x)); }

static double clip(double x, double low, double high) {
    if (x < low) return low;
    return x > high ? high : x;
}

static double relu(double x, double slope) {
    if (x > 0 || isnan(x)) return x;
    return slope == 0 ? 0 : slope * x;
}

static ref_range nearly(const function *f, double x) {
    if (!isfinite(x)) return ref_exactly(x);
    const bool is_f64 = f->type == TP_F64;
    double ulp = x == 0 ? 0 : ldexp(2 * (is_f64 ? REF_F64_ROUNDOFF : REF_F32_ROUNDOFF), ilogb(x));
    double error = ALLOWED_ULPS * fmax(ulp, is_f64 ? REF_F64_TINIEST : REF_F32_TINIEST);
    return ref_span(x - error, x + error);
}

/* An infinity times a gate of 0 is NaN by the formula and 0 in the limit; neither is promised. */
static ref_range gated(const function *f, double x, double gate) {
    return isinf(x) && gate == 0 ? ref_anything() : nearly(f, x * gate);
}

/* The line cancels near its root, so it may be rounded as TP_LINEAR does or not at all. */
static ref_range hard_gated(const function *f, double x, double factor) {
    return ref_hull(gated(f, factor, clip(f->alpha * x + f->beta, 0, 1)),
                    gated(f, factor, clip(rounded(f, rounded(f, f->alpha * x) + f->beta), 0, 1)));
}

static bool skips_f32(const function *f) {
    if (f->type == TP_F64) return true;
    return f->type == TP_S32 && (f->op == TP_RELU || f->op == TP_CLIP || f->op == TP_ABS ||
                                 f->op == TP_SQUARE || f->op == TP_ROUND);
}

static ref_range apply(const function *f, double x) {
    if (!skips_f32(f)) x = f32(x);
    switch (f->op) {
    case TP_RELU: return ref_either_zero(ref_exactly(relu(x, f->alpha)));
    case TP_LINEAR: return ref_either_zero(ref_exactly(rounded(f, f->alpha * x) + f->beta));
    case TP_CLIP: return ref_either_zero(ref_exactly(clip(x, f->alpha, f->beta)));
    case TP_ABS: return ref_exactly(fabs(x));
    case TP_SQUARE: return ref_exactly(x * x);
    case TP_SQRT: return ref_exactly(sqrt(x));
    case TP_ROUND: return ref_exactly(rint(x));
    case TP_TANH: return nearly(f, tanh(x));
    case TP_SIGMOID: return nearly(f, sigmoid(x));
    case TP_EXP: return nearly(f, exp(x));
    case TP_LOG: return nearly(f, log(x));
    case TP_POW: return nearly(f, pow(x, f->alpha));
    case TP_ELU: return x > 0 ? ref_exactly(x) : nearly(f, f->alpha * expm1(x));
    case TP_SOFTPLUS: return nearly(f, softplus(x));
    case TP_GELU_ERF: return gated(f, x, erfc(-x / sqrt(2)) / 2);
    case TP_GELU_TANH: return gated(f, x, sigmoid(sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)));
    case TP_SWISH: return gated(f, x, sigmoid(f->alpha * x));
    case TP_MISH: return gated(f, x, tanh(softplus(x)));
    case TP_NOT: return ref_exactly(x == 0);
    case TP_HARDSIGMOID: return hard_gated(f, x, 1);
    case TP_HARDSWISH: return hard_gated(f, x, x);
    }
    return ref_exactly(NAN);
}

/* Each function is monotonic between 0 and this point, and beyond them. */
static double turning_point(const function *f) {
    switch (f->op) {
    case TP_GELU_ERF: return -0.7517915;
    case TP_GELU_TANH: return -0.7524614;
    case TP_SWISH: return -1.2784645 / f->alpha;
    case TP_MISH: return -1.1924312;
    case TP_HARDSWISH: return -f->beta / (2 * f->alpha);
    default: return 0;
    }
}

static ref_range apply_to_range(const function *f, ref_range x) {
    if (ref_is_anything(x)) return x;
    if (f->op == TP_NOT) return ref_span(1 - ref_truth(x).high, 1 - ref_truth(x).low);
    ref_range y = apply(f, x.low);
    const double others[] = {x.high, -0.0, 0.0, turning_point(f)};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (ref_is_below(x.low, others[i]) && ref_admits(x, others[i]))
            y = ref_hull(y, apply(f, others[i]));
    if (!skips_f32(f)) y = ref_round_range(y, TP_F32, TP_OVERFLOW_SPECIAL);
    return ref_round_range(y, f->type, TP_OVERFLOW_SPECIAL);
}

ref_array ref_eltwise(const ref_array *src, tp_eltwise_op op, float alpha, float beta) {
    function f = {op, alpha, beta, src->shape.type};
    if (op == TP_SWISH && alpha == 0) f.alpha = 1;
    if ((op == TP_HARDSIGMOID || op == TP_HARDSWISH) && alpha == 0 && beta == 0) {
        f.alpha = f32(1.0 / 6);
        f.beta = 0.5;
    }
    ref_array result = ref_array_create(&src->shape, f.type, f.type);
    for (int64_t i = 0; i < ref_count(&src->shape); i++)
        result.at[i] = apply_to_range(&f, src->at[i]);
    return result;
}
