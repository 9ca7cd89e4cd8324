#include "src/sched/parallel_loop.h"

#include <string.h>

#define DRIVER_ASLEEP 0x80000000U
#define ONE_FROM_END ((uint64_t)1 << 32)

/* ---- Opening a loop ---- */

enum { FIELD_BITS = 11, FIELD_MASK = (1 << FIELD_BITS) - 1, SERIAL_SHIFT = 2 * FIELD_BITS };
_Static_assert((int)TPI_MAX_THREADS <= (int)FIELD_MASK, "a team must fit in an epoch");

static uint64_t next_epoch(uint64_t previous, const tpi_partition *partition) {
    return ((previous >> SERIAL_SHIFT) + 1) << SERIAL_SHIFT |
           (uint64_t)partition->team_size << FIELD_BITS | (uint64_t)partition->driver;
}

int tpi_epoch_team_size(uint64_t epoch) { return (int)(epoch >> FIELD_BITS & FIELD_MASK); }
int tpi_epoch_driver(uint64_t epoch) { return (int)(epoch & FIELD_MASK); }

void tpi_loop_reset(tpi_parallel_loop *loop, tpi_work_range *ranges, const tpi_topology *topology,
                    tpi_job_outcome *outcome) {
    memset(loop, 0, sizeof *loop);
    memset(ranges, 0, (size_t)topology->threads * sizeof *ranges);
    loop->topology = topology;
    loop->outcome = outcome;
    loop->ranges = ranges;
}

static void fill_ranges(tpi_parallel_loop *loop, tpi_subteam subteam, int64_t begin, int64_t end) {
    const int64_t count = tpi_subteam_ranges(subteam);
    uint64_t from = (uint64_t)begin;
    for (int64_t i = 0; i < count; i++) {
        /* Rounding up favours the first range, whose driver starts before the others. */
        const uint64_t to = (uint64_t)(begin + ((end - begin) * (i + 1) + count - 1) / count);
        atomic_store_explicit(&loop->ranges[subteam.first + i].bounds, to << 32 | from,
                              memory_order_release);
        from = to;
    }
}

tpi_participant tpi_loop_open(tpi_parallel_loop *loop, const tpi_loop_body *body,
                              const tpi_placement *placement, const tpi_partition *partition) {
    const int domains = loop->topology->domain_count;
    const uint64_t epoch =
        next_epoch(atomic_load_explicit(&loop->epoch, memory_order_relaxed), partition);
    atomic_store_explicit(&loop->unfinished, (uint32_t)partition->ends[domains - 1],
                          memory_order_relaxed);
    loop->body = *body;
    loop->placement = placement;
    for (int domain = 0; domain < domains; domain++) {
        const tpi_subteam subteam = partition->subteams[domain];
        const tpi_subteam before = tpi_loop_subteam(loop, domain);
        if (subteam.first != before.first || subteam.size != before.size)
            atomic_store_explicit(&loop->subteams[domain], subteam, memory_order_relaxed);
        fill_ranges(loop, subteam, domain ? partition->ends[domain - 1] : 0,
                    partition->ends[domain]);
    }
    atomic_store(&loop->epoch, epoch);
    return (tpi_participant){loop, partition->driver, epoch};
}

static bool wants(const tpi_parallel_loop *loop, uint64_t epoch, int worker) {
    if (loop->ranges[worker].seen_epoch == epoch || worker == tpi_epoch_driver(epoch)) return false;
    const tpi_subteam subteam = tpi_loop_subteam(loop, loop->topology->thread_domains[worker]);
    return subteam.size > 0 && tpi_subteam_has_range(subteam, worker);
}

bool tpi_loop_wants(const tpi_parallel_loop *loop, int worker) {
    return wants(loop, atomic_load(&loop->epoch), worker);
}

bool tpi_loop_accept(tpi_parallel_loop *loop, int worker, tpi_participant *part) {
    const uint64_t epoch = atomic_load(&loop->epoch);
    if (!wants(loop, epoch, worker)) return false;
    loop->ranges[worker].seen_epoch = epoch;
    *part = (tpi_participant){loop, worker, epoch};
    return true;
}

/* ---- Running tiles ---- */

