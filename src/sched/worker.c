#include "src/sched/worker.h"

#include "src/base/status.h"
#include "src/sched/job.h"
#include "src/sched/queue.h"
#include "src/sched/state.h"
#include "src/sched/thread.h"

static bool is_needed(const tpi_worker *worker) {
    const tpi_scheduler *scheduler = worker->scheduler;
    return tpi_job_calls(worker) || scheduler->ready_count > 0 || scheduler->stopping;
}

static void wait_until_needed(tpi_worker *worker) {
    tpi_spin spin = {.limit_ns = worker->scheduler->spin_ns, .yields = true};
    do {
        if (is_needed(worker)) return;
    } while (tpi_spin_again(&spin));

    tpi_sleepers *sleepers = &worker->scheduler->sleepers;
    tpi_sleepers_announce(sleepers, worker->index);
    const bool came_meanwhile = is_needed(worker);
    if (came_meanwhile) {
        tpi_sleepers_withdraw(sleepers, worker->index);
    } else {
        tpi_count(&worker->station.sleeps, 1);
        tpi_sleepers_sleep(sleepers, worker->index);
    }
}

/* Streams come first: a board has a driver to finish it, and a stream has nobody else. */
static void *work(void *argument) {
    tpi_worker *worker = argument;
    tpi_scheduler *scheduler = worker->scheduler;
    /* Its starter holds the lock until it is bound: no tile first touches a page elsewhere. */
    tpi_lock(scheduler);
    tpi_unlock(scheduler);
    while (!scheduler->stopping) {
        tpi_queues_serve(worker);
        if (scheduler->is_abandoned && atomic_exchange(&scheduler->is_abandoned, false)) {
            tpi_scheduler_destroy(scheduler);
            break;
        }
        if (!tpi_job_help(worker)) wait_until_needed(worker);
    }
    return NULL;
}

/* Returns pthread_create's error. */
static int start(tpi_worker *worker) {
    if (worker->is_running) return 0;
    tpi_scheduler *scheduler = worker->scheduler;
    const int error = tpi_thread_start(&worker->thread, work, worker);
    if (error != 0) return error;
    worker->is_running = true;
    scheduler->running_workers++;
    (void)pthread_setname_np(worker->thread, "tilepool");
    worker->is_bound = tpi_topology_bind(&scheduler->topology, worker->index, worker->thread,
                                         scheduler->pins_workers);
    return 0;
}

/* A caller takes the place of the first worker of its group. With one group, that is always so. */
void tpi_workers_start(tpi_scheduler *scheduler) {
    const tpi_topology *topology = &scheduler->topology;
    for (int index = topology->group_count == 1; index < topology->threads; index++) {
        if (start(&scheduler->workers[index]) != 0) return;
    }
}

tp_status tpi_workers_start_for_streams(tpi_scheduler *scheduler) {
    int error = start(&scheduler->workers[0]);
    if (scheduler->running_workers > 0) return TP_OK;
    return TPI_FAIL(TP_OUT_OF_MEMORY, "cannot create a thread for the stream (errno %d)", error);
}

void tpi_workers_stop(tpi_scheduler *scheduler) {
    int threads = scheduler->topology.threads;
    scheduler->stopping = true;
    tpi_sleepers_wake(&scheduler->sleepers, 0, threads, -1, threads);
    for (tpi_worker *worker = scheduler->workers; worker != scheduler->workers + threads;
         worker++) {
        if (!worker->is_running) continue;
        if (pthread_equal(worker->thread, pthread_self())) {
            (void)pthread_detach(worker->thread);
        } else {
            (void)pthread_join(worker->thread, NULL);
        }
    }
}
