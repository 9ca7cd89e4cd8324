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
