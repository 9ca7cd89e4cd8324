/* docs/elementwise.md says how the polynomials were fitted. */
#include "src/kernels/lower/transcendental.h"

#include "src/base/status.h"

/* ln 2, in a head whose product with any exponent is exact, and the rest. */
#define LN2_HEAD 0x1.62e4p-1F
#define LN2_TAIL 0x1.7f7d1cp-20F

/* Beyond this magnitude of x, e^x takes every float out of range. */
#define EXP_REACH 200.0F

/* The bias of an f32's exponent. */
enum { BIAS = 127 };

/* The constant term comes first. */
static vec polynomial(tpi_ir_builder *ir, vec x, const float *coefficients, int count) {
    vec sum = VEC(coefficients[count - 1]);
    for (int i = count - 2; i >= 0; i--) sum = MUL_ADD(sum, x, coefficients[i]);
    return sum;
}

/* An argument that f32 alone would round too soon: e^x turns an error in x into a relative one. */
typedef struct {
    vec head, tail;
    bool has_tail;
} precise;

static precise exactly(vec x) { return (precise){.head = x}; }

static precise split(tpi_ir_builder *ir, wide x) {
    const vec head = NARROW(x);
    return (precise){head, NARROW(WSUB(x, WIDEN(head))), true};
}

/* Beside a head that is to be clamped, a tail could be huge or NaN. */
static precise without_far_tail(tpi_ir_builder *ir, precise x) {
    x.tail = IF(GT_F32, EXP_REACH, ABS(x.head), x.tail, 0);
    return x;
}

/* (1 + fraction) * 2^k. The low 10 bits of `exponent` are k plus a bias that the caller chose. */
typedef struct {
    vec fraction, exponent;
} exponential;

/* e^x, where `rounded` is near x. It is within EXP_REACH, or NaN. */
static exponential exp_near(tpi_ir_builder *ir, vec rounded, precise x, int bias) {
    static const float curve[] = {0.49999997F, 0.16666546F, 0.041667435F, 0.008366259F,
                                  0.0013870646F};
    /* At this size the last place is 1, so the low bits hold the rounded quotient. */
    const float anchor = 0x1.8p23F + (float)bias;
    const vec anchored = MUL_ADD(rounded, 0x1.715476p0F, anchor), k = SUB(anchored, anchor);
    const vec head = MUL_ADD(k, -LN2_HEAD, x.head);
    const vec r =
        x.has_tail ? ADD(head, MUL_ADD(k, -LN2_TAIL, x.tail)) : MUL_ADD(k, -LN2_TAIL, head);
    const vec higher = polynomial(ir, r, curve, TPI_COUNT(curve));
    return (exponential){MUL_ADD(MUL(r, r), higher, r), anchored};
}

static exponential exp_parts(tpi_ir_builder *ir, precise x, int bias) {
    return exp_near(ir, x.head, x, bias);
}

/* For an exponent with BIAS, and k from -126 to 127. */
static vec two_to(tpi_ir_builder *ir, vec exponent) { return SHL(exponent, 23); }

/* Two normal numbers, so that a product with them underflows only at the end. */
typedef struct {
    vec first, second;
} factors;

/* For twice that bias, and twice that range. */
static factors two_to_in_halves(tpi_ir_builder *ir, vec exponent) {
    const vec half = SHR(exponent, 1);
    return (factors){two_to(ir, half), two_to(ir, ISUB(exponent, half))};
}

static vec times_factors(tpi_ir_builder *ir, vec x, factors by) {
    return MUL(MUL(x, by.first), by.second);
}

/* Both ways round once, since the scale is a power of 2. */
static vec scaled_mantissa(tpi_ir_builder *ir, exponential e, vec scale) {
    return ir->features.has_fma ? MUL_ADD(e.fraction, scale, scale)
                                : MUL(ADD(e.fraction, 1.0F), scale);
}

/* For x from -170 to 170. */
static factors exp_in_factors(tpi_ir_builder *ir, precise x) {
    const exponential e = exp_parts(ir, x, 2 * BIAS);
    const factors scale = two_to_in_halves(ir, e.exponent);
    return (factors){scaled_mantissa(ir, e, scale.first), scale.second};
}

/* The ends of the range give 0 and infinity. */
static vec exp_up_to(tpi_ir_builder *ir, precise x, float high) {
    x.head = clamp(ir, x.head, -110, high);
    const factors e = exp_in_factors(ir, x);
    return MUL(e.first, e.second);
}

static vec exp_of_any(tpi_ir_builder *ir, precise x) { return exp_up_to(ir, x, 90); }

