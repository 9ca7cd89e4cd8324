/* What compiling and running cost as graphs and windows grow: in code, and in instructions. */
#include <criterion/criterion.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tests/endurance/large_graphs.h"
#include "tests/support/code_watch.h"
#include "tests/support/explanation.h"
#include "tests/support/require.h"
#include "tests/support/skip.h"
#include "tests/support/suite.h"

enum { NODES = 10000 };

Test(scaling, the_code_of_a_large_graph_is_bounded_for_each_pipeline_and_each_node) {
    enum { MAX_STAGE_NODES = 130 }; /* where every other node is a pool */
    enum { MAX_PIPELINE_BYTES = 128 << 10, MAX_NODE_BYTES = 2 << 10 };
    static float x[LARGE_ELEMENTS], y[LARGE_ELEMENTS];
    for (int i = 0; i < LARGE_ELEMENTS; i++) x[i] = 1;
    for (large_shape shape = 0; shape < LARGE_SHAPES; shape++) {
        const char *name = large_shape_name(shape);
        const large_graph large = build_large_graph(shape, NODES);
        const int64_t before = code_requests_so_far().bytes;
        tp_plan *plan = must_compile(large.graph, NULL);
        const tp_plan_info info = plan_info_of(plan);
        const tp_binding bindings[] = {{large.input, x, .bytes = sizeof x},
                                       {large.output, y, .bytes = sizeof y}};
        REQUIRE_OK(tp_run(plan, bindings, 2));
        cr_expect_eq(y[LARGE_PROBE], large.expected, "%s: %g", name, y[LARGE_PROBE]);
        const pipeline_counts counts = count_pipelines(plan);
        cr_expect_gt(counts.generated + counts.interpreted, NODES / MAX_STAGE_NODES, "%s", name);
        cr_expect(info.isa == TP_ISA_PORTABLE || counts.interpreted == 0, "%s", name);
        const code_requests code = code_requests_so_far();
        cr_expect_leq(code.largest_bytes, MAX_PIPELINE_BYTES, "%s: %ld", name, code.largest_bytes);
        cr_expect_leq((code.bytes - before) / NODES, MAX_NODE_BYTES, "%s: %ld", name,
                      code.bytes - before);
        tp_plan_destroy(plan);
        tp_graph_destroy(large.graph);
    }
}

/* The tensor is large enough for every tap to count. It is never allocated. */
static pipeline_counts compile_window(tp_layout layout, int axes, const tp_pooling *one_axis) {
    tp_tensor tensor = {.layout = layout, .rank = axes + 2, .dims = {1, 16}};
    tp_pooling pooling = {one_axis->kind, .window_rule = TP_WINDOW_SAME_UPPER};
    for (int i = 0; i < axes; i++) {
        pooling.kernel[i] = one_axis->kernel[0], pooling.dilation[i] = one_axis->dilation[0];
        tensor.dims[i + 2] = 2 * pooling.kernel[i] * pooling.dilation[i];
    }
    tp_graph *graph = create_graph();
    const tp_value x = tp_eltwise(graph, tp_input(graph, &tensor), TP_TANH, 0, 0);
    tp_output(graph, tp_binary(graph, tp_pool(graph, x, &pooling), x, TP_SUB), NULL);
    tp_plan *plan = must_compile(graph, NULL);
    const pipeline_counts counts = count_pipelines(plan);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    return counts;
}

Test(scaling, the_code_of_a_vast_window_is_bounded) {
    enum { MAX_CODE_BYTES = 64 << 10 };
    static const int64_t max_spans[] = {INT64_C(1) << 38, 1 << 18, 1 << 12};
    for (int variant = 0; variant < 3 * 4 * 2 * 2; variant++) {
        const int axes = variant % 3 + 1;
        const tp_layout layout = (tp_layout)(TP_NCSP + variant / 3 % 4);
        tp_pooling window = {variant / 12 % 2 ? TP_POOL_MAX : TP_POOL_AVG_EXCLUDE_PAD,
                             .kernel = {3}, .dilation = {variant / 24 ? 100 : 1}};
        for (; window.kernel[0] * window.dilation[0] <= max_spans[axes - 1];
             window.kernel[0] += window.kernel[0] / 2 * 2) {
            const int64_t before = code_requests_so_far().bytes;
            const pipeline_counts counts = compile_window(layout, axes, &window);
            const int64_t bytes = code_requests_so_far().bytes - before;
            cr_assert(counts.generated + counts.interpreted > 0 && bytes <= MAX_CODE_BYTES,
                      "variant %d, kernel %ld: %ld bytes", variant, window.kernel[0], bytes);
        }
    }
}

/* Windows of many lengths are decimated, and gradients have their strides for periods. A loop over
 * all their phases at once would have a program for each combination. */
