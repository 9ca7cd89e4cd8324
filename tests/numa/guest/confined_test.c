/* In a container: cpusets, quotas, and system calls that are refused. */
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/numa/guest/confine.h"
#include "tests/numa/guest/watch.h"

GUEST_SUITE(confined);

enum { TILES = 64 };

static tp_device_info describe(const tp_device *device) {
    tp_device_info info;
    OK(tp_device_query(device, &info));
    return info;
}

static int default_threads(void) { return describe(new_device((tp_device_options){0})).threads; }

static tp_buffer_info buffer_on(tp_device *device, int node) {
    return filled_buffer(
        device,
        (tp_buffer_options){.bytes = 8 * PAGE, .placement = TP_PLACE_ON_NUMA_NODE, .node = node});
}

static tp_buffer_info buffer_with_tiles(tp_device *device) {
    const pool_plan made =
        compile_pools(device, &(tp_tensor){.rank = 4, .dims = {8, 8, 64, 64}}, 1, 0);
    return filled_buffer(device, (tp_buffer_options){.placement = TP_PLACE_WITH_TILES,
                                                     .plan = made.plan,
                                                     .value = made.inputs[0]});
}

Test(confined, a_cpuset_with_a_long_name_counts) {
    char name[200] = {0}, procs[256];
    enter_cgroup(2, "cpuset");
    set_cgroup("cpuset.mems", "1");
    cr_assert_eq(mkdir(memset(name, 'a', sizeof name - 1), 0700), 0);
    (void)snprintf(procs, sizeof procs, "%s/cgroup.procs", name);
    set_cgroup(procs, "0");
    cr_assert_eq(describe(new_device((tp_device_options){0})).numa_nodes, 1);
}

/* With four nodes the numbers left are 1 and 3; with two, 1 alone. */
Test(confined, a_cpuset_of_the_odd_nodes_leaves_sparse_numbers) {
    enter_cgroup(2, "cpuset");
    set_cgroup("cpuset.mems", nodes == 4 ? "1,3" : "1");
    set_cgroup("cpuset.cpus", nodes == 4 ? "2-3,6-7" : "2-3");
    tp_device *device = new_device((tp_device_options){0});
    cr_assert(describe(device).numa_nodes == nodes / 2 && describe(device).threads == nodes);
    watch *self = new_watch(TILES);
    for (int tile = 0; tile < TILES; tile++)
        put_pages(self->memory + (size_t)tile * PAGE, 1, (2 * tile + 1) % nodes);
    for (int index = 0; index < nodes / 2; index++) {
        tp_numa_info node;
        OK(tp_device_query_numa(device, index, &node));
        cr_assert(node.node == 2 * index + 1 && node.threads == CPUS_PER_NODE);
        const tp_buffer_info buffer = buffer_on(device, node.node);
        cr_assert_eq(pages_on(&buffer, 0, buffer.bytes, node.node), 8);
    }
    tp_buffer *refused = NULL;
    const tp_buffer_options on_zero = {.bytes = 1, .placement = TP_PLACE_ON_NUMA_NODE};
    cr_assert_eq(tp_buffer_create(device, &on_zero, &refused), TP_INVALID_ARGUMENT);
    self->meeting = nodes;
    run_on_node(1);
    run_watched(device, self);
    expect_homes_at_pages(self);
    expect_first_tiles_at_home(self);
}

Test(confined, threads_whose_memory_is_out_of_bounds_keep_their_node_and_their_share) {
    enter_cgroup(2, "cpuset");
    set_cgroup("cpuset.mems", nodes == 4 ? "0,3" : "1");
    tp_device *device = new_device((tp_device_options){0});
    cr_assert_eq(describe(device).numa_nodes, nodes / 2);
    const tp_buffer_info buffer = buffer_with_tiles(device);
    cr_assert(buffer.is_placed);
    cr_assert_eq(pages_on(&buffer, 0, buffer.bytes / 2, nodes == 4 ? 0 : 1),
                 buffer.bytes / 2 / PAGE);
    cr_assert_eq(pages_on(&buffer, buffer.bytes / 2, buffer.bytes, nodes - 1),
                 buffer.bytes / 2 / PAGE);
    watch *self = new_watch(TILES);
    self->memory = buffer.data;
    self->stride = buffer.bytes / TILES;
    self->meeting = nodes * CPUS_PER_NODE;
    run_on_node(0);
    run_watched(device, self);
    expect_first_tiles_at_home(self);
}

