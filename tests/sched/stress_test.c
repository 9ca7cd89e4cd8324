/* Everything at once, with random stalls. All that tiles write is plain, so that ThreadSanitizer
 * sees any order that the runtime fails to give. */
#include <stdlib.h>

#include "tests/sched/runtime.h"

TestSuite(stress, .timeout = 200);

enum { CALLERS = 4, MAX_STRESS_TILES = 200 };

typedef struct {
    tp_device *device;
    const adder *shared;
    int rounds;
    atomic_ullong tiles; /* that the callers asked for */
    atomic_int finished;
} ordeal;

/* A caller's steps form one chain, which events carry from stream to stream. */
typedef struct {
    tp_stream *streams[2];
    tp_event *event;
    int runs[MAX_STRESS_TILES], expected[MAX_STRESS_TILES];
    int callbacks, expected_callbacks, plans;
    float values[2][ADDER_ELEMENTS];
} chain;

static void stall_now_and_then(unsigned one_in) {
    if (next_random() % one_in == 0) sleep_us((int)(next_random() % 100));
}

static int count_and_stall(void *context, const tp_tile *tile) {
    volatile int64_t *scratch = tile->scratch;
    *scratch = tile->index[0];
    stall_now_and_then(40);
    ((chain *)context)->runs[*scratch]++;
    return 0;
}

static const void *address_of_count(void *context, const int64_t index[TP_MAX_GRID_RANK]) {
    return &((chain *)context)->runs[index[0]];
}

static void count_callback(void *context, tp_status status) {
    stall_now_and_then(4);
    ((chain *)context)->callbacks += status == TP_OK;
}

static tp_kernel draw_kernel(ordeal *all, chain *self) {
    const unsigned tiles = next_random() % (next_random() % 2 ? MAX_STRESS_TILES : 8);
    tp_kernel kernel = kernel_of(count_and_stall, self, tiles);
    kernel.scratch_bytes = 8 + next_random() % 20000;
    kernel.max_threads = (int)(next_random() % 2 * (next_random() % 9));
    kernel.tile_address = next_random() % 2 ? address_of_count : NULL;
    for (unsigned tile = 0; tile < tiles; tile++) self->expected[tile]++;
    atomic_fetch_add_explicit(&all->tiles, tiles, memory_order_relaxed);
    return kernel;
}

static tp_status launch_plan(ordeal *all, chain *self, tp_stream *stream) {
    tp_binding bindings[] = {all->shared->bindings[0], all->shared->bindings[1]};
    bindings[0].data = self->values[self->plans % 2];
    bindings[1].data = self->values[++self->plans % 2];
    tp_plan_info info = {0};
    tp_plan_query(all->shared->plan, &info);
    atomic_fetch_add_explicit(&all->tiles, (uint64_t)info.tiles, memory_order_relaxed);
    return tp_launch(stream, all->shared->plan, bindings, 2);
}

static tp_status launch_anything(ordeal *all, chain *self, tp_stream *stream) {
    const unsigned choice = next_random() % 4;
    if (choice == 0) return launch_plan(all, self, stream);
    if (choice == 1) {
        self->expected_callbacks++;
        return tp_launch_callback(stream, count_callback, self);
    }
    const tp_kernel kernel = draw_kernel(all, self);
    return tp_launch_kernel(stream, &kernel);
}

static bool is_up_to_date(const chain *self) {
    return memcmp(self->runs, self->expected, sizeof self->runs) == 0 &&
           self->callbacks == self->expected_callbacks &&
           all_equal(self->values[self->plans % 2], (float)(2 * self->plans));
}

