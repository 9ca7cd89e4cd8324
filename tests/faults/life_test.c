/* One of everything is made, used and destroyed, while each request for a resource fails in turn. A
 * step that fails is either tried again, and must then work, or given up, and all is destroyed. */
#include <criterion/criterion.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/faults/fault.h"
#include "tests/support/random.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"
#include "tilepool.h"

enum { CHANNELS = 16, WIDTH = 512, ELEMENTS = CHANNELS * WIDTH, LAUNCHES = 70, TILES = 8 };

/* This is more than the plans need, so the workers' scratch must grow. */
enum { SCRATCH_BYTES = 64 << 10 };

typedef struct {
    bool retries;
    tp_device *device;
    tp_graph *forward, *backward;
    tp_plan *plans[2];
    tp_stream *streams[2];
    tp_event *event;
    tp_trace *trace;
    tp_buffer *buffers[4]; /* x, y, what is saved, and the gradient */
    tp_value x, y, gradient;
    tp_saved_value saved;
    int launched;
    atomic_int tiles, calls, is_open;
} life;

static tp_status make_device(life *l) {
    return tp_device_create(&(tp_device_options){.threads = 4, .pin_workers = l->retries},
                            &l->device);
}

static tp_status start_trace(life *l) { return tp_trace_start(l->device, 1000, &l->trace); }

/* A graph keeps its failure, so another try starts afresh. y = 2 * max of two, plus 1. */
static tp_status build(life *l) {
    tp_graph_destroy(l->forward), tp_graph_destroy(l->backward);
    l->backward = NULL;
    tp_status status = tp_graph_create(&l->forward);
    if (!status) status = tp_graph_create(&l->backward);
    if (status) return status;
    tp_graph *g = l->forward;
    l->x = tp_name(g, tp_input(g, &(tp_tensor){.rank = 3, .dims = {1, CHANNELS, WIDTH}}), "x");
    tp_value value = tp_pool(g, l->x, &(tp_pooling){.kernel = {2}, .stride = {2}});
    value = tp_eltwise(g, value, TP_LINEAR, 2, 1);
    l->y = tp_output(g, value, NULL);
    const tp_gradient_request request = {.outputs = &value,
                                         .output_count = 1,
                                         .inputs = &l->x,
                                         .input_count = 1,
                                         .backward = l->backward,
                                         .saving = l->retries ? TP_SAVE_BY_COST : TP_SAVE_ALL};
    status = tp_gradients(g, &request, &l->gradient);
    if (status) return status;
    l->gradient = tp_output(l->backward, l->gradient, NULL);
    size_t count = 0;
    status = tp_saved_values(l->backward, &l->saved, 1, &count);
    cr_assert(status || (count == 1 && l->saved.is_new_output));
    return status;
}

static tp_status compile(life *l) {
    const tp_compile_options fused = {.tile_bytes = 2500};
    const tp_compile_options options = {.no_fusion = true, .tile_bytes = fused.tile_bytes};
    const tp_status status =
        l->plans[0] ? TP_OK : tp_compile(l->device, l->forward, &options, &l->plans[0]);
    return status ? status : tp_compile(l->device, l->backward, &fused, &l->plans[1]);
}

static tp_status make_buffers(life *l) {
    const size_t bytes = ELEMENTS * sizeof(float);
    const tp_buffer_options options[] = {
        {.placement = TP_PLACE_WITH_TILES, .plan = l->plans[0], .value = l->x},
        {.bytes = bytes, .placement = TP_PLACE_INTERLEAVED},
        {.bytes = bytes, .placement = TP_PLACE_ON_NUMA_NODE},
        {.bytes = 3 << 20}};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const tp_status status =
            l->buffers[i] ? TP_OK : tp_buffer_create(l->device, &options[i], &l->buffers[i]);
        if (status) return status;
    }
    float *x = tp_buffer_data(l->buffers[0]);
    for (int i = 0; i < ELEMENTS; i++) x[i] = (float)i;
    return TP_OK;
}

static tp_binding bound(const life *l, tp_value value, int buffer) {
    return (tp_binding){value, tp_buffer_data(l->buffers[buffer]),
                        .bytes = ELEMENTS * sizeof(float)};
}

static tp_status forward(life *l, tp_stream *stream) {
    const tp_binding all[] = {bound(l, l->x, 0), bound(l, l->y, 1), bound(l, l->saved.forward, 2)};
    return stream ? tp_launch(stream, l->plans[0], all, 3) : tp_run(l->plans[0], all, 3);
}

/* Also zeroes it again. */
static void expect_result(const life *l, bool is_written) {
    float *y = tp_buffer_data(l->buffers[1]);
    bool right = true;
    for (int i = 0; i < ELEMENTS / 2; i++) right &= y[i] == (float)(is_written ? 4 * i + 3 : 0);
    cr_assert(right);
    memset(y, 0, ELEMENTS / 2 * sizeof *y);
}

static tp_status run(life *l) {
    const tp_status status = forward(l, NULL);
    expect_result(l, status == TP_OK);
    return status;
}

static tp_status make_streams(life *l) {
    tp_status status = l->streams[0] ? TP_OK : tp_stream_create(l->device, &l->streams[0]);
    if (!status && !l->streams[1]) status = tp_stream_create(l->device, &l->streams[1]);
    return status ? status : tp_event_create(l->device, &l->event);
}

