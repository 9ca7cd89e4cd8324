/* One thread's scratch memory. Another thread can enlarge it while it is in use, so its owner
 * never allocates: the larger block waits until the owner needs it. */
#ifndef TILEPOOL_SCHED_SCRATCH_H
#define TILEPOOL_SCHED_SCRATCH_H

#include <stdatomic.h>

#include "src/base/alloc.h"
#include "tilepool.h"

typedef struct {
    size_t bytes;
    void *data;
    _Alignas(TPI_CACHE_LINE) unsigned char on_heap[];
} tpi_scratch_block;

typedef struct {
    tpi_scratch_block *current;
    tpi_scratch_block *_Atomic spare; /* the next block, or else the one that was outgrown */
    bool has_own_pages;               /* the heap's may already lie on any node */
    int node; /* for those pages; TP_NO_NUMA_NODE leaves it to the first touch */
} tpi_scratch;

/* From any thread. `bytes` is no less than the owner may ask for from now on. */
tp_status tpi_scratch_supply(tpi_scratch *scratch, size_t bytes);

/* For the owner, once at least `bytes` were supplied. */
static inline void *tpi_scratch_get(tpi_scratch *scratch, size_t bytes) {
    tpi_scratch_block *block = scratch->current;
    if (block && block->bytes >= bytes) return block->data;
    scratch->current = NULL; /* a fork at this point must not find one block in both fields */
    scratch->current = atomic_exchange(&scratch->spare, block);
    return scratch->current->data;
}

void tpi_scratch_free(tpi_scratch *scratch);

#endif
