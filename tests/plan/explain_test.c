/* The explanation says what the plan holds. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "src/plan/plan.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static char text[8192];

#define EXPECT_SAYS(...)                                                                           \
    do {                                                                                           \
        char phrase[256];                                                                          \
        (void)snprintf(phrase, sizeof phrase, __VA_ARGS__);                                        \
        cr_expect(strstr(text, phrase), "no \"%s\" in:\n%s", phrase, text);                        \
    } while (0)

/* %1 pools %0, %3 adds the bias %2, %4 is a relu, %5 a tanh and %6 the output. */
static trial *explain_stem(tp_compile_options options) {
    scenario *s = scenario_create(1);
    int x = add_input(s, (tp_tensor){.rank = 4, .dims = {2, 32, 20, 20}}, DATA_RANDOM);
    x = add_pool(s, x, (tp_pooling){.kernel = {3, 3}, .stride = {2, 2}, .pad_begin = {1, 0}});
    int bias = add_input(s, (tp_tensor){.rank = 4, .dims = {1, 32, 1, 1}}, DATA_RANDOM);
    x = add_eltwise(s, add_binary(s, x, bias, TP_ADD), TP_RELU, 0, 0);
    add_output(s, add_eltwise(s, x, TP_TANH, 0, 0));
    s->options = options;
    trial *t = trial_open(s, test_device());
    cr_assert_eq(tp_plan_explain(t->plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL), TP_OK);
    return t;
}

static void close_stem(trial *t) {
    scenario *s = t->scenario;
    trial_close(t);
    scenario_destroy(s);
}

Test(explain, a_fused_stage) {
    trial *t = explain_stem(
        (tp_compile_options){.layout_policy = TP_POLICY_BLOCKED16, .tile_bytes = 48 << 10});
    const tpi_kernel kernel = t->plan->stages[0].steps[1].kernel;
    EXPECT_SAYS("plan: 1 stage, isa %s, 2 threads, layout policy blocked16\n",
                tp_isa_name(trial_info(t).isa));
    EXPECT_SAYS("scratch %zu bytes a worker, arena 0 bytes", trial_info(t).scratch_bytes);
    const int64_t *parts = t->plan->stages[0].tiling.parts;
    EXPECT_SAYS("stage 0: %" PRId64 " tiles, grid 2x2x%" PRId64 "x1 over 2x32x10x9",
                trial_info(t).tiles, parts[TPI_H]);
    EXPECT_SAYS("convert layout ncsp -> blocked16 of %%0\n");
    EXPECT_SAYS("max pool of %%0', kernel 3x3 stride 2x2 pad_begin 1x0\n      kernel: %s %s\n",
                tpi_target_name(kernel.target), kernel.method);
    EXPECT_SAYS("      %%1: f32 2x32x10x9 blocked16, in the pipeline\n");
    EXPECT_SAYS("      %%5: f32 2x32x10x9 blocked16, in scratch\n  pipeline of 4 steps: ");
    EXPECT_SAYS("add of %%1, %%2\n");
    EXPECT_SAYS("tanh of %%4\n");
    EXPECT_SAYS("convert layout blocked16 -> ncsp of %%5\n");
    EXPECT_SAYS("%%5': f32 2x32x10x9 ncsp, in output %%6\n");
    close_stem(t);
}

Test(explain, stages_that_meet_in_the_arena) {
    trial *t =
        explain_stem((tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN, .no_fusion = true});
    EXPECT_SAYS("plan: 4 stages");
    EXPECT_SAYS("arena %zu bytes a run", trial_info(t).arena_bytes);
    EXPECT_SAYS("add of %%1, %%2\n");
    EXPECT_SAYS("%%4: f32 2x32x10x9 ncsp, in the arena\n  pipeline of 1 step: 1 row program, ");
    cr_expect(!strstr(text, "in the pipeline") && !strstr(text, "convert"), "%s", text);
    close_stem(t);
}

Test(explain, a_divisor) {
    scenario *s = scenario_create(1);
    const int x = add_input(s, (tp_tensor){.rank = 3, .dims = {1, 1, 8}}, DATA_RANDOM);
    add_output(s, add_pool(s, x, (tp_pooling){TP_POOL_AVG_INCLUDE_PAD, {2}, .divisor = 5}));
    trial *t = trial_open(s, test_device());
    cr_assert_eq(tp_plan_explain(t->plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL), TP_OK);
    EXPECT_SAYS("kernel 2 divisor 5\n");
    close_stem(t);
}

Test(explain, a_name_stays_text) {
    tp_graph *graph = create_graph();
    tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, 4}});
    tp_output(graph, tp_name(graph, x, "a\"];\\N\n&lt;%s"), NULL);
    tp_plan *plan = must_compile(graph, NULL);
    tp_graph_destroy(graph);
    cr_assert_eq(tp_plan_explain(plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL), TP_OK);
    EXPECT_SAYS("%s", "input %0 (a\"];\\N\\x0a&lt;%s): f32");
    cr_assert_eq(tp_plan_explain(plan, TP_EXPLAIN_GRAPHVIZ, text, sizeof text, NULL), TP_OK);
    EXPECT_SAYS("%s", "label=\"input %0 (a\\\"];\\\\N\\\\x0a&amp;lt;%s)\\nf32");
    tp_plan_destroy(plan);
}
