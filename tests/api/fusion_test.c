/* What the compiler makes of whole graphs: how many passes over memory, and how many bytes. */
#include <criterion/criterion.h>

#include "tests/support/explanation.h"
#include "tests/support/suite.h"

static tp_graph *graph;
static char text[1 << 16];

static void start(void) { graph = create_graph(); }
static void finish(void) { tp_graph_destroy(graph); }

TestSuite(fusion, .init = start, .fini = finish);

static tp_value input(tp_layout layout, int64_t batch, int64_t channels, int64_t side) {
    return tp_input(
        graph, &(tp_tensor){.layout = layout, .rank = 4, .dims = {batch, channels, side, side}});
}

static tp_value sliding(tp_value x, int64_t kernel) {
    return tp_pool(graph, x,
                   &(tp_pooling){.window_rule = TP_WINDOW_SAME_UPPER, .kernel = {kernel, kernel}});
}

static tp_value global(tp_value x, tp_pool_kind kind) {
    return tp_pool(graph, x, &(tp_pooling){.kind = kind, .window_rule = TP_WINDOW_GLOBAL});
}

static tp_value relu(tp_value x) { return tp_eltwise(graph, x, TP_RELU, 0, 0); }

/* Compiles, explains into `text`, and starts another graph. */
static tp_plan_info compile(tp_compile_options options) {
    tp_plan *plan = must_compile(graph, &options);
    const tp_plan_info info = plan_info_of(plan);
    cr_assert_eq(tp_plan_explain(plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL), TP_OK);
    tp_plan_destroy(plan);
    finish();
    start();
    return info;
}

static int64_t mentions(const char *phrase) { return count_mentions(text, phrase); }

/* One stage that moves these f32 elements, and at most a tenth more for halos. */
static void expect_one_pass(tp_compile_options options, int64_t elements) {
    const tp_plan_info info = compile(options);
    const uint64_t bytes = (uint64_t)elements * sizeof(float);
    cr_expect(info.stages == 1 && info.arena_bytes == 0 && info.bytes_moved >= bytes &&
                  info.bytes_moved <= bytes + bytes / 10,
              "%zu bytes were due:\n%s", (size_t)bytes, text);
}

static const tp_compile_options WHOLE_PLANES = {.tile_bytes = 8 << 20};

static tp_value stem(tp_value x, int64_t channels) {
    x = tp_binary(graph, x, input(TP_NCSP, 1, channels, 1), TP_MUL);
    x = relu(tp_binary(graph, x, input(TP_NCSP, 1, channels, 1), TP_ADD));
    return tp_pool(
        graph, x,
        &(tp_pooling){.kernel = {3, 3}, .stride = {2, 2}, .pad_begin = {1, 1}, .pad_end = {1, 1}});
}

Test(fusion, a_stem_needs_under_2_mb_at_any_batch) {
    for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
        for (int64_t batch = 1; batch <= 32768; batch *= 32) {
            tp_output(graph, stem(input(layout, batch, 64, 112), 64), NULL);
            const tp_plan_info info = compile((tp_compile_options){0});
            cr_expect(info.stages == 1 && info.arena_bytes == 0 && info.scratch_bytes < 2000000,
                      "%s", text);
        }
    }
}

Test(fusion, forward_and_backward_are_one_pass) {
    tp_value x = input(TP_NCSP, 4, 64, 112), y = stem(x, 64), dy = input(TP_NCSP, 4, 64, 56);
    const tp_value dx = gradient_of_sum(graph, y, dy, x);
    tp_output(graph, y, NULL);
    tp_output(graph, dx, NULL);
    expect_one_pass(WHOLE_PLANES, 2L * 4 * 64 * (112 * 112 + 56 * 56));
    cr_expect_eq(mentions("max pool of"), 1, "%s", text);
}

Test(fusion, chained_pools_write_into_their_concat) {
    for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
        tp_value parts[4] = {input(layout, 8, 256, 20)};
        for (int i = 1; i < 4; i++) parts[i] = sliding(parts[i - 1], 5);
        tp_output(graph, tp_concat(graph, parts, 4, 1), NULL);
        expect_one_pass(
            (tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN, .tile_bytes = 8 << 20},
            5L * 8 * 256 * 400);
        cr_expect_eq(mentions("copy into a concat"), 1, "only the input is copied:\n%s", text);
    }
}

Test(fusion, parts_that_share_a_block_need_no_pass_of_their_own) {
    tp_value x = input(TP_BLOCKED16, 2, 21, 20), parts[] = {sliding(x, 3), sliding(x, 5), relu(x)};
    tp_output(graph, tp_concat(graph, parts, 3, 1), NULL);
    const tp_plan_info info = compile((tp_compile_options){0});
    cr_expect(info.stages == 1 && info.arena_bytes == 0, "%s", text);
}

