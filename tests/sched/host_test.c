/* The scheduler as a guest in someone else's process. */
#include <fenv.h>
#include <float.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/sched/topology.h"
#include "tests/sched/harness.h"

TestSuite(host, .timeout = 50);

static atomic_int faults;

static void flush_denormals(void) {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040U);
#elif defined(__aarch64__)
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    __asm__ volatile("msr fpcr, %0" : : "r"(control | 1U << 24));
#endif
}

static bool keeps_denormals(void) {
    volatile float least_normal = FLT_MIN;
    volatile float half = least_normal / 2;
    return half * 2 == least_normal;
}

static bool rounds_upward(void) {
    volatile float one = 1;
    volatile float sum = one + FLT_EPSILON / 8;
    return sum > one;
}

static void check_mode_then_spoil_it(void) {
    volatile float zero = 0;
    volatile float infinite = 1 / zero;
    bool is_default = keeps_denormals() && !rounds_upward() && fegetround() == FE_TONEAREST;
    if (!is_default || infinite <= FLT_MAX) faults++;
    (void)fesetround(FE_DOWNWARD);
    flush_denormals();
}

Test(host, tiles_get_the_default_floating_point_mode_and_the_host_keeps_its_own) {
    tpi_scheduler *scheduler = new_scheduler(3);
    cr_assert_eq(fesetround(FE_UPWARD), 0);
    flush_denormals();
    bool kept_denormals = keeps_denormals();
    cr_assert_eq(feclearexcept(FE_ALL_EXCEPT), 0);
    (void)feenableexcept(FE_DIVBYZERO); /* many Arm cores cannot trap */
    int traps = fegetexcept();
    for (int round = 0; round < 6; round++) {
        cr_assert(threads_meet(scheduler, 1 + round % 3, check_mode_then_spoil_it));
        cr_assert_eq(fetestexcept(FE_DIVBYZERO), 0);
        cr_assert(fegetround() == FE_UPWARD && rounds_upward() && fegetexcept() == traps);
        cr_assert_eq(keeps_denormals(), kept_denormals);
    }
    cr_assert_eq(faults, 0);
    tpi_scheduler_release(scheduler);
}

static atomic_int blocking_threads;

static void count_if_blocking_signals(void) {
    sigset_t mask;
    (void)pthread_sigmask(SIG_SETMASK, NULL, &mask);
    if (sigismember(&mask, SIGINT) && sigismember(&mask, SIGUSR1)) blocking_threads++;
}

Test(host, only_workers_block_signals) {
    sigset_t none;
    cr_assert(sigemptyset(&none) == 0 && pthread_sigmask(SIG_SETMASK, &none, NULL) == 0);
    tpi_scheduler *scheduler = new_scheduler(4);
    cr_assert(threads_meet(scheduler, 4, count_if_blocking_signals));
    cr_assert_eq(blocking_threads, 3);
    tpi_scheduler_release(scheduler);
}

enum { PAGE = 1 << 16, TOUCHERS = 4 };
static char *guarded;
static atomic_int touches, handled;

static void open_page(int signal, siginfo_t *fault, void *context) {
    (void)signal, (void)context;
    handled += mprotect(fault->si_addr, PAGE, PROT_READ) == 0;
}

static void touch_own_page(void) { (void)((volatile char *)guarded)[touches++ * PAGE]; }

Test(host, a_fault_on_a_worker_reaches_the_host_s_handler) {
    guarded = mmap(NULL, TOUCHERS * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_eq(sigaction(SIGSEGV,
                           &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO},
                           NULL),
                 0);
    tpi_scheduler *scheduler = new_scheduler(TOUCHERS);
    cr_assert(threads_meet(scheduler, TOUCHERS, touch_own_page));
    cr_assert_eq(handled, TOUCHERS);
    tpi_scheduler_release(scheduler);
}

Test(host, threads_start_with_the_first_job_and_one_thread_needs_none) {
    tpi_scheduler *alone = new_scheduler(1);
    tpi_scheduler *three = new_scheduler(3);
    tally counts = {0};
    cr_assert_eq(run_grid(alone, grid_of(count_tile, 50), &counts), TP_OK);
    cr_assert_eq(count_workers(false), 0);
    tp_stream *streams[] = {new_stream(alone), new_stream(alone)};
    cr_assert_eq(count_workers(false), 1);
    cr_assert_eq(run_grid(three, grid_of(count_tile, 50), &counts), TP_OK);
    cr_assert_eq(count_workers(false), 3);
    tp_stream_destroy(streams[0]);
    tp_stream_destroy(streams[1]);
    tpi_scheduler_release(alone);
    tpi_scheduler_release(three);
}

