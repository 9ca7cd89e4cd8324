/* Pruning, by itself. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/graph/graph.h"
#include "src/graph/passes.h"

static const tp_pooling WINDOW = {.kernel = {2}, .stride = {2}};

static tp_graph *graph;
static tpi_nodes nodes;

static void start(void) { cr_assert_eq(tp_graph_create(&graph), TP_OK); }

static void finish(void) {
    tp_graph_destroy(graph);
    tpi_nodes_free(&nodes);
}

TestSuite(prune, .init = start, .fini = finish);

static tp_value input(void) { return tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 3, 8}}); }

static tp_value relu(tp_value x) { return tp_eltwise(graph, x, TP_RELU, 0, 0); }

/* Prunes a graph that ends in `result`, and spells its nodes, a letter for each kind. */
static const char *pruned(tp_value result) {
    static const char initials[TPI_KINDS] = {[TPI_KIND_input] = 'i',
                                             [TPI_KIND_output] = 'o',
                                             [TPI_KIND_map] = 'm',
                                             [TPI_KIND_pool] = 'p',
                                             [TPI_KIND_indices] = 'x'};
    static char letters[32];
    tp_output(graph, result, NULL);
    cr_assert(tpi_graph_usable(graph), "%s", tp_last_error());
    cr_assert_eq(tpi_prune(&graph->nodes, &nodes), TP_OK);
    for (int n = 0; n < nodes.count; n++) letters[n] = initials[nodes.at[n].kind->id];
    cr_assert_eq(strlen(letters), (size_t)nodes.count);
    return letters;
}

Test(prune, keeps_inputs_and_what_outputs_need) {
    relu(tp_pool(graph, input(), &WINDOW));
    tp_value indices;
    tp_value pool = tp_pool_with_indices(graph, input(), &WINDOW, TP_INDEX_WINDOW, &indices);
    cr_assert_str_eq(pruned(pool), "iipo");
    cr_expect(nodes.at[2].operands[0] == 1 && nodes.at[3].operands[0] == 2);
    cr_expect(nodes.at[1].number == 3 && nodes.at[2].number == 4);
}

Test(prune, keeps_the_pool_of_indices) {
    tp_value indices;
    relu(tp_pool_with_indices(graph, input(), &WINDOW, TP_INDEX_WINDOW, &indices));
    cr_expect_str_eq(pruned(indices), "ipxo");
}
