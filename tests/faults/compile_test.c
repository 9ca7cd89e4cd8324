/* Random graphs and their gradients are built and compiled while each allocation fails in turn. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/plan/device.h"
#include "tests/faults/fault.h"
#include "tests/support/draw.h"
#include "tests/support/draw_pipeline.h"
#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

typedef struct {
    scenario *scenario;
    bool has_gradient;
    tp_device *device;
} job;

static void expect_fault_or_success(tp_status status) {
    cr_assert_eq(status, fault_has_struck() ? TP_OUT_OF_MEMORY : TP_OK, "%s", tp_last_error());
    cr_assert(status == TP_OK || strstr(tp_last_error(), "out of memory"), "%s", tp_last_error());
}

static void no_lock(void *context) { (void)context; }

/* A device keeps code after its plans are gone, so each try lends it a cache of its own. */
static void compile(void *context) {
    const job *work = context;
    const scenario *s = work->scenario;
    tp_graph *graph = NULL;
    tp_plan *plan = NULL;
    tp_value values[MAX_NODES] = {{0}}, gradient = {0};
    tpi_code_cache *const own = work->device->code_cache, *lent = NULL;
    tp_status status = tpi_code_cache_create((tpi_code_lock){no_lock, no_lock, NULL}, false, &lent);
    work->device->code_cache = lent;
    if (status == TP_OK) status = tp_graph_create(&graph);
    if (status == TP_OK) {
        add_to_graph(graph, s, values);
        if (work->has_gradient) {
            tp_gradients(graph,
                         &(tp_gradient_request){.outputs = &values[s->count - 1],
                                                .output_count = 1,
                                                .inputs = values,
                                                .input_count = 1},
                         &gradient);
            tp_output(graph, gradient, NULL);
        }
        status = tp_compile(work->device, graph, &s->options, &plan);
    }
    expect_fault_or_success(status);
    cr_assert_eq(plan != NULL, status == TP_OK);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    if (lent) tpi_code_cache_destroy(lent);
    work->device->code_cache = own;
}

static void sweep(scenario *s) {
    job work = {s, random_percent(&s->random, 30), test_device()};
    add_tangled_graph(s, work.has_gradient ? TANGLE_SMOOTH : TANGLE_ANYTHING);
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    cr_assert_gt(for_each_fault(FAULT_HEAP, compile, &work), 20);
}

Test(compile, every_refused_allocation_gives_a_status_and_leaks_nothing, .init = use_faulty_heap) {
    for_each_seed(60, sweep);
}

static void split_gradients(void *context) {
    const scenario *s = context;
    tp_graph *graph = NULL, *backward = NULL;
    tp_value values[MAX_NODES] = {{0}}, gradient;
    tp_status status = tp_graph_create(&graph);
    if (status == TP_OK) status = tp_graph_create(&backward);
    if (status == TP_OK) {
        add_to_graph(graph, s, values);
        int last = s->count - 1;
        while (last > 0 && shape_of(s, last).type != TP_F32) last--;
        const tp_saving saving = s->count % 2 ? TP_SAVE_BY_COST : TP_SAVE_NONE;
        const tp_gradient_request request = {&values[last],   NULL, 1, values, 1, backward,
                                             .saving = saving};
        status = tp_gradients(graph, &request, &gradient);
    }
    expect_fault_or_success(status);
    tp_graph_destroy(graph), tp_graph_destroy(backward);
}

static void sweep_saving(scenario *s) {
    add_tangled_graph(s, TANGLE_SMOOTH);
    cr_assert_gt(for_each_fault(FAULT_HEAP, split_gradients, s), 5);
}

Test(compile, so_does_one_in_the_choice_of_what_to_save, .init = use_faulty_heap) {
    for_each_seed(60, sweep_saving);
}

static void sweep_pipeline(scenario *s) {
    job work = {s, false, test_device()};
    add_pipeline_graph(s);
    draw_pipeline_variant(s, draw_dense_layout(&s->random));
    cr_assert_gt(for_each_fault(FAULT_HEAP, compile, &work), 20);
}

/* One program evaluates all of these, and its frames outgrow their first block. */
static void sweep_unrolled_chain(scenario *s) {
    job work = {s, false, test_device()};
    int value = add_input(s, (tp_tensor){TP_F32, .rank = 4, .dims = {1, 1, 7, 7}}, DATA_RANDOM);
    for (int i = 0; i < 5; i++) value = add_pool(s, value, (tp_pooling){.kernel = {2, 2}});
    add_output(s, value);
    cr_assert_gt(for_each_fault(FAULT_HEAP, compile, &work), 20);
}

Test(compile, so_does_one_in_a_pipeline_of_windows, .init = use_faulty_heap) {
    for_each_seed(20, sweep_pipeline);
    for_each_seed(1, sweep_unrolled_chain);
}

