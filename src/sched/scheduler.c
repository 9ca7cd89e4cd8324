#include "src/sched/scheduler.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/status.h"
#include "src/sched/process.h"
#include "src/sched/queue.h"

struct tpi_scheduler {
    tpi_topology topology;
    atomic_bool is_abandoned; /* a worker has released the last reference */
    tpi_thread_pool pool;
    char padding_after_pool[TPI_PADDING];
    tpi_runner runner;
    char padding_after_runner[TPI_PADDING];
    tpi_dispatcher dispatcher;
    atomic_long refcount; /* a launch writes it too, so it needs no padding from the dispatcher */
    tpi_fork_handler fork_handler;
    char padding_before_client[TPI_PADDING];
    pthread_mutex_t client_lock;
};

/* ---- Options ---- */

enum { DEFAULT_SPIN_US = 50, MAX_SPIN_US = 1000000 };

static tp_status threads_from_environment(int *threads) {
    static const char blanks[] = " \t\r\n";
    const char *text = getenv("TILEPOOL_THREADS"); // NOLINT(concurrency-mt-unsafe): only read
    if (!text || !text[strspn(text, blanks)]) return TP_OK;
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    if (end[strspn(end, blanks)] || count < 0 || count > TPI_MAX_THREADS) {
        return TPI_INVALID(
            "TILEPOOL_THREADS is \"%.40s\"; it must be 1 to %d, or 0 for the default", text,
            TPI_MAX_THREADS);
    }
    *threads = (int)count;
    return TP_OK;
}

/* Checks the options and fills in their defaults. `threads` stays 0 if the topology is to decide,
 * and spin_us becomes the real time. */
static tp_status resolve_options(tp_device_options *options) {
    TPI_TRY(tpi_check_reserved("options", options->reserved, TPI_COUNT(options->reserved)));
    if (options->threads < 0 || options->threads > TPI_MAX_THREADS) {
        return TPI_INVALID("options.threads is %d; it must be 1 to %d, or 0 for the default",
                           options->threads, TPI_MAX_THREADS);
    }
    if (options->spin_us < TP_NO_SPIN || options->spin_us > MAX_SPIN_US) {
        return TPI_INVALID("options.spin_us is %d; it must be 1 to %d, TP_NO_SPIN, or 0 for the "
                           "default",
                           options->spin_us, MAX_SPIN_US);
    }
    if (options->executor.context && !options->executor.parallel_for) {
        return TPI_INVALID("options.executor has a context, but its parallel_for is NULL");
    }
    if (options->pin_workers && options->executor.parallel_for) {
        return TPI_INVALID("options.pin_workers is set, but a device with an executor has none");
    }
    if (options->spin_us == 0) options->spin_us = DEFAULT_SPIN_US;
    if (options->spin_us == TP_NO_SPIN) options->spin_us = 0;
    return options->threads ? TP_OK : threads_from_environment(&options->threads);
}

/* ---- Forks ---- */

static void lock_all(void *context) {
    tpi_scheduler *scheduler = context;
    tpi_lock(&scheduler->dispatcher.lock);
    tpi_lock(&scheduler->runner.lock);
    tpi_lock(&scheduler->pool.lock);
    tpi_lock(&scheduler->client_lock);
}

static void unlock_all(void *context) {
    tpi_scheduler *scheduler = context;
    tpi_unlock(&scheduler->client_lock);
    tpi_unlock(&scheduler->pool.lock);
    tpi_unlock(&scheduler->runner.lock);
    tpi_unlock(&scheduler->dispatcher.lock);
}

static void reset_after_fork(void *context) {
    tpi_scheduler *scheduler = context;
    tpi_thread_pool_reset_after_fork(&scheduler->pool);
    tpi_runner_reset_after_fork(&scheduler->runner);
    tpi_dispatcher_reset_after_fork(&scheduler->dispatcher);
    unlock_all(scheduler);
}

/* ---- Destruction ---- */

/* The pool goes first, since its workers use all the rest. */
static void free_scheduler(tpi_scheduler *scheduler) {
    tpi_thread_pool_free(&scheduler->pool);
    tpi_dispatcher_free(&scheduler->dispatcher);
    tpi_runner_free(&scheduler->runner);
    tpi_topology_free(&scheduler->topology);
    (void)pthread_mutex_destroy(&scheduler->client_lock);
    tpi_free(scheduler);
}

static void destroy(tpi_scheduler *scheduler) {
    tpi_fork_handler_remove(&scheduler->fork_handler);
    free_scheduler(scheduler);
}

tpi_scheduler *tpi_scheduler_retain(tpi_scheduler *scheduler) {
    atomic_fetch_add_explicit(&scheduler->refcount, 1, memory_order_relaxed);
    return scheduler;
}

void tpi_scheduler_release(tpi_scheduler *scheduler) {
    if (scheduler && atomic_fetch_sub(&scheduler->refcount, 1) == 1) destroy(scheduler);
}

