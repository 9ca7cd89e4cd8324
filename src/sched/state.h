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
    tp_executor executor;
    int64_t spin_ns;
    bool pins_workers;
    tpi_worker *workers; /* one for each thread */
    tpi_desk *_Atomic desks;
    atomic_size_t scratch_bytes; /* supplied to every station; 0 until the first job */
    atomic_uint buffers_made;    /* a new buffer may have an old one's address, on other nodes */
    tp_trace *_Atomic trace;
    atomic_bool is_abandoned; /* its last holder was a stream that ended on a worker */
    atomic_bool has_forked;   /* and its streams may have work, but no thread */
    atomic_bool stopping;
    char apart_from_sleepers[TPI_APART];

    tpi_sleepers sleepers;
    char apart_from_ready[TPI_APART];

    atomic_int ready_count; /* the length of `ready`, which idle workers watch */
    char apart_from_lock[TPI_APART];

    /* Guards growth, streams, events and traces. A warm tpi_scheduler_run never takes it. */
    pthread_mutex_t lock;
    atomic_long refcount;
    uint64_t commands;             /* that its streams have ever queued */
    TAILQ_HEAD(, tp_stream) ready; /* those with work that no thread has taken */
    LIST_HEAD(, tp_stream) streams;
    int stream_count;
    int stream_desks;
    int running_workers;
    struct tpi_mark *spare_marks;
    STAILQ_HEAD(, tp_buffer) retired; /* destroyed while queued work may still use them */

    LIST_ENTRY(tpi_scheduler) in_process;
    char apart_from_inner_lock[TPI_APART];

    pthread_mutex_t inner_lock;
};

static inline void tpi_lock(tpi_scheduler *scheduler) {
    (void)pthread_mutex_lock(&scheduler->lock);
}

static inline void tpi_unlock(tpi_scheduler *scheduler) {
    (void)pthread_mutex_unlock(&scheduler->lock);
}

static inline bool tpi_has_executor(const tpi_scheduler *scheduler) {
    return scheduler->executor.parallel_for != NULL;
}

static inline tpi_scheduler *tpi_scheduler_hold(tpi_scheduler *scheduler) {
    atomic_fetch_add_explicit(&scheduler->refcount, 1, memory_order_relaxed);
    return scheduler;
}

/* Stops its workers and frees it, once nothing holds it. */
void tpi_scheduler_destroy(tpi_scheduler *scheduler);

/* Starts the workers and supplies scratch, as far as that is still to do. The lock is held. */
tp_status tpi_scheduler_prepare(tpi_scheduler *scheduler, size_t scratch_bytes);

#endif
