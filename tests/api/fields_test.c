/* A field that is set, and that the call would not read, is refused by name. The few that the
 * header calls ignored are accepted. tp_pooling's own fields are tested with the pools. */
#include <criterion/criterion.h>
#include <stdio.h>

#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

static const tp_pooling pairs = {.kernel = {2}, .stride = {2}};

/* Each call that takes a tp_tensor is given one of 2x3x4, with 1s up to its rank. */
static tp_tensor tensor_of_rank(int rank) {
    tp_tensor tensor = {.rank = rank, .dims = {2, 3, 4}};
    for (int axis = 3; axis < rank; axis++) tensor.dims[axis] = 1;
    return tensor;
}

static tp_status as_input(const tp_tensor *tensor) {
    tp_graph *graph = create_graph();
    tp_output(graph, tp_input(graph, tensor), NULL);
    return compile_and_destroy(graph, NULL);
}

static tp_status as_output(const tp_tensor *tensor) {
    tp_graph *graph = create_graph();
    const tp_tensor plain = tensor_of_rank(tensor->rank);
    tp_output(graph, tp_input(graph, &plain), tensor);
    return compile_and_destroy(graph, NULL);
}

static tp_status as_size(const tp_tensor *tensor) {
    return tp_tensor_bytes(tensor) ? TP_OK : TP_INVALID_ARGUMENT;
}

static tp_status as_reversal(const tp_tensor *tensor, bool is_unpool) {
    tp_graph *graph = create_graph();
    const tp_tensor plain = tensor_of_rank(tensor->rank);
    const tp_pooling whole = {.window_rule = TP_WINDOW_GLOBAL};
    tp_value indices;
    const tp_value maxima =
        tp_pool_with_indices(graph, tp_input(graph, &plain), &whole, TP_INDEX_WINDOW, &indices);
    const tp_value result = (is_unpool ? tp_unpool : tp_pool_backward)(
        graph, maxima, indices, TP_INDEX_WINDOW, tensor, &whole);
    tp_output(graph, result, NULL);
    return compile_and_destroy(graph, NULL);
}

static tp_status as_backward_src(const tp_tensor *tensor) { return as_reversal(tensor, false); }
static tp_status as_unpool_dst(const tp_tensor *tensor) { return as_reversal(tensor, true); }

/* The first three read the layout and the strides. */
enum { STRIDE_READERS = 3 };
static tp_status (*const tensor_readers[])(const tp_tensor *) = {as_input, as_output, as_size,
                                                                 as_backward_src, as_unpool_dst};

static void expect_entry_refused(const tp_tensor *tensor, size_t readers, const char *array,
                                 int index) {
    char entry[32];
    (void)snprintf(entry, sizeof entry, "%s\\[%d\\] is", array, index);
    for (size_t i = 0; i < readers; i++) EXPECT_INVALID(tensor_readers[i](tensor), entry);
}

Test(fields, a_tensor_s_entries_past_its_rank) {
    for (int rank = 3; rank < TP_MAX_RANK; rank++) {
        for (int axis = rank; axis < TP_MAX_RANK; axis++) {
            tp_tensor tensor = tensor_of_rank(rank);
            for (size_t i = 0; i < COUNT_OF(tensor_readers); i++)
                REQUIRE_OK(tensor_readers[i](&tensor));
            tensor.dims[axis] = 1;
            expect_entry_refused(&tensor, COUNT_OF(tensor_readers), "dims", axis);

            tensor.dims[axis] = 0;
            tensor.layout = TP_STRIDED;
            tensor.strides[0] = 12, tensor.strides[1] = 4, tensor.strides[2] = 1;
            tensor.strides[axis] = 1;
            expect_entry_refused(&tensor, STRIDE_READERS, "strides", axis);
        }
    }
}

Test(fields, strides_without_the_strided_layout) {
    for (tp_layout layout = TP_LAYOUT_AUTO; layout <= TP_LAYOUT_ANY; layout++) {
        for (int axis = 0; layout != TP_STRIDED && axis < TP_MAX_RANK; axis++) {
            tp_tensor tensor = tensor_of_rank(TP_MAX_RANK);
            tensor.layout = layout;
            tensor.strides[axis] = 1;
            /* That layout has no size to ask for. */
            expect_entry_refused(&tensor, STRIDE_READERS - (layout == TP_LAYOUT_ANY), "strides",
                                 axis);
        }
    }
}

