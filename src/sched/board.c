#include "src/sched/board.h"

#include <string.h>

#define DRIVER_ASLEEP 0x80000000U
#define ONE_FROM_END ((uint64_t)1 << 32)

enum { FIELD_BITS = 11, FIELD_MASK = (1 << FIELD_BITS) - 1, SERIAL_SHIFT = 3 * FIELD_BITS };
_Static_assert((int)TPI_MAX_THREADS <= (int)FIELD_MASK, "a team must fit in an offer");

static uint64_t next_offer(uint64_t previous, tpi_team team) {
    return ((previous >> SERIAL_SHIFT) + 1) << SERIAL_SHIFT |
           (uint64_t)team.driver << (2 * FIELD_BITS) | (uint64_t)team.size << FIELD_BITS |
           (uint64_t)team.first;
}

static tpi_team team_of(uint64_t offer) {
    return (tpi_team){.first = (int)(offer & FIELD_MASK),
                      .size = (int)(offer >> FIELD_BITS & FIELD_MASK),
                      .driver = (int)(offer >> (2 * FIELD_BITS) & FIELD_MASK)};
}

static bool in_team(tpi_team team, int thread) {
    return thread >= team.first && thread < team.first + team.size;
}

static int64_t next_of(uint64_t range) { return (uint32_t)range; }
static int64_t end_of(uint64_t range) { return (int64_t)(range >> 32); }

void tpi_board_reset(tpi_board *board, tpi_lane *lanes, int threads) {
    memset(board, 0, sizeof *board);
    memset(lanes, 0, (size_t)threads * sizeof *lanes);
    board->lanes = lanes;
}

void tpi_board_open(tpi_board *board, const tpi_job *job, const tpi_grid *grid, tpi_team team) {
    uint64_t offer = next_offer(atomic_load_explicit(&board->offer, memory_order_relaxed), team);
    tpi_lane *lanes = board->lanes + team.first;
    atomic_store_explicit(&board->unfinished, (uint32_t)grid->tiles, memory_order_relaxed);
    board->grid = grid;
    board->job = *job;
    uint64_t begin = 0;
    for (int part = 0; part < team.size; part++) {
        /* Rounding up favours the first lane, whose driver starts before the others. */
        uint64_t end = (uint64_t)((grid->tiles * (part + 1) + team.size - 1) / team.size);
        atomic_store_explicit(&lanes[part].range, end << 32 | begin, memory_order_release);
        begin = end;
    }
    atomic_store(&board->offer, offer);
}

static bool asks(const tpi_board *board, uint64_t offer, int worker) {
    tpi_team team = team_of(offer);
    return in_team(team, worker) && worker != team.driver && board->lanes[worker].answered != offer;
}

bool tpi_board_calls(const tpi_board *board, int worker) {
    return asks(board, atomic_load(&board->offer), worker);
}

bool tpi_board_answer(tpi_board *board, int worker, tpi_team *team) {
    uint64_t offer = atomic_load(&board->offer);
    if (!asks(board, offer, worker)) return false;
    board->lanes[worker].answered = offer;
    *team = team_of(offer);
    return true;
}

static void report(tpi_board *board, uint32_t tiles) {
    uint32_t before = atomic_fetch_sub_explicit(&board->unfinished, tiles, memory_order_release);
    if (before - tiles == DRIVER_ASLEEP) tpi_futex_wake(&board->unfinished, TPI_ANY_WAITER);
}

/* The owner adds without looking first, which fetches the line once instead of twice. `next` may
 * pass `end`, but by no more than one for each visit. */
static bool take_first(tpi_lane *lane, int64_t *tile, bool *more) {
    uint64_t range = atomic_fetch_add_explicit(&lane->range, 1, memory_order_acquire);
    *tile = next_of(range);
    *more = *tile + 1 < end_of(range);
    return *tile < end_of(range);
}

static bool take_last(tpi_lane *lane, int64_t *tile, bool *more) {
    uint64_t range = atomic_load_explicit(&lane->range, memory_order_relaxed);
    do {
        if (next_of(range) >= end_of(range)) return false;
    } while (!atomic_compare_exchange_weak_explicit(&lane->range, &range, range - ONE_FROM_END,
                                                    memory_order_acquire, memory_order_relaxed));
    *tile = end_of(range) - 1;
    *more = next_of(range) < *tile;
    return true;
}

/* Tiles are taken one at a time, so that a stalled thread holds back only the one it is in. */
static inline void empty_lane(tpi_board *board, tpi_lane *lane, const tpi_participant *self,
                              bool (*take)(tpi_lane *, int64_t *, bool *)) {
    int64_t tile = 0;
    bool more = false;
    if (!take(lane, &tile, &more)) return;
    const tpi_grid *grid = board->grid;
    void *context = board->job.context;
    void *scratch = tpi_scratch_for(&board->job, self->scratch, self->seat);
    uint32_t done = 0;
    do {
        grid->run_tile(grid->stage, context, tile, scratch);
        done++;
    } while (more && take(lane, &tile, &more));
    report(board, done);
}

void tpi_board_work(tpi_board *board, tpi_team team, const tpi_participant *self) {
    tpi_lane *lanes = board->lanes;
    uint64_t offer = atomic_load_explicit(&board->offer, memory_order_relaxed);
    empty_lane(board, &lanes[self->lane], self, take_first);
    const uint16_t *victim = tpi_topology_victims(self->topology, self->lane);
    for (int unvisited = team.size - 1; unvisited > 0; victim++) {
        if (!in_team(team, *victim)) continue;
        /* If the board has been opened again, this thread's own new tiles come first. */
        if (atomic_load_explicit(&board->offer, memory_order_relaxed) != offer) return;
        empty_lane(board, &lanes[*victim], self, take_last);
        unvisited--;
    }
}

bool tpi_board_has_ended(const tpi_board *board) {
    return (atomic_load_explicit(&board->unfinished, memory_order_acquire) & ~DRIVER_ASLEEP) == 0;
}

void tpi_board_wait(tpi_board *board) {
    tpi_spin spin = {.yields = false};
    do {
        if (tpi_board_has_ended(board)) return;
    } while (tpi_spin_again(&spin));

    uint32_t seen = atomic_fetch_or(&board->unfinished, DRIVER_ASLEEP) | DRIVER_ASLEEP;
    for (; seen != DRIVER_ASLEEP; seen = atomic_load(&board->unfinished)) {
        tpi_futex_wait(&board->unfinished, seen, TPI_ANY_WAITER);
    }
}
