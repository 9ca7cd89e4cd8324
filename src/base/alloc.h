/* All of the library's heap memory comes from here. A failure sets the thread's message. */
#ifndef TILEPOOL_BASE_ALLOC_H
#define TILEPOOL_BASE_ALLOC_H

#include <stddef.h>

enum { TPI_CACHE_LINE = 64 };

/* Zeroed, for `count` items of `size` bytes. NULL only on failure, also when count is 0. */
void *tpi_alloc(size_t count, size_t size);

/* Not zeroed, and aligned to a cache line. */
void *tpi_alloc_aligned(size_t bytes);

/* Resizes a block from tpi_alloc (or NULL). New bytes are not zeroed; on failure it is kept. */
void *tpi_resize(void *block, size_t count, size_t size);

void tpi_free(void *block);

#endif
