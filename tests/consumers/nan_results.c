/* The library keeps its rules for NaN in a workspace that builds with -ffast-math. This file is
 * built so too, so it handles floats only as their bits. */
#include <stdio.h>
#include <stdlib.h>

#include <tilepool.h>

enum { ZERO = 0, ONE = 0x3f800000, TWO = 0x40000000, INF = 0x7f800000, QUIET_NAN = 0x7fc00000 };

/* The input is ONE, QUIET_NAN, TWO, TWO, many times over so that it reaches the vector loops. */
enum { PERIOD = 4, LENGTH = 67 * PERIOD };

static tp_value pairs(tp_graph *graph, tp_value x, tp_pool_kind kind, tp_nan_rule nan) {
    return tp_pool(graph, x, &(tp_pooling){.kind = kind, .kernel = {2}, .stride = {2}, .nan = nan});
}

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

static uint32_t without_payload(uint32_t bits) {
    return (bits & INT32_MAX) > INF ? QUIET_NAN : bits;
}

static void check_isa(tp_device *device, tp_isa isa) {
    tp_graph *graph = NULL;
    check(tp_graph_create(&graph));
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, LENGTH}});
    const struct {
        const char *name;
        tp_value value;
        uint32_t expected[PERIOD];
    } cases[] = {
        {"max", pairs(graph, x, TP_POOL_MAX, TP_NAN_PROPAGATE), {QUIET_NAN, TWO, QUIET_NAN, TWO}},
        {"max, ignoring", pairs(graph, x, TP_POOL_MAX, TP_NAN_IGNORE), {ONE, TWO, ONE, TWO}},
        {"average, ignoring",
         pairs(graph, x, TP_POOL_AVG_EXCLUDE_PAD, TP_NAN_IGNORE),
         {ONE, TWO, ONE, TWO}},
        {"relu", tp_eltwise(graph, x, TP_RELU, 0, 0), {ONE, QUIET_NAN, TWO, TWO}},
        {"clip", tp_eltwise(graph, x, TP_CLIP, 0, 1), {ONE, QUIET_NAN, ONE, ONE}},
        {"x != x", tp_binary(graph, x, x, TP_NE), {ZERO, ONE, ZERO, ZERO}},
        {"to s32", tp_convert(graph, x, TP_S32, TP_OVERFLOW_SPECIAL), {1, 0, 2, 2}},
    };
    enum { CASES = sizeof cases / sizeof *cases };

    static uint32_t input[LENGTH], results[CASES][LENGTH];
    for (int i = 0; i < LENGTH; i++) input[i] = (uint32_t[]){ONE, QUIET_NAN, TWO, TWO}[i % PERIOD];
    tp_binding bindings[CASES + 1] = {[CASES] = {.value = x, .data = input, .bytes = sizeof input}};
    for (int c = 0; c < CASES; c++) {
        const tp_value output = tp_output(graph, cases[c].value, NULL);
        tp_tensor tensor;
        check(tp_describe(graph, output, &tensor));
        bindings[c] =
            (tp_binding){.value = output, .data = results[c], .bytes = tp_tensor_bytes(&tensor)};
    }
    tp_plan *plan = NULL;
    check(tp_compile(device, graph, &(tp_compile_options){.max_isa = isa}, &plan));
    check(tp_run(plan, bindings, CASES + 1));

    for (int c = 0; c < CASES; c++) {
        for (size_t i = 0; i < bindings[c].bytes / sizeof(uint32_t); i++) {
            if (without_payload(results[c][i]) == cases[c].expected[i % PERIOD]) continue;
            (void)fprintf(stderr, "%s, on %s: element %zu has the bits %x\n", cases[c].name,
                          tp_isa_name(isa), i, results[c][i]);
            exit(EXIT_FAILURE);
        }
    }
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

int main(void) {
#ifndef __FAST_MATH__
    (void)fprintf(stderr, "this proves nothing without -ffast-math\n");
    return EXIT_FAILURE;
#endif
    tp_device *device = NULL;
    check(tp_device_create(NULL, &device));
    for (tp_isa isa = TP_ISA_PORTABLE; tp_isa_name(isa); isa++) check_isa(device, isa);
    tp_device_destroy(device);
    return 0;
}