Test(fusion, a_growing_concat_has_one_storage) {
    tp_value all = relu(input(TP_NSPC, 1, 16, 8));
    for (int i = 0; i < 4; i++)
        all = tp_concat(graph, (tp_value[]){all, sliding(tp_slice(graph, all, 1, 0, 16), 2 + i)}, 2,
                        1);
    tp_output(graph, all, NULL);
    cr_expect(compile((tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN}).arena_bytes == 0 &&
                  !mentions("copy into"),
              "%s", text);
}

Test(fusion, a_slice_of_an_input_is_a_view) {
    tp_output(graph, sliding(tp_slice(graph, input(TP_NSPC, 2, 96, 20), 1, 32, 64), 3), NULL);
    expect_one_pass(WHOLE_PLANES, 2L * 2 * 32 * 400);
    cr_expect(mentions("views %1") == 1 && !mentions("copy"), "%s", text);
}

Test(fusion, siblings_share_one_read) {
    tp_value x = input(TP_NCSP, 4, 64, 56);
    tp_output(graph, global(x, TP_POOL_MAX), NULL);
    tp_output(graph, global(x, TP_POOL_AVG_EXCLUDE_PAD), NULL);
    expect_one_pass((tp_compile_options){0}, 4L * 64 * (56 * 56 + 2));
}

Test(fusion, a_gate_reads_its_source_once) {
    tp_value x = input(TP_NCSP, 4, 64, 56);
    tp_value gate = tp_eltwise(graph, global(x, TP_POOL_AVG_EXCLUDE_PAD), TP_SIGMOID, 0, 0);
    tp_output(graph, tp_binary(graph, x, gate, TP_MUL), NULL);
    expect_one_pass((tp_compile_options){0}, 2L * 4 * 64 * 56 * 56);
}

/* A pool that also gives its indices is not cut into chunks. */
Test(fusion, a_plane_too_large_for_the_cache_ends_a_stage) {
    for (int has_indices = 0; has_indices < 2; has_indices++) {
        tp_value x = relu(input(TP_NCSP, 1, 1, 4096)), indices;
        const tp_value max = tp_pool_with_indices(
            graph, x, &(tp_pooling){.window_rule = TP_WINDOW_GLOBAL}, TP_INDEX_WINDOW, &indices);
        tp_output(graph, tp_binary(graph, x, max, TP_DIV), NULL);
        if (has_indices) tp_output(graph, indices, NULL);
        const tp_plan_info info = compile((tp_compile_options){0});
        cr_expect(info.stages > 1 && info.scratch_bytes < 4 << 20 &&
                      mentions(has_indices ? "would cost more" : "the chunks of a window"),
                  "%s", text);
    }
}

Test(fusion, each_boundary_has_its_reason) {
    tp_value x = input(TP_NCSP, 4, 8, 8);
    tp_value both = tp_concat(graph, (tp_value[]){relu(x), x}, 2, 1);
    tp_output(graph, tp_slice(graph, sliding(both, 3), 0, 1, 2), NULL);
    cr_expect_eq(compile((tp_compile_options){0}).stages, 3);
    cr_expect(mentions("because a concat is whole") == 1 && mentions("other images") == 1, "%s",
              text);
}

Test(fusion, equal_and_dead_nodes_cost_nothing) {
    for (int skips = 0; skips < 2; skips++) {
        tp_value x = input(TP_NCSP, 1, 8, 8);
        sliding(x, 7);
        tp_output(graph, tp_binary(graph, sliding(relu(x), 3), sliding(relu(x), 3), TP_SUB), NULL);
        compile((tp_compile_options){.skip_passes = skips ? TP_PASS_MERGE : 0});
        cr_expect(mentions("max pool") == 1 + skips && mentions("relu of") == 1 + skips, "%s",
                  text);
    }
}

Test(fusion, coarse_pools_read_the_finest) {
    tp_value x = input(TP_NSPC, 1, 64, 60);
    for (int64_t bins = 1; bins <= 6; bins += bins < 3 ? 1 : 3) {
        tp_pooling pooling = {.kind = TP_POOL_AVG_EXCLUDE_PAD,
                              .window_rule = TP_WINDOW_ADAPTIVE,
                              .output_size = {bins, bins}};
        tp_output(graph, tp_pool(graph, x, &pooling), NULL);
    }
    compile((tp_compile_options){.layout_policy = TP_POLICY_AS_GIVEN});
    cr_expect_eq(mentions("pool of %0"), 1, "%s", text);
}

Test(fusion, siblings_and_chains_share_one_conversion) {
    tp_value x = input(TP_NCSP, 1, 64, 20), sum = sliding(sliding(x, 9), 7);
    tp_output(graph, tp_binary(graph, sum, sliding(x, 13), TP_ADD), NULL);
    cr_expect_eq(compile((tp_compile_options){.layout_policy = TP_POLICY_BLOCKED8}).conversions, 2,
                 "%s", text);
    cr_expect(mentions("because the layout policy") == 1 && mentions("because the output") == 1,
              "%s", text);
}