/* One processor each of the first two nodes. Farther memory goes to the nearer of them. */
Test(confined, an_affinity_mask_bounds_the_workers) {
    run_on_cpus(1, 2);
    tp_device *device = new_device((tp_device_options){0});
    cr_assert(describe(device).threads == 2 && describe(device).numa_nodes == nodes);
    watch *self = new_watch(TILES);
    put_pages(self->memory, TILES / 2, nodes - 1);
    put_pages(self->memory + TILES / 2 * PAGE, TILES / 2, 0);
    self->meeting = 2;
    run_on_cpus(1, 1);
    run_watched(device, self);
    expect_first_tiles_at_home(self);
    const tile_record *worker = &self->seen[0];
    cr_assert(worker->home == 1 && self->seen[TILES - 1].home == 0);
    cr_assert(CPU_COUNT(&worker->cpus) == 1 && CPU_ISSET(2, &worker->cpus));
}

Test(confined, without_mbind_buffers_work_and_scratch_is_still_local) {
    watch *self = new_watch(TILES);
    refuse_call(SYS_mbind);
    tp_device *device = new_device((tp_device_options){0});
    run_on_node(0);
    const tp_buffer_info buffer = buffer_on(device, 1);
    cr_assert(!buffer.is_placed && pages_on(&buffer, 0, buffer.bytes, 0) == 8);
    cr_assert(!buffer_with_tiles(device).is_placed);
    self->scratch_bytes = 2 * PAGE;
    self->meeting = nodes * CPUS_PER_NODE;
    run_watched(device, self);
    for (int tile = 0; tile < TILES; tile++)
        cr_assert_eq(self->seen[tile].scratch_node, self->seen[tile].node);
}

Test(confined, without_move_pages_tiles_are_split_evenly) {
    watch *self = new_watch(TILES);
    put_pages(self->memory, TILES, 1);
    refuse_call(SYS_move_pages);
    run_watched(new_device((tp_device_options){0}), self);
    for (int tile = 0; tile < TILES; tile++)
        cr_assert_eq(self->seen[tile].home, tile * nodes / TILES);
    cr_assert_eq(tp_numa_node_of(self->memory), TP_NO_NUMA_NODE);
}

/* Of the calls that the library makes, these are the ones that Docker's default profile refuses. */
static void confine_as_docker(bool has_sys_nice) {
    refuse_call(SYS_move_pages);
    refuse_call(SYS_unshare);
    if (has_sys_nice) return;
    refuse_call(SYS_get_mempolicy);
    refuse_call(SYS_mbind);
}

Test(confined, in_docker_workers_are_bound_and_nothing_is_placed_or_found) {
    watch *self = new_watch(TILES);
    put_pages(self->memory, TILES, 1);
    confine_as_docker(false);
    tp_device *device = new_device((tp_device_options){0});
    cr_assert_eq(describe(device).numa_nodes, nodes);
    cr_assert(!buffer_on(device, 1).is_placed && !buffer_with_tiles(device).is_placed);
    cr_assert_eq(tp_numa_node_of(self->memory), TP_NO_NUMA_NODE);
    self->meeting = nodes * CPUS_PER_NODE;
    run_on_node(0);
    run_watched(device, self);
    expect_first_tiles_at_home(self);
    for (int tile = 0; tile < TILES; tile++)
        cr_assert_eq(self->seen[tile].home, tile * nodes / TILES);
    for (const tile_record *seen = self->seen; seen != self->seen + TILES; seen++) {
        if (seen->turn < self->meeting) cr_assert_eq(CPU_COUNT(&seen->cpus), CPUS_PER_NODE);
    }
}

