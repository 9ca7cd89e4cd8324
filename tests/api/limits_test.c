/* Either side of each limit, in a process that may map 1 GB. Work in proportion to these sizes
 * would never end. */
#include <criterion/criterion.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

static void cap_memory(void) {
    cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){1 << 30, 1 << 30}), 0);
}

TestSuite(limits, .init = cap_memory, .timeout = 100);

static const tp_tensor row = {.rank = 3, .dims = {1, 1, 4}};

#define EXPECT_PAST(call, limit) EXPECT_STATUS(call, TP_UNSUPPORTED, limit)

/* Adds 1 in each node but the input and the output. */
static tp_graph *chain_of(int nodes, tp_value *in, tp_value *out) {
    tp_graph *graph = create_graph();
    tp_value value = *in = tp_input(graph, &row);
    for (int i = 2; i < nodes; i++) value = tp_eltwise(graph, value, TP_LINEAR, 1, 1);
    *out = tp_output(graph, value, NULL);
    return graph;
}

Test(limits, the_most_nodes_run_and_one_more_is_refused) {
    float x[4] = {0, 1, 2, 3}, y[4];
    tp_binding bindings[] = {{.data = x, .bytes = sizeof x}, {.data = y, .bytes = sizeof y}};
    tp_graph *graph = chain_of(TP_MAX_NODES, &bindings[0].value, &bindings[1].value);
    tp_plan *plan = must_compile(graph, NULL);
    REQUIRE_OK(tp_run(plan, bindings, 2));
    cr_expect_eq(y[3], TP_MAX_NODES + 1);
    tp_plan_destroy(plan);
    cr_expect_eq(tp_input(graph, &row).id, 0);
    EXPECT_PAST(compile_and_destroy(graph, NULL), "TP_MAX_NODES");
}

Test(limits, a_count_past_the_nodes_is_refused_before_its_array_is_read) {
    tp_value in, out, gradient;
    tp_graph *graph = chain_of(3, &in, &out);
    tp_concat(graph, &in, SIZE_MAX, 1);
    EXPECT_PAST(compile_and_destroy(graph, NULL), "TP_MAX_NODES");
    for (int of_inputs = 0; of_inputs < 2; of_inputs++) {
        graph = chain_of(3, &in, &out);
        tp_gradient_request request = {
            .outputs = &out, .output_count = 1, .inputs = &in, .input_count = 1};
        *(of_inputs ? &request.input_count : &request.output_count) = TP_MAX_NODES + 1;
        EXPECT_PAST(tp_gradients(graph, &request, &gradient), "TP_MAX_NODES");
        tp_graph_destroy(graph);
    }
}

Test(limits, tensor_bytes) {
    const int64_t most = TP_MAX_TENSOR_BYTES / (int64_t)sizeof(float);
    const tp_pooling pair = {.kernel = {2}};
    REQUIRE_OK(compile_pool(&(tp_tensor){.rank = 3, .dims = {1, 1, most}}, &pair));
    const tp_tensor past[] = {
        {.rank = 3, .dims = {1, 1, most + 1}},
        {.rank = 3, .dims = {0, 2, most}},
        {.layout = TP_BLOCKED8, .rank = 3, .dims = {1, 1, most / 8 + 1}},
        {.layout = TP_STRIDED, .rank = 3, .dims = {1, 1, most + 1}},
        {.layout = TP_STRIDED, .rank = 3, .dims = {1, 1, 2}, .strides = {0, 0, most}}};
    for (size_t i = 0; i < COUNT_OF(past); i++)
        EXPECT_PAST(compile_pool(&past[i], &pair), "TP_MAX_TENSOR_BYTES");
    EXPECT_PAST(compile_pool(&row, &(tp_pooling){.kernel = {1}, .pad_end = {most}}),
                "TP_MAX_TENSOR_BYTES");
}

Test(limits, window_taps) {
    const int64_t most = TP_MAX_WINDOW_TAPS;
    REQUIRE_OK(compile_pool(&row, &(tp_pooling){.kernel = {most}, .pad_end = {most}}));
    EXPECT_PAST(compile_pool(&row, &(tp_pooling){.kernel = {most + 1}, .pad_end = {most}}),
                "TP_MAX_WINDOW_TAPS");
}

