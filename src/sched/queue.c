#include "src/sched/queue.h"

#include <stdio.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

typedef SLIST_HEAD(, tpi_queue) queue_list;

/* Makes a failure the calling thread's own, and returns its status. */
static tp_status raise_failure(const tpi_failure *failure) {
    return failure->status == TP_OK ? TP_OK : TPI_FAIL(failure->status, "%s", failure->message);
}

static tpi_thread_pool *pool_of(const tpi_dispatcher *dispatcher) {
    return dispatcher->runner->pool;
}

/* ---- Fences ---- */

enum { PENDING, PENDING_WITH_SLEEPERS, SIGNALLED };

/* Fences are pooled, so that a warm record allocates nothing. */
struct tpi_fence {
    _Atomic uint32_t state; /* a futex */
    int refcount;
    int64_t signalled_ns;
    tpi_failure failure;
    queue_list blocked; /* the queues whose oldest command waits for it */
    tpi_fence *next_spare;
};

/* The fence has one reference. Returns NULL if there is no memory. */
static tpi_fence *new_fence(tpi_dispatcher *dispatcher) {
    tpi_fence *fence =
        dispatcher->spare_fences ? dispatcher->spare_fences : tpi_alloc(1, sizeof *fence);
    if (!fence) return NULL;
    dispatcher->spare_fences = fence->next_spare;
    fence->state = PENDING;
    fence->refcount = 1;
    fence->failure.status = TP_OK;
    return fence;
}

static void release_fence(tpi_dispatcher *dispatcher, tpi_fence *fence) {
    if (!fence || --fence->refcount > 0) return;
    fence->next_spare = dispatcher->spare_fences;
    dispatcher->spare_fences = fence;
}

static bool is_signalled(const tpi_fence *fence) { return fence->state == SIGNALLED; }

/* `failure` is NULL if there was none. The queues that were blocked move to `unblocked`. */
static void signal_fence(tpi_fence *fence, const tpi_failure *failure, queue_list *unblocked) {
    fence->signalled_ns = tpi_now_ns();
    if (failure) fence->failure = *failure;
    if (atomic_exchange(&fence->state, SIGNALLED) == PENDING_WITH_SLEEPERS)
        tpi_futex_wake(&fence->state, TPI_ANY_WAITER);
    for (tpi_queue *queue; (queue = SLIST_FIRST(&fence->blocked));) {
        SLIST_REMOVE_HEAD(&fence->blocked, in_blocked);
        queue->is_blocked = false;
        SLIST_INSERT_HEAD(unblocked, queue, in_blocked);
    }
}

void tpi_fence_release(tpi_dispatcher *dispatcher, tpi_fence *fence) {
    tpi_lock(&dispatcher->lock);
    release_fence(dispatcher, fence);
    tpi_unlock(&dispatcher->lock);
}

tp_status tpi_fence_wait(tpi_dispatcher *dispatcher, tpi_fence *const *event) {
    tpi_lock(&dispatcher->lock);
    tpi_fence *fence = *event;
    if (fence) fence->refcount++;
    tpi_unlock(&dispatcher->lock);
    if (!fence) return TP_OK;
    tpi_spin spin = {.limit_ns = pool_of(dispatcher)->spin_ns, .yields = true};
    while (!is_signalled(fence)) {
        if (tpi_spin_again(&spin)) continue;
        uint32_t pending = PENDING;
        (void)atomic_compare_exchange_strong(&fence->state, &pending, PENDING_WITH_SLEEPERS);
        tpi_futex_wait(&fence->state, PENDING_WITH_SLEEPERS, TPI_ANY_WAITER);
    }
    const tp_status status = raise_failure(&fence->failure);
    tpi_fence_release(dispatcher, fence);
    return status;
}

tpi_fence_info tpi_fence_query(tpi_dispatcher *dispatcher, tpi_fence *const *event) {
    tpi_lock(&dispatcher->lock);
    const tpi_fence *fence = *event;
    tpi_fence_info info = {.is_recorded = fence, .is_signalled = fence && is_signalled(fence)};
    if (info.is_signalled) info.signalled_ns = fence->signalled_ns;
    tpi_unlock(&dispatcher->lock);
    return info;
}

/* ---- Advancing a queue, with the lock held ---- */

