/* Groups threads by NUMA node, and knows how far each group is from each node's memory. */
#ifndef TILEPOOL_SCHED_GROUPS_H
#define TILEPOOL_SCHED_GROUPS_H

#include "src/sched/topology.h"

/* For a topology whose threads have their places. */
tp_status tpi_groups_form(tpi_topology *topology);

/* The nearest object above a processor that has memory attached; else the whole machine. */
hwloc_obj_t tpi_node_parent(hwloc_obj_t processor);

/* 0 for the group's own node. A node that is not known is as far from every group. */
int tpi_group_distance(const tpi_topology *topology, int group, int node);

/* The group nearest to a node's memory; of equals, `otherwise` or the next after it. */
int tpi_group_nearest(const tpi_topology *topology, int node, int otherwise);

/* The home of a tile on that node: the same, but `otherwise` keeps what is in its own memory. */
int tpi_group_for_page(const tpi_topology *topology, int node, int otherwise);

/* The group that an even split gives the tile that comes `share` of the way through its grid. */
static inline int tpi_group_at_share(const tpi_topology *topology, double share) {
    return topology->group_numbers[(int)(share * topology->threads)];
}

/* The group nearest to where the calling thread runs now. */
int tpi_group_of_caller(const tpi_topology *topology);

/* Spreads untouched pages over the memory of all groups. False if the system refuses. */
bool tpi_groups_interleave(const tpi_topology *topology, void *pages, size_t bytes);

#endif