static vec exp_of_minus_abs(tpi_ir_builder *ir, vec x) {
    return exp_up_to(ir, exactly(MINUS_ABS(x)), INFINITY);
}

vec tpi_lower_exp(tpi_ir_builder *ir, vec x) { return exp_of_any(ir, exactly(x)); }

/* 1 - e^x for x <= 0. It is never -0. */
static vec one_minus_exp(tpi_ir_builder *ir, vec x) {
    const exponential e = exp_parts(ir, exactly(AT_LEAST(x, -20.0F)), BIAS);
    const vec scale = two_to(ir, e.exponent);
    return MUL_SUB(scale, e.fraction, SUB(1.0F, scale));
}

/* head * 2^rest, where the head is normal and `rest` has no bias. */
typedef struct {
    vec head, rest;
} deferred;

/* e^x, with its underflow left to the end of a product. */
static deferred deferred_exp(tpi_ir_builder *ir, precise x) {
    const exponential e = exp_parts(ir, x, BIAS);
    const vec applied = IMAX(e.exponent, 0x1.8p23F + (BIAS - 100));
    return (deferred){scaled_mantissa(ir, e, two_to(ir, applied)), ISUB(e.exponent, applied)};
}

/* A positive finite x is (1 + fraction) * 2^exponent, with 1 + fraction within a factor of
 * sqrt 2 from 1. Zero, infinity and NaN get the exponent that is their logarithm. */
typedef struct {
    vec fraction, exponent;
} logarithm;

static logarithm log_parts(tpi_ir_builder *ir, vec x) {
    enum { ROOT_HALF = 0x3f3504f3 };
    /* A denormal's bits count units of 2^-149. Its exponent field goes below 0 here. */
    const vec normalized = IF(GT_F32, FLT_MIN, x, ISUB(TO_F32(x), 149 << 23), x);
    const vec offset = ISUB(normalized, ROOT_HALF);
    const vec exponent = IF(GT_F32, INFINITY, x, TO_F32(SAR(offset, 23)), x);
    return (logarithm){SUB(IADD(AND(offset, 0x7fffff), ROOT_HALF), 1.0F),
                       IF(EQ_F32, x, 0, -INFINITY, exponent)};
}

vec tpi_lower_log(tpi_ir_builder *ir, vec x) {
    static const float curve[] = {-0.4999999F,  0.33333948F, -0.2500178F, 0.19962141F,
                                  -0.16570206F, 0.14917217F, -0.1430864F, 0.087374136F};
    const logarithm parts = log_parts(ir, x);
    const vec f = parts.fraction, higher = polynomial(ir, f, curve, TPI_COUNT(curve));
    const vec small = MUL_ADD(MUL(f, f), higher, MUL(parts.exponent, LN2_TAIL));
    const vec y = MUL_ADD(parts.exponent, LN2_HEAD, ADD(f, small));
    return IF(GT_F32, 0, x, CHEAP_NAN, y);
}

/* The logarithm is taken to 34 bits, by the series of 2 atanh s. */
vec tpi_lower_positive_power(tpi_ir_builder *ir, vec x, double power) {
    const logarithm parts = log_parts(ir, x);
    const wide f = WIDEN(parts.fraction), s = WDIV(f, WADD(f, WIDE(2))), square = WMUL(s, s);
    wide series = WIDE(2.0 / 11);
    for (int odd = 9; odd > 0; odd -= 2) series = WADD(WMUL(series, square), WIDE(2.0 / odd));
    const wide sum = WADD(WMUL(s, series), WMUL(WIDEN(parts.exponent), WIDE(M_LN2)));
    return exp_of_any(ir, without_far_tail(ir, split(ir, WMUL(sum, WIDE(power)))));
}

vec tpi_lower_tanh(tpi_ir_builder *ir, vec x) {
    const vec negative = MINUS_ABS(x), n = one_minus_exp(ir, ADD(negative, negative));
    return OR(DIV(n, SUB(2.0F, n)), SIGN_BIT(x));
}

vec tpi_lower_sigmoid(tpi_ir_builder *ir, vec x) {
    const vec e = exp_of_minus_abs(ir, x);
    return DIV(IF(GT_F32, x, 0, 1.0F, e), ADD(e, 1.0F));
}

vec tpi_lower_elu(tpi_ir_builder *ir, vec x, float alpha) {
    const vec below = OR(one_minus_exp(ir, x), SIGN_BIT(x));
    return IF(GT_F32, x, 0, x, MUL(below, alpha));
}

