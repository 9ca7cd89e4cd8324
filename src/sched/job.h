/* A runner runs jobs on a thread pool. The thread that takes a job from its first grid to its last
 * is the job's driver: a caller, or for queued work a worker. It opens a parallel loop for each
 * grid, in the order of their dependencies, and idle workers or an executor's tasks help. */
#ifndef TILEPOOL_SCHED_JOB_H
#define TILEPOOL_SCHED_JOB_H

#include "src/sched/thread_pool.h"
#include "src/sched/timeline.h"

/* What the calling thread is in the middle of, for any device. */
typedef enum { TPI_IN_HOST, TPI_IN_CALLBACK, TPI_IN_TILE } tpi_activity;
extern _Thread_local tpi_activity tpi_thread_activity;

typedef struct tpi_runner {
    /* Every run reads these, and they are rarely written. */
    tpi_thread_pool *pool;
    struct tpi_job_state *_Atomic job_states; /* a list that only grows, so it needs no lock */
    atomic_size_t scratch_bytes;              /* that every thread has; 0 until the first job */
    atomic_uint placement_generation;
    tpi_timeline *_Atomic timeline; /* in which new jobs record, or NULL */
    char padding[TPI_PADDING];

    /* Guards growth, and retaining or removing the timeline. A warm job takes it only while a
     * trace is on. */
    pthread_mutex_t lock;
    int queued_job_states; /* of the list, those that are kept for queued jobs */
} tpi_runner;

/* Fills in a zeroed runner. Free it after a failure too, and only once the pool has stopped. */
tp_status tpi_runner_init(tpi_runner *runner, tpi_thread_pool *pool);
void tpi_runner_free(tpi_runner *runner);

/* Drives a job on the calling thread, and returns when no tile of it is left or running. It
 * allocates nothing once a job with as much scratch has run. */
tp_status tpi_runner_run(tpi_runner *runner, const tpi_job *job);

/* A queued job must lack nothing when its turn comes, so all that it needs is got beforehand.
 * Reserving makes room for the jobs of so many queues at once. Preparing starts the workers and
 * supplies scratch. */
tp_status tpi_runner_reserve(tpi_runner *runner, int queues);
tp_status tpi_runner_prepare(tpi_runner *runner, size_t scratch_bytes);

/* Drives a job that was reserved and prepared for. `worker` is NULL on a thread of the host's. */
tp_status tpi_runner_run_queued(tpi_runner *runner, const tpi_job *job, tpi_worker *worker);

/* Whether any open loop wants this worker. */
bool tpi_runner_wants(const tpi_runner *runner, const tpi_worker *worker);

/* Works in each loop that wants this worker. Returns false if none did. */
bool tpi_runner_help(tpi_runner *runner, tpi_worker *worker);

/* Jobs that start between these two record in the timeline. The start fails if another timeline is
 * being recorded. A second stop does nothing. */
bool tpi_runner_start_recording(tpi_runner *runner, tpi_timeline *timeline);
void tpi_runner_stop_recording(tpi_runner *runner, tpi_timeline *timeline);

/* Makes later jobs ask the system again where their pages lie. */
void tpi_runner_forget_placements(tpi_runner *runner);

/* Adds the counters of the host's threads that have had this id. */
void tpi_runner_add_counters(const tpi_runner *runner, int thread_id, tp_worker_info *info);

/* In the child of a fork, returns to the state before the first job, so that the next one starts
 * new workers. The lock must be held. */
void tpi_runner_reset_after_fork(tpi_runner *runner);

#endif
