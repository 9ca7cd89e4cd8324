/* Homes and their cache, with the system's answers and its clock played by the test. */
#include "src/sched/placement.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "src/base/alloc.h"
#include "src/sched/scheduler.h"
#include "tests/numa/described.h"

enum { MAX_TILES = 20001, SECOND_NS = 1000000000, NODES = 8 };

/* A tile's address is a byte of this, which holds the node that the system is to report. */
static int8_t memory[MAX_TILES];
static int queries;
static bool is_refused;
static _Atomic int64_t now_ns = 1;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
long __wrap_move_pages(int pid, unsigned long count, void **pages, const int *to, int *at,
                       int how) {
    queries++;
    if (is_refused || pid != 0 || to || how != 0) return -1;
    for (unsigned long i = 0; i < count; i++) at[i] = (int)*(int8_t *)pages[i];
    return 0;
}

int64_t __wrap_tpi_now_ns(void) { return now_ns; }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static tpi_placement_query query;
static tpi_placement_cache *cache;

static void set_up(void) {
    query.topology = even_machine(NODES, 32, 0);
    cache = tpi_placement_cache_create();
}

static void tear_down(void) {
    tpi_free(cache);
    forget_machine();
}

TestSuite(placement, .init = set_up, .fini = tear_down, .timeout = 50);

static const void *tile_address(const void *data, void *context, int64_t tile) {
    (void)data, (void)context;
    return &memory[tile];
}

static void put(int tiles, int node) {
    for (int tile = 0; tile < tiles; tile++) memory[tile] = (int8_t)node;
}

static void scatter(int run_length) {
    for (int tile = 0; tile < MAX_TILES; tile++)
        memory[tile] = (int8_t)(((unsigned)(tile / run_length) * 2654435761U >> 13) % NODES);
}

static const tpi_placement *find(int tiles) {
    static tpi_grid grid = {.tile_address = tile_address};
    grid.tiles = tiles;
    query.grid = &grid;
    return tpi_placement_find(cache, &query);
}

static int home_of(const tpi_placement *placement, int tile) {
    for (int domain = 0, position = 0; domain < NODES; domain++) {
        for (; position < tpi_placed_end(placement, domain); position++) {
            if (tpi_placed_tile(placement, position) == tile) return domain;
        }
    }
    return -1;
}

Test(placement, is_kept_until_it_ages_or_a_buffer_is_made) {
    put(100, 3);
    cr_assert_eq(home_of(find(100), 0), 3);
    put(100, 5);
    now_ns += SECOND_NS - 1;
    cr_assert(home_of(find(100), 0) == 3 && queries == 1);
    now_ns += 1;
    cr_assert(home_of(find(100), 0) == 5 && queries == 2);
    put(100, 6);
    query.generation++;
    cr_assert(home_of(find(100), 0) == 6 && queries == 3);
}

Test(placement, of_an_open_grid_does_not_change) {
    put(100, 3);
    const tpi_placement *open = find(100);
    put(100, 5);
    now_ns += SECOND_NS;
    query.in_use = 1;
    cr_assert(home_of(find(100), 0) == 3 && home_of(open, 0) == 3);
}

/* The grids are small enough for one query each. */
Test(placement, the_longest_unused_makes_room) {
    for (int tiles = 1; tiles <= 100; tiles++) (void)find(tiles), (void)find(120);
    cr_assert_eq(queries, 101);
    for (int tiles = 100; tiles > 100 - 63; tiles--) (void)find(tiles);
    cr_assert_eq(queries, 101);
    (void)find(1);
    cr_assert_eq(queries, 102);
}

Test(placement, missing_pages_are_split_evenly_and_looked_for_three_times) {
    put(80, -ENOENT);
    for (int tile = 0; tile < 80; tile++) cr_assert_eq(home_of(find(80), tile), tile / 10);
    cr_assert_eq(queries, 3);
}

Test(placement, a_page_that_hides_keeps_its_home) {
    put(80, 4);
    (void)find(80);
    put(40, -ENOENT);
    memory[79] = 1;
    now_ns += SECOND_NS;
    for (int tile = 0; tile < 80; tile++) cr_assert_eq(home_of(find(80), tile), tile < 79 ? 4 : 1);
}

Test(placement, a_refusal_is_remembered_too) {
    is_refused = true;
    for (int tile = 0; tile < 80; tile++) cr_assert_eq(home_of(find(80), tile), tile / 10);
    cr_assert_eq(queries, 1);
}

typedef struct {
    int runs[MAX_TILES], homes[MAX_TILES];
    bool thread_ids[257];
} record;

static tp_status note_tile(const void *data, void *context, int64_t tile, const tpi_tile_env *env) {
    (void)data;
    record *seen = context;
    seen->runs[tile]++;
    seen->homes[tile] = env->home;
    seen->thread_ids[env->thread_id] = true;
    return TP_OK;
}

static void run_and_check(tpi_scheduler *scheduler, int tiles, int team) {
    record *seen = calloc(1, sizeof *seen);
    const tpi_grid grid = {
        .run_tile = note_tile, .tile_address = tile_address, .tiles = tiles, .max_threads = team};
    const tpi_job job = {.grids = &grid, .grid_count = 1, .context = seen};
    cr_assert_eq(tpi_scheduler_run(scheduler, &job), TP_OK);
    int wrong = 0, threads = 0;
    for (int tile = 0; tile < MAX_TILES; tile++)
        wrong += tile < tiles ? seen->runs[tile] != 1 || seen->homes[tile] != memory[tile]
                              : seen->runs[tile];
    for (int id = 0; id <= 256; id++) threads += seen->thread_ids[id];
    free(seen);
    cr_assert(wrong == 0 && threads <= team, "%d tiles: %d wrong, on %d threads of %d", tiles,
              wrong, threads, team);
}

Test(placement, every_tile_runs_once_from_its_home_on_256_threads) {
    const int teams[] = {2, 3, 9, 100, 256}, counts[] = {2, 7, 255, 2048, 2049, 4097, MAX_TILES};
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "pack:8 [numa] core:32 pu:1", 1), 0);
    scatter(16);
    for (int turn = 0; turn < 5 * 7; turn++) {
        tpi_scheduler *scheduler = NULL;
        cr_assert_eq(tpi_scheduler_create(&(tp_device_options){.spin_us = TP_NO_SPIN}, &scheduler),
                     TP_OK);
        run_and_check(scheduler, counts[turn % 7], teams[turn / 7]);
        tpi_scheduler_release(scheduler);
    }
}
