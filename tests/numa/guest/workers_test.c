/* Where threads run, where their scratch lies, and in which order they take tiles. */
#include <numa.h>
#include <pthread.h>

#include "tests/numa/guest/watch.h"

GUEST_SUITE(workers);

enum { TILES = 96 };

/* Neighbouring tiles lie on different nodes, and every thread takes part. */
static watch *striped_meeting(void) {
    watch *self = new_watch(TILES);
    for (int tile = 0; tile < TILES; tile++)
        put_pages(self->memory + (size_t)tile * PAGE, 1, (tile + 1) % nodes);
    self->meeting = nodes * CPUS_PER_NODE;
    return self;
}

Test(workers, the_device_describes_the_machine) {
    tp_device *device = new_device((tp_device_options){0});
    tp_device_info info;
    OK(tp_device_query(device, &info));
    cr_assert(info.numa_nodes == nodes && info.threads == nodes * CPUS_PER_NODE);
    for (int index = 0; index < nodes; index++) {
        tp_numa_info node;
        OK(tp_device_query_numa(device, index, &node));
        cr_assert(node.node == index && node.threads == CPUS_PER_NODE);
        cr_assert_eq(node.bytes, (uint64_t)numa_node_size64(index, NULL));
    }
}

static void expect_binding(tp_device *device, const tile_record *seen, bool pinned) {
    tp_worker_info worker;
    OK(tp_device_query_worker(device, seen->worker, &worker));
    cr_assert(worker.is_running && worker.is_bound && worker.node == seen->node);
    cpu_set_t wanted = {0};
    for (int cpu = 0; cpu < nodes * CPUS_PER_NODE; cpu++) {
        if (pinned ? cpu == seen->worker - 1 : cpu / CPUS_PER_NODE == seen->node)
            CPU_SET((size_t)cpu, &wanted);
    }
    cr_assert(CPU_EQUAL(&seen->cpus, &wanted), "worker %d has another mask", seen->worker);
}

Test(workers, are_bound_to_their_node_or_pinned_and_the_caller_is_neither) {
    watch *self = striped_meeting();
    for (int pinned = 0; pinned < 2; pinned++) {
        tp_device *device = new_device((tp_device_options){.pin_workers = pinned});
        run_watched(device, self);
        for (const tile_record *seen = self->seen; seen != self->seen + TILES; seen++) {
            if (seen->turn >= self->meeting) continue;
            if (seen->worker == 0) cr_assert_eq(CPU_COUNT(&seen->cpus), self->meeting);
            if (seen->worker > 0) expect_binding(device, seen, pinned);
        }
    }
}

static void expect_local_scratch(const watch *self) {
    for (const tile_record *seen = self->seen; seen != self->seen + TILES; seen++) {
        if (seen->scratch_node != seen->node)
            cr_assert_fail("worker %d runs on node %d, with scratch on %d", seen->worker,
                           seen->node, seen->scratch_node);
    }
}

Test(workers, have_scratch_on_their_own_node_as_it_grows) {
    tp_device *device = new_device((tp_device_options){0});
    watch *self = striped_meeting();
    run_on_node(nodes - 1);
    for (self->scratch_bytes = 100; self->scratch_bytes < 100000; self->scratch_bytes *= 20) {
        run_watched(device, self);
        expect_local_scratch(self);
    }
}

static void expect_nearest_first(const watch *self) {
    int distances[TILES];
    for (int tile = 0; tile < TILES; tile++) {
        const tile_record *seen = &self->seen[tile];
        if (seen->turn >= self->meeting && seen->worker != self->runner)
            cr_assert_fail("the stalled worker %d ran tile %d", seen->worker, tile);
        distances[seen->turn] =
            numa_distance(self->runner_node, page_node(self->memory + (size_t)tile * PAGE));
    }
    for (int turn = self->meeting + 1; turn < TILES; turn++) {
        if (distances[turn] < distances[turn - 1])
            cr_assert_fail("node %d took a tile at distance %d before one at %d", self->runner_node,
                           distances[turn - 1], distances[turn]);
    }
}

static uint64_t remote_steals(tp_device *device) {
    uint64_t steals = 0;
    for (int id = 0; id <= nodes * CPUS_PER_NODE; id++) {
        tp_worker_info worker;
        OK(tp_device_query_worker(device, id, &worker));
        steals += worker.remote_steals;
    }
    return steals;
}

/* Every thread but one stalls in its first tile, so the order of the rest is that one's choice. */
Test(workers, take_their_own_node_first_and_then_finish_stalled_nodes_nearest_first) {
    watch *self = striped_meeting();
    self->stalls = true;
    for (int turn = 0; turn < nodes * nodes; turn++) {
        run_on_cpus(0, self->meeting);
        tp_device *device = new_device((tp_device_options){0}); /* with no thief of the last run */
        run_on_node(turn / nodes);
        self->runner_node = turn % nodes;
        run_watched(device, self);
        expect_first_tiles_at_home(self);
        expect_nearest_first(self);
        cr_assert_eq(remote_steals(device),
                     (uint64_t)((nodes - 1) * (TILES / nodes - CPUS_PER_NODE)));
        tp_device_destroy(device);
    }
}

typedef struct {
    tp_task *task;
    void *argument;
    int index;
    pthread_t thread;
} pending_task;

static void *run_errand(void *argument) {
    const pending_task *self = argument;
    self->task(self->argument, self->index);
    return NULL;
}

/* Its tasks run on the processors in reverse, which the library cannot guess. */
static void parallel_for(void *context, int count, tp_task *task, void *argument) {
    (void)context;
    pending_task pending_tasks[MAX_THREADS];
    for (int index = 0; index < count; index++) {
        pending_tasks[index] = (pending_task){.task = task, .argument = argument, .index = index};
        run_on_cpus(count - 1 - index, 1);
        cr_assert_eq(
            pthread_create(&pending_tasks[index].thread, NULL, run_errand, &pending_tasks[index]),
            0);
    }
    for (int index = 0; index < count; index++) pthread_join(pending_tasks[index].thread, NULL);
}

Test(workers, of_an_executor_find_the_tiles_and_scratch_of_where_they_run) {
    watch *self = striped_meeting();
    self->scratch_bytes = 3 * PAGE;
    run_watched(new_device((tp_device_options){.executor = {parallel_for, NULL}}), self);
    expect_homes_at_pages(self);
    expect_first_tiles_at_home(self);
    expect_local_scratch(self);
}
