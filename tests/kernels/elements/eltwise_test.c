#include <criterion/criterion.h>
#include <float.h>

#include "tests/kernels/elements/flat.h"
#include "tests/support/suite.h"

static tpi_map_op eltwise(tp_eltwise_op op, double alpha, double beta) {
    return (tpi_map_op){
        .kind = TPI_MAP_ELTWISE, .eltwise = op, .alpha = (float)alpha, .beta = (float)beta};
}

/* The graph fills in the defaults, so no kernel sees these. */
static bool asks_for_defaults(const tpi_map_op *op) {
    bool hard = op->eltwise == TP_HARDSIGMOID || op->eltwise == TP_HARDSWISH;
    return op->alpha == 0 && (op->eltwise == TP_SWISH || (hard && op->beta == 0));
}

/* Every extreme as x, beside every extreme as alpha. */
static void check_extremes(random_source *source, tp_type type) {
    ref_array values = flat_extremes(source, type, 201),
              parameters = flat_extremes(source, TP_F32, 10);
    int64_t count = ref_count(&parameters.shape);
    for (int64_t i = 0; i < count * TPI_ELTWISE_OPS; i++) {
        tpi_map_op op = eltwise((tp_eltwise_op)(i / count), parameters.at[i % count].low,
                                parameters.at[random_int(source, 0, count - 1)].low);
        if (asks_for_defaults(&op) || (op.eltwise == TP_CLIP && !(op.alpha <= op.beta))) continue;
        if (type != TP_F64 || tpi_eltwise_has_f64(op.eltwise, op.alpha))
            flat_check(&op, &values, type);
    }
    ref_array_destroy(&values);
    ref_array_destroy(&parameters);
}

static void check_f32(scenario *s) { check_extremes(&s->random, TP_F32); }
static void check_s32(scenario *s) { check_extremes(&s->random, TP_S32); }

Test(eltwise, is_right_on_extreme_floats) { for_each_seed(2, check_f32); }
Test(eltwise, is_right_on_extreme_integers) { for_each_seed(2, check_s32); }

static void check_f64(scenario *s) { check_extremes(&s->random, TP_F64); }

Test(eltwise, is_right_on_extreme_doubles) { for_each_seed(1, check_f64); }

static void check_small_integers(scenario *s) {
    static const tp_type types[] = {TP_BOOL, TP_U8, TP_S8, TP_U16, TP_S16};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        ref_array values = flat_extremes(&s->random, types[i], 50);
        for (tp_eltwise_op op = 0; tpi_eltwise_info_of(op); op++) {
            const double alpha = RANDOM_PICK(&s->random, double, 0, 0, -3, 0.5, 200.5);
            const tpi_map_op map =
                eltwise(op, alpha, alpha + RANDOM_PICK(&s->random, double, 0.25, 40000));
            if (!asks_for_defaults(&map)) flat_check(&map, &values, types[i]);
        }
        ref_array_destroy(&values);
    }
}

Test(eltwise, is_right_on_small_integers) { for_each_seed(6, check_small_integers); }

Test(eltwise, not_tests_each_type_as_it_is) {
    TPI_FOR_EACH_TYPE (type) {
        ref_array values = flat_extremes(&(random_source){0}, type, 0);
        flat_check(&(tpi_map_op){.kind = TPI_MAP_ELTWISE, .eltwise = TP_NOT}, &values, type);
        ref_array_destroy(&values);
    }
}

static void expect_value(tpi_map_op op, tp_type type, double x, double y) {
    ref_array operand = flat_values(type, &x, 1);
    flat_expect(&op, &operand, flat_values(type, &y, 1));
    ref_array_destroy(&operand);
}

/* The reference allows any tiny value here. */
Test(eltwise, gives_exact_zeros_and_limits) {
    const double inputs[] = {-INFINITY, -FLT_MAX, -0.0, 0, INFINITY};
    const struct {
        tp_eltwise_op op;
        double results[5];
    } rows[] = {{TP_TANH, {-1, -1, -0.0, 0, 1}},
                {TP_SIGMOID, {0, 0, 0.5, 0.5, 1}},
                {TP_EXP, {0, 0, 1, 1, INFINITY}},
                {TP_LOG, {NAN, NAN, -INFINITY, -INFINITY, INFINITY}},
                {TP_ELU, {-1, -1, -0.0, 0, INFINITY}},
                {TP_SOFTPLUS, {0, 0, M_LN2, M_LN2, INFINITY}},
                {TP_GELU_ERF, {-0.0, -0.0, -0.0, 0, INFINITY}},
                {TP_GELU_TANH, {-0.0, -0.0, -0.0, 0, INFINITY}},
                {TP_SWISH, {-0.0, -0.0, -0.0, 0, INFINITY}},
                {TP_MISH, {-0.0, -0.0, -0.0, 0, INFINITY}},
                {TP_HARDSWISH, {-0.0, -0.0, -0.0, 0, INFINITY}}};
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        for (size_t i = 0; i < COUNT_OF(inputs); i++) {
            expect_value(eltwise(rows[row].op, 1, 0.5), TP_F32, inputs[i], rows[row].results[i]);
        }
    }
    expect_value(eltwise(TP_LOG, 0, 0), TP_F32, 1, 0);
    expect_value(eltwise(TP_SWISH, -2, 0), TP_F32, INFINITY, 0);
}

Test(eltwise, pow_has_the_special_cases_of_c) {
    const double bases[] = {0, 1, INFINITY, NAN};
    ref_array powers = flat_extremes(&(random_source){0}, TP_F32, 0);
    for (int64_t p = 0; p < ref_count(&powers.shape); p++) {
        double power = powers.at[p].low;
        for (size_t i = 0; i < 2 * COUNT_OF(bases); i++) {
            double x = i % 2 ? -bases[i / 2] : bases[i / 2];
            expect_value(eltwise(TP_POW, power, 0), TP_F32, x, pow(x, power));
        }
    }
    ref_array_destroy(&powers);
}

/* Each product is 2^-24 from a tie, which a double would round it to. */
Test(eltwise, s32_relu_rounds_its_product_once) {
    const double slope = 1 - 0x1p-24;
    for (int64_t turns = 64; turns < 68; turns++) {
        for (int64_t side = -1; side <= 1; side += 2) {
            int64_t magnitude = (turns << 24) + (1 << 23) + side;
            int64_t rounded = magnitude - turns - (side > 0);
            expect_value(eltwise(TP_RELU, slope, 0), TP_S32, (double)-magnitude, (double)-rounded);
        }
    }
}
