/* A mark is one record of an event: a point in a stream that others can wait for. Marks are pooled.
 * Every function but tpi_mark_await needs the scheduler's lock. */
#ifndef TILEPOOL_SCHED_MARK_H
#define TILEPOOL_SCHED_MARK_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "src/base/status.h"
#include "src/sched/scheduler.h"

typedef struct {
    tp_status status;
    char message[TPI_MESSAGE_BYTES];
} tpi_failure;

/* Makes it the calling thread's own, and returns its status. */
tp_status tpi_failure_raise(const tpi_failure *failure);

typedef struct tpi_mark {
    _Atomic uint32_t state; /* a futex */
    int refcount;
    int64_t reached_ns;
    tpi_failure failure;
    SLIST_HEAD(, tp_stream) parked; /* those whose oldest command awaits it */
    struct tpi_mark *next_spare;
} tpi_mark;

/* With one holder. NULL if there is no memory. */
tpi_mark *tpi_mark_take(tpi_scheduler *scheduler);
void tpi_mark_release(tpi_scheduler *scheduler, tpi_mark *mark);
void tpi_marks_free_spare(tpi_scheduler *scheduler);

/* `failure` is NULL if there was none. */
void tpi_mark_reach(tpi_mark *mark, const tpi_failure *failure);
bool tpi_mark_is_reached(const tpi_mark *mark);
void tpi_mark_await(tpi_mark *mark, int64_t spin_ns);

#endif