vec tpi_lower_softplus(tpi_ir_builder *ir, vec x) {
    /* log(1 + e) for e from 0 to 1. */
    static const float curve[] = {-0.4999993F, 0.3333047F,   -0.24958134F,
                                  0.19692929F, -0.15347877F, 0.10667154F,
                                  -0.0575255F, 0.020127026F, -0.0033004608F};
    const vec e = exp_of_minus_abs(ir, x), higher = polynomial(ir, e, curve, TPI_COUNT(curve));
    return ADD(AT_LEAST(x, 0), MUL_ADD(MUL(e, e), higher, e));
}

/* x * sigmoid(t), for a t of x's sign. `negative` is -|x|, clamped to where the result becomes 0,
 * and `negative_t` is its t. */
static vec sigmoid_gated(tpi_ir_builder *ir, vec x, vec negative, precise negative_t) {
    const factors e = exp_in_factors(ir, negative_t);
    return DIV(IF(GE_F32, x, 0, x, times_factors(ir, negative, e)),
               MUL_ADD(e.first, e.second, 1.0F));
}

vec tpi_lower_swish(tpi_ir_builder *ir, vec x, float alpha) {
    if (alpha == 1) {
        const vec negative = AT_LEAST(MINUS_ABS(x), -120.0F);
        return sigmoid_gated(ir, x, negative, exactly(negative));
    }
    /* With a tiny alpha, x is so large that e^-|t| matters far below f32's range. */
    const vec t = MUL(x, alpha), magnitude = ABS(x);
    const float slope = -fabsf(alpha);
    precise negative_t = {MINUS_ABS(t), .has_tail = true};
    negative_t.tail = ir->features.has_fma ? MUL_ADD(magnitude, slope, ABS(t))
                                           : split(ir, WMUL(WIDEN(magnitude), WIDE(slope))).tail;
    negative_t = without_far_tail(ir, negative_t);
    negative_t.head = AT_LEAST(negative_t.head, -EXP_REACH);
    const deferred e = deferred_exp(ir, negative_t);
    const vec closing = MUL(clamp(ir, x, -FLT_MAX, FLT_MAX), e.head);
    const vec closed = times_factors(ir, closing, two_to_in_halves(ir, IADD(e.rest, 2 * BIAS)));
    return DIV(IF(GT_F32, t, 0, x, closed), ADD(e.head, 1.0F));
}

/* (1 + tanh u) / 2 is sigmoid(2u). */
vec tpi_lower_gelu_tanh(tpi_ir_builder *ir, vec x) {
    const double slope = M_2_SQRTPI * M_SQRT2;
    const vec negative = AT_LEAST(MINUS_ABS(x), -11.0F);
    const wide n = WIDEN(negative);
    const wide t = WMUL(n, WADD(WMUL(WMUL(n, n), WIDE(slope * 0.044715)), WIDE(slope)));
    return sigmoid_gated(ir, x, negative, split(ir, t));
}

/* e^(-a^2 / 2). The square of a's first 12 bits is exact. */
static exponential bell(tpi_ir_builder *ir, vec a) {
    const vec top = AND(a, ~0xfff);
    const vec head = MUL(MUL(top, top), -0.5F), tail = MUL(MUL(SUB(top, a), ADD(top, a)), 0.5F);
    return exp_near(ir, ADD(head, tail), (precise){head, tail, true}, 2 * BIAS);
}

/* The normal distribution's tail beyond a is bell(a) / (a + 4) times a gentle curve. */
vec tpi_lower_gelu_erf(tpi_ir_builder *ir, vec x) {
    static const float curve[] = {0.75528514F,    -0.6078966F,    0.38713637F,    -0.18652233F,
                                  0.06040893F,    -0.007530611F,  -0.0035301729F, 0.0015731561F,
                                  0.00020084444F, -0.00012250387F};
    const vec a = IMIN(ABS(x), 15.0F), share = DIV(a, ADD(a, 4.0F));
    const exponential e = bell(ir, a);
    const vec gentle = polynomial(ir, MUL_ADD(share, 2.0F, -1.0F), curve, TPI_COUNT(curve));
    const vec part = MUL(share, gentle);
    const vec loss =
        times_factors(ir, MUL_ADD(part, e.fraction, part), two_to_in_halves(ir, e.exponent));
    return OR(SUB(AT_LEAST(x, 0), loss), SIGN_BIT(x));
}

/* tanh(softplus(x)) is n / (n + 2), where n = e^x (e^x + 2). */
vec tpi_lower_mish(tpi_ir_builder *ir, vec x) {
    x = AT_LEAST(x, -120.0F);
    const deferred e = deferred_exp(ir, exactly(AT_MOST(x, 20.0F)));
    const vec n = MUL_ADD(e.head, e.head, ADD(e.head, e.head));
    return MUL(MUL(x, DIV(n, ADD(n, 2.0F))), two_to(ir, IADD(e.rest, BIAS)));
}
