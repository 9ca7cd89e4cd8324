/* Strided views, in and out. */
#include <criterion/criterion.h>
#include <sys/mman.h>

#include "tests/support/draw.h"
#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static void random_views(scenario *s) {
    tp_tensor shape = draw_typed_shape(
        &s->random, random_percent(&s->random, 60) ? TP_F32 : draw_type(&s->random));
    int value = add_any_input(s, shape);
    if (random_percent(&s->random, 80))
        value = add_pool(s, value, draw_pooling(&s->random, &shape, WINDOWS_ANY));
    if (random_percent(&s->random, 35)) value = add_drawn_post_op(s, value);
    add_output(s, value);
    s->views = true;
    check_variants(s);
}

Test(views, permuted_and_with_gaps) { for_each_seed(600, random_views); }

/* Any strides will do for an input, 0 too: its values are what its buffer then holds. */
static int add_overlapping_input(scenario *s, tp_tensor view) {
    view.layout = TP_STRIDED;
    for (int axis = 0; axis < view.rank; axis++)
        view.strides[axis] = RANDOM_PICK(&s->random, int64_t, 0, 0, 1, 1, 1, 2, 2, 3, 4, 7);
    int src = add_any_input(s, view);
    buffer b = buffer_create(&view, AGAINST_END);
    buffer_write(&b, &s->values[src]);
    ref_array_destroy(&s->values[src]);
    s->values[src] = buffer_read(&b);
    buffer_destroy(&b);
    return src;
}

static void check_output(scenario *s, int value) {
    int out = add_output(s, value);
    s->nodes[out].tensor.layout = draw_dense_layout(&s->random);
    draw_options(s);
    check_on_every_isa(s);
}

static void overlapping_input(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    tp_pooling pooling = draw_pooling(&s->random, &shape, WINDOWS_ANY);
    check_output(s, add_pool(s, add_overlapping_input(s, shape), pooling));
}

Test(views, inputs_that_repeat_elements) { for_each_seed(150, overlapping_input); }

/* One vector then holds several rows, whose elements may lie side by side in any order. */
static void tiny_planes(scenario *s) {
    random_source *source = &s->random;
    tp_tensor shape = {random_percent(source, 60) ? TP_F32 : TP_BF16,
                       .rank = (int)random_int(source, 3, 5)};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            random_int(source, 1, axis == 1 ? RANDOM_PICK(source, int64_t, 1, 3, 20) : 4);
    tp_pooling pooling = draw_pooling(source, &shape, WINDOWS_SMALL);
    int value = add_pool(s, add_overlapping_input(s, shape), pooling);
    if (pooling.kind != TP_POOL_MAX) {
        add_output(s, value);
        const int grad = add_overlapping_input(s, shape_of(s, value));
        value = add_backward(s, grad, REF_NONE, TP_INDEX_WINDOW, shape, pooling);
    }
    check_output(s, add_binary(s, value, add_overlapping_input(s, shape_of(s, value)), TP_ADD));
}

Test(views, tiny_planes_with_any_strides) { for_each_seed(1000, tiny_planes); }

static tp_tensor as_view(tp_tensor shape, const int64_t *strides) {
    shape.layout = TP_STRIDED;
    for (int axis = 0; axis < shape.rank; axis++) shape.strides[axis] = strides[axis];
    return shape;
}

Test(views, the_stride_of_a_size_1_axis_means_nothing) {
    scenario *s = scenario_create(1);
    tp_tensor view = as_view((tp_tensor){.rank = 4, .dims = {2, 1, 3, 3}}, (int64_t[]){9, 1, 3, 1});
    int out =
        add_output(s, add_pool(s, add_input(s, view, DATA_RANDOM), (tp_pooling){.kernel = {2, 2}}));
    check_on_every_isa(s);
    s->nodes[0].tensor.strides[1] = INT64_MAX;
    s->nodes[out].tensor = as_view(shape_of(s, out), (int64_t[]){4, 0, 2, 1});
    check_on_every_isa(s);
    scenario_destroy(s);
}

Test(views, every_output_stride_doubled) {
    scenario *s = scenario_create(1);
    int src = add_input(s, (tp_tensor){.rank = 5, .dims = {2, 3, 3, 4, 4}}, DATA_TIES);
    for (int i = 0; i < 288; i++) s->values[src].at[i] = ref_exactly(i);
    tp_pooling pooling = {
        .kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2, 2, 2}, .stride = {2, 2, 2}};
    int out = add_output(s, add_pool(s, src, pooling));
    s->nodes[out].tensor = as_view(shape_of(s, out), (int64_t[]){24, 8, 8, 4, 2});
    check_on_every_isa(s);
    scenario_destroy(s);
}

