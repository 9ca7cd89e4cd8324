/* A custom op between two pools: its stage, what is said of it, and where its failure goes. */
#include <criterion/criterion.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/sched/host_pools.h"
#include "tests/support/explanation.h"
#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

enum { IMAGES = 8, CHANNELS = 16, SIDE = 64, THREADS = 4, FAILURE = 42 };

static float x[IMAGES * CHANNELS * SIDE * SIDE], y[COUNT_OF(x) / 16];
static tp_binding bindings[2];

/* Fills the box with the float that the context points to. */
static int fill(void *context, const tp_custom_call *call) {
    const tp_view *box = call->result;
    for (int64_t n = box->begin[0]; n < box->end[0]; n++)
        for (int64_t c = box->begin[1]; c < box->end[1]; c++)
            for (int64_t h = box->begin[2]; h < box->end[2]; h++)
                for (int64_t w = box->begin[3]; w < box->end[3]; w++)
                    *(float *)tp_view_at(box, (int64_t[]){n, c, h, w}) = *(const float *)context;
    return 0;
}

static float seven = 7;

static tp_plan *compile(tp_device *device, tp_custom_op op, tp_layout layout) {
    tp_graph *graph = create_graph();
    const tp_pooling halve = {.kernel = {2, 2}, .stride = {2, 2}};
    const tp_value in =
        tp_input(graph, &(tp_tensor){TP_F32, layout, 4, .dims = {IMAGES, CHANNELS, SIDE, SIDE}});
    const tp_value own =
        tp_custom(graph, &op, &(tp_operand){.value = tp_pool(graph, in, &halve)}, 1);
    bindings[0] = (tp_binding){in, x, .bytes = sizeof x};
    bindings[1] =
        (tp_binding){tp_output(graph, tp_pool(graph, own, &halve), NULL), y, .bytes = sizeof y};
    tp_plan *plan = NULL;
    REQUIRE_OK(tp_compile(device, graph, NULL, &plan));
    tp_graph_destroy(graph);
    return plan;
}

static void expect_sevens(const tp_plan *plan) {
    memset(y, 0, sizeof y);
    REQUIRE_OK(tp_run(plan, bindings, 2));
    for (size_t i = 0; i < COUNT_OF(y); i++) REQUIRE(y[i] == 7, "y[%zu] is %g", i, y[i]);
}

Test(custom, shares_one_stage_with_its_pools_and_conversions) {
    for (tp_layout given = TP_NCSP; given <= TP_BLOCKED16; given++) {
        for (tp_layout own = TP_NCSP; own <= TP_BLOCKED16; own++) {
            const tp_custom_op op = {.run = fill, .context = &seven, .layouts = {own}};
            tp_plan *plan = compile(test_device(), op, given);
            tp_plan_info info;
            REQUIRE_OK(tp_plan_query(plan, &info));
            cr_expect(info.stages == 1 && info.arena_bytes == 0, "%d to %d", given, own);
            cr_expect(given == own || info.conversions >= 2, "%d to %d", given, own);
            expect_sevens(plan);
            tp_plan_destroy(plan);
        }
    }
}

Test(custom, takes_the_layout_that_needs_no_conversion) {
    const tp_custom_op op = {.run = fill, .context = &seven, .layouts = {TP_NCSP, TP_NSPC}};
    for (tp_layout given = TP_NCSP; given <= TP_NSPC; given++) {
        tp_plan *plan = compile(test_device(), op, given);
        tp_plan_info info;
        REQUIRE_OK(tp_plan_query(plan, &info));
        cr_expect_eq(info.conversions, 0);
        tp_plan_destroy(plan);
    }
}

Test(custom, keeps_copies_of_its_name_and_context) {
    float *number = malloc(sizeof *number);
    char name[] = "sevens";
    *number = 7;
    tp_plan *plan = compile(
        test_device(),
        (tp_custom_op){name, fill, .context = number, .context_bytes = sizeof *number}, TP_NCSP);
    *number = 0, name[0] = 0;
    free(number);
    expect_sevens(plan);
    char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
    cr_expect(strstr(text, "sevens of %1\n      kernel: the caller's own\n"), "%s", text);
    free(text);
    tp_plan_destroy(plan);
}

