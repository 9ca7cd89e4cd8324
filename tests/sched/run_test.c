#include <string.h>
#include <unistd.h>

#include "src/sched/wait.h"
#include "tests/sched/harness.h"

TestSuite(run, .timeout = 50);

static const int THREAD_COUNTS[] = {1, 2, 3, 7, 64};
enum { THREAD_CASES = sizeof THREAD_COUNTS / sizeof THREAD_COUNTS[0] };

static bool random_grids_run_once(void *scheduler) {
    for (int round = 0; round < 200; round++) {
        tally counts = {.stall_one_in = round % 8 == 0 ? 50 : 0};
        tpi_grid grid = grid_of(count_tile, next_random() % (round % 2 ? MAX_TILES : 10));
        grid.max_threads = 1 << next_random() % 8;
        if (run_grid(scheduler, grid, &counts) != TP_OK) return false;
        if (!each_ran(&counts, grid.tiles, 1)) return false;
    }
    return true;
}

Test(run, each_tile_runs_once) {
    for (int i = 0; i < THREAD_CASES; i++) {
        tpi_scheduler *scheduler = new_scheduler(THREAD_COUNTS[i]);
        cr_assert(random_grids_run_once(scheduler), "%d threads", THREAD_COUNTS[i]);
        tpi_scheduler_release(scheduler);
    }
}

Test(run, many_callers_share_a_scheduler) {
    for (int i = 0; i < THREAD_CASES; i++) {
        tpi_scheduler *scheduler = new_scheduler(THREAD_COUNTS[i]);
        cr_assert_eq(on_threads(6, random_grids_run_once, scheduler), 6);
        tpi_scheduler_release(scheduler);
    }
}

Test(run, every_thread_comes_out_of_sleep) {
    tpi_scheduler *scheduler = new_scheduler(64);
    for (int round = 0; round < 3; round++) {
        cr_assert(threads_meet(scheduler, 64, NULL));
        cr_assert(await_sleeping_workers(63));
    }
    tpi_scheduler_release(scheduler);
}

Test(run, no_wake_up_is_lost_around_the_end_of_the_spin) {
    tpi_scheduler *scheduler = new_scheduler(2);
    int round = 0;
    for (; round < 4000 && threads_meet(scheduler, 2, NULL); round++) {
        spin_ns(DEFAULT_SPIN_NS - 5000 + next_random() % 15000);
    }
    cr_assert_eq(round, 4000);
    tpi_scheduler_release(scheduler);
}

enum { PARTS = 4, PART_TILES = 5 };

typedef struct {
    atomic_int started;
    pid_t thread_of[PARTS * PART_TILES];
    int turn_of[PARTS * PART_TILES];
} history;

static int record(history *seen, int64_t tile) {
    seen->thread_of[tile] = gettid();
    seen->turn_of[tile] = seen->started++;
    return seen->turn_of[tile];
}

/* No thread gets ahead of another, so none has cause to steal. */
static tp_status lockstep_tile(const void *data, void *context, int64_t tile,
                               const tpi_tile_env *env) {
    (void)data, (void)env;
    history *seen = context;
    (void)await_count(&seen->started, (record(seen, tile) / PARTS + 1) * PARTS);
    return TP_OK;
}

Test(run, a_thread_keeps_its_part_and_takes_it_in_order) {
    tpi_scheduler *scheduler = new_scheduler(PARTS);
    history launches[5] = {0};
    for (int i = 0; i < 5; i++) {
        history *seen = &launches[i];
        tpi_grid grid = grid_of(lockstep_tile, (int64_t)PARTS * PART_TILES);
        cr_assert_eq(run_grid(scheduler, grid, seen), TP_OK);
        cr_assert_eq(seen->thread_of[0], gettid());
        for (int tile = 0; tile < grid.tiles; tile++) {
            cr_assert_eq(seen->thread_of[tile], launches[0].thread_of[tile - tile % PART_TILES]);
            cr_assert_eq(seen->turn_of[tile] / PARTS, tile % PART_TILES);
        }
    }
    tpi_scheduler_release(scheduler);
}