void tpi_scheduler_release_locked(tpi_scheduler *scheduler) {
    if (atomic_fetch_sub(&scheduler->refcount, 1) == 1) scheduler->is_abandoned = true;
}

/* ---- What workers do ---- */

static bool has_work(void *context, const tpi_worker *worker) {
    const tpi_scheduler *scheduler = context;
    return tpi_runner_wants(&scheduler->runner, worker) ||
           tpi_dispatcher_has_work(&scheduler->dispatcher);
}

/* Queues come first: a loop has a driver to finish it, and a queue has nobody else. */
static tpi_worker_outcome do_work(void *context, tpi_worker *worker) {
    tpi_scheduler *scheduler = context;
    tpi_dispatcher_serve(&scheduler->dispatcher, worker);
    if (scheduler->is_abandoned && atomic_exchange(&scheduler->is_abandoned, false)) {
        destroy(scheduler);
        return TPI_WORKER_EXIT;
    }
    return tpi_runner_help(&scheduler->runner, worker) ? TPI_WORKER_BUSY : TPI_WORKER_IDLE;
}

/* ---- Creation ---- */

static tp_status init(tpi_scheduler *scheduler, const tp_device_options *options) {
    scheduler->refcount = 1;
    tpi_lock_init(&scheduler->client_lock);
    tpi_dispatcher_init(&scheduler->dispatcher, &scheduler->runner);
    TPI_TRY(tpi_topology_load(&scheduler->topology, options->threads));
    TPI_TRY(tpi_thread_pool_init(&scheduler->pool, &scheduler->topology, options,
                                 (tpi_work_source){has_work, do_work, scheduler}));
    TPI_TRY(tpi_runner_init(&scheduler->runner, &scheduler->pool));
    scheduler->fork_handler = (tpi_fork_handler){.prepare = lock_all,
                                                 .in_parent = unlock_all,
                                                 .in_child = reset_after_fork,
                                                 .context = scheduler};
    return tpi_fork_handler_add(&scheduler->fork_handler);
}

tp_status tpi_scheduler_create(const tp_device_options *options, tpi_scheduler **scheduler) {
    *scheduler = NULL;
    tp_device_options resolved = *options;
    TPI_TRY(resolve_options(&resolved));
    tpi_scheduler *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    const tp_status status = init(made, &resolved);
    if (status == TP_OK) {
        *scheduler = made;
    } else {
        free_scheduler(made);
    }
    return status;
}

/* ---- Use ---- */

const tpi_topology *tpi_scheduler_topology(const tpi_scheduler *scheduler) {
    return &scheduler->topology;
}

tpi_runner *tpi_scheduler_runner(tpi_scheduler *scheduler) { return &scheduler->runner; }

tpi_dispatcher *tpi_scheduler_dispatcher(tpi_scheduler *scheduler) {
    return &scheduler->dispatcher;
}

void tpi_scheduler_lock_client(tpi_scheduler *scheduler) { tpi_lock(&scheduler->client_lock); }
void tpi_scheduler_unlock_client(tpi_scheduler *scheduler) { tpi_unlock(&scheduler->client_lock); }

tp_status tpi_scheduler_run(tpi_scheduler *scheduler, const tpi_job *job) {
    return tpi_runner_run(&scheduler->runner, job);
}

tp_status tp_run_kernel(tp_device *device, const tp_kernel *kernel) {
    if (!device) return TPI_INVALID("tp_run_kernel: device is NULL");
    tpi_kernel imported;
    TPI_TRY(tpi_kernel_import(kernel, &imported));
    tpi_grid grid;
    const tpi_job job = tpi_kernel_job(&imported, &grid);
    return tpi_scheduler_run(tpi_scheduler_of(device), &job);
}

tp_status tp_device_query_numa(const tp_device *device, int index, tp_numa_info *info) {
    if (!device) return TPI_INVALID("tp_device_query_numa: device is NULL");
    if (!info) return TPI_INVALID("tp_device_query_numa: info is NULL");
    return tpi_topology_describe_node(&tpi_scheduler_of(device)->topology, index, info);
}

/* The public number of a worker is its thread id. */
tp_status tp_device_query_worker(const tp_device *device, int worker, tp_worker_info *info) {
    if (!device) return TPI_INVALID("tp_device_query_worker: device is NULL");
    if (!info) return TPI_INVALID("tp_device_query_worker: info is NULL");
    tpi_scheduler *scheduler = tpi_scheduler_of(device);
    const int threads = scheduler->topology.threads;
    if (worker < 0 || worker > threads)
        return TPI_INVALID("worker is %d; it must be 0 to %d", worker, threads);
    *info = (tp_worker_info){.node = TP_NO_NUMA_NODE};
    tpi_runner_add_counters(&scheduler->runner, worker, info);
    if (worker > 0 && !tpi_has_executor(&scheduler->pool))
        tpi_thread_pool_describe_worker(&scheduler->pool, worker - 1, info);
    return TP_OK;
}