Test(custom, shows_as_text_in_explanations_and_traces) {
    const tp_custom_op op = {"a\"%s\n&", fill, .context = &seven, .layouts = {TP_BLOCKED8}};
    tp_plan *plan = compile(test_device(), op, TP_NCSP);
    char *text = explanation_of(plan, TP_EXPLAIN_TEXT),
         *picture = explanation_of(plan, TP_EXPLAIN_GRAPHVIZ);
    cr_expect(strstr(text, "a\"%s\\x0a& of %"), "%s", text);
    cr_expect(strstr(picture, "label=\"a\\\"%s\\\\x0a&amp; of %"), "%s", picture);
    free(text), free(picture);
    tp_plan_destroy(plan);

    static char json[1 << 16];
    tp_trace *trace = NULL;
    plan = compile(test_device(), (tp_custom_op){"\"mine\"", fill, .context = &seven}, TP_NCSP);
    REQUIRE_OK(tp_trace_start(test_device(), 0, &trace));
    expect_sevens(plan);
    REQUIRE_OK(tp_trace_stop(trace));
    REQUIRE_OK(tp_trace_json(trace, json, sizeof json, NULL));
    cr_expect(strstr(json, "max pool, \\u0022mine\\u0022, max pool"), "%s", json);
    tp_trace_destroy(trace);
    tp_plan_destroy(plan);
}

static int fail_on_image_five(void *is_failing, const tp_custom_call *call) {
    const tp_view *box = call->result;
    return *(bool *)is_failing && box->begin[0] <= 5 && box->end[0] > 5 ? FAILURE
                                                                        : fill(&seven, call);
}

static void expect_failure(tp_status status) {
    cr_expect_eq(status, TP_KERNEL_FAILED);
    cr_expect(strstr(tp_last_error(), "node 2: fussy returned 42 for the box ["), "%s",
              tp_last_error());
}

static void check_failures(const tp_device_options *options) {
    tp_device *device = NULL;
    tp_stream *stream = NULL;
    bool is_failing = true;
    REQUIRE_OK(tp_device_create(options, &device));
    REQUIRE_OK(tp_stream_create(device, &stream));
    tp_plan *plan = compile(
        device, (tp_custom_op){"fussy", fail_on_image_five, .context = &is_failing}, TP_NCSP);
    for (int repeat = 0; repeat < 5; repeat++) {
        expect_failure(tp_run(plan, bindings, 2));
        EXPECT_INVALID(tp_run(plan, bindings, 1), "bound|binding");
        REQUIRE_OK(tp_launch(stream, plan, bindings, 2));
        expect_failure(tp_stream_wait(stream));
    }
    is_failing = false;
    expect_sevens(plan);
    REQUIRE_OK(tp_launch(stream, plan, bindings, 2));
    REQUIRE_OK(tp_stream_wait(stream));
    tp_stream_destroy(stream);
    tp_plan_destroy(plan);
    tp_device_destroy(device);
}

Test(custom, a_failure_reaches_the_caller_and_spoils_no_later_run) {
    check_failures(&(tp_device_options){.threads = 1});
    check_failures(&(tp_device_options){.threads = THREADS});
    check_failures(&(tp_device_options){.threads = THREADS, .executor = host_pool(SERIAL_POOL)});
}

typedef struct {
    atomic_int boxes;
    int limit;
} counter;

static int count_box(void *context, const tp_custom_call *call) {
    ((counter *)context)->boxes++;
    return fill(&seven, call);
}

static bool is_at_limit(void *context) {
    const counter *self = context;
    return self->boxes >= self->limit;
}

/* Each other thread may have been let through to one more tile. */
static void check_cancelling(const tp_device_options *options) {
    tp_device *device = NULL;
    REQUIRE_OK(tp_device_create(options, &device));
    counter count = {.limit = INT_MAX};
    const tp_custom_op op = {.run = count_box, .context = &count, .cycles_per_element = 1000};
    tp_plan *plan = compile(device, op, TP_NCSP);
    REQUIRE_OK(tp_run_cancellable(plan, bindings, 2, is_at_limit, &count));
    cr_assert_gt(count.boxes, options->threads);
    for (count.limit = 0; count.limit < 2; count.limit++) {
        count.boxes = 0;
        cr_expect_eq(tp_run_cancellable(plan, bindings, 2, is_at_limit, &count), TP_CANCELLED);
        cr_expect(strstr(tp_last_error(), "cancelled"), "%s", tp_last_error());
        cr_expect(count.boxes >= count.limit && count.boxes <= count.limit * options->threads);
    }
    REQUIRE_OK(tp_run_cancellable(plan, bindings, 2, NULL, NULL));
    expect_sevens(plan);
    tp_plan_destroy(plan);
    tp_device_destroy(device);
}

