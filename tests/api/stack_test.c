/* Every kind of call, on a thread with the 32 KiB of stack that the header asks for. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/sched/host_pools.h"
#include "tests/support/draw.h"
#include "tests/support/enums.h"
#include "tests/support/hard_cases.h"
#include "tests/support/require.h"
#include "tests/support/reversal.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

/* The guard is so wide that no frame jumps it. The C library takes its own part of the stack. */
enum { STACK_BYTES = 32 << 10, GUARD_BYTES = 1 << 20 };

static void on_small_stack(void *(*body)(void *), void *argument) {
    const size_t bytes = GUARD_BYTES + STACK_BYTES;
    char *memory = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(memory != MAP_FAILED &&
              !mprotect(memory + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE));
    pthread_attr_t attributes;
    pthread_t thread;
    cr_assert(!pthread_attr_init(&attributes) &&
              !pthread_attr_setstack(&attributes, memory, bytes) &&
              !pthread_create(&thread, &attributes, body, argument) && !pthread_join(thread, NULL));
    cr_assert(!pthread_attr_destroy(&attributes) && !munmap(memory, bytes));
}

static void *overflow(void *unused) {
    volatile char frame[STACK_BYTES];
    frame[0] = 1;
    return frame[0] ? unused : NULL;
}

Test(stack, an_overflow_is_noticed, .signal = SIGSEGV) { on_small_stack(overflow, NULL); }

static char text[1 << 16];

static void explain(const tp_plan *plan) {
    REQUIRE_OK(tp_plan_explain(plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL));
    REQUIRE_OK(tp_plan_explain(plan, TP_EXPLAIN_GRAPHVIZ, text, sizeof text, NULL));
}

/* A traced launch on a serial executor is the longest way to a kernel, and stays on one thread. */
static tp_device *serial_device;

static void *create_serial_device(void *unused) {
    const tp_device_options options = {.threads = 2, .executor = host_pool(SERIAL_POOL)};
    REQUIRE_OK(tp_device_create(&options, &serial_device));
    return unused;
}

static void *compile_and_launch(void *argument) {
    trial *t = trial_open(argument, serial_device);
    tp_stream *stream = NULL;
    tp_trace *trace = NULL;
    explain(t->plan);
    REQUIRE_OK(tp_stream_create(serial_device, &stream));
    REQUIRE_OK(tp_trace_start(serial_device, 20, &trace));
    REQUIRE_OK(tp_launch(stream, t->plan, t->bindings, t->count));
    REQUIRE_OK(tp_stream_wait(stream));
    REQUIRE_OK(tp_trace_stop(trace));
    REQUIRE_OK(tp_trace_json(trace, text, sizeof text, NULL));
    tp_trace_destroy(trace);
    tp_stream_destroy(stream);
    trial_verify(t);
    trial_run(t);
    trial_verify(t);
    trial_close(t);
    return NULL;
}

static void check(scenario *s) {
    if (!serial_device) on_small_stack(create_serial_device, NULL);
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    for (int i = 0; i < test_isas()->count; i++) {
        s->options.max_isa = test_isas()->at[i];
        on_small_stack(compile_and_launch, s);
    }
}

static void any_graph(scenario *s) {
    add_tangled_graph(s, TANGLE_ANYTHING);
    check(s);
}

Test(stack, graphs_of_every_op_and_type) { for_each_seed(300, any_graph); }

/* With several nodes, a run also looks for its tiles' pages. */
Test(stack, graphs_on_a_numa_machine) {
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "node:2 core:1 pu:1", 1), 0);
    for_each_seed(30, any_graph);
}

static void every_eltwise_op(scenario *s) {
    const int src = add_any_input(s, draw_typed_shape(&s->random, draw_type(&s->random)));
    FOR_EACH_ELTWISE_OP (op) add_output(s, add_drawn_eltwise(s, src, op));
    check(s);
}

Test(stack, every_eltwise_op) { for_each_seed(10, every_eltwise_op); }

static tp_pool_kind draw_kind(scenario *s, tp_pool_kind last) {
    return (tp_pool_kind)random_int(&s->random, TP_POOL_MAX, last);
}

static void any_pool(scenario *s) {
    const tp_type type = random_percent(&s->random, 50) ? TP_F32 : draw_type(&s->random);
    const tp_tensor shape = draw_typed_shape(&s->random, type);
    const tp_pooling pooling = draw_pooling_of(s, &shape, draw_kind(s, TP_POOL_LP));
    const int src = add_any_input(s, shape);
    if (pooling.kind == TP_POOL_MAX && random_percent(&s->random, 50)) {
        add_output(s, add_pool_with_indices(s, src, pooling, draw_format(s)) + 1);
    } else {
        add_output(s, add_pool(s, src, pooling));
    }
    check(s);
}

Test(stack, pools) { for_each_seed(1000, any_pool); }

static void any_reversal(scenario *s) {
    const reversal r = draw_reversal(s, draw_kind(s, TP_POOL_AVG_EXCLUDE_PAD));
    const int grad = add_any_input(s, r.result);
    const int indices = r.pooling.kind == TP_POOL_MAX ? add_wild_indices(s, &r, 0) : REF_NONE;
    add_output(s, add_backward(s, grad, indices, r.format, r.src, r.pooling));
    if (indices != REF_NONE)
        add_output(s, add_unpool(s, grad, indices, r.format, r.src, r.pooling));
    check(s);
}

Test(stack, backward_pools_and_unpools) { for_each_seed(500, any_reversal); }
Test(stack, hard_graphs) { for_each_hard_graph(check); }

