/* Runs grids of tiles on a machine's cores. It knows nothing of what a tile computes. */
#ifndef TILEPOOL_SCHED_SCHEDULER_H
#define TILEPOOL_SCHED_SCHEDULER_H

#include "tilepool.h"

typedef struct tpi_scheduler tpi_scheduler;

/* One stage of a job. Its tiles may run in any order, on any thread, each exactly once. */
typedef struct {
    /* `scratch` is aligned to a cache line, holds the job's scratch_bytes, and is the tile's alone
     * until it returns. The floating-point mode is the default one. */
    void (*run_tile)(const void *stage, void *context, int64_t tile, void *scratch);
    /* An address in the memory that the tile mostly works on, from which its home node follows. */
    const void *(*tile_address)(const void *stage, void *context, int64_t tile);
    const void *stage;
    int64_t tiles;   /* 0 to INT32_MAX */
    int max_threads; /* more threads than this would cost more than they give; at least 1 */
    /* The earlier grids of the job that must end before this one starts. */
    const int *after;
    int after_count;
} tpi_grid;

typedef struct {
    const tpi_grid *grids;
    int grid_count;
    void *context;
    size_t scratch_bytes;
    /* Unless NULL, the job's scratch: tpi_scheduler_seats parts of scratch_bytes, each aligned. */
    char *lent_scratch;
} tpi_job;

static inline size_t tpi_job_own_scratch(const tpi_job *job) {
    return job->lent_scratch ? 0 : job->scratch_bytes;
}

/* Each worker has a seat, and so has a caller that runs a job. */
static inline int tpi_scheduler_seats(int threads) { return threads + 1; }

tp_status tpi_scheduler_create(const tp_device_options *options, tpi_scheduler **scheduler);
void tpi_scheduler_destroy(tpi_scheduler *scheduler);

/* Fills in the threads, NUMA nodes and cache sizes. */
void tpi_scheduler_describe(const tpi_scheduler *scheduler, tp_device_info *info);

/* Returns when every tile has run; the caller works too. It fails only before the first tile,
 * and allocates nothing once a job with as much scratch has run. */
tp_status tpi_scheduler_run(tpi_scheduler *scheduler, const tpi_job *job);

/* Streams. tp_stream_wait and tp_stream_destroy are public as they stand. */
tp_status tpi_stream_create(tpi_scheduler *scheduler, tp_stream **stream);
const tpi_scheduler *tpi_stream_scheduler(const tp_stream *stream);

/* Queues a copy of *job. Unless this fails, release(job->context) is called when the job has
 * ended, before any wait for it returns; its grids are not touched after that. */
tp_status tpi_stream_enqueue(tp_stream *stream, const tpi_job *job, void (*release)(void *context));

#endif
