/* Bindings and handles that must be refused. */
#include <criterion/criterion.h>

#include "tests/support/refusal.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

/* The bindings, in the scenario's order. */
enum { SRC, UNUSED, POOLED, COPIED, BINDINGS };

static scenario *s;
static trial *t;
static tp_stream *stream;
static tp_binding bindings[BINDINGS + 1];

static void restore_bindings(void) {
    for (int i = 0; i < BINDINGS; i++) bindings[i] = t->bindings[i];
}

static void open_trial(void) {
    s = scenario_create(1);
    tp_tensor shape = {.rank = 3, .dims = {2, 3, 8}};
    int src = add_input(s, shape, DATA_RANDOM);
    add_input(s, shape, DATA_RANDOM);
    add_output(s, add_pool(s, src, (tp_pooling){.kernel = {2}}));
    add_output(s, src);
    t = trial_open(s, test_device());
    cr_assert_eq(tp_stream_create(test_device(), &stream), TP_OK);
    restore_bindings();
}

static void close_trial(void) {
    tp_stream_destroy(stream);
    trial_close(t);
    scenario_destroy(s);
}

TestSuite(bad_call, .init = open_trial, .fini = close_trial);

/* Both calls refuse, nothing is written, and the plan and the stream still work. */
static void expect_bindings_refused(size_t count, const char *fields) {
    EXPECT_INVALID(tp_run(t->plan, bindings, count), fields);
    EXPECT_INVALID(tp_launch(stream, t->plan, bindings, count), fields);
    cr_expect_eq(tp_stream_wait(stream), TP_OK);
    for (int i = POOLED; i <= COPIED; i++)
        cr_expect_eq(buffer_find_write(&t->buffers[i]).text[0], 0);
    restore_bindings();
    cr_assert(tp_launch(stream, t->plan, bindings, BINDINGS) == TP_OK &&
              tp_stream_wait(stream) == TP_OK);
    trial_verify(t);
}

Test(bad_call, a_missing_binding) {
    for (int i = 0; i < BINDINGS; i++) {
        bindings[i] = bindings[BINDINGS - 1];
        expect_bindings_refused(BINDINGS - 1, "bindings?|count");
    }
    expect_bindings_refused(0, "bindings?|count");
}

Test(bad_call, a_value_bound_twice) {
    bindings[BINDINGS] = bindings[SRC];
    expect_bindings_refused(BINDINGS + 1, "bindings?|count|value");
    bindings[UNUSED] = bindings[SRC];
    expect_bindings_refused(BINDINGS, "bindings?|value");
}

Test(bad_call, a_value_that_is_not_the_plan_s) {
    tp_value twins[MAX_NODES];
    tp_graph *twin = build_graph(s, twins);
    bindings[SRC].value = twins[0];
    expect_bindings_refused(BINDINGS, "value");
    bindings[SRC].value = (tp_value){0};
    expect_bindings_refused(BINDINGS, "value");
    tp_tensor tensor;
    EXPECT_INVALID(tp_plan_describe(t->plan, twins[0], &tensor), "value");
    tp_graph_destroy(twin);
}

Test(bad_call, a_faulty_buffer) {
    for (int i = 0; i < BINDINGS; i++) {
        bindings[i].bytes--;
        expect_bindings_refused(BINDINGS, "bytes");
        bindings[i].data = NULL;
        expect_bindings_refused(BINDINGS, "data");
        bindings[i].data = t->buffers[i].pages + 2;
        expect_bindings_refused(BINDINGS, "data");
        bindings[i].reserved = 1;
        expect_bindings_refused(BINDINGS, "reserved");
    }
}

Test(bad_call, an_output_that_overlaps) {
    enum { ELEMENTS = 48 };
    static float shared[2 * ELEMENTS];
    for (int other = SRC; other <= POOLED; other++) {
        size_t last = bindings[other].bytes / sizeof *shared - 1;
        const size_t starts[][2] = {{0, 0}, {0, last}, {ELEMENTS - 1, 0}};
        for (size_t i = 0; i < COUNT_OF(starts); i++) {
            bindings[other].data = shared + starts[i][0];
            bindings[COPIED].data = shared + starts[i][1];
            expect_bindings_refused(BINDINGS, "data|overlaps?");
        }
    }
}