static tpi_command *command_at(const tpi_queue *queue, uint64_t number) {
    return &queue->ring[number & (queue->capacity - 1)];
}

static bool is_empty(const tpi_queue *queue) { return queue->ended == queue->queued; }
static bool has_failed(const tpi_queue *queue) { return queue->failures != queue->cleared; }

static void fail(tpi_queue *queue, tp_status status, const char *message) {
    if (status == TP_OK || has_failed(queue)) return;
    queue->failure.status = status;
    (void)snprintf(queue->failure.message, sizeof queue->failure.message, "%s", message);
    queue->failed_at = queue->ended;
    queue->failures++;
}

static void make_ready(tpi_queue *queue) {
    TAILQ_INSERT_TAIL(&queue->dispatcher->ready, queue, in_ready);
    queue->is_ready = true;
    queue->dispatcher->ready_count++;
}

static tpi_queue *take_ready(tpi_dispatcher *dispatcher) {
    tpi_queue *queue = TAILQ_FIRST(&dispatcher->ready);
    if (!queue) return NULL;
    TAILQ_REMOVE(&dispatcher->ready, queue, in_ready);
    queue->is_ready = false;
    dispatcher->ready_count--;
    return queue;
}

static void finish_closing(tpi_queue *queue) {
    LIST_REMOVE(queue, in_dispatcher);
    queue->dispatcher->queue_count--;
    tpi_free(queue->ring);
    queue->on_closed(queue);
}

/* The oldest command of `ending` counts as ended. */
static uint64_t oldest_serial(const tpi_dispatcher *dispatcher, const tpi_queue *ending) {
    uint64_t oldest = dispatcher->commands;
    const tpi_queue *queue = NULL;
    LIST_FOREACH(queue, &dispatcher->queues, in_dispatcher) {
        const uint64_t number = queue->ended + (queue == ending);
        if (number < queue->queued && command_at(queue, number)->serial < oldest)
            oldest = command_at(queue, number)->serial;
    }
    return oldest;
}

static void free_deferred(tpi_dispatcher *dispatcher, const tpi_queue *ending) {
    if (STAILQ_EMPTY(&dispatcher->deferred)) return;
    const uint64_t oldest = oldest_serial(dispatcher, ending);
    const tpi_deferred_free *first = NULL;
    while ((first = STAILQ_FIRST(&dispatcher->deferred)) && first->serial <= oldest) {
        STAILQ_REMOVE_HEAD(&dispatcher->deferred, link);
        first->free_object(first->object);
    }
}

static void end_command(tpi_queue *queue) {
    free_deferred(queue->dispatcher, queue);
    if (++queue->ended != queue->wake_at) return;
    queue->wake_at = 0;
    queue->wakes++;
    tpi_futex_wake(&queue->wakes, TPI_ANY_WAITER);
}

/* Goes on to the queue's next command that needs a thread, or that has to wait. */
static void pass_fences(tpi_queue *queue, queue_list *unblocked) {
    for (; !is_empty(queue); end_command(queue)) {
        const tpi_command *next = command_at(queue, queue->ended);
        if (next->kind != TPI_SIGNAL_FENCE && next->kind != TPI_WAIT_FOR_FENCE) {
            make_ready(queue);
            return;
        }
        tpi_fence *fence = next->fence;
        if (next->kind == TPI_SIGNAL_FENCE)
            signal_fence(fence, has_failed(queue) ? &queue->failure : NULL, unblocked);
        if (!is_signalled(fence)) {
            queue->is_blocked = true;
            SLIST_INSERT_HEAD(&fence->blocked, queue, in_blocked);
            return;
        }
        fail(queue, fence->failure.status, fence->failure.message);
        release_fence(queue->dispatcher, fence);
    }
    if (queue->is_closing) finish_closing(queue);
}

/* The queue must be neither ready nor blocked. Returns how many queues became ready. */
static int advance(tpi_queue *queue) {
    const tpi_dispatcher *dispatcher = queue->dispatcher;
    const int before = dispatcher->ready_count;
    queue_list unblocked = SLIST_HEAD_INITIALIZER(unblocked);
    pass_fences(queue, &unblocked);
    for (tpi_queue *next; (next = SLIST_FIRST(&unblocked));) {
        SLIST_REMOVE_HEAD(&unblocked, in_blocked);
        pass_fences(next, &unblocked);
    }
    return dispatcher->ready_count - before;
}

