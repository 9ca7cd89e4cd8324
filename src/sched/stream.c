/* The calls on a stream. */
#include "src/sched/job.h"
#include "src/sched/queue.h"
#include "src/sched/state.h"

/* Keeps a desk for each stream that can be running at one time. */
static tp_status add_stream(tpi_scheduler *scheduler, tp_stream *stream) {
    const int desks = scheduler->stream_desks;
    if (desks <= scheduler->stream_count &&
        (desks < scheduler->topology.threads || tpi_has_executor(scheduler))) {
        TPI_TRY(tpi_desk_add(scheduler, true));
        scheduler->stream_desks++;
    }
    TPI_TRY(tpi_queue_prepare(stream, 0));
    LIST_INSERT_HEAD(&scheduler->streams, stream, in_scheduler);
    scheduler->stream_count++;
    tpi_scheduler_hold(scheduler);
    return TP_OK;
}

tp_status tpi_stream_create(tpi_scheduler *scheduler, tp_stream **stream) {
    *stream = NULL;
    tp_stream *created = tpi_alloc(1, sizeof *created);
    if (!created) return TP_OUT_OF_MEMORY;
    created->scheduler = scheduler;
    tpi_lock(scheduler);
    tp_status status = add_stream(scheduler, created);
    tpi_unlock(scheduler);
    if (status == TP_OK) {
        *stream = created;
    } else {
        tpi_free(created);
    }
    return status;
}

const tpi_scheduler *tpi_stream_scheduler(const tp_stream *stream) { return stream->scheduler; }

static tp_status submit(tp_stream *stream, const tpi_command *command) {
    tpi_scheduler *scheduler = tpi_scheduler_hold(stream->scheduler);
    tpi_lock(scheduler);
    const tp_status status = tpi_queue_prepare(stream, tpi_command_scratch(command));
    if (status == TP_OK) tpi_queue_push(stream, command);
    tpi_unlock(scheduler);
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

static void sleep_until_ended(tp_stream *stream, uint64_t target) {
    tpi_lock(stream->scheduler);
    while (stream->ended < target) {
        if (stream->wake_at == 0 || target < stream->wake_at) stream->wake_at = target;
        uint32_t wakes = stream->wakes;
        tpi_unlock(stream->scheduler);
        tpi_futex_wait(&stream->wakes, wakes, TPI_ANY_WAITER);
        tpi_lock(stream->scheduler);
    }
    tpi_unlock(stream->scheduler);
}

static void await_ended(tp_stream *stream, uint64_t target) {
    tpi_spin spin = {.limit_ns = stream->scheduler->spin_ns, .yields = true};
    while (stream->ended < target) {
        if (!tpi_spin_again(&spin)) sleep_until_ended(stream, target);
    }
}

/* Another thread's wait may have cleared the failure, and a later one may have replaced it. It is
 * cleared only by a wait that covers all that it made the stream skip. */
static tp_status report_failure(tp_stream *stream, uint64_t target, uint64_t cleared_before) {
    tpi_lock(stream->scheduler);
    const bool concerns_caller =
        stream->failed_at < target || stream->failures > cleared_before + 1;
    const tp_status status = concerns_caller ? tpi_failure_raise(&stream->failure) : TP_OK;
    if (target == stream->queued) stream->cleared = stream->failures;
    tpi_unlock(stream->scheduler);
    return status;
}

tp_status tp_stream_wait(tp_stream *stream) {
    if (!stream) return TPI_INVALID("tp_stream_wait: stream is NULL");
    const uint64_t cleared = stream->cleared, target = stream->queued;
    TPI_TRY(tpi_queues_allow_wait(stream->scheduler, "tp_stream_wait"));
    await_ended(stream, target);
    return stream->failures == cleared ? TP_OK : report_failure(stream, target, cleared);
}

void tp_stream_destroy(tp_stream *stream) {
    if (!stream) return;
    tpi_scheduler *scheduler = tpi_scheduler_hold(stream->scheduler);
    if (tpi_thread_is == TPI_IN_HOST && tpi_queues_resume(scheduler) == TP_OK) {
        /* Its callbacks may queue more. */
        while (stream->ended < stream->queued) await_ended(stream, stream->queued);
    }
    tpi_lock(scheduler);
    tpi_queue_abandon(stream);
    tpi_unlock(scheduler);
    tpi_scheduler_release(scheduler);
}
