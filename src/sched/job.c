#include "src/sched/job.h"

#include <string.h>

#include "src/base/status.h"
#include "src/sched/fp_mode.h"
#include "src/sched/parallel_loop.h"

enum {
    MAX_OPEN_LOOPS = 4, /* the independent grids of a job that can run at once */
    WAKE_FAN_OUT = 2    /* each participant wakes this many more, so none pays for waking all */
};

_Thread_local tpi_activity tpi_thread_activity;

/* ---- Job states ---- */

/* What a driver needs for one job. States are reused, and are freed only with the runner. */
typedef struct tpi_job_state {
    tpi_parallel_loop loops[MAX_OPEN_LOOPS];
    tpi_job_outcome outcome;
    struct tpi_job_state *_Atomic next;
    bool is_for_queues;
    int number; /* among those of its kind, in the order of creation */
    /* These are for the host's threads: one for a caller, or one for each of an executor's tasks.
     * A worker brings its own. */
    int host_thread_count;
    tpi_thread_state *host_threads;
    tpi_placement_cache *placements; /* NULL with one domain */
    char padding_before_flag[TPI_CACHE_LINE];
    _Alignas(TPI_CACHE_LINE) atomic_bool is_taken;
    char padding_after_flag[TPI_CACHE_LINE];
    tpi_work_range ranges[]; /* of all its loops */
} job_state;

static void release_state(job_state *state) {
    atomic_store_explicit(&state->is_taken, false, memory_order_release);
}

/* Makes a state free and idle. No other thread may be using it. */
static void reset_state(job_state *state, const tpi_topology *topology) {
    for (ptrdiff_t i = 0; i < MAX_OPEN_LOOPS; i++)
        tpi_loop_reset(&state->loops[i], state->ranges + i * topology->threads, topology,
                       &state->outcome);
    state->outcome.status = TP_OK;
    if (state->is_taken && state->placements) tpi_placement_cache_clear(state->placements);
    release_state(state);
}

static tp_status supply_state(job_state *state, size_t scratch_bytes) {
    for (int id = 0; id < state->host_thread_count; id++)
        TPI_TRY(tpi_scratch_supply(&state->host_threads[id].scratch, scratch_bytes));
    return TP_OK;
}

static tp_status init_state(job_state *state, const tpi_runner *runner) {
    const tpi_topology *topology = runner->pool->topology;
    const int count = tpi_has_executor(runner->pool) ? topology->threads : !state->is_for_queues;
    reset_state(state, topology);
    state->host_threads = tpi_alloc((size_t)count, sizeof *state->host_threads);
    if (!state->host_threads) return TP_OUT_OF_MEMORY;
    state->host_thread_count = count;
    for (int id = 0; id < count; id++)
        tpi_thread_state_init(&state->host_threads[id], topology, id, TP_NO_NUMA_NODE);
    if (topology->domain_count > 1) {
        state->placements = tpi_placement_cache_create();
        if (!state->placements) return TP_OUT_OF_MEMORY;
    }
    const size_t scratch_bytes = runner->scratch_bytes;
    return scratch_bytes ? supply_state(state, scratch_bytes) : TP_OK;
}

static void free_state(job_state *state) {
    for (int id = 0; id < state->host_thread_count; id++)
        tpi_thread_state_free(&state->host_threads[id]);
    tpi_free(state->host_threads);
    tpi_free(state->placements);
    tpi_free(state);
}

/* Appends a free state to the list. The lock must be held. */
static tp_status add_state(tpi_runner *runner, bool is_for_queues) {
    const size_t ranges = (size_t)runner->pool->topology->threads * MAX_OPEN_LOOPS;
    job_state *state = tpi_alloc_aligned(sizeof *state + ranges * sizeof(tpi_work_range));
    if (!state) return TP_OUT_OF_MEMORY;
    memset(state, 0, sizeof *state);
    state->is_for_queues = is_for_queues;
    const tp_status status = init_state(state, runner);
    if (status != TP_OK) {
        free_state(state);
        return status;
    }
    job_state *_Atomic *link = &runner->job_states;
    for (job_state *other = *link; other; other = *link) {
        state->number += other->is_for_queues == is_for_queues;
        link = &other->next;
    }
    atomic_store(link, state);
    runner->queued_job_states += is_for_queues;
    return TP_OK;
}

