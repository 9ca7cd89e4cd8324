/* Has the host's own thread pool work on open boards. */
#ifndef TILEPOOL_SCHED_EXECUTOR_H
#define TILEPOOL_SCHED_EXECUTOR_H

#include "src/sched/desk.h"

/* `visits` are the driver's. Task i works at the desk's station i. */
void tpi_executor_run(const tp_executor *executor, tpi_desk *desk, const tpi_visit *visits,
                      int count);

#endif
