/* A device on the host's own thread pool. The other suites run on each kind of pool too. */
#include <fenv.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/sched/runtime.h"

TestSuite(executor, .timeout = 50);

static void run_in_lent_workspace(tp_stream *stream, adder *sum) {
    tp_plan_info info;
    OK(tp_plan_query(sum->plan, &info));
    char *workspace = malloc(info.workspace_bytes + 1);
    const tp_binding bindings[] = {sum->bindings[0],
                                   {.value = tp_plan_workspace(sum->plan),
                                    .data = workspace + 1,
                                    .bytes = info.workspace_bytes},
                                   sum->bindings[1]};
    fill(sum->in, 1);
    OK(tp_run(sum->plan, bindings, 3));
    cr_assert(all_equal(sum->out, 3));
    fill(sum->in, 5);
    OK(tp_launch(stream, sum->plan, bindings, 3));
    cr_assert(all_equal(sum->out, 7), "the launch itself runs the plan");
    free(workspace);
}

Test(executor, plans_streams_and_events_start_no_thread) {
    for (int pool = THREADED_POOL; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 4);
        tp_stream *stream = stream_of(device);
        tp_event *event = event_of(device);
        adder *sum = new_adder(device);
        run_in_lent_workspace(stream, sum);
        OK(tp_event_record(event, stream));
        cr_assert(is_reached(event));
        cr_assert(count_workers(false) == 0 && !all_workers(device).is_running);
        free_adder(sum);
        tp_event_destroy(event);
        tp_stream_destroy(stream);
        tp_device_destroy(device);
    }
}

typedef struct {
    int calls, count, task;
    int faults;
} spy;

static void spy_on_tasks(void *context, int count, tp_task *task, void *argument) {
    spy *self = context;
    self->calls++;
    self->count = count;
    for (self->task = count - 1; self->task >= 0; self->task--) {
        self->faults += fegetround() != FE_UPWARD;
        task(argument, self->task);
    }
    self->faults += fegetround() != FE_UPWARD;
}

static int check_task_and_mode(void *context, const tp_tile *tile) {
    const spy *self = context;
    return tile->worker != self->task || fegetround() != FE_TONEAREST;
}

static void check_host_mode(void *context, tp_status status) {
    ((spy *)context)->faults += status != TP_OK || fegetround() != FE_UPWARD;
}

Test(executor, task_i_is_worker_i_and_only_tiles_leave_the_hosts_floating_point_mode) {
    spy self = {0};
    tp_device *device =
        device_with((tp_device_options){.threads = 4, .executor = {spy_on_tasks, &self}});
    tp_stream *stream = stream_of(device);
    tp_kernel kernel = kernel_of(check_task_and_mode, &self, 100);
    cr_assert_eq(fesetround(FE_UPWARD), 0);
    OK(tp_run_kernel(device, &kernel));
    cr_assert(self.calls == 1 && self.count == 4 && worker_of(device, 3).tiles == 100);
    kernel.max_threads = 2;
    OK(tp_launch_kernel(stream, &kernel));
    OK(tp_launch_callback(stream, check_host_mode, &self));
    OK(tp_stream_wait(stream));
    cr_assert(self.calls == 2 && self.count == 2 && worker_of(device, 1).tiles == 100);
    cr_assert(self.faults == 0 && fegetround() == FE_UPWARD);
    tp_stream_destroy(stream);
    tp_device_destroy(device);
}

typedef struct {
    tp_stream *stream;
    gate start;
} blocker;

static void *block_stream(void *argument) {
    blocker *self = argument;
    tp_launch_callback(self->stream, wait_at_gate, &self->start);
    return NULL;
}

Test(executor, work_behind_another_threads_is_run_by_that_thread) {
    tp_device *device = device_on(SERIAL_POOL, 2);
    tp_stream *streams[] = {stream_of(device), stream_of(device)};
    tp_event *event = event_of(device);
    blocker first = {.stream = streams[0]};
    tally counts = {0};
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, block_stream, &first), 0);
    cr_assert(await_count(&first.start.entered, 1));
    launch_counting(streams[0], &counts, 9);
    OK(tp_event_record(event, streams[0]));
    OK(tp_stream_wait_event(streams[1], event));
    launch_counting(streams[1], &counts, 9);
    cr_assert(!is_reached(event) && each_ran(&counts, 9, 0));
    first.start.open = true;
    OK(tp_stream_wait(streams[1]));
    cr_assert(each_ran(&counts, 9, 2));
    cr_assert_eq(pthread_join(thread, NULL), 0);
    tp_event_destroy(event);
    destroy_streams(streams, 2);
    tp_device_destroy(device);
}
