#include "src/base/alloc.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/status.h"

/* While it has no functions, the C library's are used. */
static tp_allocator host;

/* A block must go back to the allocator that gave it. */
static atomic_size_t live_blocks;

tp_status tp_set_allocator(const tp_allocator *allocator) {
    if (allocator) {
        TPI_TRY(
            tpi_check_reserved("allocator", allocator->reserved, TPI_COUNT(allocator->reserved)));
        if (!allocator->allocate) return TPI_INVALID("allocator.allocate is NULL");
        if (!allocator->release) return TPI_INVALID("allocator.release is NULL");
    }
    const size_t live = live_blocks;
    if (live > 0) {
        return TPI_FAIL(TP_UNSUPPORTED,
                        "the allocator cannot change while objects hold %zu of its blocks", live);
    }
    host = allocator ? *allocator : (tp_allocator){0};
    return TP_OK;
}

static void *from_c_library(size_t bytes, size_t alignment, bool zeroed) {
    if (zeroed) return calloc(1, bytes);
    void *block = NULL;
    if (alignment <= alignof(max_align_t)) return malloc(bytes);
    return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

static void *from_host(size_t bytes, size_t alignment, bool zeroed) {
    void *block = host.allocate(host.context, bytes, alignment);
    return block && zeroed ? memset(block, 0, bytes) : block;
}

static void *take(size_t count, size_t size, size_t alignment, bool zeroed) {
    ptrdiff_t bytes = 0;
    void *block = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes))
        block = (host.allocate ? from_host : from_c_library)(bytes ? (size_t)bytes : 1, alignment,
                                                             zeroed);
    if (block) {
        live_blocks++;
    } else {
        tpi_set_error("out of memory: cannot allocate %zu x %zu bytes", count, size);
    }
    return block;
}

void *tpi_alloc(size_t count, size_t size) { return take(count, size, alignof(max_align_t), true); }

void *tpi_alloc_aligned(size_t bytes) { return take(1, bytes, TPI_CACHE_LINE, false); }

void *tpi_grow(void *block, size_t kept, size_t count, size_t size) {
    void *grown = take(count, size, alignof(max_align_t), false);
    if (!grown) return NULL;
    if (kept > 0) memcpy(grown, block, kept * size);
    tpi_free(block);
    return grown;
}

void *tpi_make_room(void *block, int count, int *capacity, size_t size) {
    if (count < *capacity) return block;
    const int larger = 2 * *capacity + 4;
    void *grown = tpi_grow(block, (size_t)count, (size_t)larger, size);
    if (grown) *capacity = larger;
    return grown;
}

void tpi_free(void *block) {
    if (!block) return;
    if (host.release) {
        host.release(host.context, block);
    } else {
        free(block);
    }
    live_blocks--;
}
