/* A device's own threads, the workers: how they start, idle, sleep and wake. The pool does not know
 * what they work on. Its creator gives it two functions for that.
 *
 * A worker announces that it will sleep, looks for work once more, and only then sleeps. Whoever
 * brings work publishes it and then wakes. All four steps are sequentially consistent, so one side
 * always sees the other. */
#ifndef TILEPOOL_SCHED_THREAD_POOL_H
#define TILEPOOL_SCHED_THREAD_POOL_H

#include "src/sched/thread_state.h"

typedef struct {
    struct tpi_thread_pool *pool;
    int index; /* among the topology's threads */
    atomic_bool is_running;
    bool is_bound;
    pthread_t handle;
    tpi_thread_state thread_state;
} tpi_worker;

typedef enum {
    TPI_WORKER_BUSY, /* it found work, and should look again at once */
    TPI_WORKER_IDLE,
    TPI_WORKER_EXIT /* it has destroyed the pool, and must not touch it again */
} tpi_worker_outcome;

typedef struct {
    /* An idle worker polls this, which must read with sequential consistency. */
    bool (*has_work)(void *context, const tpi_worker *worker);
    tpi_worker_outcome (*do_work)(void *context, tpi_worker *worker);
    void *context;
} tpi_work_source;

enum { TPI_SLEEPERS_PER_WORD = 32 };

typedef struct tpi_thread_pool {
    /* Every run reads these, and they are rarely written. */
    const tpi_topology *topology;
    tpi_work_source source;
    tp_executor executor; /* with one, the host's threads do the work, and no worker starts */
    int64_t spin_ns;
    bool pins_workers;
    atomic_bool is_stopping;
    tpi_worker *workers; /* one for each of the topology's threads */
    char padding_before_sleepers[TPI_PADDING];

    /* A bit for each worker that sleeps, or is about to. Each word is a futex too. */
    _Atomic uint32_t sleepers[TPI_MAX_THREADS / TPI_SLEEPERS_PER_WORD];
    char padding_after_sleepers[TPI_PADDING];

    pthread_mutex_t lock; /* guards the start of workers */
    int running_workers;
} tpi_thread_pool;

/* Fills in a zeroed pool, and starts no thread. options->spin_us is the real time, so 0 means no
 * spin. Free the pool after a failure too. */
tp_status tpi_thread_pool_init(tpi_thread_pool *pool, const tpi_topology *topology,
                               const tp_device_options *options, tpi_work_source source);

/* Stops the workers and waits for them. A worker may call it too, and then return
 * TPI_WORKER_EXIT. */
void tpi_thread_pool_free(tpi_thread_pool *pool);

static inline bool tpi_has_executor(const tpi_thread_pool *pool) {
    return pool->executor.parallel_for != NULL;
}

/* Starts the workers that a calling thread's team needs, or as many of them as the system gives.
 * The tiles of those that it refuses get stolen. */
void tpi_thread_pool_start(tpi_thread_pool *pool);

/* Starts the worker whose place a caller takes, for work that has no caller. It fails only if no
 * worker at all is running. */
tp_status tpi_thread_pool_start_first(tpi_thread_pool *pool);

/* Supplies each worker with that much scratch. */
tp_status tpi_thread_pool_supply(tpi_thread_pool *pool, size_t scratch_bytes);

/* Wakes up to `limit` of the sleepers in [first, end) other than `except`, lowest first. Returns
 * how many it woke. */
int tpi_thread_pool_wake(tpi_thread_pool *pool, int first, int end, int except, int limit);

/* Adds a worker's counters to `info`, and fills in the rest of it. */
void tpi_thread_pool_describe_worker(tpi_thread_pool *pool, int index, tp_worker_info *info);

/* The child of a fork has the pool's memory but not its threads. The lock must be held. */
void tpi_thread_pool_reset_after_fork(tpi_thread_pool *pool);

#endif
