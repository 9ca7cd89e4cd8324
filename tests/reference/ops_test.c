#include <criterion/criterion.h>

#include "tests/reference/window.h"
#include "tests/support/hard_cases.h"

#define VALUES(...) (const double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__}))

static scenario *s;
static void open_scenario(void) { s = scenario_create(1); }
static void close_scenario(void) { scenario_destroy(s); }

TestSuite(ops, .init = open_scenario, .fini = close_scenario);

static int add_row(tp_type type, const double *values, int64_t count) {
    return add_literal(s, (tp_tensor){.type = type, .rank = 3, .dims = {1, 1, count}}, values,
                       count);
}

static void expect_exactly(int node, const double *values, int64_t count) {
    cr_assert_eq(ref_count(&s->values[node].shape), count);
    for (int64_t i = 0; i < count; i++) {
        ref_range r = s->values[node].at[i];
        cr_expect(ref_is_exact(r) && ref_admits(r, values[i]), "node %d: [%g, %g] for %g", node,
                  r.low, r.high, values[i]);
    }
}

static void expect_an_output(scenario *built) {
    cr_expect_eq(built->nodes[built->count - 1].op, REF_OUTPUT);
}

Test(ops, gives_the_answers_of_the_hard_cases) {
    for_each_hard_pool(TP_F32, expect_an_output);
    for_each_hard_graph(expect_an_output);
}

static void expect_no_geometry(const tp_tensor *src, const tp_pooling *pooling) {
    ref_geometry geometry;
    cr_expect_not(ref_geometry_of(src, pooling, &geometry));
}

Test(ops, refuses_impossible_windows) { for_each_impossible_pool(expect_no_geometry); }

Test(ops, breaks_ties_and_finds_the_last_nan) {
    int src = add_row(TP_F32, VALUES(-0.0, 0, NAN, NAN, -INFINITY, -INFINITY));
    tp_pooling pooling = {.kernel = {3}, .stride = {2}, .pad_begin = {1}, .pad_end = {2}};
    expect_exactly(add_pool_with_indices(s, src, pooling, TP_INDEX_WINDOW) + 1, VALUES(1, 2, 0, 0));
    pooling.nan = TP_NAN_IGNORE;
    expect_exactly(add_pool_with_indices(s, src, pooling, TP_INDEX_PLANE) + 1, VALUES(0, 1, 3, 5));
}

Test(ops, numbers_a_place_in_every_format_and_back) {
    tp_tensor shape = {.rank = 4, .dims = {1, 2, 2, 3}};
    tp_pooling pooling = {.kernel = {2, 4}, .pad_begin = {0, 1}};
    int src = add_literal(s, shape, VALUES(0, 0, 0, 0, 7, 0));
    static const double indices[][2] = {{6, 6}, {4, 4}, {4, 10}, {3, 9}};
    for (tp_index_format format = TP_INDEX_WINDOW; format <= TP_INDEX_TENSOR_REVERSED; format++) {
        int pool = add_pool_with_indices(s, src, pooling, format);
        expect_exactly(pool + 1, indices[format], 2);
        expect_exactly(add_unpool(s, pool, pool + 1, format, shape, pooling),
                       VALUES(0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 7, 0));
    }
}

Test(ops, truncates_each_share_of_an_s32_gradient) {
    ref_node backward = {.op = REF_BACKWARD,
                         .operands = {add_row(TP_S32, VALUES(7, -9)), REF_NONE},
                         .tensor = {.rank = 3, .dims = {1, 1, 3}},
                         .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2}}};
    expect_exactly(add_node(s, backward), VALUES(3, -1, -4));
}

Test(ops, keeps_s32_exact) {
    int a = add_row(TP_S32, VALUES(16777217, -7, 5, 0, INT32_MIN));
    int b = add_row(TP_S32, VALUES(1, 2, 0, 0, -1));
    expect_exactly(add_binary(s, a, b, TP_DIV), VALUES(16777217, -3, INT32_MAX, 0, INT32_MAX));
    expect_exactly(add_eltwise(s, a, TP_RELU, 0, 0), VALUES(16777217, 0, 5, 0, 0));
}

Test(ops, propagates_nan_through_relu_and_max) {
    int x = add_row(TP_F32, VALUES(NAN, -INFINITY, 2));
    expect_exactly(add_eltwise(s, x, TP_RELU, 0, 0), VALUES(NAN, 0, 2));
    expect_exactly(add_binary(s, add_row(TP_F32, VALUES(1)), x, TP_MAX), VALUES(NAN, 1, 2));
}

Test(ops, gives_known_values_of_the_smooth_functions) {
    static const struct {
        tp_eltwise_op op;
        double at_minus_one;
    } known[] = {{TP_TANH, -0.76159416},    {TP_SIGMOID, 0.26894142},   {TP_ELU, -0.63212056},
                 {TP_SOFTPLUS, 0.31326169}, {TP_GELU_ERF, -0.15865525}, {TP_GELU_TANH, -0.15880801},
                 {TP_SWISH, -0.26894142},   {TP_MISH, -0.30340146}};
    int x = add_row(TP_F32, VALUES(-1));
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        ref_range r = s->values[add_eltwise(s, x, known[i].op, 1, 0)].at[0];
        cr_expect(ref_admits(r, known[i].at_minus_one) && r.high - r.low < 2e-6, "row %zu", i);
    }
}

Test(ops, carries_an_average_s_error_through_later_nodes) {
    tp_pooling pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2}};
    int mean = add_pool(s, add_row(TP_F32, VALUES(1, -1)), pooling);
    cr_expect_float_eq(s->values[mean].at[0].high, 0x1p-22, 0x1p-40);
    ref_range square = s->values[add_eltwise(s, mean, TP_SQUARE, 0, 0)].at[0];
    cr_expect(square.low == 0 && square.high == 0x1p-44);
    cr_expect(ref_is_anything(s->values[add_eltwise(s, mean, TP_SQRT, 0, 0)].at[0]));
}
