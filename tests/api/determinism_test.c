/* The bits of a result depend on neither threads, tiles nor the caller's floating-point mode. */
#include <criterion/criterion.h>
#include <fenv.h>

#include "tests/support/draw.h"
#include "tests/support/suite.h"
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
    s->options.max_isa = test_isas()->at[random_int(&s->random, 0, test_isas()->count - 1)];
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

enum { DEVICES = 3 };
static tp_device *devices[DEVICES];

static void vary_threads(scenario *s) {
    draw_sums(s);
    uint64_t digest = run_for_digest(s, test_device(), 0);
    for (size_t i = 0; i < DEVICES; i++) run_for_digest(s, devices[i], digest);
}

Test(determinism, any_thread_count) {
    static const int threads[DEVICES] = {1, 3, 8};
    for (size_t i = 0; i < DEVICES; i++) devices[i] = create_device(threads[i]);
    for_each_seed(300, vary_threads);
    for (size_t i = 0; i < DEVICES; i++) tp_device_destroy(devices[i]);
}

static void vary_tiles(scenario *s) {
    static const size_t sizes[] = {0, 1, 3000, 30000, 1 << 30};
    draw_sums(s);
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        s->options.tile_bytes = sizes[i];
        digest = run_for_digest(s, test_device(), digest);
    }
}

Test(determinism, any_tile_size) { for_each_seed(300, vary_tiles); }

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