Test(bad_call, but_inputs_may_overlap_and_buffers_may_touch_in_any_order) {
    static float shared[48 + 42];
    tp_binding reordered[] = {bindings[COPIED], bindings[UNUSED], bindings[POOLED], bindings[SRC]};
    reordered[0].data = shared;
    reordered[1].data = bindings[SRC].data;
    reordered[2].data = shared + 48;
    cr_assert_eq(tp_run(t->plan, reordered, BINDINGS), TP_OK, "%s", tp_last_error());
    cr_expect_arr_eq(shared, bindings[SRC].data, bindings[SRC].bytes);
}

Test(bad_call, a_stream_of_another_device) {
    tp_device *device = create_device(1);
    tp_stream *foreign = NULL;
    cr_assert_eq(tp_stream_create(device, &foreign), TP_OK);
    EXPECT_INVALID(tp_launch(foreign, t->plan, bindings, BINDINGS), "device");
    tp_stream_destroy(foreign);
    tp_device_destroy(device);
    cr_expect_eq(buffer_find_write(&t->buffers[POOLED]).text[0], 0);
}

Test(bad_call, devices) {
    tp_device *device = test_device();
    tp_device_info info;
    EXPECT_INVALID(tp_device_create(&(tp_device_options){.threads = -1}, &device), "threads");
    cr_expect_null(device);
    EXPECT_INVALID(tp_device_create(&(tp_device_options){.reserved[15] = 1}, &device), "reserved");
    EXPECT_INVALID(tp_device_create(NULL, NULL), "device");
    EXPECT_INVALID(tp_device_query(NULL, &info), "device");
    EXPECT_INVALID(tp_device_query(test_device(), NULL), "info");
    tp_device_destroy(NULL);
}

Test(bad_call, plans) {
    tp_value values[MAX_NODES];
    tp_graph *graph = build_graph(s, values);
    tp_plan *plan = t->plan;
    tp_plan_info info;
    tp_tensor tensor;
    char text[8];
    EXPECT_INVALID(tp_compile(NULL, graph, NULL, &plan), "device");
    cr_expect_null(plan);
    EXPECT_INVALID(tp_compile(test_device(), graph, NULL, NULL), "plan");
    EXPECT_INVALID(tp_plan_query(NULL, &info), "plan");
    EXPECT_INVALID(tp_plan_query(t->plan, NULL), "info");
    EXPECT_INVALID(tp_plan_describe(NULL, bindings[SRC].value, &tensor), "plan");
    EXPECT_INVALID(tp_plan_describe(t->plan, bindings[SRC].value, NULL), "tensor");
    EXPECT_INVALID(tp_plan_explain(NULL, TP_EXPLAIN_TEXT, text, sizeof text, NULL), "plan");
    EXPECT_INVALID(tp_plan_explain(t->plan, TP_EXPLAIN_TEXT, NULL, 8, NULL), "text");
    EXPECT_INVALID(tp_plan_explain(t->plan, (tp_explain_format)99, text, sizeof text, NULL),
                   "format");
    EXPECT_INVALID(tp_run(NULL, bindings, BINDINGS), "plan");
    EXPECT_INVALID(tp_run(t->plan, NULL, BINDINGS), "bindings");
    tp_plan_destroy(NULL);
    tp_graph_destroy(graph);
}

Test(bad_call, streams) {
    tp_stream *created = stream;
    EXPECT_INVALID(tp_stream_create(NULL, &created), "device");
    cr_expect_null(created);
    EXPECT_INVALID(tp_stream_create(test_device(), NULL), "stream");
    EXPECT_INVALID(tp_launch(NULL, t->plan, bindings, BINDINGS), "stream");
    EXPECT_INVALID(tp_launch(stream, NULL, bindings, BINDINGS), "plan");
    EXPECT_INVALID(tp_launch(stream, t->plan, NULL, BINDINGS), "bindings");
    EXPECT_INVALID(tp_stream_wait(NULL), "stream");
    tp_stream_destroy(NULL);
}
