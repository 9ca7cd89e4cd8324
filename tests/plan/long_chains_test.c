/* A long chain must run as well as its parts do. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "tests/support/explanation.h"
#include "tests/support/suite.h"

static const tp_pooling dilation = {
    .kernel = {3, 3}, .stride = {1, 1}, .pad_begin = {1, 1}, .pad_end = {1, 1}};

static tp_plan *compile_chain(int length, const tp_pooling *pooling) {
    tp_graph *graph = create_graph();
    tp_value x =
        tp_input(graph, &(tp_tensor){.layout = TP_NCSP, .rank = 4, .dims = {1, 1, 16, 16}});
    for (int i = 0; i < length; i++)
        x = pooling ? tp_pool(graph, x, pooling) : tp_eltwise(graph, x, TP_LINEAR, 0.5F, 1);
    tp_output(graph, x, NULL);
    const tp_compile_options options = {.layout_policy = TP_POLICY_AS_GIVEN,
                                        .max_isa = TP_ISA_PORTABLE};
    tp_plan *plan = must_compile(graph, &options);
    tp_graph_destroy(graph);
    return plan;
}

static int64_t mentions_in(tp_plan *plan, const char *phrase) {
    char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
    const int64_t count = count_mentions(text, phrase);
    free(text);
    tp_plan_destroy(plan);
    return count;
}

Test(long_chains, short_rows_stay_unrolled) {
    cr_assert_eq(mentions_in(compile_chain(70, &dilation), "unrolled"), 1);
}

Test(long_chains, maps_alone_make_short_loops) {
    cr_assert_geq(mentions_in(compile_chain(300, NULL), "pipeline of"), 4);
}

/* Each pool but the last has a ring of whole planes, so the band says what those take. */
Test(long_chains, many_loops_take_shorter_bands) {
    cr_assert_eq(mentions_in(compile_chain(40, &dilation), "bands of 64 along N"), 1);
    cr_assert_eq(mentions_in(compile_chain(70, &dilation), "bands of 58 along N"), 1);
}
