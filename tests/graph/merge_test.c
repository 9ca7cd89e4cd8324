/* Twins merge, and nodes that differ in one respect alone do not. */
#include <criterion/criterion.h>

#include "src/graph/graph.h"
#include "src/graph/passes.h"

static tp_graph *graph;
static tp_value x;

static void start(void) {
    cr_assert_eq(tp_graph_create(&graph), TP_OK);
    x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 2, 12}});
}

static void finish(void) { tp_graph_destroy(graph); }

TestSuite(merge, .init = start, .fini = finish);

static bool merge(tp_value a, tp_value b) {
    tp_output(graph, a, NULL), tp_output(graph, b, NULL);
    cr_assert(tpi_graph_usable(graph), "%s", tp_last_error());
    tpi_nodes nodes = {0};
    cr_assert_eq(tpi_merge(&graph->nodes, &nodes), TP_OK);
    const tpi_node *last = &nodes.at[nodes.count - 1];
    const bool merged = last[-1].operands[0] == last->operands[0];
    tpi_nodes_free(&nodes);
    return merged;
}

/* Each pair's results have the same shape. */
Test(merge, tells_pools_apart) {
    static const tp_pooling pairs[][2] = {
        {{.kernel = {3}}, {TP_POOL_AVG_INCLUDE_PAD, .kernel = {3}}},
        {{.kernel = {3}}, {.kernel = {3}, .nan = TP_NAN_IGNORE}},
        {{.kernel = {3}}, {.kernel = {3}, .type = TP_BF16}},
        {{TP_POOL_AVG_INCLUDE_PAD, .kernel = {3}},
         {TP_POOL_AVG_INCLUDE_PAD, .kernel = {3}, .divisor = 5}},
        {{.kernel = {3}, .stride = {4}}, {.kernel = {4}, .stride = {4}}},
        {{.kernel = {2}, .stride = {4}}, {.kernel = {2}, .stride = {5}}},
        {{.kernel = {2}, .stride = {4}}, {.kernel = {2}, .stride = {4}, .dilation = {2}}},
        {{.kernel = {3}, .stride = {4}}, {.kernel = {3}, .stride = {4}, .pad_begin = {1}}},
        {{TP_POOL_AVG_INCLUDE_PAD, .kernel = {5}, .stride = {5}, .ceil_mode = true},
         {TP_POOL_AVG_INCLUDE_PAD, .kernel = {5}, .stride = {5}, .pad_end = {3}}}};
    for (size_t i = 0; i < TPI_COUNT(pairs); i++) {
        const tp_pooling *a = &pairs[i][0], *b = &pairs[i][1];
        cr_expect(merge(tp_pool(graph, x, b), tp_pool(graph, x, b)), "pair %zu", i);
        cr_expect(!merge(tp_pool(graph, x, a), tp_pool(graph, x, b)), "pair %zu", i);
    }
}

/* With no infinity, nothing but the rule itself differs. */
Test(merge, tells_nan_rules_apart) {
    const tp_value narrow = tp_convert(graph, x, TP_F8_E4M3, 0);
    const tp_pooling a = {.kernel = {3}}, b = {.kernel = {3}, .nan = TP_NAN_IGNORE};
    cr_expect(!merge(tp_pool(graph, narrow, &a), tp_pool(graph, narrow, &b)));
}

static tp_value linear(float alpha, float beta) {
    return tp_eltwise(graph, x, TP_LINEAR, alpha, beta);
}

Test(merge, tells_maps_apart) {
    cr_expect(merge(linear(1, 2), linear(1, 2)));
    cr_expect(!merge(linear(1, 2), linear(3, 2)));
    cr_expect(!merge(linear(1, 2), linear(1, 3)));
    cr_expect(!merge(linear(1, 0.0F), linear(1, -0.0F)));
    cr_expect(!merge(linear(1, 2), tp_eltwise(graph, x, TP_CLIP, 1, 2)));
    const tp_value y = linear(1, 2);
    cr_expect(!merge(tp_binary(graph, x, y, TP_SUB), tp_binary(graph, y, x, TP_SUB)));
    cr_expect(!merge(tp_binary(graph, x, y, TP_SUB), tp_binary(graph, x, y, TP_DIV)));
    cr_expect(!merge(tp_convert(graph, x, TP_F8_E4M3, 0),
                     tp_convert(graph, x, TP_F8_E4M3, TP_OVERFLOW_SATURATE)));
}

Test(merge, tells_slices_apart) {
    cr_expect(merge(tp_slice(graph, x, 2, 1, 5), tp_slice(graph, x, 2, 1, 5)));
    cr_expect(!merge(tp_slice(graph, x, 2, 1, 5), tp_slice(graph, x, 2, 2, 6)));
    cr_expect(!merge(tp_slice(graph, x, 2, 1, 5), tp_slice(graph, x, 2, 1, 6)));
}
