/* The error bounds of docs/elementwise.md, on floats spread evenly over all bit patterns.
 * TILEPOOL_TEST_SCALE makes the sweep denser, and TILEPOOL_TEST_VERBOSE prints the worst errors. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/graph/ops/ops.h"
#include "tests/kernels/elements/flat.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/suite.h"

enum { BATCH = 1 << 14, BATCHES = 16 };

static double logistic(double x) { return 1 / (1 + exp(-x)); }
static double log_one_plus_exp(double x) { return fmax(x, 0) + log1p(exp(-fabs(x))); }

static double truth(const tpi_map_op *op, double x) {
    switch (op->eltwise) {
    case TP_TANH: return tanh(x);
    case TP_SIGMOID: return logistic(x);
    case TP_EXP: return exp(x);
    case TP_LOG: return log(x);
    case TP_POW: return pow(x, op->alpha);
    case TP_ELU: return x > 0 ? x : op->alpha * expm1(x);
    case TP_SOFTPLUS: return log_one_plus_exp(x);
    case TP_GELU_ERF: return x * erfc(-x * M_SQRT1_2) / 2;
    case TP_GELU_TANH: return x * logistic(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
    case TP_SWISH: return x * logistic(op->alpha * x);
    default: return x * tanh(log_one_plus_exp(x));
    }
}

/* An overflow counts as 2^128. */
static double ulps_between(double got, double want) {
    if (isnan(got) || isnan(want)) return isnan(got) && isnan(want) ? 0 : INFINITY;
    got = fmin(fmax(got, -0x1p128), 0x1p128);
    want = fmin(fmax(want, -0x1p128), 0x1p128);
    return ldexp(fabs(got - want), 23 - ilogb(fmin(fmax(fabs(want), 0x1p-126), 0x1p127)));
}

/* Multiples of 2^32 over the golden ratio fill the gaps that earlier ones left, and never repeat.
 * Infinities have their own test. */
static void fill_batch(ref_array *values, uint32_t batch) {
    for (uint32_t i = 0; i < BATCH; i++) {
        uint32_t bits = (batch * BATCH + i) * 0x9e3779b9U;
        float x;
        memcpy(&x, &bits, sizeof x);
        values->at[i] = ref_exactly(isinf(x) ? 0 : x);
    }
}

static double worst_error(const tpi_map_op *op, const ref_array *values, double bound) {
    static double wanted[BATCH];
    for (int i = 0; i < BATCH; i++) wanted[i] = truth(op, values->at[i].low);
    double worst = 0;
    FOR_EACH_TARGET(target) {
        ref_array got = flat_run(target, op, values, TP_F32);
        for (int i = 0; i < BATCH; i++) {
            worst = fmax(worst, ulps_between(got.at[i].low, wanted[i]));
            if (worst <= bound) continue;
            cr_assert_fail("%s: %s of %a, with alpha %g, is %g ULP off", tpi_target_name(target),
                           tpi_map_name(op), values->at[i].low, op->alpha, worst);
        }
        ref_array_destroy(&got);
    }
    return worst;
}

static void sweep(tp_eltwise_op eltwise, float alpha, double bound) {
    tpi_map_op op = {.kind = TPI_MAP_ELTWISE, .eltwise = eltwise, .alpha = alpha};
    ref_array values = flat_array(TP_F32, BATCH);
    double worst = 0;
    for (int batch = 0; batch < scaled(BATCHES); batch++) {
        fill_batch(&values, (uint32_t)batch);
        worst = fmax(worst, worst_error(&op, &values, bound));
    }
    if (getenv("TILEPOOL_TEST_VERBOSE"))
        fprintf(stderr, "%s, alpha %g: %.2f ULP\n", tpi_map_name(&op), alpha, worst);
    ref_array_destroy(&values);
}

Test(accuracy, exp) { sweep(TP_EXP, 0, 1.5); }
Test(accuracy, log) { sweep(TP_LOG, 0, 1.5); }
Test(accuracy, tanh) { sweep(TP_TANH, 0, 3); }
Test(accuracy, sigmoid) { sweep(TP_SIGMOID, 0, 3); }
Test(accuracy, softplus) { sweep(TP_SOFTPLUS, 0, 3); }
Test(accuracy, gelu_erf) { sweep(TP_GELU_ERF, 0, 5); }
Test(accuracy, gelu_tanh) { sweep(TP_GELU_TANH, 0, 4); }
Test(accuracy, mish) { sweep(TP_MISH, 0, 5); }

Test(accuracy, elu) {
    sweep(TP_ELU, 1, 3);
    sweep(TP_ELU, 1.6732632F, 3);
}

Test(accuracy, swish) {
    sweep(TP_SWISH, 1, 4);
    sweep(TP_SWISH, 1.702F, 4);
    sweep(TP_SWISH, -1e-36F, 4);
}

Test(accuracy, pow) {
    sweep(TP_POW, 3, 1.5);
    sweep(TP_POW, 1.0F / 3, 1.5);
    sweep(TP_POW, -250.3F, 1.5);
}
