/* Records a span of time for each grid and each tile of the jobs that start while a trace is on. */
#ifndef TILEPOOL_SCHED_TRACE_H
#define TILEPOOL_SCHED_TRACE_H

#include <stdatomic.h>

#include "src/sched/scheduler.h"

enum { TPI_NAME_BYTES = 64 };

/* How a thread came by a tile. */
typedef enum { TPI_OWN, TPI_STOLEN_NEAR, TPI_STOLEN_FAR } tpi_taking;

/* Its end and the trace's stop race to move a span out of TPI_SPAN_OPEN. */
typedef enum { TPI_SPAN_OPEN, TPI_SPAN_ENDED, TPI_SPAN_LEFT_OUT } tpi_span_state;

typedef struct tpi_span {
    int64_t begin_ns, end_ns;
    tp_trace *trace;
    const struct tpi_span *grid; /* a grid's span has itself */
    int64_t tile;                /* for a grid, how many */
    int thread;                  /* the system's number */
    int seat, home;
    tpi_taking taking;
    _Atomic tpi_span_state state;
    char name[TPI_NAME_BYTES]; /* a grid's */
} tpi_span;

struct tp_trace {
    tpi_scheduler *scheduler;
    atomic_long refcount; /* its owner, and the jobs that record in it */
    int64_t started_ns;
    size_t capacity;
    atomic_bool is_stopped;
    size_t spans_at_stop; /* those past the capacity too */
    tpi_span *spans;
    atomic_size_t claimed;
};

/* The spans that had begun, and found room, when it was stopped. */
static inline size_t tpi_trace_kept(const tp_trace *trace) {
    return trace->spans_at_stop < trace->capacity ? trace->spans_at_stop : trace->capacity;
}

/* The scheduler's trace, held until tpi_trace_leave; NULL if it has just been stopped. */
tp_trace *tpi_trace_join(tpi_scheduler *scheduler);
void tpi_trace_leave(tp_trace *trace);

/* Both are NULL if the trace is full. */
tpi_span *tpi_span_begin_grid(tp_trace *trace, const tpi_grid *grid, void *context, int seat);
tpi_span *tpi_span_begin_tile(const tpi_span *grid, int64_t tile, const tpi_tile_env *site,
                              tpi_taking taking);
void tpi_span_end(tpi_span *span);

#endif