/* Recursion along the graph would overflow. Each layer shifts the channels of y, and adds x. */
static void *differentiate_a_long_graph(void *device) {
    enum { LAYERS = 2000, CHANNELS = 4, WIDTH = 8, ELEMENTS = CHANNELS * WIDTH };
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, CHANNELS, WIDTH}});
    const tp_pooling copy = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .kernel = {1}};
    tp_value y = tp_name(graph, x, "x"), gradient;
    for (int layer = 0; layer < LAYERS; layer++) {
        const tp_value parts[] = {tp_slice(graph, y, 1, 1, CHANNELS),
                                  tp_slice(graph, tp_pool(graph, y, &copy), 1, 0, 1)};
        y = tp_eltwise(graph, tp_concat(graph, parts, 2, 1), TP_RELU, 0, 0);
        y = tp_binary(graph, y, x, TP_ADD);
    }
    REQUIRE_OK(
        tp_gradients(graph, &(tp_gradient_request){&y, NULL, 1, &x, .input_count = 1}, &gradient));
    static float ones[ELEMENTS], result[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) ones[i] = 1;
    const tp_binding bindings[] = {
        {x, ones, .bytes = sizeof ones},
        {tp_output(graph, gradient, NULL), result, .bytes = sizeof result}};
    for (int fuses = 0; fuses < 2; fuses++) {
        tp_plan *plan = NULL;
        REQUIRE_OK(tp_compile(device, graph, &(tp_compile_options){.no_fusion = !fuses}, &plan));
        explain(plan);
        REQUIRE_OK(tp_run(plan, bindings, COUNT_OF(bindings)));
        for (int i = 0; i < ELEMENTS; i++) REQUIRE(result[i] == LAYERS + 1, "%g", result[i]);
        tp_plan_destroy(plan);
    }
    tp_graph_destroy(graph);
    return NULL;
}

Test(stack, a_long_graph) { on_small_stack(differentiate_a_long_graph, create_device(1)); }

static int fail_tile(void *context, const tp_tile *tile) {
    (void)context, (void)tile;
    return 1;
}

static void keep_status(void *kept, tp_status status) { *(tp_status *)kept = status; }

static void use_a_stream(tp_device *device) {
    const tp_kernel kernel = {fail_tile, .rank = 1, .dims = {8}, .name = "failing"};
    tp_stream *stream = NULL;
    tp_event *event = NULL;
    tp_status seen = TP_OK;
    double seconds = 0;
    REQUIRE(tp_run_kernel(device, &kernel) == TP_KERNEL_FAILED, "the kernel did not run");
    REQUIRE_OK(tp_stream_create(device, &stream));
    REQUIRE_OK(tp_event_create(device, &event));
    REQUIRE_OK(tp_launch_kernel(stream, &kernel));
    REQUIRE_OK(tp_event_record(event, stream));
    REQUIRE_OK(tp_stream_wait_event(stream, event));
    REQUIRE_OK(tp_launch_callback(stream, keep_status, &seen));
    REQUIRE(tp_event_wait(event) == TP_KERNEL_FAILED &&
                tp_stream_wait(stream) == TP_KERNEL_FAILED && seen == TP_KERNEL_FAILED,
            "the failure was lost");
    REQUIRE_OK(tp_event_elapsed(event, event, &seconds));
    tp_event_destroy(event);
    tp_stream_destroy(stream);
}

static void use_buffers(tp_device *device) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {4, 16, 64, 64}});
    tp_output(graph, tp_pool(graph, x, &(tp_pooling){.kernel = {2, 2}}), NULL);
    tp_plan *plan = NULL;
    REQUIRE_OK(tp_compile(device, graph, NULL, &plan));
    const tp_buffer_options options[] = {
        {.bytes = 1 << 22, .placement = TP_PLACE_INTERLEAVED},
        {.placement = TP_PLACE_WITH_TILES, .plan = plan, .value = x}};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        tp_buffer *buffer = NULL;
        REQUIRE_OK(tp_buffer_create(device, &options[i], &buffer));
        (void)tp_numa_node_of(tp_buffer_data(buffer));
        tp_buffer_destroy(buffer);
    }
    /* The C library needs much stack to format a float. */
    tp_pool(graph, x, &(tp_pooling){.kind = TP_POOL_LP, .kernel = {2, 2}, .p = -3e38F});
    tp_plan_destroy(plan);
    REQUIRE(tp_compile(device, graph, NULL, &plan) == TP_INVALID_ARGUMENT, "p was accepted");
    tp_graph_destroy(graph);
}

static void *use_a_device(void *options) {
    tp_device *device = NULL;
    REQUIRE_OK(tp_device_create(options, &device));
    REQUIRE_OK(tp_device_query(device, &(tp_device_info){0}));
    REQUIRE_OK(tp_device_query_numa(device, 0, &(tp_numa_info){0}));
    REQUIRE_OK(tp_device_query_worker(device, 0, &(tp_worker_info){0}));
    use_a_stream(device);
    use_buffers(device);
    tp_device_destroy(device);
    return NULL;
}

static void use_devices(void) {
    on_small_stack(use_a_device, NULL);
    on_small_stack(use_a_device,
                   &(tp_device_options){.threads = 1024, .executor = host_pool(SERIAL_POOL)});
}

Test(stack, devices_streams_and_buffers) {
    use_devices();
    /* With this variable, hwloc reads the machine on the caller's own stack. */
    cr_assert_eq(setenv("HWLOC_HIDE_ERRORS", "2", 1), 0);
    use_devices();
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "pack:2 group:2 numa:2 l3:2 l2:1 core:1 pu:2", 1), 0);
    use_devices();
}
