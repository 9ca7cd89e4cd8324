#include "tests/sched/runtime.h"

#include <stdlib.h>

tp_device *device_with(tp_device_options options) {
    tp_device *device = NULL;
    OK(tp_device_create(&options, &device));
    return device;
}

tp_device *device_on(int pool, int threads) {
    return device_with((tp_device_options){.threads = threads, .executor = host_pool(pool)});
}

tp_stream *stream_of(tp_device *device) {
    tp_stream *stream = NULL;
    OK(tp_stream_create(device, &stream));
    return stream;
}

tp_event *event_of(tp_device *device) {
    tp_event *event = NULL;
    OK(tp_event_create(device, &event));
    return event;
}

void destroy_streams(tp_stream **streams, int count) {
    for (int i = 0; i < count; i++) tp_stream_destroy(streams[i]);
}

bool is_reached(const tp_event *event) {
    bool reached = false;
    OK(tp_event_query(event, &reached));
    return reached;
}

tp_worker_info worker_of(const tp_device *device, int worker) {
    tp_worker_info info;
    OK(tp_device_query_worker(device, worker, &info));
    return info;
}

tp_worker_info all_workers(const tp_device *device) {
    tp_device_info about;
    OK(tp_device_query(device, &about));
    tp_worker_info sum = {0};
    for (int worker = 0; worker <= about.threads; worker++) {
        const tp_worker_info info = worker_of(device, worker);
        sum.is_running |= info.is_running;
        sum.tiles += info.tiles;
        sum.local_steals += info.local_steals;
        sum.remote_steals += info.remote_steals;
        sum.sleeps += info.sleeps;
    }
    return sum;
}

char *json_of(tp_trace *trace) {
    size_t length = 0;
    OK(tp_trace_stop(trace));
    OK(tp_trace_json(trace, NULL, 0, &length));
    char *text = malloc(length + 1);
    OK(tp_trace_json(trace, text, length + 1, NULL));
    cr_assert_eq(strlen(text), length);
    return text;
}

int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

void wait_at_gate(void *context, tp_status status) {
    (void)status;
    gate *at = context;
    at->entered++;
    if (!await_count(&at->open, 1)) abort();
}

void hold(tp_stream *stream, gate *at) {
    OK(tp_launch_callback(stream, wait_at_gate, at));
    cr_assert(await_count(&at->entered, 1));
}

void count_call(void *context, tp_status status) {
    (void)status;
    ++*(atomic_int *)context;
}

tp_kernel kernel_of(int (*run_tile)(void *, const tp_tile *), void *context, int64_t tiles) {
    return (tp_kernel){.run_tile = run_tile, .context = context, .rank = 1, .dims = {tiles}};
}

static int count(void *context, const tp_tile *tile) {
    count_tile(NULL, context, tile->index[0], NULL);
    return 0;
}

tp_kernel counting_kernel(tally *counts, int64_t tiles) { return kernel_of(count, counts, tiles); }

static int meet(void *context, const tp_tile *tile) {
    meet_tile(NULL, context, tile->index[0], NULL);
    return 0;
}

tp_kernel meeting_kernel(meeting *state, int64_t tiles) { return kernel_of(meet, state, tiles); }

void launch_counting(tp_stream *stream, tally *counts, int64_t tiles) {
    const tp_kernel kernel = counting_kernel(counts, tiles);
    OK(tp_launch_kernel(stream, &kernel));
}

static int fail_at_five(void *context, const tp_tile *tile) {
    (void)context;
    return tile->index[0] == 5 ? 42 : 0;
}

tp_kernel failing_kernel(void) {
    tp_kernel kernel = kernel_of(fail_at_five, NULL, 8);
    kernel.name = "brittle";
    return kernel;
}

void launch_failing(tp_stream *stream) {
    const tp_kernel kernel = failing_kernel();
    OK(tp_launch_kernel(stream, &kernel));
}

bool is_that_failure(tp_status status) {
    return status == TP_KERNEL_FAILED &&
           strcmp(tp_last_error(), "tile (5) of the kernel brittle returned 42") == 0;
}

adder *new_adder(tp_device *device) {
    adder *sum = calloc(1, sizeof *sum);
    tp_graph *graph = create_graph();
    tp_value in = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {4, 8, ADDER_ELEMENTS / 32}});
    tp_value half = tp_eltwise(graph, in, TP_LINEAR, 1, 1);
    tp_value out = tp_output(graph, tp_eltwise(graph, half, TP_LINEAR, 1, 1), NULL);
    OK(tp_compile(device, graph, &(tp_compile_options){.no_fusion = true, .tile_bytes = 4096},
                  &sum->plan));
    tp_graph_destroy(graph);
    tp_plan_info info;
    OK(tp_plan_query(sum->plan, &info));
    cr_assert(info.stages >= 2 && info.tiles >= 8 && info.arena_bytes > 0);
    sum->bindings[0] = (tp_binding){.value = in, .data = sum->in, .bytes = ADDER_BYTES};
    sum->bindings[1] = (tp_binding){.value = out, .data = sum->out, .bytes = ADDER_BYTES};
    return sum;
}

void free_adder(adder *sum) {
    tp_plan_destroy(sum->plan);
    free(sum);
}

tp_status launch_adder(tp_stream *stream, const adder *sum) {
    return tp_launch(stream, sum->plan, sum->bindings, 2);
}

void fill(float *elements, float value) {
    for (int i = 0; i < ADDER_ELEMENTS; i++) elements[i] = value;
}

bool all_equal(const float *elements, float value) {
    for (int i = 0; i < ADDER_ELEMENTS; i++) {
        if (elements[i] != value) return false;
    }
    return true;
}
