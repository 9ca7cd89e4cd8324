/* A plan stays within the scratch that it asks for. A shared device would hide an overrun, since it
 * keeps the largest scratch of any plan so far. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/draw.h"
#include "tests/support/require.h"
#include "tests/support/reversal.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

/* A block has its size before it and a fence after it. */
enum { HEADER_BYTES = 128, FENCE_BYTES = 4096, FENCE = 0x5a };

static bool is_fence_broken;

static void *allocate(void *context, size_t bytes, size_t alignment) {
    (void)context;
    void *whole = NULL;
    cr_assert_leq(alignment, HEADER_BYTES);
    if (posix_memalign(&whole, HEADER_BYTES, HEADER_BYTES + bytes + FENCE_BYTES) != 0) return NULL;
    *(size_t *)whole = bytes;
    memset((char *)whole + HEADER_BYTES + bytes, FENCE, FENCE_BYTES);
    return (char *)whole + HEADER_BYTES;
}

static void release(void *context, void *block) {
    (void)context;
    void *whole = (char *)block - HEADER_BYTES;
    const char *fence = (char *)block + *(size_t *)whole;
    is_fence_broken |= fence[0] != FENCE || memcmp(fence, fence + 1, FENCE_BYTES - 1) != 0;
    free(whole);
}

/* On a machine of one node, scratch comes from the allocator. */
static void set_up(void) {
    setenv("HWLOC_SYNTHETIC", "pu:1", 1);
    REQUIRE_OK(tp_set_allocator(&(tp_allocator){.allocate = allocate, .release = release}));
}

TestSuite(scratch, .init = set_up);

static void check_on_a_new_device(scenario *s) {
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    s->options.max_isa = draw_isa(&s->random);
    tp_device *device = create_device(1);
    trial *t = trial_open(s, device);
    trial_run(t);
    trial_verify(t);
    trial_close(t);
    tp_device_destroy(device);
    if (is_fence_broken) scenario_print(s, stderr);
    cr_assert(!is_fence_broken);
}

static void pool(scenario *s) {
    add_output(s, add_drawn_pool(s, WINDOWS_ANY));
    check_on_a_new_device(s);
}

/* A kernel may take either axis for its rows. */
static void narrow_plane(scenario *s) {
    tp_tensor shape = {.rank = 4, .dims = {1, 16, 5, 5}};
    shape.dims[random_int(&s->random, 2, 3)] = random_int(&s->random, 100, 400);
    const int64_t kernel = RANDOM_PICK(&s->random, int64_t, 3, 5);
    tp_pooling pooling = {.kernel = {kernel, kernel}};
    set_kind(&s->random, &pooling,
             RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_MAX, TP_POOL_AVG_EXCLUDE_PAD));
    add_output(s, add_pool(s, add_any_input(s, shape), pooling));
    check_on_a_new_device(s);
}

static void backward(scenario *s) {
    const bool is_max = random_percent(&s->random, 50);
    const reversal r = draw_reversal(s, is_max ? TP_POOL_MAX : TP_POOL_AVG_EXCLUDE_PAD);
    const int grad = add_any_input(s, r.result);
    const int indices = is_max ? add_wild_indices(s, &r, 0) : REF_NONE;
    add_output(s, add_backward(s, grad, indices, r.format, r.src, r.pooling));
    check_on_a_new_device(s);
}

static void tangle(scenario *s) {
    add_tangle(s, TANGLE_EXACT, 12);
    add_output(s, s->count - 1);
    check_on_a_new_device(s);
}

Test(scratch, holds_a_pool) { for_each_seed(1000, pool); }
Test(scratch, holds_a_narrow_plane) { for_each_seed(100, narrow_plane); }
Test(scratch, holds_a_backward_pool) { for_each_seed(1000, backward); }
Test(scratch, holds_a_tangle) { for_each_seed(300, tangle); }

/* Gives the scratch for a pool of an f32 tensor, or for its backward. */
static size_t scratch_for(tp_tensor src, tp_pooling pooling, bool is_backward) {
    tp_graph *forward = create_graph(), *backward = create_graph();
    const tp_value pooled = tp_pool(forward, tp_input(forward, &src), &pooling);
    tp_tensor grad;
    REQUIRE_OK(tp_describe(forward, pooled, &grad));
    tp_output(forward, pooled, NULL);
    tp_output(backward,
              tp_pool_backward(backward, tp_input(backward, &grad), (tp_value){0}, TP_INDEX_WINDOW,
                               &src, &pooling),
              NULL);
    tp_device *device = create_device(1);
    tp_plan *plan = NULL;
    REQUIRE_OK(tp_compile(device, is_backward ? backward : forward, NULL, &plan));
    const tp_plan_info info = plan_info_of(plan);
    tp_plan_destroy(plan);
    tp_device_destroy(device);
    tp_graph_destroy(forward);
    tp_graph_destroy(backward);
    return info.scratch_bytes;
}

Test(scratch, does_not_grow_with_the_padding) {
    enum { FAR = 1 << 20, MAX_BYTES = 4 << 20 };
    const tp_pool_kind kind = TP_POOL_AVG_INCLUDE_PAD;
    const tp_tensor plane = {.rank = 4, .dims = {1, 1, 256, 256}};
    const tp_pooling tall = {kind, {2 * FAR + 1, 1}, .pad_begin = {FAR}, .pad_end = {FAR}};
    const tp_pooling sparse = {
        kind, {3, 3}, .dilation = {1, FAR}, .pad_begin = {1, FAR}, .pad_end = {1, FAR}};
    const tp_tensor row = {.rank = 3, .dims = {1, 1, INT64_C(100) * FAR}};
    cr_expect_leq(scratch_for(plane, tall, false), MAX_BYTES);
    cr_expect_leq(scratch_for(plane, sparse, true), MAX_BYTES);
    cr_expect_leq(scratch_for(row, (tp_pooling){kind, {3}, .pad_end = {-row.dims[2] / 2}}, true),
                  MAX_BYTES);
}

/* A tile's outputs need two windows of the row. Scratch with a copy of those for each level would
 * grow faster than the window. */
Test(scratch, of_a_long_window_is_a_few_times_its_length) {
    for (int64_t kernel = 10000; kernel <= 1000000; kernel *= 10) {
        const tp_tensor row = {.rank = 3, .dims = {1, 1, 2 * kernel}};
        const size_t bytes = (size_t)row.dims[2] * sizeof(float);
        cr_expect_leq(scratch_for(row, (tp_pooling){.kernel = {kernel}}, false), 2 * bytes);
        /* An average has room for a second sum, in case the first overflows. */
        const tp_pooling mean = {TP_POOL_AVG_INCLUDE_PAD, .kernel = {kernel}};
        cr_expect_leq(scratch_for(row, mean, false), 6 * bytes);
    }
}