static job_state *take_state_from(tpi_runner *runner, bool is_for_queues, int number) {
    for (job_state *state = runner->job_states; state; state = state->next) {
        if (state->is_for_queues != is_for_queues || state->number < number) continue;
        if (!atomic_exchange_explicit(&state->is_taken, true, memory_order_acquire)) return state;
    }
    return NULL;
}

/* Returns NULL if it found every state of that kind taken. A thread starts where it last found one,
 * which keeps callers off each other's cache lines. */
static job_state *take_state(tpi_runner *runner, bool is_for_queues) {
    static _Thread_local int usual_number;
    job_state *state = take_state_from(runner, is_for_queues, usual_number);
    if (!state) state = take_state_from(runner, is_for_queues, 0);
    if (state) usual_number = state->number;
    return state;
}

/* ---- Helping with a job ---- */

/* The sleepers of the waker's own domain are woken first. */
static void wake_team(tpi_thread_pool *pool, const tpi_participant *waker) {
    const tpi_topology *topology = pool->topology;
    int domain = topology->thread_domains[waker->thread], left = WAKE_FAN_OUT;
    for (int step = 0; step < topology->domain_count && left > 0; step++) {
        const tpi_subteam subteam = tpi_loop_subteam(waker->loop, domain);
        left -= tpi_thread_pool_wake(pool, subteam.first, subteam.first + subteam.size,
                                     tpi_epoch_driver(waker->epoch), left);
        if (++domain == topology->domain_count) domain = 0;
    }
}

/* Unlike the driver, a helper has yet to enter the mode that tiles run in. */
static void run_as_helper(const tpi_participant *parts, int count, tpi_thread_state *thread_state) {
    const tpi_activity before = tpi_thread_activity;
    const tpi_fp_mode own_mode = tpi_fp_enter();
    tpi_thread_activity = TPI_IN_TILE;
    tpi_loops_run(parts, count, thread_state);
    tpi_thread_activity = before;
    tpi_fp_leave(&own_mode);
}

static bool help_job(job_state *state, tpi_worker *worker) {
    tpi_participant parts[MAX_OPEN_LOOPS];
    int count = 0;
    for (tpi_parallel_loop *loop = state->loops; loop != state->loops + MAX_OPEN_LOOPS; loop++) {
        if (!tpi_loop_accept(loop, worker->index, &parts[count])) continue;
        const tpi_participant *part = &parts[count++];
        /* A team of two has nobody left to wake, and is spared the look at the count. */
        if (tpi_epoch_team_size(part->epoch) > 2 && !tpi_loop_has_ended(loop))
            wake_team(worker->pool, part);
    }
    if (count > 0) run_as_helper(parts, count, &worker->thread_state);
    return count > 0;
}

bool tpi_runner_help(tpi_runner *runner, tpi_worker *worker) {
    bool helped = false;
    for (job_state *state = runner->job_states; state; state = state->next)
        helped |= help_job(state, worker);
    return helped;
}

bool tpi_runner_wants(const tpi_runner *runner, const tpi_worker *worker) {
    for (const job_state *state = runner->job_states; state; state = state->next) {
        for (int i = 0; i < MAX_OPEN_LOOPS; i++) {
            if (tpi_loop_wants(&state->loops[i], worker->index)) return true;
        }
    }
    return false;
}

/* What an executor's tasks are to work in. */
typedef struct {
    job_state *state;
    const tpi_participant *parts; /* the driver's */
    int count;
} open_loops;

/* The host decides where its threads run, so each task takes a range of the domain in which it
 * finds itself. Two tasks may share one. */
static void run_executor_task(void *argument, int index) {
    const open_loops *open = argument;
    const int domain = tpi_domain_of_caller(open->parts->loop->topology);
    tpi_participant parts[MAX_OPEN_LOOPS];
    int count = 0;
    for (const tpi_participant *part = open->parts; part != open->parts + open->count; part++) {
        if (index < 0 || index >= tpi_epoch_team_size(part->epoch)) continue;
        const tpi_subteam subteam = tpi_loop_subteam(part->loop, domain);
        parts[count] = *part;
        parts[count++].thread = subteam.first + index % tpi_subteam_ranges(subteam);
    }
    if (count > 0) run_as_helper(parts, count, &open->state->host_threads[index]);
}

