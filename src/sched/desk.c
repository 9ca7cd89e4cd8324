#include "src/sched/desk.h"

#include <string.h>

#include "src/sched/state.h"

/* Where this thread last found a desk. Starting there keeps callers off each other's lines. */
static _Thread_local int usual_number;

void tpi_desk_reset(tpi_desk *desk, int threads) {
    for (ptrdiff_t i = 0; i < TPI_BOARDS; i++) {
        tpi_board_reset(&desk->boards[i], desk->lanes + i * threads, threads);
    }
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

tp_status tpi_desk_add(tpi_scheduler *scheduler, bool for_streams) {
    int threads = scheduler->topology.threads;
    tpi_desk *desk =
        tpi_alloc_aligned(sizeof *desk + (size_t)threads * TPI_BOARDS * sizeof(tpi_lane));
    if (!desk) return TP_OUT_OF_MEMORY;
    memset(desk, 0, sizeof *desk);
    desk->for_streams = for_streams;
    tpi_desk_reset(desk, threads);
    if (!for_streams && tpi_scratch_supply(&desk->scratch, scheduler->scratch_bytes) != TP_OK) {
        tpi_free(desk);
        return TP_OUT_OF_MEMORY;
    }
    append(scheduler, desk);
    return TP_OK;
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
        tpi_scratch_free(&desk->scratch);
        tpi_free(desk);
        desk = next;
    }
}
