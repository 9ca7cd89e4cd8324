/* An arena holds the values that one run passes from one grid to the next. All plans of a device
 * share one pool of arenas, which has as many as were ever in flight at once.
 *
 * The launches of a stream run in turn, so they share an arena however many are queued. A launch
 * may therefore resize an arena that is in use: the new block waits for the next run to begin.
 *
 * The pool has no lock: its owner serializes the calls. */
#ifndef TILEPOOL_SCHED_ARENA_H
#define TILEPOOL_SCHED_ARENA_H

#include "src/sched/topology.h"

typedef struct tpi_arena tpi_arena;

typedef struct {
    const tpi_topology *topology;
    tpi_arena *first;
} tpi_arena_pool;

/* Reserves at least `bytes` for one run. `stream` is NULL unless the run is a launch. A failure
 * gives NULL, and sets the thread's message. */
tpi_arena *tpi_arena_take(tpi_arena_pool *pool, const tp_stream *stream, size_t bytes);

/* The arena's memory, aligned to a cache line, for a run of `plan` that begins now. */
char *tpi_arena_begin(const tpi_arena_pool *pool, tpi_arena *arena, const tp_plan *plan);

void tpi_arena_release(const tpi_arena_pool *pool, tpi_arena *arena);

/* Cuts larger arenas down to `bytes`, which is enough for any run that may still come. With 0 it
 * empties the pool. */
void tpi_arenas_shrink(tpi_arena_pool *pool, size_t bytes);

#endif
