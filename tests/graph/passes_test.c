/* Pruning and epilogue fusion, each by itself. */
#include <criterion/criterion.h>
#include <math.h>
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

static void expect_fused(tp_value result, const char *kinds) {
    const char *got = after(tpi_fuse_epilogues, result);
    cr_expect_str_eq(got, kinds, "%s, not %s", got, kinds);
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

Test(passes, a_whole_epilogue_fuses) {
    tp_value x = pool_of(TP_S8);
    x = tp_binary(graph, x, input(TP_F32, 3, 1), TP_MUL);
    x = tp_binary(graph, input(TP_F32, 3, 1), x, TP_ADD);
    x = tp_eltwise(graph, x, TP_CLIP, -1, 6);
    cr_assert_str_eq(after(tpi_fuse_epilogues, tp_convert(graph, x, TP_S8, 0)), "iiipo");
    const tpi_node *pool = &nodes.at[3];
    cr_expect(pool->operands[TPI_POOL_SCALE] == 1 && pool->operands[TPI_POOL_BIAS] == 2);
    cr_expect(pool->op.pool.epilogue.low == -1 && pool->op.pool.epilogue.high == 6);
    cr_expect_eq(pool->tensor.type, TP_S8);
}

Test(passes, linear_and_relu_become_constants) {
    tp_value x = relu(tp_eltwise(graph, pool_of(TP_F32), TP_LINEAR, 2, 3));
    cr_assert_str_eq(after(tpi_fuse_epilogues, x), "ipo");
    const tpi_epilogue *got = &nodes.at[1].op.pool.epilogue;
    cr_expect(got->active && got->scale == 2 && got->bias == 3 && got->low == 0 &&
              got->high == INFINITY);
}

Test(passes, parts_out_of_order_stay_nodes) {
    expect_fused(tp_eltwise(graph, relu(pool_of(TP_F32)), TP_LINEAR, 2, 3), "ipmo");
    expect_fused(relu(relu(pool_of(TP_F32))), "ipmo");
    tp_value bias = input(TP_F32, 3, 1);
    expect_fused(tp_binary(graph, tp_binary(graph, pool_of(TP_F32), bias, TP_ADD), bias, TP_MUL),
                 "iipmo");
}

Test(passes, only_one_f32_a_channel_is_a_bias) {
    static const struct {
        tp_type type;
        int64_t channels, width;
    } others[] = {{TP_F16, 3, 1}, {TP_F32, 3, 4}, {TP_F32, 1, 4}, {TP_F32, 1, 1}};
    for (size_t i = 0; i < TPI_COUNT(others); i++) {
        tp_value other = input(others[i].type, others[i].channels, others[i].width);
        expect_fused(tp_binary(graph, pool_of(TP_F32), other, TP_ADD), "iipmo");
    }
}

Test(passes, a_pool_with_another_reader_keeps_its_value) {
    tp_value pool = pool_of(TP_F32);
    tp_output(graph, pool, NULL);
    expect_fused(relu(pool), "ipomo");
}

Test(passes, fusion_skips_no_rounding) {
    expect_fused(tp_convert(graph, pool_of(TP_S32), TP_S32, 0), "ipmo");
    expect_fused(relu(tp_convert(graph, pool_of(TP_BF16), TP_BF16, 0)), "ipmo");
    expect_fused(tp_convert(graph, pool_of(TP_F8_E4M3), TP_F8_E4M3, TP_OVERFLOW_SATURATE), "ipmo");
}
