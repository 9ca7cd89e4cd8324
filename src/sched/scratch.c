#include "src/sched/scratch.h"

#include "src/base/status.h"
#include "src/sched/pages.h"

static tpi_scratch_block *new_block(const tpi_scratch *scratch, size_t bytes) {
    if (!scratch->has_own_pages) return tpi_alloc_aligned(bytes);
    void *pages = tpi_pages_map(bytes, 0);
    if (pages && scratch->node != TP_NO_NODE) (void)tpi_pages_prefer(pages, bytes, scratch->node);
    return pages;
}

static void free_block(const tpi_scratch *scratch, tpi_scratch_block *block) {
    if (block && scratch->has_own_pages) {
        tpi_pages_unmap(block, sizeof *block + block->bytes);
    } else {
        tpi_free(block);
    }
}

tp_status tpi_scratch_supply(tpi_scratch *scratch, size_t bytes) {
    if (bytes > PTRDIFF_MAX - sizeof(tpi_scratch_block)) {
        return TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: %zu bytes of scratch", bytes);
    }
    tpi_scratch_block *block = new_block(scratch, sizeof *block + bytes);
    if (!block) return TP_OUT_OF_MEMORY;
    block->bytes = bytes;
    free_block(scratch, atomic_exchange(&scratch->spare, block));
    return TP_OK;
}

void tpi_scratch_free(tpi_scratch *scratch) {
    free_block(scratch, scratch->current);
    free_block(scratch, atomic_load(&scratch->spare));
}
