/* The stages, tiles and threads that a custom op gets from what it says of its work. */
#include <criterion/criterion.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tests/support/require.h"
#include "tests/support/suite.h"

enum { THREADS = 4, EXPENSIVE = 1000 };
enum { ALL_N = 1, ALL_H = 4, ALL_W = 8, PLANES = ALL_H | ALL_W };

static tp_graph *graph;
static tp_value inputs[TP_MAX_OPERANDS];
static size_t input_count;
static atomic_llong computed; /* the elements of all boxes */
static int max_tasks;

static int count_elements(void *context, const tp_custom_call *call) {
    (void)context;
    int64_t elements = 1;
    for (int axis = 0; axis < call->result->rank; axis++)
        elements *= call->result->end[axis] - call->result->begin[axis];
    computed += elements;
    return 0;
}

static void count_tasks(void *context, int count, tp_task *task, void *argument) {
    (void)context;
    if (count > max_tasks) max_tasks = count;
    for (int index = 0; index < count; index++) task(argument, index);
}

static tp_value input(tp_tensor tensor) {
    if (!graph) graph = create_graph();
    tensor.rank = 4;
    return inputs[input_count++] = tp_input(graph, &tensor);
}

static tp_value plane(int64_t side) { return input((tp_tensor){.dims = {1, 1, side, side}}); }

static tp_value custom(tp_custom_op op, tp_operand operand) {
    op.run = count_elements;
    return tp_custom(graph, &op, &operand, 1);
}

static tp_value expensive(tp_value x) {
    return custom((tp_custom_op){.cycles_per_element = EXPENSIVE}, (tp_operand){.value = x});
}

static tp_value whole_along(unsigned axes, tp_value x) {
    return custom((tp_custom_op){.whole_axes = axes}, (tp_operand){x, .whole_axes = axes});
}

static tp_binding bind_zeros(const tp_plan *plan, tp_value value) {
    tp_tensor tensor;
    REQUIRE_OK(tp_plan_describe(plan, value, &tensor));
    const size_t bytes = tp_tensor_bytes(&tensor);
    return (tp_binding){value, calloc(1, bytes), .bytes = bytes};
}

/* Runs the graph, which sets `computed` and `max_tasks`, and destroys it. */
static tp_plan_info run(tp_value result, tp_layout layout) {
    const tp_value output = tp_output(graph, result, &(tp_tensor){.layout = layout});
    tp_device *device = NULL;
    tp_plan *plan = NULL;
    tp_plan_info info;
    REQUIRE_OK(tp_device_create(
        &(tp_device_options){.threads = THREADS, .executor.parallel_for = count_tasks}, &device));
    REQUIRE_OK(tp_compile(device, graph, NULL, &plan));
    REQUIRE_OK(tp_plan_query(plan, &info));
    static tp_binding bindings[TP_MAX_OPERANDS + 1];
    bindings[0] = bind_zeros(plan, output);
    for (size_t i = 0; i < input_count; i++) bindings[i + 1] = bind_zeros(plan, inputs[i]);
    computed = 0;
    max_tasks = 1;
    REQUIRE_OK(tp_run(plan, bindings, input_count + 1));
    for (size_t i = 0; i <= input_count; i++) free(bindings[i].data);
    tp_plan_destroy(plan);
    tp_device_destroy(device);
    tp_graph_destroy(graph);
    graph = NULL, input_count = 0;
    return info;
}

static int threads_of(tp_value result) {
    (void)run(result, TP_NCSP);
    return max_tasks;
}

Test(tiles, a_small_op_gets_all_threads_only_if_it_is_expensive) {
    cr_expect_eq(threads_of(custom((tp_custom_op){0}, (tp_operand){.value = plane(32)})), 1);
    cr_expect_eq(threads_of(expensive(plane(32))), THREADS);
    cr_expect_eq(threads_of(expensive(input((tp_tensor){.dims = {64, 1, 4, 4}}))), THREADS);
}

