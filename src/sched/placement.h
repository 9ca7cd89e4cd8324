/* The home of each tile of a grid: the domain nearest to its pages. The system is asked
 * where a sample of the pages lies, and the answer is kept for later runs on the same memory. */
#ifndef TILEPOOL_SCHED_PLACEMENT_H
#define TILEPOOL_SCHED_PLACEMENT_H

#include "src/sched/topology.h"
#include "src/sched/work.h"

enum { TPI_MAX_SAMPLES = 2048 };

/* Orders the tiles by home. One sample speaks for a chunk of 1 << shift tiles, so a position in the
 * order may lie past the last tile. */
typedef struct {
    int64_t tiles;
    int shift;
    uint16_t ends[TPI_MAX_DOMAINS];  /* where each domain's chunks end in the order */
    uint16_t order[TPI_MAX_SAMPLES]; /* ascending within a domain */
} tpi_placement;

static inline int64_t tpi_placed_tile(const tpi_placement *placement, int64_t position) {
    const int shift = placement->shift;
    return (int64_t)placement->order[position >> shift] << shift | (position & ((1 << shift) - 1));
}

static inline int64_t tpi_placed_end(const tpi_placement *placement, int domain) {
    return domain < 0 ? 0 : (int64_t)placement->ends[domain] << placement->shift;
}

/* One thread uses a cache at a time. Free it with tpi_free. */
typedef struct tpi_placement_cache tpi_placement_cache;

tpi_placement_cache *tpi_placement_cache_create(void);
void tpi_placement_cache_clear(tpi_placement_cache *cache);

typedef struct {
    const tpi_topology *topology;
    const tpi_grid *grid;
    void *context;
    unsigned generation; /* a new one makes all older placements stale */
    int in_use;          /* so many of the latest placements are in use, and must not change */
} tpi_placement_query;

/* Returns NULL if the grid's tiles have no addresses. */
const tpi_placement *tpi_placement_find(tpi_placement_cache *cache,
                                        const tpi_placement_query *query);

#endif
