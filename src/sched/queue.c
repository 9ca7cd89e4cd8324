#include "src/sched/queue.h"

#include <stdio.h>
#include <string.h>

#include "src/sched/buffer.h"
#include "src/sched/job.h"
#include "src/sched/state.h"

enum { FIRST_CAPACITY = 64 };

static tpi_command *command_at(const tp_stream *stream, uint64_t number) {
    return &stream->ring[number & (stream->capacity - 1)];
}

static bool is_idle(const tp_stream *stream) { return stream->ended == stream->queued; }
static bool has_failed(const tp_stream *stream) { return stream->failures != stream->cleared; }

static void fail(tp_stream *stream, tp_status status, const char *message) {
    if (status == TP_OK || has_failed(stream)) return;
    stream->failure.status = status;
    (void)snprintf(stream->failure.message, sizeof stream->failure.message, "%s", message);
    stream->failed_at = stream->ended;
    stream->failures++;
}

static void mark_ready(tp_stream *stream) {
    TAILQ_INSERT_TAIL(&stream->scheduler->ready, stream, in_ready);
    stream->is_ready = true;
    stream->scheduler->ready_count++;
}

static tp_stream *take_ready(tpi_scheduler *scheduler) {
    tp_stream *stream = TAILQ_FIRST(&scheduler->ready);
    if (!stream) return NULL;
    TAILQ_REMOVE(&scheduler->ready, stream, in_ready);
    stream->is_ready = false;
    scheduler->ready_count--;
    return stream;
}

static void free_stream(tp_stream *stream) {
    tpi_scheduler *scheduler = stream->scheduler;
    LIST_REMOVE(stream, in_scheduler);
    scheduler->stream_count--;
    tpi_free(stream->ring);
    tpi_free(stream);
    /* Any thread here but a worker holds the scheduler too. */
    if (--scheduler->refcount == 0) scheduler->is_abandoned = true;
}

static uint64_t oldest_serial(const tpi_scheduler *scheduler, const tp_stream *ending) {
    uint64_t oldest = scheduler->commands;
    const tp_stream *stream = NULL;
    LIST_FOREACH(stream, &scheduler->streams, in_scheduler) {
        const uint64_t number = stream->ended + (stream == ending);
        if (number < stream->queued && command_at(stream, number)->serial < oldest)
            oldest = command_at(stream, number)->serial;
    }
    return oldest;
}

void tpi_queues_free_buffers(tpi_scheduler *scheduler, const tp_stream *ending) {
    if (!STAILQ_EMPTY(&scheduler->retired))
        tpi_buffers_free_retired(scheduler, oldest_serial(scheduler, ending));
}

static void end_command(tp_stream *stream) {
    tpi_queues_free_buffers(stream->scheduler, stream);
    if (++stream->ended != stream->wake_at) return;
    stream->wake_at = 0;
    stream->wakes++;
    tpi_futex_wake(&stream->wakes, TPI_ANY_WAITER);
}

typedef SLIST_HEAD(, tp_stream) stream_list;

static void record(tp_stream *stream, tpi_mark *mark, stream_list *unparked) {
    tpi_mark_reach(mark, has_failed(stream) ? &stream->failure : NULL);
    for (tp_stream *other; (other = SLIST_FIRST(&mark->parked));) {
        SLIST_REMOVE_HEAD(&mark->parked, in_parked);
        other->is_parked = false;
        SLIST_INSERT_HEAD(unparked, other, in_parked);
    }
}

/* Goes on to the stream's next command that needs a thread, or that has to wait. */
static void pass_marks(tp_stream *stream, stream_list *unparked) {
    for (; !is_idle(stream); end_command(stream)) {
        const tpi_command *next = command_at(stream, stream->ended);
        if (tpi_command_needs_thread(next)) {
            mark_ready(stream);
            return;
        }
        tpi_mark *mark = next->mark;
        if (next->kind == TPI_RECORD) record(stream, mark, unparked);
        if (!tpi_mark_is_reached(mark)) {
            stream->is_parked = true;
            SLIST_INSERT_HEAD(&mark->parked, stream, in_parked);
            return;
        }
        fail(stream, mark->failure.status, mark->failure.message);
        tpi_mark_release(stream->scheduler, mark);
    }
    if (stream->is_destroyed) free_stream(stream);
}

/* For a stream that is neither ready nor parked. Says how many streams that made ready. */
static int advance(tp_stream *stream) {
    const tpi_scheduler *scheduler = stream->scheduler;
    const int before = scheduler->ready_count;
    stream_list unparked = SLIST_HEAD_INITIALIZER(unparked);
    pass_marks(stream, &unparked);
    for (tp_stream *next; (next = SLIST_FIRST(&unparked));) {
        SLIST_REMOVE_HEAD(&unparked, in_parked);
        pass_marks(next, &unparked);
    }
    return scheduler->ready_count - before;
}

static void wake_workers(tpi_scheduler *scheduler, int count) {
    tpi_sleepers_wake(&scheduler->sleepers, 0, scheduler->topology.threads, -1, count);
}

