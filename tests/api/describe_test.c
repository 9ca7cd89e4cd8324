/* What devices, graphs and plans say of themselves. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/enums.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static scenario *stem;

static void create_stem(void) {
    stem = scenario_create(1);
    int src = add_input(stem, (tp_tensor){.rank = 4, .dims = {2, 20, 30, 30}}, DATA_RANDOM);
    int pool = add_pool(stem, src, (tp_pooling){.kernel = {3, 3}, .stride = {2, 2}});
    add_output(stem, add_eltwise(stem, pool, TP_RELU, 0, 0));
}

static void destroy_stem(void) { scenario_destroy(stem); }

TestSuite(describe, .init = create_stem, .fini = destroy_stem);

static tp_plan_info query_stem(tp_device *device, tp_compile_options options) {
    stem->options = options;
    trial *t = trial_open(stem, device);
    tp_plan_info info = trial_info(t);
    trial_run(t);
    trial_verify(t);
    trial_close(t);
    return info;
}

/* No function's type leads to these, so tools/abi does not see them. */
_Static_assert(TP_PASS_MERGE == 1 && TP_PASS_EPILOGUES == 2 && TP_PASS_CHAINS == 4 &&
                   TP_PASS_VIEWS == 8 && TP_PASS_NESTING == 16,
               "the ABI");

Test(describe, names) {
    static const char *const isas[] = {"portable", "sse42", "avx2", "avx512", "neon", "sve"};
    for (tp_isa isa = TP_ISA_PORTABLE; isa <= TP_ISA_SVE; isa++)
        cr_expect_str_eq(tp_isa_name(isa), isas[isa - TP_ISA_PORTABLE]);
    cr_expect_str_eq(tp_version(), TP_VERSION);
    cr_expect_str_eq(tp_type_name(TP_F32), "f32");
    cr_expect_str_eq(tp_layout_name(TP_BLOCKED16), "blocked16");
    cr_expect(!tp_type_name((tp_type)TPI_TYPES) && !tp_type_name((tp_type)-1));
    cr_expect(!tp_layout_name(TP_LAYOUT_ANY + 1) && !tp_layout_name((tp_layout)-1));
    cr_expect(!tp_isa_name(TP_ISA_SVE + 1) && !tp_isa_name((tp_isa)-1));
}

Test(describe, a_device) {
    tp_device_info info = {0};
    cr_assert_eq(tp_device_query(test_device(), &info), TP_OK);
    cr_expect_eq(info.threads, 2);
    cr_expect_geq(info.numa_nodes, 1);
    cr_expect_gt(info.vector_bits, 0);
    cr_expect_eq(query_stem(test_device(), (tp_compile_options){0}).isa, info.isa);
}

Test(describe, the_lower_cap_on_the_isa_wins) {
    const isa_list *isas = test_isas();
    for (int i = 0; i < isas->count; i++) {
        setenv("TILEPOOL_MAX_ISA", tp_isa_name(isas->at[i]), 1);
        tp_device *device = create_device(1);
        unsetenv("TILEPOOL_MAX_ISA");
        cr_expect_eq(query_stem(device, (tp_compile_options){0}).isa, isas->at[i]);
        for (int k = 0; k < isas->count; k++)
            cr_expect_eq(query_stem(device, (tp_compile_options){.max_isa = isas->at[k]}).isa,
                         isas->at[k < i ? k : i]);
        tp_device_destroy(device);
    }
}

Test(describe, a_cap_of_another_family_does_not_apply) {
    tp_isa best = test_isas()->at[test_isas()->count - 1];
#if defined(__x86_64__)
    tp_isa foreign = TP_ISA_NEON;
#else
    tp_isa foreign = TP_ISA_SSE42;
#endif
    cr_expect_eq(query_stem(test_device(), (tp_compile_options){.max_isa = foreign}).isa, best);
}

Test(describe, an_unknown_cap_is_refused) {
    tp_device *device = NULL;
    setenv("TILEPOOL_MAX_ISA", "avx3", 1);
    EXPECT_INVALID(tp_device_create(NULL, &device), "TILEPOOL_MAX_ISA");
    cr_expect_null(device);
}

Test(describe, options_shape_the_plan) {
    tp_plan_info given =
        query_stem(test_device(), (tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN});
    tp_plan_info blocked =
        query_stem(test_device(), (tp_compile_options){.layout_policy = TP_POLICY_BLOCKED16});
    tp_plan_info tiny =
        query_stem(test_device(),
                   (tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN, .tile_bytes = 512});
    cr_expect(given.stages == 1 && given.conversions == 0);
    cr_expect(blocked.stages == 1 && blocked.conversions == 2 && blocked.scratch_bytes > 0);
    cr_expect(given.tiles >= 1 && tiny.tiles > given.tiles);
}

Test(describe, explain_truncates_as_snprintf_does) {
    trial *t = trial_open(stem, test_device());
    char whole[4096];
    char part[12] = "###########";
    size_t length = 0;
    cr_assert_eq(tp_plan_explain(t->plan, TP_EXPLAIN_TEXT, whole, sizeof whole, NULL), TP_OK);
    cr_expect(tp_plan_explain(t->plan, TP_EXPLAIN_TEXT, NULL, 0, &length) == TP_OK &&
              length == strlen(whole));
    cr_expect(tp_plan_explain(t->plan, TP_EXPLAIN_TEXT, part, 8, &length) == TP_OK &&
              length == strlen(whole));
    cr_expect(!memcmp(part, whole, 7) && part[7] == 0 && part[8] == '#');
    const char *words[] = {"stage", "max",     "relu",
                           "tile",  "scratch", tp_isa_name(trial_info(t).isa)};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        cr_expect(strcasestr(whole, words[i]), "no %s in:\n%s", words[i], whole);
    trial_close(t);
}

Test(describe, a_result_takes_its_first_operand_s_layout) {
    for (tp_layout layout = TP_LAYOUT_AUTO; layout <= TP_BLOCKED16; layout++) {
        tp_graph *graph = create_graph();
        tp_value a = tp_input(graph, &(tp_tensor){.layout = layout, .rank = 3, .dims = {2, 1, 9}});
        tp_value b = tp_input(graph, &(tp_tensor){.layout = TP_NSPC, .rank = 3, .dims = {1, 5, 1}});
        tp_value sum = tp_binary(graph, tp_pool(graph, a, &(tp_pooling){.kernel = {3}}), b, TP_ADD);
        tp_tensor got = {0};
        cr_assert_eq(tp_describe(graph, tp_output(graph, sum, NULL), &got), TP_OK);
        cr_expect(got.type == TP_F32 && got.layout == (layout ? layout : TP_NCSP));
        cr_expect(got.rank == 3 && got.dims[0] == 2 && got.dims[1] == 5 && got.dims[2] == 7);
        tp_graph_destroy(graph);
    }
}
