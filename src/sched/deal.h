/* Deals a grid's tiles to a team: which threads of each group work, and on which tiles. */
#ifndef TILEPOOL_SCHED_DEAL_H
#define TILEPOOL_SCHED_DEAL_H

#include "src/sched/placement.h"

/* The threads first to first + size - 1 of one group. With a size of 0 nobody is asked, and the
 * group's tiles wait for thieves in the lane of `first`. */
typedef struct {
    uint16_t first, size;
} tpi_crew;

typedef struct {
    int size;   /* of all crews together */
    int driver; /* the thread whose place the driver takes */
    tpi_crew crews[TPI_MAX_GROUPS];
    int64_t ends[TPI_MAX_GROUPS]; /* of each group's tiles, or of its positions in a placement */
} tpi_deal;

typedef struct {
    int64_t tiles;
    const tpi_placement *placement; /* or NULL: each thread gets as many tiles */
    int size;                       /* 1 to the topology's threads */
    int group;                      /* the driver's */
    int worker;                     /* the driver's own number; negative for a host's thread */
    int turn; /* the same turn gives the same team again; small teams of others lie beside it */
} tpi_deal_request;

void tpi_deal_tiles(const tpi_topology *topology, const tpi_deal_request *request, tpi_deal *deal);

static inline int tpi_crew_lanes(tpi_crew crew) { return crew.size ? crew.size : 1; }

static inline bool tpi_crew_has_lane(tpi_crew crew, int thread) {
    return thread >= crew.first && thread < crew.first + tpi_crew_lanes(crew);
}

#endif