Test(custom, a_cancelled_run_starts_no_more_boxes_and_spoils_no_later_run) {
    check_cancelling(&(tp_device_options){.threads = 1});
    check_cancelling(&(tp_device_options){.threads = THREADS});
    check_cancelling(&(tp_device_options){.threads = THREADS, .executor = host_pool(SERIAL_POOL)});
}

Test(custom, a_name_puts_no_control_character_in_a_message) {
    const tp_custom_op op = {"a\n\033b", fail_on_image_five, .context = &(bool){true}};
    tp_plan *plan = compile(test_device(), op, TP_NCSP);
    cr_expect_eq(tp_run(plan, bindings, 2), TP_KERNEL_FAILED);
    cr_expect(strstr(tp_last_error(), "a\\x0a\\x1bb returned"), "%s", tp_last_error());
    tp_plan_destroy(plan);
}

static int claim_worker(void *context, const tp_custom_call *call) {
    atomic_bool *is_busy = context;
    if (call->worker < 0 || call->worker > THREADS || atomic_exchange(&is_busy[call->worker], true))
        return FAILURE;
    fill(&seven, call);
    is_busy[call->worker] = false;
    return 0;
}

Test(custom, calls_that_overlap_have_workers_of_their_own) {
    static atomic_bool is_busy[THREADS + 1];
    tp_device *device = create_device(THREADS);
    tp_plan *plan =
        compile(device, (tp_custom_op){.run = claim_worker, .context = is_busy}, TP_NCSP);
    for (int repeat = 0; repeat < 20; repeat++) expect_sevens(plan);
    tp_plan_destroy(plan);
    tp_device_destroy(device);
}

typedef struct {
    tp_plan *plan;
    tp_value ports[2];
    tp_stream *stream;
} inner_work;

/* It takes its seven from a run of another plan. */
static int run_inner(void *context, const tp_custom_call *call) {
    const inner_work *work = context;
    float pair[] = {7, 3}, most = 0;
    const tp_binding own[] = {{work->ports[0], pair, .bytes = sizeof pair},
                              {work->ports[1], &most, .bytes = sizeof most}};
    if (tp_run(work->plan, own, 2) != TP_OK || tp_stream_wait(work->stream) == TP_OK)
        return FAILURE;
    return fill(&most, call);
}

Test(custom, may_run_work_but_not_wait_for_a_stream) {
    for (int threads = 1; threads <= THREADS; threads += THREADS - 1) {
        tp_device *device = create_device(threads);
        tp_graph *graph = create_graph();
        inner_work work = {.ports = {tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, 2}})}};
        work.ports[1] =
            tp_output(graph, tp_pool(graph, work.ports[0], &(tp_pooling){.kernel = {2}}), NULL);
        REQUIRE_OK(tp_compile(device, graph, NULL, &work.plan));
        REQUIRE_OK(tp_stream_create(device, &work.stream));
        tp_plan *plan =
            compile(device, (tp_custom_op){.run = run_inner, .context = &work}, TP_NCSP);
        expect_sevens(plan);
        tp_plan_destroy(plan), tp_plan_destroy(work.plan);
        tp_stream_destroy(work.stream);
        tp_graph_destroy(graph);
        tp_device_destroy(device);
    }
}

Test(custom, a_view_gives_no_address_outside_its_box) {
    float data[64];
    const tp_view view = {data,
                          TP_F32,
                          TP_BLOCKED8,
                          3,
                          8,
                          .begin = {1, 8, 4},
                          .end = {2, 19, 8},
                          .strides = {64, 32, 8}};
    cr_expect_eq(tp_view_at(&view, (int64_t[]){1, 18, 5}), &data[32 + 8 + 2]);
    cr_expect_null(tp_view_at(&view, (int64_t[]){1, 19, 5}));
    cr_expect_null(tp_view_at(&view, (int64_t[]){1, 8, 3}));
    cr_expect_null(tp_view_at(&view, NULL));
    cr_expect_null(tp_view_at(NULL, (int64_t[]){1, 8, 4}));
}
