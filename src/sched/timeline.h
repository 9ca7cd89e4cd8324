/* A timeline records a span of time for each grid and each tile. It has a fixed capacity, and
 * threads claim its spans without a lock. */
#ifndef TILEPOOL_SCHED_TIMELINE_H
#define TILEPOOL_SCHED_TIMELINE_H

#include <stdatomic.h>

#include "src/sched/work.h"

/* How a thread came by a tile. A local steal stays within one domain. */
typedef enum { TPI_OWN, TPI_STOLEN_LOCAL, TPI_STOLEN_REMOTE } tpi_tile_origin;

/* A span's end and its timeline's stop race to move it out of TPI_SPAN_OPEN. */
typedef enum { TPI_SPAN_OPEN, TPI_SPAN_ENDED, TPI_SPAN_LEFT_OUT } tpi_span_state;

typedef struct tpi_timeline_span {
    int64_t begin_ns, end_ns;
    struct tpi_timeline *timeline;
    const struct tpi_timeline_span *grid; /* a grid's span points to itself */
    int64_t tile;                         /* for a grid, how many it has */
    int tid;                              /* the system's number for the thread */
    int thread_id, home;                  /* as in tpi_tile_env */
    tpi_tile_origin origin;
    _Atomic tpi_span_state state;
    char name[TPI_NAME_BYTES]; /* a grid's */
} tpi_timeline_span;

typedef struct tpi_timeline {
    atomic_long refcount; /* its trace, and the jobs that record in it */
    int64_t started_ns;
    size_t capacity;
    atomic_bool is_stopped;
    size_t spans_at_stop; /* including those that found no room */
    tpi_timeline_span *spans;
    atomic_size_t claimed;
} tpi_timeline;

/* The caller gets one reference. A failure gives NULL, and sets the thread's message. */
tpi_timeline *tpi_timeline_create(size_t capacity);
void tpi_timeline_release(tpi_timeline *timeline);

/* A timeline is stopped only once. Spans that are still open are left out. */
void tpi_timeline_stop(tpi_timeline *timeline);

/* Counts the spans that had begun, and found room, when the timeline was stopped. */
static inline size_t tpi_timeline_kept(const tpi_timeline *timeline) {
    return timeline->spans_at_stop < timeline->capacity ? timeline->spans_at_stop
                                                        : timeline->capacity;
}

/* Both return NULL if the timeline is full. */
tpi_timeline_span *tpi_timeline_begin_grid(tpi_timeline *timeline, const tpi_grid *grid,
                                           void *context, int thread_id);
tpi_timeline_span *tpi_timeline_begin_tile(const tpi_timeline_span *grid, int64_t tile,
                                           const tpi_tile_env *env, tpi_tile_origin origin);
void tpi_timeline_end(tpi_timeline_span *span);

#endif
