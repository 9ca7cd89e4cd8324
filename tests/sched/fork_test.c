/* The child of a fork, with events and callbacks in flight. */
#include <sys/wait.h>
#include <unistd.h>

#include "tests/sched/runtime.h"

/* ThreadSanitizer cannot follow threads that start in the child of a threaded process. */
#ifndef __SANITIZE_THREAD__

TestSuite(forking, .timeout = 50);

static tp_device *device;
static tp_stream *streams[2];
static tp_event *event;
static adder *sum;
static atomic_int calls;
static gate start;

static void set_up(int pool) {
    device = device_on(pool, 2);
    for (int i = 0; i < 2; i++) streams[i] = stream_of(device);
    event = event_of(device);
    sum = new_adder(device);
}

static void tear_down(void) {
    destroy_streams(streams, 2);
    tp_event_destroy(event);
    free_adder(sum);
    tp_device_destroy(device);
}

static bool queue_work(void) {
    return launch_adder(streams[0], sum) == TP_OK && tp_event_record(event, streams[0]) == TP_OK &&
           tp_stream_wait_event(streams[1], event) == TP_OK &&
           tp_launch_callback(streams[1], count_call, &calls) == TP_OK;
}

static bool works_again(void) {
    const int before = calls;
    fill(sum->in, 10);
    return queue_work() && tp_stream_wait(streams[1]) == TP_OK && calls == before + 1 &&
           all_equal(sum->out, 12);
}

static bool passes_in_child(bool (*body)(void)) {
    const pid_t child = fork();
    if (child == 0) {
        (void)alarm(30);
        const bool passed = body();
        tear_down();
        _exit(passed && await_no_workers() ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool is_lost(tp_status status) {
    return status == TP_UNSUPPORTED && strstr(tp_last_error(), "fork");
}

static bool waits(void) {
    return is_lost(tp_event_wait(event)) && is_lost(tp_stream_wait(streams[1])) &&
           is_lost(tp_stream_wait(streams[0])) && calls == 0 && all_equal(sum->out, 0) &&
           works_again();
}

static bool polls_first(void) {
    bool reached = false;
    while (tp_event_query(event, &reached) == TP_OK && !reached) sleep_us(100);
    return reached && waits();
}

static bool only_destroys(void) { return true; }

static void *block_first_stream(void *unused) {
    tp_launch_callback(streams[0], wait_at_gate, &start);
    return unused;
}

static void fork_while_parked(int pool) {
    set_up(pool);
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, block_first_stream, NULL), 0);
    cr_assert(await_count(&start.entered, 1) && queue_work());
    if (pool == NO_POOL) cr_assert(await_sleeping_workers(2));
    cr_expect(passes_in_child(waits));
    cr_expect(passes_in_child(polls_first));
    cr_expect(passes_in_child(only_destroys));
    start.open = true;
    OK(tp_stream_wait(streams[1]));
    cr_assert(calls == 1 && all_equal(sum->out, 2));
    cr_assert_eq(pthread_join(thread, NULL), 0);
    tear_down();
}

Test(forking, queued_work_fails_in_the_child_and_runs_in_the_parent) { fork_while_parked(NO_POOL); }
Test(forking, so_it_does_on_an_executor) { fork_while_parked(SERIAL_POOL); }

static bool recovers(void) {
    for (int i = 0; i < 2; i++) {
        const tp_status status = tp_stream_wait(streams[i]);
        if (status != TP_OK && !is_lost(status)) return false;
    }
    return works_again();
}

/* A hold on the plan that the child could not let go would leave its workers running. */
Test(forking, the_child_works_whatever_moment_it_came_at) {
    enum { QUEUED = 200 };
    set_up(NO_POOL);
    cr_assert(await_sleeping_workers(2));
    const int forks = scaled(150);
    for (int round = 0; round < forks; round++) {
        for (int i = 0; i < QUEUED; i++) cr_assert(queue_work());
        cr_assert(passes_in_child(recovers), "round %d", round);
    }
    OK(tp_stream_wait(streams[1]));
    cr_assert_eq(calls, forks * QUEUED);
    tear_down();
}

/* GCC's ASan leaves a lock of its own heap taken in the child, if another thread was allocating. */
#ifndef __SANITIZE_ADDRESS__
static atomic_bool is_done;

static void *make_devices(void *unused) {
    while (!is_done) tp_device_destroy(create_device(1));
    return unused;
}

/* hwloc holds a lock of its own while it starts and ends a topology. */
Test(forking, beside_a_thread_that_makes_devices) {
    tp_device_destroy(create_device(1));
    pthread_t maker;
    cr_assert_eq(pthread_create(&maker, NULL, make_devices, NULL), 0);
    for (int i = 0, status = 0; i < 200; i++) {
        const pid_t child = fork();
        if (child == 0) alarm(20), _exit((int)tp_device_create(NULL, &device));
        cr_assert(waitpid(child, &status, 0) == child && status == 0, "child %d: status %d", i,
                  status);
    }
    is_done = true;
    cr_assert_eq(pthread_join(maker, NULL), 0);
}
#endif

#endif
