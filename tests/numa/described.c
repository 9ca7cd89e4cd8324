#include "tests/numa/described.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The successor of hwloc_distances_add needs hwloc 2.5. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum { MAX_NODES = 8 };

static tpi_topology current;

void forget_machine(void) {
    tpi_topology_free(&current);
    current = (tpi_topology){0};
}

static const tpi_topology *load(const char *variable, const char *value, int threads) {
    forget_machine();
    cr_assert_eq(setenv(variable, value, 1), 0);
    cr_assert_eq(tpi_topology_load(&current, threads), TP_OK, "%s", tp_last_error());
    cr_assert_eq(unsetenv(variable), 0);
    return &current;
}

const tpi_topology *even_machine(int nodes, int cores_per_node, int threads) {
    char text[64];
    (void)snprintf(text, sizeof text, "pack:%d [numa] core:%d pu:1", nodes, cores_per_node);
    return load("HWLOC_SYNTHETIC", text, threads);
}

/* A machine whose nodes are all as large as the largest, of which the spare cores then go. */
static hwloc_topology_t build(const node_spec *nodes, int count) {
    char text[160];
    int most = 0, at = snprintf(text, sizeof text, "pack:%d [numa(indexes=", count);
    hwloc_bitmap_t kept = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++) {
        at += snprintf(text + at, sizeof text - (size_t)at, "%s%d", i ? "," : "", nodes[i].number);
        if (nodes[i].cores > most) most = nodes[i].cores;
    }
    (void)snprintf(text + at, sizeof text - (size_t)at, ")] core:%d pu:1", most);
    for (int i = 0; i < count; i++) {
        for (int core = 0; core < nodes[i].cores; core++)
            hwloc_bitmap_set(kept, (unsigned)(i * most + core));
    }
    hwloc_topology_t machine = NULL;
    cr_assert(hwloc_topology_init(&machine) == 0 &&
              hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) == 0 &&
              hwloc_topology_set_synthetic(machine, text) == 0 &&
              hwloc_topology_load(machine) == 0 && hwloc_topology_restrict(machine, kept, 0) == 0);
    hwloc_bitmap_free(kept);
    return machine;
}

static void describe_memory(hwloc_topology_t machine, const node_spec *nodes, int count) {
    hwloc_obj_t objects[MAX_NODES];
    hwloc_uint64_t distances[MAX_NODES * MAX_NODES];
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++) {
        objects[i] = hwloc_get_numanode_obj_by_os_index(machine, (unsigned)nodes[i].number);
        objects[i]->attr->numanode.local_memory = nodes[i].is_empty ? 0 : 1 << 30;
        if (!nodes[i].is_barred) hwloc_bitmap_set(allowed, (unsigned)nodes[i].number);
        for (int j = 0; j < count; j++)
            distances[i * count + j] = 10 + (hwloc_uint64_t)abs(nodes[i].place - nodes[j].place);
    }
    const unsigned long kind = HWLOC_DISTANCES_KIND_FROM_OS | HWLOC_DISTANCES_KIND_MEANS_LATENCY;
    cr_assert(hwloc_distances_add(machine, (unsigned)count, objects, distances, kind, 0) == 0 &&
              hwloc_topology_allow(machine, NULL, allowed, HWLOC_ALLOW_FLAG_CUSTOM) == 0);
    hwloc_bitmap_free(allowed);
}

const tpi_topology *machine_of(const node_spec *nodes, int count) {
    char path[4096];
    const char *folder = getenv("TEST_TMPDIR");
    (void)snprintf(path, sizeof path, "%s/machine%d.xml", folder ? folder : "/tmp", getpid());
    hwloc_topology_t machine = build(nodes, count);
    describe_memory(machine, nodes, count);
    cr_assert_eq(hwloc_topology_export_xml(machine, path, 0), 0);
    hwloc_topology_destroy(machine);
    const tpi_topology *topology = load("HWLOC_XMLFILE", path, 0);
    (void)remove(path);
    return topology;
}
