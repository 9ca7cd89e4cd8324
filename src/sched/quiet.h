/* Keeps what another library prints from the host's standard error.
 *
 * hwloc warns of faulty firmware there, and its only switch is an environment variable, which a
 * library cannot set without racing with the host's threads. */
#ifndef TILEPOOL_SCHED_QUIET_H
#define TILEPOOL_SCHED_QUIET_H

/* Calls the task on a thread whose standard error leads nowhere, and waits for it. If the system
 * refuses that, or the host buffers the stream, the task runs all the same.
 *
 * The task must close each file that it opens, since its descriptors are not the process's. The
 * caller may be a constructor, which holds the dynamic loader's lock, so the task must not call
 * dlopen or use the library's thread-local variables. */
void tpi_call_quietly(void (*task)(void *), void *argument);

#endif
