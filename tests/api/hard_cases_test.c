/* The f32 inputs that other libraries got wrong. */
#include <criterion/criterion.h>

#include "tests/support/hard_cases.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

Test(hard_cases, on_every_layout_and_policy) {
    for_each_hard_pool(TP_F32, check_every_combination);
}

static void expect_refused(const tp_tensor *src, const tp_pooling *pooling) {
    EXPECT_INVALID(compile_pool(src, pooling), "axis|kernel|dilation");
}

Test(hard_cases, impossible_windows_are_refused) { for_each_impossible_pool(expect_refused); }

Test(hard_cases, blocked_in_and_plain_out) {
    scenario *s = scenario_create(1);
    int src = add_input(
        s, (tp_tensor){.layout = TP_BLOCKED16, .rank = 4, .dims = {1, 64, 112, 112}}, DATA_RANDOM);
    tp_pooling pooling = {
        .kernel = {3, 3}, .stride = {2, 2}, .pad_begin = {1, 1}, .pad_end = {1, 1}};
    s->nodes[add_output(s, add_pool(s, src, pooling))].tensor.layout = TP_NCSP;
    check_on_every_isa(s);
    scenario_destroy(s);
}

enum { LENGTH = 19199998, REACH = 960, TOOTH = 4001 };

/* The reference would take minutes, but the maxima of a sawtooth are known. */
static int64_t count_wrong_maxima(const float *maxima) {
    int64_t wrong = 0;
    for (int64_t i = 0; i < LENGTH; i++) {
        int64_t first = i < REACH ? 0 : i - REACH;
        int64_t last = i + REACH < LENGTH ? i + REACH : LENGTH - 1;
        wrong += maxima[i] != (float)(first / TOOTH == last / TOOTH ? last % TOOTH : TOOTH - 1);
    }
    return wrong;
}

Test(hard_cases, a_length_that_f32_cannot_count) {
    tp_tensor tensor = {.type = TP_F32, .layout = TP_NCSP, .rank = 3, .dims = {1, 1, LENGTH}};
    tp_pooling pooling = {.kernel = {2 * REACH + 1}, .pad_begin = {REACH}, .pad_end = {REACH}};
    buffer src = buffer_create(&tensor, AGAINST_END);
    buffer dst = buffer_create(&tensor, AGAINST_END);
    for (int64_t i = 0; i < LENGTH; i++) ((float *)src.data)[i] = (float)(i % TOOTH);
    tp_graph *graph = create_graph();
    tp_value in = tp_input(graph, &tensor);
    tp_value out = tp_output(graph, tp_pool(graph, in, &pooling), &tensor);
    tp_binding bindings[] = {{.value = in, .data = src.data, .bytes = src.bytes},
                             {.value = out, .data = dst.data, .bytes = dst.bytes}};
    tp_plan *plan = must_compile(graph, NULL);
    cr_assert_eq(tp_run(plan, bindings, 2), TP_OK, "%s", tp_last_error());
    cr_expect_eq(count_wrong_maxima((const float *)dst.data), 0);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    buffer_destroy(&src);
    buffer_destroy(&dst);
}
