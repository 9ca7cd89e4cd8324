/* A desk is what a thread needs to drive one job: boards for its grids, and stations for the host's
 * threads. Desks are reused, and freed only with the scheduler, so their list is read without a
 * lock. */
#ifndef TILEPOOL_SCHED_DESK_H
#define TILEPOOL_SCHED_DESK_H

#include "src/sched/board.h"

enum { TPI_BOARDS = 4 }; /* the independent grids of a job that can be open at once */

typedef struct tpi_desk {
    tpi_board boards[TPI_BOARDS];
    struct tpi_desk *_Atomic next;
    int number; /* in the order of creation */
    bool for_streams;
    /* One for a caller, none for a worker, which brings its own, or one for each executor's task.
     */
    int station_count;
    tpi_station *stations;
    tpi_placement_cache *placements; /* NULL with one group of threads */
    char apart[TPI_CACHE_LINE];
    _Alignas(TPI_CACHE_LINE) atomic_bool taken;
    char apart_from_lanes[TPI_CACHE_LINE];
    tpi_lane lanes[];
} tpi_desk;

/* Appends a free desk. The scheduler's lock is held. */
tp_status tpi_desk_add(tpi_scheduler *scheduler, bool for_streams);

tp_status tpi_desk_supply(tpi_desk *desk, size_t scratch_bytes);

/* NULL if it found all desks of this kind taken. */
tpi_desk *tpi_desk_take(tpi_scheduler *scheduler, bool for_streams);

static inline void tpi_desk_leave(tpi_desk *desk) {
    atomic_store_explicit(&desk->taken, false, memory_order_release);
}

/* Makes a desk free and idle. No other thread may be using it. */
void tpi_desk_reset(tpi_desk *desk, const tpi_topology *topology);

void tpi_desk_free_all(tpi_scheduler *scheduler);

#endif
