#include "tests/endurance/large_graphs.h"

#include <math.h>

static tp_value pool_of(tp_graph *graph, tp_value x, tp_pool_kind kind, int64_t divisor) {
    return tp_pool(
        graph, x,
        &(tp_pooling){kind, {3, 3}, .window_rule = TP_WINDOW_SAME_UPPER, .divisor = divisor});
}

/* The values stay whole numbers that are the same at each place, so the pools keep them. */
static tp_value chain(large_graph *large, int nodes) {
    tp_value x = large->input;
    for (int i = 0; i < nodes / 2; i++) {
        x = pool_of(large->graph, x, i % 2 ? TP_POOL_MAX : TP_POOL_AVG_EXCLUDE_PAD, 0);
        x = tp_eltwise(large->graph, x, TP_LINEAR, -1, (float)i);
        large->expected = (float)i - large->expected;
    }
    return x;
}

/* The divisors keep the siblings from being merged. `pending[i]` joins 2^i of them. */
static tp_value fan(large_graph *large, int nodes) {
    enum { DIVISORS = 1 << 15, DEPTH = 20 };
    tp_value pending[DEPTH] = {{0}}, joined = {0};
    for (int i = 0; i < nodes / 2; i++) {
        const tp_pool_kind kind = i < DIVISORS ? TP_POOL_AVG_INCLUDE_PAD : TP_POOL_AVG_EXCLUDE_PAD;
        tp_value x = pool_of(large->graph, large->input, kind, i % DIVISORS + 1);
        large->expected = fminf(large->expected, 9 / (float)(i % DIVISORS + 1));
        int level = 0;
        for (; pending[level].id; pending[level++].id = 0)
            x = tp_binary(large->graph, pending[level], x, TP_MIN);
        pending[level] = x;
    }
    for (const tp_value *x = pending; x != pending + DEPTH; x++)
        if (x->id) joined = joined.id ? tp_binary(large->graph, joined, *x, TP_MIN) : *x;
    return joined;
}

static tp_value ladder(large_graph *large, int nodes) {
    tp_graph *graph = large->graph;
    tp_value x = large->input;
    for (int i = 0; i < nodes / 4; i++) {
        const tp_value mirrored = tp_eltwise(graph, x, TP_LINEAR, -1, (float)i);
        const tp_value left = pool_of(graph, mirrored, TP_POOL_AVG_EXCLUDE_PAD, 0);
        x = tp_binary(graph, left, pool_of(graph, x, TP_POOL_MAX, 0), TP_MAX);
        large->expected = fmaxf((float)i - large->expected, large->expected);
    }
    return x;
}

static const struct {
    const char *name;
    tp_value (*build)(large_graph *large, int nodes);
} shapes[LARGE_SHAPES] = {[LARGE_CHAIN] = {"chain", chain},
                          [LARGE_FAN] = {"fan", fan},
                          [LARGE_LADDER] = {"ladder", ladder}};

large_graph build_large_graph(large_shape shape, int nodes) {
    large_graph large = {.expected = 1};
    if (tp_graph_create(&large.graph)) return large;
    large.input = tp_input(large.graph, &(tp_tensor){.rank = 4, .dims = {1, 2, 16, 64}});
    large.output = tp_output(large.graph, shapes[shape].build(&large, nodes), NULL);
    return large;
}

const char *large_shape_name(large_shape shape) { return shapes[shape].name; }
