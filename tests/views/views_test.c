/* Permutes and reshapes: their results, their gradients, what they cost, and bad calls. */
#include <criterion/criterion.h>
#include <string.h>

#include "tables/types.h"
#include "tests/reference/ops.h"
#include "tests/support/checked_graph.h"
#include "tests/support/draw.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"

static void views_alone(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_type type = (tp_type)random_int(&s->random, TP_F32, TPI_TYPES - 1);
    int value = checked_drawn_input(g, draw_dims(&s->random, type, 4000));
    for (int64_t i = random_int(&s->random, 1, 4); i > 0; i--) value = checked_drawn_view(g, value);
    checked_drawn_output(g, value);
    checked_run_drawn(g);
}

Test(views, keep_the_elements_of_every_type) { for_each_seed(500, views_alone); }

static bool same_dims(const tp_tensor *a, const tp_tensor *b) {
    return a->rank == b->rank && !memcmp(a->dims, b->dims, sizeof a->dims);
}

/* Gives an earlier value with the same dims if there is one, or a new input that may broadcast. */
static int draw_partner(checked_graph *g, int value) {
    random_source *source = &g->scenario->random;
    for (int v = (int)random_int(source, 0, g->count); v < g->count; v++)
        if (v != value && same_dims(shape_at(g, v), shape_at(g, value))) return v;
    const tp_tensor shape = *shape_at(g, value);
    return checked_drawn_input(g,
                               random_percent(source, 50) ? shape : draw_broadcast(source, shape));
}

static int draw_slice(checked_graph *g, int value) {
    random_source *source = &g->scenario->random;
    const int axis = (int)random_int(source, 0, shape_at(g, value)->rank - 1);
    const int64_t dim = shape_at(g, value)->dims[axis], begin = random_int(source, 0, dim / 3);
    const int64_t end = dim - random_int(source, 0, dim / 3);
    return checked_add(g, tp_slice(g->graph, g->at[value].value, axis, begin, end),
                       ref_slice(&g->at[value].expected, axis, begin, end));
}

static int draw_concat(checked_graph *g, int value) {
    const int axis = (int)random_int(&g->scenario->random, 0, shape_at(g, value)->rank - 1);
    const int other = checked_binary(g, value, draw_partner(g, value), TP_MIN);
    const tp_value parts[] = {g->at[value].value, g->at[other].value};
    const ref_array *arrays[] = {&g->at[value].expected, &g->at[other].expected};
    return checked_add(g, tp_concat(g->graph, parts, 2, axis), ref_concat(arrays, 2, axis));
}

/* A pool along any axes, as a caller builds it. */
static int draw_pool_between_permutes(checked_graph *g, int value) {
    const int rank = shape_at(g, value)->rank;
    const int shift = (int)random_int(&g->scenario->random, 1, 2);
    int order[TP_MAX_RANK], inverse[TP_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) inverse[order[axis] = (axis + shift) % rank] = axis;
    return checked_permute(g, checked_drawn_pool(g, checked_permute(g, value, order)), inverse);
}

static int draw_node(checked_graph *g, int value) {
    switch (random_int(&g->scenario->random, 0, 10)) {
    case 0: return checked_drawn_pool(g, value);
    case 1: return draw_slice(g, value);
    case 2: return ref_count(shape_at(g, value)) > 8000 ? value : draw_concat(g, value);
    case 3:
    case 4: return draw_pool_between_permutes(g, value);
    case 5:
    case 6: return checked_binary(g, value, draw_partner(g, value), TP_MAX);
    case 7: return checked_binary(g, draw_partner(g, value), value, TP_SUB);
    default: return checked_drawn_view(g, value);
    }
}

static void views_in_graphs(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_type type = RANDOM_PICK(&s->random, tp_type, TP_F32, TP_F32, TP_F16, TP_S8, TP_S32);
    int value = checked_drawn_input(g, draw_dims(&s->random, type, 3000));
    int outputs[4], count = 0;
    for (int64_t i = random_int(&s->random, 2, 9); i > 0; i--) {
        if (count < 3 && random_percent(&s->random, 15)) {
            outputs[count++] = value;
            value = (int)random_int(&s->random, 0, g->count - 1);
        }
        value = draw_node(g, value);
    }
    outputs[count++] = value;
    for (int i = 0; i < count; i++) checked_drawn_output(g, outputs[i]);
    checked_run_drawn(g);
}

Test(views, among_pools_maps_slices_and_concats) { for_each_seed(900, views_in_graphs); }

/* Each element of x holds its own index, so the view shows where each gradient must go. */
static void gradients_of_views(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_tensor shape = draw_dims(&s->random, TP_F32, 2000);
    const ref_array indices = ref_array_create(&shape, TP_F32, TP_F32);
    for (int64_t i = 0; i < ref_count(&shape); i++) indices.at[i] = ref_exactly((double)i);
    const int x = checked_input(g, draw_storage(&s->random, shape), indices);
    int y = x;
    for (int64_t i = random_int(&s->random, 1, 3); i > 0; i--) y = checked_drawn_view(g, y);
    const int seed = checked_drawn_input(g, *shape_at(g, y));
    const ref_array expected = ref_array_create(&shape, TP_F32, TP_F32);
    for (int64_t i = 0; i < ref_count(&shape); i++) {
        const double index = g->at[y].expected.at[i].low;
        expected.at[(int64_t)index] =
            ref_either_zero(ref_exactly(2 * index * g->at[seed].expected.at[i].low));
    }
    const tp_value square = tp_eltwise(g->graph, g->at[y].value, TP_SQUARE, 0, 0);
    const tp_value gradient = gradient_of_sum(g->graph, square, g->at[seed].value, g->at[x].value);
    checked_drawn_output(g, checked_add(g, gradient, expected));
    checked_run_drawn(g);
}

