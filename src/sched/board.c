#include "src/sched/board.h"

#include <string.h>

#define DRIVER_ASLEEP 0x80000000U
#define ONE_FROM_END ((uint64_t)1 << 32)

enum { FIELD_BITS = 11, FIELD_MASK = (1 << FIELD_BITS) - 1, SERIAL_SHIFT = 2 * FIELD_BITS };
_Static_assert((int)TPI_MAX_THREADS <= (int)FIELD_MASK, "a team must fit in an offer");

static uint64_t next_offer(uint64_t previous, const tpi_deal *deal) {
    return ((previous >> SERIAL_SHIFT) + 1) << SERIAL_SHIFT | (uint64_t)deal->size << FIELD_BITS |
           (uint64_t)deal->driver;
}

static int driver_of(uint64_t offer) { return (int)(offer & FIELD_MASK); }
int tpi_visit_driver(const tpi_visit *visit) { return driver_of(visit->offer); }
int tpi_visit_team_size(const tpi_visit *visit) {
    return (int)(visit->offer >> FIELD_BITS & FIELD_MASK);
}

static int64_t next_of(uint64_t range) { return (uint32_t)range; }
static int64_t end_of(uint64_t range) { return (int64_t)(range >> 32); }

void tpi_board_reset(tpi_board *board, tpi_lane *lanes, const tpi_topology *topology) {
    memset(board, 0, sizeof *board);
    memset(lanes, 0, (size_t)topology->threads * sizeof *lanes);
    board->topology = topology;
    board->lanes = lanes;
}

static void fill_lanes(tpi_board *board, tpi_crew crew, int64_t begin, int64_t end) {
    const int64_t count = tpi_crew_lanes(crew);
    uint64_t from = (uint64_t)begin;
    for (int64_t part = 0; part < count; part++) {
        /* Rounding up favours the first lane, whose driver starts before the others. */
        const uint64_t to = (uint64_t)(begin + ((end - begin) * (part + 1) + count - 1) / count);
        atomic_store_explicit(&board->lanes[crew.first + part].range, to << 32 | from,
                              memory_order_release);
        from = to;
    }
}

tpi_visit tpi_board_open(tpi_board *board, const tpi_work *work, const tpi_placement *placement,
                         const tpi_deal *deal) {
    const int groups = board->topology->group_count;
    const uint64_t offer =
        next_offer(atomic_load_explicit(&board->offer, memory_order_relaxed), deal);
    atomic_store_explicit(&board->unfinished, (uint32_t)deal->ends[groups - 1],
                          memory_order_relaxed);
    board->work = *work;
    board->placement = placement;
    for (int group = 0; group < groups; group++) {
        const tpi_crew crew = deal->crews[group], before = tpi_board_crew(board, group);
        if (crew.first != before.first || crew.size != before.size)
            atomic_store_explicit(&board->crews[group], crew, memory_order_relaxed);
        fill_lanes(board, crew, group ? deal->ends[group - 1] : 0, deal->ends[group]);
    }
    atomic_store(&board->offer, offer);
    return (tpi_visit){board, deal->driver, offer};
}

static bool asks(const tpi_board *board, uint64_t offer, int worker) {
    if (board->lanes[worker].answered == offer || worker == driver_of(offer)) return false;
    const tpi_crew crew = tpi_board_crew(board, board->topology->group_numbers[worker]);
    return crew.size > 0 && tpi_crew_has_lane(crew, worker);
}

bool tpi_board_calls(const tpi_board *board, int worker) {
    return asks(board, atomic_load(&board->offer), worker);
}

bool tpi_board_answer(tpi_board *board, int worker, tpi_visit *visit) {
    uint64_t offer = atomic_load(&board->offer);
    if (!asks(board, offer, worker)) return false;
    board->lanes[worker].answered = offer;
    *visit = (tpi_visit){board, worker, offer};
    return true;
}

static void report(tpi_board *board, uint32_t tiles) {
    uint32_t before = atomic_fetch_sub_explicit(&board->unfinished, tiles, memory_order_release);
    if (before - tiles == DRIVER_ASLEEP) tpi_futex_wake(&board->unfinished, TPI_ANY_WAITER);
}

/* The owner adds without looking first, which fetches the line once instead of twice. `next` may
 * pass `end`, but by no more than one for each visit. */
static bool take_first(tpi_lane *lane, int64_t *position, bool *more) {
    uint64_t range = atomic_fetch_add_explicit(&lane->range, 1, memory_order_acquire);
    *position = next_of(range);
    *more = *position + 1 < end_of(range);
    return *position < end_of(range);
}

