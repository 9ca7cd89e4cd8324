/* A kernel whose tiles record where they ran. The test's thread asserts afterwards. */
#ifndef TESTS_NUMA_GUEST_WATCH_H
#define TESTS_NUMA_GUEST_WATCH_H

#include <sched.h>
#include <stdatomic.h>

#include "tests/numa/guest/machine.h"

enum { MAX_TILES = 8192 };

typedef struct {
    int runs, home, worker;
    int node;         /* where it ran */
    int turn;         /* how many tiles started before it */
    int scratch_node; /* of all its scratch; -1 if that is on several */
    cpu_set_t cpus;   /* its thread's mask */
} tile_record;

typedef struct {
    char *memory; /* tile i has the address memory + i * stride */
    size_t stride;
    int tiles, max_threads;
    size_t scratch_bytes;
    bool writes; /* to that address */
    /* Each thread waits in its first tile until this many have come, so none is robbed of it. */
    int meeting;
    /* Then all stay there until the other tiles are done, but for one thread of runner_node. */
    bool stalls;
    int runner_node;

    atomic_int started, arrived, finished, runner;
    bool has_come[MAX_THREADS + 1];
    tile_record seen[MAX_TILES];
} watch;

/* A page to each tile. The test's end frees it. */
watch *new_watch(int tiles);

/* Requires that every tile runs once. */
void run_watched(tp_device *device, watch *self);

/* Requires that every tile's home is the node of its page. */
void expect_homes_at_pages(const watch *self);

/* Requires that the tile in which each thread waited at the meeting was of its own node. */
void expect_first_tiles_at_home(const watch *self);

#endif
