#include "src/sched/quiet.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/sched/thread.h"

typedef struct {
    void (*task)(void *);
    void *argument;
    pid_t thread_id;
} call;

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
    call *wanted = argument;
    wanted->thread_id = gettid();
    wanted->task(wanted->argument);
    return NULL;
}

/* A thread that was joined stays for a moment, and keeps the host's files open. The wait has a
 * limit, since a debugger may hold the thread, or a new one may get its number. */
static void await_exit(pid_t thread_id) {
    enum { MAX_PAUSES = 10000, PAUSE_US = 20 };
    for (int pauses = 0; pauses < MAX_PAUSES && tgkill(getpid(), thread_id, 0) == 0; pauses++)
        (void)usleep(PAUSE_US);
}

/* A buffer may hold the host's own text, which the task's would flush to nowhere. */
static bool is_buffered(FILE *stream) { return __fbufsize(stream) > 1 || __flbf(stream); }

void tpi_call_quietly(void (*task)(void *), void *argument) {
    call wanted = {.task = task, .argument = argument};
    pthread_t thread;
    if (!is_buffered(stderr) && tpi_thread_start(&thread, call_without_stderr, &wanted) == 0) {
        (void)pthread_join(thread, NULL);
        await_exit(wanted.thread_id);
    } else {
        task(argument);
    }
}
