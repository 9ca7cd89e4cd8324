/* Results with known values, which plain f32 arithmetic gets wrong. Each runs on every ISA. */
#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#include "tests/reference/sum.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

enum { MAX_BINDINGS = 4, MAX_RESULTS = 64 };

static tp_graph *graph;
static tp_binding bindings[MAX_BINDINGS];
static size_t bound;

static tp_value input(tp_tensor tensor, const void *data) {
    if (!graph) graph = create_graph();
    bindings[bound] =
        (tp_binding){tp_input(graph, &tensor), (void *)data, .bytes = tp_tensor_bytes(&tensor)};
    return bindings[bound++].value;
}

#define ARRAY(type, ...) ((const type[]){__VA_ARGS__})
#define ROW_OF(id, type, ...)                                                                      \
    input((tp_tensor){id, .rank = 3, .dims = {1, 1, COUNT_OF(ARRAY(type, __VA_ARGS__))}},          \
          ARRAY(type, __VA_ARGS__))
#define FLOATS(...) ROW_OF(TP_F32, float, __VA_ARGS__)
#define INTS(...) ROW_OF(TP_S32, int32_t, __VA_ARGS__)

/* The wanted values repeat, and the bound is relative. Ends the graph. */
static void expect(tp_value y, double bound_of_error, const double *wanted, size_t count,
                   int line) {
    tp_tensor tensor;
    REQUIRE_OK(tp_describe(graph, y, &tensor));
    tensor.layout = TP_NCSP;
    _Alignas(float) char results[MAX_RESULTS * sizeof(float)];
    cr_assert_leq(ref_count(&tensor), MAX_RESULTS);
    bindings[bound++] =
        (tp_binding){tp_output(graph, y, &tensor), results, .bytes = sizeof results};
    for (int i = 0; i < test_isas()->count; i++) {
        const tp_compile_options options = {.max_isa = test_isas()->at[i]};
        tp_plan *plan = must_compile(graph, &options);
        REQUIRE_OK(tp_run(plan, bindings, bound));
        tp_plan_destroy(plan);
        for (size_t k = 0; k < (size_t)ref_count(&tensor); k++) {
            const double got = ref_load(tensor.type, results + k * ref_type_bytes(tensor.type)),
                         right = wanted[k % count];
            cr_expect(got == right || fabs(got - right) <= bound_of_error * fabs(right) ||
                          (isnan(got) && isnan(right)),
                      "line %d, %s: element %zu is %.9g, not %.9g", line,
                      tp_isa_name(options.max_isa), k, got, right);
        }
    }
    tp_graph_destroy(graph);
    graph = NULL, bound = 0;
}

#define EXPECT_WITHIN(bound, y, ...)                                                               \
    expect(y, bound, ARRAY(double, __VA_ARGS__), COUNT_OF(ARRAY(double, __VA_ARGS__)), __LINE__)
#define EXPECT_EXACTLY(y, ...) EXPECT_WITHIN(0, y, __VA_ARGS__)
#define EXPECT_NEARLY(y, ...) EXPECT_WITHIN(REF_SUM_BOUND, y, __VA_ARGS__)

static tp_value pool(tp_value x, tp_pooling pooling) { return tp_pool(graph, x, &pooling); }

static tp_value mean(tp_value x) {
    return pool(x, (tp_pooling){.kind = TP_POOL_AVG_EXCLUDE_PAD, .window_rule = TP_WINDOW_GLOBAL});
}

static tp_value norm(tp_value x, float p) {
    return pool(x, (tp_pooling){.kind = TP_POOL_LP, .window_rule = TP_WINDOW_GLOBAL, .p = p});
}

/* Of the sum of y. */
static tp_value gradient(tp_value y, tp_value x) {
    return gradient_of_sum(graph, y, (tp_value){0}, x);
}

static float *repeated(float value, size_t count) {
    float *values = ref_allocate((int64_t)count, sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = value;
    return values;
}

Test(accuracy, of_global_averages_of_flat_data) {
    float *tenths = repeated(0.1F, 1 << 24);
    for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++)
        EXPECT_NEARLY(
            mean(input((tp_tensor){TP_F32, layout, 4, .dims = {1, 16, 1024, 1024}}, tenths)), 0.1F);
    EXPECT_NEARLY(mean(input((tp_tensor){.rank = 4, .dims = {1, 1, 4096, 4096}}, tenths)), 0.1F);
    free(tenths);
}

