/* A tile's home is the node of its pages, in memory that the library did not allocate. */
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/numa/guest/watch.h"

GUEST_SUITE(homes);

enum { TILES = 96, PAST_LIFETIME_US = 1100000 };

static atomic_int queries;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
long __real_move_pages(int pid, unsigned long count, void **pages, const int *to, int *at, int how);

long __wrap_move_pages(int pid, unsigned long count, void **pages, const int *to, int *at,
                       int how) {
    queries++;
    return __real_move_pages(pid, count, pages, to, at, how);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static watch *reversed(void) {
    watch *self = new_watch(TILES);
    const size_t each = TILES / (size_t)nodes;
    for (int node = 0; node < nodes; node++)
        put_pages(self->memory + (size_t)node * each * PAGE, each, nodes - 1 - node);
    return self;
}

static int scattered_node(size_t index) {
    return (int)((index * 2654435761U >> 13) % (size_t)nodes);
}

static watch *scattered(void) {
    watch *self = new_watch(TILES);
    for (size_t tile = 0; tile < TILES; tile++)
        put_pages(self->memory + tile * PAGE, 1, scattered_node(tile));
    return self;
}

Test(homes, follow_the_pages_for_every_caller_and_team) {
    tp_device *device = new_device((tp_device_options){0});
    watch *layouts[] = {reversed(), scattered(), new_watch(TILES)};
    put_pages(layouts[2]->memory, TILES, nodes - 1);
    for (int team = 2; team <= nodes * CPUS_PER_NODE; team++) {
        for (int turn = 0; turn < 3 * nodes; turn++) {
            watch *self = layouts[turn % 3];
            run_on_node(turn / 3);
            self->max_threads = team;
            run_watched(device, self);
            expect_homes_at_pages(self);
        }
    }
}

Test(homes, a_small_team_is_drawn_from_the_node_of_the_pages) {
    tp_device *device = new_device((tp_device_options){0});
    watch *self = new_watch(TILES);
    put_pages(self->memory, TILES, nodes - 1);
    self->max_threads = self->meeting = 1 + CPUS_PER_NODE;
    run_on_node(0);
    run_watched(device, self);
    cr_assert_eq(self->arrived, self->max_threads);
    for (const tile_record *seen = self->seen; seen != self->seen + TILES; seen++) {
        if (seen->worker != 0 && seen->node != nodes - 1)
            cr_assert_fail("worker %d of node %d took part", seen->worker, seen->node);
    }
}

/* One sample speaks for four tiles here, and the last for one. */
Test(homes, hold_with_more_tiles_than_samples) {
    enum { MANY = 6145, TILES_PER_PAGE = 16 };
    watch *self = new_watch(MANY);
    self->stride = PAGE / TILES_PER_PAGE;
    for (size_t page = 0; page <= MANY / TILES_PER_PAGE; page++)
        put_pages(self->memory + page * PAGE, 1, scattered_node(page));
    run_watched(new_device((tp_device_options){0}), self);
    expect_homes_at_pages(self);
}

Test(homes, untouched_pages_are_split_evenly_then_found) {
    tp_device *device = new_device((tp_device_options){0});
    watch *self = new_watch(TILES);
    run_watched(device, self);
    for (int tile = 0; tile < TILES; tile++) {
        if (self->seen[tile].home != tile * nodes / TILES ||
            page_node(self->memory + (size_t)tile * PAGE) >= 0)
            cr_assert_fail("tile %d has home %d, or a page", tile, self->seen[tile].home);
    }
    self->writes = true;
    run_watched(device, self);
    run_watched(device, self);
    expect_homes_at_pages(self);
}

/* The kernel's balancer protects pages in the same way, until their next use. */
Test(homes, follow_pages_that_migrate_and_stay_with_pages_that_hide) {
    tp_device *device = new_device((tp_device_options){0});
    watch *moved = reversed(), *hidden = scattered();
    run_watched(device, moved);
    run_watched(device, hidden);
    put_pages(moved->memory, TILES / 2, 0);
    cr_assert_eq(mprotect(hidden->memory, TILES * PAGE, PROT_NONE), 0);
    usleep(PAST_LIFETIME_US);
    run_watched(device, moved);
    run_watched(device, hidden);
    cr_assert_eq(mprotect(hidden->memory, TILES * PAGE, PROT_READ), 0);
    expect_homes_at_pages(moved);
    expect_homes_at_pages(hidden);
}

Test(homes, are_asked_for_once_a_second) {
    tp_device *device = new_device((tp_device_options){0});
    watch *self = reversed();
    const time_t start = time(NULL);
    for (int run = 0; run < 100; run++) run_watched(device, self);
    cr_assert(queries >= 1 && queries <= 2 + time(NULL) - start, "%d queries", queries);
    expect_homes_at_pages(self);
}
