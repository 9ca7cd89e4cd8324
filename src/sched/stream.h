/* The scheduler's side of streams. */
#ifndef TILEPOOL_SCHED_STREAM_H
#define TILEPOOL_SCHED_STREAM_H

#include "src/sched/worker.h"

/* Drives the ready streams' jobs, one from each in turn, until no stream is ready. */
void tpi_streams_serve(tpi_worker *worker);

/* In the child of a fork: queued jobs are the parent's, so they are released without running. */
void tpi_streams_disown(tpi_scheduler *scheduler);

#endif