static void compile_image_filters(void *device) {
    static const uint8_t cross[] = {0, 1, 0, 1, 1, 1, 0, 1, 0};
    const tp_pooling erosion = {TP_POOL_MIN, .kernel = {3, 3}, .window_rule = TP_WINDOW_SAME_UPPER,
                                .border = TP_BORDER_REFLECT, .footprint = cross};
    const tp_pooling mirrored = {.window_rule = TP_WINDOW_SAME_UPPER, .border = TP_BORDER_REFLECT};
    const tp_padding padding = {{2, 1}, {0, 3}, .border = {TP_BORDER_WRAP, TP_BORDER_EDGE}};
    tp_device *const own = device;
    tp_graph *graph = NULL;
    tp_plan *plan = NULL;
    tpi_code_cache *const cache = own->code_cache, *lent = NULL;
    tp_status status = tpi_code_cache_create((tpi_code_lock){no_lock, no_lock, NULL}, false, &lent);
    own->code_cache = lent;
    if (status == TP_OK) status = tp_graph_create(&graph);
    if (status == TP_OK) {
        const tp_value image =
            tp_input(graph, &(tp_tensor){TP_U16, .rank = 4, .dims = {2, 3, 9, 20}});
        const tp_value weights =
            tp_input(graph, &(tp_tensor){TP_F64, .rank = 4, .dims = {1, 1, 1, 5}});
        tp_value x = tp_pad(graph, tp_pool(graph, image, &erosion), &padding), gradient;
        const tp_value real = tp_convert(graph, x, TP_F64, TP_OVERFLOW_SPECIAL);
        const tp_value square = tp_binary(graph, real, real, TP_MUL);
        x = tp_binary(graph, tp_correlate(graph, real, weights, &mirrored),
                      tp_correlate(graph, square, weights, &mirrored), TP_ADD);
        x = tp_permute(graph, x, (int[]){0, 1, 3, 2});
        x = tp_reduce(graph, tp_reshape(graph, x, 3, (int64_t[]){6, 24, 11}), TP_REDUCE_MEAN, 5, 0);
        tp_gradients(graph, &(tp_gradient_request){&x, NULL, 1, &real, .input_count = 1},
                     &gradient);
        tp_output(graph, x, NULL);
        tp_output(graph, gradient, NULL);
        tp_halo_info halo = {0};
        status = tp_halo(graph, x, image, &halo);
    }
    if (status == TP_OK) status = tp_compile(own, graph, NULL, &plan);
    expect_fault_or_success(status);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    if (lent) tpi_code_cache_destroy(lent);
    own->code_cache = cache;
}

Test(compile, and_one_among_borders_footprints_weights_and_views, .init = use_faulty_heap) {
    cr_assert_gt(for_each_fault(FAULT_HEAP, compile_image_filters, test_device()), 20);
}

static int never_runs(void *context, const tp_custom_call *call) {
    return (void)context, (void)call, 1;
}

/* Its gradient is the same op of the result's gradient and the operand. */
static tp_value add_custom(void *context, tp_graph *graph, const tp_forward *forward,
                           tp_value value, int operand) {
    const tp_custom_op op = {"own", never_runs, add_custom, context, .context_bytes = sizeof(int)};
    const tp_value other = forward ? tp_forward_operand(forward, operand) : value;
    return tp_custom(
        graph, &op, (tp_operand[]){{.value = tp_name(graph, value, "given")}, {.value = other}}, 2);
}

static void differentiate_custom_ops(void *saving) {
    tp_graph *graph = NULL, *backward = NULL;
    tp_status status = tp_graph_create(&graph);
    if (status == TP_OK) status = tp_graph_create(&backward);
    if (status == TP_OK) {
        const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {2, 3, 9}});
        tp_value y = x, gradient;
        for (int i = 0; i < 2; i++) y = add_custom(saving, graph, NULL, y, 0);
        const tp_gradient_request request = {
            &y, NULL, 1, &x, 1, backward, .saving = *(tp_saving *)saving};
        status = tp_gradients(graph, &request, &gradient);
    }
    expect_fault_or_success(status);
    tp_graph_destroy(graph), tp_graph_destroy(backward);
}

Test(compile, and_one_among_custom_ops_and_their_gradients, .init = use_faulty_heap) {
    for (tp_saving saving = TP_SAVE_ALL; saving <= TP_SAVE_NONE; saving++)
        cr_assert_gt(for_each_fault(FAULT_HEAP, differentiate_custom_ops, &saving), 20);
}

Test(allocator, cannot_change_under_an_object) {
    use_faulty_heap();
    tp_graph *graph = create_graph();
    EXPECT_STATUS(tp_set_allocator(NULL), TP_UNSUPPORTED, "objects");
    cr_expect_eq(heap_blocks(), 1);
    tp_graph_destroy(graph);
    REQUIRE_OK(tp_set_allocator(NULL));
    graph = create_graph();
    cr_expect_eq(heap_blocks(), 0);
    tp_graph_destroy(graph);
}

static void *no_memory(void *context, size_t bytes, size_t alignment) {
    return (void)context, (void)bytes, (void)alignment, NULL;
}
static void no_release(void *context, void *block) { (void)context, (void)block; }

Test(allocator, needs_both_functions) {
    EXPECT_INVALID(tp_set_allocator(&(tp_allocator){.allocate = no_memory}), "release");
    EXPECT_INVALID(tp_set_allocator(&(tp_allocator){.release = no_release}), "allocate");
    EXPECT_INVALID(tp_set_allocator(&(tp_allocator){no_memory, no_release, .reserved = {0, 1}}),
                   "reserved");
    tp_graph_destroy(create_graph());
}
