#include "src/sched/topology.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/sched/cgroup.h"
#include "tests/sched/harness.h"

TestSuite(topology, .timeout = 50);

/* 256 processors: 2 to an L2, 8 to an L3, 32 to a node. */
static void use_large_machine(void) {
    const char *machine = "pack:8 [numa] l3:4(size=16777216) l2:4(size=1048576) "
                          "l1d:1(size=32768) core:1 pu:2";
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", machine, 1), 0);
}

Test(topology, describes_and_runs_on_a_synthetic_machine, .init = use_large_machine) {
    tpi_scheduler *scheduler = new_scheduler(0);
    tp_device_info info = {0};
    tpi_topology_describe(tpi_scheduler_topology(scheduler), &info);
    cr_assert(info.threads == 256 && info.numa_nodes == 8);
    cr_assert(info.l1_bytes == 32768 && info.l2_bytes == 1048576 && info.l3_bytes == 16777216);
    tally counts = {0};
    cr_assert_eq(run_grid(scheduler, grid_of(count_tile, 1000), &counts), TP_OK);
    cr_assert(each_ran(&counts, 1000, 1));
    tpi_scheduler_release(scheduler);
}

static bool victims_are_nearest_first(const uint16_t *victims, int thief) {
    bool listed[256] = {false};
    listed[thief] = true;
    for (int rank = 1; rank < 256; rank++) {
        int span = rank < 2 ? 2 : rank < 8 ? 8 : rank < 32 ? 32 : 256;
        int victim = victims[rank - 1];
        if (victim / span != thief / span || listed[victim]) return false;
        listed[victim] = true;
    }
    return true;
}

Test(topology, victims_are_ordered_by_cache_then_node, .init = use_large_machine) {
    tpi_topology topology = {0};
    cr_assert_eq(tpi_topology_load(&topology, 0), TP_OK);
    for (int thief = 0; thief < 256; thief++) {
        cr_assert(victims_are_nearest_first(tpi_topology_victims(&topology, thief), thief));
    }
    tpi_topology_free(&topology);
}

Test(topology, threads_spread_evenly_over_nodes, .init = use_large_machine) {
    for (int threads = 8; threads <= 512; threads *= 4) {
        tpi_topology topology = {0};
        cr_assert_eq(tpi_topology_load(&topology, threads), TP_OK);
        for (int thread = 0; thread < threads; thread++) {
            hwloc_const_cpuset_t cpus = tpi_topology_node_cpus(&topology, thread);
            cr_assert(hwloc_bitmap_weight(cpus) == 32 &&
                      hwloc_bitmap_first(cpus) == thread / (threads / 8) * 32);
        }
        tpi_topology_free(&topology);
    }
}

Test(topology, unknown_caches_are_zero) {
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "pu:3", 1), 0);
    tpi_scheduler *scheduler = new_scheduler(0);
    tp_device_info info = {.l1_bytes = 1, .l2_bytes = 1, .l3_bytes = 1};
    tpi_topology_describe(tpi_scheduler_topology(scheduler), &info);
    cr_assert(info.threads == 3 && info.numa_nodes == 1);
    cr_assert_eq(info.l1_bytes + info.l2_bytes + info.l3_bytes, 0);
    tpi_scheduler_release(scheduler);
}

enum { KIB = 1 << 10, MIB = 1 << 20 };

static void expect_cache(int threads, int level, size_t total_bytes, size_t bytes_per_thread) {
    tpi_topology topology = {0};
    cr_assert_eq(tpi_topology_load(&topology, threads), TP_OK, "%s", tp_last_error());
    const tpi_cache_level found = tpi_topology_cache(&topology, level);
    tpi_topology_free(&topology);
    cr_expect(found.total_bytes == total_bytes && found.bytes_per_thread == bytes_per_thread,
              "L%d of %d threads: %zu in all, %zu each", level, threads, found.total_bytes,
              found.bytes_per_thread);
}

Test(topology, private_caches_add_up_and_a_shared_one_counts_once) {
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "l3:1(size=33554432) l2:8(size=1048576) pu:1", 1), 0);
    for (size_t threads = 1; threads <= 8; threads++) {
        expect_cache((int)threads, 2, threads * MIB, MIB);
        expect_cache((int)threads, 3, (size_t)32 * MIB, (size_t)32 * MIB / threads);
    }
    expect_cache(24, 2, (size_t)8 * MIB, MIB);
    expect_cache(8, 1, 0, 0);
}