Test(fields, the_forward_s_own_descriptors_serve_its_reversals) {
    const tp_tensor view = {
        .layout = TP_STRIDED, .rank = 3, .dims = {1, 1, 4}, .strides = {-1, 99, 2}};
    tp_pooling pooling = pairs;
    pooling.type = TP_F32;
    tp_graph *graph = create_graph();
    tp_value indices;
    const tp_value src = tp_input(graph, &view);
    const tp_value maxima = tp_pool_with_indices(graph, src, &pooling, TP_INDEX_WINDOW, &indices);
    const tp_value back =
        tp_pool_backward(graph, maxima, indices, TP_INDEX_WINDOW, &view, &pooling);
    const tp_value unpooled = tp_unpool(graph, maxima, indices, TP_INDEX_WINDOW, &view, &pooling);
    float x[] = {1, 9, 2, 9, 4, 9, 3}, results[2][4];
    const tp_binding bindings[] = {
        {src, x, .bytes = sizeof x},
        {tp_output(graph, back, NULL), results[0], .bytes = sizeof results[0]},
        {tp_output(graph, unpooled, NULL), results[1], .bytes = sizeof results[1]}};
    tp_plan *plan = must_compile(graph, NULL);
    REQUIRE_OK(tp_run(plan, bindings, COUNT_OF(bindings)));
    const float expected[2][4] = {{0, 2, 4, 0}, {0, 2, 4, 0}};
    cr_expect_arr_eq(results, expected, sizeof expected);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

static tp_status create_device_with(tp_device_options options) {
    tp_device *device = NULL;
    const tp_status status = tp_device_create(&options, &device);
    tp_device_destroy(device);
    return status;
}

static void run_serially(void *context, int count, tp_task *task, void *argument) {
    (void)context;
    for (int index = 0; index < count; index++) task(argument, index);
}

Test(fields, device_options_that_do_not_go_together) {
    int context = 0;
    EXPECT_INVALID(create_device_with((tp_device_options){.executor.context = &context}),
                   "context");
    EXPECT_INVALID(create_device_with((tp_device_options){.pin_workers = true,
                                                          .executor.parallel_for = run_serially}),
                   "pin_workers");
}

static int do_nothing(void *context, const tp_tile *tile) {
    (void)context, (void)tile;
    return 0;
}

static void expect_kernel_refused(const tp_kernel *kernel, const char *field) {
    tp_stream *stream = NULL;
    REQUIRE_OK(tp_stream_create(test_device(), &stream));
    EXPECT_INVALID(tp_run_kernel(test_device(), kernel), field);
    EXPECT_INVALID(tp_launch_kernel(stream, kernel), field);
    tp_stream_destroy(stream);
}

Test(fields, a_kernel_s_dims_past_its_rank) {
    expect_kernel_refused(&(tp_kernel){do_nothing, .rank = 1, .dims = {1, 1}}, "dims\\[1\\] is");
    expect_kernel_refused(&(tp_kernel){do_nothing, .rank = 2, .dims = {1, 1, 1}}, "dims\\[2\\] is");
}

static tp_status create_buffer_with(tp_buffer_options options, tp_placement placement) {
    tp_buffer *buffer = NULL;
    options.placement = placement;
    const tp_status status = tp_buffer_create(test_device(), &options, &buffer);
    tp_buffer_destroy(buffer);
    return status;
}

static tp_graph *copy_graph(tp_value *input) {
    tp_graph *graph = create_graph();
    const tp_tensor tensor = tensor_of_rank(3);
    *input = tp_input(graph, &tensor);
    tp_output(graph, *input, NULL);
    return graph;
}

Test(fields, buffer_options_of_another_placement) {
    tp_value input;
    tp_graph *graph = copy_graph(&input);
    tp_plan *plan = must_compile(graph, NULL);
    const tp_buffer_options node = {.node = 1}, value = {.value = input};
    for (tp_placement placement = 0; placement < TP_PLACE_WITH_TILES; placement++) {
        EXPECT_INVALID(create_buffer_with((tp_buffer_options){.plan = plan}, placement), "plan");
        EXPECT_INVALID(create_buffer_with(value, placement), "value");
        if (placement != TP_PLACE_ON_NUMA_NODE)
            EXPECT_INVALID(create_buffer_with(node, placement), "node");
    }
    const tp_buffer_options all = {.node = 1, .plan = plan, .value = input};
    EXPECT_INVALID(create_buffer_with(all, TP_PLACE_WITH_TILES), "node");
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

static tp_status compile_with(const tp_compile_options *options) {
    tp_value input;
    return compile_and_destroy(copy_graph(&input), options);
}

static tp_status differentiate(tp_gradient_request request) {
    tp_value input, gradient;
    tp_graph *graph = copy_graph(&input);
    request.outputs = request.inputs = &input;
    request.output_count = request.input_count = 1;
    const tp_status status = tp_gradients(graph, &request, &gradient);
    tp_graph_destroy(graph);
    return status;
}

static void *allocate_nothing(void *context, size_t bytes, size_t alignment) {
    (void)context, (void)bytes, (void)alignment;
    return NULL;
}

static void release_nothing(void *context, void *block) { (void)context, (void)block; }

#define WITH_EACH_RESERVED_WORD(descriptor, check)                                                 \
    for (size_t word = 0; word < COUNT_OF((descriptor).reserved); word++) {                        \
        (descriptor).reserved[word] = UINT64_C(1) << 63;                                           \
        check;                                                                                     \
        (descriptor).reserved[word] = 0;                                                           \
    }

Test(fields, every_reserved_word) {
    tp_allocator allocator = {.allocate = allocate_nothing, .release = release_nothing};
    WITH_EACH_RESERVED_WORD(allocator, EXPECT_INVALID(tp_set_allocator(&allocator), "reserved"))
    tp_tensor tensor = tensor_of_rank(3);
    WITH_EACH_RESERVED_WORD(
        tensor, expect_entry_refused(&tensor, COUNT_OF(tensor_readers), "reserved", (int)word))
    tp_pooling pooling = pairs;
    WITH_EACH_RESERVED_WORD(pooling, EXPECT_INVALID(compile_pool(&tensor, &pooling), "reserved"))
    tp_gradient_request request = {0};
    WITH_EACH_RESERVED_WORD(request, EXPECT_INVALID(differentiate(request), "reserved"))
    tp_device_options device = {0};
    WITH_EACH_RESERVED_WORD(device, EXPECT_INVALID(create_device_with(device), "reserved"))
    tp_compile_options options = {0};
    WITH_EACH_RESERVED_WORD(options, EXPECT_INVALID(compile_with(&options), "reserved"))
    tp_kernel kernel = {do_nothing, .rank = 1, .dims = {1}};
    WITH_EACH_RESERVED_WORD(kernel, expect_kernel_refused(&kernel, "reserved"))
    tp_buffer_options buffer = {0};
    WITH_EACH_RESERVED_WORD(
        buffer, EXPECT_INVALID(create_buffer_with(buffer, TP_PLACE_FIRST_TOUCH), "reserved"))
}
