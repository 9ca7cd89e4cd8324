/* The bits of a result depend on neither threads, tiles nor the caller's floating-point mode. */
#include <criterion/criterion.h>
#include <fenv.h>
#include <string.h>

#include "tests/sched/host_pools.h"
#include "tests/support/draw.h"
#include "tests/support/long_sum.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
static unsigned control_bits(void) { return _mm_getcsr() & ~(unsigned)_MM_EXCEPT_MASK; }
static void flush_denormals(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }
#else
static unsigned control_bits(void) {
    uint64_t fpcr = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return (unsigned)fpcr;
}
static void flush_denormals(void) {
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)control_bits() | 1U << 24));
}
#endif

/* Averages, since a maximum is the same in any order. */
static void draw_sums(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    int value = add_input(s, shape,
                          RANDOM_PICK(&s->random, data_kind, DATA_RANDOM, DATA_RANDOM, DATA_TINY));
    tp_pooling pooling = draw_pooling(&s->random, &shape, WINDOWS_ANY);
    if (pooling.kind == TP_POOL_MAX && random_percent(&s->random, 80))
        set_kind(&s->random, &pooling, TP_POOL_AVG_EXCLUDE_PAD);
    value = add_pool(s, value, pooling);
    if (random_percent(&s->random, 40)) value = add_drawn_post_op(s, value);
    add_output(s, value);
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    s->options.max_isa = draw_isa(&s->random);
}

/* An `expected` of 0 takes any digest. */
static uint64_t run_for_digest(scenario *s, tp_device *device, uint64_t expected) {
    trial *t = trial_open(s, device);
    trial_run(t);
    uint64_t digest = trial_digest(t);
    trial_verify(t);
    trial_require(t, !expected || digest == expected, "the bits differ from the first run's");
    trial_close(t);
    return digest;
}

static const struct {
    int threads, pool;
} teams[] = {{1, NO_POOL},  {2, NO_POOL},       {3, NO_POOL},      {7, NO_POOL},
             {64, NO_POOL}, {3, THREADED_POOL}, {7, REVERSED_POOL}};

static tp_device *devices[COUNT_OF(teams)];

static void create_teams(void) {
    for (size_t i = 0; i < COUNT_OF(teams); i++) {
        const tp_device_options options = {.threads = teams[i].threads,
                                           .executor = host_pool(teams[i].pool)};
        cr_assert_eq(tp_device_create(&options, &devices[i]), TP_OK, "%s", tp_last_error());
    }
}

static void destroy_teams(void) {
    for (size_t i = 0; i < COUNT_OF(teams); i++) tp_device_destroy(devices[i]);
}

static void run_on_cleared_outputs(trial *t) {
    for (size_t i = 0; i < t->count; i++) {
        if (t->scenario->nodes[t->nodes[i]].op == REF_OUTPUT && t->buffers[i].bytes)
            memset(t->buffers[i].data, 0x5a, t->buffers[i].bytes);
    }
    trial_run(t);
}

static void compare_teams(scenario *s) {
    trial *first = trial_open(s, devices[0]), *other = trial_open(s, devices[0]);
    run_on_cleared_outputs(first);
    for (size_t team = 1; team < COUNT_OF(teams); team++) {
        trial_compile(other, devices[team]);
        run_on_cleared_outputs(other);
        trial_require_same_bytes(other, first, EXCEPT_NOTHING, "one thread");
    }
    trial_verify(other);
    trial_close(other);
    trial_close(first);
}

static void forward(scenario *s) {
    draw_sums(s);
    compare_teams(s);
}

/* The pool's result serves as its gradient. */
static int add_round_trip(scenario *s, int src, window_family family) {
    const tp_tensor shape = shape_of(s, src);
    const tp_pooling pooling = draw_pooling(&s->random, &shape, family);
    if (pooling.kind != TP_POOL_MAX)
        return add_backward(s, add_pool(s, src, pooling), REF_NONE, 0, shape, pooling);
    const int pooled = add_pool_with_indices(s, src, pooling, TP_INDEX_WINDOW);
    return add_backward(s, pooled, pooled + 1, TP_INDEX_WINDOW, shape, pooling);
}

static void backward(scenario *s) {
    add_output(s,
               add_round_trip(s, add_input(s, draw_shape(&s->random), DATA_RANDOM), WINDOWS_ANY));
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    compare_teams(s);
}

static void fused(scenario *s) {
    add_tangle(s, TANGLE_ANYTHING, 12);
    add_output(s, s->count - 1);
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    s->options.no_fusion = false;
    compare_teams(s);
}

static void draw_long_sums(scenario *s) {
    static void (*const adders[])(scenario *) = {add_long_average, add_pyramid, add_long_norm,
                                                 add_long_backward, add_overflowing_average};
    adders[random_int(&s->random, 0, COUNT_OF(adders) - 1)](s);
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
}

static void long_sums(scenario *s) {
    draw_long_sums(s);
    compare_teams(s);
}

/* Large enough for the compiler to cut its tiles by the count of threads. */
static void large(scenario *s) {
    const tp_tensor shape = {.rank = 4, .dims = {1, 24, 96, random_int(&s->random, 90, 110)}};
    const int src = add_input(s, shape, DATA_RANDOM);
    add_output(s, add_drawn_post_op(s, add_round_trip(s, src, WINDOWS_SMALL)));
    add_output(s, add_pool(s, src,
                           (tp_pooling){.kind = TP_POOL_AVG_EXCLUDE_PAD,
                                        .window_rule = TP_WINDOW_GLOBAL}));
    draw_layouts(s, draw_dense_layout(&s->random));
    compare_teams(s);
}

TestSuite(any_threads, .init = create_teams, .fini = destroy_teams);

Test(any_threads, forward) { for_each_seed(300, forward); }
Test(any_threads, backward) { for_each_seed(150, backward); }
Test(any_threads, fused) { for_each_seed(200, fused); }
Test(any_threads, long_sums) { for_each_seed(60, long_sums); }
Test(any_threads, large) { for_each_seed(8, large); }

static void vary_tiles(scenario *s) {
    static const size_t sizes[] = {0, 1, 3000, 30000, 1 << 30};
    (random_percent(&s->random, 25) ? draw_long_sums : draw_sums)(s);
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        s->options.tile_bytes = sizes[i];
        digest = run_for_digest(s, test_device(), digest);
    }
}

Test(determinism, any_tile_size) { for_each_seed(400, vary_tiles); }

static void vary_mode(scenario *s) {
    draw_sums(s);
    uint64_t digest = run_for_digest(s, test_device(), 0);
    trial *t = trial_open(s, devices[0]);
    fesetround(RANDOM_PICK(&s->random, int, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST));
    if (random_percent(&s->random, 60)) flush_denormals();
    unsigned before = control_bits();
    trial_compile(t, devices[0]);
    trial_run(t);
    unsigned after = control_bits();
    fesetenv(FE_DFL_ENV);
    trial_require(t, after == before, "the caller's floating-point mode changed");
    trial_require(t, trial_digest(t) == digest, "the bits follow the caller's floating-point mode");
    trial_close(t);
}

Test(determinism, any_floating_point_mode) {
    fesetround(FE_UPWARD); /* for the workers to inherit */
    flush_denormals();
    devices[0] = create_device(3);
    fesetenv(FE_DFL_ENV);
    for_each_seed(400, vary_mode);
    tp_device_destroy(devices[0]);
}
