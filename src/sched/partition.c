#include "src/sched/partition.h"

static int64_t tiles_at_home(const tpi_partition_request *request, int domain) {
    const tpi_placement *placement = request->placement;
    return placement ? tpi_placed_end(placement, domain) - tpi_placed_end(placement, domain - 1)
                     : 0;
}

/* Of the domains with a thread to spare, finds the one with the most tiles for each thread. */
static int neediest_domain(const tpi_topology *topology, const tpi_partition_request *request,
                           const tpi_subteam *subteams) {
    int neediest = 0;
    double max_need = -1;
    for (int step = 0; step < topology->domain_count; step++) {
        const int domain = (request->domain + step) % topology->domain_count,
                  size = subteams[domain].size;
        const double need = (double)tiles_at_home(request, domain) / (size ? size : 0x1p-32);
        if (size < topology->domains[domain].size && need > max_need)
            max_need = need, neediest = domain;
    }
    return neediest;
}

static void size_subteams(const tpi_topology *topology, const tpi_partition_request *request,
                          tpi_subteam *subteams) {
    const bool is_everyone = request->team_size == topology->threads;
    for (int domain = 0; domain < topology->domain_count; domain++)
        subteams[domain].size = (uint16_t)(is_everyone ? topology->domains[domain].size : 0);
    if (is_everyone) return;
    subteams[request->domain].size =
        (uint16_t)(topology->domain_count == 1 ? request->team_size : 1);
    for (int taken = subteams[request->domain].size; taken < request->team_size; taken++)
        subteams[neediest_domain(topology, request, subteams)].size++;
}

static int first_of_subteam(const tpi_domain *domain, int size,
                            const tpi_partition_request *request) {
    if (size == 0 || size >= domain->size) return domain->first;
    const int worker = request->worker - domain->first;
    if (worker < 0 || worker >= domain->size)
        return domain->first + request->rotation % (domain->size / size) * size;
    const int first = worker - worker % size;
    return domain->first + (first + size > domain->size ? domain->size - size : first);
}

void tpi_partition_tiles(const tpi_topology *topology, const tpi_partition_request *request,
                         tpi_partition *partition) {
    size_subteams(topology, request, partition->subteams);
    for (int domain = 0, threads = 0; domain < topology->domain_count; domain++) {
        tpi_subteam *subteam = &partition->subteams[domain];
        subteam->first =
            (uint16_t)first_of_subteam(&topology->domains[domain], subteam->size, request);
        threads += subteam->size;
        partition->ends[domain] = request->placement ? tpi_placed_end(request->placement, domain)
                                  : threads >= request->team_size
                                      ? request->tiles
                                      : request->tiles * threads / request->team_size;
    }
    partition->team_size = request->team_size;
    partition->driver =
        request->worker >= 0 ? request->worker : partition->subteams[request->domain].first;
}