static bool take_last(tpi_lane *lane, int64_t *position, bool *more) {
    uint64_t range = atomic_load_explicit(&lane->range, memory_order_relaxed);
    do {
        if (next_of(range) >= end_of(range)) return false;
    } while (!atomic_compare_exchange_weak_explicit(&lane->range, &range, range - ONE_FROM_END,
                                                    memory_order_acquire, memory_order_relaxed));
    *position = end_of(range) - 1;
    *more = next_of(range) < *position;
    return true;
}

/* Tiles are taken one at a time, so that a stalled thread holds back only the one it is in. */
static inline void empty_lane(tpi_board *board, int owner, tpi_station *station,
                              tpi_taking taking) {
    bool (*take)(tpi_lane *, int64_t *, bool *) = taking == TPI_OWN ? take_first : take_last;
    tpi_lane *lane = &board->lanes[owner];
    int64_t position = 0;
    bool more = false;
    if (!take(lane, &position, &more)) return;
    const tpi_work work = board->work;
    const tpi_placement *placement = board->placement;
    const tpi_tile_env site =
        tpi_site_for(&work, station, tpi_group_of(board->topology, owner)->node);
    uint32_t taken = 0, run = 0;
    do {
        const int64_t tile = placement ? tpi_placed_tile(placement, position) : position;
        taken++;
        if (placement && tile >= placement->tiles) continue;
        tpi_work_on(&work, tile, &site, taking);
        run++;
    } while (more && take(lane, &position, &more));
    tpi_count(&station->tiles, run);
    if (taking != TPI_OWN)
        tpi_count(taking == TPI_STOLEN_NEAR ? &station->local_steals : &station->remote_steals,
                  run);
    report(board, taken);
}

/* Robs the first `lanes` of the victims that have one. */
static void steal(const tpi_visit *visit, const uint16_t *victim, const uint16_t *end, int lanes,
                  tpi_station *station, tpi_taking taking) {
    tpi_board *board = visit->board;
    for (; lanes > 0 && victim != end; victim++) {
        const tpi_crew crew = tpi_board_crew(board, board->topology->group_numbers[*victim]);
        if (!tpi_crew_has_lane(crew, *victim)) continue;
        /* If the board has been opened again, this thread's own new tiles come first. */
        if (atomic_load_explicit(&board->offer, memory_order_relaxed) != visit->offer) return;
        empty_lane(board, *victim, station, taking);
        lanes--;
    }
}

static void work_near(const tpi_visit *visit, tpi_station *station) {
    const tpi_topology *topology = visit->board->topology;
    const int group = topology->group_numbers[visit->lane];
    const uint16_t *victims = tpi_topology_victims(topology, visit->lane);
    empty_lane(visit->board, visit->lane, station, TPI_OWN);
    steal(visit, victims, victims + topology->groups[group].size - 1,
          tpi_board_crew(visit->board, group).size - 1, station, TPI_STOLEN_NEAR);
}

static void work_far(const tpi_visit *visit, tpi_station *station) {
    const tpi_topology *topology = visit->board->topology;
    const uint16_t *victims = tpi_topology_victims(topology, visit->lane);
    steal(visit, victims + tpi_group_of(topology, visit->lane)->size - 1,
          victims + topology->threads - 1, topology->threads, station, TPI_STOLEN_FAR);
}

void tpi_boards_work(const tpi_visit *visits, int count, tpi_station *station) {
    for (int i = 0; i < count; i++) work_near(&visits[i], station);
    for (int i = 0; i < count; i++) work_far(&visits[i], station);
}

bool tpi_board_has_ended(const tpi_board *board) {
    return (atomic_load_explicit(&board->unfinished, memory_order_acquire) & ~DRIVER_ASLEEP) == 0;
}

void tpi_board_wait(tpi_board *board, int64_t spin_ns, tpi_station *station) {
    tpi_spin spin = {.limit_ns = spin_ns, .yields = false};
    do {
        if (tpi_board_has_ended(board)) return;
    } while (tpi_spin_again(&spin));

    tpi_count(&station->sleeps, 1);
    uint32_t seen = atomic_fetch_or(&board->unfinished, DRIVER_ASLEEP) | DRIVER_ASLEEP;
    for (; seen != DRIVER_ASLEEP; seen = atomic_load(&board->unfinished)) {
        tpi_futex_wait(&board->unfinished, seen, TPI_ANY_WAITER);
    }
}
