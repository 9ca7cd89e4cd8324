#include "src/sched/command.h"

#include "src/sched/job.h"

size_t tpi_command_scratch(const tpi_command *command) {
    if (command->kind == TPI_RUN_JOB) return tpi_job_own_scratch(&command->job);
    return command->kind == TPI_RUN_KERNEL ? command->kernel.scratch_bytes : 0;
}

static void drive(tpi_scheduler *scheduler, const tpi_job *job, tpi_worker *worker) {
    /* A desk is always free, though a search can miss one that changes hands. */
    tpi_desk *desk = NULL;
    while (!desk) desk = tpi_desk_take(scheduler, true);
    tpi_job_drive(scheduler, job, desk, worker);
    tpi_desk_leave(desk);
}

static tp_status run_kernel(tpi_scheduler *scheduler, const tpi_kernel *kernel,
                            tpi_worker *worker) {
    tpi_kernel_run run = {.kernel = *kernel};
    const tpi_job job = tpi_kernel_job(&run);
    drive(scheduler, &job, worker);
    return tpi_kernel_outcome(&run);
}

static void call_back(const tpi_command *command, tp_status so_far) {
    const tpi_whereabouts before = tpi_thread_is;
    if (before == TPI_IN_HOST) tpi_thread_is = TPI_IN_CALLBACK;
    command->callback(command->context, so_far);
    tpi_thread_is = before;
}

tp_status tpi_command_run(tpi_scheduler *scheduler, const tpi_command *command, tp_status so_far,
                          tpi_worker *worker) {
    if (command->kind == TPI_CALL_BACK && command->callback) call_back(command, so_far);
    if (so_far != TP_OK) return TP_OK;
    if (command->kind == TPI_RUN_JOB) drive(scheduler, &command->job, worker);
    return command->kind == TPI_RUN_KERNEL ? run_kernel(scheduler, &command->kernel, worker)
                                           : TP_OK;
}
