/* The layout pass by itself: the layout that each node gets, and the conversions between them. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "src/graph/graph.h"
#include "src/layout/layout.h"

static tp_graph *graph;

static void start(void) { cr_assert_eq(tp_graph_create(&graph), TP_OK); }
static void finish(void) { tp_graph_destroy(graph); }

TestSuite(layout, .init = start, .fini = finish);

static tp_value input(tp_layout layout, int64_t side) {
    return tp_input(graph, &(tp_tensor){.layout = layout, .rank = 4, .dims = {2, 32, side, side}});
}

static tp_value pool(tp_value x) {
    return tp_pool(graph, x, &(tp_pooling){.kernel = {2, 2}, .stride = {2, 2}});
}
static void output(tp_value x, tp_layout layout) {
    tp_output(graph, x, &(tp_tensor){.layout = layout});
}

/* Lays the graph out, compares its nodes' kinds and layouts with `wanted`, and starts another. */
static void expect_nodes(tp_layout_policy policy, const char *wanted) {
    static const char *const kinds[TPI_KINDS] = {[TPI_KIND_input] = "in",
                                                 [TPI_KIND_output] = "out",
                                                 [TPI_KIND_map] = "map",
                                                 [TPI_KIND_reorder] = "to",
                                                 [TPI_KIND_pool] = "pool"};
    tpi_nodes nodes = {0};
    cr_assert(tpi_graph_usable(graph), "%s", tp_last_error());
    cr_assert_eq(tpi_lay_out(&graph->nodes, policy, TPI_TARGETS - 1, &nodes), TP_OK);
    char got[512] = "";
    for (size_t n = 0, length = 0; n < (size_t)nodes.count; n++) {
        length += (size_t)snprintf(got + length, sizeof got - length, "%s%s:%s", n ? " " : "",
                                   kinds[nodes.at[n].kind->id],
                                   tp_layout_name(nodes.at[n].tensor.layout));
    }
    cr_expect_str_eq(got, wanted, "got \"%s\", not \"%s\"", got, wanted);
    tpi_nodes_free(&nodes);
    finish();
    start();
}

Test(layout, a_blocked_policy_converts_on_both_sides) {
    output(pool(input(TP_NCSP, 64)), TP_NCSP);
    expect_nodes(TP_POLICY_BLOCKED16, "in:ncsp to:blocked16 pool:blocked16 to:ncsp out:ncsp");
    output(pool(input(TP_BLOCKED16, 64)), TP_BLOCKED8);
    expect_nodes(TP_POLICY_BLOCKED8, "in:blocked16 to:blocked8 pool:blocked8 out:blocked8");
}

Test(layout, a_chain_converts_at_its_ends_alone) {
    output(pool(tp_eltwise(graph, pool(input(TP_NCSP, 64)), TP_TANH, 0, 0)), TP_NCSP);
    expect_nodes(TP_POLICY_BLOCKED8,
                 "in:ncsp to:blocked8 pool:blocked8 map:blocked8 pool:blocked8 to:ncsp out:ncsp");
}

Test(layout, as_given_pools_in_the_source_s_layout) {
    output(pool(input(TP_NSPC, 64)), TP_NCSP);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:nspc pool:nspc to:ncsp out:ncsp");
}

Test(layout, auto_leaves_alone_what_is_fast_as_it_is) {
    output(pool(input(TP_NSPC, 64)), TP_NSPC);
    expect_nodes(TP_POLICY_AUTO, "in:nspc pool:nspc out:nspc");
    output(pool(input(TP_NCSP, 64)), TP_NCSP);
    expect_nodes(TP_POLICY_AUTO, "in:ncsp pool:ncsp out:ncsp");
}

Test(layout, a_view_is_copied_only_if_its_innermost_axis_has_gaps) {
    tp_tensor view = {
        .layout = TP_STRIDED, .rank = 4, .dims = {1, 4, 8, 8}, .strides = {0, 200, 20, 1}};
    output(pool(tp_input(graph, &view)), TP_NCSP);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:strided pool:ncsp out:ncsp");
    view.strides[3] = 2;
    output(pool(tp_input(graph, &view)), TP_NCSP);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:strided to:ncsp pool:ncsp out:ncsp");
}

Test(layout, an_operand_is_converted_only_if_it_needs_a_transpose) {
    tp_value residual = input(TP_NCSP, 32), bias = input(TP_NCSP, 1), x = pool(input(TP_NSPC, 64));
    output(tp_binary(graph, residual, tp_binary(graph, x, bias, TP_SUB), TP_ADD), TP_NSPC);
    expect_nodes(TP_POLICY_AS_GIVEN,
                 "in:ncsp in:ncsp in:nspc pool:nspc map:nspc to:nspc map:nspc out:nspc");
    residual = input(TP_BLOCKED8, 32);
    output(tp_binary(graph, residual, input(TP_NSPC, 32), TP_ADD), TP_NSPC);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:blocked8 in:nspc map:nspc out:nspc");
}

Test(layout, an_output_in_its_value_s_layout_needs_no_conversion) {
    output(input(TP_NSPC, 8), TP_NSPC);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:nspc out:nspc");
    tp_value x = pool(input(TP_NSPC, 8));
    output(x, TP_NSPC);
    output(x, TP_NSPC);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:nspc pool:nspc out:nspc out:nspc");
}

Test(layout, any_layout_costs_no_conversion) {
    output(pool(input(TP_LAYOUT_ANY, 64)), TP_LAYOUT_ANY);
    expect_nodes(TP_POLICY_BLOCKED8, "in:blocked8 pool:blocked8 out:blocked8");
    tp_value residual = input(TP_LAYOUT_ANY, 32);
    output(tp_binary(graph, pool(input(TP_NSPC, 64)), residual, TP_ADD), TP_NSPC);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:nspc in:nspc pool:nspc map:nspc out:nspc");
}

static tp_value wide_pool(tp_value x) {
    return tp_pool(graph, x,
                   &(tp_pooling){.window_rule = TP_WINDOW_SAME_UPPER, .kernel = {15, 15}});
}

Test(layout, a_conversion_moves_to_where_the_value_is_smallest) {
    tp_value x = tp_eltwise(graph, input(TP_NSPC, 64), TP_TANH, 0, 0);
    output(pool(pool(x)), TP_NCSP);
    expect_nodes(TP_POLICY_AS_GIVEN, "in:nspc map:nspc pool:nspc pool:nspc to:ncsp out:ncsp");
}

Test(layout, auto_converts_once_around_a_chain_that_gains) {
    const tp_tensor one_of_16 = {.layout = TP_BLOCKED16, .rank = 4, .dims = {2, 1, 64, 64}};
    output(wide_pool(tp_eltwise(graph, wide_pool(tp_input(graph, &one_of_16)), TP_TANH, 0, 0)),
           TP_BLOCKED16);
    tpi_nodes nodes = {0};
    cr_assert_eq(tpi_lay_out(&graph->nodes, TP_POLICY_AUTO, TPI_TARGETS - 1, &nodes), TP_OK);
    cr_assert_eq(nodes.count, 7);
    cr_expect(nodes.at[1].kind == &tpi_node_reorder && nodes.at[5].kind == &tpi_node_reorder);
    tpi_nodes_free(&nodes);
}
