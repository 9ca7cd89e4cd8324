/* A scheduler is the half of a device that runs things. It puts together a topology, a thread pool,
 * a runner of jobs and a dispatcher of queues, and lives as long as any object of the device.
 *
 * Its locks are taken in this order: the process's global lock, the dispatcher's, the runner's, the
 * pool's, and the client's. */
#ifndef TILEPOOL_SCHED_SCHEDULER_H
#define TILEPOOL_SCHED_SCHEDULER_H

#include "src/sched/work.h"

typedef struct tpi_scheduler tpi_scheduler;

/* A tp_device begins with a pointer to its scheduler, and this folder knows no more of it. */
static inline tpi_scheduler *tpi_scheduler_of(const tp_device *device) {
    return *(tpi_scheduler *const *)(const void *)device;
}

tp_status tpi_scheduler_create(const tp_device_options *options, tpi_scheduler **scheduler);

/* Its creator has a reference, and so has each stream, event, buffer and trace. Releasing the last
 * stops the workers and frees the scheduler. */
tpi_scheduler *tpi_scheduler_retain(tpi_scheduler *scheduler);
void tpi_scheduler_release(tpi_scheduler *scheduler);

/* Releases a reference under the dispatcher's lock. Only a worker may release the last one in this
 * way, and a worker then frees the scheduler. */
void tpi_scheduler_release_locked(tpi_scheduler *scheduler);

const struct tpi_topology *tpi_scheduler_topology(const tpi_scheduler *scheduler);
struct tpi_runner *tpi_scheduler_runner(tpi_scheduler *scheduler);
struct tpi_dispatcher *tpi_scheduler_dispatcher(tpi_scheduler *scheduler);

/* A lock for what the rest of the device shares, which the child of a fork never finds taken. */
void tpi_scheduler_lock_client(tpi_scheduler *scheduler);
void tpi_scheduler_unlock_client(tpi_scheduler *scheduler);

/* Returns when no tile of the job is left or running; the caller works too. It allocates nothing
 * once a job with as much scratch has run. */
tp_status tpi_scheduler_run(tpi_scheduler *scheduler, const tpi_job *job);

#endif
