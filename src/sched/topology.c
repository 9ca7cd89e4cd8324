#include "src/sched/topology.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/sched/cgroup.h"
#include "src/sched/pages.h"
#include "src/sched/process.h"

#if HWLOC_API_VERSION < 0x00020100
#error "tilepool needs hwloc 2.1 or later"
#endif

/* ---- Reading the machine ---- */

enum { MAX_PROCESSORS = 8192 }; /* that Linux can be built for */

static tp_status hwloc_failure(const char *action) {
    return TPI_FAIL(errno == ENOMEM ? TP_OUT_OF_MEMORY : TP_UNSUPPORTED,
                    "hwloc cannot %s (errno %d)", action, errno);
}

/* hwloc reads the main thread's cpuset, and misses one with a long name or a mount of its own. So
 * the kernel is asked, and hwloc's answer stands where it refuses. hwloc_get_cpubind would take a
 * refusal to mean that its mask is too small, and try larger ones for ever. */
static void allow_own_resources(hwloc_topology_t machine, hwloc_bitmap_t set) {
    unsigned long cpus[MAX_PROCESSORS / TPI_WORD_BITS], nodes[TPI_NODE_WORDS];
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
    discovery *self = argument;
    /* This backend moves its thread from core to core. Where hwloc has none, the call fails. */
    (void)hwloc_topology_set_components(self->blank, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST,
                                        "x86");
    /* Without the flag, processors whose memory is not allowed lose their node and distances. */
    if (hwloc_topology_set_flags(self->blank, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 ||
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
    tpi_global_lock();
    const tp_status status = read_machine(&topology->machine);
    tpi_global_unlock();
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

/* ---- Domains, and their distances to memory ---- */

/* These stand in where the firmware gives no distances: one for memory that is attached above or
 * beside a domain, and one for all other memory. */
enum { BESIDE = 1, ELSEWHERE = 2 };

/* The nearest object above a processor that has memory attached, or else the whole machine. */
static hwloc_obj_t node_parent(hwloc_obj_t processor) {
    hwloc_obj_t parent = processor;
    while (parent->parent && parent->memory_arity == 0) parent = parent->parent;
    return parent;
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
    hwloc_obj_t parent = node_parent(processor);
    int first = TP_NO_NUMA_NODE;
    for (hwloc_obj_t node = parent->memory_first_child; node; node = node->next_sibling) {
        if (first == TP_NO_NUMA_NODE) first = (int)node->os_index;
        if (parent->memory_arity > 1 && hwloc_topology_is_thissystem(machine) &&
            system_pairs(processor, node))
            return (int)node->os_index;
    }
    return first;
}

/* The last domain takes the threads of any nodes past the limit. */
static void assign_domains(tpi_topology *topology) {
    for (int thread = 0; thread < topology->threads; thread++) {
        hwloc_obj_t place = topology->places[thread];
        const bool moves_on =
            thread == 0 || node_parent(place) != node_parent(topology->places[thread - 1]);
        if (moves_on && topology->domain_count < TPI_MAX_DOMAINS) {
            topology->domains[topology->domain_count++] =
                (tpi_domain){.first = thread, .node = node_of(topology->machine, place)};
        }
        topology->domains[topology->domain_count - 1].size++;
        topology->thread_domains[thread] = (uint8_t)(topology->domain_count - 1);
    }
}

/* A domain's own node is at 0. A node that is not known is equally far from every domain. */
static int domain_distance(const tpi_topology *topology, int domain, int node) {
    if (node < 0 || node >= topology->node_limit) return UINT16_MAX;
    return topology->distances[node * topology->domain_count + domain];
}

/* Of domains that are equally near to the node, `otherwise` or the next after it is chosen. */
static int nearest_domain(const tpi_topology *topology, int node, int otherwise) {
    int nearest = otherwise;
    for (int step = 1; step < topology->domain_count; step++) {
        const int domain = (otherwise + step) % topology->domain_count;
        if (domain_distance(topology, domain, node) < domain_distance(topology, nearest, node))
            nearest = domain;
    }
    return nearest;
}

static uint16_t distance_to(const tpi_topology *topology, struct hwloc_distances_s *firmware,
                            const tpi_domain *domain, hwloc_obj_t node) {
    hwloc_obj_t own = hwloc_get_numanode_obj_by_os_index(topology->machine, (unsigned)domain->node);
    if (own == node) return 0;
    hwloc_uint64_t there = 0, back = 0;
    if (firmware && own && hwloc_distances_obj_pair_values(firmware, own, node, &there, &back) == 0)
        return there < UINT16_MAX ? (uint16_t)there : UINT16_MAX;
    if (firmware) return UINT16_MAX;
    return hwloc_bitmap_isset(node->cpuset, topology->places[domain->first]->os_index) ? BESIDE
                                                                                       : ELSEWHERE;
}

static void measure_distances(tpi_topology *topology) {
    struct hwloc_distances_s *firmware = NULL;
    unsigned count = 1;
    (void)hwloc_distances_get_by_type(topology->machine, HWLOC_OBJ_NUMANODE, &count, &firmware,
                                      HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
    for (hwloc_obj_t node = hwloc_get_obj_by_type(topology->machine, HWLOC_OBJ_NUMANODE, 0); node;
         node = node->next_cousin) {
        uint16_t *row =
            topology->distances + (size_t)node->os_index * (size_t)topology->domain_count;
        for (int d = 0; d < topology->domain_count; d++)
            row[d] = distance_to(topology, firmware, &topology->domains[d], node);
    }
    if (firmware) hwloc_distances_release(topology->machine, firmware);
}

/* A domain with no memory of its own adopts the nearest, and shares the tiles that lie there. */
static void adopt_memory(tpi_topology *topology, int domain) {
    int nearest = hwloc_bitmap_first(topology->memories);
    for (int node = nearest; node >= 0; node = hwloc_bitmap_next(topology->memories, node)) {
        if (domain_distance(topology, domain, node) < domain_distance(topology, domain, nearest))
            nearest = node;
    }
    topology->domains[domain].memory = nearest;
}

static void map_processors(tpi_topology *topology) {
    hwloc_obj_t parent = NULL;
    int domain = 0;
    for (hwloc_obj_t processor = hwloc_get_obj_by_type(topology->machine, HWLOC_OBJ_PU, 0);
         processor; processor = processor->next_cousin) {
        if (node_parent(processor) != parent)
            domain = nearest_domain(topology, node_of(topology->machine, processor), domain);
        parent = node_parent(processor);
        topology->cpu_domains[processor->os_index] = (uint8_t)domain;
    }
}

static tp_status form_domains(tpi_topology *topology) {
    hwloc_obj_t root = hwloc_get_root_obj(topology->machine);
    topology->node_limit = hwloc_bitmap_last(root->nodeset) + 1;
    topology->cpu_limit = hwloc_bitmap_last(root->cpuset) + 1;
    topology->thread_domains = tpi_alloc((size_t)topology->threads, sizeof(uint8_t));
    if (!topology->thread_domains) return TP_OUT_OF_MEMORY;
    assign_domains(topology);
    topology->distances =
        tpi_alloc((size_t)topology->node_limit * (size_t)topology->domain_count, sizeof(uint16_t));
    topology->cpu_domains = tpi_alloc((size_t)topology->cpu_limit, sizeof(uint8_t));
    if (!topology->distances || !topology->cpu_domains) return TP_OUT_OF_MEMORY;
    measure_distances(topology);
    for (int domain = 0; domain < topology->domain_count; domain++) adopt_memory(topology, domain);
    map_processors(topology);
    return TP_OK;
}

int tpi_domain_for_page(const tpi_topology *topology, int node, int otherwise) {
    if (topology->domains[otherwise].memory == node) return otherwise;
    return nearest_domain(topology, node, otherwise);
}

int tpi_domain_of_caller(const tpi_topology *topology) {
    if (topology->domain_count == 1) return 0;
    const int cpu = sched_getcpu();
    return cpu >= 0 && cpu < topology->cpu_limit ? topology->cpu_domains[cpu] : 0;
}

bool tpi_topology_interleave(const tpi_topology *topology, void *pages, size_t bytes) {
    int nodes[TPI_MAX_DOMAINS];
    for (int domain = 0; domain < topology->domain_count; domain++)
        nodes[domain] = topology->domains[domain].memory;
    return hwloc_topology_is_thissystem(topology->machine) &&
           tpi_pages_interleave(pages, bytes, nodes, topology->domain_count);
}

/* ---- Places and victims ---- */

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

/* Victims are ranked by domain, then by the distance of their memory, then by the smallest cache
 * that they share with the thief. Among equals each thief starts with the thread after itself, so
 * that thieves do not crowd. */
static void order_victims(const tpi_topology *topology, int thief, uint64_t *ranks) {
    const int threads = topology->threads, own = topology->thread_domains[thief];
    hwloc_obj_t place = topology->places[thief];
    uint16_t *victims = topology->victims + (size_t)thief * (size_t)(threads - 1);
    for (int step = 1; step < threads; step++) {
        const int other = (thief + step) % threads;
        const int distance =
            topology->thread_domains[other] == own
                ? 0
                : 1 + domain_distance(topology, own, tpi_domain_of(topology, other)->node);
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
    TPI_TRY(form_domains(topology));
    uint64_t *ranks = tpi_alloc(count, sizeof *ranks);
    if (!ranks) return TP_OUT_OF_MEMORY;
    for (int thief = 0; thief < topology->threads; thief++) order_victims(topology, thief, ranks);
    tpi_free(ranks);
    return TP_OK;
}

void tpi_topology_free(tpi_topology *topology) {
    tpi_global_lock();
    if (topology->machine) hwloc_topology_destroy(topology->machine);
    tpi_global_unlock();
    hwloc_bitmap_free(topology->memories);
    tpi_free(topology->places);
    tpi_free(topology->thread_domains);
    tpi_free(topology->victims);
    tpi_free(topology->distances);
    tpi_free(topology->cpu_domains);
}

hwloc_const_cpuset_t tpi_topology_node_cpus(const tpi_topology *topology, int thread) {
    return node_parent(topology->places[thread])->cpuset;
}

bool tpi_topology_bind(const tpi_topology *topology, int thread, pthread_t handle, bool pinned) {
    hwloc_const_cpuset_t cpus =
        pinned ? topology->places[thread]->cpuset : tpi_topology_node_cpus(topology, thread);
    /* For a machine that is only described, hwloc binds nothing and reports success. */
    return hwloc_topology_is_thissystem(topology->machine) &&
           hwloc_set_thread_cpubind(topology->machine, handle, cpus, 0) == 0;
}

/* ---- Caches and nodes ---- */

static hwloc_obj_t cache_above(hwloc_obj_t processor, int level) {
    hwloc_obj_t cache = processor;
    while (cache &&
           !(hwloc_obj_type_is_dcache(cache->type) && cache->attr->cache.depth == (unsigned)level))
        cache = cache->parent;
    return cache;
}

/* The threads that share a cache are consecutive. Those on one processor take turns, so they count
 * as one user. */
tpi_cache_level tpi_topology_cache(const tpi_topology *topology, int level) {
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

static size_t cache_bytes(const tpi_topology *topology, int level) {
    hwloc_obj_t cache = cache_above(topology->places[0], level);
    return cache ? (size_t)cache->attr->cache.size : 0;
}

void tpi_topology_describe(const tpi_topology *topology, tp_device_info *info) {
    info->threads = topology->threads;
    info->numa_nodes = topology->node_count;
    info->l1_bytes = cache_bytes(topology, 1);
    info->l2_bytes = cache_bytes(topology, 2);
    info->l3_bytes = cache_bytes(topology, 3);
}

tp_status tpi_topology_describe_node(const tpi_topology *topology, int index, tp_numa_info *info) {
    if (index < 0 || index >= topology->node_count) {
        return TPI_INVALID("index is %d; it must be 0 to %d", index, topology->node_count - 1);
    }
    int number = hwloc_bitmap_first(topology->memories);
    for (int i = 0; i < index; i++) number = hwloc_bitmap_next(topology->memories, number);
    hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology->machine, (unsigned)number);
    *info = (tp_numa_info){.node = number, .bytes = node ? node->attr->numanode.local_memory : 0};
    for (int d = 0; d < topology->domain_count; d++) {
        if (topology->domains[d].node == info->node) info->threads += topology->domains[d].size;
    }
    return TP_OK;
}
