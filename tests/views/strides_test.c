/* Negative strides, in inputs and outputs. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/reference/ops.h"
#include "tests/support/checked_graph.h"
#include "tests/support/draw.h"
#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

/* Dense but for the axes that have their bit in `flips`, and for a gap after each row. */
static tp_tensor flipped(tp_tensor shape, bool is_nspc, unsigned flips, int64_t gap) {
    int64_t stride = 1;
    for (int i = shape.rank - 1; i >= 0; i--) {
        const int axis = !is_nspc || i == 0 ? i : i == shape.rank - 1 ? 1 : i + 1;
        shape.strides[axis] = flips >> axis & 1 ? -stride : stride;
        stride =
            stride * (shape.dims[axis] ? shape.dims[axis] : 1) + (axis == shape.rank - 1 ? gap : 0);
    }
    shape.layout = TP_STRIDED;
    return shape;
}

/* Most keep their rows ascending, so that pipelines take them where they lie. */
static tp_tensor draw_flipped(random_source *source, tp_tensor shape, bool is_nspc) {
    unsigned flips = (unsigned)random_bits(source);
    if (random_percent(source, 70)) flips &= ~(1U << (shape.rank - 1) | (unsigned)is_nspc << 1);
    return flipped(shape, is_nspc, flips, RANDOM_PICK(source, int64_t, 0, 0, 0, 1, 5000));
}

static int flipped_input(checked_graph *g, tp_tensor shape, bool is_nspc) {
    random_source *source = &g->scenario->random;
    ref_array numbers = ref_array_create(&shape, shape.type, TP_F32);
    fill_data(source, &numbers, DATA_RANDOM);
    return checked_input(g, draw_flipped(source, shape, is_nspc), numbers);
}

static void pools_and_maps(scenario *s) {
    random_source *source = &s->random;
    checked_graph *g = checked_create(s);
    const bool is_nspc = random_percent(source, 40);
    const tp_type type = RANDOM_PICK(source, tp_type, TP_F32, TP_F32, TP_U8, TP_F16, TP_S32);
    const tp_tensor shape = draw_dims(source, type, RANDOM_PICK(source, int64_t, 200, 2500));
    int value = flipped_input(g, shape, is_nspc);
    if (random_percent(source, 70))
        value = checked_pool(g, value, draw_pooling(source, &shape, WINDOWS_ANY));
    if (ref_count(shape_at(g, value)) < 20000 && random_percent(source, 60)) {
        const tp_tensor other = random_percent(source, 70)
                                    ? *shape_at(g, value)
                                    : draw_broadcast(source, *shape_at(g, value));
        value = checked_binary(g, value, flipped_input(g, other, is_nspc), TP_MAX);
    }
    const tp_tensor as = draw_flipped(source, *shape_at(g, value), is_nspc);
    checked_output(g, value, random_percent(source, 60) ? &as : NULL);
    checked_run_drawn(g);
}

Test(strides, of_either_sign_around_pools_and_maps) { for_each_seed(500, pools_and_maps); }

/* A border that repeats a window's own taps changes no maximum, and weights of 1 give a sum. */
static void borders_and_weights(scenario *s) {
    random_source *source = &s->random;
    checked_graph *g = checked_create(s);
    const bool is_nspc = random_percent(source, 40);
    const tp_tensor shape =
        draw_dims(source, RANDOM_PICK(source, tp_type, TP_F32, TP_U8, TP_S16, TP_F64), 2500);
    const int x =
        checked_input(g, draw_flipped(source, shape, is_nspc), draw_numbers(source, &shape));
    tp_pooling window = {.window_rule = TP_WINDOW_SAME_UPPER};
    tp_tensor kernel = {TP_F32, .rank = shape.rank, .dims = {1, 1}};
    for (int i = 0; i < shape.rank - 2; i++)
        window.kernel[i] = kernel.dims[2 + i] = RANDOM_PICK(source, int64_t, 1, 3, 3, 5);
    tp_pooling plain = window;
    tp_value y;
    if (random_percent(source, 50)) {
        window.border = (tp_border)random_int(source, TP_BORDER_EDGE, TP_BORDER_SYMMETRIC);
        y = tp_pool(g->graph, g->at[x].value, &window);
    } else {
        ref_array ones = ref_array_create(&kernel, TP_F32, TP_F32);
        fill_cycle(&ones, (double[]){1}, 1);
        const int weights = checked_input(g, draw_storage(source, kernel), ones);
        y = tp_correlate(g->graph, g->at[x].value, g->at[weights].value, &window);
        plain.kind = TP_POOL_SUM;
    }
    checked_drawn_output(g, checked_add(g, y, ref_pool(&g->at[x].expected, &plain)));
    checked_run_drawn(g);
}

