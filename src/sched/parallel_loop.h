/* A parallel loop runs the tiles of one grid by work stealing. Its driver opens it, works in it and
 * waits for its end. Workers help if they come in time.
 *
 * Each thread of the team owns a range of tiles. The owner takes from the front, and thieves take
 * from the back:
 *
 *     owner -> [ next . . . . . . . end ) <- thieves
 *
 * Nobody joins or leaves a loop. It lives as long as the scheduler, so a late worker may look at it
 * at any time. Only a tile taken from a range gives the right to read the body and the placement,
 * and that tile keeps the loop from ending until it is reported. */
#ifndef TILEPOOL_SCHED_PARALLEL_LOOP_H
#define TILEPOOL_SCHED_PARALLEL_LOOP_H

#include "src/base/status.h"
#include "src/sched/partition.h"
#include "src/sched/thread_state.h"
#include "src/sched/timeline.h"

/* What a thread needs to know to run the tiles of one grid. */
typedef struct {
    tpi_tile_function *run_tile;
    const void *data;
    void *context;
    size_t scratch_bytes;
    char *lent_scratch;
    tpi_timeline_span *span; /* the grid's, or NULL if it is not recorded */
} tpi_loop_body;

/* All loops of a job share this, and read it before each tile. Only the driver may read the
 * message, once the loops have ended. */
typedef struct {
    _Alignas(TPI_CACHE_LINE) _Atomic tp_status status; /* the first failure */
    tpi_cancellation cancellation;
    char message[TPI_MESSAGE_BYTES];
} tpi_job_outcome;

/* The tiles that one thread owns. */
typedef struct {
    _Alignas(TPI_CACHE_LINE) _Atomic uint64_t bounds; /* end << 32 | next */
    _Alignas(TPI_CACHE_LINE) uint64_t seen_epoch;     /* the last in which its worker took part */
} tpi_work_range;

typedef struct {
    /* Idle workers watch this line, and it brings them nearly all that they need. Each opening
     * begins a new epoch, which packs a serial number, the team's size and its driver. */
    _Alignas(TPI_CACHE_LINE) _Atomic uint64_t epoch;
    tpi_loop_body body;
    const tpi_placement *placement;
    /* These are written only when they change. */
    const tpi_topology *topology;
    tpi_job_outcome *outcome;
    tpi_work_range *ranges; /* one for each of the topology's threads */
    _Atomic tpi_subteam subteams[TPI_MAX_DOMAINS];
    char padding_before_count[TPI_CACHE_LINE];
    /* The tiles that have not been reported. The top bit says that the driver sleeps on it. */
    _Alignas(TPI_CACHE_LINE) _Atomic uint32_t unfinished;
    char padding_after_count[TPI_CACHE_LINE];
} tpi_parallel_loop;

/* A thread's part in one epoch of a loop. */
typedef struct {
    tpi_parallel_loop *loop;
    int thread; /* the one of the topology whose place it takes, and whose range it owns */
    uint64_t epoch;
} tpi_participant;

int tpi_epoch_team_size(uint64_t epoch);
int tpi_epoch_driver(uint64_t epoch);

/* Makes a loop idle and empty. No other thread may be using it. */
void tpi_loop_reset(tpi_parallel_loop *loop, tpi_work_range *ranges, const tpi_topology *topology,
                    tpi_job_outcome *outcome);

/* Publishes the tiles, and returns the driver's part. It wakes nobody. */
tpi_participant tpi_loop_open(tpi_parallel_loop *loop, const tpi_loop_body *body,
                              const tpi_placement *placement, const tpi_partition *partition);

static inline tpi_subteam tpi_loop_subteam(const tpi_parallel_loop *loop, int domain) {
    return atomic_load_explicit(&loop->subteams[domain], memory_order_relaxed);
}

/* Whether the worker is in the team of an epoch in which it has not yet taken part. */
bool tpi_loop_wants(const tpi_parallel_loop *loop, int worker);

/* If the loop wants the worker, gives it its part and returns true. */
bool tpi_loop_accept(tpi_parallel_loop *loop, int worker, tpi_participant *part);

/* Runs tiles until none is left to take. In each loop in turn, the thread runs its own range and
 * then steals within its domain. Only after all loops does it steal from other domains. */
void tpi_loops_run(const tpi_participant *parts, int count, tpi_thread_state *thread_state);

bool tpi_loop_has_ended(const tpi_parallel_loop *loop);

/* The driver calls it, and it returns when every tile has run or been skipped. */
void tpi_loop_wait(tpi_parallel_loop *loop, int64_t spin_ns, tpi_thread_state *thread_state);

/* Runs all tiles in order on the calling thread, with no loop. */
void tpi_run_serially(const tpi_loop_body *body, int64_t tiles, tpi_job_outcome *outcome,
                      tpi_thread_state *thread_state);

#endif