static inline tpi_tile_env env_for(const tpi_loop_body *body, tpi_thread_state *thread_state,
                                   int home) {
    void *scratch = body->lent_scratch
                        ? body->lent_scratch + (size_t)thread_state->thread_id * body->scratch_bytes
                        : tpi_scratch_get(&thread_state->scratch, body->scratch_bytes);
    return (tpi_tile_env){scratch, thread_state->thread_id, home};
}

/* Only the first failure is kept, with the calling thread's message. */
__attribute__((cold)) static void fail_job(tpi_job_outcome *outcome, tp_status status) {
    tp_status none = TP_OK;
    if (atomic_compare_exchange_strong(&outcome->status, &none, status))
        memcpy(outcome->message, tp_last_error(), sizeof outcome->message);
}

static inline bool may_start_tile(tpi_job_outcome *outcome) {
    if (atomic_load_explicit(&outcome->status, memory_order_relaxed) != TP_OK) return false;
    const tpi_cancellation *cancellation = &outcome->cancellation;
    if (!cancellation->is_cancelled || !cancellation->is_cancelled(cancellation->context))
        return true;
    fail_job(outcome, TPI_FAIL(TP_CANCELLED, "the run was cancelled"));
    return false;
}

static inline void run_tile(const tpi_loop_body *body, int64_t tile, const tpi_tile_env *env,
                            tpi_tile_origin origin, tpi_job_outcome *outcome) {
    tpi_timeline_span *span =
        body->span ? tpi_timeline_begin_tile(body->span, tile, env, origin) : NULL;
    const tp_status status = body->run_tile(body->data, body->context, tile, env);
    if (status != TP_OK) fail_job(outcome, status);
    if (span) tpi_timeline_end(span);
}

void tpi_run_serially(const tpi_loop_body *body, int64_t tiles, tpi_job_outcome *outcome,
                      tpi_thread_state *thread_state) {
    const tpi_tile_env env = env_for(body, thread_state, TP_NO_NUMA_NODE);
    int64_t tile = 0;
    for (; tile < tiles && may_start_tile(outcome); tile++)
        run_tile(body, tile, &env, TPI_OWN, outcome);
    tpi_counter_add(&thread_state->tiles, (uint64_t)tile);
}

static int64_t next_of(uint64_t bounds) { return (uint32_t)bounds; }
static int64_t end_of(uint64_t bounds) { return (int64_t)(bounds >> 32); }

/* The owner adds without looking first, which fetches the line once instead of twice. `next` may
 * pass `end`, but by no more than one for each participant. */
static bool take_first(tpi_work_range *range, int64_t *position, bool *more) {
    const uint64_t bounds = atomic_fetch_add_explicit(&range->bounds, 1, memory_order_acquire);
    *position = next_of(bounds);
    *more = *position + 1 < end_of(bounds);
    return *position < end_of(bounds);
}

static bool take_last(tpi_work_range *range, int64_t *position, bool *more) {
    uint64_t bounds = atomic_load_explicit(&range->bounds, memory_order_relaxed);
    do {
        if (next_of(bounds) >= end_of(bounds)) return false;
    } while (!atomic_compare_exchange_weak_explicit(&range->bounds, &bounds, bounds - ONE_FROM_END,
                                                    memory_order_acquire, memory_order_relaxed));
    *position = end_of(bounds) - 1;
    *more = next_of(bounds) < *position;
    return true;
}

/* Takes all that is left of a range, and returns how many that was. */
static uint32_t take_rest(tpi_work_range *range) {
    const uint64_t bounds = atomic_exchange_explicit(&range->bounds, 0, memory_order_relaxed);
    return next_of(bounds) < end_of(bounds) ? (uint32_t)(end_of(bounds) - next_of(bounds)) : 0;
}

static void report(tpi_parallel_loop *loop, uint32_t tiles) {
    const uint32_t before =
        atomic_fetch_sub_explicit(&loop->unfinished, tiles, memory_order_release);
    if (before - tiles == DRIVER_ASLEEP) tpi_futex_wake(&loop->unfinished, TPI_ANY_WAITER);
}