static cpu_set_t expected_mask;

static void check_mask(void) {
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0 || !CPU_EQUAL(&mask, &expected_mask))
        faults++;
}

Test(host, workers_stay_inside_the_mask_that_the_scheduler_was_created_under) {
    cpu_set_t wide;
    cr_assert_eq(sched_getaffinity(0, sizeof wide, &wide), 0);
    CPU_SET((size_t)sched_getcpu(), &expected_mask);
    cr_assert_eq(sched_setaffinity(0, sizeof expected_mask, &expected_mask), 0);
    tpi_scheduler *by_default = new_scheduler(0);
    tpi_scheduler *three = new_scheduler(3);
    tp_device_info info = {0};
    tpi_topology_describe(tpi_scheduler_topology(by_default), &info);
    cr_assert_eq(info.threads, 1);

    cr_assert_eq(sched_setaffinity(0, sizeof wide, &wide), 0);
    cr_assert(threads_meet(three, 3, NULL));
    cpu_set_t after;
    cr_assert(sched_getaffinity(0, sizeof after, &after) == 0 && CPU_EQUAL(&after, &wide));
    cr_assert_eq(sched_setaffinity(0, sizeof expected_mask, &expected_mask), 0);
    cr_assert(threads_meet(three, 3, check_mask));
    cr_assert_eq(faults, 0);
    tpi_scheduler_release(by_default);
    tpi_scheduler_release(three);
}

/* ThreadSanitizer cannot follow threads that start in the child of a threaded process. */
#ifndef __SANITIZE_THREAD__

typedef struct {
    tpi_scheduler *scheduler;
    tp_stream *stream;
    meeting stuck;
    atomic_bool stop;
} family;

static bool passes_in_child(bool (*body)(family *), family *state) {
    pid_t child = fork();
    if (child == 0) {
        (void)alarm(30);
        _exit(body(state) ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static bool runs_and_launches(family *state) {
    tally counts = {0};
    tpi_grid grid = grid_of(count_tile, 100);
    tpi_job job = job_of(&grid, &counts);
    bool passed = threads_meet(state->scheduler, 3, NULL) &&
                  tpi_scheduler_run(state->scheduler, &job) == TP_OK &&
                  tpi_stream_enqueue(state->stream, &job, NULL) == TP_OK &&
                  tp_stream_wait(state->stream) == TP_OK;
    tp_stream_destroy(state->stream);
    tpi_scheduler_release(state->scheduler);
    return passed && each_ran(&counts, 100, 2);
}

static void *keep_running(void *argument) {
    family *state = argument;
    tally counts = {0};
    while (!state->stop) {
        if (run_grid(state->scheduler, grid_of(count_tile, 100), &counts) != TP_OK) faults++;
    }
    return NULL;
}

Test(host, the_child_of_a_fork_works_though_a_run_was_in_flight) {
    family state = {.scheduler = new_scheduler(3)};
    state.stream = new_stream(state.scheduler);
    cr_assert(await_sleeping_workers(3));
    cr_assert(passes_in_child(runs_and_launches, &state));
    pthread_t runner;
    cr_assert_eq(pthread_create(&runner, NULL, keep_running, &state), 0);
    sleep_us(20000);
    for (int round = 0; round < 10; round++) cr_expect(passes_in_child(runs_and_launches, &state));
    state.stop = true;
    cr_assert_eq(pthread_join(runner, NULL), 0);
    cr_assert(runs_and_launches(&state) && faults == 0);
}

static atomic_int released;

static void count_release(void *context) {
    (void)context;
    released++;
}

static bool reports_lost_launches(family *state) {
    return tp_stream_wait(state->stream) == TP_UNSUPPORTED && strstr(tp_last_error(), "fork") &&
           released == 2 && state->stuck.arrived == 1 && runs_and_launches(state);
}

Test(host, launches_in_flight_at_a_fork_stay_with_the_parent) {
    family state = {.scheduler = new_scheduler(3), .stuck.expected = 2};
    state.stream = new_stream(state.scheduler);
    cr_assert(await_sleeping_workers(3));
    tpi_grid grid = grid_of(meet_tile, 1);
    tpi_job job = job_of(&grid, &state.stuck);
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(tpi_stream_enqueue(state.stream, &job, count_release), TP_OK);
    }
    cr_assert(await_count(&state.stuck.arrived, 1));
    cr_expect(passes_in_child(reports_lost_launches, &state));
    state.stuck.arrived++;
    cr_assert_eq(tp_stream_wait(state.stream), TP_OK);
    cr_assert(released == 2 && state.stuck.arrived == 3 && runs_and_launches(&state));
}

#endif
