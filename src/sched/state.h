/* The scheduler's fields, for the files of this folder. */
#ifndef TILEPOOL_SCHED_STATE_H
#define TILEPOOL_SCHED_STATE_H

#include <sys/queue.h>

#include "src/sched/desk.h"
#include "src/sched/sleepers.h"
#include "src/sched/worker.h"

struct tpi_scheduler {
    /* Read by every run, and rarely written. */
    tpi_topology topology;
    tpi_worker *workers; /* one for each thread; the first starts only for streams */
    tpi_desk *_Atomic desks;
    atomic_size_t scratch_bytes; /* supplied to every worker and desk; 0 until the first job */
    atomic_int usable_threads;   /* the caller, and the workers after the first that did start */
    atomic_bool stopping;
    char apart_from_sleepers[TPI_APART];

    tpi_sleepers sleepers;
    char apart_from_ready[TPI_APART];

    atomic_int ready_count; /* the length of `ready`, which idle workers watch */
    char apart_from_lock[TPI_APART];

    /* Guards growth and the streams. A warm tpi_scheduler_run never takes it. */
    pthread_mutex_t lock;
    TAILQ_HEAD(, tp_stream) ready; /* those with a job that no worker has taken */
    LIST_HEAD(, tp_stream) streams;
    int stream_count;
    int stream_desks;

    LIST_ENTRY(tpi_scheduler) in_process;
};

static inline void tpi_lock(tpi_scheduler *scheduler) {
    (void)pthread_mutex_lock(&scheduler->lock);
}

static inline void tpi_unlock(tpi_scheduler *scheduler) {
    (void)pthread_mutex_unlock(&scheduler->lock);
}

/* Starts the workers and supplies scratch, as far as that is still to do. The lock is held. */
tp_status tpi_scheduler_prepare(tpi_scheduler *scheduler, size_t scratch_bytes);

#endif
