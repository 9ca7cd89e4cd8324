/* A board shares out one grid's tiles. Its driver opens it, works on it and waits for its end;
 * workers help if they come in time.
 *
 * Nobody joins or leaves a board. It lives as long as the scheduler, so a late worker may look at
 * it at any time. Only a tile taken from a lane gives the right to read the grid, and that tile
 * keeps the board from ending until it is reported. */
#ifndef TILEPOOL_SCHED_BOARD_H
#define TILEPOOL_SCHED_BOARD_H

#include "src/sched/scheduler.h"
#include "src/sched/scratch.h"
#include "src/sched/topology.h"
#include "src/sched/wait.h"

/* The threads first to first + size - 1. The driver takes the place of one of them. */
typedef struct {
    int first;
    int size;
    int driver;
} tpi_team;

/* The tiles that one thread owns. */
typedef struct {
    _Alignas(TPI_CACHE_LINE) _Atomic uint64_t range; /* end << 32 | next */
    _Alignas(TPI_CACHE_LINE) uint64_t answered;      /* the last offer that its worker saw */
} tpi_lane;

typedef struct {
    _Alignas(TPI_CACHE_LINE) _Atomic uint64_t offer; /* a serial number and the team */
    const tpi_grid *grid;
    tpi_job job;
    tpi_lane *lanes; /* one for each of the scheduler's threads */
    char apart[TPI_CACHE_LINE];
    _Alignas(TPI_CACHE_LINE) _Atomic uint32_t unfinished; /* tiles; the top bit: driver asleep */
    char apart_from_next[TPI_CACHE_LINE];
} tpi_board;

/* A thread as it works on boards. */
typedef struct {
    int lane;
    const tpi_topology *topology;
    tpi_scratch *scratch;
    int seat;
} tpi_participant;

static inline void *tpi_scratch_for(const tpi_job *job, tpi_scratch *own, int seat) {
    if (job->lent_scratch) return job->lent_scratch + (size_t)seat * job->scratch_bytes;
    return tpi_scratch_get(own, job->scratch_bytes);
}

/* Makes a board idle and empty. No other thread may be using it. */
void tpi_board_reset(tpi_board *board, tpi_lane *lanes, int threads);

void tpi_board_open(tpi_board *board, const tpi_job *job, const tpi_grid *grid, tpi_team team);

/* True, once for each opening, if `worker` is asked to help. */
bool tpi_board_answer(tpi_board *board, int worker, tpi_team *team);

/* Whether tpi_board_answer would be true. */
bool tpi_board_calls(const tpi_board *board, int worker);

/* Runs the participant's own tiles in ascending order, then steals until none is left to take. */
void tpi_board_work(tpi_board *board, tpi_team team, const tpi_participant *self);

bool tpi_board_has_ended(const tpi_board *board);

/* For the driver: returns when every tile has run. */
void tpi_board_wait(tpi_board *board);

#endif