Test(confined, in_docker_a_cpuset_counts) {
    enter_cgroup(2, "cpuset");
    set_cgroup("cpuset.mems", "1");
    set_cgroup("cpuset.cpus", "2-3");
    confine_as_docker(false);
    const tp_device_info info = describe(new_device((tp_device_options){0}));
    cr_assert(info.numa_nodes == 1 && info.threads == CPUS_PER_NODE);
}

Test(confined, in_docker_with_sys_nice_a_buffer_that_follows_the_tiles_lies_at_their_homes) {
    confine_as_docker(true);
    tp_device *device = new_device((tp_device_options){0});
    const tp_buffer_info buffer = buffer_with_tiles(device);
    cr_assert(buffer.is_placed);
    cr_assert_eq(tp_numa_node_of(buffer.data), TP_NO_NUMA_NODE);
    watch *self = new_watch(TILES);
    self->memory = buffer.data;
    self->stride = buffer.bytes / TILES;
    run_watched(device, self);
    expect_homes_at_pages(self);
}

Test(confined, without_affinity_workers_run_unbound_and_say_so) {
    refuse_call(SYS_sched_setaffinity);
    tp_device *device = new_device((tp_device_options){.pin_workers = true});
    watch *self = new_watch(TILES);
    put_pages(self->memory, TILES, 1);
    self->meeting = nodes * CPUS_PER_NODE;
    run_watched(device, self);
    expect_homes_at_pages(self);
    for (int id = 1; id <= self->meeting; id++) {
        tp_worker_info worker;
        OK(tp_device_query_worker(device, id, &worker));
        cr_assert(worker.is_running && !worker.is_bound);
    }
}

/* A controller serves one version at a time and is slow to change, so each machine tries one. */
Test(confined, the_tightest_quota_sets_the_default_threads) {
    const bool v2 = nodes == 4;
    enter_cgroup(v2 ? 2 : 1, "cpu");
    cr_assert_eq(default_threads(), nodes * CPUS_PER_NODE);
    set_cgroup(v2 ? "cpu.max" : "cpu.cfs_quota_us", "250000");
    cr_assert_eq(default_threads(), 3);
    set_cgroup(v2 ? "inner/cpu.max" : "inner/cpu.cfs_quota_us", "200000");
    cr_assert_eq(default_threads(), 2);
}

static void expect_quiet_probe(const char *setting, const char *tolerated) {
    char output[512] = "";
    FILE *probe =
        popen("/bin/timeout 20 /bin/probe 2>&1", "re"); // NOLINT(cert-env33-c): a fixed command
    cr_assert_not_null(probe);
    output[fread(output, 1, sizeof output - 1, probe)] = '\0';
    const char *rest = strstr(output, tolerated) == output ? output + strlen(tolerated) : output;
    const int status = pclose(probe);
    cr_expect(status == 0 && !*rest, "%s: status %d, and \"%s\"", setting, status, output);
}

Test(confined, a_program_runs_and_the_library_prints_nothing) {
    const int calls[] = {SYS_mbind, SYS_move_pages, SYS_get_mempolicy, SYS_set_mempolicy,
                         SYS_sched_setaffinity};
    expect_quiet_probe("unconfined", "");
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) refuse_call(calls[i]);
    expect_quiet_probe("without the NUMA calls", "");
    cr_assert(unshare(CLONE_NEWNS) == 0 && umount2("/proc", MNT_DETACH) == 0);
    expect_quiet_probe("without /proc", "");
    cr_assert_eq(umount2("/sys", MNT_DETACH), 0);
    expect_quiet_probe("without /sys", "");
    refuse_call(SYS_sched_getaffinity);
    /* libnuma's constructor says this before any of the library's code runs. */
    expect_quiet_probe("without a mask",
                       "libnuma: Warning: Unable to determine max cpu "
                       "(sched_getaffinity: Operation not permitted); guessing...\n");
}
