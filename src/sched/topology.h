/* The cores that the process may use, and the place of each of a scheduler's threads on them. */
#ifndef TILEPOOL_SCHED_TOPOLOGY_H
#define TILEPOOL_SCHED_TOPOLOGY_H

#include <hwloc.h>
#include <pthread.h>

#include "tilepool.h"

enum { TPI_MAX_THREADS = 1024 };

typedef struct {
    hwloc_topology_t machine; /* cut down to the creating thread's affinity mask */
    int threads;
    hwloc_obj_t *places; /* a processor for each thread; neighbours in number are near */
    uint16_t *victims;   /* threads - 1 for each thread */
} tpi_topology;

/* Fills in a zeroed topology; 0 threads means the default. Free it after a failure too. */
tp_status tpi_topology_load(tpi_topology *topology, int threads);
void tpi_topology_free(tpi_topology *topology);

void tpi_topology_describe(const tpi_topology *topology, tp_device_info *info);

/* The allowed processors of a thread's NUMA node. */
hwloc_const_cpuset_t tpi_topology_node_cpus(const tpi_topology *topology, int thread);

/* Keeps `handle` on the node of `thread`, if the system allows that. */
void tpi_topology_bind(const tpi_topology *topology, int thread, pthread_t handle);

/* All the other threads, nearest first. */
static inline const uint16_t *tpi_topology_victims(const tpi_topology *topology, int thread) {
    return topology->victims + (size_t)thread * (size_t)(topology->threads - 1);
}

#endif
