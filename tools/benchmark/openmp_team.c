#include "tools/benchmark/openmp_team.h"

#include "tools/benchmark/buffer.h"

#include <err.h>
#include <hwloc.h>
#include <limits.h>
#include <omp.h>
#include <stdlib.h>

static hwloc_topology_t topology;
static hwloc_cpuset_t whole_mask;
static hwloc_cpuset_t *places;
static int *cpu_numbers;

static void require(int result, const char *action) {
    if (result != 0) err(EXIT_FAILURE, "cannot %s", action);
}

static void bind_thread(hwloc_const_cpuset_t cpus) {
    require(hwloc_set_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD), "bind a thread");
}

void openmp_team_configure(int threads) {
    if (omp_get_proc_bind() != omp_proc_bind_false)
        errx(EXIT_FAILURE, "OpenMP has confined this process to one core: "
                           "unset OMP_PROC_BIND, OMP_PLACES and GOMP_CPU_AFFINITY");
    omp_set_num_threads(threads);
    whole_mask = hwloc_bitmap_alloc();
    require(hwloc_topology_init(&topology) || hwloc_topology_load(topology) ||
                hwloc_get_cpubind(topology, whole_mask, HWLOC_CPUBIND_THREAD) ||
                hwloc_topology_restrict(topology, whole_mask, 0),
            "read the topology");
    places = allocate((size_t)threads, sizeof(hwloc_cpuset_t));
    hwloc_obj_t root = hwloc_get_root_obj(topology);
    require(hwloc_distrib(topology, &root, 1, places, (unsigned)threads, INT_MAX, 0),
            "place the threads");
    cpu_numbers = allocate((size_t)threads, sizeof *cpu_numbers);
    for (int i = 0; i < threads; i++) {
        hwloc_bitmap_singlify(places[i]);
        cpu_numbers[i] = hwloc_bitmap_first(places[i]);
    }
}

const int *openmp_team_cpus(void) { return cpu_numbers; }

void openmp_team_pin_caller(void) { bind_thread(places[0]); }

void openmp_team_gather(void) {
#pragma omp parallel
    bind_thread(places[omp_get_thread_num()]);
}

void openmp_team_dismiss(void) {
    require(omp_pause_resource_all(omp_pause_soft), "end OpenMP's threads");
    bind_thread(whole_mask);
}
