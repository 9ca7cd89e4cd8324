/* A stream's queue of commands, and how it advances.
 *
 * Commands are numbered as they are queued. A stream that has any is ready, or with one thread, or
 * parked on a mark. Records and awaits take no thread: whoever ends the command before them carries
 * them out. The scheduler's lock guards every write. */
#ifndef TILEPOOL_SCHED_QUEUE_H
#define TILEPOOL_SCHED_QUEUE_H

#include "src/sched/command.h"

struct tp_stream {
    tpi_scheduler *scheduler;
    tpi_command *ring;
    size_t capacity; /* a power of two */
    _Atomic uint64_t queued, ended;
    uint64_t wake_at;       /* the least value of `ended` that a sleeper waits for; 0: none */
    _Atomic uint32_t wakes; /* the futex that they sleep on */
    bool is_ready, is_parked;
    bool is_destroyed; /* it is freed when its last command ends */
    /* While these differ it has a failure that no wait has cleared, and skips its work. */
    _Atomic uint64_t failures, cleared;
    uint64_t failed_at; /* the latest failure's command */
    tpi_failure failure;
    TAILQ_ENTRY(tp_stream) in_ready;
    SLIST_ENTRY(tp_stream) in_parked;
    LIST_ENTRY(tp_stream) in_scheduler;
};

/* These need the scheduler's lock. */

/* Starts the workers, supplies scratch and finds room, so that nothing can fail later. */
tp_status tpi_queue_prepare(tp_stream *stream, size_t scratch_bytes);

/* For a prepared stream. With an executor it runs what is ready, and lets go of the lock meanwhile.
 * The caller holds the scheduler, since the command may destroy every other holder. */
void tpi_queue_push(tp_stream *stream, const tpi_command *command);

/* Frees the stream as soon as it is idle. The caller holds the scheduler. */
void tpi_queue_abandon(tp_stream *stream);

/* Frees the retired buffers that no queued command may use, the oldest of `ending` aside. */
void tpi_queues_free_buffers(tpi_scheduler *scheduler, const tp_stream *ending);

/* These take the lock. */

/* Runs the ready streams' commands, one from each in turn, until no stream is ready. */
void tpi_queues_serve(tpi_worker *worker);

/* Before any wait: refuses one that could never end, and gets a fork's child going. */
tp_status tpi_queues_allow_wait(tpi_scheduler *scheduler, const char *caller);
tp_status tpi_queues_resume(tpi_scheduler *scheduler);

/* In the child of a fork, with the lock: queued work is the parent's, so here it fails. */
void tpi_queues_disown(tpi_scheduler *scheduler);

#endif
