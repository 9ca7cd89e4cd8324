/* The plans of a device share its arenas. An allocator counts what the library holds. */
#include <malloc.h>
#include <stdlib.h>

#include "tests/sched/runtime.h"

/* SLACK covers the queues and the contexts. */
enum { PLANS = 60, STEP = 4096, LARGEST = 2 * PLANS * STEP, SLACK = 32 << 10 };

static atomic_long held_bytes, allocations;
static atomic_bool refuses;

/* Each block holds garbage, so that a run notices if its arena is replaced under it. */
static void *allocate(void *context, size_t bytes, size_t alignment) {
    (void)context;
    void *block = NULL;
    if (refuses || posix_memalign(&block, alignment, bytes) != 0) return NULL;
    held_bytes += (long)malloc_usable_size(block);
    allocations++;
    return memset(block, 0xff, bytes);
}

static void release(void *context, void *block) {
    (void)context;
    held_bytes -= (long)malloc_usable_size(block);
    free(block);
}

static tp_device *device;
static float in[LARGEST];

static void set_up(void) {
    /* With several nodes, arenas are mapped pages, which no allocator sees. */
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "core:2 pu:1", 1), 0);
    OK(tp_set_allocator(&(tp_allocator){.allocate = allocate, .release = release}));
    device = create_device(2);
    for (int i = 0; i < LARGEST; i++) in[i] = (float)i;
}

TestSuite(arenas, .init = set_up, .timeout = 100);

/* The largest of in + 1, by way of an arena that holds all of them. */
typedef struct {
    tp_plan *plan;
    tp_value in, out;
    int elements;
    long arena_bytes, scratch_bytes; /* the scratch is that of all threads */
} maximum;

static maximum compile_maximum(int elements) {
    maximum made = {.elements = elements};
    tp_graph *graph = create_graph();
    made.in = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, elements}});
    const tp_value sums = tp_eltwise(graph, made.in, TP_LINEAR, 1, 1);
    /* The input ascends. A slice needs no scratch, which the device would keep. */
    made.out = tp_output(graph, tp_slice(graph, sums, 2, elements - 1, elements), NULL);
    OK(tp_compile(device, graph, &(tp_compile_options){.no_fusion = true}, &made.plan));
    tp_graph_destroy(graph);
    tp_plan_info info;
    OK(tp_plan_query(made.plan, &info));
    made.arena_bytes = (long)info.arena_bytes;
    made.scratch_bytes = (long)(info.workspace_bytes - info.arena_bytes);
    cr_assert_geq(info.arena_bytes, (size_t)elements * sizeof(float));
    return made;
}

static tp_status start(const maximum *of, tp_stream *stream, float *result) {
    *result = 0;
    const tp_binding all[] = {{of->in, in, .bytes = sizeof in},
                              {of->out, result, .bytes = sizeof *result}};
    return stream ? tp_launch(stream, of->plan, all, 2) : tp_run(of->plan, all, 2);
}

static bool runs(const maximum *of) {
    float result;
    return start(of, NULL, &result) == TP_OK && result == (float)of->elements;
}

static maximum plans[PLANS];

/* Each is larger than the one before. Returns the bytes that the library then holds. */
static long compile_all(void) {
    for (int i = 0; i < PLANS; i++) plans[i] = compile_maximum((PLANS + 1 + i) * STEP);
    return held_bytes;
}

static void destroy_all(void) {
    for (int i = 0; i < PLANS; i++) tp_plan_destroy(plans[i].plan);
    tp_device_destroy(device);
    cr_expect_eq(held_bytes, 0);
}

static void expect_arenas(long before, int count) {
    const maximum *largest = &plans[PLANS - 1];
    cr_expect_leq(held_bytes - before,
                  count * largest->arena_bytes + largest->scratch_bytes + SLACK,
                  "%ld bytes, where one arena has %ld", held_bytes - before, largest->arena_bytes);
}

Test(arenas, many_plans_hold_the_memory_of_the_largest_and_stay_warm) {
    const long before = compile_all();
    for (int i = 0; i < PLANS; i++) cr_assert(runs(&plans[i]));
    expect_arenas(before, 1);
    const long warm = allocations;
    for (int i = 0; i < PLANS; i++) cr_assert(runs(&plans[i * 31 % PLANS]));
    cr_expect_eq(allocations, warm);
    destroy_all();
}

