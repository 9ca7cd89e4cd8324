#include "src/sched/stream.h"

#include "src/sched/queue.h"

/* A call that may run commands keeps a reference to the scheduler meanwhile, since a command may
 * destroy every other object of the device. */

struct tp_stream {
    tpi_queue queue; /* first, so that either pointer gives the other */
    tpi_scheduler *scheduler;
};

struct tp_event {
    tpi_scheduler *scheduler;
    tpi_dispatcher *dispatcher;
    tpi_fence *fence; /* of its latest record */
};

/* A wait from a tile or a callback might never end. */
static tp_status check_may_wait(const char *caller) {
    if (tpi_thread_activity == TPI_IN_HOST) return TP_OK;
    return TPI_INVALID("%s: a %s must not wait", caller,
                       tpi_thread_activity == TPI_IN_TILE ? "tile" : "callback");
}

/* ---- Streams ---- */

static void free_stream(tpi_queue *queue) {
    tp_stream *stream = (tp_stream *)queue;
    tpi_scheduler *scheduler = stream->scheduler;
    tpi_free(stream);
    tpi_scheduler_release_locked(scheduler);
}

tp_status tpi_stream_create(tpi_scheduler *scheduler, tp_stream **stream) {
    *stream = NULL;
    tp_stream *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    const tp_status status =
        tpi_queue_open(&made->queue, tpi_scheduler_dispatcher(scheduler), free_stream);
    if (status != TP_OK) {
        tpi_free(made);
        return status;
    }
    made->scheduler = tpi_scheduler_retain(scheduler);
    *stream = made;
    return TP_OK;
}

tp_status tp_stream_create(tp_device *device, tp_stream **stream) {
    if (!stream) return TPI_INVALID("tp_stream_create: stream is NULL");
    *stream = NULL;
    if (!device) return TPI_INVALID("tp_stream_create: device is NULL");
    return tpi_stream_create(tpi_scheduler_of(device), stream);
}

void tp_stream_destroy(tp_stream *stream) {
    if (!stream) return;
    tpi_scheduler *scheduler = tpi_scheduler_retain(stream->scheduler);
    if (tpi_thread_activity == TPI_IN_HOST) tpi_queue_drain(&stream->queue);
    tpi_queue_close(&stream->queue);
    tpi_scheduler_release(scheduler);
}

const tpi_scheduler *tpi_stream_scheduler(const tp_stream *stream) { return stream->scheduler; }

static tp_status submit(tp_stream *stream, const tpi_command *command) {
    tpi_scheduler *scheduler = tpi_scheduler_retain(stream->scheduler);
    const tp_status status = tpi_queue_submit(&stream->queue, command);
    tpi_scheduler_release(scheduler);
    return status;
}

tp_status tpi_stream_enqueue(tp_stream *stream, const tpi_job *job,
                             void (*release)(void *context)) {
    return submit(stream, &(tpi_command){.kind = TPI_RUN_JOB, .job = *job, .release = release});
}

tp_status tp_launch_kernel(tp_stream *stream, const tp_kernel *kernel) {
    if (!stream) return TPI_INVALID("tp_launch_kernel: stream is NULL");
    tpi_command command = {.kind = TPI_RUN_KERNEL};
    TPI_TRY(tpi_kernel_import(kernel, &command.kernel));
    return submit(stream, &command);
}

tp_status tp_launch_callback(tp_stream *stream, tp_callback *callback, void *context) {
    if (!stream) return TPI_INVALID("tp_launch_callback: stream is NULL");
    if (!callback) return TPI_INVALID("tp_launch_callback: callback is NULL");
    return submit(stream,
                  &(tpi_command){.kind = TPI_CALL_BACK, .callback = callback, .context = context});
}

tp_status tp_stream_wait(tp_stream *stream) {
    if (!stream) return TPI_INVALID("tp_stream_wait: stream is NULL");
    TPI_TRY(check_may_wait("tp_stream_wait"));
    return tpi_queue_wait(&stream->queue);
}

