#include "src/plan/run_pool.h"

#include "src/base/alloc.h"
#include "src/sched/arena.h"

/* Size class c holds the sizes above 2^(c - 1), up to 2^c. */
enum { SIZE_CLASSES = 64, MIN_PORTS = 16 };

typedef struct run_state {
    tpi_memory memory; /* first, so that either pointer gives the other */
    tpi_arena *arena;
    struct run_state *next_idle, *next;
    char *ports[]; /* as many keys follow */
} run_state;

/* The scheduler's client lock guards the pool, and the device's pointer to it. */
struct tpi_run_pool {
    int64_t plans;
    int64_t plans_by_arena[SIZE_CLASSES]; /* those that have one, by its size class */
    run_state *states;
    run_state *idle[SIZE_CLASSES]; /* by the size class of their ports */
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
    tpi_scheduler_lock_client(device->scheduler);
    if (!device->run_pool) device->run_pool = tpi_alloc(1, sizeof *device->run_pool);
    *pool = device->run_pool;
    if (*pool) {
        (*pool)->arenas.topology = tpi_scheduler_topology(device->scheduler);
        count_plan(*pool, plan, 1);
    }
    tpi_scheduler_unlock_client(device->scheduler);
    return *pool ? TP_OK : TP_OUT_OF_MEMORY;
}

/* The bound is at least the largest arena of any plan, and less than twice that. */
static size_t arena_bound(const tpi_run_pool *pool) {
    for (int bits = SIZE_CLASSES - 1; bits > 0; bits--) {
        if (pool->plans_by_arena[bits] > 0) return (size_t)1 << bits;
    }
    return 0;
}

static void free_pool(tpi_run_pool *pool) {
    for (run_state *next; pool->states; pool->states = next) {
        next = pool->states->next;
        tpi_free(pool->states);
    }
    tpi_free(pool);
}

void tpi_run_pool_leave(const tp_plan *plan) {
    tpi_run_pool *pool = plan->run_pool;
    if (!pool) return;
    tpi_scheduler_lock_client(plan->device->scheduler);
    count_plan(pool, plan, -1);
    tpi_arenas_shrink(&pool->arenas, arena_bound(pool));
    if (pool->plans == 0) {
        free_pool(pool);
        plan->device->run_pool = NULL;
    }
    tpi_scheduler_unlock_client(plan->device->scheduler);
}

static void begin(run_state *run) {
    const tp_plan *plan = run->memory.plan;
    run->memory.arena = tpi_arena_begin(&plan->run_pool->arenas, run->arena, plan);
}

static run_state *take(const tp_plan *plan, const tp_stream *stream, bool with_arena) {
    tpi_run_pool *pool = plan->run_pool;
    const int bits = class_of_ports(plan);
    if (!pool->idle[bits]) {
        const size_t port_bytes = sizeof(char *) + sizeof(tpi_port_key);
        run_state *made = tpi_alloc(1, sizeof *made + (port_bytes << bits));
        if (!made) return NULL;
        made->next = pool->states;
        pool->states = pool->idle[bits] = made;
    }
    run_state *taken = pool->idle[bits];
    taken->memory = (tpi_memory){.ports = taken->ports, .plan = plan};
    taken->arena = NULL;
    if (with_arena && plan->arena_bytes) {
        taken->arena = tpi_arena_take(&pool->arenas, stream, (size_t)plan->arena_bytes);
        if (!taken->arena) return NULL;
        if (!stream) begin(taken);
    }
    pool->idle[bits] = taken->next_idle;
    return taken;
}

tp_status tpi_run_pool_take(const tp_plan *plan, const tp_stream *stream, bool with_arena,
                            tpi_memory **memory) {
    tpi_scheduler_lock_client(plan->device->scheduler);
    run_state *taken = take(plan, stream, with_arena);
    tpi_scheduler_unlock_client(plan->device->scheduler);
    if (!taken) return TP_OUT_OF_MEMORY;
    *memory = &taken->memory;
    return TP_OK;
}

tpi_port_key *tpi_run_pool_keys(const tpi_memory *memory) {
    return (tpi_port_key *)(memory->ports + ((size_t)1 << class_of_ports(memory->plan)));
}

void tpi_run_pool_begin(void *memory) {
    run_state *run = memory;
    if (!run->arena) return;
    tpi_scheduler *scheduler = run->memory.plan->device->scheduler;
    tpi_scheduler_lock_client(scheduler);
    begin(run);
    tpi_scheduler_unlock_client(scheduler);
}

void tpi_run_pool_release(tpi_memory *memory) {
    run_state *done = (run_state *)memory;
    const tp_plan *plan = memory->plan;
    run_state **idle = &plan->run_pool->idle[class_of_ports(plan)];
    tpi_scheduler_lock_client(plan->device->scheduler);
    if (done->arena) tpi_arena_release(&plan->run_pool->arenas, done->arena);
    done->next_idle = *idle;
    *idle = done;
    tpi_scheduler_unlock_client(plan->device->scheduler);
}
