/* What a thread needs to run tiles: its id, its scratch memory and its counters. One thread uses a
 * state at a time, and is called its owner. */
#ifndef TILEPOOL_SCHED_THREAD_STATE_H
#define TILEPOOL_SCHED_THREAD_STATE_H

#include <stdatomic.h>

#include "src/base/alloc.h"
#include "src/sched/topology.h"
#include "src/sched/wait.h"

typedef struct {
    size_t bytes;
    void *data;
    _Alignas(TPI_CACHE_LINE) unsigned char on_heap[];
} tpi_scratch_block;

/* The owner never allocates. Another thread supplies a larger block, even while the current one is
 * in use, and that block waits until the owner needs it. */
typedef struct {
    tpi_scratch_block *current;
    tpi_scratch_block *_Atomic spare; /* the next block, or else the one that was outgrown */
    bool has_own_pages;               /* the heap's may already lie on any node */
    int node; /* for those pages; TP_NO_NUMA_NODE leaves it to the first touch */
} tpi_scratch;

typedef struct {
    tpi_scratch scratch;
    int thread_id; /* as in tpi_tile_env */
    _Atomic uint64_t tiles, local_steals, remote_steals, sleeps;
    char padding[TPI_PADDING];
} tpi_thread_state;

/* Fills in a zeroed state. `node` is TP_NO_NUMA_NODE for a thread of the host's. */
void tpi_thread_state_init(tpi_thread_state *state, const tpi_topology *topology, int thread_id,
                           int node);
void tpi_thread_state_free(tpi_thread_state *state);

void tpi_thread_state_add_counters(const tpi_thread_state *state, tp_worker_info *info);

/* A counter has one writer, which needs no locked instruction. */
static inline void tpi_counter_add(_Atomic uint64_t *counter, uint64_t more) {
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + more,
                          memory_order_relaxed);
}

/* Any thread may supply scratch. From now on the owner asks for at most `bytes`. */
tp_status tpi_scratch_supply(tpi_scratch *scratch, size_t bytes);

/* Only the owner gets its scratch, and only once at least `bytes` have been supplied. */
static inline void *tpi_scratch_get(tpi_scratch *scratch, size_t bytes) {
    tpi_scratch_block *block = scratch->current;
    if (block && block->bytes >= bytes) return block->data;
    scratch->current = NULL; /* a fork at this point must not find one block in both fields */
    scratch->current = atomic_exchange(&scratch->spare, block);
    return scratch->current->data;
}

#endif
