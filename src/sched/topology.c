#include "src/sched/topology.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/sched/cgroup.h"
#include "src/sched/fork.h"
#include "src/sched/groups.h"
#include "src/sched/pages.h"
#include "src/sched/quiet.h"

enum { MOST_PROCESSORS = 8192 }; /* that Linux can be built for */

static tp_status hwloc_failure(const char *action) {
    return TPI_FAIL(errno == ENOMEM ? TP_OUT_OF_MEMORY : TP_UNSUPPORTED,
                    "hwloc cannot %s (errno %d)", action, errno);
}

/* hwloc reads the main thread's cpuset, and misses one with a long name or a mount of its own. So
 * the kernel is asked, and hwloc's answer stands where it refuses. hwloc_get_cpubind would take a
 * refusal to mean that its mask is too small, and try larger ones for ever. */
static void allow_own_resources(hwloc_topology_t machine, hwloc_bitmap_t set) {
    unsigned long cpus[MOST_PROCESSORS / TPI_WORD_BITS], nodes[TPI_NODE_WORDS];
    if (sched_getaffinity(0, sizeof cpus, (cpu_set_t *)cpus) == 0 &&
        hwloc_bitmap_from_ulongs(set, TPI_COUNT(cpus), cpus) == 0)
        (void)hwloc_topology_allow(machine, set, NULL, HWLOC_ALLOW_FLAG_CUSTOM);
    if (tpi_pages_allowed_nodes(nodes) &&
        hwloc_bitmap_from_ulongs(set, TPI_COUNT(nodes), nodes) == 0)
        (void)hwloc_topology_allow(machine, NULL, set, HWLOC_ALLOW_FLAG_CUSTOM);
}

static tp_status keep_own_processors(hwloc_topology_t machine) {
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (!set) return hwloc_failure("allocate a mask");
    if (hwloc_topology_is_thissystem(machine)) allow_own_resources(machine, set);
    const bool failed = hwloc_bitmap_copy(set, hwloc_topology_get_allowed_cpuset(machine)) != 0 ||
                        hwloc_topology_restrict(machine, set, 0) != 0;
    const tp_status status = failed ? hwloc_failure("apply the affinity mask") : TP_OK;
    hwloc_bitmap_free(set);
    return status;
}

typedef struct {
    hwloc_topology_t blank, found;
    int error;
} discovery;

/* hwloc's backends may keep files open, so only a copy, which has no backends, outlives this. */
static void discover(void *argument) {
    /* Without the first, discovery moves its thread from core to core. Without the second,
     * processors whose memory is out of bounds lose their node and its distances. */
    const unsigned long flags =
        HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
    discovery *self = argument;
    if (hwloc_topology_set_flags(self->blank, flags) != 0 ||
        hwloc_topology_load(self->blank) != 0 || hwloc_topology_dup(&self->found, self->blank) != 0)
        self->error = errno;
    hwloc_topology_destroy(self->blank);
}

/* A host that sets hwloc's own switch gets what it asked for. */
static tp_status read_machine(hwloc_topology_t *machine) {
    discovery result = {0};
    if (hwloc_topology_init(&result.blank) != 0) return hwloc_failure("start");
    if (getenv("HWLOC_HIDE_ERRORS")) { // NOLINT(concurrency-mt-unsafe): only read
        discover(&result);
    } else {
        tpi_call_quietly(discover, &result);
    }
    *machine = result.found;
    errno = result.error;
    return result.found ? TP_OK : hwloc_failure("read the machine's topology");
}

static tp_status load_machine(tpi_topology *topology) {
    tpi_fork_exclude();
    const tp_status status = read_machine(&topology->machine);
    tpi_fork_admit();
    return status == TP_OK ? keep_own_processors(topology->machine) : status;
}

/* A node may have processors alone. If no node tells its size, all of them count. */
static tp_status find_memories(tpi_topology *topology) {
    hwloc_topology_t machine = topology->machine;
    topology->memories = hwloc_bitmap_dup(hwloc_topology_get_allowed_nodeset(machine));
    if (!topology->memories) return hwloc_failure("allocate a mask");
    const bool has_sizes = hwloc_get_root_obj(machine)->total_memory > 0;
    for (hwloc_obj_t node = hwloc_get_obj_by_type(machine, HWLOC_OBJ_NUMANODE, 0); node;
         node = node->next_cousin) {
        if (has_sizes && node->attr->numanode.local_memory == 0)
            (void)hwloc_bitmap_clr(topology->memories, node->os_index);
    }
    topology->node_count = hwloc_bitmap_weight(topology->memories);
    return TP_OK;
}

