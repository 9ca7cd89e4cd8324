/* Gradients where finite differences tell nothing: at ties, bounds and NaN they are PyTorch's. */
#include <criterion/criterion.h>
#include <math.h>

#include "tests/support/suite.h"

enum { COUNT = 4 };

typedef const float row[COUNT];

static tp_graph *graph;
static tp_value x;

static tp_value start(void) {
    graph = create_graph();
    return x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, COUNT}});
}

static tp_value eltwise(tp_eltwise_op op, float alpha, float beta) {
    start();
    return tp_eltwise(graph, x, op, alpha, beta);
}

/* Of the sum of y. */
static void expect_gradient(tp_value y, row at, row wanted, int line) {
    const tp_value gradient = gradient_of_sum(graph, y, (tp_value){0}, x);
    float got[COUNT];
    const tp_binding bindings[] = {{x, (void *)at, .bytes = sizeof got},
                                   {tp_output(graph, gradient, NULL), got, .bytes = sizeof got}};
    tp_plan *plan = NULL;
    cr_assert(!tp_compile(test_device(), graph, NULL, &plan) && !tp_run(plan, bindings, 2), "%s",
              tp_last_error());
    for (int i = 0; i < COUNT; i++)
        cr_expect(got[i] == wanted[i], "line %d: at %g it is %g, not %g", line, at[i], got[i],
                  wanted[i]);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

#define ROW(...)                                                                                   \
    (row) { __VA_ARGS__ }
#define EXPECT_GRADIENT(y, at, wanted) expect_gradient(y, ROW at, ROW wanted, __LINE__)

Test(kinks, of_eltwise_ops) {
    EXPECT_GRADIENT(eltwise(TP_RELU, 0, 0), (0, -INFINITY, 1, NAN), (0, 0, 1, 1));
    EXPECT_GRADIENT(eltwise(TP_RELU, 0.5F, 0), (0, -1, 1, NAN), (0.5F, 0.5F, 1, 0.5F));
    EXPECT_GRADIENT(eltwise(TP_CLIP, -1, 2), (-1, 2, 2.5F, NAN), (1, 1, 0, 0));
    EXPECT_GRADIENT(eltwise(TP_ABS, 0, 0), (0, -0.0F, -2, 2), (0, 0, -1, 1));
    EXPECT_GRADIENT(eltwise(TP_ELU, 2, 0), (0, 1, -INFINITY, INFINITY), (2, 1, 0, 1));
    EXPECT_GRADIENT(eltwise(TP_HARDSIGMOID, 0, 0), (-3, 3, 0, 4), (0, 0, 1.0F / 6, 0));
    EXPECT_GRADIENT(eltwise(TP_HARDSWISH, 0, 0), (-3, 3, 0, 4), (0, 1, 0.5F, 1));
    EXPECT_GRADIENT(eltwise(TP_GELU_ERF, 0, 0), (0, 1e-42F, 30, -30), (0.5F, 0.5F, 1, 0));
    EXPECT_GRADIENT(eltwise(TP_POW, 0, 0), (0, 1, -1, INFINITY), (0, 0, 0, 0));
    EXPECT_GRADIENT(eltwise(TP_ROUND, 0, 0), (0.5F, 1, -1, 0), (0, 0, 0, 0));
}

Test(kinks, equal_operands_share_a_gradient) {
    tp_value negated = eltwise(TP_LINEAR, -3, 0);
    EXPECT_GRADIENT(tp_binary(graph, x, negated, TP_MAX), (0, 1, -1, 2), (-1, 1, -3, 1));
    negated = eltwise(TP_LINEAR, -3, 0);
    EXPECT_GRADIENT(tp_binary(graph, x, negated, TP_MIN), (0, 1, -1, 2), (-1, -3, 1, -3));
}

static tp_value pool(tp_pool_kind kind) {
    start();
    return tp_pool(graph, x, &(tp_pooling){.kind = kind, .kernel = {2}, .stride = {2}});
}

Test(kinks, of_pools) {
    EXPECT_GRADIENT(pool(TP_POOL_MAX), (1, 1, 2, NAN), (1, 0, 0, 1));
    EXPECT_GRADIENT(pool(TP_POOL_LP), (0, 0, 0, -2), (0, 0, 0, -1));
    EXPECT_GRADIENT(pool(TP_POOL_MIN), (1, 1, 2, NAN), (1, 0, 0, 1));
    EXPECT_GRADIENT(pool(TP_POOL_MIN), (1, -1, 2, 3), (0, 1, 1, 0));
    EXPECT_GRADIENT(pool(TP_POOL_SUM), (1, -1, 2, 3), (1, 1, 1, 1));
    tp_pooling pairs = {TP_POOL_LP, {2}, {2}, .p = INFINITY};
    tp_value source = start();
    EXPECT_GRADIENT(tp_pool(graph, source, &pairs), (-3, 3, 1, 2), (-1, 0, 0, 1));
    pairs = (tp_pooling){TP_POOL_AVG_EXCLUDE_PAD, {2}, {2}, .nan = TP_NAN_IGNORE, .min_count = 2};
    source = start();
    EXPECT_GRADIENT(tp_pool(graph, source, &pairs), (NAN, 3, 1, 2), (0, 0, 0.5F, 0.5F));
}

static tp_value through(tp_type type) {
    start();
    return tp_convert(graph, tp_convert(graph, x, type, 0), TP_F32, 0);
}

Test(kinks, a_gradient_passes_floats_and_no_integers) {
    EXPECT_GRADIENT(through(TP_BF16), (1.1F, 2, 3, 4), (1, 1, 1, 1));
    EXPECT_GRADIENT(through(TP_S8), (1.1F, 2, 3, 4), (0, 0, 0, 0));
}

/* The sum of the squared maxima has gradient 2 x there, whose sum has gradient 2 there. */
Test(kinks, a_gradient_has_a_gradient) {
    tp_value maxima = pool(TP_POOL_MAX), y = tp_eltwise(graph, maxima, TP_SQUARE, 0, 0);
    const tp_value first = gradient_of_sum(graph, y, (tp_value){0}, x);
    EXPECT_GRADIENT(first, (1, 3, 5, 2), (0, 2, 2, 0));
}

/* Each element of the first gradient is twice the mean of x, half of it from a sum over x. */
Test(kinks, so_has_that_of_a_broadcast) {
    start();
    const tp_pooling mean = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .window_rule = TP_WINDOW_GLOBAL};
    tp_value y = tp_binary(graph, x, tp_pool(graph, x, &mean), TP_MUL);
    const tp_value first = gradient_of_sum(graph, y, (tp_value){0}, x);
    EXPECT_GRADIENT(first, (1, 2, 3, -4), (2, 2, 2, 2));
}
