/* Generated code over a long life: very many plans, and forks in the midst of compiling. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/census.h"
#include "tests/support/code_watch.h"
#include "tests/support/numbered_plan.h"
#include "tests/support/skip.h"
#include "tests/support/suite.h"

static void need_back_end(void) {
    tp_device_info info = {0};
    cr_assert_eq(tp_device_query(test_device(), &info), TP_OK);
    if (info.isa == TP_ISA_PORTABLE) SKIP("this CPU has no back end");
}

static void run_plans(int first, int end) {
    for (int number = first; number < end; number++)
        if (!generates_and_runs_right(test_device(), number)) cr_assert_fail("plan %d", number);
}

Test(code, different_plans_keep_memory_flat) {
    enum { WARM = 2000 }; /* These fill the cache. */
    const int plans = scaled(100000);
    need_back_end();
    run_plans(0, WARM);
    const census warm = take_census();
    const int64_t warm_code = take_code_census().bytes;
    run_plans(WARM, WARM + plans);
    const census now = take_census();
    cr_expect_eq(code_requests_so_far().requests, WARM + plans, "the plans shared their code");
    cr_expect_leq(take_code_census().bytes, warm_code + getpagesize());
    /* A leaked block would take 32 bytes at the least, and a mapping a page. */
    const int64_t slack = (64 << 10) + 4 * (int64_t)plans;
    cr_expect_lt(now.heap_bytes - warm.heap_bytes, slack, "%ld bytes",
                 now.heap_bytes - warm.heap_bytes);
    cr_expect_lt(now.mapped_bytes - warm.mapped_bytes, slack + (1 << 20), "%ld bytes",
                 now.mapped_bytes - warm.mapped_bytes);
    cr_expect_eq(now.descriptors, warm.descriptors);
}

static atomic_bool is_over;
static atomic_int next_number, wrong_results;

static void *keep_compiling(void *unused) {
    while (!is_over)
        wrong_results += !generates_and_runs_right(test_device(), next_number++ % (1 << 20));
    return unused;
}

/* It runs its parent's code, finds that in the cache, and generates more, on both devices. */
static bool child_works(const numbered_plan *inherited) {
    tp_device *own = NULL;
    return runs_right(inherited) && generates_and_runs_right(test_device(), inherited->number) &&
           generates_and_runs_right(test_device(), inherited->number + 1) &&
           tp_device_create(&(tp_device_options){.threads = 1}, &own) == TP_OK &&
           generates_and_runs_right(own, 0);
}

Test(code, a_child_compiles_and_runs_whatever_other_threads_were_compiling) {
    need_back_end();
    const numbered_plan inherited = compile_numbered(test_device(), NULL, 1 << 21);
    pthread_t threads[3];
    for (size_t t = 0; t < COUNT_OF(threads); t++)
        cr_assert_eq(pthread_create(&threads[t], NULL, keep_compiling, NULL), 0);
    for (int round = 0, status = -1; round < scaled(200); round++) {
        for (const int seen = next_number; next_number == seen;) sched_yield();
        const pid_t child = fork();
        if (child == 0) alarm(60), _exit(!child_works(&inherited));
        cr_assert(waitpid(child, &status, 0) == child && status == 0, "child %d: status %d", round,
                  status);
    }
    is_over = true;
    for (size_t t = 0; t < COUNT_OF(threads); t++) pthread_join(threads[t], NULL);
    cr_expect(wrong_results == 0 && runs_right(&inherited));
    tp_plan_destroy(inherited.plan);
}
