#include "src/sched/scratch.h"

#include "src/base/status.h"

tp_status tpi_scratch_supply(tpi_scratch *scratch, size_t bytes) {
    if (bytes > PTRDIFF_MAX - sizeof(tpi_scratch_block)) {
        return TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: %zu bytes of scratch", bytes);
    }
    tpi_scratch_block *block = tpi_alloc_aligned(sizeof *block + bytes);
    if (!block) return TP_OUT_OF_MEMORY;
    block->bytes = bytes;
    tpi_free(atomic_exchange(&scratch->spare, block));
    return TP_OK;
}

void tpi_scratch_free(tpi_scratch *scratch) {
    tpi_free(scratch->current);
    tpi_free(atomic_load(&scratch->spare));
}
