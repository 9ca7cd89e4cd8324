#include "src/sched/thread_pool.h"

#include <string.h>

#include "src/base/status.h"
#include "src/sched/process.h"

/* ---- Sleeping and waking ---- */

static _Atomic uint32_t *word_of(tpi_thread_pool *pool, int worker) {
    return &pool->sleepers[worker / TPI_SLEEPERS_PER_WORD];
}

static uint32_t bit_of(int worker) { return 1U << (worker % TPI_SLEEPERS_PER_WORD); }

static bool is_needed(const tpi_worker *worker) {
    const tpi_thread_pool *pool = worker->pool;
    return pool->source.has_work(pool->source.context, worker) || pool->is_stopping;
}

static void wait_until_needed(tpi_worker *worker) {
    tpi_spin spin = {.limit_ns = worker->pool->spin_ns, .yields = true};
    do {
        if (is_needed(worker)) return;
    } while (tpi_spin_again(&spin));

    _Atomic uint32_t *word = word_of(worker->pool, worker->index);
    const uint32_t bit = bit_of(worker->index);
    atomic_fetch_or(word, bit);
    const bool came_meanwhile = is_needed(worker);
    if (came_meanwhile) {
        atomic_fetch_and(word, ~bit);
        return;
    }
    tpi_counter_add(&worker->thread_state.sleeps, 1);
    for (uint32_t seen = atomic_load(word); seen & bit; seen = atomic_load(word))
        tpi_futex_wait(word, seen, bit);
}

int tpi_thread_pool_wake(tpi_thread_pool *pool, int first, int end, int except, int limit) {
    int woken = 0;
    for (int worker = first; worker < end && woken < limit; worker++) {
        _Atomic uint32_t *word = word_of(pool, worker);
        const uint32_t asleep = atomic_load(word), bit = bit_of(worker);
        if (asleep == 0) {
            worker |= TPI_SLEEPERS_PER_WORD - 1;
        } else if (worker != except && (asleep & bit) && (atomic_fetch_and(word, ~bit) & bit)) {
            tpi_futex_wake(word, bit);
            woken++;
        }
    }
    return woken;
}

/* ---- A worker's life ---- */

static void *worker_main(void *argument) {
    tpi_worker *worker = argument;
    tpi_thread_pool *pool = worker->pool;
    /* The starter holds the lock until this thread is bound, so that no tile first touches a page
     * from another node. */
    tpi_lock(&pool->lock);
    tpi_unlock(&pool->lock);
    while (!pool->is_stopping) {
        const tpi_worker_outcome outcome = pool->source.do_work(pool->source.context, worker);
        if (outcome == TPI_WORKER_EXIT) break;
        if (outcome == TPI_WORKER_IDLE) wait_until_needed(worker);
    }
    return NULL;
}

/* Returns pthread_create's error. The lock must be held. */
static int start(tpi_worker *worker) {
    if (worker->is_running) return 0;
    tpi_thread_pool *pool = worker->pool;
    const int error = tpi_thread_start(&worker->handle, worker_main, worker);
    if (error != 0) return error;
    pool->running_workers++;
    (void)pthread_setname_np(worker->handle, "tilepool");
    worker->is_bound =
        tpi_topology_bind(pool->topology, worker->index, worker->handle, pool->pins_workers);
    worker->is_running = true;
    return 0;
}

/* A caller takes the place of the first worker of its domain. With one domain that is always worker
 * 0, which therefore need not start. */
void tpi_thread_pool_start(tpi_thread_pool *pool) {
    if (tpi_has_executor(pool)) return;
    tpi_lock(&pool->lock);
    for (int index = pool->topology->domain_count == 1; index < pool->topology->threads; index++) {
        if (start(&pool->workers[index]) != 0) break;
    }
    tpi_unlock(&pool->lock);
}

tp_status tpi_thread_pool_start_first(tpi_thread_pool *pool) {
    if (tpi_has_executor(pool) || pool->workers[0].is_running) return TP_OK;
    tpi_lock(&pool->lock);
    const int error = start(&pool->workers[0]);
    const bool has_worker = pool->running_workers > 0;
    tpi_unlock(&pool->lock);
    if (has_worker) return TP_OK;
    return TPI_FAIL(TP_OUT_OF_MEMORY, "cannot create a thread for the stream (errno %d)", error);
}

static void stop(tpi_thread_pool *pool) {
    const int threads = pool->topology->threads;
    pool->is_stopping = true;
    tpi_thread_pool_wake(pool, 0, threads, -1, threads);
    for (tpi_worker *worker = pool->workers; worker != pool->workers + threads; worker++) {
        if (!worker->is_running) continue;
        if (pthread_equal(worker->handle, pthread_self())) {
            (void)pthread_detach(worker->handle);
        } else {
            (void)pthread_join(worker->handle, NULL);
        }
    }
}

/* ---- The pool ---- */

tp_status tpi_thread_pool_init(tpi_thread_pool *pool, const tpi_topology *topology,
                               const tp_device_options *options, tpi_work_source source) {
    pool->workers = tpi_alloc((size_t)topology->threads, sizeof *pool->workers);
    if (!pool->workers) return TP_OUT_OF_MEMORY;
    tpi_lock_init(&pool->lock);
    pool->topology = topology;
    pool->source = source;
    pool->executor = options->executor;
    pool->spin_ns = options->spin_us * INT64_C(1000);
    pool->pins_workers = options->pin_workers;
    for (int index = 0; index < topology->threads; index++) {
        tpi_worker *worker = &pool->workers[index];
        worker->pool = pool;
        worker->index = index;
        tpi_thread_state_init(&worker->thread_state, topology, index + 1,
                              tpi_domain_of(topology, index)->node);
    }
    return TP_OK;
}

void tpi_thread_pool_free(tpi_thread_pool *pool) {
    if (!pool->workers) return;
    stop(pool);
    for (int index = 0; index < pool->topology->threads; index++)
        tpi_thread_state_free(&pool->workers[index].thread_state);
    tpi_free(pool->workers);
    (void)pthread_mutex_destroy(&pool->lock);
}

tp_status tpi_thread_pool_supply(tpi_thread_pool *pool, size_t scratch_bytes) {
    for (int index = 0; !tpi_has_executor(pool) && index < pool->topology->threads; index++)
        TPI_TRY(tpi_scratch_supply(&pool->workers[index].thread_state.scratch, scratch_bytes));
    return TP_OK;
}

void tpi_thread_pool_describe_worker(tpi_thread_pool *pool, int index, tp_worker_info *info) {
    const tpi_worker *worker = &pool->workers[index];
    tpi_thread_state_add_counters(&worker->thread_state, info);
    info->node = tpi_domain_of(pool->topology, index)->node;
    tpi_lock(&pool->lock);
    info->is_running = worker->is_running;
    info->is_bound = worker->is_running && worker->is_bound;
    tpi_unlock(&pool->lock);
}

void tpi_thread_pool_reset_after_fork(tpi_thread_pool *pool) {
    for (int index = 0; index < pool->topology->threads; index++)
        pool->workers[index].is_running = false;
    memset(pool->sleepers, 0, sizeof pool->sleepers);
    pool->running_workers = 0;
}