static int default_threads(hwloc_topology_t machine) {
    int threads = hwloc_get_nbobjs_by_type(machine, HWLOC_OBJ_PU);
    int quota = hwloc_topology_is_thissystem(machine) ? tpi_cgroup_cores("") : threads;
    if (quota < threads) threads = quota;
    return threads < TPI_MAX_THREADS ? threads : TPI_MAX_THREADS;
}

/* Spreads the threads evenly, so that a few of them still get every node's bandwidth. */
static void place_threads(tpi_topology *topology) {
    int processors = hwloc_get_nbobjs_by_type(topology->machine, HWLOC_OBJ_PU);
    for (int thread = 0; thread < topology->threads; thread++) {
        unsigned index = (unsigned)(thread * processors / topology->threads);
        topology->places[thread] = hwloc_get_obj_by_type(topology->machine, HWLOC_OBJ_PU, index);
    }
}

static int compare_ranks(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* By group, then by the distance of their memory, then by the smallest cache that they share.
 * Among equals each thief starts with the thread after itself, so that thieves do not crowd. */
static void order_victims(const tpi_topology *topology, int thief, uint64_t *ranks) {
    const int threads = topology->threads, own = topology->group_numbers[thief];
    hwloc_obj_t place = topology->places[thief];
    uint16_t *victims = topology->victims + (size_t)thief * (size_t)(threads - 1);
    for (int step = 1; step < threads; step++) {
        const int other = (thief + step) % threads;
        const int distance =
            topology->group_numbers[other] == own
                ? 0
                : 1 + tpi_group_distance(topology, own, tpi_group_of(topology, other)->node);
        const int climb =
            place->depth -
            hwloc_get_common_ancestor_obj(topology->machine, place, topology->places[other])->depth;
        ranks[step - 1] = (uint64_t)distance << 32 | (uint64_t)climb << 16 | (uint64_t)step;
    }
    qsort(ranks, (size_t)threads - 1, sizeof *ranks, compare_ranks);
    for (int i = 0; i < threads - 1; i++)
        victims[i] = (uint16_t)((thief + (uint16_t)ranks[i]) % threads);
}

tp_status tpi_topology_load(tpi_topology *topology, int threads) {
    TPI_TRY(load_machine(topology));
    TPI_TRY(find_memories(topology));
    topology->threads = threads ? threads : default_threads(topology->machine);
    size_t count = (size_t)topology->threads;
    topology->places = tpi_alloc(count, sizeof(hwloc_obj_t));
    topology->victims = tpi_alloc(count * (count - 1), sizeof(uint16_t));
    if (!topology->places || !topology->victims) return TP_OUT_OF_MEMORY;
    place_threads(topology);
    TPI_TRY(tpi_groups_form(topology));
    uint64_t *ranks = tpi_alloc(count, sizeof *ranks);
    if (!ranks) return TP_OUT_OF_MEMORY;
    for (int thief = 0; thief < topology->threads; thief++) order_victims(topology, thief, ranks);
    tpi_free(ranks);
    return TP_OK;
}

void tpi_topology_free(tpi_topology *topology) {
    tpi_fork_exclude();
    if (topology->machine) hwloc_topology_destroy(topology->machine);
    tpi_fork_admit();
    hwloc_bitmap_free(topology->memories);
    tpi_free(topology->places);
    tpi_free(topology->group_numbers);
    tpi_free(topology->victims);
    tpi_free(topology->distances);
    tpi_free(topology->cpu_groups);
}

hwloc_const_cpuset_t tpi_topology_node_cpus(const tpi_topology *topology, int thread) {
    return tpi_node_parent(topology->places[thread])->cpuset;
}

bool tpi_topology_bind(const tpi_topology *topology, int thread, pthread_t handle, bool pinned) {
    hwloc_const_cpuset_t cpus =
        pinned ? topology->places[thread]->cpuset : tpi_topology_node_cpus(topology, thread);
    /* For a machine that is only described, hwloc binds nothing and reports success. */
    return hwloc_topology_is_thissystem(topology->machine) &&
           hwloc_set_thread_cpubind(topology->machine, handle, cpus, 0) == 0;
}
