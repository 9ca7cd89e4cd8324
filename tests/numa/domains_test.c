/* Domains, distances and the order of victims, on machines that are only described. */
#include <stdlib.h>

#include "tests/numa/described.h"

TestSuite(domains, .fini = forget_machine, .timeout = 50);

Test(domains, hold_every_thread_once_on_its_own_node) {
    const int counts[] = {1, 2, 3, 7, 8, 9, 100, 256, 300};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
        const tpi_topology *topology = even_machine(8, 32, counts[i]);
        cr_assert_eq(topology->domain_count, counts[i] < 8 ? counts[i] : 8);
        int thread = 0;
        for (int d = 0; d < topology->domain_count; d++) {
            const tpi_domain *domain = &topology->domains[d];
            cr_assert(domain->first == thread && domain->memory == domain->node);
            cr_assert_leq(abs(domain->size - counts[i] / 8), 1);
            for (; thread < domain->first + domain->size; thread++)
                cr_assert(topology->thread_domains[thread] == d &&
                          (int)topology->places[thread]->os_index / 32 == domain->node);
        }
        cr_assert_eq(thread, counts[i]);
    }
}

Test(domains, victims_come_in_the_order_of_distance_whatever_the_numbers) {
    const node_spec nodes[] = {
        {.number = 0, .cores = 32, .place = 70},   {.number = 2, .cores = 32, .place = 0},
        {.number = 3, .cores = 32, .place = 45},   {.number = 8, .cores = 32, .place = 10},
        {.number = 17, .cores = 32, .place = 99},  {.number = 64, .cores = 32, .place = 30},
        {.number = 250, .cores = 32, .place = 62}, {.number = 255, .cores = 32, .place = 21}};
    const tpi_topology *topology = machine_of(nodes, 8);
    cr_assert(topology->threads == 256 && topology->domain_count == 8);
    for (int thief = 0; thief < 256; thief++) {
        bool is_listed[256] = {false}, is_ordered = true;
        is_listed[thief] = true;
        for (int rank = 0, before = 0; rank < 255; rank++) {
            const int victim = tpi_topology_victims(topology, thief)[rank];
            const int distance = abs(nodes[thief / 32].place - nodes[victim / 32].place);
            is_ordered &= distance >= before && !is_listed[victim];
            is_listed[victim] = true;
            before = distance;
        }
        cr_assert(is_ordered && tpi_domain_of(topology, thief)->node == nodes[thief / 32].number);
    }
}

Test(domains, memory_without_cores_belongs_to_the_nearest) {
    const node_spec nodes[] = {{.number = 0, .cores = 4, .place = 0},
                               {.number = 1, .cores = 0, .place = 90},
                               {.number = 4, .cores = 2, .place = 100},
                               {.number = 5, .cores = 0, .place = 50},
                               {.number = 9, .cores = 0, .place = 5}};
    const tpi_topology *topology = machine_of(nodes, 5);
    cr_assert(topology->domain_count == 2 && topology->node_count == 5 && topology->threads == 6);
    for (int split = 0; split < 2; split++) {
        cr_assert_eq(tpi_domain_for_page(topology, 1, split), 1);
        cr_assert_eq(tpi_domain_for_page(topology, 9, split), 0);
        /* Midway, in a gap of the numbers, past them all, and nowhere. */
        const int undecided[] = {5, 3, 10, TP_NO_NUMA_NODE};
        for (int i = 0; i < 4; i++)
            cr_assert_eq(tpi_domain_for_page(topology, undecided[i], split), split);
    }
}

Test(domains, cores_without_memory_keep_their_node_and_adopt_the_nearest) {
    const node_spec nodes[] = {{.number = 0, .cores = 2, .place = 0},
                               {.number = 1, .cores = 2, .place = 90, .is_empty = true},
                               {.number = 2, .cores = 2, .place = 10, .is_barred = true},
                               {.number = 3, .cores = 2, .place = 100}};
    const int adopted[] = {0, 3, 0, 3};
    const tpi_topology *topology = machine_of(nodes, 4);
    cr_assert(topology->domain_count == 4 && topology->node_count == 2);
    for (int d = 0; d < 4; d++) {
        cr_assert(topology->domains[d].node == d && topology->domains[d].memory == adopted[d]);
        cr_assert_eq(hwloc_bitmap_weight(tpi_topology_node_cpus(topology, 2 * d)), 2);
        cr_assert_eq(tpi_domain_for_page(topology, adopted[d], d), d);
        cr_assert_eq(tpi_domain_for_page(topology, 3 - adopted[d], d), 3 - adopted[d]);
    }
}

Test(domains, nodes_past_the_limit_share_the_last) {
    const tpi_topology *topology = even_machine(TPI_MAX_DOMAINS + 6, 1, 0);
    cr_assert_eq(topology->domain_count, TPI_MAX_DOMAINS);
    cr_assert_eq(topology->domains[TPI_MAX_DOMAINS - 1].size, 7);
}
