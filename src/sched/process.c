#include "src/sched/process.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/base/status.h"

/* The new thread inherits the mask. Faults stay open, since a blocked one kills the process. */
int tpi_thread_start(pthread_t *thread, void *(*body)(void *), void *argument) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, host;
    (void)sigfillset(&blocked);
    for (size_t i = 0; i < TPI_COUNT(faults); i++) (void)sigdelset(&blocked, faults[i]);
    (void)pthread_sigmask(SIG_SETMASK, &blocked, &host);
    const int error = pthread_create(thread, NULL, body, argument);
    (void)pthread_sigmask(SIG_SETMASK, &host, NULL);
    return error;
}

/* ---- Standard error ---- */

typedef struct {
    void (*task)(void *);
    void *argument;
    pid_t tid;
} quiet_call;

/* Gives this thread its own copy of the descriptor table. Containers tend to refuse unshare, and
 * kernels before 5.9 lack close_range. */
static bool unshare_descriptors(void) {
#ifdef CLOSE_RANGE_UNSHARE
    if (close_range(STDERR_FILENO, STDERR_FILENO, CLOSE_RANGE_UNSHARE) == 0) return true;
#endif
    return unshare(CLONE_FILES) == 0;
}

/* The calls are raw, since ThreadSanitizer would take this descriptor for the host's. The thread's
 * table is closed when it ends. */
static void *call_without_stderr(void *argument) {
    if (unshare_descriptors()) {
        const long nowhere = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
        if (nowhere != STDERR_FILENO) (void)syscall(SYS_dup3, nowhere, STDERR_FILENO, 0);
    }
    quiet_call *wanted = argument;
    wanted->tid = gettid();
    wanted->task(wanted->argument);
    return NULL;
}

/* A thread that was joined stays for a moment, and keeps the host's files open. The wait has a
 * limit, since a debugger may hold the thread, or a new one may get its number. */
static void await_exit(pid_t tid) {
    enum { MAX_PAUSES = 10000, PAUSE_US = 20 };
    for (int pauses = 0; pauses < MAX_PAUSES && tgkill(getpid(), tid, 0) == 0; pauses++)
        (void)usleep(PAUSE_US);
}

/* A buffer may hold the host's own text, which the task's would flush to nowhere. */
static bool is_buffered(FILE *file) { return __fbufsize(file) > 1 || __flbf(file); }

void tpi_call_quietly(void (*task)(void *), void *argument) {
    quiet_call wanted = {.task = task, .argument = argument};
    pthread_t thread;
    if (!is_buffered(stderr) && tpi_thread_start(&thread, call_without_stderr, &wanted) == 0) {
        (void)pthread_join(thread, NULL);
        await_exit(wanted.tid);
    } else {
        task(argument);
    }
}

/* ---- Forks ---- */

static pthread_once_t atfork_once = PTHREAD_ONCE_INIT;
static bool has_atfork;
static pthread_mutex_t global_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, tpi_fork_handler) handlers;

static void prepare_fork(void) {
    (void)pthread_mutex_lock(&global_lock);
    tpi_fork_handler *handler = NULL;
    LIST_FOREACH(handler, &handlers, link) { handler->prepare(handler->context); }
}

static void resume_parent(void) {
    tpi_fork_handler *handler = NULL;
    LIST_FOREACH(handler, &handlers, link) { handler->in_parent(handler->context); }
    tpi_global_unlock();
}

static void resume_child(void) {
    tpi_fork_handler *handler = NULL;
    LIST_FOREACH(handler, &handlers, link) { handler->in_child(handler->context); }
    tpi_global_unlock();
}

static void register_atfork(void) {
    has_atfork = pthread_atfork(prepare_fork, resume_parent, resume_child) == 0;
}

void tpi_global_lock(void) {
    (void)pthread_once(&atfork_once, register_atfork);
    (void)pthread_mutex_lock(&global_lock);
}

void tpi_global_unlock(void) { (void)pthread_mutex_unlock(&global_lock); }

tp_status tpi_fork_handler_add(tpi_fork_handler *handler) {
    tpi_global_lock();
    if (!has_atfork) register_atfork();
    const bool is_added = has_atfork;
    if (is_added) LIST_INSERT_HEAD(&handlers, handler, link);
    tpi_global_unlock();
    if (is_added) return TP_OK;
    return TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: cannot register the fork handlers");
}

void tpi_fork_handler_remove(tpi_fork_handler *handler) {
    tpi_global_lock();
    LIST_REMOVE(handler, link);
    tpi_global_unlock();
}
