/* A board shares out one grid's tiles. Its driver opens it, works on it and waits for its end;
 * workers help if they come in time.
 *
 * Nobody joins or leaves a board. It lives as long as the scheduler, so a late worker may look at
 * it at any time. Only a tile taken from a lane gives the right to read the work and the placement,
 * and that tile keeps the board from ending until it is reported. */
#ifndef TILEPOOL_SCHED_BOARD_H
#define TILEPOOL_SCHED_BOARD_H

#include "src/sched/deal.h"
#include "src/sched/work.h"

/* The tiles that one thread owns. */
typedef struct {
    _Alignas(TPI_CACHE_LINE) _Atomic uint64_t range; /* end << 32 | next */
    _Alignas(TPI_CACHE_LINE) uint64_t answered;      /* the last offer that its worker saw */
} tpi_lane;

typedef struct {
    /* Idle workers watch this line, and it brings them nearly all that they need. */
    _Alignas(TPI_CACHE_LINE) _Atomic uint64_t offer; /* a serial number, the team and its driver */
    tpi_work work;
    const tpi_placement *placement;
    /* These are written only when they change. */
    const tpi_topology *topology;
    tpi_lane *lanes; /* one for each of the scheduler's threads */
    _Atomic tpi_crew crews[TPI_MAX_GROUPS];
    char apart[TPI_CACHE_LINE];
    _Alignas(TPI_CACHE_LINE) _Atomic uint32_t unfinished; /* tiles; the top bit: driver asleep */
    char apart_from_next[TPI_CACHE_LINE];
} tpi_board;

/* A thread at a board, in the place of one of the scheduler's. */
typedef struct {
    tpi_board *board;
    int lane;
    uint64_t offer;
} tpi_visit;

int tpi_visit_team_size(const tpi_visit *visit);
int tpi_visit_driver(const tpi_visit *visit);

/* Makes a board idle and empty. No other thread may be using it. */
void tpi_board_reset(tpi_board *board, tpi_lane *lanes, const tpi_topology *topology);

/* Returns the driver's visit. */
tpi_visit tpi_board_open(tpi_board *board, const tpi_work *work, const tpi_placement *placement,
                         const tpi_deal *deal);

static inline tpi_crew tpi_board_crew(const tpi_board *board, int group) {
    return atomic_load_explicit(&board->crews[group], memory_order_relaxed);
}

/* True, once for each opening, if `worker` is asked to help. */
bool tpi_board_answer(tpi_board *board, int worker, tpi_visit *visit);

/* Whether tpi_board_answer would be true. */
bool tpi_board_calls(const tpi_board *board, int worker);

/* Runs tiles until none is left to take. At each board in turn it runs the lane's own in ascending
 * order and steals within its group; only after all boards does it steal from other groups. */
void tpi_boards_work(const tpi_visit *visits, int count, tpi_station *station);

bool tpi_board_has_ended(const tpi_board *board);

/* For the driver: returns when every tile has run. */
void tpi_board_wait(tpi_board *board, int64_t spin_ns, tpi_station *station);

#endif