void tp_stream_cancel(tp_stream *stream) {
    if (stream) tpi_queue_cancel(&stream->queue);
}

/* ---- Events ---- */

tp_status tp_event_create(tp_device *device, tp_event **event) {
    if (!event) return TPI_INVALID("tp_event_create: event is NULL");
    *event = NULL;
    if (!device) return TPI_INVALID("tp_event_create: device is NULL");
    tp_event *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    made->scheduler = tpi_scheduler_retain(tpi_scheduler_of(device));
    made->dispatcher = tpi_scheduler_dispatcher(made->scheduler);
    *event = made;
    return TP_OK;
}

void tp_event_destroy(tp_event *event) {
    if (!event) return;
    tpi_fence_release(event->dispatcher, event->fence);
    tpi_scheduler_release(event->scheduler);
    tpi_free(event);
}

static tp_status check_pair(const char *caller, const tp_event *event, const tp_stream *stream) {
    if (!event) return TPI_INVALID("%s: event is NULL", caller);
    if (!stream) return TPI_INVALID("%s: stream is NULL", caller);
    if (event->scheduler == stream->scheduler) return TP_OK;
    return TPI_INVALID("%s: the stream belongs to another device than the event", caller);
}

tp_status tp_event_record(tp_event *event, tp_stream *stream) {
    TPI_TRY(check_pair("tp_event_record", event, stream));
    tpi_scheduler *scheduler = tpi_scheduler_retain(stream->scheduler);
    const tp_status status = tpi_queue_record(&stream->queue, &event->fence);
    tpi_scheduler_release(scheduler);
    return status;
}

tp_status tp_stream_wait_event(tp_stream *stream, const tp_event *event) {
    TPI_TRY(check_pair("tp_stream_wait_event", event, stream));
    tpi_scheduler *scheduler = tpi_scheduler_retain(stream->scheduler);
    const tp_status status = tpi_queue_wait_for(&stream->queue, &event->fence);
    tpi_scheduler_release(scheduler);
    return status;
}

tp_status tp_event_wait(const tp_event *event) {
    if (!event) return TPI_INVALID("tp_event_wait: event is NULL");
    TPI_TRY(check_may_wait("tp_event_wait"));
    TPI_TRY(tpi_dispatcher_resume(event->dispatcher));
    return tpi_fence_wait(event->dispatcher, &event->fence);
}

tp_status tp_event_query(const tp_event *event, bool *reached) {
    if (!event) return TPI_INVALID("tp_event_query: event is NULL");
    if (!reached) return TPI_INVALID("tp_event_query: reached is NULL");
    TPI_TRY(tpi_dispatcher_resume(event->dispatcher));
    const tpi_fence_info info = tpi_fence_query(event->dispatcher, &event->fence);
    *reached = !info.is_recorded || info.is_signalled;
    return TP_OK;
}

static tp_status read_time(const tp_event *event, const char *role, int64_t *ns) {
    if (!event) return TPI_INVALID("tp_event_elapsed: %s is NULL", role);
    const tpi_fence_info info = tpi_fence_query(event->dispatcher, &event->fence);
    *ns = info.signalled_ns;
    if (info.is_signalled) return TP_OK;
    return TPI_INVALID("tp_event_elapsed: the event \"%s\" has not been %s", role,
                       info.is_recorded ? "reached" : "recorded");
}

tp_status tp_event_elapsed(const tp_event *from, const tp_event *to, double *seconds) {
    if (!seconds) return TPI_INVALID("tp_event_elapsed: seconds is NULL");
    int64_t from_ns = 0, to_ns = 0;
    TPI_TRY(read_time(from, "from", &from_ns));
    TPI_TRY(read_time(to, "to", &to_ns));
    *seconds = (double)(to_ns - from_ns) * 1e-9;
    return TP_OK;
}