Test(strides, under_borders_and_weights) { for_each_seed(200, borders_and_weights); }

static void flipped_indices(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_tensor shape = draw_dims(&s->random, TP_F32, 1500);
    const int x = flipped_input(g, shape, random_percent(&s->random, 40));
    tp_pooling pooling = draw_pooling(&s->random, &shape, WINDOWS_SMALL);
    set_kind(&s->random, &pooling, TP_POOL_MAX);
    const tp_index_format format =
        RANDOM_PICK(&s->random, tp_index_format, TP_INDEX_WINDOW, TP_INDEX_PLANE);
    tp_value found;
    const int y =
        checked_add(g, tp_pool_with_indices(g->graph, g->at[x].value, &pooling, format, &found),
                    ref_pool(&g->at[x].expected, &pooling));
    const int indices =
        checked_add(g, found, ref_pool_indices(&g->at[x].expected, &pooling, format));
    const int grad = flipped_input(g, *shape_at(g, y), false);
    const int back = checked_add(
        g, tp_pool_backward(g->graph, g->at[grad].value, found, format, &shape, &pooling),
        ref_pool_backward(&g->at[grad].expected, &g->at[indices].expected, format, &shape,
                          &pooling));
    const int results[] = {y, indices, back};
    for (int i = 0; i < 3; i++) {
        const tp_tensor as = draw_flipped(&s->random, *shape_at(g, results[i]), false);
        checked_output(g, results[i], &as);
    }
    checked_run_drawn(g);
}

Test(strides, around_indices_and_backward_pools) { for_each_seed(150, flipped_indices); }

static void upside_down(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_tensor shape = {TP_F32, .rank = 4, .dims = {2, 3, 40, 100}};
    const int x = checked_input(g, flipped(shape, false, 7, 0), draw_numbers(&s->random, &shape));
    const int pooled = checked_pool(g, x, (tp_pooling){.kernel = {3, 3}});
    const int y = checked_binary(g, pooled, pooled, TP_ADD);
    const tp_tensor as = flipped(*shape_at(g, y), false, 5, 0);
    checked_output(g, y, &as);
    const tp_plan_info info = checked_run(g);
    cr_expect_eq(info.stages, 1);
    cr_expect_eq(info.conversions, 0);
}

Test(strides, outer_flips_need_no_copy) { for_each_seed(1, upside_down); }

Test(strides, count_by_their_size) {
    tp_tensor view = {TP_F32, TP_STRIDED, 3, {2, 3, 4}, .strides = {-24, 8, -1}};
    cr_expect_eq(tp_tensor_bytes(&view), 4 * (24 + 16 + 3 + 1));
    view.strides[0] = INT64_MIN;
    cr_expect_eq(tp_tensor_bytes(&view), 0);
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {2, 3, 4}});
    tp_output(graph, x, &(tp_tensor){.layout = TP_STRIDED, .strides = {12, -3, 1}});
    EXPECT_INVALID(compile_and_destroy(graph, NULL), "overlap");
}

/* DLPack's DLTensor. */
typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    const int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

/* The even elements, backward, go to the odd ones. DLPack points to element 0. */
Test(strides, come_from_dlpack_and_are_checked_for_overlap) {
    float cells[8] = {0, -1, 2, -1, 4, -1, 6, -1};
    const dl_tensor even = {cells + 6, 1, 0, 1, 2, 32, 1, (int64_t[]){4}, (int64_t[]){-2}, 0};
    tp_tensor tensor;
    REQUIRE_OK(tp_dlpack_describe(&even, 0, &tensor));
    cr_expect_eq(tensor.strides[2], -2);
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &tensor);
    const tp_value y =
        tp_output(graph, x, &(tp_tensor){.layout = TP_STRIDED, .strides = {0, 0, 2}});
    tp_plan *plan = must_compile(graph, NULL);
    tp_binding bindings[2] = {[1] = {y, cells, 7 * sizeof *cells, 0}};
    REQUIRE_OK(tp_dlpack_bind(plan, x, &even, &bindings[0]));
    cr_expect_eq(bindings[0].data, cells);
    EXPECT_INVALID(tp_run(plan, bindings, 2), "overlaps");
    bindings[1].data = cells + 1;
    REQUIRE_OK(tp_run(plan, bindings, 2));
    const float expected[8] = {0, 6, 2, 4, 4, 2, 6, 0};
    for (int i = 0; i < 8; i++) cr_expect_eq(cells[i], expected[i], "cell %d", i);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}
