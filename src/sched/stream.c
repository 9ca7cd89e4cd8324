#include "src/sched/stream.h"

#include "src/base/status.h"
#include "src/sched/job.h"
#include "src/sched/state.h"

enum { FIRST_CAPACITY = 64 };

typedef struct {
    tpi_job job;
    void (*release)(void *context);
} launch;

/* Launches are numbered as they are queued. The scheduler's lock guards every write but that of
 * `releasing`. A stream with launches is either ready or with one worker. */
struct tp_stream {
    tpi_scheduler *scheduler;
    launch *ring;
    size_t capacity; /* a power of two */
    uint64_t queued;
    _Atomic uint64_t ended;
    uint64_t wake_at;       /* the least value of `ended` that a sleeper waits for; 0: none */
    _Atomic uint32_t wakes; /* the futex that they sleep on */
    atomic_bool releasing;  /* the oldest launch's tiles have all run */
    bool lost_launches;     /* to a fork, and no wait has said so yet */
    bool is_ready;
    TAILQ_ENTRY(tp_stream) in_ready;
    LIST_ENTRY(tp_stream) in_scheduler;
};

static launch *launch_at(const tp_stream *stream, uint64_t number) {
    return &stream->ring[number & (stream->capacity - 1)];
}

static void mark_ready(tp_stream *stream) {
    TAILQ_INSERT_TAIL(&stream->scheduler->ready, stream, in_ready);
    stream->is_ready = true;
    stream->scheduler->ready_count++;
}

static void unmark_ready(tp_stream *stream) {
    TAILQ_REMOVE(&stream->scheduler->ready, stream, in_ready);
    stream->is_ready = false;
    stream->scheduler->ready_count--;
}

static tp_status make_room(tp_stream *stream) {
    if (stream->queued - stream->ended < stream->capacity) return TP_OK;
    size_t capacity = stream->capacity ? 2 * stream->capacity : FIRST_CAPACITY;
    launch *ring = tpi_alloc(capacity, sizeof *ring);
    if (!ring) return TP_OUT_OF_MEMORY;
    for (uint64_t number = stream->ended; number < stream->queued; number++) {
        ring[number & (capacity - 1)] = *launch_at(stream, number);
    }
    tpi_free(stream->ring);
    stream->ring = ring;
    stream->capacity = capacity;
    return TP_OK;
}

/* After this, nothing can fail on the worker that runs a launch. */
static tp_status prepare_workers(tpi_scheduler *scheduler, size_t scratch_bytes) {
    TPI_TRY(tpi_scheduler_prepare(scheduler, scratch_bytes));
    return tpi_workers_start_for_streams(scheduler);
}

/* Keeps a desk for each stream that can be running at one time. */
static tp_status add_stream(tpi_scheduler *scheduler, tp_stream *stream) {
    int desks = scheduler->stream_desks;
    if (desks <= scheduler->stream_count && desks < scheduler->topology.threads) {
        TPI_TRY(tpi_desk_add(scheduler, true));
        scheduler->stream_desks++;
    }
    TPI_TRY(prepare_workers(scheduler, 0));
    TPI_TRY(make_room(stream));
    LIST_INSERT_HEAD(&scheduler->streams, stream, in_scheduler);
    scheduler->stream_count++;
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

static void wake_one_worker(tpi_scheduler *scheduler) {
    tpi_sleepers_wake(&scheduler->sleepers, 0, scheduler->topology.threads, 1);
}

tp_status tpi_stream_enqueue(tp_stream *stream, const tpi_job *job,
                             void (*release)(void *context)) {
    tpi_scheduler *scheduler = stream->scheduler;
    tpi_lock(scheduler);
    bool was_idle = stream->queued == stream->ended;
    tp_status status = prepare_workers(scheduler, tpi_job_own_scratch(job));
    if (status == TP_OK) status = make_room(stream);
    if (status == TP_OK) {
        *launch_at(stream, stream->queued++) = (launch){*job, release};
        if (was_idle) mark_ready(stream);
    }
    tpi_unlock(scheduler);
    if (status == TP_OK && was_idle) wake_one_worker(scheduler);
    return status;
}

static void run_launch(tpi_worker *worker, tp_stream *stream, const launch *next) {
    /* A desk is always free, though a search can miss one that changes hands. */
    tpi_desk *desk = NULL;
    while (!desk) desk = tpi_desk_take(worker->scheduler, true);
    tpi_job_drive(worker->scheduler, &next->job, desk, worker);
    tpi_desk_leave(desk);
    stream->releasing = true;
    if (next->release) next->release(next->job.context);
}

static void end_launch(tp_stream *stream) {
    stream->releasing = false;
    uint64_t ended = ++stream->ended;
    if (ended < stream->queued) mark_ready(stream);
    if (ended == stream->wake_at) {
        stream->wake_at = 0;
        stream->wakes++;
        tpi_futex_wake(&stream->wakes, TPI_ANY_WAITER);
    }
}

void tpi_streams_serve(tpi_worker *worker) {
    tpi_scheduler *scheduler = worker->scheduler;
    if (scheduler->ready_count == 0) return;
    tpi_lock(scheduler);
    while (!TAILQ_EMPTY(&scheduler->ready)) {
        tp_stream *stream = TAILQ_FIRST(&scheduler->ready);
        unmark_ready(stream);
        launch next = *launch_at(stream, stream->ended);
        tpi_unlock(scheduler);
        run_launch(worker, stream, &next);
        tpi_lock(scheduler);
        end_launch(stream);
    }
    tpi_unlock(scheduler);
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

tp_status tp_stream_wait(tp_stream *stream) {
    if (!stream) return TPI_INVALID("stream is NULL");
    tpi_lock(stream->scheduler);
    uint64_t target = stream->queued;
    /* The child of a fork may have launches to release and no worker yet. */
    tp_status status = stream->is_ready ? prepare_workers(stream->scheduler, 0) : TP_OK;
    bool lost_launches = stream->lost_launches;
    if (status == TP_OK) stream->lost_launches = false;
    tpi_unlock(stream->scheduler);
    TPI_TRY(status);

    tpi_spin spin = {.yields = true};
    while (stream->ended < target) {
        if (!tpi_spin_again(&spin)) sleep_until_ended(stream, target);
    }
    if (!lost_launches) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED, "launches in flight at a fork run in the parent alone");
}

void tp_stream_destroy(tp_stream *stream) {
    if (!stream) return;
    (void)tp_stream_wait(stream);
    tpi_scheduler *scheduler = stream->scheduler;
    /* The last launch's worker is done with the stream once it lets go of the lock. */
    tpi_lock(scheduler);
    if (stream->is_ready) unmark_ready(stream);
    LIST_REMOVE(stream, in_scheduler);
    scheduler->stream_count--;
    tpi_unlock(scheduler);
    tpi_free(stream->ring);
    tpi_free(stream);
}

static void disown(tp_stream *stream) {
    if (atomic_exchange(&stream->releasing, false)) stream->ended++;
    stream->wake_at = 0;
    for (uint64_t number = stream->ended; number < stream->queued; number++) {
        launch_at(stream, number)->job.grid_count = 0;
        stream->lost_launches = true;
    }
    if (stream->ended < stream->queued && !stream->is_ready) mark_ready(stream);
}

void tpi_streams_disown(tpi_scheduler *scheduler) {
    tp_stream *stream = NULL;
    LIST_FOREACH(stream, &scheduler->streams, in_scheduler) { disown(stream); }
}
