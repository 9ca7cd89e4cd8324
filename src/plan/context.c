#include "src/plan/context.h"

#include <pthread.h>

#include "src/base/alloc.h"
#include "src/base/status.h"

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

struct tpi_context_pool {
    size_t ports, arena_bytes;
    context *contexts, *idle;
    arena *arenas;
};

/* One lock for all plans, so that a fork can hold it: the child must not find it taken. */
static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_pools(void) { pthread_mutex_lock(&pools_lock); }
static void unlock_pools(void) { pthread_mutex_unlock(&pools_lock); }

static int handlers_error;

static void add_handlers(void) {
    handlers_error = pthread_atfork(lock_pools, unlock_pools, unlock_pools);
}

static tp_status guard_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, add_handlers);
    if (handlers_error == 0) return TP_OK;
    return TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: cannot register the fork handlers");
}

tp_status tpi_context_pool_create(const tp_plan *plan, tpi_context_pool **pool) {
    TPI_TRY(guard_forks());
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
    lock_pools();
    context *taken = take(pool, stream, with_arena);
    unlock_pools();
    if (!taken) return TP_OUT_OF_MEMORY;
    *memory = &taken->memory;
    return TP_OK;
}

void tpi_context_release(tpi_memory *memory) {
    context *done = (context *)memory;
    lock_pools();
    if (done->arena) done->arena->users--;
    done->next_idle = done->pool->idle;
    done->pool->idle = done;
    unlock_pools();
}
