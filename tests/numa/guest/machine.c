#include "tests/numa/guest/machine.h"

#include <numa.h>
#include <numaif.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int nodes;

void require_guest(void) {
    const char *wanted = getenv("TILEPOOL_TEST_NODES");
    cr_assert_not_null(wanted, "this suite runs under tools/numa-guest alone");
    nodes = numa_max_node() + 1;
    cr_assert(nodes > 1 && nodes == strtol(wanted, NULL, 10), "%d nodes, not %s", nodes, wanted);
}

int current_node(void) {
    unsigned cpu = 0, node = 0;
    return getcpu(&cpu, &node) == 0 ? (int)node : -1;
}

/* By another call than the library's, which some tests count and others refuse. */
int page_node(const void *address) {
    unsigned char is_present = 0;
    int node = -1;
    char *page = (char *)address - (uintptr_t)address % PAGE;
    if (mincore(page, PAGE, &is_present) != 0 || !is_present) return -1;
    return get_mempolicy(&node, NULL, 0, page, MPOL_F_NODE | MPOL_F_ADDR) == 0 ? node : -1;
}

void run_on_cpus(int first, int count) {
    cpu_set_t set = {0};
    for (int cpu = first; cpu < first + count; cpu++) CPU_SET((size_t)cpu, &set);
    cr_assert_eq(sched_setaffinity(0, sizeof set, &set), 0);
}

void run_on_node(int node) {
    run_on_cpus(node * CPUS_PER_NODE, CPUS_PER_NODE);
    cr_assert_eq(current_node(), node);
}

char *map_pages(size_t count) {
    char *pages =
        mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(pages != MAP_FAILED && madvise(pages, count * PAGE, MADV_NOHUGEPAGE) == 0);
    return pages;
}

void put_pages(char *first, size_t count, int node) {
    const unsigned long mask = 1UL << node;
    bool moved = mbind(first, count * PAGE, MPOL_BIND, &mask, 64, MPOL_MF_MOVE) == 0;
    for (char *page = first; page != first + count * PAGE; page += PAGE) {
        *page = 1;
        moved &= page_node(page) == node;
    }
    if (!moved) cr_assert_fail("cannot put pages on node %d", node);
}

tp_device *new_device(tp_device_options options) {
    tp_device *device = NULL;
    options.spin_us = TP_NO_SPIN; /* the guest has more processors than its host */
    OK(tp_device_create(&options, &device));
    return device;
}

tp_buffer_info filled_buffer(tp_device *device, tp_buffer_options options) {
    tp_buffer *buffer = NULL;
    tp_buffer_info info;
    OK(tp_buffer_create(device, &options, &buffer));
    OK(tp_buffer_query(buffer, &info));
    for (size_t at = 0; at < info.bytes; at += PAGE) ((char *)info.data)[at] = 1;
    return info;
}

size_t pages_on(const tp_buffer_info *buffer, size_t begin, size_t end, int node) {
    size_t count = 0;
    for (size_t at = begin; at < end; at += PAGE)
        count += page_node((char *)buffer->data + at) == node;
    return count;
}

pool_plan compile_pools(tp_device *device, const tp_tensor *input, int parts, size_t tile_bytes) {
    pool_plan made = {0};
    tp_graph *graph = NULL;
    tp_value pools[2] = {0};
    OK(tp_graph_create(&graph));
    for (int i = 0; i < parts; i++) {
        made.inputs[i] = tp_input(graph, input);
        pools[i] =
            tp_pool(graph, made.inputs[i], &(tp_pooling){.kernel = {2, 2}, .stride = {2, 2}});
    }
    made.output =
        tp_output(graph, parts > 1 ? tp_concat(graph, pools, (size_t)parts, 1) : pools[0], NULL);
    OK(tp_compile(device, graph, &(tp_compile_options){.tile_bytes = tile_bytes}, &made.plan));
    tp_graph_destroy(graph);
    return made;
}