static void launch_all_behind_a_gate(tp_stream *stream, long before) {
    gate closed = {0};
    float results[PLANS];
    hold(stream, &closed);
    for (int i = 0; i < PLANS; i++) OK(start(&plans[i], stream, &results[i]));
    expect_arenas(before, 2);
    closed.open = true;
    OK(tp_stream_wait(stream));
    for (int i = 0; i < PLANS; i++) cr_assert_eq(results[i], (float)plans[i].elements);
}

Test(arenas, a_stream_s_queued_launches_share_one_however_they_grow) {
    tp_stream *stream = stream_of(device);
    const long before = compile_all();
    launch_all_behind_a_gate(stream, before);
    expect_arenas(before, 1);
    const long warm = allocations;
    launch_all_behind_a_gate(stream, before);
    cr_assert(runs(&plans[0]));
    cr_expect_eq(allocations, warm);
    tp_stream_destroy(stream);
    destroy_all();
}

Test(arenas, a_destroyed_plan_gives_back_its_memory_and_leaves_the_others_warm) {
    const maximum small = compile_maximum(STEP), large = compile_maximum(LARGEST);
    cr_assert(runs(&small));
    const long before = held_bytes;
    cr_assert(runs(&large));
    tp_plan_destroy(large.plan);
    cr_expect_leq(held_bytes - before, SLACK);
    const long warm = allocations;
    cr_assert(runs(&small));
    cr_expect_eq(allocations, warm);
    tp_plan_destroy(small.plan);
    tp_device_destroy(device);
    cr_expect_eq(held_bytes, 0);
}

Test(arenas, so_does_one_that_is_destroyed_while_its_launch_is_queued) {
    const maximum small = compile_maximum(STEP), large = compile_maximum(LARGEST);
    tp_stream *stream = stream_of(device);
    const long before = held_bytes;
    gate closed = {0};
    float results[2];
    hold(stream, &closed);
    OK(start(&large, stream, &results[0]));
    OK(start(&small, stream, &results[1]));
    tp_plan_destroy(large.plan);
    closed.open = true;
    OK(tp_stream_wait(stream));
    cr_expect(results[0] == LARGEST && results[1] == STEP);
    cr_expect_leq(held_bytes - before, large.scratch_bytes + small.arena_bytes + SLACK);
    tp_stream_destroy(stream);
    tp_plan_destroy(small.plan);
    tp_device_destroy(device);
}

Test(arenas, a_refusal_to_grow_or_to_shrink_loses_nothing) {
    const maximum small = compile_maximum(STEP), large = compile_maximum(LARGEST);
    cr_assert(runs(&small));
    float result;
    refuses = true;
    EXPECT_STATUS(start(&large, NULL, &result), TP_OUT_OF_MEMORY, "memory");
    cr_expect(result == 0 && runs(&small));
    refuses = false;
    cr_assert(runs(&large));
    refuses = true;
    cr_assert_neq(tp_stream_wait(NULL), TP_OK);
    tp_plan_destroy(large.plan);
    cr_expect_not_null(strstr(tp_last_error(), "tp_stream_wait"));
    cr_expect(runs(&small));
    tp_plan_destroy(small.plan);
    tp_device_destroy(device);
    cr_expect_eq(held_bytes, 0);
}

enum { CALLERS = 3 };

/* The stream is not waited for between launches, so its arena grows while a run is using it. */
static bool run_and_launch_all(void *unused) {
    (void)unused;
    tp_stream *stream = NULL;
    float results[PLANS];
    bool ok = tp_stream_create(device, &stream) == TP_OK;
    for (int i = 0; ok && i < PLANS; i++)
        ok = start(&plans[i], stream, &results[i]) == TP_OK && (i % 4 || runs(&plans[i]));
    tp_stream_destroy(stream);
    for (int i = 0; ok && i < PLANS; i++) ok = results[i] == (float)plans[i].elements;
    return ok;
}

Test(arenas, runs_that_overlap_get_one_each) {
    const long before = compile_all();
    cr_expect_eq(on_threads(CALLERS, run_and_launch_all, NULL), CALLERS);
    expect_arenas(before + CALLERS * (plans[0].scratch_bytes + SLACK), 2 * CALLERS);
    destroy_all();
}