static void wake_workers(const tpi_dispatcher *dispatcher, int count) {
    tpi_thread_pool *pool = pool_of(dispatcher);
    tpi_thread_pool_wake(pool, 0, pool->topology->threads, -1, count);
}

/* ---- Running commands ---- */

static void call_back(const tpi_command *command, tp_status so_far) {
    const tpi_activity before = tpi_thread_activity;
    if (before == TPI_IN_HOST) tpi_thread_activity = TPI_IN_CALLBACK;
    command->callback(command->context, so_far);
    tpi_thread_activity = before;
}

typedef struct {
    const tpi_queue *queue;
    uint64_t number;
} running_command;

static bool is_cancelled(void *context) {
    const running_command *running = context;
    return running->number < atomic_load_explicit(&running->queue->cancelled, memory_order_relaxed);
}

/* No lock is held. `so_far` is the queue's status, whose message is the thread's. */
static tp_status run_command(const tpi_queue *queue, const tpi_command *command, tp_status so_far,
                             tpi_worker *worker) {
    if (command->kind == TPI_CALL_BACK && command->callback) call_back(command, so_far);
    if (command->kind == TPI_CALL_BACK || so_far != TP_OK) return TP_OK;
    tpi_grid grid;
    tpi_job job =
        command->kind == TPI_RUN_JOB ? command->job : tpi_kernel_job(&command->kernel, &grid);
    job.cancellation = (tpi_cancellation){is_cancelled, &(running_command){queue, queue->ended}};
    return tpi_runner_run_queued(queue->dispatcher->runner, &job, worker);
}

/* The caller holds the dispatcher's lock, which is released while the command runs. */
static void run_oldest(tpi_queue *queue, tpi_worker *worker) {
    tpi_dispatcher *dispatcher = queue->dispatcher;
    const tpi_command command = *command_at(queue, queue->ended);
    const tp_status so_far = has_failed(queue) ? raise_failure(&queue->failure) : TP_OK;
    tpi_unlock(&dispatcher->lock);
    const tp_status status = run_command(queue, &command, so_far, worker);
    tpi_lock(&dispatcher->lock);
    /* Under the lock, a fork's child finds the job either released and ended, or neither. */
    if (command.kind == TPI_RUN_JOB && command.release) command.release(command.job.context);
    fail(queue, status, tp_last_error());
    end_command(queue);
}

static void serve(tpi_dispatcher *dispatcher, tpi_worker *worker) {
    for (tpi_queue *queue; (queue = take_ready(dispatcher));) {
        run_oldest(queue, worker);
        wake_workers(dispatcher, advance(queue) - 1); /* this thread takes one */
    }
}

/* With an executor there are no workers, so the caller serves. The queues' failures pass through
 * its message, which a call that succeeds must keep. */
static void serve_if_no_workers(tpi_dispatcher *dispatcher) {
    if (!tpi_has_executor(pool_of(dispatcher))) return;
    char message[TPI_MESSAGE_BYTES];
    memcpy(message, tp_last_error(), sizeof message);
    serve(dispatcher, NULL);
    if (strcmp(message, tp_last_error()) != 0) tpi_set_error("%s", message);
}

void tpi_dispatcher_serve(tpi_dispatcher *dispatcher, tpi_worker *worker) {
    if (!tpi_dispatcher_has_work(dispatcher)) return;
    tpi_lock(&dispatcher->lock);
    serve(dispatcher, worker);
    tpi_unlock(&dispatcher->lock);
}

/* ---- Queueing commands ---- */

static tp_status make_room(tpi_queue *queue) {
    if (queue->queued - queue->ended < queue->capacity) return TP_OK;
    const size_t capacity = queue->capacity ? 2 * queue->capacity : FIRST_CAPACITY;
    tpi_command *ring = tpi_alloc(capacity, sizeof *ring);
    if (!ring) return TP_OUT_OF_MEMORY;
    for (uint64_t number = queue->ended; number < queue->queued; number++)
        ring[number & (capacity - 1)] = *command_at(queue, number);
    tpi_free(queue->ring);
    queue->ring = ring;
    queue->capacity = capacity;
    return TP_OK;
}