Test(topology, only_the_caches_that_threads_use_count, .init = use_large_machine) {
    expect_cache(1, 3, (size_t)16 * MIB, (size_t)16 * MIB);
    expect_cache(4, 3, (size_t)64 * MIB, (size_t)16 * MIB);
    expect_cache(256, 3, (size_t)512 * MIB, (size_t)2 * MIB);
}

Test(topology, siblings_share_an_l2_only_if_both_have_a_thread, .init = use_large_machine) {
    expect_cache(128, 2, (size_t)128 * MIB, MIB);
    expect_cache(256, 2, (size_t)128 * MIB, MIB / 2);
}

/* Two large cores with 1.25 MiB each, and a cluster of four small ones that share 2 MiB. */
static void describe_hybrid_machine(const char *path) {
    hwloc_topology_t machine = NULL;
    hwloc_bitmap_t kept = hwloc_bitmap_alloc();
    cr_assert(hwloc_bitmap_list_sscanf(kept, "0,4,8-11") == 0 &&
              hwloc_topology_init(&machine) == 0 &&
              hwloc_topology_set_synthetic(
                  machine, "l3:1(size=12582912) l2:3(size=1310720) core:4 pu:1") == 0 &&
              hwloc_topology_load(machine) == 0 && hwloc_topology_restrict(machine, kept, 0) == 0);
    hwloc_get_obj_by_type(machine, HWLOC_OBJ_L2CACHE, 2)->attr->cache.size = (size_t)2 * MIB;
    cr_assert_eq(hwloc_topology_export_xml(machine, path, 0), 0);
    hwloc_topology_destroy(machine);
    hwloc_bitmap_free(kept);
}

Test(topology, on_hybrid_cores_the_smallest_share_decides) {
    char path[PATH_MAX];
    const char *folder = getenv("TEST_TMPDIR");
    (void)snprintf(path, sizeof path, "%s/hybrid%d.xml", folder ? folder : "/tmp", getpid());
    describe_hybrid_machine(path);
    cr_assert_eq(setenv("HWLOC_XMLFILE", path, 1), 0);
    expect_cache(6, 2, (size_t)(2 * 1280 + 2048) * KIB, (size_t)512 * KIB);
    expect_cache(1, 2, (size_t)1280 * KIB, (size_t)1280 * KIB);
    (void)remove(path);
}

Test(topology, hwloc_keeps_its_complaints_to_itself, .init = cr_redirect_stderr) {
    cr_assert_eq(setenv("HWLOC_COMPONENTS", "no_such_component", 1), 0);
    tpi_scheduler_release(new_scheduler(0));
    cr_assert_stderr_eq_str("");
}

Test(topology, the_host_keeps_its_standard_error, .init = cr_redirect_stderr) {
    (void)fputs("before, ", stderr);
    tpi_scheduler_release(new_scheduler(0));
    (void)fputs("after", stderr);
    cr_assert_stderr_eq_str("before, after");
}

Test(topology, a_complaint_loses_none_of_the_host_s_buffered_text, .init = cr_redirect_stderr) {
    static char buffer[BUFSIZ], printed[BUFSIZ];
    cr_assert_eq(setenv("HWLOC_COMPONENTS", "no_such_component", 1), 0);
    cr_assert_eq(setvbuf(stderr, buffer, _IOLBF, sizeof buffer), 0);
    (void)fputs("half a line", stderr);
    tpi_scheduler_release(new_scheduler(0));
    cr_assert(fputs("\n", stderr) >= 0 && fgets(printed, BUFSIZ, cr_get_redirected_stderr()));
    cr_assert_not_null(strstr(printed, "half a line"));
}

/* With that variable, hwloc keeps a directory open. Its number may be one of the host's by now. */
Test(topology, a_device_closes_none_of_the_host_s_files) {
    cr_assert_eq(setenv("HWLOC_FSROOT", "/.", 1), 0);
    tpi_scheduler *scheduler = new_scheduler(0);
    int files[8];
    for (int i = 0; i < 8; i++) files[i] = dup(STDERR_FILENO);
    tpi_scheduler_release(scheduler);
    for (int i = 0; i < 8; i++) cr_expect_eq(close(files[i]), 0);
}

