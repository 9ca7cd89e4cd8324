/* Machines that hwloc is only told of. Each call replaces the topology of the one before. */
#ifndef TESTS_NUMA_DESCRIBED_H
#define TESTS_NUMA_DESCRIBED_H

#include <criterion/criterion.h>

#include "src/sched/topology.h"

typedef struct {
    int number;
    int cores;
    int place;      /* on a line, which gives the distances */
    bool is_empty;  /* it has no memory */
    bool is_barred; /* by a cpuset */
} node_spec;

/* Nodes 0 to nodes - 1, with no distances. */
const tpi_topology *even_machine(int nodes, int cores_per_node, int threads);

/* Up to 8 nodes and 256 cores, with a thread to each core. */
const tpi_topology *machine_of(const node_spec *nodes, int count);

/* For a suite's .fini. */
void forget_machine(void);

#endif
