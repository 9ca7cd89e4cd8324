/* Runs grids of tiles on a machine's cores. It knows nothing of what a tile computes.
 *
 * The public calls that take no device or plan are defined in this folder as they stand. */
#ifndef TILEPOOL_SCHED_SCHEDULER_H
#define TILEPOOL_SCHED_SCHEDULER_H

#include "src/base/text.h"

typedef struct tpi_scheduler tpi_scheduler;

/* Where a tile runs. */
typedef struct {
    /* Aligned to a cache line, with the job's scratch_bytes; the tile's alone until it returns. */
    void *scratch;
    int seat; /* the tiles of one job that run at once never share one */
    int home; /* the node to whose threads it was dealt, or TP_NO_NUMA_NODE */
} tpi_tile_env;

/* It is called in the default floating-point mode. */
typedef void tpi_tile_function(const void *stage, void *context, int64_t tile,
                               const tpi_tile_env *site);

/* One stage of a job. Its tiles may run in any order, on any thread, each exactly once. */
typedef struct {
    tpi_tile_function *run_tile;
    /* Optional: an address in the memory that the tile mostly works on, which gives its home. */
    const void *(*tile_address)(const void *stage, void *context, int64_t tile);
    /* Optional: writes its UTF-8 name, for a trace. */
    void (*put_name)(const void *stage, void *context, tpi_text *name);
    const void *data;
    int64_t tiles;   /* 0 to INT32_MAX */
    int max_threads; /* more threads than this would cost more than they give; at least 1 */
    int after;       /* so many of the job's first grids must end before this one starts */
} tpi_grid;

typedef struct {
    const tpi_grid *grids;
    int grid_count;
    void *context;
    size_t scratch_bytes;
    /* Unless NULL, the job's scratch: tpi_thread_id_count parts of scratch_bytes, each aligned. */
    char *lent_scratch;
    /* Optional: called with the context, and with no lock held, before the first grid. */
    void (*begin)(void *context);
} tpi_job;

static inline size_t tpi_job_own_scratch(const tpi_job *job) {
    return job->lent_scratch ? 0 : job->scratch_bytes;
}

/* Each worker has a seat, and so has a caller that runs a job. */
static inline int tpi_thread_id_count(int threads) { return threads + 1; }

tp_status tpi_scheduler_create(const tp_device_options *options, tpi_scheduler **scheduler);

/* Its creator, and each of its streams, events, buffers and traces, holds a scheduler. The last to
 * let go stops the workers and frees it. */
void tpi_scheduler_release(tpi_scheduler *scheduler);

/* A lock for what the scheduler's users share, which the child of a fork never finds taken. It may
 * be taken under the scheduler's own lock, and no other may be taken under it. */
void tpi_scheduler_lock_inner(tpi_scheduler *scheduler);
void tpi_scheduler_unlock_inner(tpi_scheduler *scheduler);

/* The data caches of one level that the scheduler's threads use. Both are 0 if that is unknown. */
typedef struct {
    size_t total_bytes;      /* a cache that several threads share counts once */
    size_t bytes_per_thread; /* the smallest share that any thread has */
} tpi_cache_level;

tpi_cache_level tpi_scheduler_cache(const tpi_scheduler *scheduler, int level);

/* Fills in the threads, NUMA nodes and cache sizes. */
void tpi_scheduler_describe(const tpi_scheduler *scheduler, tp_device_info *info);
tp_status tpi_scheduler_describe_node(const tpi_scheduler *scheduler, int index,
                                      tp_numa_info *info);
tp_status tpi_scheduler_describe_worker(tpi_scheduler *scheduler, int seat, tp_worker_info *info);

/* Returns when every tile has run; the caller works too. It fails only before the first tile,
 * and allocates nothing once a job with as much scratch has run. */
tp_status tpi_scheduler_run(tpi_scheduler *scheduler, const tpi_job *job);
tp_status tpi_scheduler_run_kernel(tpi_scheduler *scheduler, const tp_kernel *kernel);

tp_status tpi_stream_create(tpi_scheduler *scheduler, tp_stream **stream);
const tpi_scheduler *tpi_stream_scheduler(const tp_stream *stream);

/* Queues a copy of *job. Unless this fails, release(job->context) is called when the job has
 * ended or been skipped, before any wait for it returns; its grids are not touched after that.
 * It is called under the scheduler's lock, so it may only take the inner one, or let go. */
tp_status tpi_stream_enqueue(tp_stream *stream, const tpi_job *job, void (*release)(void *context));

tp_status tpi_event_create(tpi_scheduler *scheduler, tp_event **event);
tp_status tpi_trace_start(tpi_scheduler *scheduler, size_t max_spans, tp_trace **trace);

/* Which tiles work on which bytes of a buffer. */
typedef struct {
    /* How far through its grid the byte's tile comes, from 0 to below 1; negative if it has none.
     */
    double (*share_at)(const void *context, size_t offset);
    const void *context;
} tpi_tile_map;

/* Only TP_PLACE_WITH_TILES reads `tiles`, in place of the options' plan and value. */
tp_status tpi_buffer_create(tpi_scheduler *scheduler, const tp_buffer_options *options,
                            const tpi_tile_map *tiles, tp_buffer **buffer);

#endif
