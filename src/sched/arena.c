#include "src/sched/arena.h"

#include <string.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/sched/pages.h"

typedef struct {
    char *data; /* NULL if there is no block */
    size_t bytes;
    const tp_plan *first_plan; /* whose tiles placed its pages; it is only compared */
    bool is_shared;            /* another plan has run in it too */
} block;

struct tpi_arena {
    tpi_arena *next;
    block current, pending;
    const tp_stream *stream; /* of its users */
    int64_t users;           /* the runs that have reserved it, and have not ended */
};

/* With several nodes an arena is mapped, since the heap's pages may already lie on any of them. */
static bool has_own_pages(const tpi_arena_pool *pool) { return pool->topology->node_count > 1; }

static void free_block(const tpi_arena_pool *pool, block *old) {
    if (!has_own_pages(pool)) {
        tpi_free(old->data);
    } else if (old->data) {
        tpi_pages_unmap(old->data, old->bytes);
    }
    *old = (block){0};
}

static size_t capacity(const tpi_arena *arena) {
    return arena->pending.data ? arena->pending.bytes : arena->current.bytes;
}

/* No run may be using the current block. */
static void adopt_pending(const tpi_arena_pool *pool, tpi_arena *arena) {
    if (!arena->pending.data) return;
    free_block(pool, &arena->current);
    arena->current = arena->pending;
    arena->pending = (block){0};
}

/* A failure leaves the arena as it was. */
static bool resize(const tpi_arena_pool *pool, tpi_arena *arena, size_t bytes) {
    char *data = has_own_pages(pool) ? tpi_pages_map(bytes, 0) : tpi_alloc_aligned(bytes);
    if (!data) return false;
    free_block(pool, &arena->pending);
    arena->pending = (block){.data = data, .bytes = bytes};
    if (arena->users == 0) adopt_pending(pool, arena);
    return true;
}

/* The smallest arena that is large enough is best. If none is, the largest has the least to grow.
 */
static bool fits_better(size_t candidate, size_t best, size_t needed) {
    return best < needed ? candidate > best : candidate >= needed && candidate < best;
}

static tpi_arena *find(const tpi_arena_pool *pool, const tp_stream *stream, size_t bytes) {
    tpi_arena *best = NULL;
    for (tpi_arena *arena = pool->first; arena; arena = arena->next) {
        if (arena->users > 0) {
            if (stream && arena->stream == stream) return arena;
        } else if (!best || fits_better(capacity(arena), capacity(best), bytes)) {
            best = arena;
        }
    }
    return best;
}

tpi_arena *tpi_arena_take(tpi_arena_pool *pool, const tp_stream *stream, size_t bytes) {
    tpi_arena *arena = find(pool, stream, bytes);
    if (!arena) {
        arena = tpi_alloc(1, sizeof *arena);
        if (!arena) return NULL;
        arena->next = pool->first;
        pool->first = arena;
    }
    if (capacity(arena) < bytes && !resize(pool, arena, bytes)) return NULL;
    arena->stream = stream;
    arena->users++;
    return arena;
}

/* First touch suits one plan alone: a smaller one would find all of its values on the first node.
 * Placing the pages anew at every change of plan would cost more than remote reads do. */
static void share(const tpi_topology *topology, block *shared) {
    shared->is_shared = true;
    if (tpi_topology_interleave(topology, shared->data, shared->bytes))
        tpi_pages_discard(shared->data, shared->bytes);
}

char *tpi_arena_begin(const tpi_arena_pool *pool, tpi_arena *arena, const tp_plan *plan) {
    adopt_pending(pool, arena);
    block *current = &arena->current;
    if (!current->first_plan) current->first_plan = plan;
    if (has_own_pages(pool) && current->first_plan != plan && !current->is_shared)
        share(pool->topology, current);
    return current->data;
}

void tpi_arena_release(const tpi_arena_pool *pool, tpi_arena *arena) {
    if (--arena->users == 0) adopt_pending(pool, arena);
}

static void free_all(tpi_arena_pool *pool) {
    for (tpi_arena *arena; (arena = pool->first);) {
        pool->first = arena->next;
        free_block(pool, &arena->current);
        free_block(pool, &arena->pending);
        tpi_free(arena);
    }
}

/* A smaller block takes the place of the large one, so that warm plans stay warm. If that is
 * refused the large one stays, and since no call has failed, so does the thread's message. */
void tpi_arenas_shrink(tpi_arena_pool *pool, size_t bytes) {
    if (bytes == 0) free_all(pool);
    for (tpi_arena *arena = pool->first; arena; arena = arena->next) {
        if (capacity(arena) <= bytes) continue;
        char message[TPI_MESSAGE_BYTES];
        memcpy(message, tp_last_error(), sizeof message);
        if (!resize(pool, arena, bytes)) tpi_set_error("%s", message);
    }
}