enum { SLICES = 3 };

/* An input and two outputs, as channel slices of one NWC tensor; returns that tensor. */
static tp_tensor add_slices(scenario *s) {
    tp_tensor slice = {.type = TP_F32, .rank = 3, .dims = {2}};
    for (int axis = 1; axis < slice.rank; axis++) slice.dims[axis] = random_int(&s->random, 2, 40);
    tp_tensor whole = slice;
    whole.layout = TP_NSPC;
    whole.dims[1] *= SLICES;
    slice = as_view(slice, (int64_t[]){whole.dims[1] * whole.dims[2], 1, whole.dims[1]});
    int value = add_input(s, slice, DATA_RANDOM);
    for (int i = 1; i < SLICES; i++) {
        value = add_pool(s, value, (tp_pooling){.kernel = {3}, .pad_begin = {1}, .pad_end = {1}});
        s->nodes[add_output(s, value)].tensor = slice;
    }
    return whole;
}

static void check_slices(trial *t, const tp_tensor *whole) {
    buffer shared = buffer_create(whole, AGAINST_END);
    buffer slices[SLICES];
    for (size_t i = 0; i < SLICES; i++) {
        slices[i] = t->buffers[i];
        slices[i].data = shared.data + i * (size_t)whole->dims[1] / SLICES * sizeof(float);
        t->bindings[i].data = slices[i].data;
    }
    buffer_write(&slices[0], &t->scenario->values[0]);
    trial_run(t);
    for (size_t i = 0; i < SLICES; i++) {
        buffer_fault fault = buffer_consume(&slices[i], &t->scenario->values[t->nodes[i]]);
        trial_require(t, !fault.text[0], fault.text);
    }
    t->bindings[2].data = slices[2].data - sizeof(float);
    EXPECT_INVALID(tp_run(t->plan, t->bindings, t->count), "data|overlaps?");
    trial_require(t, !buffer_find_write(&shared).text[0], "a write outside the slices");
    buffer_destroy(&shared);
}

static void interleaved(scenario *s) {
    tp_tensor whole = add_slices(s);
    for (int i = 0; i < test_isas()->count; i++) {
        draw_options(s);
        s->options.max_isa = test_isas()->at[i];
        trial *t = trial_open(s, test_device());
        check_slices(t, &whole);
        trial_close(t);
    }
}

Test(views, interleaved_slices_do_not_overlap) { for_each_seed(50, interleaved); }

Test(views, an_output_that_overlaps_itself_is_refused) {
    static const int64_t strides[][3] = {{24, 8, 0}, {24, 7, 1}, {8, 8, 1}, {23, 1, 3}};
    tp_tensor shape = {.rank = 3, .dims = {2, 3, 8}};
    for (size_t i = 0; i < COUNT_OF(strides); i++) {
        tp_graph *graph = create_graph();
        tp_tensor view = as_view(shape, strides[i]);
        tp_output(graph, tp_input(graph, &shape), &view);
        EXPECT_INVALID(compile_and_destroy(graph, NULL), "strides");
    }
}

/* The view spans over 2 GiB, of which only a few pages are ever written. */
Test(views, the_taps_of_a_window_may_lie_gigabytes_apart) {
    enum { CHANNELS = 16, PITCH = 16384, DILATION = 33000, WINDOWS = 64 };
    const tp_tensor view = {
        TP_F32, TP_STRIDED, 3, {1, CHANNELS, DILATION + WINDOWS}, .strides = {0, 1, PITCH}};
    const size_t bytes = tp_tensor_bytes(&view);
    float *x = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(x, MAP_FAILED);
    for (int64_t w = 0; w < WINDOWS; w++) x[(DILATION + w) * PITCH] = (float)w;
    tp_graph *graph = create_graph();
    const tp_value input = tp_input(graph, &view);
    const tp_value output = tp_output(
        graph, tp_pool(graph, input, &(tp_pooling){.kernel = {2}, .dilation = {DILATION}}),
        &(tp_tensor){.layout = TP_NSPC});
    float y[WINDOWS][CHANNELS];
    tp_plan *plan = must_compile(graph, NULL);
    REQUIRE_OK(tp_run(
        plan, (tp_binding[]){{input, x, .bytes = bytes}, {output, y, .bytes = sizeof y}}, 2));
    for (int w = 0; w < WINDOWS; w++) cr_expect_eq(y[w][0], (float)w);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    munmap(x, bytes);
}
