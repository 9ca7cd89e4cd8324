#include "src/sched/fork.h"

#include <string.h>

#include "src/base/status.h"
#include "src/sched/queue.h"
#include "src/sched/state.h"

static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;
static bool has_handlers;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tpi_scheduler) schedulers;

static void for_each_scheduler(void (*action)(tpi_scheduler *)) {
    tpi_scheduler *scheduler = NULL;
    LIST_FOREACH(scheduler, &schedulers, in_process) { action(scheduler); }
}

/* Back to the state before the first job, so that the next one starts new workers. */
static void forget_threads(tpi_scheduler *scheduler) {
    int threads = scheduler->topology.threads;
    for (int index = 0; index < threads; index++) scheduler->workers[index].is_running = false;
    for (tpi_desk *desk = scheduler->desks; desk; desk = desk->next)
        tpi_desk_reset(desk, &scheduler->topology);
    memset(&scheduler->sleepers, 0, sizeof scheduler->sleepers);
    scheduler->running_workers = 0;
    scheduler->scratch_bytes = 0;
    tpi_queues_disown(scheduler);
}

static void lock_all(void) {
    (void)pthread_mutex_lock(&list_lock);
    for_each_scheduler(tpi_lock);
    for_each_scheduler(tpi_scheduler_lock_inner);
}

static void unlock_all(void) {
    for_each_scheduler(tpi_scheduler_unlock_inner);
    for_each_scheduler(tpi_unlock);
    (void)pthread_mutex_unlock(&list_lock);
}

static void enter_child(void) {
    for_each_scheduler(forget_threads);
    unlock_all();
}

static void add_handlers(void) {
    has_handlers = pthread_atfork(lock_all, unlock_all, enter_child) == 0;
}

void tpi_fork_exclude(void) {
    (void)pthread_once(&handlers_once, add_handlers);
    (void)pthread_mutex_lock(&list_lock);
}

void tpi_fork_admit(void) { (void)pthread_mutex_unlock(&list_lock); }

tp_status tpi_fork_watch(tpi_scheduler *scheduler) {
    tpi_fork_exclude();
    if (!has_handlers) add_handlers();
    const bool is_watched = has_handlers;
    if (is_watched) LIST_INSERT_HEAD(&schedulers, scheduler, in_process);
    tpi_fork_admit();
    return is_watched
               ? TP_OK
               : TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: cannot register the fork handlers");
}

void tpi_fork_forget(tpi_scheduler *scheduler) {
    (void)pthread_mutex_lock(&list_lock);
    LIST_REMOVE(scheduler, in_process);
    (void)pthread_mutex_unlock(&list_lock);
}