/* Gets all that one more command needs, so that nothing can fail later. */
static tp_status prepare(tpi_queue *queue, size_t scratch_bytes) {
    TPI_TRY(tpi_runner_prepare(queue->dispatcher->runner, scratch_bytes));
    return make_room(queue);
}

/* The queue must be prepared. The command may close it, so it must not be touched afterwards. */
static void push(tpi_queue *queue, const tpi_command *command) {
    tpi_dispatcher *dispatcher = queue->dispatcher;
    const bool was_empty = is_empty(queue);
    tpi_command *slot = command_at(queue, queue->queued);
    *slot = *command;
    slot->serial = dispatcher->commands++;
    queue->queued++;
    if (was_empty) wake_workers(dispatcher, advance(queue));
    serve_if_no_workers(dispatcher);
}

static size_t scratch_of(const tpi_command *command) {
    if (command->kind == TPI_RUN_JOB) return tpi_job_own_scratch(&command->job);
    return command->kind == TPI_RUN_KERNEL ? command->kernel.scratch_bytes : 0;
}

tp_status tpi_queue_submit(tpi_queue *queue, const tpi_command *command) {
    tpi_dispatcher *dispatcher = queue->dispatcher;
    tpi_lock(&dispatcher->lock);
    const tp_status status = prepare(queue, scratch_of(command));
    if (status == TP_OK) push(queue, command);
    tpi_unlock(&dispatcher->lock);
    return status;
}

static void push_fence(tpi_queue *queue, tpi_command_kind kind, tpi_fence *fence) {
    fence->refcount++;
    push(queue, &(tpi_command){.kind = kind, .fence = fence});
}

static tp_status record(tpi_queue *queue, tpi_fence **event) {
    TPI_TRY(prepare(queue, 0));
    tpi_fence *fence = new_fence(queue->dispatcher);
    if (!fence) return TP_OUT_OF_MEMORY;
    release_fence(queue->dispatcher, *event);
    *event = fence;
    push_fence(queue, TPI_SIGNAL_FENCE, fence);
    return TP_OK;
}

tp_status tpi_queue_record(tpi_queue *queue, tpi_fence **event) {
    tpi_dispatcher *dispatcher = queue->dispatcher;
    tpi_lock(&dispatcher->lock);
    const tp_status status = record(queue, event);
    tpi_unlock(&dispatcher->lock);
    return status;
}

tp_status tpi_queue_wait_for(tpi_queue *queue, tpi_fence *const *event) {
    tpi_dispatcher *dispatcher = queue->dispatcher;
    tpi_lock(&dispatcher->lock);
    const tp_status status = prepare(queue, 0);
    if (status == TP_OK && *event) push_fence(queue, TPI_WAIT_FOR_FENCE, *event);
    tpi_unlock(&dispatcher->lock);
    return status;
}

void tpi_queue_cancel(tpi_queue *queue) {
    const uint64_t queued = queue->queued;
    uint64_t seen = queue->cancelled;
    while (seen < queued && !atomic_compare_exchange_weak(&queue->cancelled, &seen, queued)) {
    }
}

/* ---- Waiting for a queue ---- */

static void sleep_until_ended(tpi_queue *queue, uint64_t target) {
    pthread_mutex_t *lock = &queue->dispatcher->lock;
    tpi_lock(lock);
    while (queue->ended < target) {
        if (queue->wake_at == 0 || target < queue->wake_at) queue->wake_at = target;
        const uint32_t wakes = queue->wakes;
        tpi_unlock(lock);
        tpi_futex_wait(&queue->wakes, wakes, TPI_ANY_WAITER);
        tpi_lock(lock);
    }
    tpi_unlock(lock);
}

static void wait_until_ended(tpi_queue *queue, uint64_t target) {
    tpi_spin spin = {.limit_ns = pool_of(queue->dispatcher)->spin_ns, .yields = true};
    while (queue->ended < target) {
        if (!tpi_spin_again(&spin)) sleep_until_ended(queue, target);
    }
}

/* Another thread's wait may have cleared the failure, and a later one may have replaced it. It is
 * cleared only by a wait that covers all that it made the queue skip. */
static tp_status report_failure(tpi_queue *queue, uint64_t target, uint64_t cleared_before) {
    tpi_lock(&queue->dispatcher->lock);
    const bool concerns_caller = queue->failed_at < target || queue->failures > cleared_before + 1;
    const tp_status status = concerns_caller ? raise_failure(&queue->failure) : TP_OK;
    if (target == queue->queued) queue->cleared = queue->failures;
    tpi_unlock(&queue->dispatcher->lock);
    return status;
}