/* Tiles are taken one at a time, so that a stalled thread holds back only the one it is in. */
static inline void drain_range(tpi_parallel_loop *loop, int owner, tpi_thread_state *thread_state,
                               tpi_tile_origin origin) {
    bool (*take)(tpi_work_range *, int64_t *, bool *) = origin == TPI_OWN ? take_first : take_last;
    tpi_work_range *range = &loop->ranges[owner];
    int64_t position = 0;
    bool more = false;
    if (!take(range, &position, &more)) return;
    const tpi_loop_body body = loop->body;
    const tpi_placement *placement = loop->placement;
    tpi_job_outcome *outcome = loop->outcome;
    const tpi_tile_env env =
        env_for(&body, thread_state, tpi_domain_of(loop->topology, owner)->node);
    uint32_t taken = 0, run = 0;
    do {
        const int64_t tile = placement ? tpi_placed_tile(placement, position) : position;
        taken++;
        if (placement && tile >= placement->tiles) continue;
        if (!may_start_tile(outcome)) {
            taken += take_rest(range);
            break;
        }
        run_tile(&body, tile, &env, origin, outcome);
        run++;
    } while (more && take(range, &position, &more));
    tpi_counter_add(&thread_state->tiles, run);
    if (origin != TPI_OWN)
        tpi_counter_add(origin == TPI_STOLEN_LOCAL ? &thread_state->local_steals
                                                   : &thread_state->remote_steals,
                        run);
    report(loop, taken);
}

/* Drains the ranges of the first `count` victims that have one. */
static void steal(const tpi_participant *part, const uint16_t *victim, const uint16_t *end,
                  int count, tpi_thread_state *thread_state, tpi_tile_origin origin) {
    tpi_parallel_loop *loop = part->loop;
    for (; count > 0 && victim != end; victim++) {
        const tpi_subteam subteam = tpi_loop_subteam(loop, loop->topology->thread_domains[*victim]);
        if (!tpi_subteam_has_range(subteam, *victim)) continue;
        /* If the loop has been opened again, this thread's own new tiles come first. */
        if (atomic_load_explicit(&loop->epoch, memory_order_relaxed) != part->epoch) return;
        drain_range(loop, *victim, thread_state, origin);
        count--;
    }
}

static void run_local(const tpi_participant *part, tpi_thread_state *thread_state) {
    const tpi_topology *topology = part->loop->topology;
    const int domain = topology->thread_domains[part->thread];
    const uint16_t *victims = tpi_topology_victims(topology, part->thread);
    drain_range(part->loop, part->thread, thread_state, TPI_OWN);
    steal(part, victims, victims + topology->domains[domain].size - 1,
          tpi_loop_subteam(part->loop, domain).size - 1, thread_state, TPI_STOLEN_LOCAL);
}

static void run_remote(const tpi_participant *part, tpi_thread_state *thread_state) {
    const tpi_topology *topology = part->loop->topology;
    const uint16_t *victims = tpi_topology_victims(topology, part->thread);
    steal(part, victims + tpi_domain_of(topology, part->thread)->size - 1,
          victims + topology->threads - 1, topology->threads, thread_state, TPI_STOLEN_REMOTE);
}

void tpi_loops_run(const tpi_participant *parts, int count, tpi_thread_state *thread_state) {
    for (int i = 0; i < count; i++) run_local(&parts[i], thread_state);
    for (int i = 0; i < count; i++) run_remote(&parts[i], thread_state);
}

/* ---- The end of a loop ---- */

bool tpi_loop_has_ended(const tpi_parallel_loop *loop) {
    return (atomic_load_explicit(&loop->unfinished, memory_order_acquire) & ~DRIVER_ASLEEP) == 0;
}

void tpi_loop_wait(tpi_parallel_loop *loop, int64_t spin_ns, tpi_thread_state *thread_state) {
    tpi_spin spin = {.limit_ns = spin_ns, .yields = false};
    do {
        if (tpi_loop_has_ended(loop)) return;
    } while (tpi_spin_again(&spin));

    tpi_counter_add(&thread_state->sleeps, 1);
    uint32_t seen = atomic_fetch_or(&loop->unfinished, DRIVER_ASLEEP) | DRIVER_ASLEEP;
    for (; seen != DRIVER_ASLEEP; seen = atomic_load(&loop->unfinished))
        tpi_futex_wait(&loop->unfinished, seen, TPI_ANY_WAITER);
}
