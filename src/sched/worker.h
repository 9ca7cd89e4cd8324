/* The scheduler's own threads. They help with boards and drive the jobs of streams. */
#ifndef TILEPOOL_SCHED_WORKER_H
#define TILEPOOL_SCHED_WORKER_H

#include <pthread.h>

#include "src/sched/scheduler.h"
#include "src/sched/station.h"

typedef struct {
    tpi_scheduler *scheduler;
    int index;
    bool is_running, is_bound;
    pthread_t thread;
    tpi_station station;
} tpi_worker;

/* Both need the scheduler's lock, and start only what has not started. */

/* The workers that a calling thread's team needs, or as many of them as the system gives. The tiles
 * of those that it refuses are stolen. */
void tpi_workers_start(tpi_scheduler *scheduler);

/* The one whose place a caller takes, too. Fails only if no worker at all is running. */
tp_status tpi_workers_start_for_streams(tpi_scheduler *scheduler);

/* A worker may call it too, as the last thing that it does. */
void tpi_workers_stop(tpi_scheduler *scheduler);

#endif
