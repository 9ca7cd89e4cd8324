/* The table of elementwise ops. The header has their formulas. */
#ifndef TILEPOOL_TABLES_ELEMENTWISE_H
#define TILEPOOL_TABLES_ELEMENTWISE_H

#include "tilepool.h"

typedef enum {
    TPI_NO_DEFAULTS,
    TPI_DEFAULTS_IF_OMITTED, /* where a caller can omit them, as in the command; a 0 is 0 */
    TPI_DEFAULTS_IF_ZERO,    /* also where all of them are 0, which is how C omits them */
} tpi_defaults;

typedef struct {
    const char *name;
    const char *alpha_name, *beta_name; /* NULL if the op ignores that parameter */
    tpi_defaults defaults;
    float alpha, beta;
    bool is_transcendental;
} tpi_eltwise_info;

static const tpi_eltwise_info tpi_eltwise_ops[] = {
    [TP_RELU] = {"relu", "SLOPE", .defaults = TPI_DEFAULTS_IF_OMITTED},
    [TP_LINEAR] = {"linear", "ALPHA", .beta_name = "BETA"},
    [TP_CLIP] = {"clip", "LOW", .beta_name = "HIGH"},
    [TP_TANH] = {.name = "tanh", .is_transcendental = true},
    [TP_SIGMOID] = {.name = "sigmoid", .is_transcendental = true},
    [TP_ABS] = {.name = "abs"},
    [TP_SQUARE] = {.name = "square"},
    [TP_SQRT] = {.name = "sqrt"},
    [TP_EXP] = {.name = "exp", .is_transcendental = true},
    [TP_LOG] = {.name = "log", .is_transcendental = true},
    [TP_POW] = {"pow", .alpha_name = "POWER", .is_transcendental = true},
    [TP_ELU] = {"elu", "ALPHA", .defaults = TPI_DEFAULTS_IF_OMITTED, .alpha = 1,
                .is_transcendental = true},
    [TP_SOFTPLUS] = {.name = "softplus", .is_transcendental = true},
    [TP_GELU_ERF] = {.name = "gelu_erf", .is_transcendental = true},
    [TP_GELU_TANH] = {.name = "gelu_tanh", .is_transcendental = true},
    [TP_SWISH] = {"swish", "ALPHA", .defaults = TPI_DEFAULTS_IF_ZERO, .alpha = 1,
                  .is_transcendental = true},
    [TP_MISH] = {.name = "mish", .is_transcendental = true},
    [TP_HARDSIGMOID] = {"hardsigmoid", "ALPHA", "BETA", TPI_DEFAULTS_IF_ZERO, 1.0F / 6,
                        .beta = 0.5F},
    [TP_HARDSWISH] = {"hardswish", "ALPHA", "BETA", TPI_DEFAULTS_IF_ZERO, 1.0F / 6, .beta = 0.5F},
    [TP_ROUND] = {.name = "round"},
    [TP_NOT] = {.name = "not"},
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of the columns
typedef struct {
    tp_binary_op op;
    const char *name;
    bool is_commutative;
    bool is_comparison;
} tpi_binary_info;

static const tpi_binary_info tpi_binary_ops[] = {
    {TP_ADD, "add", .is_commutative = true},
    {TP_SUB, "sub", .is_commutative = false},
    {TP_MUL, "mul", .is_commutative = true},
    {TP_DIV, "div", .is_commutative = false},
    {TP_MAX, "max", .is_commutative = true},
    {TP_MIN, "min", .is_commutative = true},
    {TP_EQ, "eq", .is_commutative = true, .is_comparison = true},
    {TP_NE, "ne", .is_commutative = true, .is_comparison = true},
    {TP_LT, "lt", .is_comparison = true},
    {TP_LE, "le", .is_comparison = true},
    {TP_GT, "gt", .is_comparison = true},
    {TP_GE, "ge", .is_comparison = true},
    {TP_AND, "and", .is_commutative = true, .is_comparison = true},
    {TP_OR, "or", .is_commutative = true, .is_comparison = true},
    {TP_XOR, "xor", .is_commutative = true, .is_comparison = true},
    {TP_SUB_WRAP, "sub_wrap", .is_commutative = false},
};

enum {
    TPI_ELTWISE_OPS = sizeof tpi_eltwise_ops / sizeof *tpi_eltwise_ops,
    TPI_BINARY_OPS = sizeof tpi_binary_ops / sizeof *tpi_binary_ops,
};

/* These two give NULL for a number that is no such op. */
static inline const tpi_eltwise_info *tpi_eltwise_info_of(tp_eltwise_op op) {
    return (unsigned)op < TPI_ELTWISE_OPS ? &tpi_eltwise_ops[op] : NULL;
}

static inline const tpi_binary_info *tpi_binary_info_of(tp_binary_op op) {
    for (int row = 0; row < TPI_BINARY_OPS; row++) {
        if (tpi_binary_ops[row].op == op) return &tpi_binary_ops[row];
    }
    return NULL;
}

static inline bool tpi_binary_is_logical(tp_binary_op op) {
    return op == TP_AND || op == TP_OR || op == TP_XOR;
}

/* Whether its result never rounds or saturates, so that u32, s64 and u64 have it beside any type.
 */
static inline bool tpi_binary_is_exact(tp_binary_op op) {
    return op != TP_ADD && op != TP_SUB && op != TP_MUL && op != TP_DIV;
}

/* Whether TP_POW takes no logarithm for this power. */
static inline bool tpi_is_simple_power(float p) {
    return p == 0.5F || p == -0.5F || p == -1 || p == 0 || p == 1 || p == 2 || p == 3;
}

/* The transcendental ops have no form in f64. */
static inline bool tpi_eltwise_has_f64(tp_eltwise_op op, float alpha) {
    return op == TP_POW ? tpi_is_simple_power(alpha) : !tpi_eltwise_ops[op].is_transcendental;
}

/* Whether the library takes these parameters for the op's defaults. */
static inline bool tpi_eltwise_takes_defaults(const tpi_eltwise_info *op, float alpha, float beta) {
    return op->defaults == TPI_DEFAULTS_IF_ZERO && alpha == 0 && (beta == 0 || !op->beta_name);
}

#endif
