/* How the topology of this very machine is read. */
#include <criterion/criterion.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/sched/topology.h"

TestSuite(discovery, .timeout = 50);

static atomic_int bindings;

/* This takes the C library's place, for hwloc too. */
__attribute__((visibility("default"))) int sched_setaffinity(pid_t pid, size_t cpusetsize,
                                                             const cpu_set_t *cpuset) {
    bindings++;
    return (int)syscall(SYS_sched_setaffinity, pid, cpusetsize, cpuset);
}

Test(discovery, binds_no_thread) {
    tpi_topology topology = {0};
    cr_assert_eq(tpi_topology_load(&topology, 0), TP_OK, "%s", tp_last_error());
    cr_expect_eq(bindings, 0);
    (void)tpi_topology_bind(&topology, 0, pthread_self(), false);
    cr_expect_gt(bindings, 0, "hwloc's calls are not counted");
    tpi_topology_free(&topology);
}