Test(topology, a_bad_thread_count_is_refused) {
    const int counts[] = {-1, INT_MIN, TPI_MAX_THREADS + 1, INT_MAX};
    for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
        tpi_scheduler *scheduler = NULL;
        tp_device_options options = {.threads = counts[i]};
        cr_assert_eq(tpi_scheduler_create(&options, &scheduler), TP_INVALID_ARGUMENT);
        cr_assert(!scheduler && strstr(tp_last_error(), "threads"));
    }
}

static char root[PATH_MAX];

static void make_root(void) {
    const char *folder = getenv("TEST_TMPDIR");
    (void)snprintf(root, sizeof root, "%s/cgroupXXXXXX", folder ? folder : "/tmp");
    cr_assert_not_null(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_root(void) { (void)nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static void put(const char *name, const char *text) {
    char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

TestSuite(cgroup, .init = make_root, .fini = remove_root);

Test(cgroup, v2_takes_the_tightest_ancestor_rounded_up) {
    cr_assert_eq(tpi_cgroup_cores(root), INT_MAX);
    put("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "30 22 0:26 / /groups rw shared:4 - cgroup2 cgroup2 rw\n");
    put("proc/self/cgroup", "0::/pod/app\n");
    put("groups/pod/app/cpu.max", "max 100000\n");
    cr_assert_eq(tpi_cgroup_cores(root), INT_MAX);
    put("groups/pod/app/cpu.max", "400000 100000\n");
    cr_assert_eq(tpi_cgroup_cores(root), 4);
    put("groups/pod/cpu.max", "125000 50000\n");
    cr_assert_eq(tpi_cgroup_cores(root), 3);
    put("groups/cpu.max", "1000 100000\n");
    cr_assert_eq(tpi_cgroup_cores(root), 1);
    put("groups/cpu.max", "1000 0\n");
    cr_assert_eq(tpi_cgroup_cores(root), 3);
}

Test(cgroup, v1_is_found_under_a_container_mount) {
    put("proc/self/mountinfo", "31 22 0:27 /box /sets rw - cgroup cgroup rw,cpuset\n"
                               "32 22 0:28 /box /time rw - cgroup cgroup rw,cpu,cpuacct\n");
    put("proc/self/cgroup", "5:cpuset:/box/other\n4:cpu,cpuacct:/box/app\n0::/\n");
    put("time/app/cpu.cfs_period_us", "100000\n");
    put("time/app/cpu.cfs_quota_us", "-1\n");
    cr_assert_eq(tpi_cgroup_cores(root), INT_MAX);
    put("time/app/cpu.cfs_quota_us", "200000\n");
    cr_assert_eq(tpi_cgroup_cores(root), 2);
}

Test(cgroup, escaped_names_are_read) {
    put("proc/self/mountinfo", "32 22 0:28 /a\\134x2db /my\\040time rw - cgroup2 cgroup2 rw\n");
    put("proc/self/cgroup", "0::/a\\x2db/app\n");
    put("my time/app/cpu.max", "200000 100000\n");
    cr_assert_eq(tpi_cgroup_cores(root), 2);
}

Test(cgroup, a_mount_with_no_source_is_read) {
    put("proc/self/mountinfo", "32 22 0:28 / /time rw - cgroup  rw,cpu\n");
    put("proc/self/cgroup", "3:cpu:/\n");
    put("time/cpu.cfs_quota_us", "200000\n");
    put("time/cpu.cfs_period_us", "100000\n");
    cr_assert_eq(tpi_cgroup_cores(root), 2);
}

Test(cgroup, a_mount_that_does_not_hold_the_group_has_no_say) {
    put("proc/self/mountinfo", "32 22 0:28 /box /time rw - cgroup2 cgroup2 rw\n");
    put("proc/self/cgroup", "0::/boxer/app\n");
    put("timeer/cpu.max", "100000 100000\n");
    cr_assert_eq(tpi_cgroup_cores(root), INT_MAX);
    put("proc/self/mountinfo", "32 22 0:28 / /time rw - cgroup2 cgroup2 rw\n");
    put("proc/self/cgroup", "0::/../other\n");
    put("time/cpu.max", "100000 100000\n");
    cr_assert_eq(tpi_cgroup_cores(root), INT_MAX);
}
