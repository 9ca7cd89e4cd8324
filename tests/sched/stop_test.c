/* Jobs that stop early, because a tile fails or they are cancelled. */
#include <signal.h>
#include <string.h>

#include "src/base/status.h"
#include "tests/sched/harness.h"

TestSuite(stop, .timeout = 50);

enum { THREADS = 4 };

/* The tiles meet, so each fails on a thread of its own. */
static tp_status fail_on_a_worker(const void *data, void *context, int64_t tile,
                                  const tpi_tile_env *env) {
    meet_tile(data, context, tile, env);
    if (env->thread_id == 0) return TP_OK;
    return tile % 2 ? TPI_FAIL(TP_UNSUPPORTED, "odd") : TPI_INVALID("even");
}

static bool is_one_of_those(tp_status status) {
    return (status == TP_UNSUPPORTED && strcmp(tp_last_error(), "odd") == 0) ||
           (status == TP_INVALID_ARGUMENT && strcmp(tp_last_error(), "even") == 0);
}

Test(stop, a_status_comes_from_a_worker_with_its_own_message_and_later_grids_are_skipped) {
    tpi_scheduler *scheduler = new_scheduler(THREADS);
    tp_stream *stream = new_stream(scheduler);
    for (int round = 0; round < 20; round++) {
        meeting state = {.expected = THREADS};
        tpi_grid grids[] = {grid_of(fail_on_a_worker, THREADS), grid_of(meet_tile, 9)};
        grids[1].after = 1;
        const tpi_job job = {.grids = grids, .grid_count = 2, .context = &state};
        if (round % 2) cr_assert_eq(tpi_stream_enqueue(stream, &job, NULL), TP_OK);
        tpi_set_error("stale");
        cr_assert(is_one_of_those(round % 2 ? tp_stream_wait(stream)
                                            : tpi_scheduler_run(scheduler, &job)));
        cr_assert_eq(state.arrived, THREADS);
        cr_assert(threads_meet(scheduler, THREADS, NULL));
    }
    tp_stream_destroy(stream);
    tpi_scheduler_release(scheduler);
}

static tp_status add_one(const void *data, void *count, int64_t tile, const tpi_tile_env *env) {
    (void)data, (void)tile, (void)env;
    ++*(atomic_int *)count;
    return TP_OK;
}

static bool has_counted_100(void *count) { return *(atomic_int *)count >= 100; }

/* Skipping these tiles one at a time would take minutes. */
Test(stop, a_cancelled_job_starts_no_more_tiles_however_many_are_left) {
    for (int threads = 1; threads <= THREADS; threads++) {
        tpi_scheduler *scheduler = new_scheduler(threads);
        tpi_grid grids[16];
        for (size_t i = 0; i < TPI_COUNT(grids); i++) grids[i] = grid_of(add_one, INT32_MAX);
        for (int round = 0; round < 20; round++) {
            atomic_int count = 0;
            const tpi_job job = {.grids = grids,
                                 .grid_count = TPI_COUNT(grids),
                                 .context = &count,
                                 .cancellation = {has_counted_100, &count}};
            cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_CANCELLED);
            cr_assert_str_eq(tp_last_error(), "the run was cancelled");
            cr_assert(count >= 100 && count < 100 + threads, "%d tiles ran", count);

            tally counts = {0};
            cr_assert_eq(run_grid(scheduler, grid_of(count_tile, 333), &counts), TP_OK);
            cr_assert(each_ran(&counts, 333, 1));
        }
        tpi_scheduler_release(scheduler);
    }
}

Test(stop, a_job_whose_tiles_have_all_run_is_not_cancelled) {
    tpi_scheduler *scheduler = new_scheduler(THREADS);
    atomic_int count = 0;
    const tpi_grid grid = grid_of(add_one, 100);
    tpi_job job = job_of(&grid, &count);
    job.cancellation = (tpi_cancellation){has_counted_100, &count};
    cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
    cr_assert_eq(count, 100);
    tpi_scheduler_release(scheduler);
}

static tp_stream *_Atomic stream_to_cancel;

static void cancel_on_signal(int number) {
    (void)number;
    tp_stream_cancel(stream_to_cancel); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is safe
}

static void note_status(void *noted, tp_status status) { *(tp_status *)noted = status; }

Test(stop, a_signal_handler_cancels_what_is_running_and_queued_on_one_stream) {
    tpi_scheduler *scheduler = new_scheduler(THREADS);
    tp_stream *stream = new_stream(scheduler), *other = new_stream(scheduler);
    stream_to_cancel = stream;
    cr_assert_eq(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = cancel_on_signal}, NULL), 0);
    const tpi_grid endless = grid_of(add_one, INT32_MAX), counting = grid_of(count_tile, 99);
    for (int round = 0; round < 20; round++) {
        atomic_int count = 0;
        tally behind = {0}, beside = {0};
        tp_status noted = TP_OK;
        const tpi_job jobs[] = {job_of(&endless, &count), job_of(&counting, &behind),
                                job_of(&counting, &beside)};
        for (int i = 0; i < 3; i++)
            cr_assert_eq(tpi_stream_enqueue(i < 2 ? stream : other, &jobs[i], NULL), TP_OK);
        cr_assert_eq(tp_launch_callback(stream, note_status, &noted), TP_OK);
        cr_assert(await_count(&count, 1));
        cr_assert_eq(raise(SIGUSR1), 0);
        cr_assert_eq(tp_stream_wait(stream), TP_CANCELLED);
        cr_assert_eq(tp_stream_wait(other), TP_OK);
        cr_assert(noted == TP_CANCELLED && each_ran(&behind, 99, 0) && each_ran(&beside, 99, 1));

        tp_stream_cancel(stream);
        cr_assert_eq(tpi_stream_enqueue(stream, &jobs[1], NULL), TP_OK);
        cr_assert_eq(tp_stream_wait(stream), TP_OK);
        cr_assert(each_ran(&behind, 99, 1));
    }
    tp_stream_destroy(other);
    tp_stream_destroy(stream);
    tpi_scheduler_release(scheduler);
}