Test(tiles, bytes_that_no_cut_shrinks_do_not_keep_an_op_on_one_thread) {
    const tp_custom_op roomy = {.scratch_bytes = 16 << 20};
    cr_expect_eq(threads_of(custom(roomy, (tp_operand){.value = plane(256)})), THREADS);
    const tp_custom_op gather = {.dims = {1, 1, 64, 64}, .cycles_per_element = 50};
    cr_expect_eq(threads_of(custom(gather, (tp_operand){plane(1024), .whole_axes = PLANES})),
                 THREADS);
}

Test(tiles, an_expensive_op_parts_from_neighbours_that_cannot_be_cut) {
    const tp_pooling global = {.window_rule = TP_WINDOW_GLOBAL};
    const tp_value reduced = expensive(plane(64));
    cr_expect_eq(threads_of(tp_pool(graph, reduced, &global)), THREADS);
    cr_expect_eq(threads_of(expensive(whole_along(PLANES, plane(32)))), THREADS);
}

Test(tiles, an_expensive_op_is_not_repeated_for_a_large_halo) {
    const tp_value own = expensive(plane(64));
    cr_expect_eq(threads_of(tp_pool(graph, own, &(tp_pooling){.kernel = {31, 31}})), THREADS);
    cr_expect_eq(computed, 64 * 64);
}

Test(tiles, an_expensive_op_still_fuses_with_small_pools) {
    const tp_pooling halve = {.kernel = {2, 2}, .stride = {2, 2}};
    const tp_value x = input((tp_tensor){.dims = {1, 3, 64, 64}});
    const tp_value y = tp_pool(graph, expensive(tp_pool(graph, x, &halve)), &halve);
    cr_expect_eq(run(y, TP_NCSP).stages, 1);
    cr_expect_eq(max_tasks, THREADS);
}

Test(tiles, never_cut_an_axis_that_an_op_computes_whole) {
    const tp_value own = whole_along(PLANES, input((tp_tensor){TP_U8, .dims = {1, 1, 512, 512}}));
    (void)run(tp_convert(graph, own, TP_F64, TP_OVERFLOW_SPECIAL), TP_NCSP);
    cr_expect_eq(computed, 512 * 512);
}

Test(tiles, an_op_on_rows_and_one_on_columns_get_a_stage_each) {
    cr_expect_eq(run(whole_along(ALL_H, whole_along(ALL_W, plane(1024))), TP_NCSP).stages, 2);
    cr_expect_eq(max_tasks, THREADS);
    cr_expect_eq(computed, 2 * 1024 * 1024);
}

Test(tiles, planes_that_every_tile_reads_are_converted_once) {
    const tp_tensor image = {TP_F32, TP_NSPC, 4, .dims = {1, 3, 512, 512}};
    const tp_custom_op warp = {.cycles_per_element = 20};
    const tp_value own = custom(warp, (tp_operand){input(image), .whole_axes = PLANES});
    cr_expect_lt(run(own, TP_NCSP).scratch_bytes, tp_tensor_bytes(&image));
    cr_expect_eq(max_tasks, THREADS);
}

Test(tiles, each_counts_the_bytes_of_all_images_that_it_reads) {
    enum { IMAGES = 8, IMAGE_BYTES = 256 * 256 * sizeof(float) };
    const tp_value x = input((tp_tensor){.dims = {IMAGES, 1, 256, 256}});
    const tp_value own = custom((tp_custom_op){0}, (tp_operand){x, .whole_axes = ALL_N});
    cr_expect_eq(run(own, TP_NCSP).bytes_moved, (IMAGES + 1) * IMAGES * IMAGE_BYTES);
}

Test(tiles, inputs_of_any_layout_take_that_of_the_op) {
    tp_operand operands[TP_MAX_OPERANDS] = {0};
    for (int i = 0; i < TP_MAX_OPERANDS; i++)
        operands[i].value = input((tp_tensor){TP_F32, TP_LAYOUT_ANY, .dims = {1, 32, 8, 8}});
    const tp_custom_op op = {.run = count_elements, .layouts = {TP_NSPC}};
    const tp_value own = tp_custom(graph, &op, operands, TP_MAX_OPERANDS);
    cr_expect_eq(run(own, TP_LAYOUT_ANY).conversions, 0);
}