/* ---- Driving a job ---- */

typedef struct {
    tpi_runner *runner;
    tpi_thread_pool *pool;
    const tpi_job *job;
    job_state *state;
    const tpi_worker *worker; /* NULL on a thread of the host's */
    tpi_thread_state *thread_state;
    tpi_timeline *timeline;
    int max_threads;
    int open_count;
    int oldest_open;        /* the grid in the first loop; all grids before it have ended */
    tpi_participant *parts; /* in the open loops */
    tpi_activity host_activity;
    tpi_fp_mode host_mode;
} driver;

/* The host's pool may start threads, or run other work of the host's, so it is called in the host's
 * own mode. */
static void call_executor(driver *self) {
    int tasks = 0;
    for (int i = 0; i < self->open_count; i++) {
        const int team_size = tpi_epoch_team_size(self->parts[i].epoch);
        if (team_size > tasks) tasks = team_size;
    }
    const tp_executor *executor = &self->pool->executor;
    tpi_thread_activity = self->host_activity;
    tpi_fp_leave(&self->host_mode);
    executor->parallel_for(executor->context, tasks, run_executor_task,
                           &(open_loops){self->state, self->parts, self->open_count});
    self->host_mode = tpi_fp_enter();
    tpi_thread_activity = TPI_IN_TILE;
}

static void finish_open_grids(driver *self) {
    if (self->open_count == 0) return;
    if (tpi_has_executor(self->pool)) call_executor(self);
    tpi_loops_run(self->parts, self->open_count, self->thread_state);
    /* The grids end from the last to the first, so that their spans nest. */
    while (self->open_count > 0) {
        tpi_parallel_loop *loop = self->parts[--self->open_count].loop;
        tpi_loop_wait(loop, self->pool->spin_ns, self->thread_state);
        if (self->timeline && loop->body.span) tpi_timeline_end(loop->body.span);
    }
}

static tpi_loop_body begin_grid(const driver *self, const tpi_grid *grid) {
    const tpi_job *job = self->job;
    tpi_timeline_span *span = self->timeline
                                  ? tpi_timeline_begin_grid(self->timeline, grid, job->context,
                                                            self->thread_state->thread_id)
                                  : NULL;
    return (tpi_loop_body){grid->run_tile,     grid->data,        job->context,
                           job->scratch_bytes, job->lent_scratch, span};
}

static const tpi_placement *find_placement(const driver *self, const tpi_grid *grid) {
    if (!self->state->placements) return NULL;
    const tpi_placement_query query = {.topology = self->pool->topology,
                                       .grid = grid,
                                       .context = self->job->context,
                                       .generation = self->runner->placement_generation,
                                       .in_use = self->open_count};
    return tpi_placement_find(self->state->placements, &query);
}

static void open_grid(driver *self, int index, int team_size) {
    if (self->open_count == MAX_OPEN_LOOPS) finish_open_grids(self);
    if (self->open_count == 0) self->oldest_open = index;
    const tpi_topology *topology = self->pool->topology;
    const tpi_grid *grid = &self->job->grids[index];
    const tpi_loop_body body = begin_grid(self, grid);
    const int worker = self->worker ? self->worker->index : -1;
    const tpi_partition_request request = {.tiles = grid->tiles,
                                           .placement = find_placement(self, grid),
                                           .team_size = team_size,
                                           .domain = worker >= 0 ? topology->thread_domains[worker]
                                                                 : tpi_domain_of_caller(topology),
                                           .worker = worker,
                                           .rotation = self->state->number};
    tpi_partition partition;
    tpi_partition_tiles(topology, &request, &partition);
    const int i = self->open_count++;
    self->parts[i] = tpi_loop_open(&self->state->loops[i], &body, request.placement, &partition);
    wake_team(self->pool, &self->parts[i]);
}

static bool may_overlap_next(const tpi_job *job, int index) {
    return index + 1 < job->grid_count && job->grids[index + 1].after <= index;
}

