#include "src/sched/groups.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "src/base/alloc.h"
#include "src/sched/pages.h"

/* Without the firmware's distances: memory attached above or beside a group, and other memory. */
enum { BESIDE = 1, ELSEWHERE = 2 };

hwloc_obj_t tpi_node_parent(hwloc_obj_t processor) {
    hwloc_obj_t holder = processor;
    while (holder->parent && holder->memory_arity == 0) holder = holder->parent;
    return holder;
}

static bool system_pairs(hwloc_obj_t processor, hwloc_obj_t node) {
    char path[64];
    (void)snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/node%u", processor->os_index,
                   node->os_index);
    return access(path, F_OK) == 0;
}

/* hwloc attaches a node that has only memory beside the nearest processors' own, and does not say
 * which is which. */
static int node_of(hwloc_topology_t machine, hwloc_obj_t processor) {
    hwloc_obj_t holder = tpi_node_parent(processor);
    int first = TP_NO_NUMA_NODE;
    for (hwloc_obj_t node = holder->memory_first_child; node; node = node->next_sibling) {
        if (first == TP_NO_NUMA_NODE) first = (int)node->os_index;
        if (holder->memory_arity > 1 && hwloc_topology_is_thissystem(machine) &&
            system_pairs(processor, node))
            return (int)node->os_index;
    }
    return first;
}

/* The last group takes the threads of any nodes past the limit. */
static void group_threads(tpi_topology *topology) {
    for (int thread = 0; thread < topology->threads; thread++) {
        hwloc_obj_t place = topology->places[thread];
        const bool moves_on =
            thread == 0 || tpi_node_parent(place) != tpi_node_parent(topology->places[thread - 1]);
        if (moves_on && topology->group_count < TPI_MAX_GROUPS) {
            topology->groups[topology->group_count++] =
                (tpi_group){.first = thread, .node = node_of(topology->machine, place)};
        }
        topology->groups[topology->group_count - 1].size++;
        topology->group_numbers[thread] = (uint8_t)(topology->group_count - 1);
    }
}

static uint16_t distance_to(const tpi_topology *topology, struct hwloc_distances_s *firmware,
                            const tpi_group *group, hwloc_obj_t node) {
    hwloc_obj_t own = hwloc_get_numanode_obj_by_os_index(topology->machine, (unsigned)group->node);
    if (own == node) return 0;
    hwloc_uint64_t there = 0, back = 0;
    if (firmware && own && hwloc_distances_obj_pair_values(firmware, own, node, &there, &back) == 0)
        return there < UINT16_MAX ? (uint16_t)there : UINT16_MAX;
    if (firmware) return UINT16_MAX;
    return hwloc_bitmap_isset(node->cpuset, topology->places[group->first]->os_index) ? BESIDE
                                                                                      : ELSEWHERE;
}

static void measure_distances(tpi_topology *topology) {
    struct hwloc_distances_s *firmware = NULL;
    unsigned count = 1;
    (void)hwloc_distances_get_by_name(topology->machine, "NUMALatency", &count, &firmware, 0);
    for (hwloc_obj_t node = hwloc_get_obj_by_type(topology->machine, HWLOC_OBJ_NUMANODE, 0); node;
         node = node->next_cousin) {
        uint16_t *row =
            topology->distances + (size_t)node->os_index * (size_t)topology->group_count;
        for (int g = 0; g < topology->group_count; g++)
            row[g] = distance_to(topology, firmware, &topology->groups[g], node);
    }
    if (firmware) hwloc_distances_release(topology->machine, firmware);
}

/* A group with no memory of its own adopts the nearest, and shares the tiles that lie there. */
static void adopt_memory(tpi_topology *topology, int group) {
    int nearest = hwloc_bitmap_first(topology->memories);
    for (int node = nearest; node >= 0; node = hwloc_bitmap_next(topology->memories, node)) {
        if (tpi_group_distance(topology, group, node) <
            tpi_group_distance(topology, group, nearest))
            nearest = node;
    }
    topology->groups[group].memory = nearest;
}

static void map_processors(tpi_topology *topology) {
    hwloc_obj_t holder = NULL;
    int group = 0;
    for (hwloc_obj_t processor = hwloc_get_obj_by_type(topology->machine, HWLOC_OBJ_PU, 0);
         processor; processor = processor->next_cousin) {
        if (tpi_node_parent(processor) != holder)
            group = tpi_group_nearest(topology, node_of(topology->machine, processor), group);
        holder = tpi_node_parent(processor);
        topology->cpu_groups[processor->os_index] = (uint8_t)group;
    }
}

tp_status tpi_groups_form(tpi_topology *topology) {
    hwloc_obj_t root = hwloc_get_root_obj(topology->machine);
    topology->node_limit = hwloc_bitmap_last(root->nodeset) + 1;
    topology->cpu_limit = hwloc_bitmap_last(root->cpuset) + 1;
    topology->group_numbers = tpi_alloc((size_t)topology->threads, sizeof(uint8_t));
    if (!topology->group_numbers) return TP_OUT_OF_MEMORY;
    group_threads(topology);
    topology->distances =
        tpi_alloc((size_t)topology->node_limit * (size_t)topology->group_count, sizeof(uint16_t));
    topology->cpu_groups = tpi_alloc((size_t)topology->cpu_limit, sizeof(uint8_t));
    if (!topology->distances || !topology->cpu_groups) return TP_OUT_OF_MEMORY;
    measure_distances(topology);
    for (int group = 0; group < topology->group_count; group++) adopt_memory(topology, group);
    map_processors(topology);
    return TP_OK;
}

int tpi_group_distance(const tpi_topology *topology, int group, int node) {
    if (node < 0 || node >= topology->node_limit) return UINT16_MAX;
    return topology->distances[node * topology->group_count + group];
}

int tpi_group_nearest(const tpi_topology *topology, int node, int otherwise) {
    int nearest = otherwise;
    for (int step = 1; step < topology->group_count; step++) {
        const int group = (otherwise + step) % topology->group_count;
        if (tpi_group_distance(topology, group, node) < tpi_group_distance(topology, nearest, node))
            nearest = group;
    }
    return nearest;
}

int tpi_group_for_page(const tpi_topology *topology, int node, int otherwise) {
    if (topology->groups[otherwise].memory == node) return otherwise;
    return tpi_group_nearest(topology, node, otherwise);
}

int tpi_group_of_caller(const tpi_topology *topology) {
    if (topology->group_count == 1) return 0;
    const int cpu = sched_getcpu();
    return cpu >= 0 && cpu < topology->cpu_limit ? topology->cpu_groups[cpu] : 0;
}

bool tpi_groups_interleave(const tpi_topology *topology, void *pages, size_t bytes) {
    int nodes[TPI_MAX_GROUPS];
    for (int group = 0; group < topology->group_count; group++)
        nodes[group] = topology->groups[group].memory;
    return hwloc_topology_is_thissystem(topology->machine) &&
           tpi_pages_interleave(pages, bytes, nodes, topology->group_count);
}