Test(accuracy, of_a_global_average_of_offset_data) {
    enum { CHANNELS = 16, PIXELS = 1 << 20 };
    float *values = repeated(290, CHANNELS * PIXELS);
    double means[CHANNELS] = {0};
    random_source random = {.state = 1};
    for (int i = 0; i < CHANNELS * PIXELS; i++) {
        values[i] += (float)random_real(&random, -2, 2);
        means[i % CHANNELS] += (double)values[i] / PIXELS;
    }
    const tp_value x =
        input((tp_tensor){TP_F32, TP_NSPC, 4, .dims = {1, CHANNELS, 1024, 1024}}, values);
    expect(mean(x), REF_SUM_BOUND, means, CHANNELS, __LINE__);
    free(values);
}

/* An f32 stops counting at 2^24. All rows of the view are one row in memory. */
Test(accuracy, of_a_global_average_of_more_ones_than_f32_counts) {
    static uint16_t ones[8 * 5000];
    for (size_t i = 0; i < COUNT_OF(ones); i++) ones[i] = 0x3f80;
    EXPECT_EXACTLY(mean(input((tp_tensor){TP_BF16, TP_STRIDED, 4, .dims = {1, 8, 5000, 5000},
                                          .strides = {0, 1, 0, 8}},
                              ones)),
                   1);
}

Test(accuracy, the_quotient_of_an_exact_sum_is_correctly_rounded) {
    enum { CHANNELS = 16, MAX_TAPS = 130 };
    float *values = repeated(1, CHANNELS * (MAX_TAPS + 2));
    EXPECT_EXACTLY(pool(input((tp_tensor){.rank = 4, .dims = {1, 1, 11, 11}}, values),
                        (tp_pooling){.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {11, 11}}),
                   1);
    for (int taps = 2; taps <= MAX_TAPS; taps++) {
        const tp_pooling sliding = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {taps}};
        tp_pooling divided = sliding;
        divided.divisor = MAX_TAPS + 1 - taps;
        for (tp_layout layout = TP_NCSP; layout <= TP_NSPC; layout++) {
            const tp_tensor tensor = {TP_F32, layout, 3, .dims = {1, CHANNELS, taps + 2}};
            EXPECT_EXACTLY(pool(input(tensor, values), sliding), 1);
            EXPECT_EXACTLY(pool(input(tensor, values), divided),
                           (float)taps / (float)divided.divisor);
        }
    }
    free(values);
}

Test(accuracy, an_average_is_finite_where_its_sum_is_not) {
    EXPECT_EXACTLY(mean(FLOATS(3e38F, 3e38F)), 3e38F);
    EXPECT_EXACTLY(mean(FLOATS(3e38F, 3e38F, -3e38F, -3e38F)), 0);
    EXPECT_EXACTLY(mean(FLOATS(3e38F, 3e38F, -INFINITY)), -INFINITY);
}

Test(accuracy, an_lp_pool_is_finite_and_not_zero) {
    EXPECT_NEARLY(norm(FLOATS(200, 255), 20), 255.09857);
    EXPECT_NEARLY(norm(FLOATS(3e20F, 4e20F), 2), 5e20);
    EXPECT_NEARLY(norm(FLOATS(3e-30F, -4e-30F), 2), 5e-30);
    EXPECT_NEARLY(norm(FLOATS(0.001F, 0.002F), 20), 0.002);
    EXPECT_NEARLY(norm(FLOATS(0.5F, -7), 1e30F), 7);
    EXPECT_NEARLY(norm(FLOATS(0, -7), 1e-30F), 7);
    EXPECT_EXACTLY(norm(FLOATS(0, 0x1p-149F), 3), 0x1p-149);
    EXPECT_EXACTLY(norm(FLOATS(0, 0), 20), 0);
    EXPECT_EXACTLY(norm(FLOATS(3e38F, 3e38F), 2), INFINITY);
}

static tp_value norm_gradient(tp_value x, float p) { return gradient(norm(x, p), x); }

/* The power p - 1 multiplies the norm's rounding. */
Test(accuracy, of_the_gradient_of_an_lp_pool) {
    EXPECT_NEARLY(norm_gradient(FLOATS(3e20F, -4e20F, 0), 2), 0.6, -0.8, 0);
    EXPECT_NEARLY(norm_gradient(FLOATS(3e-30F, -4e-30F, 0), 2), 0.6, -0.8, 0);
    EXPECT_NEARLY(norm_gradient(FLOATS(1, -4, 0), 0.5F), 3, -1.5, 0);
    EXPECT_EXACTLY(norm_gradient(FLOATS(0, 0), 20), 0);
    const double y = 255 * pow(1 + pow(200.0 / 255, 20), 0.05);
    EXPECT_WITHIN(19 * REF_SUM_BOUND, norm_gradient(FLOATS(200, -255), 20), pow(200 / y, 19),
                  -pow(255 / y, 19));
    const tp_value x = FLOATS(3e20F, 1e20F, 4e20F, 0);
    const tp_pooling dilated = {.kind = TP_POOL_LP, .kernel = {2}, .dilation = {2}};
    EXPECT_NEARLY(gradient(pool(x, dilated), x), 0.6, 1, 0.8, 0);
}

