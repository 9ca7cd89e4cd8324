/* All of the library's heap memory comes from here. A failure sets the thread's message. */
#ifndef TILEPOOL_BASE_ALLOC_H
#define TILEPOOL_BASE_ALLOC_H

#include <stddef.h>

enum { TPI_CACHE_LINE = 64 };

/* Zeroed, for `count` items of `size` bytes. NULL only on failure, also when count is 0. */
void *tpi_alloc(size_t count, size_t size);

/* Not zeroed, and aligned to a cache line. */
void *tpi_alloc_aligned(size_t bytes);

/* Moves the first `kept` items of a block (or NULL) to one for `count`. The others are not zeroed.
 * On failure the block stays. */
void *tpi_grow(void *block, size_t kept, size_t count, size_t size);

/* Returns a block with room for an item after the first `count`: this one, or a larger one that
 * they moved to. On failure the block and its capacity stay. */
void *tpi_make_room(void *block, int count, int *capacity, size_t size);

void tpi_free(void *block);

#endif
