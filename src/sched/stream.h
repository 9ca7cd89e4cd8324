/* Streams and events. stream.c has their public calls, and these are for launching plans. */
#ifndef TILEPOOL_SCHED_STREAM_H
#define TILEPOOL_SCHED_STREAM_H

#include "src/sched/scheduler.h"

tp_status tpi_stream_create(tpi_scheduler *scheduler, tp_stream **stream);
const tpi_scheduler *tpi_stream_scheduler(const tp_stream *stream);

/* Queues a copy of *job. Unless this fails, release(job->context) is called when the job has ended
 * or been skipped, before any wait for it returns. The job's grids are not touched after that.
 * `release` runs under the dispatcher's lock, so it may take only the client's. It may release
 * references, since the stream keeps the scheduler alive. */
tp_status tpi_stream_enqueue(tp_stream *stream, const tpi_job *job, void (*release)(void *context));

#endif
