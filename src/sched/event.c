/* An event names its latest record's mark. */
#include "src/sched/queue.h"
#include "src/sched/state.h"

struct tp_event {
    tpi_scheduler *scheduler;
    tpi_mark *mark; /* NULL until it is recorded; guarded by the scheduler's lock */
};

tp_status tpi_event_create(tpi_scheduler *scheduler, tp_event **event) {
    *event = tpi_alloc(1, sizeof **event);
    if (!*event) return TP_OUT_OF_MEMORY;
    (*event)->scheduler = tpi_scheduler_hold(scheduler);
    return TP_OK;
}

static void release_mark(tpi_scheduler *scheduler, tpi_mark *mark) {
    tpi_lock(scheduler);
    tpi_mark_release(scheduler, mark);
    tpi_unlock(scheduler);
}

void tp_event_destroy(tp_event *event) {
    if (!event) return;
    release_mark(event->scheduler, event->mark);
    tpi_scheduler_release(event->scheduler);
    tpi_free(event);
}

static tp_status check_pair(const char *caller, const tp_event *event, const tp_stream *stream) {
    if (!event) return TPI_INVALID("%s: event is NULL", caller);
    if (!stream) return TPI_INVALID("%s: stream is NULL", caller);
    if (event->scheduler == stream->scheduler) return TP_OK;
    return TPI_INVALID("%s: the stream belongs to another device than the event", caller);
}

/* Gives the event a new mark. */
static tp_status renew(tp_event *event) {
    tpi_mark *mark = tpi_mark_take(event->scheduler);
    if (!mark) return TP_OUT_OF_MEMORY;
    tpi_mark_release(event->scheduler, event->mark);
    event->mark = mark;
    return TP_OK;
}

/* Queues an await of the event's mark; or, for `recorded`, which is the same event, a new one. */
static tp_status submit(tp_stream *stream, const tp_event *event, tp_event *recorded) {
    tpi_scheduler *scheduler = tpi_scheduler_hold(stream->scheduler);
    tpi_lock(scheduler);
    tp_status status = tpi_queue_prepare(stream, 0);
    if (status == TP_OK && recorded) status = renew(recorded);
    if (status == TP_OK && event->mark) {
        event->mark->refcount++;
        tpi_queue_push(
            stream, &(tpi_command){.kind = recorded ? TPI_RECORD : TPI_AWAIT, .mark = event->mark});
    }
    tpi_unlock(scheduler);
    tpi_scheduler_release(scheduler);
    return status;
}

tp_status tp_event_record(tp_event *event, tp_stream *stream) {
    TPI_TRY(check_pair("tp_event_record", event, stream));
    return submit(stream, event, event);
}

tp_status tp_stream_wait_event(tp_stream *stream, const tp_event *event) {
    TPI_TRY(check_pair("tp_stream_wait_event", event, stream));
    return submit(stream, event, NULL);
}

tp_status tp_event_wait(const tp_event *event) {
    if (!event) return TPI_INVALID("tp_event_wait: event is NULL");
    tpi_scheduler *scheduler = event->scheduler;
    TPI_TRY(tpi_queues_allow_wait(scheduler, "tp_event_wait"));
    tpi_lock(scheduler);
    tpi_mark *mark = event->mark;
    if (mark) mark->refcount++;
    tpi_unlock(scheduler);
    if (!mark) return TP_OK;
    tpi_mark_await(mark, scheduler->spin_ns);
    const tp_status status = tpi_failure_raise(&mark->failure);
    release_mark(scheduler, mark);
    return status;
}

tp_status tp_event_query(const tp_event *event, bool *reached) {
    if (!event) return TPI_INVALID("tp_event_query: event is NULL");
    if (!reached) return TPI_INVALID("tp_event_query: reached is NULL");
    TPI_TRY(tpi_queues_resume(event->scheduler));
    tpi_lock(event->scheduler);
    *reached = !event->mark || tpi_mark_is_reached(event->mark);
    tpi_unlock(event->scheduler);
    return TP_OK;
}

static tp_status read_time(const tp_event *event, const char *role, int64_t *ns) {
    if (!event) return TPI_INVALID("tp_event_elapsed: %s is NULL", role);
    tpi_lock(event->scheduler);
    const tpi_mark *mark = event->mark;
    const bool is_reached = mark && tpi_mark_is_reached(mark);
    if (is_reached) *ns = mark->reached_ns;
    tpi_unlock(event->scheduler);
    if (is_reached) return TP_OK;
    return TPI_INVALID("tp_event_elapsed: the event \"%s\" has not been %s", role,
                       mark ? "reached" : "recorded");
}

tp_status tp_event_elapsed(const tp_event *from, const tp_event *to, double *seconds) {
    if (!seconds) return TPI_INVALID("tp_event_elapsed: seconds is NULL");
    int64_t from_ns = 0, to_ns = 0;
    TPI_TRY(read_time(from, "from", &from_ns));
    TPI_TRY(read_time(to, "to", &to_ns));
    *seconds = (double)(to_ns - from_ns) * 1e-9;
    return TP_OK;
}
