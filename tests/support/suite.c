#include "tests/support/suite.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/require.h"

tp_device *create_device(int threads) {
    tp_device *device = NULL;
    REQUIRE_OK(tp_device_create(&(tp_device_options){.threads = threads}, &device));
    return device;
}

tp_graph *create_graph(void) {
    tp_graph *graph = NULL;
    REQUIRE_OK(tp_graph_create(&graph));
    return graph;
}

tp_device *test_device(void) {
    static tp_device *device;
    if (!device) device = create_device(2);
    return device;
}

tp_plan *must_compile(const tp_graph *graph, const tp_compile_options *options) {
    tp_plan *plan = NULL;
    REQUIRE_OK(tp_compile(test_device(), graph, options, &plan));
    return plan;
}

tp_plan_info plan_info_of(const tp_plan *plan) {
    tp_plan_info info = {0};
    REQUIRE_OK(tp_plan_query(plan, &info));
    return info;
}

tp_value gradient_of_sum(tp_graph *graph, tp_value y, tp_value seed, tp_value x) {
    const tp_gradient_request request = {&y, &seed, 1, &x, .input_count = 1};
    tp_value gradient = {0};
    REQUIRE_OK(tp_gradients(graph, &request, &gradient));
    return gradient;
}

static tp_isa isa_under_cap(tp_isa cap) {
    tp_graph *graph = create_graph();
    tp_value src = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 16, 64}});
    tp_output(graph, tp_pool(graph, src, &(tp_pooling){.kernel = {2}}), NULL);
    tp_plan *plan = must_compile(graph, &(tp_compile_options){.max_isa = cap});
    const tp_plan_info info = plan_info_of(plan);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    return info.isa;
}

uint64_t number_from_environment(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    if (!text) return fallback;
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    REQUIRE(end != text && !*end, "%s=%s is not a whole number", name, text);
    return number;
}

static void require_expected_isa(const tp_device_info *info, const char *isa) {
    int bits = (int)number_from_environment("TILEPOOL_TEST_BITS", (uint64_t)info->vector_bits);
    REQUIRE(strcmp(tp_isa_name(info->isa), isa) == 0 && info->vector_bits == bits,
            "the best ISA is %s of %d bits, not %s of %d", tp_isa_name(info->isa),
            info->vector_bits, isa, bits);
}

const isa_list *test_isas(void) {
    static isa_list isas;
    if (isas.count) return &isas;
    tp_device_info info = {0};
    REQUIRE_OK(tp_device_query(test_device(), &info));
    const char *only = getenv("TILEPOOL_TEST_ISA");
    if (only) require_expected_isa(&info, only);
    for (tp_isa isa = only ? info.isa : TP_ISA_PORTABLE; isa <= info.isa; isa++)
        if (isa_under_cap(isa) == isa) isas.at[isas.count++] = isa;
    REQUIRE(isas.count > 0 && isas.at[isas.count - 1] == info.isa, "no plan has the best ISA");
    REQUIRE(only || isas.at[0] == TP_ISA_PORTABLE, "no plan has the portable kernels");
    return &isas;
}

tp_isa draw_isa(random_source *source) {
    return test_isas()->at[random_int(source, 0, test_isas()->count - 1)];
}

int scaled(int count) {
    int result = (int)((uint64_t)count * number_from_environment("TILEPOOL_TEST_SCALE", 100) / 100);
    return result > 0 ? result : 1;
}

static const scenario *volatile watched;
static struct sigaction usual_action;

/* Returning repeats the fault, under the usual action. */
static void print_watched(int signal) {
    sigaction(signal, &usual_action, NULL);
    if (watched) scenario_print(watched, stderr);
}

void watch_scenario(const scenario *s) {
    static bool installed;
    if (!installed)
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = print_watched}, &usual_action);
    installed = true;
    watched = s;
    if (s && getenv("TILEPOOL_TEST_VERBOSE")) scenario_print(s, stderr);
}
