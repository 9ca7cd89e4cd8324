/* Memory on chosen NUMA nodes. */
#ifndef TILEPOOL_SCHED_BUFFER_H
#define TILEPOOL_SCHED_BUFFER_H

#include "src/sched/scheduler.h"

/* Frees the destroyed buffers that only commands before this serial may have used. The scheduler's
 * lock is held. */
void tpi_buffers_free_retired(tpi_scheduler *scheduler, uint64_t oldest_serial);

#endif
