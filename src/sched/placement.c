#include "src/sched/placement.h"

#include <string.h>

#include "src/base/alloc.h"
#include "src/sched/pages.h"
#include "src/sched/wait.h"

enum {
    ENTRIES = 64,
    MAX_TILES = 1 << 30,      /* so that positions fit where tiles do */
    LIFETIME_NS = 1000000000, /* pages migrate, and the host's allocator reuses addresses */
    MAX_RETRIES = 2, /* for pages that did not exist yet, since a run may have written them */
    BATCH = 128
};

/* Grids with equal keys are taken to work on the same memory. If they do not, only speed suffers.
 */
typedef struct {
    int64_t tiles;
    const void *first, *middle, *last;
    uint64_t generation;
} key;

typedef struct {
    key key;
    uint64_t last_use;
    int64_t expires_ns; /* 0 until the first look */
    int retries;
} entry;

struct tpi_placement_cache {
    uint64_t uses;
    entry entries[ENTRIES];
    tpi_placement placements[ENTRIES];
};

tpi_placement_cache *tpi_placement_cache_create(void) {
    return tpi_alloc(1, sizeof(tpi_placement_cache));
}

void tpi_placement_cache_clear(tpi_placement_cache *cache) {
    memset(cache->entries, 0, sizeof cache->entries);
}

typedef struct {
    const tpi_topology *topology;
    const tpi_grid *grid;
    void *context;
    int shift, chunks;
    bool has_homes; /* from an earlier look at the same memory */
    bool found_holes;
    uint8_t homes[TPI_MAX_SAMPLES];
} sampler;

static int64_t middle_tile(const sampler *self, int chunk) {
    const int64_t middle = ((int64_t)chunk << self->shift) + (1 << self->shift) / 2;
    return middle < self->grid->tiles ? middle : self->grid->tiles - 1;
}

/* A tile with no page yet gets the home of an even split, whose first touch then puts it there. One
 * that had a home keeps it: the kernel's balancer hides pages for a while, to see who wants them.
 */
static void sample(sampler *self, int first, int count) {
    const tpi_grid *grid = self->grid;
    const void *addresses[BATCH];
    int nodes[BATCH];
    for (int i = 0; i < count; i++)
        addresses[i] = grid->tile_address(grid->data, self->context, middle_tile(self, first + i));
    const bool answered = tpi_pages_locate(addresses, count, nodes);
    for (int i = 0; i < count; i++) {
        const double share = ((double)middle_tile(self, first + i) + 0.5) / (double)grid->tiles;
        const int node = answered ? nodes[i] : TP_NO_NUMA_NODE;
        self->found_holes |= answered && node < 0;
        if (node < 0 && self->has_homes) continue;
        self->homes[first + i] = (uint8_t)tpi_domain_for_page(
            self->topology, node, tpi_domain_at_share(self->topology, share));
    }
}

static void recall_homes(sampler *self, const tpi_placement *placement) {
    for (int domain = 0, at = 0; domain < self->topology->domain_count; domain++) {
        for (; at < placement->ends[domain]; at++)
            self->homes[placement->order[at]] = (uint8_t)domain;
    }
    self->has_homes = true;
}

static void sort_by_home(const sampler *self, tpi_placement *placement) {
    uint16_t *next = memset(placement->ends, 0, sizeof placement->ends);
    for (int chunk = 0; chunk < self->chunks; chunk++) next[self->homes[chunk]]++;
    for (int domain = 0, begin = 0; domain < self->topology->domain_count; domain++) {
        const int count = next[domain];
        next[domain] = (uint16_t)begin;
        begin += count;
    }
    for (int chunk = 0; chunk < self->chunks; chunk++)
        placement->order[next[self->homes[chunk]]++] = (uint16_t)chunk;
    placement->tiles = self->grid->tiles;
    placement->shift = self->shift;
}

/* Returns false if some of the pages do not exist yet. */
static bool place(const tpi_placement_query *query, bool is_known, tpi_placement *placement) {
    const tpi_grid *grid = query->grid;
    sampler self = {.topology = query->topology, .grid = grid, .context = query->context};
    while ((grid->tiles - 1) >> self.shift >= TPI_MAX_SAMPLES) self.shift++;
    self.chunks = (int)((grid->tiles - 1) >> self.shift) + 1;
    if (is_known) recall_homes(&self, placement);
    for (int first = 0; first < self.chunks; first += BATCH)
        sample(&self, first, self.chunks - first < BATCH ? self.chunks - first : BATCH);
    sort_by_home(&self, placement);
    return !self.found_holes;
}

/* Finds the key's entry, or else empties the least recently used one for it. */
static entry *entry_for(tpi_placement_cache *cache, const key *wanted) {
    entry *oldest = cache->entries;
    for (entry *at = cache->entries; at != cache->entries + ENTRIES; at++) {
        if (memcmp(&at->key, wanted, sizeof *wanted) == 0) return at;
        if (at->last_use < oldest->last_use) oldest = at;
    }
    *oldest = (entry){.key = *wanted};
    return oldest;
}

static key key_of(const tpi_placement_query *query) {
    const tpi_grid *grid = query->grid;
    return (key){grid->tiles, grid->tile_address(grid->data, query->context, 0),
                 grid->tile_address(grid->data, query->context, grid->tiles / 2),
                 grid->tile_address(grid->data, query->context, grid->tiles - 1),
                 query->generation};
}

const tpi_placement *tpi_placement_find(tpi_placement_cache *cache,
                                        const tpi_placement_query *query) {
    if (!query->grid->tile_address || query->grid->tiles > MAX_TILES) return NULL;
    const key wanted = key_of(query);
    entry *found = entry_for(cache, &wanted);
    tpi_placement *placement = &cache->placements[found - cache->entries];
    const bool is_in_use =
        found->last_use && found->last_use + (unsigned)query->in_use > cache->uses;
    found->last_use = ++cache->uses;
    const int64_t now = tpi_now_ns();
    if (now < found->expires_ns || is_in_use) return placement;
    const bool is_whole = place(query, found->expires_ns != 0, placement);
    found->retries = is_whole ? 0 : found->retries + 1;
    found->expires_ns = is_whole || found->retries > MAX_RETRIES ? now + LIFETIME_NS : now;
    return placement;
}
