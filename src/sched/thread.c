#include "src/sched/thread.h"

#include <signal.h>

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
