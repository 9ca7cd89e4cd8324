/* Counts and refuses the scheduler's allocations and threads, through the linker's --wrap. */
#include <errno.h>
#include <limits.h>
#include <string.h>

#include "tests/sched/runtime.h"

TestSuite(resources, .timeout = 50);

static atomic_int allocations;
static atomic_int refused_allocation = -1;
static atomic_int threads_left = INT_MAX;

static bool may_allocate(void) { return allocations++ != refused_allocation; }

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *block, size_t count, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument);

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_reallocarray(void *block, size_t count, size_t size) {
    return may_allocate() ? __real_reallocarray(block, count, size) : NULL;
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    return may_allocate() ? __real_posix_memalign(block, alignment, size) : ENOMEM;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *argument) {
    return threads_left-- > 0 ? __real_pthread_create(thread, attributes, start, argument) : EAGAIN;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

enum { SCRATCH_BYTES = 100000 };

static tp_status filling_tile(const void *data, void *context, int64_t tile,
                              const tpi_tile_env *env) {
    memset(env->scratch, 1, SCRATCH_BYTES);
    meet_tile(data, context, tile, env);
    return TP_OK;
}

Test(resources, nothing_is_allocated_once_warm_even_by_workers_that_missed_the_first_job) {
    tpi_scheduler *scheduler = new_scheduler(8);
    tp_stream *stream = new_stream(scheduler);
    meeting state = {.expected = 1};
    tpi_grid grid = grid_of(filling_tile, 1);
    tpi_job job = {&grid, 1, &state, .scratch_bytes = SCRATCH_BYTES};
    cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
    int warm = allocations;
    cr_assert_gt(warm, 0);

    grid.tiles = 8;
    state.expected += 8;
    cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
    state.expected += 8;
    for (int launch = 1; launch <= 200; launch++) {
        cr_assert_eq(tpi_stream_enqueue(stream, &job, NULL), TP_OK);
        if (launch % 50 == 0) cr_assert_eq(tp_stream_wait(stream), TP_OK);
    }
    cr_assert(allocations == warm && state.missed == 0);
    tp_stream_destroy(stream);
    tpi_scheduler_release(scheduler);
}

static void use_the_runtime(tp_device *device, tp_stream *streams[2], tp_event *event, adder *sum) {
    tally counts = {0};
    atomic_int calls = 0;
    tp_kernel kernel = counting_kernel(&counts, 16);
    kernel.scratch_bytes = SCRATCH_BYTES;
    OK(tp_run_kernel(device, &kernel));
    OK(tp_launch_kernel(streams[0], &kernel));
    OK(tp_event_record(event, streams[0]));
    OK(tp_stream_wait_event(streams[1], event));
    OK(launch_adder(streams[1], sum));
    OK(tp_launch_callback(streams[1], count_call, &calls));
    OK(tp_event_wait(event));
    OK(tp_stream_wait(streams[1]));
    cr_assert(each_ran(&counts, 16, 2) && calls == 1);
}

Test(resources, warm_kernels_events_callbacks_and_traces_allocate_nothing) {
    for (int pool = NO_POOL; pool <= SERIAL_POOL; pool++) {
        tp_device *device = device_on(pool, 3);
        tp_stream *streams[] = {stream_of(device), stream_of(device)};
        tp_event *event = event_of(device);
        adder *sum = new_adder(device);
        tp_trace *trace = NULL;
        OK(tp_trace_start(device, 500, &trace));
        for (int round = 0; round < 2; round++) use_the_runtime(device, streams, event, sum);
        const int warm = allocations;
        for (int round = 0; round < 100; round++) use_the_runtime(device, streams, event, sum);
        cr_assert_eq(allocations, warm, "pool %d", pool);
        tp_trace_destroy(trace);
        free_adder(sum);
        tp_event_destroy(event);
        destroy_streams(streams, 2);
        tp_device_destroy(device);
    }
}

/* Only one allocation is refused, so a step that fails must work the second time. */
static bool needs_retry(tp_status status) {
    if (status == TP_OK) return false;
    cr_assert_eq(status, TP_OUT_OF_MEMORY);
    cr_assert_not_null(strstr(tp_last_error(), "out of memory"));
    return true;
}

static void use_everything_once(void) {
    tpi_scheduler *scheduler = NULL;
    tp_stream *stream = NULL;
    tally counts = {0};
    tpi_grid grid = grid_of(count_tile, 10);
    tpi_job job = {&grid, 1, &counts, .scratch_bytes = 1000};
    tp_device_options options = {.threads = 3};
    while (needs_retry(tpi_scheduler_create(&options, &scheduler))) cr_assert_null(scheduler);
    while (needs_retry(tpi_scheduler_run(scheduler, &job))) cr_assert(each_ran(&counts, 10, 0));
    while (needs_retry(tpi_stream_create(scheduler, &stream))) cr_assert_null(stream);

    meeting gate = {.expected = 2};
    tpi_grid gate_grid = grid_of(meet_tile, 1);
    tpi_job gate_job = {&gate_grid, 1, &gate, .scratch_bytes = 2000};
    while (needs_retry(tpi_stream_enqueue(stream, &gate_job, NULL))) cr_assert_eq(gate.arrived, 0);
    for (int queued = 0; queued < 100;)
        queued += !needs_retry(tpi_stream_enqueue(stream, &job, NULL));
    gate.arrived++;
    tp_stream_destroy(stream);
    cr_assert(each_ran(&counts, 10, 101));
    tpi_scheduler_release(scheduler);
}

static void use_events_and_traces_once(void) {
    enum { ROUNDS = 30 }; /* which outgrow the first queue */
    tp_device *device = NULL;
    tp_stream *stream = NULL;
    tp_event *event = NULL;
    tp_trace *trace = NULL;
    tally counts = {0};
    gate start = {0};
    const tp_kernel kernel = counting_kernel(&counts, 10);
    while (needs_retry(tp_device_create(&(tp_device_options){.threads = 2}, &device)))
        cr_assert_null(device);
    while (needs_retry(tp_stream_create(device, &stream))) cr_assert_null(stream);
    while (needs_retry(tp_event_create(device, &event))) cr_assert_null(event);
    while (needs_retry(tp_trace_start(device, 100, &trace))) cr_assert_null(trace);
    hold(stream, &start);
    for (int round = 0; round < ROUNDS; round++) {
        if (needs_retry(tp_launch_kernel(stream, &kernel))) OK(tp_launch_kernel(stream, &kernel));
        if (needs_retry(tp_event_record(event, stream))) OK(tp_event_record(event, stream));
        if (needs_retry(tp_stream_wait_event(stream, event)))
            OK(tp_stream_wait_event(stream, event));
    }
    start.open = true;
    OK(tp_event_wait(event));
    cr_assert(each_ran(&counts, 10, ROUNDS));
    tp_trace_destroy(trace);
    tp_event_destroy(event);
    tp_stream_destroy(stream);
    tp_device_destroy(device);
}

static void refuse_each_allocation(void (*use)(void)) {
    do {
        refused_allocation++;
        allocations = 0;
        use();
    } while (allocations > refused_allocation);
    cr_assert_gt(refused_allocation, 10);
}

Test(resources, any_refused_allocation_gives_a_status_and_loses_nothing) {
    refuse_each_allocation(use_everything_once);
}

Test(resources, events_and_traces_lose_nothing_to_a_refused_allocation) {
    refuse_each_allocation(use_events_and_traces_once);
}

Test(resources, impossible_scratch_is_refused_before_any_tile) {
    tpi_scheduler *scheduler = new_scheduler(2);
    tally counts = {0};
    tpi_grid grid = grid_of(count_tile, 10);
    const tpi_job job = {&grid, 1, &counts, .scratch_bytes = SIZE_MAX};
    cr_assert(needs_retry(tpi_scheduler_run(scheduler, &job)));
    cr_assert(each_ran(&counts, 10, 0));
    tpi_scheduler_release(scheduler);
}

Test(resources, refused_threads_leave_a_smaller_team) {
    for (int granted = 0; granted < 4; granted++) {
        tpi_scheduler *scheduler = new_scheduler(8);
        threads_left = granted;
        tally counts = {0};
        tpi_grid grid = grid_of(count_tile, 100);
        tpi_job job = job_of(&grid, &counts);
        cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
        cr_assert(each_ran(&counts, 100, 1) && threads_meet(scheduler, granted + 1, NULL));

        tp_stream *stream = NULL;
        cr_assert_eq(tpi_stream_create(scheduler, &stream), granted ? TP_OK : TP_OUT_OF_MEMORY);
        if (granted) {
            cr_assert_eq(tpi_stream_enqueue(stream, &job, NULL), TP_OK);
            cr_assert(tp_stream_wait(stream) == TP_OK && each_ran(&counts, 100, 2));
        } else {
            cr_assert_not_null(strstr(tp_last_error(), "thread"));
        }
        tp_stream_destroy(stream);
        tpi_scheduler_release(scheduler);
    }
}
