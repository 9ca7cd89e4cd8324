#include "tests/numa/guest/watch.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAUSE_US = 2000, MAX_PAUSES = 15000 };

static bool await(const atomic_int *count, int least) {
    for (int pauses = 0; *count < least && pauses < MAX_PAUSES; pauses++) usleep(PAUSE_US);
    return *count >= least;
}

static int node_of_scratch(char *scratch, size_t bytes) {
    memset(scratch, 1, bytes);
    const int node = page_node(scratch + bytes - 1);
    for (size_t at = 0; at < bytes; at += PAGE) {
        if (page_node(scratch + at) != node) return -1;
    }
    return node;
}

static bool meet(watch *self, const tile_record *seen) {
    self->has_come[seen->worker] = true;
    self->arrived++;
    if (!await(&self->arrived, self->meeting)) return false;
    int nobody = -1;
    const bool goes_on =
        !self->stalls || (seen->node == self->runner_node &&
                          atomic_compare_exchange_strong(&self->runner, &nobody, seen->worker));
    return goes_on || await(&self->finished, self->tiles - (self->meeting - 1));
}

static int run_tile(void *context, const tp_tile *tile) {
    watch *self = context;
    tile_record *seen = &self->seen[tile->index[0]];
    *seen = (tile_record){.runs = seen->runs + 1,
                          .home = tile->home,
                          .worker = tile->worker,
                          .node = current_node(),
                          .turn = self->started++};
    if (self->writes) self->memory[(size_t)tile->index[0] * self->stride] = 1;
    if (self->scratch_bytes)
        seen->scratch_node = node_of_scratch(tile->scratch, self->scratch_bytes);
    if (self->meeting && !self->has_come[tile->worker]) {
        (void)sched_getaffinity(0, sizeof seen->cpus, &seen->cpus);
        if (!meet(self, seen)) return 1;
    }
    self->finished++;
    return 0;
}

static const void *tile_address(void *context, const int64_t index[TP_MAX_GRID_RANK]) {
    const watch *self = context;
    return self->memory + (size_t)index[0] * self->stride;
}

watch *new_watch(int tiles) {
    watch *self = (watch *)map_pages(sizeof *self / PAGE + 1);
    self->memory = map_pages((size_t)tiles);
    self->stride = PAGE;
    self->tiles = tiles;
    return self;
}

void run_watched(tp_device *device, watch *self) {
    self->started = self->arrived = self->finished = 0;
    self->runner = -1;
    memset(self->has_come, 0, sizeof self->has_come);
    memset(self->seen, 0, (size_t)self->tiles * sizeof *self->seen);
    const tp_status status =
        tp_run_kernel(device, &(tp_kernel){.run_tile = run_tile,
                                           .context = self,
                                           .rank = 1,
                                           .dims = {self->tiles},
                                           .scratch_bytes = self->scratch_bytes,
                                           .max_threads = self->max_threads,
                                           .tile_address = tile_address});
    if (status != TP_OK) cr_assert_fail("%s", tp_last_error());
    for (int tile = 0; tile < self->tiles; tile++) {
        if (self->seen[tile].runs != 1)
            cr_assert_fail("tile %d ran %d times", tile, self->seen[tile].runs);
    }
}

void expect_homes_at_pages(const watch *self) {
    for (int tile = 0; tile < self->tiles; tile++) {
        const int node = page_node(self->memory + (size_t)tile * self->stride);
        if (self->seen[tile].home != node)
            cr_assert_fail("tile %d has home %d, and lies on %d", tile, self->seen[tile].home,
                           node);
    }
}

void expect_first_tiles_at_home(const watch *self) {
    cr_assert(self->meeting > 0 && self->arrived == self->meeting);
    for (const tile_record *seen = self->seen; seen != self->seen + self->tiles; seen++) {
        if (seen->turn < self->meeting && seen->home != seen->node)
            cr_assert_fail("a thread of node %d began with a tile of %d", seen->node, seen->home);
    }
}