static void run_oldest(tp_stream *stream, tpi_worker *worker) {
    tpi_scheduler *scheduler = stream->scheduler;
    const tpi_command command = *command_at(stream, stream->ended);
    const tp_status so_far = has_failed(stream) ? tpi_failure_raise(&stream->failure) : TP_OK;
    tpi_unlock(scheduler);
    const tp_status status = tpi_command_run(scheduler, &command, so_far, worker);
    tpi_lock(scheduler);
    /* Under the lock, so that a fork's child finds the job either released and ended, or neither.
     */
    if (command.kind == TPI_RUN_JOB && command.release) command.release(command.job.context);
    fail(stream, status, tp_last_error());
    end_command(stream);
}

static void serve(tpi_scheduler *scheduler, tpi_worker *worker) {
    for (tp_stream *stream; (stream = take_ready(scheduler));) {
        run_oldest(stream, worker);
        wake_workers(scheduler, advance(stream) - 1); /* this thread takes one */
    }
}

/* The streams' failures pass through the thread's message, which a call that succeeds must keep. */
static void serve_on_host(tpi_scheduler *scheduler) {
    char message[TPI_MESSAGE_BYTES];
    memcpy(message, tp_last_error(), sizeof message);
    serve(scheduler, NULL);
    if (strcmp(message, tp_last_error()) != 0) tpi_set_error("%s", message);
}

void tpi_queues_serve(tpi_worker *worker) {
    tpi_scheduler *scheduler = worker->scheduler;
    if (scheduler->ready_count == 0) return;
    tpi_lock(scheduler);
    serve(scheduler, worker);
    tpi_unlock(scheduler);
}

static tp_status make_room(tp_stream *stream) {
    if (stream->queued - stream->ended < stream->capacity) return TP_OK;
    size_t capacity = stream->capacity ? 2 * stream->capacity : FIRST_CAPACITY;
    tpi_command *ring = tpi_alloc(capacity, sizeof *ring);
    if (!ring) return TP_OUT_OF_MEMORY;
    for (uint64_t number = stream->ended; number < stream->queued; number++) {
        ring[number & (capacity - 1)] = *command_at(stream, number);
    }
    tpi_free(stream->ring);
    stream->ring = ring;
    stream->capacity = capacity;
    return TP_OK;
}

static tp_status prepare_threads(tpi_scheduler *scheduler, size_t scratch_bytes) {
    TPI_TRY(tpi_scheduler_prepare(scheduler, scratch_bytes));
    return tpi_has_executor(scheduler) ? TP_OK : tpi_workers_start_for_streams(scheduler);
}

tp_status tpi_queue_prepare(tp_stream *stream, size_t scratch_bytes) {
    TPI_TRY(prepare_threads(stream->scheduler, scratch_bytes));
    return make_room(stream);
}

void tpi_queue_push(tp_stream *stream, const tpi_command *command) {
    tpi_scheduler *scheduler = stream->scheduler;
    const bool was_idle = is_idle(stream);
    tpi_command *queued = command_at(stream, stream->queued);
    *queued = *command;
    queued->serial = scheduler->commands++;
    stream->queued++;
    if (was_idle) wake_workers(scheduler, advance(stream));
    if (tpi_has_executor(scheduler)) serve_on_host(scheduler);
}

void tpi_queue_abandon(tp_stream *stream) {
    stream->is_destroyed = true;
    if (is_idle(stream)) free_stream(stream);
}

tp_status tpi_queues_resume(tpi_scheduler *scheduler) {
    if (!scheduler->has_forked) return TP_OK;
    tpi_lock(scheduler);
    const bool has_work = scheduler->ready_count > 0;
    const tp_status status = has_work ? prepare_threads(scheduler, 0) : TP_OK;
    if (status == TP_OK) {
        scheduler->has_forked = false;
        wake_workers(scheduler, scheduler->ready_count);
        if (tpi_has_executor(scheduler)) serve_on_host(scheduler);
    }
    tpi_unlock(scheduler);
    return status;
}

tp_status tpi_queues_allow_wait(tpi_scheduler *scheduler, const char *caller) {
    if (tpi_thread_is == TPI_IN_HOST) return tpi_queues_resume(scheduler);
    return TPI_INVALID("%s: a %s must not wait", caller,
                       tpi_thread_is == TPI_IN_TILE ? "tile" : "callback");
}

static void disown(tp_stream *stream) {
    stream->wake_at = 0;
    if (is_idle(stream)) return;
    fail(stream, TP_UNSUPPORTED, "launches in flight at a fork run in the parent alone");
    for (uint64_t number = stream->ended; number < stream->queued; number++) {
        tpi_command *command = command_at(stream, number);
        if (command->kind == TPI_CALL_BACK) command->callback = NULL;
    }
    if (!stream->is_ready && !stream->is_parked) mark_ready(stream);
}

void tpi_queues_disown(tpi_scheduler *scheduler) {
    tp_stream *stream = NULL;
    LIST_FOREACH(stream, &scheduler->streams, in_scheduler) { disown(stream); }
    scheduler->has_forked = true;
}