static void start_grid(driver *self, int index) {
    const tpi_grid *grid = &self->job->grids[index];
    if (self->open_count > 0 && grid->after > self->oldest_open) finish_open_grids(self);
    int team_size = grid->max_threads < self->max_threads ? grid->max_threads : self->max_threads;
    /* A lone tile that is worth a thread is offered to one while the driver opens the next grid. An
     * executor starts only when all grids are open, so it is offered the last one too. */
    const bool is_offered = may_overlap_next(self->job, index) ||
                            (self->open_count > 0 && tpi_has_executor(self->pool));
    const int useful = grid->tiles == 1 && is_offered ? 2 : (int)grid->tiles;
    if (useful < team_size) team_size = useful;
    if (team_size > 1) {
        open_grid(self, index, team_size);
        return;
    }
    const tpi_loop_body body = begin_grid(self, grid);
    tpi_run_serially(&body, grid->tiles, &self->state->outcome, self->thread_state);
    if (body.span) tpi_timeline_end(body.span);
}

/* Returns NULL if the recording has just stopped. */
static tpi_timeline *retain_timeline(tpi_runner *runner) {
    tpi_lock(&runner->lock);
    tpi_timeline *timeline = runner->timeline;
    if (timeline) timeline->refcount++;
    tpi_unlock(&runner->lock);
    return timeline;
}

/* Every helper reads this line, so it is written only when it changes. */
static void set_cancellation(tpi_job_outcome *outcome, tpi_cancellation given) {
    tpi_cancellation *held = &outcome->cancellation;
    if (held->is_cancelled != given.is_cancelled || held->context != given.context) *held = given;
}

/* Makes a failure the calling thread's own, and clears it for the next job. */
static tp_status take_outcome(tpi_job_outcome *outcome) {
    if (outcome->status == TP_OK) return TP_OK;
    return TPI_FAIL(atomic_exchange(&outcome->status, TP_OK), "%s", outcome->message);
}

/* A job that starts inside a tile stays on that tile's thread. */
static tp_status drive(tpi_runner *runner, const tpi_job *job, job_state *state,
                       tpi_worker *worker) {
    if (job->begin) job->begin(job->context);
    set_cancellation(&state->outcome, job->cancellation);
    const tpi_activity before = tpi_thread_activity;
    tpi_participant parts[MAX_OPEN_LOOPS];
    driver self = {.runner = runner,
                   .pool = runner->pool,
                   .job = job,
                   .state = state,
                   .worker = worker,
                   .thread_state = worker ? &worker->thread_state : state->host_threads,
                   .timeline = runner->timeline ? retain_timeline(runner) : NULL,
                   .max_threads = before == TPI_IN_TILE ? 1 : runner->pool->topology->threads,
                   .parts = parts,
                   .host_activity = before,
                   .host_mode = tpi_fp_enter()};
    tpi_thread_activity = TPI_IN_TILE;
    for (int index = 0; index < job->grid_count && state->outcome.status == TP_OK; index++)
        start_grid(&self, index);
    finish_open_grids(&self);
    tpi_thread_activity = before;
    tpi_fp_leave(&self.host_mode);
    if (self.timeline) tpi_timeline_release(self.timeline);
    const tp_status status = take_outcome(&state->outcome);
    release_state(state);
    return status;
}

/* ---- Growing to fit a job ---- */

static bool is_prepared(const tpi_runner *runner, size_t scratch_bytes) {
    const size_t supplied = runner->scratch_bytes;
    return supplied > 0 && supplied >= scratch_bytes;
}

static tp_status supply_all(tpi_runner *runner, size_t bytes) {
    for (job_state *state = runner->job_states; state; state = state->next)
        TPI_TRY(supply_state(state, bytes));
    return tpi_thread_pool_supply(runner->pool, bytes);
}

static size_t at_least_a_line(size_t bytes) {
    return bytes > TPI_CACHE_LINE ? bytes : TPI_CACHE_LINE;
}

