/* tpi_min_cut against a search of all cuts. */
#include "src/graph/min_cut.h"

#include <criterion/criterion.h>

#include "tests/support/suite.h"

enum { VERTICES = 9, EDGES = 24 };

/* A side has a bit for each vertex that lies with the source. */
static int64_t capacity_of(const tpi_flow_edge *edges, unsigned side) {
    int64_t sum = 0;
    for (const tpi_flow_edge *edge = edges; edge != edges + EDGES; edge++) {
        if (!(side >> edge->from & 1) || side >> edge->to & 1) continue;
        if (edge->capacity == TPI_UNCUT) return TPI_UNCUT;
        sum += edge->capacity;
    }
    return sum;
}

static void compare(scenario *s) {
    tpi_flow_edge edges[EDGES];
    for (int e = 0; e < EDGES; e++) {
        edges[e].from = (int)random_int(&s->random, 0, VERTICES - 1);
        edges[e].to = (int)random_int(&s->random, 0, VERTICES - 1);
        const bool is_uncut = edges[e].to != TPI_SINK && random_percent(&s->random, 20);
        edges[e].capacity = is_uncut ? TPI_UNCUT : random_int(&s->random, 0, 9);
    }
    bool is_with_source[VERTICES];
    cr_assert_eq(tpi_min_cut(edges, EDGES, VERTICES, is_with_source), TP_OK);
    unsigned found = 0;
    for (int v = 0; v < VERTICES; v++) found |= (unsigned)is_with_source[v] << v;
    bool is_best = is_with_source[TPI_SOURCE] && !is_with_source[TPI_SINK];
    const int64_t least = capacity_of(edges, found);
    for (unsigned side = 1U << TPI_SOURCE; side < 1U << VERTICES; side += 1U << TPI_TERMINALS) {
        const int64_t capacity = capacity_of(edges, side);
        is_best &= capacity > least || (capacity == least && (found & side) == found);
    }
    cr_assert(is_best);
}

Test(min_cut, is_the_least_and_the_nearest_to_the_source) { for_each_seed(2000, compare); }

/* An augmenting path for each vertex would take many minutes. */
Test(min_cut, takes_a_long_chain_that_the_source_feeds_all_along) {
    enum { COUNT = TP_MAX_NODES };
    static tpi_flow_edge edges[2 * COUNT];
    static bool is_with_source[COUNT];
    int count = 0;
    for (int v = TPI_TERMINALS; v < COUNT; v++) {
        edges[count++] = (tpi_flow_edge){TPI_SOURCE, v, 2};
        edges[count++] =
            (tpi_flow_edge){v, v + 1 < COUNT ? v + 1 : TPI_SINK, v == COUNT / 2 ? 1 : TPI_UNCUT};
    }
    cr_assert_eq(tpi_min_cut(edges, count, COUNT, is_with_source), TP_OK);
    cr_assert(is_with_source[COUNT / 2] && !is_with_source[COUNT / 2 + 1]);
}
