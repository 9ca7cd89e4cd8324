/* The cores, caches and memory that the process may use, and the places of a device's threads on
 * them. The threads that share a NUMA node form a domain.
 *
 *     thread    0  1  2  3 | 4  5  6  7      neighbours in number are neighbours in the machine
 *     domain        0      |     1           numbered from 0, with no gaps
 *     node          0      |     2           the system's numbers
 */
#ifndef TILEPOOL_SCHED_TOPOLOGY_H
#define TILEPOOL_SCHED_TOPOLOGY_H

#include <hwloc.h>
#include <pthread.h>

#include "tilepool.h"

enum { TPI_MAX_THREADS = 1024, TPI_MAX_DOMAINS = 64 };

/* The threads first to first + size - 1. */
typedef struct {
    int first, size;
    int node;   /* the system's number, or TP_NO_NUMA_NODE */
    int memory; /* the nearest node whose memory the process may use: as a rule, the same */
} tpi_domain;

typedef struct tpi_topology {
    hwloc_topology_t machine; /* cut down to the creating thread's affinity mask */
    int threads;
    hwloc_nodeset_t memories; /* the nodes with memory that the process may use */
    int node_count;           /* of those */
    int domain_count;
    hwloc_obj_t *places;     /* each thread's processor */
    uint8_t *thread_domains; /* each thread's domain */
    uint16_t *victims;       /* threads - 1 for each thread */
    int node_limit;          /* above every node's number */
    uint16_t *distances;     /* from each domain, for each number below node_limit */
    int cpu_limit;           /* above every processor's number */
    uint8_t *cpu_domains;    /* the domain nearest to each processor */
    tpi_domain domains[TPI_MAX_DOMAINS];
} tpi_topology;

/* Fills in a zeroed topology; 0 threads means the default. Free it after a failure too. */
tp_status tpi_topology_load(tpi_topology *topology, int threads);
void tpi_topology_free(tpi_topology *topology);

/* Fills in the threads, the NUMA nodes, and the size of one cache of each level. */
void tpi_topology_describe(const tpi_topology *topology, tp_device_info *info);
tp_status tpi_topology_describe_node(const tpi_topology *topology, int index, tp_numa_info *info);

/* The data caches of one level that the threads use. Both sizes are 0 if they are unknown. */
typedef struct {
    size_t total_bytes;      /* a cache that several threads share counts once */
    size_t bytes_per_thread; /* the smallest share that any thread has */
} tpi_cache_level;

tpi_cache_level tpi_topology_cache(const tpi_topology *topology, int level);

/* The allowed processors of a thread's NUMA node. */
hwloc_const_cpuset_t tpi_topology_node_cpus(const tpi_topology *topology, int thread);

/* Keeps `handle` on the node of `thread`, or on its very processor. False if that is refused. */
bool tpi_topology_bind(const tpi_topology *topology, int thread, pthread_t handle, bool pinned);

/* Spreads untouched pages over the memory of all domains. False if the system refuses. */
bool tpi_topology_interleave(const tpi_topology *topology, void *pages, size_t bytes);

/* The threads that `thread` steals from: those of its own domain, then the rest. In both, the
 * nearest come first. */
static inline const uint16_t *tpi_topology_victims(const tpi_topology *topology, int thread) {
    return topology->victims + (size_t)thread * (size_t)(topology->threads - 1);
}

static inline const tpi_domain *tpi_domain_of(const tpi_topology *topology, int thread) {
    return &topology->domains[topology->thread_domains[thread]];
}

/* The domain nearest to where the calling thread runs now. */
int tpi_domain_of_caller(const tpi_topology *topology);

/* The domain that should work on a page of that node. It is `otherwise` if that domain uses the
 * node's memory, or if no other is nearer. */
int tpi_domain_for_page(const tpi_topology *topology, int node, int otherwise);

/* The domain that an even split gives the tile that comes `share` of the way through its grid. */
static inline int tpi_domain_at_share(const tpi_topology *topology, double share) {
    return topology->thread_domains[(int)(share * topology->threads)];
}

#endif