/* The lock must be held. */
static tp_status prepare(tpi_runner *runner, size_t scratch_bytes) {
    if (is_prepared(runner, scratch_bytes)) return TP_OK;
    const size_t bytes = at_least_a_line(scratch_bytes);
    if (supply_all(runner, bytes) != TP_OK) {
        /* The large blocks that were granted would keep memory from the host. */
        (void)supply_all(runner, at_least_a_line(runner->scratch_bytes));
        return TPI_FAIL(TP_OUT_OF_MEMORY, "out of memory: %zu bytes of scratch for each thread",
                        bytes);
    }
    tpi_thread_pool_start(runner->pool);
    runner->scratch_bytes = bytes;
    return TP_OK;
}

/* This is the slow path, for the first job, for one with more scratch than any before, and for more
 * callers than ever at once. */
static tp_status grow_and_take_state(tpi_runner *runner, size_t scratch_bytes, job_state **state) {
    tpi_lock(&runner->lock);
    tp_status status = prepare(runner, scratch_bytes);
    while (status == TP_OK) {
        *state = take_state(runner, false);
        if (*state) break;
        status = add_state(runner, false);
    }
    tpi_unlock(&runner->lock);
    return status;
}

tp_status tpi_runner_run(tpi_runner *runner, const tpi_job *job) {
    const size_t scratch_bytes = tpi_job_own_scratch(job);
    job_state *state = is_prepared(runner, scratch_bytes) ? take_state(runner, false) : NULL;
    if (!state) TPI_TRY(grow_and_take_state(runner, scratch_bytes, &state));
    return drive(runner, job, state, NULL);
}

/* Workers drive one queued job each. With an executor, any number of the host's threads may. */
tp_status tpi_runner_reserve(tpi_runner *runner, int queues) {
    const int threads = runner->pool->topology->threads;
    const int needed = queues < threads || tpi_has_executor(runner->pool) ? queues : threads;
    tp_status status = TP_OK;
    tpi_lock(&runner->lock);
    while (status == TP_OK && runner->queued_job_states < needed) status = add_state(runner, true);
    tpi_unlock(&runner->lock);
    return status;
}

tp_status tpi_runner_prepare(tpi_runner *runner, size_t scratch_bytes) {
    if (!is_prepared(runner, scratch_bytes)) {
        tpi_lock(&runner->lock);
        const tp_status status = prepare(runner, scratch_bytes);
        tpi_unlock(&runner->lock);
        TPI_TRY(status);
    }
    return tpi_thread_pool_start_first(runner->pool);
}

tp_status tpi_runner_run_queued(tpi_runner *runner, const tpi_job *job, tpi_worker *worker) {
    /* A state is always free, though a search can miss one that changes hands. */
    job_state *state = NULL;
    while (!state) state = take_state(runner, true);
    return drive(runner, job, state, worker);
}

/* ---- The runner ---- */

tp_status tpi_runner_init(tpi_runner *runner, tpi_thread_pool *pool) {
    tpi_lock_init(&runner->lock);
    runner->pool = pool;
    return add_state(runner, false);
}

void tpi_runner_free(tpi_runner *runner) {
    if (!runner->pool) return;
    for (job_state *state = runner->job_states, *next; state; state = next) {
        next = state->next;
        free_state(state);
    }
    (void)pthread_mutex_destroy(&runner->lock);
}

bool tpi_runner_start_recording(tpi_runner *runner, tpi_timeline *timeline) {
    tpi_timeline *none = NULL;
    return atomic_compare_exchange_strong(&runner->timeline, &none, timeline);
}

void tpi_runner_stop_recording(tpi_runner *runner, tpi_timeline *timeline) {
    tpi_lock(&runner->lock);
    if (!timeline->is_stopped) {
        runner->timeline = NULL;
        tpi_timeline_stop(timeline);
    }
    tpi_unlock(&runner->lock);
}

void tpi_runner_forget_placements(tpi_runner *runner) { runner->placement_generation++; }

void tpi_runner_add_counters(const tpi_runner *runner, int thread_id, tp_worker_info *info) {
    for (const job_state *state = runner->job_states; state; state = state->next) {
        if (thread_id < state->host_thread_count)
            tpi_thread_state_add_counters(&state->host_threads[thread_id], info);
    }
}

void tpi_runner_reset_after_fork(tpi_runner *runner) {
    for (job_state *state = runner->job_states; state; state = state->next)
        reset_state(state, runner->pool->topology);
    runner->scratch_bytes = 0;
}