static void wait_until_open(void *context, tp_status status) {
    life *l = context;
    while (!l->is_open) sched_yield();
    l->calls += status == TP_OK;
}

static tp_status hold_stream(life *l) {
    return tp_launch_callback(l->streams[0], wait_until_open, l);
}

/* So many that the queue grows. */
static tp_status launch(life *l) {
    for (; l->launched < LAUNCHES; l->launched++) {
        const tp_status status =
            l->launched % 16 ? tp_event_record(l->event, l->streams[0]) : forward(l, l->streams[0]);
        if (status) return status;
    }
    return TP_OK;
}

static tp_status follow(life *l) { return tp_stream_wait_event(l->streams[1], l->event); }

static tp_status launch_backward(life *l) {
    const tp_binding all[] = {bound(l, l->saved.backward, 2), bound(l, l->gradient, 3)};
    return tp_launch(l->streams[1], l->plans[1], all, 2);
}

static int count_tile(void *context, const tp_tile *tile) {
    memset(tile->scratch, 1, SCRATCH_BYTES);
    ((life *)context)->tiles++;
    return 0;
}

static tp_status launch_kernel(life *l) {
    for (int i = 0; i < 2; i++) {
        tp_plan_info info = {0};
        REQUIRE_OK(tp_plan_query(l->plans[i], &info));
        cr_assert_lt(info.scratch_bytes, SCRATCH_BYTES / 2, "%zu", info.scratch_bytes);
    }
    return tp_launch_kernel(
        l->streams[1], &(tp_kernel){count_tile, l, 1, {TILES}, .scratch_bytes = SCRATCH_BYTES});
}

/* What was accepted must end well, whatever is refused later. */
static tp_status finish(life *l) {
    l->is_open = true;
    REQUIRE_OK(tp_stream_wait(l->streams[1]));
    REQUIRE_OK(tp_event_wait(l->event));
    expect_result(l, true);
    const float *gradient = tp_buffer_data(l->buffers[3]);
    bool right = true;
    for (int i = 0; i < ELEMENTS; i++) right &= gradient[i] == (float)(i % 2 * 2);
    cr_assert(right && l->tiles == TILES && l->calls == 1);
    REQUIRE_OK(tp_trace_stop(l->trace));
    REQUIRE_OK(tp_trace_json(l->trace, NULL, 0, NULL));
    REQUIRE_OK(tp_plan_explain(l->plans[0], TP_EXPLAIN_GRAPHVIZ, NULL, 0, NULL));
    return TP_OK;
}

static void destroy(life *l) {
    l->is_open = true;
    tp_device_destroy(l->device);
    tp_graph_destroy(l->forward), tp_graph_destroy(l->backward);
    tp_event_destroy(l->event);
    tp_trace_destroy(l->trace);
    for (int i = 0; i < 4; i++) tp_buffer_destroy(l->buffers[i]);
    for (int i = 0; i < 2; i++) tp_plan_destroy(l->plans[i]), tp_stream_destroy(l->streams[i]);
}

static int failed_steps;

static void live(void *retries) {
    static tp_status (*const steps[])(life *) = {
        make_device, start_trace, build,  compile,         make_buffers,  run,   make_streams,
        hold_stream, launch,      follow, launch_backward, launch_kernel, finish};
    life l = {.retries = *(bool *)retries};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        const tp_status status = steps[i](&l);
        if (status == TP_OK) continue;
        const char *message = tp_last_error();
        cr_assert(fault_has_struck() && status == TP_OUT_OF_MEMORY &&
                      (strstr(message, "out of memory") || strstr(message, "thread")),
                  "step %zu: status %d: %s", i, status, message);
        failed_steps++;
        if (!l.retries) break;
        mend_fault();
        REQUIRE_OK(steps[i](&l));
    }
    destroy(&l);
}

/* With several nodes, scratch is mapped and placed, and tiles look for their pages. */
static void sweep(fault_kind kind, int least_requests, bool may_fail) {
    /* Under a sanitizer, the four sweeps share the many requests for heap between them. */
    const int step = kind == FAULT_HEAP && scaled(100) < 100 ? 4 : 1;
    for (int nodes = 1; nodes <= 2; nodes++) {
        if (nodes == 2) {
            setenv("HWLOC_SYNTHETIC", "node:2 core:1 pu:1", 1);
            setenv("HWLOC_THISSYSTEM", "1", 1);
        }
        for (int retries = 0; retries < 2; retries++) {
            const int first = step == 1 ? 1 : 2 * nodes + retries - 1;
            cr_expect_geq(for_some_faults(kind, live, &(bool){retries}, first, step),
                          least_requests);
        }
    }
    cr_expect_eq(failed_steps > 0, may_fail);
}

TestSuite(life, .init = use_faulty_heap, .timeout = 250);

Test(life, without_heap_memory) { sweep(FAULT_HEAP, 80, true); }
Test(life, without_pages) { sweep(FAULT_MAPPING, 4, true); }
Test(life, without_threads) { sweep(FAULT_THREAD, 4, true); }
Test(life, without_affinity) { sweep(FAULT_AFFINITY, 5, false); }
Test(life, without_placement) { sweep(FAULT_PLACEMENT, 4, false); }
