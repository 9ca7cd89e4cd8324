/* Every kind in the registry has a whole descriptor and a whole lowering, and what a descriptor
 * leaves out is refused or handled with care. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/graph/bounds.h"
#include "src/graph/graph.h"
#include "src/graph/passes.h"
#include "src/kernels/lower/lower.h"

#define DESCRIPTOR(name) [TPI_KIND_##name] = &tpi_node_##name,
static const tpi_node_kind *const kinds[] = {TPI_FOR_EACH_KIND(DESCRIPTOR)};

static tp_graph *graph;
static tp_value x;

static void start(void) {
    cr_assert_eq(tp_graph_create(&graph), TP_OK);
    x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 2, 12}});
}

static void finish(void) { tp_graph_destroy(graph); }

TestSuite(kinds, .init = start, .fini = finish);

Test(kinds, each_has_its_own_id_and_a_name) {
    for (int id = 0; id < TPI_KINDS; id++) {
        cr_assert(kinds[id]->name, "kind %d", id);
        cr_expect_eq((int)kinds[id]->id, id, "%s", kinds[id]->name);
    }
}

Test(kinds, each_that_runs_has_a_kernel_and_bounds) {
    for (int id = 0; id < TPI_KINDS; id++) {
        const tpi_node node = tpi_node_make(kinds[id], TPI_NONE, &(tpi_tensor){0});
        const tpi_lowering *lowering = tpi_lowering_of((tpi_kind_id)id);
        const bool runs = !tpi_node_is_given(&node) && !tpi_node_is(&node, TPI_ROLE_ALIAS) &&
                          !tpi_node_is(&node, TPI_ROLE_SECOND_RESULT);
        cr_expect_eq(lowering->run || lowering->run_custom || lowering->define, runs, "%s",
                     kinds[id]->name);
        cr_expect_eq(lowering->define != NULL, lowering->pipeline_cycles != NULL, "%s",
                     kinds[id]->name);
        cr_expect_eq((lowering->method != NULL) + (lowering->choose != NULL), lowering->run != NULL,
                     "%s", kinds[id]->name);
        cr_expect_eq(kinds[id]->operands[0].bounds != NULL, runs, "%s", kinds[id]->name);
    }
}

/* Adds a node of this kind on x, as a builder call would. */
static tp_value add(const tpi_node_kind *kind) {
    tpi_node node = tpi_node_make(kind, 0, tpi_graph_tensor(graph, 0));
    int index = TPI_NONE;
    const tp_status status = tpi_graph_add(graph, &node, &index);
    return tpi_graph_finish(graph, "add", status, index);
}

static const tpi_node_kind bare = {.operands = {{.bounds = tpi_pointwise_bounds}}, .name = "bare"};

Test(kinds, an_operand_without_bounds_is_refused) {
    cr_expect_eq(add(&(tpi_node_kind){.name = "unbounded"}).id, 0);
    cr_expect(strstr(tp_last_error(), "kind unbounded gives no bounds for operand 0"));
}

Test(kinds, a_missing_gradient_is_refused) {
    const tp_value y = add(&bare);
    const tp_gradient_request request = {
        .outputs = &y, .output_count = 1, .inputs = &x, .input_count = 1};
    tp_value gradient;
    cr_expect_eq(tp_gradients(graph, &request, &gradient), TP_UNSUPPORTED);
    cr_expect(strstr(tp_last_error(), "bare has no gradient"), "%s", tp_last_error());
}

static bool twins_merge(const tpi_node_kind *kind) {
    add(kind), add(kind);
    tpi_nodes nodes = {0};
    cr_assert_eq(tpi_merge(&graph->nodes, &nodes), TP_OK);
    const bool merged = nodes.count < graph->nodes.count;
    tpi_nodes_free(&nodes);
    finish();
    start();
    return merged;
}

static void overfill(const tpi_node *node, tpi_key *key) {
    for (int i = 0; i < TPI_KEY_WORDS; i++) tpi_key_add(key, node->tensor.rank);
}

Test(kinds, twins_merge_only_by_a_whole_key) {
    tpi_node_kind kind = bare;
    cr_expect(!twins_merge(&kind));
    kind.add_to_key = overfill;
    cr_expect(!twins_merge(&kind));
    kind.add_to_key = tpi_key_of_nothing;
    cr_expect(twins_merge(&kind));
}

/* An op that has a case but no formula there ends in "has no gradient". */
Test(kinds, every_elementwise_op_has_a_derivative) {
    tp_value results[TPI_ELTWISE_OPS + TPI_BINARY_OPS], gradient;
    for (int op = 0; op < TPI_ELTWISE_OPS; op++)
        results[op] = tp_eltwise(graph, x, (tp_eltwise_op)op, 1, 2);
    for (int row = 0; row < TPI_BINARY_OPS; row++) {
        const tp_binary_op op = tpi_binary_ops[row].op;
        /* That op takes integers alone. */
        results[TPI_ELTWISE_OPS + row] = op == TP_SUB_WRAP ? x : tp_binary(graph, x, x, op);
    }
    const tp_gradient_request request = {
        .outputs = results, .output_count = TPI_COUNT(results), .inputs = &x, .input_count = 1};
    cr_expect_eq(tp_gradients(graph, &request, &gradient), TP_OK, "%s", tp_last_error());
}
