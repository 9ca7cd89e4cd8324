/* The queues of commands behind streams, and the fences behind events. A device's dispatcher hands
 * the commands to threads: those of one queue in order, and those of different queues side by side.
 *
 * A queue that is not empty is in one of three states:
 *
 *     ready  --a thread takes it-->  running  --its command ends-->  ready, blocked or empty
 *     blocked  --its fence is signalled-->  ready, blocked or empty
 *
 * Signals and waits take no thread: whoever ends the command before them carries them out. The
 * dispatcher's lock guards every write, but for a waiter's mark on a fence and a cancellation. Each
 * function here takes that lock, unless it says otherwise. */
#ifndef TILEPOOL_SCHED_QUEUE_H
#define TILEPOOL_SCHED_QUEUE_H

#include <sys/queue.h>

#include "src/base/status.h"
#include "src/sched/job.h"
#include "src/sched/kernel.h"

/* A point in a queue that threads and other queues can wait for. */
typedef struct tpi_fence tpi_fence;

typedef enum {
    TPI_RUN_JOB,
    TPI_RUN_KERNEL,
    TPI_CALL_BACK,
    TPI_SIGNAL_FENCE,
    TPI_WAIT_FOR_FENCE
} tpi_command_kind;

typedef struct {
    tpi_command_kind kind;
    uint64_t serial; /* among all of the dispatcher's commands */
    union {
        struct {
            tpi_job job;
            void (*release)(void *context); /* or NULL; called under the dispatcher's lock */
        };
        tpi_kernel kernel;
        struct {
            tp_callback *callback; /* NULL in the child of a fork */
            void *context;
        };
        tpi_fence *fence; /* the command has a reference to it */
    };
} tpi_command;

typedef struct {
    tp_status status;
    char message[TPI_MESSAGE_BYTES];
} tpi_failure;

typedef struct tpi_queue {
    struct tpi_dispatcher *dispatcher;
    void (*on_closed)(struct tpi_queue *queue);
    tpi_command *ring;
    size_t capacity;                /* a power of two */
    _Atomic uint64_t queued, ended; /* counts of commands */
    uint64_t wake_at;               /* the least `ended` that a sleeper waits for; 0 if none does */
    _Atomic uint32_t wakes;         /* the futex that they sleep on */
    bool is_ready, is_blocked, is_closing;
    /* While these differ, the queue has a failure that no wait has cleared, and skips its work. */
    _Atomic uint64_t failures, cleared;
    TAILQ_ENTRY(tpi_queue) in_ready;
    SLIST_ENTRY(tpi_queue) in_blocked;
    LIST_ENTRY(tpi_queue) in_dispatcher;
    uint64_t failed_at; /* the latest failure's command */
    tpi_failure failure;
    /* So many of the first commands are cancelled. Every tile reads it, and the message above keeps
     * it off the lines that a launch writes. */
    _Atomic uint64_t cancelled;
} tpi_queue;

/* An object that is to be freed once no queued command may use it. */
typedef struct tpi_deferred_free {
    void (*free_object)(void *object); /* called under the dispatcher's lock */
    void *object;
    uint64_t serial; /* of the first command that cannot use it */
    STAILQ_ENTRY(tpi_deferred_free) link;
} tpi_deferred_free;

typedef struct tpi_dispatcher {
    tpi_runner *runner;
    atomic_bool has_forked; /* after a fork, its queues may have work but no thread */
    char padding_before_count[TPI_PADDING];

    atomic_int ready_count; /* the length of `ready`, which idle workers watch */
    char padding_after_count[TPI_PADDING];

    pthread_mutex_t lock;
    uint64_t commands; /* that have ever been queued */
    TAILQ_HEAD(, tpi_queue) ready;
    LIST_HEAD(, tpi_queue) queues;
    int queue_count;
    tpi_fence *spare_fences;
    STAILQ_HEAD(, tpi_deferred_free) deferred;
} tpi_dispatcher;

/* ---- The dispatcher ---- */

/* Fills in a zeroed dispatcher. Free it once it has no queue and no worker is left. */
void tpi_dispatcher_init(tpi_dispatcher *dispatcher, tpi_runner *runner);
void tpi_dispatcher_free(tpi_dispatcher *dispatcher);

/* Idle workers poll this, so it takes no lock. */
static inline bool tpi_dispatcher_has_work(const tpi_dispatcher *dispatcher) {
    return dispatcher->ready_count > 0;
}

/* Runs the ready queues' commands, one from each in turn, until no queue is ready. */
void tpi_dispatcher_serve(tpi_dispatcher *dispatcher, tpi_worker *worker);

/* Frees the object when all that has been queued so far has ended, which may be at once. */
void tpi_dispatcher_defer(tpi_dispatcher *dispatcher, tpi_deferred_free *deferred);

/* In the child of a fork, fails the queued work, which is the parent's. The lock must be held. */
void tpi_dispatcher_reset_after_fork(tpi_dispatcher *dispatcher);

/* Gives such a child's queues threads again. Call it before waiting for them or polling them. */
tp_status tpi_dispatcher_resume(tpi_dispatcher *dispatcher);

/* ---- Queues ----
 *
 * With an executor, a call that queues a command also runs all that is ready. Those commands may
 * destroy anything, so the caller must keep the dispatcher alive. */

/* Opens a zeroed queue. on_closed is called under the lock, and may free the queue's memory. */
tp_status tpi_queue_open(tpi_queue *queue, tpi_dispatcher *dispatcher,
                         void (*on_closed)(tpi_queue *queue));

/* The queue closes as soon as it is empty: in this call, or on the thread that ends its last
 * command. */
void tpi_queue_close(tpi_queue *queue);

/* Queues a copy of a job, a kernel or a callback. It first gets all that the command needs. */
tp_status tpi_queue_submit(tpi_queue *queue, const tpi_command *command);

/* Waits for all that has been queued so far, and reports the queue's failure, if it has one. */
tp_status tpi_queue_wait(tpi_queue *queue);

/* Cancels the jobs and kernels that have been queued so far. It takes no lock. */
void tpi_queue_cancel(tpi_queue *queue);

/* Waits until the queue is empty, though its callbacks may queue more. */
void tpi_queue_drain(tpi_queue *queue);

/* ---- Fences ----
 *
 * An event is a pointer to the fence of its latest record, or NULL before the first. The lock
 * guards that pointer, so these take its address. */

/* Replaces *event with a new fence, and queues its signal. */
tp_status tpi_queue_record(tpi_queue *queue, tpi_fence **event);
tp_status tpi_queue_wait_for(tpi_queue *queue, tpi_fence *const *event);

/* Waits for the fence, and reports the failure that its queue had by then. */
tp_status tpi_fence_wait(tpi_dispatcher *dispatcher, tpi_fence *const *event);

typedef struct {
    bool is_recorded, is_signalled;
    int64_t signalled_ns;
} tpi_fence_info;

tpi_fence_info tpi_fence_query(tpi_dispatcher *dispatcher, tpi_fence *const *event);
void tpi_fence_release(tpi_dispatcher *dispatcher, tpi_fence *fence);

#endif
