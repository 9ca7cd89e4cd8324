/* Starts the library's own threads. */
#ifndef TILEPOOL_SCHED_THREAD_H
#define TILEPOOL_SCHED_THREAD_H

#include <pthread.h>

/* Returns pthread_create's error. The thread runs none of the host's signal handlers, but for those
 * of its own faults. */
int tpi_thread_start(pthread_t *thread, void *(*body)(void *), void *argument);

#endif