static int do_nothing(void *context, const tp_tile *tile) { return (void)context, (void)tile, 0; }

Test(limits, scratch_that_does_not_fit_is_given_back) {
    tp_device *device = create_device(4);
    tp_kernel kernel = {do_nothing, .rank = 1, .dims = {4}, .scratch_bytes = 300 << 20};
    EXPECT_STATUS(tp_run_kernel(device, &kernel), TP_OUT_OF_MEMORY, "scratch");
    tp_buffer *most = NULL;
    REQUIRE_OK(tp_buffer_create(device, &(tp_buffer_options){.bytes = 700 << 20}, &most));
    kernel.scratch_bytes = 1000;
    REQUIRE_OK(tp_run_kernel(device, &kernel));
    tp_buffer_destroy(most);
    tp_device_destroy(device);
}

enum { CHANNELS = 20, SIDE = 6, PIXELS = SIDE * SIDE, ELEMENTS = CHANNELS * PIXELS };

/* Pools ones, and takes the gradient. Returns their sums. */
static void pool_ones(tp_layout_policy policy, tp_isa isa, const tp_pooling *pooling,
                      double sums[2]) {
    static float x[ELEMENTS], results[2][2 * ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) x[i] = 1;
    tp_graph *graph = create_graph();
    tp_value in = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, CHANNELS, SIDE, SIDE}});
    tp_value values[2] = {tp_pool(graph, in, pooling)};
    values[1] = gradient_of_sum(graph, values[0], (tp_value){0}, in);
    tp_binding bindings[3] = {{in, x, .bytes = sizeof x}};
    for (int i = 0; i < 2; i++) {
        memset(results[i], 0, sizeof results[i]);
        bindings[1 + i] =
            (tp_binding){tp_output(graph, values[i], NULL), results[i], .bytes = sizeof results[i]};
    }
    tp_plan *plan =
        must_compile(graph, &(tp_compile_options){.layout_policy = policy, .max_isa = isa});
    const tp_plan_info info = plan_info_of(plan);
    cr_expect_lt(info.scratch_bytes + info.arena_bytes, 1 << 20);
    REQUIRE_OK(tp_run(plan, bindings, 3));
    for (int i = 0; i < 2; i++) {
        sums[i] = 0;
        for (int k = 0; k < 2 * ELEMENTS; k++) sums[i] += results[i][k];
    }
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

Test(limits, a_huge_window_on_a_small_tensor_costs_what_its_data_does) {
    const int64_t far = INT64_C(1) << 60;
    /* A max's gradient needs indices, which count taps in s32. */
    for (tp_pool_kind kind = TP_POOL_MAX; kind <= TP_POOL_AVG_EXCLUDE_PAD; kind += 2) {
        const int64_t side = kind == TP_POOL_MAX ? 46340 : 1 << 24, taps = side * side;
        const struct {
            tp_pooling pooling;
            int outputs;
        } cases[] = {
            {{kind, {side, side}, .window_rule = TP_WINDOW_SAME_UPPER}, PIXELS},
            {{kind, {1, taps}, .window_rule = TP_WINDOW_SAME_LOWER}, PIXELS},
            {{kind, {taps, 1}, .pad_end = {taps - 1, 0}}, PIXELS},
            {{kind,
              {side, side},
              {side, side},
              .pad_begin = {side - 3, side - 3},
              .pad_end = {side, side}},
             4},
            {{kind, {3, 3}, .dilation = {far, far}, .window_rule = TP_WINDOW_SAME_UPPER}, PIXELS},
            {{kind,
              {side - 1, side - 1},
              .dilation = {side, side},
              .window_rule = TP_WINDOW_SAME_UPPER},
             PIXELS}};
        for (size_t i = 0; i < COUNT_OF(cases) * 4; i++) {
            for (int isa = 0; isa < test_isas()->count; isa++) {
                const int expected = CHANNELS * cases[i / 4].outputs;
                double sums[2];
                pool_ones((tp_layout_policy)(i % 4), test_isas()->at[isa], &cases[i / 4].pooling,
                          sums);
                for (int k = 0; k < 2; k++)
                    cr_expect_float_eq(sums[k], expected, 0.01, "kind %d, case %zu: %g", kind,
                                       i / 4, sums[k]);
            }
        }
    }
}
