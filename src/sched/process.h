/* Care for the host's process: its signal handlers, its standard error, and its forks. */
#ifndef TILEPOOL_SCHED_PROCESS_H
#define TILEPOOL_SCHED_PROCESS_H

#include <pthread.h>
#include <sys/queue.h>

#include "tilepool.h"

/* Returns pthread_create's error. The thread runs none of the host's signal handlers, except for
 * those of its own faults. */
int tpi_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

/* Calls the task on a thread whose standard error leads nowhere, and waits for it. If the system
 * refuses that, or the host buffers stderr, the task runs all the same. This is for hwloc, which
 * warns of faulty firmware there. Its only switch is an environment variable, and a library cannot
 * set one without racing with the host's threads.
 *
 * The task must close each file that it opens, since its descriptors are not the process's. The
 * caller may be a constructor, which holds the dynamic loader's lock, so the task must not call
 * dlopen or use the library's thread-local variables. */
void tpi_call_quietly(void (*task)(void *), void *argument);

/* The library's only process-wide lock, which a fork waits for. It goes around calls that take a
 * lock of another library's, since a child would find that one taken for ever. Only the creation
 * and the destruction of a device take it, and with no other lock held. */
void tpi_global_lock(void);
void tpi_global_unlock(void);

/* Like pthread_atfork's handlers, but with a context, and removable. */
typedef struct tpi_fork_handler {
    void (*prepare)(void *context);
    void (*in_parent)(void *context);
    void (*in_child)(void *context);
    void *context;
    LIST_ENTRY(tpi_fork_handler) link;
} tpi_fork_handler;

/* Both take the global lock. */
tp_status tpi_fork_handler_add(tpi_fork_handler *handler);
void tpi_fork_handler_remove(tpi_fork_handler *handler);

#endif