/* Of two threads, the owner of tile *data stays in it until every other tile has started. */
static tp_status stalling_tile(const void *data, void *context, int64_t tile,
                               const tpi_tile_env *env) {
    (void)env;
    history *seen = context;
    (void)record(seen, tile);
    (void)await_count(&seen->started, tile == *(const int *)data ? 2 * PART_TILES : 2);
    return TP_OK;
}

Test(run, a_stalled_part_is_stolen_from_its_far_end) {
    tpi_scheduler *scheduler = new_scheduler(2);
    for (int stalled = 0; stalled <= PART_TILES; stalled += PART_TILES) {
        history seen = {0};
        tpi_grid grid = grid_of(stalling_tile, (int64_t)2 * PART_TILES);
        grid.data = &stalled;
        cr_assert_eq(run_grid(scheduler, grid, &seen), TP_OK);
        for (int offset = 1; offset < PART_TILES; offset++) {
            cr_assert_eq(seen.thread_of[stalled + offset], seen.thread_of[PART_TILES - stalled]);
            cr_assert_eq(seen.turn_of[stalled + offset], 2 * PART_TILES - offset);
        }
    }
    tpi_scheduler_release(scheduler);
}

static tp_status slow_tile(const void *data, void *context, int64_t tile, const tpi_tile_env *env) {
    (void)data, (void)env;
    (void)record(context, tile);
    sleep_us(200);
    return TP_OK;
}

static int distinct_threads(const history *seen, int64_t tiles) {
    int distinct = 0;
    for (int tile = 0; tile < tiles; tile++) {
        int first = 0;
        while (seen->thread_of[first] != seen->thread_of[tile]) first++;
        distinct += first == tile;
    }
    return distinct;
}

Test(run, max_threads_limits_the_team) {
    tpi_scheduler *scheduler = new_scheduler(8);
    for (int limit = 1; limit < 5; limit++) {
        history seen = {0};
        tpi_grid grid = grid_of(slow_tile, (int64_t)PARTS * PART_TILES);
        grid.max_threads = limit;
        cr_assert_eq(run_grid(scheduler, grid, &seen), TP_OK);
        cr_assert_leq(distinct_threads(&seen, grid.tiles), limit);
        if (limit == 1) cr_assert_eq(seen.thread_of[0], gettid());
    }
    tpi_scheduler_release(scheduler);
}

enum { GRIDS = 12 };

typedef struct {
    tpi_grid grids[GRIDS];
    tally counts[GRIDS];
    atomic_int too_early;
} web;

static tp_status dependent_tile(const void *data, void *context, int64_t tile,
                                const tpi_tile_env *env) {
    web *state = context;
    const tpi_grid *grid = data;
    for (int earlier = 0; earlier < grid->after; earlier++) {
        for (int other = 0; other < state->grids[earlier].tiles; other++) {
            if (state->counts[earlier].runs[other] != 1) state->too_early++;
        }
    }
    count_tile(NULL, &state->counts[grid - state->grids], tile, env);
    return TP_OK;
}

static void weave(web *state, unsigned one_edge_in) {
    memset(state, 0, sizeof *state);
    for (int index = 0; index < GRIDS; index++) {
        tpi_grid *grid = &state->grids[index];
        *grid = grid_of(dependent_tile, next_random() % 20);
        grid->data = grid;
        grid->max_threads = 1 + (int)(next_random() % 8);
        state->counts[index].stall_one_in = 60;
        for (int earlier = 0; earlier < index; earlier++) {
            if (next_random() % one_edge_in == 0) grid->after = earlier + 1;
        }
    }
}

Test(run, a_grid_starts_after_those_it_names) {
    static web state;
    tpi_scheduler *scheduler = new_scheduler(7);
    for (unsigned round = 0; round < 200; round++) {
        weave(&state, 1 + round % 20);
        tpi_job job = {.grids = state.grids, .grid_count = GRIDS, .context = &state};
        cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
        bool all_ran = true;
        for (int i = 0; i < GRIDS; i++)
            all_ran &= each_ran(&state.counts[i], state.grids[i].tiles, 1);
        cr_assert(all_ran && state.too_early == 0, "round %u", round);
    }
    tpi_scheduler_release(scheduler);
}

