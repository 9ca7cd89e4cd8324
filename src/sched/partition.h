/* Chooses the team of threads that runs a grid, and each domain's share of the tiles. */
#ifndef TILEPOOL_SCHED_PARTITION_H
#define TILEPOOL_SCHED_PARTITION_H

#include "src/sched/placement.h"

/* The members of a team that are in one domain: the threads first to first + size - 1. With a size
 * of 0 nobody there is asked, and the domain's tiles wait for thieves in the range of `first`. */
typedef struct {
    uint16_t first, size;
} tpi_subteam;

typedef struct {
    int team_size;
    int driver; /* the thread whose place the driver takes */
    tpi_subteam subteams[TPI_MAX_DOMAINS];
    int64_t ends[TPI_MAX_DOMAINS]; /* of each domain's tiles, or of its positions in a placement */
} tpi_partition;

typedef struct {
    int64_t tiles;
    const tpi_placement *placement; /* if NULL, the tiles are split evenly */
    int team_size;                  /* 1 to the topology's threads */
    int domain;                     /* the driver's */
    int worker;                     /* the driver's index; negative for a thread of the host's */
    /* The same rotation gives the same team again. Small teams of other rotations lie beside it. */
    int rotation;
} tpi_partition_request;

void tpi_partition_tiles(const tpi_topology *topology, const tpi_partition_request *request,
                         tpi_partition *partition);

static inline int tpi_subteam_ranges(tpi_subteam subteam) {
    return subteam.size ? subteam.size : 1;
}

static inline bool tpi_subteam_has_range(tpi_subteam subteam, int thread) {
    return thread >= subteam.first && thread < subteam.first + tpi_subteam_ranges(subteam);
}

#endif