/* With y = 5, the sum of x / y has the gradient 1 / y - x (3 + 4) / y^3. */
Test(accuracy, of_the_second_gradient_of_an_lp_pool) {
    const tp_value x = FLOATS(3, 4, 0);
    EXPECT_WITHIN(1e-5, gradient(norm_gradient(x, 2), x), 0.032, -0.024, 0.2);
}

/* Differentiates the norm by the first tap, and then once by both. */
static tp_value higher_gradient(tp_value x, double p, int order) {
    tp_value last = norm_gradient(x, (float)p);
    for (int i = 1; i < order; i++) last = gradient(tp_slice(graph, last, 2, 0, 1), x);
    return last;
}

/* With r = x / y, the first tap's gradient is r0^(p - 1). Order n scales as the data to 1 - n. */
Test(accuracy, of_higher_gradients_of_an_lp_pool_at_any_scale) {
    const float powers[] = {0.5F, 2, 3, 20}, scales[] = {1e-15F, 1e-3F, 1, 1e6F, 1e16F};
    for (size_t i = 0; i < COUNT_OF(powers) * COUNT_OF(scales); i++) {
        const float scale = scales[i % COUNT_OF(scales)], a = 200 * scale, b = -255 * scale;
        const double p = powers[i / COUNT_OF(scales)];
        const double y = a * pow(1 + pow(-(double)b / a, p), 1 / p), r0 = a / y, r1 = -b / y;
        const double own = (p - 1) / y * pow(r0, p - 2) * pow(r1, p);
        const double mixed = (p - 1) / y * pow(r0 * r1, p - 1);
        EXPECT_WITHIN(1e-4, higher_gradient(FLOATS(a, b), p, 2), own, mixed);
        const double rise = (2 * p - 1) / y;
        EXPECT_WITHIN(1e-3, higher_gradient(FLOATS(a, b), p, 3),
                      own * ((p - 2) / a - rise * pow(r0, p - 1)),
                      own * (p / b + rise * pow(r1, p - 1)));
    }
}

Test(accuracy, of_a_tiny_gradient_through_an_lp_pool) {
    const tp_value x = FLOATS(75, 100);
    const double y = 100 * pow(1 + pow(0.75, 10), 0.1);
    EXPECT_WITHIN(9 * REF_SUM_BOUND,
                  gradient(tp_eltwise(graph, norm(x, 10), TP_LINEAR, 1e-28F, 0), x),
                  1e-28 * pow(75 / y, 9), 1e-28 * pow(100 / y, 9));
}

Test(accuracy, of_the_gradient_of_a_broadcast) {
    enum { COPIES = 2000000 };
    float *tenths = repeated(0.1F, 4 * COPIES);
    const int64_t dims[][2][3] = {
        {{COPIES, 4, 1}, {1, 4, 1}}, {{1, COPIES / 10, 4}, {1, 1, 4}}, {{1, 4, COPIES}, {1, 4, 1}}};
    for (size_t i = 0; i < COUNT_OF(dims); i++) {
        const int64_t *all = dims[i][0], *few = dims[i][1];
        const tp_value x = input((tp_tensor){.rank = 3, .dims = {all[0], all[1], all[2]}}, tenths);
        const tp_value w = input((tp_tensor){.rank = 3, .dims = {few[0], few[1], few[2]}}, tenths);
        EXPECT_NEARLY(gradient(tp_binary(graph, x, w, TP_MUL), w),
                      (double)0.1F * (double)(all[0] * all[1] * all[2]) / 4);
    }
    free(tenths);
}

Test(accuracy, of_the_gradient_of_a_value_with_many_readers) {
    enum { READERS = 3000 };
    const tp_value x = FLOATS(1);
    tp_value y = tp_eltwise(graph, x, TP_LINEAR, 0.1F, 0);
    for (int i = 1; i < READERS; i++)
        y = tp_binary(graph, y, tp_eltwise(graph, x, TP_LINEAR, 0.1F, 0), TP_ADD);
    EXPECT_NEARLY(gradient(y, x), (double)0.1F * READERS);
}

