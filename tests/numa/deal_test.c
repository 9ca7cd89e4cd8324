/* Dealing tiles to teams, on machines that are only described. */
#include "src/sched/deal.h"

#include <stdlib.h>

#include "tests/numa/described.h"

TestSuite(deal, .fini = forget_machine, .timeout = 50);

static bool crews_make_the_team(const tpi_topology *topology, const tpi_deal_request *request,
                                const tpi_deal *deal) {
    int threads = 0;
    for (int g = 0; g < topology->group_count; g++) {
        const tpi_group *group = &topology->groups[g];
        const tpi_crew crew = deal->crews[g];
        if (crew.first < group->first ||
            crew.first + tpi_crew_lanes(crew) > group->first + group->size)
            return false;
        threads += crew.size;
    }
    const tpi_crew own = deal->crews[request->group];
    return threads == request->size && own.size > 0 && tpi_crew_has_lane(own, deal->driver) &&
           (request->worker < 0 || deal->driver == request->worker);
}

static bool shares_are_even(const tpi_topology *topology, const tpi_deal_request *request,
                            const tpi_deal *deal) {
    for (int g = 0; g < topology->group_count; g++) {
        const int64_t tiles = deal->ends[g] - (g ? deal->ends[g - 1] : 0);
        if (llabs(tiles * request->size - request->tiles * deal->crews[g].size) >= request->size)
            return false;
    }
    return deal->ends[topology->group_count - 1] == request->tiles;
}

static void check_every_team(const tpi_topology *topology) {
    for (int size = 1; size <= topology->threads; size++) {
        for (int thread = 0; thread < topology->threads; thread += 1 + topology->threads / 40) {
            const tpi_deal_request request = {.tiles = thread % 3 ? size + thread : INT32_MAX,
                                              .size = size,
                                              .group = topology->group_numbers[thread],
                                              .worker = (thread + size) % 2 ? thread : -1,
                                              .turn = thread};
            tpi_deal deal;
            tpi_deal_tiles(topology, &request, &deal);
            if (!crews_make_the_team(topology, &request, &deal) ||
                !shares_are_even(topology, &request, &deal))
                cr_assert_fail("a team of %d, driven from %d", size, thread);
        }
    }
}

Test(deal, every_team_has_its_size_its_driver_and_even_shares) {
    check_every_team(even_machine(8, 32, 0));
    check_every_team(even_machine(8, 32, 13));
    check_every_team(even_machine(1, 12, 0));
    check_every_team(machine_of((node_spec[]){{.cores = 1},
                                              {.number = 2, .cores = 7, .place = 1},
                                              {.number = 3, .place = 2},
                                              {.number = 5, .cores = 20, .place = 3}},
                                4));
}

Test(deal, a_small_team_goes_where_the_tiles_are) {
    const tpi_placement placement = {.tiles = 400, .ends = {0, 0, 300, 300, 300, 400, 400, 400}};
    const tpi_deal_request request = {
        .tiles = 400, .placement = &placement, .size = 9, .group = 7, .worker = -1};
    const int sizes[] = {0, 0, 6, 0, 0, 2, 0, 1};
    tpi_deal deal;
    tpi_deal_tiles(even_machine(8, 32, 0), &request, &deal);
    for (int g = 0; g < 8; g++)
        cr_assert(deal.crews[g].size == sizes[g] && deal.ends[g] == placement.ends[g]);
}

Test(deal, a_small_team_without_homes_stays_on_the_callers_node) {
    tpi_deal deal;
    tpi_deal_tiles(even_machine(8, 32, 0),
                   &(tpi_deal_request){.tiles = 99, .size = 32, .group = 5, .worker = -1}, &deal);
    cr_assert_eq(deal.crews[5].size, 32);
}
