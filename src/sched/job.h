/* Drives a job from its first grid to its last, and helps with the jobs that others drive. */
#ifndef TILEPOOL_SCHED_JOB_H
#define TILEPOOL_SCHED_JOB_H

#include "src/sched/desk.h"
#include "src/sched/worker.h"

/* Returns when every tile has run. `worker` is NULL on a thread of the host's. */
void tpi_job_drive(tpi_scheduler *scheduler, const tpi_job *job, tpi_desk *desk,
                   tpi_worker *worker);

/* Works on each board that calls for this worker. False if none did. */
bool tpi_job_help(tpi_worker *worker);

/* Whether tpi_job_help would be true. */
bool tpi_job_calls(const tpi_worker *worker);

#endif
