/* A station is what a thread needs to run tiles: scratch, a seat, and its counts. One thread uses
 * it at a time. */
#ifndef TILEPOOL_SCHED_STATION_H
#define TILEPOOL_SCHED_STATION_H

#include "src/sched/scratch.h"
#include "src/sched/topology.h"
#include "src/sched/wait.h"

typedef struct {
    tpi_scratch scratch;
    int seat;
    _Atomic uint64_t tiles, local_steals, remote_steals, sleeps;
    char apart[TPI_APART];
} tpi_station;

/* Fills in a zeroed station. `node` is TP_NO_NUMA_NODE for a thread of the host's. */
static inline void tpi_station_init(tpi_station *station, const tpi_topology *topology, int seat,
                                    int node) {
    station->seat = seat;
    station->scratch.has_own_pages = topology->node_count > 1;
    station->scratch.node =
        hwloc_topology_is_thissystem(topology->machine) ? node : TP_NO_NUMA_NODE;
}

/* A count has one writer, which needs no locked instruction. */
static inline void tpi_count(_Atomic uint64_t *count, uint64_t more) {
    atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + more,
                          memory_order_relaxed);
}

#endif
