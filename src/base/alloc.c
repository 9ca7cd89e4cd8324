#include "src/base/alloc.h"

#include <stdlib.h>

#include "src/base/status.h"

static void *checked(void *block, size_t count, size_t size) {
    if (!block) tpi_set_error("out of memory: cannot allocate %zu x %zu bytes", count, size);
    return block;
}

void *tpi_alloc(size_t count, size_t size) {
    return checked(calloc(count ? count : 1, size), count, size);
}

void *tpi_alloc_aligned(size_t bytes) {
    void *block = NULL;
    if (posix_memalign(&block, TPI_CACHE_LINE, bytes ? bytes : 1) != 0) block = NULL;
    return checked(block, 1, bytes);
}

void *tpi_resize(void *block, size_t count, size_t size) {
    return checked(reallocarray(block, count ? count : 1, size), count, size);
}

void tpi_free(void *block) { free(block); }
