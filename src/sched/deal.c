#include "src/sched/deal.h"

static int64_t tiles_at_home(const tpi_deal_request *request, int group) {
    const tpi_placement *placement = request->placement;
    return placement ? tpi_placed_end(placement, group) - tpi_placed_end(placement, group - 1) : 0;
}

/* Of the groups with a thread to spare, the one whose tiles lack threads most. */
static int neediest_group(const tpi_topology *topology, const tpi_deal_request *request,
                          const tpi_crew *crews) {
    int neediest = 0;
    double most = -1;
    for (int step = 0; step < topology->group_count; step++) {
        const int group = (request->group + step) % topology->group_count, size = crews[group].size;
        const double need = (double)tiles_at_home(request, group) / (size ? size : 0x1p-32);
        if (size < topology->groups[group].size && need > most) most = need, neediest = group;
    }
    return neediest;
}

static void size_crews(const tpi_topology *topology, const tpi_deal_request *request,
                       tpi_crew *crews) {
    const bool is_everyone = request->size == topology->threads;
    for (int group = 0; group < topology->group_count; group++)
        crews[group].size = (uint16_t)(is_everyone ? topology->groups[group].size : 0);
    if (is_everyone) return;
    crews[request->group].size = (uint16_t)(topology->group_count == 1 ? request->size : 1);
    for (int taken = crews[request->group].size; taken < request->size; taken++)
        crews[neediest_group(topology, request, crews)].size++;
}

static int first_of_crew(const tpi_group *group, int size, const tpi_deal_request *request) {
    if (size == 0 || size >= group->size) return group->first;
    const int worker = request->worker - group->first;
    if (worker < 0 || worker >= group->size)
        return group->first + request->turn % (group->size / size) * size;
    const int first = worker - worker % size;
    return group->first + (first + size > group->size ? group->size - size : first);
}

void tpi_deal_tiles(const tpi_topology *topology, const tpi_deal_request *request, tpi_deal *deal) {
    size_crews(topology, request, deal->crews);
    for (int group = 0, threads = 0; group < topology->group_count; group++) {
        tpi_crew *crew = &deal->crews[group];
        crew->first = (uint16_t)first_of_crew(&topology->groups[group], crew->size, request);
        threads += crew->size;
        deal->ends[group] = request->placement         ? tpi_placed_end(request->placement, group)
                            : threads >= request->size ? request->tiles
                                                       : request->tiles * threads / request->size;
    }
    deal->size = request->size;
    deal->driver = request->worker >= 0 ? request->worker : deal->crews[request->group].first;
}