static bool play_round(ordeal *all, chain *self) {
    tp_stream *stream = NULL;
    for (unsigned steps = 1 + next_random() % 6; steps > 0; steps--) {
        stream = self->streams[next_random() % 2];
        if (tp_stream_wait_event(stream, self->event) != TP_OK ||
            launch_anything(all, self, stream) != TP_OK ||
            tp_event_record(self->event, stream) != TP_OK)
            return false;
        stall_now_and_then(8);
    }
    const tp_status waited =
        next_random() % 2 ? tp_event_wait(self->event) : tp_stream_wait(stream);
    if (waited != TP_OK || !is_up_to_date(self)) return false;
    const tp_kernel kernel = draw_kernel(all, self);
    return tp_run_kernel(all->device, &kernel) == TP_OK && is_up_to_date(self);
}

static bool play(void *argument) {
    ordeal *all = argument;
    chain *self = calloc(1, sizeof *self);
    bool passed = tp_event_create(all->device, &self->event) == TP_OK;
    for (int round = 0; passed && round < all->rounds; round++) {
        for (int i = 0; i < 2; i++) {
            if (round > 0 && next_random() % 8 != 0) continue;
            tp_stream_destroy(self->streams[i]);
            passed &= tp_stream_create(all->device, &self->streams[i]) == TP_OK;
        }
        passed = passed && play_round(all, self);
    }
    destroy_streams(self->streams, 2);
    tp_event_destroy(self->event);
    free(self);
    all->finished++;
    return passed;
}

/* Returns NULL unless a call failed. The pauses leave stretches with no trace, whose counters
 * could hide a race. */
static void *trace_again_and_again(void *argument) {
    ordeal *all = argument;
    while (all->finished < CALLERS) {
        tp_trace *trace = NULL;
        size_t length = 0;
        tp_worker_info info;
        if (tp_trace_start(all->device, 1 + next_random() % 300, &trace) != TP_OK) return all;
        sleep_us((int)(next_random() % 1000));
        const bool passed = tp_trace_stop(trace) == TP_OK &&
                            tp_trace_json(trace, NULL, 0, &length) == TP_OK &&
                            tp_device_query_worker(all->device, 1, &info) == TP_OK;
        tp_trace_destroy(trace);
        if (!passed) return all;
        sleep_us(2000);
    }
    return NULL;
}

static void stress(int pool, int threads, int spin_us, int rounds) {
    tp_device *device = device_with(
        (tp_device_options){.threads = threads, .spin_us = spin_us, .executor = host_pool(pool)});
    adder *sum = new_adder(device);
    ordeal all = {.device = device, .shared = sum, .rounds = scaled(rounds)};
    pthread_t tracer;
    void *trouble = NULL;
    cr_assert_eq(pthread_create(&tracer, NULL, trace_again_and_again, &all), 0);
    cr_expect_eq(on_threads(CALLERS, play, &all), CALLERS, "%d threads", threads);
    cr_assert(pthread_join(tracer, &trouble) == 0 && !trouble);
    cr_assert_eq(all_workers(device).tiles, all.tiles);
    free_adder(sum);
    tp_device_destroy(device);
}

static void stress_workers(void) {
    static const int threads[] = {1, 2, 3, 7, 64};
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++) {
        stress(NO_POOL, threads[i], TP_NO_SPIN, 100);
        stress(NO_POOL, threads[i], 5, 60);
    }
}

static void stress_executors(void) {
    for (int pool = THREADED_POOL; pool < POOLS; pool++) stress(pool, 7, 0, 40);
}

static void use_four_nodes(void) {
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "pack:2 numa:2 l3:2 core:4 pu:2", 1), 0);
    tp_device *device = create_device(0);
    tp_device_info info;
    OK(tp_device_query(device, &info));
    cr_assert_eq(info.numa_nodes, 4);
    tp_device_destroy(device);
}

Test(stress, each_tile_runs_once) { stress_workers(); }
Test(stress, each_tile_runs_once_on_four_nodes, .init = use_four_nodes) { stress_workers(); }
Test(stress, each_tile_runs_once_on_an_executor) { stress_executors(); }
Test(stress, and_on_an_executor_on_four_nodes, .init = use_four_nodes) { stress_executors(); }