tp_status tpi_queue_wait(tpi_queue *queue) {
    const uint64_t cleared = queue->cleared, target = queue->queued;
    TPI_TRY(tpi_dispatcher_resume(queue->dispatcher));
    wait_until_ended(queue, target);
    return queue->failures == cleared ? TP_OK : report_failure(queue, target, cleared);
}

void tpi_queue_drain(tpi_queue *queue) {
    if (tpi_dispatcher_resume(queue->dispatcher) != TP_OK) return;
    while (queue->ended < queue->queued) wait_until_ended(queue, queue->queued);
}

/* ---- Lifetimes and forks ---- */

tp_status tpi_queue_open(tpi_queue *queue, tpi_dispatcher *dispatcher,
                         void (*on_closed)(tpi_queue *queue)) {
    queue->dispatcher = dispatcher;
    queue->on_closed = on_closed;
    tpi_lock(&dispatcher->lock);
    tp_status status = tpi_runner_reserve(dispatcher->runner, dispatcher->queue_count + 1);
    if (status == TP_OK) status = prepare(queue, 0);
    if (status == TP_OK) {
        LIST_INSERT_HEAD(&dispatcher->queues, queue, in_dispatcher);
        dispatcher->queue_count++;
    }
    tpi_unlock(&dispatcher->lock);
    return status;
}

void tpi_queue_close(tpi_queue *queue) {
    tpi_dispatcher *dispatcher = queue->dispatcher;
    tpi_lock(&dispatcher->lock);
    queue->is_closing = true;
    if (is_empty(queue)) finish_closing(queue);
    tpi_unlock(&dispatcher->lock);
}

void tpi_dispatcher_init(tpi_dispatcher *dispatcher, tpi_runner *runner) {
    dispatcher->runner = runner;
    tpi_lock_init(&dispatcher->lock);
    TAILQ_INIT(&dispatcher->ready);
    STAILQ_INIT(&dispatcher->deferred);
}

void tpi_dispatcher_free(tpi_dispatcher *dispatcher) {
    for (tpi_fence *fence = dispatcher->spare_fences, *next; fence; fence = next) {
        next = fence->next_spare;
        tpi_free(fence);
    }
    (void)pthread_mutex_destroy(&dispatcher->lock);
}

void tpi_dispatcher_defer(tpi_dispatcher *dispatcher, tpi_deferred_free *deferred) {
    tpi_lock(&dispatcher->lock);
    deferred->serial = dispatcher->commands;
    STAILQ_INSERT_TAIL(&dispatcher->deferred, deferred, link);
    free_deferred(dispatcher, NULL);
    tpi_unlock(&dispatcher->lock);
}

static void fail_inherited_work(tpi_queue *queue) {
    queue->wake_at = 0;
    if (is_empty(queue)) return;
    fail(queue, TP_UNSUPPORTED, "launches in flight at a fork run in the parent alone");
    for (uint64_t number = queue->ended; number < queue->queued; number++) {
        tpi_command *command = command_at(queue, number);
        if (command->kind == TPI_CALL_BACK) command->callback = NULL;
    }
    if (!queue->is_ready && !queue->is_blocked) make_ready(queue);
}

void tpi_dispatcher_reset_after_fork(tpi_dispatcher *dispatcher) {
    tpi_queue *queue = NULL;
    LIST_FOREACH(queue, &dispatcher->queues, in_dispatcher) { fail_inherited_work(queue); }
    dispatcher->has_forked = true;
}

tp_status tpi_dispatcher_resume(tpi_dispatcher *dispatcher) {
    if (!dispatcher->has_forked) return TP_OK;
    tpi_lock(&dispatcher->lock);
    const tp_status status =
        tpi_dispatcher_has_work(dispatcher) ? tpi_runner_prepare(dispatcher->runner, 0) : TP_OK;
    if (status == TP_OK) {
        dispatcher->has_forked = false;
        wake_workers(dispatcher, dispatcher->ready_count);
        serve_if_no_workers(dispatcher);
    }
    tpi_unlock(&dispatcher->lock);
    return status;
}
