#include "src/sched/thread_state.h"

#include "src/base/status.h"
#include "src/sched/pages.h"

/* The pages stay untouched, so that without a node or a policy they land beside their owner. */
static void *own_pages(const tpi_scratch *scratch, size_t bytes) {
    void *pages = tpi_pages_map(bytes, 0);
    if (!pages) return NULL;
    const bool is_placed = tpi_pages_prefer(pages, bytes, scratch->node);
    if (!is_placed) (void)tpi_pages_advise_huge(pages, bytes, false);
    return pages;
}

static tpi_scratch_block *new_block(const tpi_scratch *scratch, size_t bytes) {
    tpi_scratch_block *block =
        tpi_alloc_aligned(sizeof *block + (scratch->has_own_pages ? 0 : bytes));
    if (!block) return NULL;
    block->bytes = bytes;
    block->data = scratch->has_own_pages ? own_pages(scratch, bytes) : block->on_heap;
    if (block->data) return block;
    tpi_free(block);
    return NULL;
}

static void free_block(const tpi_scratch *scratch, tpi_scratch_block *block) {
    if (block && scratch->has_own_pages) tpi_pages_unmap(block->data, block->bytes);
    tpi_free(block);
}

tp_status tpi_scratch_supply(tpi_scratch *scratch, size_t bytes) {
    if (bytes > PTRDIFF_MAX - sizeof(tpi_scratch_block)) {
        return TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: %zu bytes of scratch", bytes);
    }
    tpi_scratch_block *block = new_block(scratch, bytes);
    if (!block) return TP_OUT_OF_MEMORY;
    free_block(scratch, atomic_exchange(&scratch->spare, block));
    return TP_OK;
}

void tpi_thread_state_init(tpi_thread_state *state, const tpi_topology *topology, int thread_id,
                           int node) {
    state->thread_id = thread_id;
    state->scratch.has_own_pages = topology->node_count > 1;
    state->scratch.node = hwloc_topology_is_thissystem(topology->machine) ? node : TP_NO_NUMA_NODE;
}

void tpi_thread_state_free(tpi_thread_state *state) {
    free_block(&state->scratch, state->scratch.current);
    free_block(&state->scratch, atomic_load(&state->scratch.spare));
}

void tpi_thread_state_add_counters(const tpi_thread_state *state, tp_worker_info *info) {
    info->tiles += state->tiles;
    info->local_steals += state->local_steals;
    info->remote_steals += state->remote_steals;
    info->sleeps += state->sleeps;
}
