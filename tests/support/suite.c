#include "tests/support/suite.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

tp_device *create_device(int threads) {
    tp_device *device = NULL;
    tp_status status = tp_device_create(&(tp_device_options){.threads = threads}, &device);
    cr_assert_eq(status, TP_OK, "%s", tp_last_error());
    return device;
}

tp_graph *create_graph(void) {
    tp_graph *graph = NULL;
    cr_assert_eq(tp_graph_create(&graph), TP_OK);
    return graph;
}

tp_device *test_device(void) {
    static tp_device *device;
    if (!device) device = create_device(2);
    return device;
}

static tp_isa isa_under_cap(tp_isa cap) {
    tp_graph *graph = create_graph();
    tp_plan *plan = NULL;
    tp_plan_info info = {0};
    tp_value src = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 16, 64}});
    tp_output(graph, tp_pool(graph, src, &(tp_pooling){.kernel = {2}}), NULL);
    tp_status status =
        tp_compile(test_device(), graph, &(tp_compile_options){.max_isa = cap}, &plan);
    cr_assert_eq(status, TP_OK, "%s", tp_last_error());
    cr_assert_eq(tp_plan_query(plan, &info), TP_OK);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    return info.isa;
}

static uint64_t number_from_environment(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    if (!text) return fallback;
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    cr_assert(end != text && !*end, "%s=%s is not a whole number", name, text);
    return number;
}

static void require_expected_isa(const tp_device_info *info, const char *isa) {
    int bits = (int)number_from_environment("TILEPOOL_TEST_BITS", (uint64_t)info->vector_bits);
    cr_assert(strcmp(tp_isa_name(info->isa), isa) == 0 && info->vector_bits == bits,
              "the best ISA is %s of %d bits, not %s of %d", tp_isa_name(info->isa),
              info->vector_bits, isa, bits);
}

const isa_list *test_isas(void) {
    static isa_list isas;
    if (isas.count) return &isas;
    tp_device_info info = {0};
    cr_assert_eq(tp_device_query(test_device(), &info), TP_OK);
    const char *only = getenv("TILEPOOL_TEST_ISA");
    if (only) require_expected_isa(&info, only);
    for (tp_isa isa = only ? info.isa : TP_ISA_PORTABLE; isa <= info.isa; isa++)
        if (isa_under_cap(isa) == isa) isas.at[isas.count++] = isa;
    cr_assert(isas.count > 0 && isas.at[isas.count - 1] == info.isa, "no plan has the best ISA");
    cr_assert(only || isas.at[0] == TP_ISA_PORTABLE, "no plan has the portable kernels");
    return &isas;
}

int scaled(int count) {
    int result = (int)((uint64_t)count * number_from_environment("TILEPOOL_TEST_SCALE", 100) / 100);
    return result > 0 ? result : 1;
}

void for_each_seed(int count, void (*body)(scenario *)) {
    random_source seeds = {0};
    for (const char *c = criterion_current_test->name; *c; c++)
        seeds.state = random_bits(&seeds) + (unsigned char)*c;
    count = getenv("TILEPOOL_TEST_SEED") ? 1 : scaled(count);
    for (int i = 0; i < count; i++) {
        scenario *s = scenario_create(
            number_from_environment("TILEPOOL_TEST_SEED", random_bits(&seeds) >> 24));
        body(s);
        scenario_destroy(s);
    }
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