Test(scaling, the_code_of_windows_with_different_periods_is_bounded) {
    enum { MAX_CODE_BYTES = 1 << 20, SIDE = 4000 };
    static const int64_t kernels[] = {9, 17, 25, 97, 151};
    for (int variant = 0; variant < 2 * 3; variant++) {
        const tp_tensor volume = {TP_F32, variant % 2 ? TP_BLOCKED16 : TP_NCSP, .rank = 5,
                                  .dims = {1, 16, SIDE, SIDE, SIDE}};
        tp_graph *graph = create_graph();
        const tp_value x = tp_input(graph, &volume);
        tp_pooling strided = {TP_POOL_AVG_INCLUDE_PAD, {1, 1, 1}, .stride = {1, 1, 1}};
        tp_tensor gradient = volume;
        strided.kernel[variant / 2] = strided.stride[variant / 2] = 13;
        gradient.dims[2 + variant / 2] = SIDE / 13;
        tp_value sum = tp_pool_backward(graph, tp_input(graph, &gradient), (tp_value){0},
                                        TP_INDEX_WINDOW, &volume, &strided);
        for (size_t i = 0; i < COUNT_OF(kernels); i++) {
            tp_pooling window = {.kernel = {1, 1, 1}, .window_rule = TP_WINDOW_SAME_UPPER};
            window.kernel[(variant / 2 + (int)i % 2) % 3] = kernels[i];
            sum = tp_binary(graph, sum, tp_pool(graph, x, &window), TP_ADD);
        }
        tp_output(graph, sum, NULL);
        const int64_t before = code_requests_so_far().bytes;
        tp_plan *plan = must_compile(graph, NULL);
        const int64_t bytes = code_requests_so_far().bytes - before;
        cr_expect_leq(bytes, MAX_CODE_BYTES, "variant %d: %ld bytes", variant, bytes);
        tp_plan_destroy(plan);
        tp_graph_destroy(graph);
    }
}

/* Valgrind counts instructions, which no load on the machine changes. Callgrind counts those of one
 * call. With no call, Cachegrind counts those of the whole program in a fifth of the time. */
static double instructions_of(const char *call, const char *program, const char *shape, int nodes) {
    if (getenv("TILEPOOL_TEST_QEMU")) SKIP("Valgrind does not run under qemu");
    const char *label = call ? "Collected : " : "I   refs: ";
    char line[512];
    (void)snprintf(line, sizeof line, "valgrind %s%s tests/endurance/%s %s %d 2>&1",
                   call ? "--tool=callgrind --callgrind-out-file=/dev/null --toggle-collect="
                        : "--tool=cachegrind --cachegrind-out-file=/dev/null --cache-sim=no",
                   call ? call : "", program, shape, nodes);
    FILE *output = popen(line, "r"); // NOLINT(cert-env33-c): the command is this test's own
    cr_assert_not_null(output);
    double instructions = 0;
    while (fgets(line, sizeof line, output)) {
        const char *found = strstr(line, label);
        for (const char *digit = found ? found + strlen(label) : ""; *digit; digit++) {
            if (isdigit((unsigned char)*digit)) instructions = 10 * instructions + (*digit - '0');
        }
    }
    cr_assert(pclose(output) == 0 && instructions > nodes, "Valgrind failed: %s", line);
    return instructions;
}

/* A whole program's start and end are taken off, so that they hide no growth. */
static void expect_linear(const char *call, const char *program, const char *shape, int nodes) {
    const double start = call ? 0 : instructions_of(call, program, shape, 4);
    const double few = instructions_of(call, program, shape, nodes / 10) - start;
    const double many = instructions_of(call, program, shape, nodes) - start;
    cr_expect_lt(many, 13 * few, "%s of %s: %.0f, then %.0f", call ? call : program, shape, few,
                 many);
}

Test(scaling, ten_times_the_nodes_take_about_ten_times_the_instructions) {
    const int nodes = scaled(NODES) > NODES / 4 ? scaled(NODES) : NODES / 4;
    for (large_shape shape = 0; shape < LARGE_SHAPES; shape++)
        expect_linear(NULL, "compile_large", large_shape_name(shape), nodes);
}

Test(scaling, a_sum_takes_few_instructions_for_each_small_term) {
    enum { TERMS = 1000, MAX_TERM_INSTRUCTIONS = 40 };
    static const char *const sums[] = {"images", "channels"};
    for (int i = 0; i < 2; i++) {
        const double more = instructions_of("tp_run", "many_parts", sums[i], TERMS) -
                            instructions_of("tp_run", "many_parts", sums[i], TERMS / 2);
        cr_expect_lt(more, MAX_TERM_INSTRUCTIONS * TERMS / 2.0, "%s: %.0f", sums[i], more);
    }
}

Test(scaling, ten_times_the_slices_or_outputs_take_about_ten_times_the_instructions) {
    expect_linear("tp_compile", "many_parts", "gradient", NODES / 4);
    expect_linear("tp_run", "many_parts", "gradient", NODES / 4);
    expect_linear("tp_run", "many_parts", "outputs", NODES / 4);
    expect_linear("tp_run", "many_parts", "interleaved", NODES / 4);
}

Test(scaling, a_reader_does_not_walk_a_chain_of_permutes) {
    const double near = instructions_of("tp_compile", "many_parts", "first", NODES);
    const double far = instructions_of("tp_compile", "many_parts", "last", NODES);
    cr_expect_lt(far, 1.05 * near, "%.0f against %.0f", far, near);
}
