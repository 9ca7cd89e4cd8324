#include "tests/sched/harness.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const int64_t PATIENCE_NS = 20000000000;

int64_t now_ns(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void sleep_us(int microseconds) { (void)usleep((useconds_t)microseconds); }

void spin_ns(int64_t nanoseconds) {
    for (int64_t end = now_ns() + nanoseconds; now_ns() < end;) {
    }
}

unsigned next_random(void) {
    static _Atomic uint64_t threads;
    static _Thread_local uint64_t state;
    /* Relaxed, or it would order the threads and hide their races. */
    if (state == 0) state = atomic_fetch_add_explicit(&threads, 1, memory_order_relaxed);
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33);
}

tpi_scheduler *new_scheduler(int threads) {
    tpi_scheduler *scheduler = NULL;
    tp_status status = tpi_scheduler_create(&(tp_device_options){.threads = threads}, &scheduler);
    cr_assert_eq(status, TP_OK, "%s", tp_last_error());
    return scheduler;
}

tp_stream *new_stream(tpi_scheduler *scheduler) {
    tp_stream *stream = NULL;
    cr_assert_eq(tpi_stream_create(scheduler, &stream), TP_OK, "%s", tp_last_error());
    return stream;
}

tpi_grid grid_of(tpi_tile_function *run_tile, int64_t tiles) {
    return (tpi_grid){.run_tile = run_tile, .tiles = tiles, .max_threads = INT_MAX};
}

tpi_job job_of(const tpi_grid *grid, void *context) {
    return (tpi_job){.grids = grid, .grid_count = 1, .context = context};
}

tp_status run_grid(tpi_scheduler *scheduler, tpi_grid grid, void *context) {
    tpi_job job = job_of(&grid, context);
    return tpi_scheduler_run(scheduler, &job);
}

tp_status count_tile(const void *data, void *context, int64_t tile, const tpi_tile_env *env) {
    (void)data, (void)env;
    tally *counts = context;
    if (counts->stall_one_in && next_random() % counts->stall_one_in == 0) sleep_us(20);
    counts->runs[tile]++;
    return TP_OK;
}

bool each_ran(const tally *counts, int64_t tiles, int times) {
    for (int tile = 0; tile < MAX_TILES; tile++) {
        if (counts->runs[tile] != (tile < tiles ? times : 0)) return false;
    }
    return true;
}

bool await_count(const atomic_int *counter, int least) {
    int64_t deadline = now_ns() + PATIENCE_NS;
    for (int turn = 0; *counter < least; turn++) {
        if (now_ns() > deadline) return false;
        if (turn > 2000) sleep_us(10);
    }
    return true;
}

tp_status meet_tile(const void *data, void *context, int64_t tile, const tpi_tile_env *env) {
    (void)data, (void)tile, (void)env;
    meeting *state = context;
    if (state->visit) state->visit();
    state->arrived++;
    if (!await_count(&state->arrived, state->expected)) state->missed++;
    return TP_OK;
}

bool threads_meet(tpi_scheduler *scheduler, int threads, void (*visit)(void)) {
    meeting state = {.expected = threads, .visit = visit};
    tp_status status = run_grid(scheduler, grid_of(meet_tile, threads), &state);
    return status == TP_OK && state.arrived == threads && state.missed == 0;
}

typedef struct {
    bool (*body)(void *);
    void *argument;
    atomic_int passed;
} shared_call;

static void *call_body(void *argument) {
    shared_call *call = argument;
    if (call->body(call->argument)) call->passed++;
    return NULL;
}

int on_threads(int count, bool (*body)(void *), void *argument) {
    shared_call call = {.body = body, .argument = argument};
    pthread_t threads[MAX_TEST_THREADS];
    for (int i = 0; i < count; i++) {
        cr_assert_eq(pthread_create(&threads[i], NULL, call_body, &call), 0);
    }
    for (int i = 0; i < count; i++) cr_assert_eq(pthread_join(threads[i], NULL), 0);
    return call.passed;
}

static bool first_line_has(const char *path, const char *text) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    char line[256];
    bool found = fgets(line, sizeof line, file) && strstr(line, text);
    (void)fclose(file);
    return found;
}

int count_workers(bool asleep) {
    glob_t paths;
    if (glob("/proc/self/task/*/stat", 0, NULL, &paths) != 0) return -1;
    int count = 0;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        count += first_line_has(paths.gl_pathv[i], asleep ? "(tilepool) S" : "(tilepool)");
    }
    globfree(&paths);
    return count;
}

static bool await_workers(bool asleep, int count) {
    int64_t deadline = now_ns() + PATIENCE_NS;
    while (count_workers(asleep) != count) {
        if (now_ns() > deadline) return false;
        sleep_us(200);
    }
    return true;
}

bool await_sleeping_workers(int count) { return await_workers(true, count); }
bool await_no_workers(void) { return await_workers(false, 0); }
