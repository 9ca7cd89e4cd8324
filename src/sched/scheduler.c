#include "src/sched/scheduler.h"

#include "src/base/status.h"
#include "src/sched/fork.h"
#include "src/sched/job.h"
#include "src/sched/mark.h"
#include "src/sched/options.h"
#include "src/sched/state.h"

static tp_status make_workers(tpi_scheduler *scheduler) {
    const tpi_topology *topology = &scheduler->topology;
    scheduler->workers = tpi_alloc((size_t)topology->threads, sizeof(tpi_worker));
    if (!scheduler->workers) return TP_OUT_OF_MEMORY;
    for (int index = 0; index < topology->threads; index++) {
        tpi_worker *worker = &scheduler->workers[index];
        worker->scheduler = scheduler;
        worker->index = index;
        tpi_station_init(&worker->station, topology, index + 1,
                         tpi_group_of(topology, index)->node);
    }
    return TP_OK;
}

static tp_status set_up(tpi_scheduler *scheduler, const tp_device_options *options) {
    /* They are held for moments, so a short spin spares most of the sleeps. */
    scheduler->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    scheduler->inner_lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    scheduler->refcount = 1;
    scheduler->executor = options->executor;
    scheduler->spin_ns = options->spin_us * INT64_C(1000);
    scheduler->pins_workers = options->pin_workers;
    TAILQ_INIT(&scheduler->ready);
    STAILQ_INIT(&scheduler->retired);
    TPI_TRY(tpi_topology_load(&scheduler->topology, options->threads));
    TPI_TRY(make_workers(scheduler));
    TPI_TRY(tpi_desk_add(scheduler, false));
    return tpi_fork_watch(scheduler);
}

static void free_scheduler(tpi_scheduler *scheduler) {
    for (int index = 0; scheduler->workers && index < scheduler->topology.threads; index++) {
        tpi_scratch_free(&scheduler->workers[index].station.scratch);
    }
    tpi_free(scheduler->workers);
    tpi_desk_free_all(scheduler);
    tpi_marks_free_spare(scheduler);
    tpi_topology_free(&scheduler->topology);
    (void)pthread_mutex_destroy(&scheduler->lock);
    (void)pthread_mutex_destroy(&scheduler->inner_lock);
    tpi_free(scheduler);
}

tp_status tpi_scheduler_create(const tp_device_options *options, tpi_scheduler **scheduler) {
    *scheduler = NULL;
    tp_device_options settled = *options;
    TPI_TRY(tpi_options_settle(&settled));
    tpi_scheduler *created = tpi_alloc(1, sizeof *created);
    if (!created) return TP_OUT_OF_MEMORY;
    tp_status status = set_up(created, &settled);
    if (status == TP_OK) {
        *scheduler = created;
    } else {
        free_scheduler(created);
    }
    return status;
}

void tpi_scheduler_destroy(tpi_scheduler *scheduler) {
    tpi_fork_forget(scheduler);
    tpi_workers_stop(scheduler);
    free_scheduler(scheduler);
}

void tpi_scheduler_release(tpi_scheduler *scheduler) {
    if (scheduler && atomic_fetch_sub(&scheduler->refcount, 1) == 1)
        tpi_scheduler_destroy(scheduler);
}

void tpi_scheduler_lock_inner(tpi_scheduler *scheduler) {
    (void)pthread_mutex_lock(&scheduler->inner_lock);
}

void tpi_scheduler_unlock_inner(tpi_scheduler *scheduler) {
    (void)pthread_mutex_unlock(&scheduler->inner_lock);
}

static bool is_prepared(const tpi_scheduler *scheduler, size_t scratch_bytes) {
    size_t supplied = scheduler->scratch_bytes;
    return supplied > 0 && supplied >= scratch_bytes;
}

static tp_status supply_all(tpi_scheduler *scheduler, size_t bytes) {
    for (tpi_desk *desk = scheduler->desks; desk; desk = desk->next)
        TPI_TRY(tpi_desk_supply(desk, bytes));
    for (int index = 0; !tpi_has_executor(scheduler) && index < scheduler->topology.threads;
         index++)
        TPI_TRY(tpi_scratch_supply(&scheduler->workers[index].station.scratch, bytes));
    return TP_OK;
}

static size_t at_least_a_line(size_t bytes) {
    return bytes > TPI_CACHE_LINE ? bytes : TPI_CACHE_LINE;
}

/* The blocks that were got would keep the memory from the host. Ones of the old size replace them.
 */
static tp_status give_back_scratch(tpi_scheduler *scheduler, size_t wanted) {
    (void)supply_all(scheduler, at_least_a_line(scheduler->scratch_bytes));
    return TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: %zu bytes of scratch for each thread",
                    wanted);
}

tp_status tpi_scheduler_prepare(tpi_scheduler *scheduler, size_t scratch_bytes) {
    if (is_prepared(scheduler, scratch_bytes)) return TP_OK;
    const size_t bytes = at_least_a_line(scratch_bytes);
    if (supply_all(scheduler, bytes) != TP_OK) return give_back_scratch(scheduler, bytes);
    if (!tpi_has_executor(scheduler)) tpi_workers_start(scheduler);
    scheduler->scratch_bytes = bytes;
    return TP_OK;
}

/* The first job, a job with more scratch than any before, or more callers than ever at once. */
static tp_status grow_and_take_desk(tpi_scheduler *scheduler, size_t scratch_bytes,
                                    tpi_desk **desk) {
    tpi_lock(scheduler);
    tp_status status = tpi_scheduler_prepare(scheduler, scratch_bytes);
    while (status == TP_OK) {
        *desk = tpi_desk_take(scheduler, false);
        if (*desk) break;
        status = tpi_desk_add(scheduler, false);
    }
    tpi_unlock(scheduler);
    return status;
}

tp_status tpi_scheduler_run(tpi_scheduler *scheduler, const tpi_job *job) {
    tpi_desk *desk = NULL;
    if (is_prepared(scheduler, tpi_job_own_scratch(job))) desk = tpi_desk_take(scheduler, false);
    if (!desk) TPI_TRY(grow_and_take_desk(scheduler, tpi_job_own_scratch(job), &desk));
    tpi_job_drive(scheduler, job, desk, NULL);
    tpi_desk_leave(desk);
    return TP_OK;
}
