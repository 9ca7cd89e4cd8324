/* What a scheduler is given to run. A job is a list of grids, and a grid is a number of tiles. The
 * scheduler knows nothing of what a tile computes. */
#ifndef TILEPOOL_SCHED_WORK_H
#define TILEPOOL_SCHED_WORK_H

#include "src/base/text.h"

enum { TPI_NAME_BYTES = 64 }; /* the room for a grid's name */

/* What a tile is told of the thread that runs it. */
typedef struct {
    /* It has the job's scratch_bytes, is aligned to a cache line, and is this tile's alone. */
    void *scratch;
    /* The tiles of one job that run at once never share one. A caller has 0, worker i has i + 1,
     * and an executor's task has its own number. */
    int thread_id;
    int home; /* the NUMA node whose threads were given the tile, or TP_NO_NUMA_NODE */
} tpi_tile_env;

static inline int tpi_thread_id_count(int threads) { return threads + 1; }

/* `data` is the grid's, and `context` the job's. A tile runs in the default floating-point mode.
 * One that fails sets its thread's message. The first failure becomes the job's, with that message,
 * and no more of the job's tiles start. */
typedef tp_status tpi_tile_function(const void *data, void *context, int64_t tile,
                                    const tpi_tile_env *env);

/* A grid's tiles may run in any order and on any thread. Each runs once, unless the job fails. */
typedef struct {
    tpi_tile_function *run_tile;
    /* Optional: an address in the memory that the tile mostly works on, which gives its home. */
    const void *(*tile_address)(const void *data, void *context, int64_t tile);
    /* Optional: writes the grid's UTF-8 name, for a trace. */
    void (*put_name)(const void *data, void *context, tpi_text *name);
    const void *data;
    int64_t tiles;   /* 0 to INT32_MAX */
    int max_threads; /* more threads than this would cost more than they give; at least 1 */
    int after;       /* so many of the job's first grids must end before this one starts */
} tpi_grid;

/* Unless is_cancelled is NULL, it is asked before each tile, and true gives TP_CANCELLED. */
typedef struct {
    tp_cancel_check *is_cancelled;
    void *context;
} tpi_cancellation;

typedef struct {
    const tpi_grid *grids;
    int grid_count;
    void *context;
    size_t scratch_bytes;
    /* Optional: the job's scratch, an aligned part of scratch_bytes for each thread id. */
    char *lent_scratch;
    /* Optional: called with the context, and with no lock held, before the first grid. */
    void (*begin)(void *context);
    tpi_cancellation cancellation; /* a queue replaces it with its own */
} tpi_job;

/* The scratch that the job needs of each thread's own. */
static inline size_t tpi_job_own_scratch(const tpi_job *job) {
    return job->lent_scratch ? 0 : job->scratch_bytes;
}

#endif