Test(accuracy, of_the_gradient_of_a_value_with_many_slices) {
    enum { SLICES = 3000 };
    const tp_value x = FLOATS(1, 1, 1);
    tp_value y = {0};
    for (int i = 0; i < SLICES; i++) {
        const tp_value term =
            tp_eltwise(graph, tp_slice(graph, x, 2, i % 3, i % 3 + 1), TP_LINEAR, 0.1F, 0);
        y = i ? tp_binary(graph, y, term, TP_ADD) : term;
    }
    EXPECT_NEARLY(gradient(y, x), (double)0.1F * SLICES / 3);
}

static tp_value dequantized(tp_value q, tp_value zero_point) {
    static const float one = 1;
    const tp_value scale = input((tp_tensor){.rank = 3, .dims = {1, 1, 1}}, &one);
    return tp_dequantize(graph, q, scale, zero_point);
}

Test(accuracy, dequantize_subtracts_integers_exactly) {
    EXPECT_EXACTLY(dequantized(INTS(16777217, INT32_MAX, INT32_MIN, INT32_MAX),
                               INTS(16777216, INT32_MAX - 3, INT32_MIN + 1, INT32_MIN)),
                   1, 3, -1, 0x1p32);
    EXPECT_EXACTLY(dequantized(INTS(16777217), ROW_OF(TP_U8, uint8_t, 2)), 16777215);
    EXPECT_EXACTLY(dequantized(ROW_OF(TP_S8, int8_t, 2), INTS(16777217)), -16777215);
    EXPECT_EXACTLY(dequantized(INTS(16777217), FLOATS(16777216)), 1);
}

static tp_value eltwise(tp_value x, tp_eltwise_op op) { return tp_eltwise(graph, x, op, 0, 0); }
static tp_value sum(tp_value a, tp_value b) { return tp_binary(graph, a, b, TP_ADD); }

Test(accuracy, ops_on_s32_keep_every_bit) {
    EXPECT_EXACTLY(eltwise(INTS(-16777217, INT32_MIN), TP_ABS), 16777217, INT32_MAX);
    EXPECT_EXACTLY(eltwise(INTS(16777217), TP_ROUND), 16777217);
    EXPECT_EXACTLY(eltwise(INTS(-4097, 46340, 46341), TP_SQUARE), 16785409, 2147395600, INT32_MAX);
    EXPECT_EXACTLY(sum(INTS(16777217), ROW_OF(TP_S8, int8_t, 2)), 16777219);
}

#define SKIPPING(...)                                                                              \
    (tp_pooling) { .nan = TP_NAN_IGNORE, .kernel = {2}, .stride = {2}, __VA_ARGS__ }

Test(accuracy, an_average_skips_nans_if_asked) {
    const tp_pool_kind real = TP_POOL_AVG_EXCLUDE_PAD, padded = TP_POOL_AVG_INCLUDE_PAD;
    EXPECT_EXACTLY(pool(FLOATS(1, NAN, 3, 5), SKIPPING(.kind = real)), 1, 4);
    EXPECT_EXACTLY(pool(FLOATS(NAN, NAN, INFINITY, NAN), SKIPPING(.kind = padded)), NAN, INFINITY);
    EXPECT_EXACTLY(pool(FLOATS(1, NAN, NAN, NAN), SKIPPING(.kind = real, .divisor = 4)), 0.25, NAN);
    EXPECT_EXACTLY(pool(FLOATS(1, NAN), SKIPPING(.kind = real, .pad_begin = {2})), 0, 1);
    EXPECT_EXACTLY(
        pool(FLOATS(1, NAN, 3, 5), SKIPPING(.kind = padded, .pad_begin = {1}, .ceil_mode = true)),
        0.5, 3, 5);
    const tp_value x = FLOATS(1, NAN, 3, 5, NAN, NAN);
    EXPECT_EXACTLY(gradient(pool(x, SKIPPING(.kind = real)), x), 1, 0, 0.5, 0.5, 0, 0);
}

/* The product of two rounded thirds is too large in every window, which a sum over a plane shows.
 */
Test(accuracy, the_share_of_a_whole_window_has_one_reciprocal) {
    static const float one_hot[8][8] = {[3][3] = 1};
    const tp_tensor plane = {TP_F32, .rank = 4, .dims = {1, 1, 8, 8}};
    const tp_pooling window = {
        TP_POOL_AVG_EXCLUDE_PAD, {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1}};
    const tp_value grad = input(plane, one_hot);
    const tp_value shares =
        tp_pool_backward(graph, grad, (tp_value){0}, TP_INDEX_WINDOW, &plane, &window);
    EXPECT_EXACTLY(pool(shares, (tp_pooling){.window_rule = TP_WINDOW_GLOBAL}), 1.0F / 9);
}