Test(views, pass_gradients_back) { for_each_seed(200, gradients_of_views); }

/* A 3x3 maximum of an image whose axes are H, W and C. */
static int filter_image(checked_graph *g, int image) {
    const int64_t *dims = shape_at(g, image)->dims, batch[] = {1, dims[0], dims[1], dims[2]};
    const int planes = checked_permute(g, checked_reshape(g, image, 4, batch), (int[]){0, 3, 1, 2});
    const int pooled = checked_pool(
        g, planes, (tp_pooling){.kernel = {3, 3}, .window_rule = TP_WINDOW_SAME_UPPER});
    return checked_reshape(g, checked_permute(g, pooled, (int[]){0, 2, 3, 1}), 3, dims);
}

static void filters_of_an_image(scenario *s) {
    const tp_tensor shape = {TP_F32, .rank = 3,
                             .dims = {40, 50, RANDOM_PICK(&s->random, int64_t, 1, 3, 16)}};
    checked_graph *g = checked_create(s);
    const int x = checked_input(g, shape, draw_numbers(&s->random, &shape));
    const int mask = checked_input(g, shape, draw_numbers(&s->random, &shape));
    const int masked = checked_binary(g, x, mask, TP_MIN);
    const int once = checked_binary(g, filter_image(g, masked), mask, TP_SUB);
    const int offset = checked_binary(g, mask, mask, TP_ADD);
    const int twice = checked_binary(g, offset, filter_image(g, once), TP_ADD);
    checked_output(g, checked_binary(g, masked, twice, TP_SUB), &(tp_tensor){.layout = TP_NCSP});
    s->options.layout_policy = TP_POLICY_AS_GIVEN;
    const tp_plan_info info = checked_run(g);
    cr_expect_eq(info.stages, 1);
    cr_expect_eq(info.conversions, 0);
    cr_expect_eq(info.arena_bytes, 0);
}

Test(views, cost_nothing_around_pools) { for_each_seed(12, filters_of_an_image); }

static void reshaped_ports(scenario *s) {
    const tp_tensor shape = {TP_F32, .rank = 5, .dims = {2, 3, 4, 5, 40}};
    checked_graph *g = checked_create(s);
    const int x = checked_input(g, shape, draw_numbers(&s->random, &shape));
    const int rest = checked_add(g, tp_slice(g->graph, g->at[x].value, 0, 1, 2),
                                 ref_slice(&g->at[x].expected, 0, 1, 2));
    const int pooled =
        checked_drawn_pool(g, checked_reshape(g, rest, 4, (int64_t[]){1, 2, 30, 40}));
    checked_output(g, checked_reshape(g, pooled, 3, (int64_t[]){24, 10, 10}), NULL);
    const tp_plan_info info = checked_run(g);
    cr_expect_eq(info.stages, 1);
    cr_expect_eq(info.arena_bytes, 0);
}

Test(views, reshapes_of_ports_are_no_copies) { for_each_seed(3, reshaped_ports); }

static tp_status try_permute(int64_t images, const int *order) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {images, 3, 4}});
    tp_output(graph, tp_permute(graph, x, order), NULL);
    return compile_and_destroy(graph, NULL);
}

static tp_status try_reshape(int64_t images, int rank, const int64_t *dims) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {images, 3, 4}});
    tp_output(graph, tp_reshape(graph, x, rank, dims), NULL);
    return compile_and_destroy(graph, NULL);
}

Test(views, refuse_bad_calls) {
    EXPECT_INVALID(try_permute(2, NULL), "order");
    EXPECT_INVALID(try_permute(2, (int[]){0, 1, 1}), "order");
    EXPECT_INVALID(try_permute(2, (int[]){0, 1, 3}), "order");
    EXPECT_INVALID(try_permute(2, (int[]){-1, 1, 0}), "order");
    EXPECT_INVALID(try_permute(0, (int[]){2, 1, 0}), "empty");
    EXPECT_INVALID(try_reshape(2, 3, NULL), "dims");
    EXPECT_INVALID(try_reshape(2, 2, (int64_t[]){6, 4}), "rank");
    EXPECT_INVALID(try_reshape(2, 6, (int64_t[]){1, 1, 1, 1, 6, 4}), "rank");
    EXPECT_INVALID(try_reshape(2, 3, (int64_t[]){2, 3, 5}), "elements");
    EXPECT_INVALID(try_reshape(2, 3, (int64_t[]){-1, 3, 4}), "dims");
    EXPECT_INVALID(try_reshape(0, 3, (int64_t[]){1, 3, 0}), "dims");
    EXPECT_INVALID(try_reshape(2, 3, (int64_t[]){INT64_MAX, INT64_MAX, 24}), "dims");
    cr_expect_eq(tp_permute(NULL, (tp_value){0}, NULL).id, 0);
    cr_expect_eq(tp_reshape(NULL, (tp_value){0}, 3, NULL).id, 0);
}

Test(views, take_empty_values) {
    cr_expect_eq(try_permute(0, (int[]){1, 0, 2}), TP_OK, "%s", tp_last_error());
    cr_expect_eq(try_reshape(0, 4, (int64_t[]){5, 0, 2, 2}), TP_OK, "%s", tp_last_error());
}
