/* What a caller can ask of a scheduler: its machine, its nodes and its workers. */
#include "src/base/status.h"
#include "src/sched/state.h"

static size_t cache_bytes(const tpi_topology *topology, hwloc_obj_type_t level) {
    hwloc_obj_t cache =
        hwloc_get_ancestor_obj_by_type(topology->machine, level, topology->places[0]);
    return cache ? (size_t)cache->attr->cache.size : 0;
}

static hwloc_obj_t cache_above(hwloc_obj_t processor, int level) {
    hwloc_obj_t cache = processor;
    while (cache &&
           !(hwloc_obj_type_is_dcache(cache->type) && cache->attr->cache.depth == (unsigned)level))
        cache = cache->parent;
    return cache;
}

/* The threads that share a cache are consecutive. Those on one processor take turns, so they count
 * as one user. */
tpi_cache_level tpi_scheduler_cache(const tpi_scheduler *scheduler, int level) {
    const tpi_topology *topology = &scheduler->topology;
    hwloc_obj_t *places = topology->places;
    tpi_cache_level found = {0};
    for (int thread = 0; thread < topology->threads;) {
        hwloc_obj_t cache = cache_above(places[thread++], level);
        size_t users = 1;
        for (; thread < topology->threads && cache_above(places[thread], level) == cache; thread++)
            users += places[thread] != places[thread - 1];
        if (!cache || cache->attr->cache.size == 0) continue;
        const size_t bytes = (size_t)cache->attr->cache.size;
        if (!found.total_bytes || bytes / users < found.bytes_per_thread)
            found.bytes_per_thread = bytes / users;
        found.total_bytes += bytes;
    }
    return found;
}

void tpi_scheduler_describe(const tpi_scheduler *scheduler, tp_device_info *info) {
    const tpi_topology *topology = &scheduler->topology;
    info->threads = topology->threads;
    info->numa_nodes = topology->node_count;
    info->l1_bytes = cache_bytes(topology, HWLOC_OBJ_L1CACHE);
    info->l2_bytes = cache_bytes(topology, HWLOC_OBJ_L2CACHE);
    info->l3_bytes = cache_bytes(topology, HWLOC_OBJ_L3CACHE);
}

tp_status tpi_scheduler_describe_node(const tpi_scheduler *scheduler, int index,
                                      tp_numa_info *info) {
    const tpi_topology *topology = &scheduler->topology;
    if (index < 0 || index >= topology->node_count) {
        return TPI_INVALID("index is %d; it must be 0 to %d", index, topology->node_count - 1);
    }
    int number = hwloc_bitmap_first(topology->memories);
    for (int i = 0; i < index; i++) number = hwloc_bitmap_next(topology->memories, number);
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology->machine, (unsigned)number);
    *info = (tp_numa_info){.node = number, .bytes = node ? node->attr->numanode.local_memory : 0};
    for (int g = 0; g < topology->group_count; g++) {
        if (topology->groups[g].node == info->node) info->threads += topology->groups[g].size;
    }
    return TP_OK;
}

static void add_counts(const tpi_station *station, tp_worker_info *info) {
    info->tiles += station->tiles;
    info->local_steals += station->local_steals;
    info->remote_steals += station->remote_steals;
    info->sleeps += station->sleeps;
}

tp_status tpi_scheduler_describe_worker(tpi_scheduler *scheduler, int seat, tp_worker_info *info) {
    const tpi_topology *topology = &scheduler->topology;
    if (seat < 0 || seat > topology->threads) {
        return TPI_INVALID("worker is %d; it must be 0 to %d", seat, topology->threads);
    }
    *info = (tp_worker_info){.node = TP_NO_NUMA_NODE};
    for (const tpi_desk *desk = scheduler->desks; desk; desk = desk->next) {
        if (seat < desk->station_count) add_counts(&desk->stations[seat], info);
    }
    if (seat == 0 || tpi_has_executor(scheduler)) return TP_OK;
    const tpi_worker *worker = &scheduler->workers[seat - 1];
    add_counts(&worker->station, info);
    info->node = tpi_group_of(topology, worker->index)->node;
    tpi_lock(scheduler);
    info->is_running = worker->is_running;
    info->is_bound = worker->is_running && worker->is_bound;
    tpi_unlock(scheduler);
    return TP_OK;
}
