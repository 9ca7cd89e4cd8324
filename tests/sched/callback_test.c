/* Callbacks, and what they and tiles may call. */
#include <unistd.h>

#include "tests/sched/runtime.h"

TestSuite(callback, .timeout = 50);

typedef struct {
    tally counts;
    int calls, faults;
    pid_t host;
} watcher;

static void check_progress(void *context, tp_status status) {
    watcher *self = context;
    self->faults +=
        status != TP_OK || !each_ran(&self->counts, 20, ++self->calls) || gettid() == self->host;
}

Test(callback, runs_once_on_a_worker_between_its_neighbours) {
    for (int threads = 1; threads <= 4; threads += 3) {
        tp_device *device = create_device(threads);
        tp_stream *stream = stream_of(device);
        watcher self = {.counts.stall_one_in = 100, .host = gettid()};
        for (int i = 0; i < 200; i++) {
            launch_counting(stream, &self.counts, 20);
            OK(tp_launch_callback(stream, check_progress, &self));
        }
        OK(tp_stream_wait(stream));
        cr_assert(self.calls == 200 && self.faults == 0);
        tp_stream_destroy(stream);
        tp_device_destroy(device);
    }
}

typedef struct {
    tp_device *device;
    tp_stream *stream, *idle;
    tp_event *event;
    adder *sum;
    atomic_int passed, calls;
} scene;

static void play_on_every_pool(void (*play)(scene *)) {
    for (int pool = 0; pool < POOLS; pool++) {
        for (int threads = 1; threads <= 3; threads += 2) {
            tp_device *device = device_on(pool, threads);
            scene self = {.device = device,
                          .stream = stream_of(device),
                          .idle = stream_of(device),
                          .event = event_of(device),
                          .sum = new_adder(device)};
            play(&self);
            tp_stream_destroy(self.stream);
            tp_stream_destroy(self.idle);
            tp_event_destroy(self.event);
            free_adder(self.sum);
            tp_device_destroy(device);
        }
    }
}

static bool is_refused(tp_status status, const char *who) {
    return status == TP_INVALID_ARGUMENT && strstr(tp_last_error(), who) &&
           strstr(tp_last_error(), "must not wait");
}

static void try_waits(scene *self, const char *who) {
    bool reached = false;
    self->passed += is_refused(tp_stream_wait(self->stream), who) &&
                    is_refused(tp_stream_wait(self->idle), who) &&
                    is_refused(tp_event_wait(self->event), who) &&
                    tp_event_query(self->event, &reached) == TP_OK && reached;
}

static void wait_in_callback(void *context, tp_status status) {
    (void)status;
    try_waits(context, "callback");
}

static int wait_in_tile(void *context, const tp_tile *tile) {
    (void)tile;
    try_waits(context, "tile");
    return 0;
}

static void wait_inside(scene *self) {
    const tp_kernel kernel = kernel_of(wait_in_tile, self, 6);
    OK(tp_run_kernel(self->device, &kernel));
    OK(tp_launch_kernel(self->stream, &kernel));
    OK(tp_launch_callback(self->stream, wait_in_callback, self));
    OK(tp_stream_wait(self->stream));
    cr_assert_eq(self->passed, 13);
}

Test(callback, a_wait_from_one_or_from_a_tile_is_refused) { play_on_every_pool(wait_inside); }

enum { RELAYS = 20000 };

static void relay(void *context, tp_status status) {
    scene *self = context;
    if (status == TP_OK && ++self->calls < RELAYS) tp_launch_callback(self->stream, relay, self);
}

static void relay_until_destroyed(scene *self) {
    OK(tp_launch_callback(self->stream, relay, self));
    tp_stream_destroy(self->stream);
    self->stream = NULL;
    cr_assert_eq(self->calls, RELAYS);
}

Test(callback, destroying_a_stream_waits_for_what_its_callbacks_queue) {
    play_on_every_pool(relay_until_destroyed);
}

static int queue_in_tile(void *context, const tp_tile *tile) {
    scene *self = context;
    tp_stream *stream = tile->index[0] % 2 ? self->stream : self->idle;
    return launch_adder(self->idle, self->sum) != TP_OK ||
           tp_launch_callback(stream, count_call, &self->calls) != TP_OK;
}

static void queue_from_tiles(scene *self) {
    const tp_kernel kernel = kernel_of(queue_in_tile, self, 30);
    OK(tp_launch_kernel(self->stream, &kernel));
    for (int i = 0; i < 2; i++) OK(tp_stream_wait(self->stream));
    OK(tp_stream_wait(self->idle));
    cr_assert(self->calls == 30 && all_equal(self->sum->out, 2));
}

Test(callback, a_tile_may_queue_work) { play_on_every_pool(queue_from_tiles); }

static int check_thread(void *thread, const tp_tile *tile) {
    (void)tile;
    sleep_us(10);
    return gettid() != *(pid_t *)thread;
}

static int run_in_tile(void *context, const tp_tile *tile) {
    scene *self = context;
    pid_t thread = gettid();
    const tp_kernel inner = kernel_of(check_thread, &thread, 8), failing = failing_kernel();
    self->passed += tp_run_kernel(self->device, &inner) == TP_OK &&
                    is_that_failure(tp_run_kernel(self->device, &failing));
    return tile->index[0] == 0 && tp_run(self->sum->plan, self->sum->bindings, 2) != TP_OK;
}

static void run_in_callback(void *context, tp_status status) {
    scene *self = context;
    const tp_kernel kernel = kernel_of(run_in_tile, self, 4);
    self->passed += status == TP_OK && tp_run_kernel(self->device, &kernel) == TP_OK;
}

static void nest_runs(scene *self) {
    const tp_kernel kernel = kernel_of(run_in_tile, self, 4);
    OK(tp_launch_kernel(self->stream, &kernel));
    OK(tp_launch_callback(self->stream, run_in_callback, self));
    OK(tp_stream_wait(self->stream));
    cr_assert(self->passed == 9 && all_equal(self->sum->out, 2));
}

Test(callback, it_may_run_work_and_a_run_inside_a_tile_is_inline) { play_on_every_pool(nest_runs); }
