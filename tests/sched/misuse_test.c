/* Each bad argument to the runtime gives a status, and a message that names it. */
#include "tests/sched/runtime.h"

static tp_device *device;
static tp_stream *stream;
static tp_event *event;
static tally counts;

static void set_up(void) {
    device = create_device(2);
    stream = stream_of(device);
    event = event_of(device);
}

static void tear_down(void) {
    tp_event_destroy(event);
    tp_stream_destroy(stream);
    tp_device_destroy(device);
}

TestSuite(misuse, .init = set_up, .fini = tear_down, .timeout = 50);

static void refuse_options(tp_device_options options, const char *field) {
    tp_device *made = device;
    EXPECT_INVALID(tp_device_create(&options, &made), field);
    cr_expect_null(made);
}

Test(misuse, of_a_device) {
    refuse_options((tp_device_options){.threads = -1}, "threads");
    refuse_options((tp_device_options){.threads = INT32_MAX}, "threads");
    refuse_options((tp_device_options){.spin_us = -2}, "spin_us");
    refuse_options((tp_device_options){.spin_us = INT32_MAX}, "spin_us");
    refuse_options((tp_device_options){.executor.context = &counts}, "parallel_for");
    refuse_options((tp_device_options){.executor = host_pool(SERIAL_POOL), .pin_workers = true},
                   "pin_workers");
    refuse_options((tp_device_options){.reserved[15] = 1}, "reserved");
    tp_worker_info info = {.tiles = 77};
    EXPECT_INVALID(tp_device_query_worker(NULL, 0, &info), "device");
    EXPECT_INVALID(tp_device_query_worker(device, 0, NULL), "info");
    EXPECT_INVALID(tp_device_query_worker(device, -1, &info), "worker");
    EXPECT_INVALID(tp_device_query_worker(device, 3, &info), "worker");
    cr_expect_eq(info.tiles, 77);
}

Test(misuse, of_events_and_callbacks) {
    tp_event *made = event;
    bool reached = false;
    double seconds = 0;
    EXPECT_INVALID(tp_event_create(NULL, &made), "device");
    cr_expect_null(made);
    EXPECT_INVALID(tp_event_create(device, NULL), "event");
    EXPECT_INVALID(tp_event_record(NULL, stream), "event");
    EXPECT_INVALID(tp_event_record(event, NULL), "stream");
    EXPECT_INVALID(tp_stream_wait_event(NULL, event), "stream");
    EXPECT_INVALID(tp_stream_wait_event(stream, NULL), "event");
    EXPECT_INVALID(tp_event_wait(NULL), "event");
    EXPECT_INVALID(tp_event_query(NULL, &reached), "event");
    EXPECT_INVALID(tp_event_query(event, NULL), "reached");
    OK(tp_event_record(event, stream));
    EXPECT_INVALID(tp_event_elapsed(NULL, event, &seconds), "from");
    EXPECT_INVALID(tp_event_elapsed(event, NULL, &seconds), "to");
    EXPECT_INVALID(tp_event_elapsed(event, event, NULL), "seconds");
    EXPECT_INVALID(tp_launch_callback(NULL, count_call, NULL), "stream");
    EXPECT_INVALID(tp_launch_callback(stream, NULL, NULL), "callback");
    tp_event_destroy(NULL);

    tp_event *foreign = event_of(test_device());
    EXPECT_INVALID(tp_event_record(foreign, stream), "another device");
    EXPECT_INVALID(tp_stream_wait_event(stream, foreign), "another device");
    tp_event_destroy(foreign);
    OK(tp_stream_wait(stream));
}

static void refuse_kernel(tp_kernel kernel, tp_status status, const char *field) {
    kernel.run_tile = counting_kernel(&counts, 1).run_tile;
    kernel.context = &counts;
    EXPECT_STATUS(tp_run_kernel(device, &kernel), status, field);
    EXPECT_STATUS(tp_launch_kernel(stream, &kernel), status, field);
}

Test(misuse, of_a_kernel) {
    static const struct {
        tp_kernel kernel;
        const char *field;
    } bad[] = {{{.rank = 0}, "rank"},
               {{.rank = 4, .dims = {1, 1, 1}}, "rank"},
               {{.rank = 2, .dims = {0, -1}}, "dims"},
               {{.rank = 1, .dims = {1, 1}}, "dims"},
               {{.rank = 1, .dims = {INT64_C(1) << 31}}, "dims"},
               {{.rank = 3, .dims = {INT64_C(1) << 32, INT64_C(1) << 32, 1}}, "dims"},
               {{.rank = 1, .dims = {1}, .max_threads = -1}, "max_threads"},
               {{.rank = 1, .dims = {1}, .name = "caf\xe9"}, "name"},
               {{.rank = 1, .dims = {1}, .reserved[7] = 1}, "reserved"}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        refuse_kernel(bad[i].kernel, TP_INVALID_ARGUMENT, bad[i].field);
    refuse_kernel((tp_kernel){.rank = 1, .dims = {1}, .scratch_bytes = SIZE_MAX}, TP_OUT_OF_MEMORY,
                  "scratch");
    const tp_kernel good = counting_kernel(&counts, 1);
    EXPECT_INVALID(tp_run_kernel(NULL, &good), "device");
    EXPECT_INVALID(tp_launch_kernel(NULL, &good), "stream");
    EXPECT_INVALID(tp_run_kernel(device, NULL), "kernel");
    EXPECT_INVALID(tp_launch_kernel(stream, NULL), "kernel");
    EXPECT_INVALID(tp_run_kernel(device, &(tp_kernel){.rank = 1}), "run_tile");
    OK(tp_launch_kernel(stream, &good));
    OK(tp_stream_wait(stream));
    cr_assert(each_ran(&counts, 1, 1));
}

Test(misuse, of_a_trace) {
    tp_trace *trace = NULL;
    char text[] = "kept";
    EXPECT_STATUS(tp_trace_start(device, SIZE_MAX, &trace), TP_OUT_OF_MEMORY, "max_spans");
    OK(tp_trace_start(device, 1, &trace));
    tp_trace *second = trace;
    EXPECT_INVALID(tp_trace_start(device, 1, &second), "traced already");
    cr_expect_null(second);
    EXPECT_INVALID(tp_trace_start(NULL, 1, &second), "device");
    EXPECT_INVALID(tp_trace_start(device, 1, NULL), "trace");
    EXPECT_INVALID(tp_trace_json(trace, text, sizeof text, NULL), "stopped");
    EXPECT_INVALID(tp_trace_stop(NULL), "trace");
    OK(tp_trace_stop(trace));
    EXPECT_INVALID(tp_trace_json(NULL, text, sizeof text, NULL), "trace");
    EXPECT_INVALID(tp_trace_json(trace, NULL, 1, NULL), "text");
    cr_expect_str_eq(text, "kept");
    tp_trace_destroy(trace);
    tp_trace_destroy(NULL);
}
