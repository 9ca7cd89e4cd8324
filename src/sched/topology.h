/* The cores and memory that the process may use, and the place of a scheduler's threads on them. */
#ifndef TILEPOOL_SCHED_TOPOLOGY_H
#define TILEPOOL_SCHED_TOPOLOGY_H

#include <hwloc.h>
#include <pthread.h>

#include "tilepool.h"

enum { TPI_MAX_THREADS = 1024, TPI_MAX_GROUPS = 64 };

/* The threads first to first + size - 1, which share a NUMA node. */
typedef struct {
    int first, size;
    int node;   /* the system's number, or TP_NO_NUMA_NODE */
    int memory; /* the nearest node whose memory the process may use: as a rule, the same */
} tpi_group;

typedef struct {
    hwloc_topology_t machine; /* cut down to the creating thread's affinity mask */
    int threads;
    hwloc_nodeset_t memories; /* the nodes with memory that the process may use */
    int node_count;           /* of those */
    int group_count;
    hwloc_obj_t *places;    /* a processor for each thread; neighbours in number are near */
    uint8_t *group_numbers; /* for each thread */
    uint16_t *victims;      /* threads - 1 for each thread */
    int node_limit;         /* above every node's number */
    uint16_t *distances;    /* from each group, for each number below node_limit */
    int cpu_limit;
    uint8_t *cpu_groups; /* for each processor's number below cpu_limit */
    tpi_group groups[TPI_MAX_GROUPS];
} tpi_topology;

/* Fills in a zeroed topology; 0 threads means the default. Free it after a failure too. */
tp_status tpi_topology_load(tpi_topology *topology, int threads);
void tpi_topology_free(tpi_topology *topology);

/* The allowed processors of a thread's NUMA node. */
hwloc_const_cpuset_t tpi_topology_node_cpus(const tpi_topology *topology, int thread);

/* Keeps `handle` on the node of `thread`, or on its very processor. False if that is refused. */
bool tpi_topology_bind(const tpi_topology *topology, int thread, pthread_t handle, bool pinned);

static inline const tpi_group *tpi_group_of(const tpi_topology *topology, int thread) {
    return &topology->groups[topology->group_numbers[thread]];
}

/* All the other threads: those of its own group, then the rest; nearest first in both. */
static inline const uint16_t *tpi_topology_victims(const tpi_topology *topology, int thread) {
    return topology->victims + (size_t)thread * (size_t)(topology->threads - 1);
}

#endif
