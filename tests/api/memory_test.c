/* What a plan allocates, and when. The linker routes the allocators through the counters here. */
#include <criterion/criterion.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/types.h>

#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

static atomic_int allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define COUNTED(result, name, parameters, arguments)                                               \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters {                                                              \
        allocations++;                                                                             \
        return __real_##name arguments;                                                            \
    }

COUNTED(void *, malloc, (size_t bytes), (bytes))
COUNTED(void *, calloc, (size_t count, size_t bytes), (count, bytes))
COUNTED(void *, realloc, (void *old, size_t bytes), (old, bytes))
COUNTED(void *, reallocarray, (void *old, size_t count, size_t bytes), (old, count, bytes))
COUNTED(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
COUNTED(int, posix_memalign, (void **out, size_t alignment, size_t bytes), (out, alignment, bytes))
COUNTED(void *, mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset),
        (at, bytes, access, flags, file, offset))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static int allocations_in_rounds(const trial *t, tp_stream *stream, int rounds) {
    int before = allocations;
    bool ok = true;
    for (int round = 0; ok && round < rounds; round++)
        ok = tp_run(t->plan, t->bindings, t->count) == TP_OK &&
             tp_launch(stream, t->plan, t->bindings, t->count) == TP_OK &&
             tp_stream_wait(stream) == TP_OK;
    int made = allocations - before;
    trial_require(t, ok, tp_last_error());
    return made;
}

static void run_warm(scenario *s) {
    add_output(s, add_drawn_post_op(s, add_drawn_pool(s, WINDOWS_ANY)));
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    trial *t = trial_open(s, test_device());
    int before = allocations;
    trial_compile(t, test_device());
    trial_require(t, allocations > before, "the counters do not see the library");
    tp_stream *stream = NULL;
    cr_assert_eq(tp_stream_create(test_device(), &stream), TP_OK);
    allocations_in_rounds(t, stream, 2);
    trial_require(t, allocations_in_rounds(t, stream, 10) == 0, "a warm run or launch allocated");
    trial_verify(t);
    tp_stream_destroy(stream);
    trial_close(t);
}

Test(memory, a_warm_run_or_launch_allocates_nothing) { for_each_seed(100, run_warm); }

/* The stream starts the device's worker, so that the run need not. */
static void run_in_workspace(scenario *s) {
    add_tangle(s, TANGLE_EXACT, 12);
    add_output(s, s->count - 1);
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    tp_device *device = create_device(2);
    tp_stream *stream = NULL;
    cr_assert_eq(tp_stream_create(device, &stream), TP_OK);
    trial *t = trial_open(s, device);
    const int64_t bytes = (int64_t)trial_info(t).workspace_bytes;
    buffer lent =
        buffer_create(&(tp_tensor){TP_U8, TP_NCSP, 3, .dims = {1, 1, bytes}},
                      RANDOM_PICK(&s->random, buffer_placement, AGAINST_END, ELEMENT_ALIGNED));
    t->bindings[t->count] =
        (tp_binding){tp_plan_workspace(t->plan), lent.data, .bytes = lent.bytes};
    const int before = allocations;
    cr_assert_eq(tp_run(t->plan, t->bindings, t->count + 1), TP_OK, "%s", tp_last_error());
    trial_require(t, allocations == before, "a run in a workspace allocates");
    trial_verify(t);
    cr_assert(!tp_launch(stream, t->plan, t->bindings, t->count + 1) && !tp_stream_wait(stream));
    trial_verify(t);
    buffer_destroy(&lent);
    tp_stream_destroy(stream);
    trial_close(t);
    tp_device_destroy(device);
}

Test(memory, a_cold_run_in_the_caller_s_workspace_allocates_nothing) {
    for_each_seed(100, run_in_workspace);
}

/* A pool, a bias and a relu, from `layout` to NCSP. */
static tp_plan_info query_stem(int64_t batch, tp_layout layout, tp_compile_options options) {
    tp_graph *graph = create_graph();
    tp_value src =
        tp_input(graph, &(tp_tensor){.layout = layout, .rank = 4, .dims = {batch, 60, 112, 112}});
    tp_value bias = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 60, 1, 1}});
    tp_value pool = tp_pool(graph, src, &(tp_pooling){.kernel = {3, 3}, .stride = {2, 2}});
    tp_value relu = tp_eltwise(graph, tp_binary(graph, pool, bias, TP_ADD), TP_RELU, 0, 0);
    tp_output(graph, relu, &(tp_tensor){.layout = TP_NCSP});
    tp_plan *plan = must_compile(graph, &options);
    const tp_plan_info info = plan_info_of(plan);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    return info;
}

Test(memory, a_fused_plan_needs_nothing_that_grows_with_the_batch) {
    for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
        for (tp_layout_policy policy = TP_POLICY_AUTO; policy <= TP_POLICY_AS_GIVEN; policy++) {
            tp_compile_options options = {.layout_policy = policy};
            tp_plan_info few = query_stem(64, layout, options);
            tp_plan_info many = query_stem(4096, layout, options);
            cr_expect(many.scratch_bytes <= few.scratch_bytes && many.arena_bytes == 0 &&
                          many.stages == 1,
                      "layout %d, policy %d: scratch %zu then %zu, arena %zu, %d stages", layout,
                      policy, few.scratch_bytes, many.scratch_bytes, many.arena_bytes,
                      (int)many.stages);
        }
    }
}

Test(memory, a_vast_tile_holds_no_more_images_than_the_batch) {
    const tp_compile_options options = {.layout_policy = TP_POLICY_BLOCKED16,
                                        .tile_bytes = SIZE_MAX};
    cr_expect_lt(query_stem(1, TP_NCSP, options).scratch_bytes, 2 * sizeof(float) * 64 * 112 * 112);
}

Test(memory, an_unfused_plan_keeps_its_values_in_the_arena) {
    tp_plan_info info = query_stem(2, TP_NCSP, (tp_compile_options){.no_fusion = true});
    cr_expect_geq(info.stages, 3);
    cr_expect_geq(info.arena_bytes, sizeof(float) * 2 * 60 * 55 * 55);
}
