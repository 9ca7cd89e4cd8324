#include "src/sched/job.h"

#include "src/sched/fp_mode.h"
#include "src/sched/state.h"

/* Each thread that comes to a board wakes this many more, so no one pays for waking them all. */
enum { WAKE_FAN_OUT = 2 };

static _Thread_local bool inside_tile;

typedef struct {
    tpi_scheduler *scheduler;
    const tpi_job *job;
    tpi_desk *desk;
    const tpi_worker *worker;
    tpi_scratch *scratch;
    int threads;
    int open_count;
    int oldest_open; /* the grid on the first board; all grids before it have ended */
    tpi_team teams[TPI_BOARDS];
} driver;

static int seat_of(const tpi_worker *worker) { return worker ? worker->index + 1 : 0; }

static void wake_team(tpi_scheduler *scheduler, tpi_team team) {
    tpi_sleepers *sleepers = &scheduler->sleepers;
    int woken = tpi_sleepers_wake(sleepers, team.first, team.driver, WAKE_FAN_OUT);
    tpi_sleepers_wake(sleepers, team.driver + 1, team.first + team.size, WAKE_FAN_OUT - woken);
}

/* The same size gives the same team again. Small teams of different drivers lie side by side. */
static tpi_team pick_team(const driver *self, int size) {
    if (!self->worker) {
        int first = self->desk->number % (self->threads / size) * size;
        return (tpi_team){.first = first, .size = size, .driver = first};
    }
    int index = self->worker->index;
    int first = index - index % size;
    if (first + size > self->threads) first = self->threads - size;
    return (tpi_team){.first = first, .size = size, .driver = index};
}

static void finish_open_grids(driver *self) {
    tpi_board *boards = self->desk->boards;
    for (int i = 0; i < self->open_count; i++) {
        tpi_participant participant = {self->teams[i].driver, &self->scheduler->topology,
                                       self->scratch, seat_of(self->worker)};
        tpi_board_work(&boards[i], self->teams[i], &participant);
    }
    for (int i = 0; i < self->open_count; i++) tpi_board_wait(&boards[i]);
    self->open_count = 0;
}

static bool may_follow_open_grid(const driver *self, const tpi_grid *grid) {
    for (int i = 0; i < grid->after_count; i++) {
        if (grid->after[i] >= self->oldest_open) return true;
    }
    return false;
}

static void open_grid(driver *self, int index, int team_size) {
    if (self->open_count == TPI_BOARDS) finish_open_grids(self);
    if (self->open_count == 0) self->oldest_open = index;
    tpi_team team = pick_team(self, team_size);
    tpi_board_open(&self->desk->boards[self->open_count], self->job, &self->job->grids[index],
                   team);
    self->teams[self->open_count++] = team;
    wake_team(self->scheduler, team);
}

static void run_inline(const driver *self, const tpi_grid *grid) {
    void *scratch = tpi_scratch_for(self->job, self->scratch, seat_of(self->worker));
    for (int64_t tile = 0; tile < grid->tiles; tile++) {
        grid->run_tile(grid->stage, self->job->context, tile, scratch);
    }
}

static void start_grid(driver *self, int index) {
    const tpi_grid *grid = &self->job->grids[index];
    if (self->open_count > 0 && may_follow_open_grid(self, grid)) finish_open_grids(self);
    int team_size = grid->max_threads < self->threads ? grid->max_threads : self->threads;
    if (grid->tiles < team_size) team_size = (int)grid->tiles;
    if (team_size > 1) {
        open_grid(self, index, team_size);
    } else {
        run_inline(self, grid);
    }
}

void tpi_job_drive(tpi_scheduler *scheduler, const tpi_job *job, tpi_desk *desk,
                   tpi_worker *worker) {
    bool nested = inside_tile;
    driver self = {.scheduler = scheduler,
                   .job = job,
                   .desk = desk,
                   .worker = worker,
                   .scratch = worker ? &worker->scratch : &desk->scratch,
                   .threads = nested ? 1 : atomic_load(&scheduler->usable_threads)};
    tpi_fp_mode host_mode = tpi_fp_enter();
    inside_tile = true;
    for (int index = 0; index < job->grid_count; index++) start_grid(&self, index);
    finish_open_grids(&self);
    inside_tile = nested;
    tpi_fp_leave(&host_mode);
}

static bool help_board(tpi_worker *worker, tpi_board *board) {
    tpi_team team;
    if (!tpi_board_answer(board, worker->index, &team)) return false;
    /* A team of two has nobody left to wake, and is spared the look at the count. */
    if (team.size > 2 && !tpi_board_has_ended(board)) wake_team(worker->scheduler, team);
    tpi_participant participant = {worker->index, &worker->scheduler->topology, &worker->scratch,
                                   seat_of(worker)};
    tpi_fp_mode idle_mode = tpi_fp_enter();
    tpi_board_work(board, team, &participant);
    tpi_fp_leave(&idle_mode);
    return true;
}

bool tpi_job_help(tpi_worker *worker) {
    bool helped = false;
    inside_tile = true;
    for (tpi_desk *desk = worker->scheduler->desks; desk; desk = desk->next) {
        for (int i = 0; i < TPI_BOARDS; i++) helped |= help_board(worker, &desk->boards[i]);
    }
    inside_tile = false;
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
