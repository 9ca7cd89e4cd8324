/* Keeps schedulers usable in the child of a fork, which has their memory but not their threads. */
#ifndef TILEPOOL_SCHED_FORK_H
#define TILEPOOL_SCHED_FORK_H

#include "src/sched/scheduler.h"

tp_status tpi_fork_watch(tpi_scheduler *scheduler);
void tpi_fork_forget(tpi_scheduler *scheduler);

/* Around calls that take a lock of another library's, which a child would find taken for ever. No
 * scheduler's lock may be held. */
void tpi_fork_exclude(void);
void tpi_fork_admit(void);

#endif
