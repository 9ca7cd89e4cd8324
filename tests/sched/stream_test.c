#include <string.h>

#include "src/sched/wait.h"
#include "tests/sched/harness.h"

TestSuite(stream, .timeout = 50);

enum { TILES = 24, LAUNCHES = 300 };

typedef struct {
    tally counts;
    int released;
    atomic_int faults;
} sequence;

static tp_status ordered_tile(const void *data, void *context, int64_t tile,
                              const tpi_tile_env *env) {
    sequence *state = context;
    if (state->counts.runs[tile] != state->released) state->faults++;
    count_tile(data, &state->counts, tile, env);
    return TP_OK;
}

static void release_ordered(void *context) {
    sequence *state = context;
    if (!each_ran(&state->counts, TILES, ++state->released)) state->faults++;
}

static bool launches_keep_their_order(void *scheduler) {
    tp_stream *stream = NULL;
    if (tpi_stream_create(scheduler, &stream) != TP_OK) return false;
    sequence state = {.counts.stall_one_in = 200};
    tpi_grid grids[] = {grid_of(ordered_tile, TILES), grid_of(ordered_tile, TILES)};
    grids[1].max_threads = 3;
    bool passed = true;
    for (int launch = 1; launch <= LAUNCHES; launch++) {
        tpi_job job = job_of(&grids[launch % 2], &state);
        job.scratch_bytes = (size_t)launch / 50 * 1000;
        passed &= tpi_stream_enqueue(stream, &job, release_ordered) == TP_OK;
        if (launch % 77 == 0) passed &= tp_stream_wait(stream) == TP_OK && state.released == launch;
    }
    tp_stream_destroy(stream);
    return passed && state.released == LAUNCHES && state.faults == 0;
}

Test(stream, concurrent_streams_each_run_in_order) {
    for (int threads = 1; threads <= 64; threads *= 4) {
        tpi_scheduler *scheduler = new_scheduler(threads);
        cr_assert_eq(on_threads(5, launches_keep_their_order, scheduler), 5, "%d threads", threads);
        tpi_scheduler_release(scheduler);
    }
}

static void launch(tp_stream *stream, const tpi_grid *grid, void *context) {
    tpi_job job = job_of(grid, context);
    cr_assert_eq(tpi_stream_enqueue(stream, &job, NULL), TP_OK);
}

Test(stream, streams_overlap_and_advance_with_nobody_waiting) {
    for (int threads = 1; threads <= 4; threads++) {
        tpi_scheduler *scheduler = new_scheduler(threads);
        tp_stream *streams[4];
        for (int i = 0; i < threads; i++) streams[i] = new_stream(scheduler);
        cr_assert_eq(tpi_stream_scheduler(streams[0]), scheduler);
        cr_assert(await_sleeping_workers(threads));
        meeting state = {.expected = threads};
        tpi_grid grid = grid_of(meet_tile, 1);
        for (int i = 0; i < threads; i++) launch(streams[i], &grid, &state);
        cr_assert(await_count(&state.arrived, threads));
        for (int i = 0; i < threads; i++) tp_stream_destroy(streams[i]);
        cr_assert_eq(state.missed, 0);
        tpi_scheduler_release(scheduler);
    }
}

Test(stream, a_launch_gets_every_thread) {
    tpi_scheduler *scheduler = new_scheduler(7);
    tp_stream *stream = new_stream(scheduler);
    tpi_grid grid = grid_of(meet_tile, 7);
    for (int round = 0; round < 20; round++) {
        if (round % 2) cr_assert(await_sleeping_workers(7));
        meeting state = {.expected = 7};
        launch(stream, &grid, &state);
        cr_assert_eq(tp_stream_wait(stream), TP_OK);
        cr_assert(state.arrived == 7 && state.missed == 0);
    }
    tp_stream_destroy(stream);
    tpi_scheduler_release(scheduler);
}

Test(stream, a_run_ends_while_every_worker_is_stuck) {
    tpi_scheduler *scheduler = new_scheduler(4);
    tp_stream *stream = new_stream(scheduler);
    meeting stuck = {.expected = 5};
    tpi_grid grid = grid_of(meet_tile, 4);
    launch(stream, &grid, &stuck);
    cr_assert(await_count(&stuck.arrived, 4));
    tally counts = {0};
    cr_assert_eq(run_grid(scheduler, grid_of(count_tile, 100), &counts), TP_OK);
    cr_assert(each_ran(&counts, 100, 1));
    stuck.arrived++;
    tp_stream_destroy(stream);
    cr_assert_eq(stuck.missed, 0);
    tpi_scheduler_release(scheduler);
}

static void count_release(void *counter) { ++*(atomic_int *)counter; }

static tp_status dozing_tile(const void *data, void *context, int64_t tile,
                             const tpi_tile_env *env) {
    (void)data, (void)context, (void)tile, (void)env;
    if (next_random() % 4 == 0) sleep_us(100);
    return TP_OK;
}

static bool waits_cover_own_launches(void *stream) {
    atomic_int released = 0;
    tpi_grid grid = grid_of(dozing_tile, 2);
    tpi_job job = job_of(&grid, &released);
    for (int round = 1; round <= 100; round++) {
        if (tpi_stream_enqueue(stream, &job, count_release) != TP_OK) return false;
        if (tp_stream_wait(stream) != TP_OK || released != round) return false;
    }
    return true;
}

Test(stream, many_threads_launch_and_wait_on_one_stream) {
    tpi_scheduler *scheduler = new_scheduler(2);
    tp_stream *stream = new_stream(scheduler);
    cr_assert_eq(on_threads(6, waits_cover_own_launches, stream), 6);
    tp_stream_destroy(stream);
    tpi_scheduler_release(scheduler);
}

Test(stream, no_launch_is_missed_around_the_end_of_the_spin) {
    tpi_scheduler *scheduler = new_scheduler(1);
    tp_stream *stream = new_stream(scheduler);
    atomic_int released = 0;
    tpi_job job = {.context = &released};
    for (int round = 1; round <= 4000; round++) {
        if (tpi_stream_enqueue(stream, &job, count_release) != TP_OK) break;
        if (!await_count(&released, round)) break;
        spin_ns(DEFAULT_SPIN_NS - 5000 + next_random() % 15000);
    }
    cr_assert_eq(released, 4000);
    tp_stream_destroy(stream);
    tpi_scheduler_release(scheduler);
}

Test(stream, null_is_refused_or_ignored) {
    tp_stream_destroy(NULL);
    tpi_scheduler_release(NULL);
    cr_assert_eq(tp_stream_wait(NULL), TP_INVALID_ARGUMENT);
    cr_assert_not_null(strstr(tp_last_error(), "stream"));
}
