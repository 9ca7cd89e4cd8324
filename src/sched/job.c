#include "src/sched/job.h"

#include "src/sched/executor.h"
#include "src/sched/fp_mode.h"
#include "src/sched/groups.h"
#include "src/sched/state.h"

/* Each thread that comes to a board wakes this many more, so no one pays for waking them all. */
enum { WAKE_FAN_OUT = 2 };

_Thread_local tpi_whereabouts tpi_thread_is;

typedef struct {
    tpi_scheduler *scheduler;
    const tpi_job *job;
    tpi_desk *desk;
    const tpi_worker *worker;
    tpi_station *station;
    tp_trace *trace;
    int threads;
    int open_count;
    int oldest_open; /* the grid on the first board; all grids before it have ended */
    tpi_visit *visits;
    tpi_whereabouts host_was;
    tpi_fp_mode host_mode;
} driver;

/* Those of the waker's own group first. */
static void wake_team(tpi_scheduler *scheduler, const tpi_visit *visit) {
    const tpi_topology *topology = &scheduler->topology;
    int group = topology->group_numbers[visit->lane], left = WAKE_FAN_OUT;
    for (int step = 0; step < topology->group_count && left > 0; step++) {
        const tpi_crew crew = tpi_board_crew(visit->board, group);
        left -= tpi_sleepers_wake(&scheduler->sleepers, crew.first, crew.first + crew.size,
                                  tpi_visit_driver(visit), left);
        if (++group == topology->group_count) group = 0;
    }
}

/* The host's pool may start threads, or run other work of the host's, so it gets the host's state.
 */
static void call_executor(driver *self) {
    tpi_thread_is = self->host_was;
    tpi_fp_leave(&self->host_mode);
    tpi_executor_run(&self->scheduler->executor, self->desk, self->visits, self->open_count);
    self->host_mode = tpi_fp_enter();
    tpi_thread_is = TPI_IN_TILE;
}

static void finish_open_grids(driver *self) {
    if (self->open_count == 0) return;
    if (tpi_has_executor(self->scheduler)) call_executor(self);
    tpi_boards_work(self->visits, self->open_count, self->station);
    /* From the last to the first, so that their spans nest. */
    while (self->open_count > 0) {
        tpi_board *board = self->visits[--self->open_count].board;
        tpi_board_wait(board, self->scheduler->spin_ns, self->station);
        if (self->trace && board->work.span) tpi_span_end(board->work.span);
    }
}

static tpi_work begin_work(const driver *self, const tpi_grid *grid) {
    const tpi_job *job = self->job;
    tpi_span *span = self->trace
                         ? tpi_span_begin_grid(self->trace, grid, job->context, self->station->seat)
                         : NULL;
    return (tpi_work){grid->run_tile,     grid->data,        job->context,
                      job->scratch_bytes, job->lent_scratch, span};
}

static const tpi_placement *find_placement(const driver *self, const tpi_grid *grid) {
    if (!self->desk->placements) return NULL;
    const tpi_placement_query query = {.topology = &self->scheduler->topology,
                                       .grid = grid,
                                       .context = self->job->context,
                                       .epoch = self->scheduler->buffers_made,
                                       .in_use = self->open_count};
    return tpi_placement_find(self->desk->placements, &query);
}

static void open_grid(driver *self, int index, int team_size) {
    if (self->open_count == TPI_BOARDS) finish_open_grids(self);
    if (self->open_count == 0) self->oldest_open = index;
    const tpi_topology *topology = &self->scheduler->topology;
    const tpi_grid *grid = &self->job->grids[index];
    const tpi_work work = begin_work(self, grid);
    const tpi_deal_request request = {.tiles = grid->tiles,
                                      .placement = find_placement(self, grid),
                                      .size = team_size,
                                      .group = self->worker
                                                   ? topology->group_numbers[self->worker->index]
                                                   : tpi_group_of_caller(topology),
                                      .worker = self->worker ? self->worker->index : -1,
                                      .turn = self->desk->number};
    tpi_deal deal;
    tpi_deal_tiles(topology, &request, &deal);
    tpi_visit *visit = &self->visits[self->open_count];
    *visit =
        tpi_board_open(&self->desk->boards[self->open_count++], &work, request.placement, &deal);
    wake_team(self->scheduler, visit);
}

