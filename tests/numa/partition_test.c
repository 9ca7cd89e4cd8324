/* Partitioning tiles among teams, on machines that are only described. */
#include "src/sched/partition.h"

#include <stdlib.h>

#include "tests/numa/described.h"

TestSuite(partition, .fini = forget_machine, .timeout = 50);

static bool subteams_make_the_team(const tpi_topology *topology,
                                   const tpi_partition_request *request,
                                   const tpi_partition *partition) {
    int threads = 0;
    for (int d = 0; d < topology->domain_count; d++) {
        const tpi_domain *domain = &topology->domains[d];
        const tpi_subteam subteam = partition->subteams[d];
        if (subteam.first < domain->first ||
            subteam.first + tpi_subteam_ranges(subteam) > domain->first + domain->size)
            return false;
        threads += subteam.size;
    }
    const tpi_subteam own = partition->subteams[request->domain];
    return threads == request->team_size && own.size > 0 &&
           tpi_subteam_has_range(own, partition->driver) &&
           (request->worker < 0 || partition->driver == request->worker);
}

static bool shares_are_even(const tpi_topology *topology, const tpi_partition_request *request,
                            const tpi_partition *partition) {
    for (int d = 0; d < topology->domain_count; d++) {
        const int64_t tiles = partition->ends[d] - (d ? partition->ends[d - 1] : 0);
        if (llabs(tiles * request->team_size - request->tiles * partition->subteams[d].size) >=
            request->team_size)
            return false;
    }
    return partition->ends[topology->domain_count - 1] == request->tiles;
}

static void check_every_team(const tpi_topology *topology) {
    for (int size = 1; size <= topology->threads; size++) {
        for (int thread = 0; thread < topology->threads; thread += 1 + topology->threads / 40) {
            const tpi_partition_request request = {.tiles = thread % 3 ? size + thread : INT32_MAX,
                                                   .team_size = size,
                                                   .domain = topology->thread_domains[thread],
                                                   .worker = (thread + size) % 2 ? thread : -1,
                                                   .rotation = thread};
            tpi_partition partition;
            tpi_partition_tiles(topology, &request, &partition);
            if (!subteams_make_the_team(topology, &request, &partition) ||
                !shares_are_even(topology, &request, &partition))
                cr_assert_fail("a team of %d, driven from %d", size, thread);
        }
    }
}

Test(partition, every_team_has_its_size_its_driver_and_even_shares) {
    check_every_team(even_machine(8, 32, 0));
    check_every_team(even_machine(8, 32, 13));
    check_every_team(even_machine(1, 12, 0));
    check_every_team(machine_of((node_spec[]){{.cores = 1},
                                              {.number = 2, .cores = 7, .place = 1},
                                              {.number = 3, .place = 2},
                                              {.number = 5, .cores = 20, .place = 3}},
                                4));
}

Test(partition, a_small_team_goes_where_the_tiles_are) {
    const tpi_placement placement = {.tiles = 400, .ends = {0, 0, 300, 300, 300, 400, 400, 400}};
    const tpi_partition_request request = {
        .tiles = 400, .placement = &placement, .team_size = 9, .domain = 7, .worker = -1};
    const int sizes[] = {0, 0, 6, 0, 0, 2, 0, 1};
    tpi_partition partition;
    tpi_partition_tiles(even_machine(8, 32, 0), &request, &partition);
    for (int d = 0; d < 8; d++)
        cr_assert(partition.subteams[d].size == sizes[d] && partition.ends[d] == placement.ends[d]);
}

Test(partition, a_small_team_without_homes_stays_on_the_callers_node) {
    tpi_partition partition;
    tpi_partition_tiles(
        even_machine(8, 32, 0),
        &(tpi_partition_request){.tiles = 99, .team_size = 32, .domain = 5, .worker = -1},
        &partition);
    cr_assert_eq(partition.subteams[5].size, 32);
}
