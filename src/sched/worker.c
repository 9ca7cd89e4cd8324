#include "src/sched/worker.h"

#include <signal.h>

#include "src/base/status.h"
#include "src/sched/job.h"
#include "src/sched/state.h"
#include "src/sched/stream.h"

static bool is_needed(const tpi_worker *worker) {
    const tpi_scheduler *scheduler = worker->scheduler;
    return tpi_job_calls(worker) || scheduler->ready_count > 0 || scheduler->stopping;
}

static void wait_until_needed(const tpi_worker *worker) {
    tpi_spin spin = {.yields = true};
    do {
        if (is_needed(worker)) return;
    } while (tpi_spin_again(&spin));

    tpi_sleepers *sleepers = &worker->scheduler->sleepers;
    tpi_sleepers_announce(sleepers, worker->index);
    if (is_needed(worker)) {
        tpi_sleepers_withdraw(sleepers, worker->index);
    } else {
        tpi_sleepers_sleep(sleepers, worker->index);
    }
}

/* Streams come first: a board has a driver to finish it, and a stream has nobody else. */
static void *work(void *argument) {
    tpi_worker *worker = argument;
    while (!worker->scheduler->stopping) {
        tpi_streams_serve(worker);
        if (!tpi_job_help(worker)) wait_until_needed(worker);
    }
    return NULL;
}

/* Returns pthread_create's error. The thread inherits a full signal mask, so that none of the
 * host's handlers ever runs on it. */
static int start(tpi_worker *worker) {
    if (worker->started) return 0;
    sigset_t all;
    sigset_t host;
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &host);
    int error = pthread_create(&worker->thread, NULL, work, worker);
    (void)pthread_sigmask(SIG_SETMASK, &host, NULL);
    if (error != 0) return error;
    worker->started = true;
    (void)pthread_setname_np(worker->thread, "tilepool");
    tpi_topology_bind(&worker->scheduler->topology, worker->index, worker->thread);
    return 0;
}

void tpi_workers_start(tpi_scheduler *scheduler) {
    for (int index = scheduler->usable_threads; index < scheduler->topology.threads; index++) {
        if (start(&scheduler->workers[index]) != 0) return;
        scheduler->usable_threads = index + 1;
    }
}

tp_status tpi_workers_start_for_streams(tpi_scheduler *scheduler) {
    int error = start(&scheduler->workers[0]);
    if (error == 0 || scheduler->usable_threads > 1) return TP_OK;
    return TPI_FAIL(TP_OUT_OF_MEMORY, "cannot create a thread for the stream (errno %d)", error);
}

void tpi_workers_stop(tpi_scheduler *scheduler) {
    int threads = scheduler->topology.threads;
    scheduler->stopping = true;
    tpi_sleepers_wake(&scheduler->sleepers, 0, threads, threads);
    for (int index = 0; index < threads; index++) {
        tpi_worker *worker = &scheduler->workers[index];
        if (worker->started) (void)pthread_join(worker->thread, NULL);
    }
}