static void run_inline(const driver *self, const tpi_grid *grid) {
    const tpi_work work = begin_work(self, grid);
    const tpi_tile_env site = tpi_site_for(&work, self->station, TP_NO_NUMA_NODE);
    for (int64_t tile = 0; tile < grid->tiles; tile++) tpi_work_on(&work, tile, &site, TPI_OWN);
    tpi_count(&self->station->tiles, (uint64_t)grid->tiles);
    if (work.span) tpi_span_end(work.span);
}

/* Whether the grid may run beside the next one. */
static bool has_company(const driver *self, int index) {
    return index + 1 < self->job->grid_count && self->job->grids[index + 1].after <= index;
}

static void start_grid(driver *self, int index) {
    const tpi_grid *grid = &self->job->grids[index];
    if (self->open_count > 0 && grid->after > self->oldest_open) finish_open_grids(self);
    int team_size = grid->max_threads < self->threads ? grid->max_threads : self->threads;
    /* A lone tile that is worth a thread is offered to one, while the driver opens the next grid.
     * An executor starts only when all are open.
     */
    const bool is_offered =
        has_company(self, index) || (self->open_count > 0 && tpi_has_executor(self->scheduler));
    const int most = grid->tiles == 1 && is_offered ? 2 : (int)grid->tiles;
    if (most < team_size) team_size = most;
    if (team_size > 1) {
        open_grid(self, index, team_size);
    } else {
        run_inline(self, grid);
    }
}

void tpi_job_drive(tpi_scheduler *scheduler, const tpi_job *job, tpi_desk *desk,
                   tpi_worker *worker) {
    if (job->begin) job->begin(job->context);
    const tpi_whereabouts before = tpi_thread_is;
    tpi_visit visits[TPI_BOARDS];
    driver self = {.scheduler = scheduler,
                   .job = job,
                   .desk = desk,
                   .worker = worker,
                   .station = worker ? &worker->station : desk->stations,
                   .trace = scheduler->trace ? tpi_trace_join(scheduler) : NULL,
                   .threads = before == TPI_IN_TILE ? 1 : scheduler->topology.threads,
                   .visits = visits,
                   .host_was = before,
                   .host_mode = tpi_fp_enter()};
    tpi_thread_is = TPI_IN_TILE;
    for (int index = 0; index < job->grid_count; index++) start_grid(&self, index);
    finish_open_grids(&self);
    tpi_thread_is = before;
    tpi_fp_leave(&self.host_mode);
    if (self.trace) tpi_trace_leave(self.trace);
}

void tpi_job_assist(const tpi_visit *visits, int count, tpi_station *station) {
    const tpi_whereabouts before = tpi_thread_is;
    tpi_fp_mode own_mode = tpi_fp_enter();
    tpi_thread_is = TPI_IN_TILE;
    tpi_boards_work(visits, count, station);
    tpi_thread_is = before;
    tpi_fp_leave(&own_mode);
}

static bool help_desk(tpi_worker *worker, tpi_desk *desk) {
    tpi_visit visits[TPI_BOARDS];
    int count = 0;
    for (tpi_board *board = desk->boards; board != desk->boards + TPI_BOARDS; board++) {
        if (!tpi_board_answer(board, worker->index, &visits[count])) continue;
        const tpi_visit *visit = &visits[count++];
        /* A team of two has nobody left to wake, and is spared the look at the count. */
        if (tpi_visit_team_size(visit) > 2 && !tpi_board_has_ended(board))
            wake_team(worker->scheduler, visit);
    }
    if (count > 0) tpi_job_assist(visits, count, &worker->station);
    return count > 0;
}

bool tpi_job_help(tpi_worker *worker) {
    bool helped = false;
    for (tpi_desk *desk = worker->scheduler->desks; desk; desk = desk->next)
        helped |= help_desk(worker, desk);
    return helped;
}

bool tpi_job_calls(const tpi_worker *worker) {
    for (const tpi_desk *desk = worker->scheduler->desks; desk; desk = desk->next) {
        for (int i = 0; i < TPI_BOARDS; i++) {
            if (tpi_board_calls(&desk->boards[i], worker->index)) return true;
        }
    }
    return false;
}
