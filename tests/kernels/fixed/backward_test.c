/* Sizes that the drawn cases do not reach, and the bits of results that are cut into other tiles.
 */
#include <criterion/criterion.h>

#include <stdlib.h>

#include "tests/reference/window.h"
#include "tests/support/draw.h"
#include "tests/support/explanation.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

/* A pool of new data, and its backward. */
static void add_round_trip(scenario *s, tp_tensor shape, tp_pooling pooling,
                           tp_index_format format) {
    const int src = add_input(s, shape, DATA_RANDOM);
    const bool max = pooling.kind == TP_POOL_MAX;
    const int pool =
        max ? add_pool_with_indices(s, src, pooling, format) : add_pool(s, src, pooling);
    const int grad = add_input(s, shape_of(s, pool), DATA_RANDOM);
    add_output(s, add_backward(s, grad, max ? pool + 1 : REF_NONE, format, shape, pooling));
}

Test(backward, a_plane_with_more_places_than_floats_divide_exactly) {
    const tp_tensor shape = {.type = TP_F32, .rank = 4, .dims = {1, 1, 1449, 1451}};
    const tp_pooling pooling = {.kernel = {2, 3}, .stride = {40, 33}, .dilation = {2, 1}};
    scenario *s = scenario_create(1);
    add_round_trip(s, shape, pooling, TP_INDEX_TENSOR_REVERSED);
    add_output(s, add_unpool(s, 1, 2, TP_INDEX_TENSOR_REVERSED, shape, pooling));
    check_once(s);
    scenario_destroy(s);
}

Test(backward, windows_that_lie_almost_wholly_in_padding) {
    const tp_tensor shape = {.type = TP_F32, .layout = TP_NSPC, .rank = 4, .dims = {2, 3, 4, 5}};
    /* Either side of the most taps whose digits floats find exactly, and more than vectors take. */
    for (const int64_t *side = (int64_t[]){1023, 1024, 40000, 0}; *side; side++) {
        for (tp_pool_kind kind = TP_POOL_MAX; kind < TP_POOL_LP; kind++) {
            scenario *s = scenario_create(1);
            add_round_trip(s, shape,
                           (tp_pooling){.kind = kind,
                                        .kernel = {*side, *side},
                                        .pad_begin = {*side - 1, *side - 2},
                                        .pad_end = {1, 2}},
                           TP_INDEX_WINDOW);
            check_on_every_isa(s);
            scenario_destroy(s);
        }
    }
}

Test(backward, vast_strides_and_dilations) {
    const int64_t vast = 1LL << 60;
    const tp_pooling poolings[] = {
        {.kernel = {2}, .dilation = {vast}, .pad_begin = {vast}, .pad_end = {1}},
        {.kernel = {3}, .stride = {vast}, .pad_begin = {vast}, .pad_end = {2 * vast}},
        {.kernel = {3},
         .stride = {vast},
         .dilation = {vast},
         .pad_begin = {2 * vast},
         .pad_end = {2 * vast}}};
    for (size_t i = 0; i < 3 * COUNT_OF(poolings); i++) {
        tp_pooling pooling = poolings[i / 3];
        pooling.kind = i % 3 ? TP_POOL_MAX : TP_POOL_AVG_EXCLUDE_PAD;
        scenario *s = scenario_create(1);
        add_round_trip(s, (tp_tensor){.type = TP_F32, .rank = 3, .dims = {2, 5, 20}}, pooling,
                       i % 3 == 2 ? TP_INDEX_TENSOR : TP_INDEX_WINDOW);
        check_every_combination(s);
        scenario_destroy(s);
    }
}

static void other_tiles(scenario *s) {
    const tp_tensor shape =
        draw_typed_shape(&s->random, (tp_type)random_int(&s->random, TP_F32, TP_F16));
    const tp_pooling pooling = random_percent(&s->random, 30)
                                   ? draw_any_rule(&s->random, &shape)
                                   : draw_pooling(&s->random, &shape, WINDOWS_ANY);
    add_round_trip(s, shape, pooling, TP_INDEX_WINDOW);
    draw_layouts(s, draw_dense_layout(&s->random));
    s->options.max_isa = test_isas()->at[random_int(&s->random, 0, test_isas()->count - 1)];
    s->options.tile_bytes = 1 << 30;
    trial *t = trial_open(s, test_device());
    trial_run(t);
    const uint64_t whole = trial_digest(t);
    for (s->options.tile_bytes = 1; s->options.tile_bytes < 1 << 17; s->options.tile_bytes <<= 7) {
        trial_verify(t);
        trial_compile(t, test_device());
        trial_run(t);
        trial_require(t, trial_digest(t) == whole, "the bits depend on the tiles");
    }
    trial_close(t);
}

Test(backward, tiles_do_not_change_the_bits) { for_each_seed(600, other_tiles); }

/* A plan that reverses a pool of `src`, with flat indices if it is a max. */
static tp_plan *compile_reversal(const tp_tensor *src, const tp_pooling *pooling, bool is_unpool) {
    ref_geometry geometry;
    cr_assert(ref_geometry_of(src, pooling, &geometry));
    tp_tensor pooled = with_type(geometry.result, src->type);
    tp_graph *graph = create_graph();
    const tp_value values = tp_input(graph, &pooled);
    pooled.type = TP_S64;
    const bool is_max = pooling->kind == TP_POOL_MAX;
    const tp_value indices = is_max ? tp_input(graph, &pooled) : (tp_value){0};
    const tp_index_format format = is_max ? TP_INDEX_PLANE : TP_INDEX_WINDOW;
    tp_output(
        graph,
        (is_unpool ? tp_unpool : tp_pool_backward)(graph, values, indices, format, src, pooling),
        NULL);
    tp_plan *plan;
    cr_assert_eq(tp_compile(test_device(), graph, NULL, &plan), TP_OK, "%s", tp_last_error());
    tp_graph_destroy(graph);
    return plan;
}

Test(backward, no_tile_cuts_a_plane_of_an_unpool_with_flat_indices) {
    const tp_tensor src = {.type = TP_F32, .rank = 4, .dims = {1, 2, 2048, 2048}};
    tp_plan *plan = compile_reversal(&src, &(tp_pooling){.kernel = {2, 2}, .stride = {2, 2}}, true);
    char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
    cr_expect_eq(count_mentions(text, "grid 1x2x1x1 "), 1, "%s", text);
    free(text);
    tp_plan_destroy(plan);
}

Test(backward, scratch_does_not_grow_with_a_row) {
    const tp_tensor src = {.type = TP_BF16, .rank = 3, .dims = {1, 1, 1 << 30}};
    const tp_pooling poolings[] = {{.kernel = {400}, .stride = {160}},
                                   {.kernel = {1025}},
                                   {.window_rule = TP_WINDOW_ADAPTIVE, .output_size = {3}}};
    for (size_t i = 0; i < 2 * COUNT_OF(poolings); i++) {
        tp_pooling pooling = poolings[i / 2];
        pooling.kind = i % 2 ? TP_POOL_MAX : TP_POOL_AVG_EXCLUDE_PAD;
        tp_plan *plan = compile_reversal(&src, &pooling, false);
        tp_plan_info info;
        cr_assert_eq(tp_plan_query(plan, &info), TP_OK);
        cr_expect_lt(info.scratch_bytes, 4 << 20, "pooling %zu", i);
        tp_plan_destroy(plan);
    }
}