static tp_status first_of_two_tile(const void *data, void *context, int64_t tile,
                                   const tpi_tile_env *env) {
    (void)data, (void)tile, (void)env;
    meeting *state = context;
    if (!await_count(&state->arrived, 1)) state->missed++;
    return TP_OK;
}

Test(run, independent_grids_overlap) {
    tpi_scheduler *scheduler = new_scheduler(2);
    meeting state = {.expected = 1};
    tpi_grid grids[] = {grid_of(first_of_two_tile, 2), grid_of(meet_tile, 1)};
    tpi_job job = {.grids = grids, .grid_count = 2, .context = &state};
    cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
    cr_assert(state.arrived == 1 && state.missed == 0);
    tpi_scheduler_release(scheduler);
}

Test(run, independent_grids_of_one_tile_overlap) {
    for (int threads = 2; threads <= 4; threads++) {
        tpi_scheduler *scheduler = new_scheduler(threads);
        meeting state = {.expected = 2};
        tpi_grid grids[] = {grid_of(meet_tile, 1), grid_of(meet_tile, 1)};
        tpi_job job = {.grids = grids, .grid_count = 2, .context = &state};
        cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
        cr_assert(state.arrived == 2 && state.missed == 0);
        tpi_scheduler_release(scheduler);
    }
}

typedef struct {
    tpi_scheduler *scheduler;
    size_t bytes;
    int depth; /* of the runs that each tile starts */
    atomic_int faults;
    pid_t thread; /* on which every tile must run; 0: any */
} scratch_check;

static tpi_tile_function scratch_tile;

static bool scratch_is_private(scratch_check check) {
    tpi_grid grid = grid_of(scratch_tile, 8);
    tpi_job job = job_of(&grid, &check);
    job.scratch_bytes = check.bytes;
    return tpi_scheduler_run(check.scheduler, &job) == TP_OK && check.faults == 0;
}

static tp_status scratch_tile(const void *data, void *context, int64_t tile,
                              const tpi_tile_env *env) {
    (void)data;
    scratch_check *check = context;
    unsigned char *bytes = env->scratch;
    unsigned char mark = (unsigned char)(gettid() + tile * 8 + (int64_t)check->depth * 64);
    memset(bytes, mark, check->bytes);
    if (check->depth > 0) {
        scratch_check inner = {check->scheduler, check->bytes * 2, check->depth - 1, 0, gettid()};
        if (!scratch_is_private(inner)) check->faults++;
    }
    sleep_us(1);
    bool intact = bytes[0] == mark && memcmp(bytes, bytes + 1, check->bytes - 1) == 0;
    bool on_its_thread = check->thread == 0 || check->thread == gettid();
    if (!intact || !on_its_thread || (uintptr_t)bytes % 64 != 0) check->faults++;
    return TP_OK;
}

static bool scratch_grows(void *scheduler) {
    for (size_t bytes = 1; bytes < 100000; bytes += 1 + next_random() % bytes) {
        if (!scratch_is_private((scratch_check){.scheduler = scheduler, .bytes = bytes}))
            return false;
    }
    return true;
}

Test(run, scratch_stays_private_while_other_callers_enlarge_it) {
    tpi_scheduler *scheduler = new_scheduler(4);
    cr_assert_eq(on_threads(4, scratch_grows, scheduler), 4);
    tpi_scheduler_release(scheduler);
}

Test(run, a_run_inside_a_tile_is_inline_with_its_own_scratch) {
    tpi_scheduler *scheduler = new_scheduler(4);
    cr_assert(scratch_is_private((scratch_check){.scheduler = scheduler, .bytes = 99, .depth = 2}));
    cr_assert(threads_meet(scheduler, 4, NULL));
    tpi_scheduler_release(scheduler);
}
