/* Whole pages: mapping them, asking for their nodes, and finding where they lie. Nodes have the
 * system's numbers. Each request that returns a bool is false if the system refused it. */
#ifndef TILEPOOL_SCHED_PAGES_H
#define TILEPOOL_SCHED_PAGES_H

#include <limits.h>

#include "tilepool.h"

enum { TPI_HUGE_PAGE_BYTES = 2 << 20 };

size_t tpi_page_bytes(void);

/* The pages are zeroed and untouched. `alignment` is a power of two, or 0 for a page. A failure
 * sets the thread's message. */
void *tpi_pages_map(size_t bytes, size_t alignment);
void tpi_pages_unmap(void *pages, size_t bytes);

/* Makes pages untouched again. Their contents are lost. */
void tpi_pages_discard(void *pages, size_t bytes);

/* These place pages that are still untouched. A full node spills to others, so the process is
 * never killed for it. */
bool tpi_pages_prefer(void *pages, size_t bytes, int node);
bool tpi_pages_interleave(void *pages, size_t bytes, const int *nodes, int count);

/* Small mappings need this advice too: neighbours merge, and one huge page could then span several.
 */
bool tpi_pages_advise_huge(void *pages, size_t bytes, bool wanted);

/* Gives each address's node, or a negative number if it has no page yet, or none that is
 * accessible just now. It touches none. */
bool tpi_pages_locate(const void **addresses, int count, int *nodes);

enum { TPI_WORD_BITS = CHAR_BIT * sizeof(unsigned long), TPI_NODE_WORDS = 1024 / TPI_WORD_BITS };

/* The nodes that the calling thread's cpuset allows. False if the system will not say. */
bool tpi_pages_allowed_nodes(unsigned long mask[TPI_NODE_WORDS]);

/* Returns pages to placement by first touch, which also merges their mappings. */
void tpi_pages_unplace(void *pages, size_t bytes);

#endif
