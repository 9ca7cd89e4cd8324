/* Drives a job from its first grid to its last, and helps with the jobs that others drive. */
#ifndef TILEPOOL_SCHED_JOB_H
#define TILEPOOL_SCHED_JOB_H

#include "src/sched/desk.h"
#include "src/sched/worker.h"

/* What the calling thread is in the middle of, for any scheduler. */
typedef enum { TPI_IN_HOST, TPI_IN_CALLBACK, TPI_IN_TILE } tpi_whereabouts;
extern _Thread_local tpi_whereabouts tpi_thread_is;

/* Returns when every tile has run. `worker` is NULL on a thread of the host's. */
void tpi_job_drive(tpi_scheduler *scheduler, const tpi_job *job, tpi_desk *desk,
                   tpi_worker *worker);

/* tpi_boards_work, for a thread that does not drive the job: in the mode that tiles run in. */
void tpi_job_assist(const tpi_visit *visits, int count, tpi_station *station);

/* Works on each board that calls for this worker. False if none did. */
bool tpi_job_help(tpi_worker *worker);

/* Whether tpi_job_help would be true. */
bool tpi_job_calls(const tpi_worker *worker);

#endif
