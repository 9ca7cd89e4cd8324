/* Pruning, by itself. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/graph/graph.h"
#include "src/graph/passes.h"

static const tp_pooling WINDOW = {.kernel = {2}, .stride = {2}, .type = TP_F32};

static tp_graph *graph;
static tpi_nodes nodes;

static void start(void) { cr_assert_eq(tp_graph_create(&graph), TP_OK); }

static void finish(void) {
    tp_graph_destroy(graph);
    tpi_nodes_free(&nodes);
}

TestSuite(passes, .init = start, .fini = finish);

static tp_value input(tp_type type, int64_t channels, int64_t width) {
    return tp_input(graph, &(tp_tensor){.type = type, .rank = 3, .dims = {1, channels, width}});
}

static tp_value pool_of(tp_type type) { return tp_pool(graph, input(type, 3, 8), &WINDOW); }
static tp_value relu(tp_value x) { return tp_eltwise(graph, x, TP_RELU, 0, 0); }

/* Runs a pass on a graph that ends in `result`, and spells its nodes, a letter for each kind. */
static const char *after(tp_status (*pass)(const tpi_nodes *, tpi_nodes *), tp_value result) {
    static const char initials[TPI_KINDS] = {[TPI_KIND_input] = 'i',
                                             [TPI_KIND_output] = 'o',
                                             [TPI_KIND_map] = 'm',
                                             [TPI_KIND_pool] = 'p',
                                             [TPI_KIND_indices] = 'x'};
    static char letters[32];
    tp_output(graph, result, NULL);
    cr_assert(tpi_graph_usable(graph), "%s", tp_last_error());
    tpi_nodes_free(&nodes);
    cr_assert_eq(pass(&graph->nodes, &nodes), TP_OK);
    memset(letters, 0, sizeof letters);
    for (int n = 0; n < nodes.count; n++) letters[n] = initials[nodes.at[n].kind->id];
    cr_assert_eq(strlen(letters), (size_t)nodes.count);
    tp_graph_destroy(graph);
    start();
    return letters;
}

Test(passes, prune_keeps_inputs_and_what_outputs_need) {
    relu(pool_of(TP_F32));
    tp_value indices;
    tp_value pool =
        tp_pool_with_indices(graph, input(TP_F32, 3, 8), &WINDOW, TP_INDEX_WINDOW, &indices);
    cr_assert_str_eq(after(tpi_prune, pool), "iipo");
    cr_expect(nodes.at[2].operands[0] == 1 && nodes.at[3].operands[0] == 2);
    cr_expect(nodes.at[1].number == 3 && nodes.at[2].number == 4);
}

Test(passes, prune_keeps_the_pool_of_indices) {
    tp_value indices;
    relu(tp_pool_with_indices(graph, input(TP_F32, 3, 8), &WINDOW, TP_INDEX_WINDOW, &indices));
    cr_expect_str_eq(after(tpi_prune, indices), "ipxo");
}
