#include "src/sched/desk.h"

#include <string.h>

#include "src/base/status.h"
#include "src/sched/state.h"

/* Where this thread last found a desk. Starting there keeps callers off each other's lines. */
static _Thread_local int usual_number;

void tpi_desk_reset(tpi_desk *desk, const tpi_topology *topology) {
    for (ptrdiff_t i = 0; i < TPI_BOARDS; i++) {
        tpi_board_reset(&desk->boards[i], desk->lanes + i * topology->threads, topology);
    }
    if (desk->taken && desk->placements) tpi_placement_cache_clear(desk->placements);
    tpi_desk_leave(desk);
}

static void append(tpi_scheduler *scheduler, tpi_desk *desk) {
    tpi_desk *_Atomic *link = &scheduler->desks;
    for (tpi_desk *other = *link; other; other = *link) {
        desk->number += other->for_streams == desk->for_streams;
        link = &other->next;
    }
    atomic_store(link, desk);
}

tp_status tpi_desk_supply(tpi_desk *desk, size_t scratch_bytes) {
    for (int seat = 0; seat < desk->station_count; seat++)
        TPI_TRY(tpi_scratch_supply(&desk->stations[seat].scratch, scratch_bytes));
    return TP_OK;
}

static tp_status furnish(tpi_desk *desk, const tpi_scheduler *scheduler) {
    const tpi_topology *topology = &scheduler->topology;
    const int stations = tpi_has_executor(scheduler) ? topology->threads : !desk->for_streams;
    tpi_desk_reset(desk, topology);
    desk->stations = tpi_alloc((size_t)stations, sizeof *desk->stations);
    if (!desk->stations) return TP_OUT_OF_MEMORY;
    desk->station_count = stations;
    for (int seat = 0; seat < stations; seat++)
        tpi_station_init(&desk->stations[seat], topology, seat, TP_NO_NUMA_NODE);
    if (topology->group_count > 1) {
        desk->placements = tpi_placement_cache_create();
        if (!desk->placements) return TP_OUT_OF_MEMORY;
    }
    const size_t scratch_bytes = scheduler->scratch_bytes;
    return scratch_bytes ? tpi_desk_supply(desk, scratch_bytes) : TP_OK;
}

static void free_desk(tpi_desk *desk) {
    for (int seat = 0; seat < desk->station_count; seat++)
        tpi_scratch_free(&desk->stations[seat].scratch);
    tpi_free(desk->stations);
    tpi_free(desk->placements);
    tpi_free(desk);
}

tp_status tpi_desk_add(tpi_scheduler *scheduler, bool for_streams) {
    const size_t lanes = (size_t)scheduler->topology.threads * TPI_BOARDS;
    tpi_desk *desk = tpi_alloc_aligned(sizeof *desk + lanes * sizeof(tpi_lane));
    if (!desk) return TP_OUT_OF_MEMORY;
    memset(desk, 0, sizeof *desk);
    desk->for_streams = for_streams;
    const tp_status status = furnish(desk, scheduler);
    if (status == TP_OK) {
        append(scheduler, desk);
    } else {
        free_desk(desk);
    }
    return status;
}

static tpi_desk *take_from(tpi_scheduler *scheduler, bool for_streams, int number) {
    for (tpi_desk *desk = scheduler->desks; desk; desk = desk->next) {
        if (desk->for_streams != for_streams || desk->number < number) continue;
        if (!atomic_exchange_explicit(&desk->taken, true, memory_order_acquire)) return desk;
    }
    return NULL;
}

tpi_desk *tpi_desk_take(tpi_scheduler *scheduler, bool for_streams) {
    tpi_desk *desk = take_from(scheduler, for_streams, usual_number);
    if (!desk) desk = take_from(scheduler, for_streams, 0);
    if (desk) usual_number = desk->number;
    return desk;
}

void tpi_desk_free_all(tpi_scheduler *scheduler) {
    for (tpi_desk *desk = scheduler->desks; desk;) {
        tpi_desk *next = desk->next;
        free_desk(desk);
        desk = next;
    }
}
