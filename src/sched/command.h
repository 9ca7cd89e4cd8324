/* What a stream can be asked to do. */
#ifndef TILEPOOL_SCHED_COMMAND_H
#define TILEPOOL_SCHED_COMMAND_H

#include "src/sched/kernel.h"
#include "src/sched/mark.h"
#include "src/sched/worker.h"

typedef enum { TPI_RUN_JOB, TPI_RUN_KERNEL, TPI_CALL_BACK, TPI_RECORD, TPI_AWAIT } tpi_command_kind;

typedef struct {
    tpi_command_kind kind;
    uint64_t serial; /* among all of the scheduler's */
    union {
        struct {
            tpi_job job;
            void (*release)(void *context); /* or NULL */
        };
        tpi_kernel kernel;
        struct {
            tp_callback *callback; /* NULL in the child of a fork */
            void *context;
        };
        tpi_mark *mark; /* which the command holds */
    };
} tpi_command;

static inline bool tpi_command_needs_thread(const tpi_command *command) {
    return command->kind != TPI_RECORD && command->kind != TPI_AWAIT;
}

size_t tpi_command_scratch(const tpi_command *command);

/* Carries out one that needs a thread, short of a job's release. `so_far` is the stream's status,
 * whose message is the thread's. `worker` is NULL on a thread of the host's. */
tp_status tpi_command_run(tpi_scheduler *scheduler, const tpi_command *command, tp_status so_far,
                          tpi_worker *worker);

#endif
