#include "src/plan/run_pool.h"

#include "src/base/alloc.h"
#include "src/sched/arena.h"

/* Size class c holds the sizes above 2^(c - 1), up to 2^c. */
enum { SIZE_CLASSES = 64, MIN_PORTS = 16 };

typedef struct context {
    tpi_memory memory; /* first, so that either pointer gives the other */
    tpi_arena *arena;
    struct context *next_idle, *next;
    char *ports[];
} context;

/* The scheduler's inner lock guards it, and the device's pointer to it. */
struct tpi_run_pool {
    int64_t plans;
    int64_t plans_by_arena[SIZE_CLASSES]; /* those that have one, by its size class */
    context *contexts;
    context *idle[SIZE_CLASSES]; /* by the size class of their ports */
    tpi_arena_pool arenas;
};

static int size_class(int64_t size) { return 64 - __builtin_clzll((uint64_t)tpi_max(size, 2) - 1); }

static int class_of_ports(const tp_plan *plan) {
    return size_class(tpi_max(plan->port_count, MIN_PORTS));
}

static void count_plan(tpi_run_pool *pool, const tp_plan *plan, int change) {
    pool->plans += change;
    if (plan->arena_bytes) pool->plans_by_arena[size_class(plan->arena_bytes)] += change;
}

tp_status tpi_run_pool_join(const tp_plan *plan, tpi_run_pool **pool) {
    tp_device *device = plan->device;
    tpi_scheduler_lock_inner(device->scheduler);
    if (!device->run_pool) device->run_pool = tpi_alloc(1, sizeof *device->run_pool);
    *pool = device->run_pool;
    if (*pool) {
        (*pool)->arenas.scheduler = device->scheduler;
        count_plan(*pool, plan, 1);
    }
    tpi_scheduler_unlock_inner(device->scheduler);
    return *pool ? TP_OK : TP_OUT_OF_MEMORY;
}

/* At least the largest arena of any plan, and less than twice that. */
static size_t arena_bound(const tpi_run_pool *pool) {
    for (int size = SIZE_CLASSES - 1; size > 0; size--) {
        if (pool->plans_by_arena[size] > 0) return (size_t)1 << size;
    }
    return 0;
}

static void free_pool(tpi_run_pool *pool) {
    for (context *next; pool->contexts; pool->contexts = next) {
        next = pool->contexts->next;
        tpi_free(pool->contexts);
    }
    tpi_free(pool);
}

void tpi_run_pool_leave(const tp_plan *plan) {
    tpi_run_pool *pool = plan->run_pool;
    if (!pool) return;
    tpi_scheduler_lock_inner(plan->device->scheduler);
    count_plan(pool, plan, -1);
    tpi_arenas_shrink(&pool->arenas, arena_bound(pool));
    if (pool->plans == 0) {
        free_pool(pool);
        plan->device->run_pool = NULL;
    }
    tpi_scheduler_unlock_inner(plan->device->scheduler);
}

static void begin(context *run) {
    const tp_plan *plan = run->memory.plan;
    run->memory.arena = tpi_arena_begin(&plan->run_pool->arenas, run->arena, plan);
}

static context *take(const tp_plan *plan, const tp_stream *stream, bool with_arena) {
    tpi_run_pool *pool = plan->run_pool;
    const int size = class_of_ports(plan);
    if (!pool->idle[size]) {
        context *made = tpi_alloc(1, sizeof *made + (sizeof made->ports[0] << size));
        if (!made) return NULL;
        made->next = pool->contexts;
        pool->contexts = pool->idle[size] = made;
    }
    context *taken = pool->idle[size];
    taken->memory = (tpi_memory){.ports = taken->ports, .plan = plan};
    taken->arena = NULL;
    if (with_arena && plan->arena_bytes) {
        taken->arena = tpi_arena_take(&pool->arenas, stream, (size_t)plan->arena_bytes);
        if (!taken->arena) return NULL;
        if (!stream) begin(taken);
    }
    pool->idle[size] = taken->next_idle;
    return taken;
}

tp_status tpi_run_pool_take(const tp_plan *plan, const tp_stream *stream, bool with_arena,
                            tpi_memory **memory) {
    tpi_scheduler_lock_inner(plan->device->scheduler);
    context *taken = take(plan, stream, with_arena);
    tpi_scheduler_unlock_inner(plan->device->scheduler);
    if (!taken) return TP_OUT_OF_MEMORY;
    *memory = &taken->memory;
    return TP_OK;
}

void tpi_run_pool_begin(void *memory) {
    context *run = memory;
    if (!run->arena) return;
    tpi_scheduler *scheduler = run->memory.plan->device->scheduler;
    tpi_scheduler_lock_inner(scheduler);
    begin(run);
    tpi_scheduler_unlock_inner(scheduler);
}

void tpi_run_pool_release(tpi_memory *memory) {
    context *done = (context *)memory;
    const tp_plan *plan = memory->plan;
    context **idle = &plan->run_pool->idle[class_of_ports(plan)];
    tpi_scheduler_lock_inner(plan->device->scheduler);
    if (done->arena) tpi_arena_release(&plan->run_pool->arenas, done->arena);
    done->next_idle = *idle;
    *idle = done;
    tpi_scheduler_unlock_inner(plan->device->scheduler);
}
