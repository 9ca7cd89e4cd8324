#include "src/plan/context.h"

#include "src/base/alloc.h"
#include "src/sched/fork.h"

/* Its bytes follow, on the next cache line. */
typedef struct arena {
    struct arena *next;
    const tp_stream *stream;
    int64_t users;
} arena;

typedef struct context {
    tpi_memory memory; /* first, so that either pointer gives the other */
    tpi_context_pool *pool;
    arena *arena;
    struct context *next_idle, *next;
    char *ports[];
} context;

/* Guarded by tpi_fork_hold_off. */
struct tpi_context_pool {
    size_t ports, arena_bytes;
    context *contexts, *idle;
    arena *arenas;
};

tp_status tpi_context_pool_create(const tp_plan *plan, tpi_context_pool **pool) {
    *pool = tpi_alloc(1, sizeof **pool);
    if (!*pool) return TP_OUT_OF_MEMORY;
    (*pool)->ports = (size_t)plan->port_count;
    (*pool)->arena_bytes = (size_t)plan->arena_bytes;
    return TP_OK;
}

void tpi_context_pool_destroy(tpi_context_pool *pool) {
    if (!pool) return;
    for (context *next; pool->contexts; pool->contexts = next) {
        next = pool->contexts->next;
        tpi_free(pool->contexts);
    }
    for (arena *next; pool->arenas; pool->arenas = next) {
        next = pool->arenas->next;
        tpi_free(pool->arenas);
    }
    tpi_free(pool);
}

static arena *find_arena(tpi_context_pool *pool, const tp_stream *stream) {
    arena *unused = NULL;
    for (arena *known = pool->arenas; known; known = known->next) {
        if (known->users == 0) unused = known;
        if (known->users > 0 && stream && known->stream == stream) return known;
    }
    if (unused) return unused;
    arena *made = tpi_alloc_aligned(TPI_CACHE_LINE + pool->arena_bytes);
    if (!made) return NULL;
    *made = (arena){.next = pool->arenas};
    pool->arenas = made;
    return made;
}

static context *take(tpi_context_pool *pool, const tp_stream *stream, bool with_arena) {
    if (!pool->idle) {
        context *made = tpi_alloc(1, sizeof *made + pool->ports * sizeof made->ports[0]);
        if (!made) return NULL;
        made->memory.ports = made->ports;
        made->pool = pool;
        made->next = pool->contexts;
        pool->contexts = pool->idle = made;
    }
    context *taken = pool->idle;
    taken->arena = NULL;
    if (with_arena && pool->arena_bytes) {
        taken->arena = find_arena(pool, stream);
        if (!taken->arena) return NULL;
        taken->arena->stream = stream;
        taken->arena->users++;
        taken->memory.arena = (char *)taken->arena + TPI_CACHE_LINE;
    }
    pool->idle = taken->next_idle;
    return taken;
}

tp_status tpi_context_take(tpi_context_pool *pool, const tp_stream *stream, bool with_arena,
                           tpi_memory **memory) {
    tpi_fork_hold_off();
    context *taken = take(pool, stream, with_arena);
    tpi_fork_allow();
    if (!taken) return TP_OUT_OF_MEMORY;
    *memory = &taken->memory;
    return TP_OK;
}

void tpi_context_release(tpi_memory *memory) {
    context *done = (context *)memory;
    tpi_fork_hold_off();
    if (done->arena) done->arena->users--;
    done->next_idle = done->pool->idle;
    done->pool->idle = done;
    tpi_fork_allow();
}
