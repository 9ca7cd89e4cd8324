/* When the library generates code, when it interprets, and what it then asks of the system. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/census.h"
#include "tests/support/code_watch.h"
#include "tests/support/draw.h"
#include "tests/support/draw_pipeline.h"
#include "tests/support/explanation.h"
#include "tests/support/numbered_plan.h"
#include "tests/support/refusal.h"
#include "tests/support/sandbox.h"
#include "tests/support/skip.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

/* ThreadSanitizer's runs are capped at the portable kernels, which would leave nothing to test. */
static void clear_environment(void) {
    unsetenv("TILEPOOL_JIT");
    unsetenv("TILEPOOL_PERF_MAP");
    if (!getenv("TILEPOOL_TEST_ISA")) unsetenv("TILEPOOL_MAX_ISA");
}

TestSuite(jit, .init = clear_environment, .timeout = 200);

static void need_back_end(void) {
    tp_device_info info = {0};
    tp_device *device = create_device(1);
    cr_assert_eq(tp_device_query(device, &info), TP_OK);
    tp_device_destroy(device);
    if (info.isa == TP_ISA_PORTABLE) SKIP("this CPU has no back end");
}

static tp_compile_options options;
static pipeline_counts counts;

static void run_and_count(scenario *s) {
    add_pipeline_graph(s);
    draw_layouts(s, draw_dense_layout(&s->random));
    s->options = options;
    trial *t = trial_open(s, test_device());
    trial_run(t);
    trial_verify(t);
    const pipeline_counts own = count_pipelines(t->plan);
    counts.generated += own.generated, counts.interpreted += own.interpreted;
    trial_close(t);
}

/* The numbered plan is a pipeline, whichever graphs are drawn. */
static void run_graphs(void) {
    const numbered_plan numbered = compile_numbered(test_device(), &options, 1);
    cr_assert(runs_right(&numbered));
    counts = count_pipelines(numbered.plan);
    tp_plan_destroy(numbered.plan);
    for_each_seed(20, run_and_count);
}

static void expect_interpreter(int64_t requests) {
    const code_census before = take_code_census();
    run_graphs();
    cr_expect(counts.interpreted > 0 && counts.generated == 0);
    cr_expect_eq(code_requests_so_far().requests, requests);
    cr_expect_eq(take_code_census().bytes, before.bytes);
}

Test(jit, code_is_never_writable_and_ends_with_its_device) {
    need_back_end();
    const code_census before = take_code_census();
    run_graphs();
    cr_expect(counts.generated > 0 && counts.interpreted == 0);
    const code_requests asked = code_requests_so_far();
    cr_expect(asked.requests > 0 && asked.writable_requests == 0);
    const code_census during = take_code_census();
    cr_expect(during.bytes > before.bytes && during.writable_bytes == before.writable_bytes);
    tp_device_destroy(test_device());
    cr_expect_eq(take_code_census().bytes, before.bytes);
}

Test(jit, no_jit_maps_no_code) {
    options.no_jit = true;
    expect_interpreter(0);
}

Test(jit, nor_does_the_portable_isa) {
    options.max_isa = TP_ISA_PORTABLE;
    expect_interpreter(0);
}

Test(jit, nor_does_a_device_under_tilepool_jit_0) {
    setenv("TILEPOOL_JIT", "0", 1);
    test_device();
    unsetenv("TILEPOOL_JIT");
    expect_interpreter(0);
}

/* The system is asked once. */
Test(jit, plans_are_interpreted_under_memory_deny_write_execute) {
    need_back_end();
    if (!deny_code_by_mdwe()) SKIP("there is no PR_SET_MDWE here");
    expect_interpreter(1);
}

Test(jit, and_under_a_seccomp_filter) {
    need_back_end();
    if (!deny_code_by_seccomp()) SKIP("there is no seccomp here");
    expect_interpreter(1);
}

Test(jit, code_from_before_a_refusal_still_runs) {
    need_back_end();
    const numbered_plan early = compile_numbered(test_device(), NULL, 1);
    if (!deny_code_by_seccomp()) SKIP("there is no seccomp here");
    const numbered_plan late = compile_numbered(test_device(), NULL, 2);
    cr_expect(runs_right(&early) && count_pipelines(early.plan).generated == 1);
    cr_expect(runs_right(&late) && count_pipelines(late.plan).interpreted == 1);
    tp_plan_destroy(early.plan);
    tp_plan_destroy(late.plan);
}

Test(jit, no_jit_leaves_cached_code_alone) {
    need_back_end();
    cr_assert(generates_and_runs_right(test_device(), 1));
    const numbered_plan numbered =
        compile_numbered(test_device(), &(tp_compile_options){.no_jit = UINT64_C(1) << 40}, 1);
    cr_expect(runs_right(&numbered) && count_pipelines(numbered.plan).interpreted == 1);
    tp_plan_destroy(numbered.plan);
    cr_expect(generates_and_runs_right(test_device(), 1));
    cr_expect_eq(code_requests_so_far().requests, 1);
}

Test(jit, a_switch_that_is_neither_0_nor_1_is_refused) {
    static const char *const names[] = {"TILEPOOL_JIT", "TILEPOOL_PERF_MAP"};
    static const char *const values[] = {"2", "-1", "off", "00", "1 ", "%s%n"};
    for (size_t n = 0; n < COUNT_OF(names); n++) {
        for (size_t v = 0; v < COUNT_OF(values); v++) {
            tp_device *device = (tp_device *)&device;
            setenv(names[n], values[v], 1);
            EXPECT_INVALID(tp_device_create(NULL, &device), names[n]);
            cr_expect_null(device);
        }
        unsetenv(names[n]);
    }
}

Test(jit, perf_is_told_only_under_tilepool_perf_map_1) {
    static const char *const values[] = {"", "0", "1"};
    need_back_end();
    char path[64], line[128] = "";
    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    (void)unlink(path);
    for (size_t v = 0; v < COUNT_OF(values); v++) {
        cr_expect_neq(access(path, F_OK), 0, "code was named unasked");
        setenv("TILEPOOL_PERF_MAP", values[v], 1);
        setenv("TILEPOOL_JIT", v == 0 ? "" : "1", 1);
        tp_device *device = create_device(1);
        cr_expect(generates_and_runs_right(device, 1));
        tp_device_destroy(device);
    }
    FILE *file = fopen(path, "re");
    (void)unlink(path);
    cr_assert_not_null(file);
    cr_expect(fgets(line, sizeof line, file) && strstr(line, " tilepool_"), "%s", line);
    (void)fclose(file);
}

/* Takes out the lines that begin with `start`, and those that are indented beneath them. */
static void remove_blocks(char *text, const char *start) {
    static const char indented[] = "\n      ";
    for (char *block; (block = strstr(text, start));) {
        const char *end = block;
        do end = strchr(end + 1, '\n');
        while (strncmp(end, indented, strlen(indented)) == 0);
        memmove(block, end, strlen(end) + 1);
    }
}

Test(jit, the_programs_are_the_text_with_instructions_added) {
    for (options.no_jit = 0; options.no_jit < 2; options.no_jit++) {
        tp_plan *plan = compile_numbered(test_device(), &options, 4321).plan;
        char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
        char *programs = explanation_of(plan, TP_EXPLAIN_PROGRAMS);
        cr_expect(strstr(text, ": 2 row programs, ") && !strstr(text, "store"), "%s", text);
        cr_expect_eq(count_mentions(programs, "\n    program "), 2, "%s", programs);
        static const char *const words[] = {"load", "max", "add", "store", " in ring "};
        for (size_t i = 0; i < COUNT_OF(words); i++)
            cr_expect(strstr(strstr(programs, "program 0"), words[i]), "%s", programs);

        char cut[64];
        size_t length = 0;
        cr_expect_eq(tp_plan_explain(plan, TP_EXPLAIN_PROGRAMS, cut, sizeof cut, &length), TP_OK);
        cr_expect(length == strlen(programs) && strlen(cut) == sizeof cut - 1);

        remove_blocks(programs, "\n    program ");
        cr_expect_str_eq(programs, text);
        free(programs);
        free(text);
        tp_plan_destroy(plan);
    }
}

enum { THREADS = 8 };
static pthread_barrier_t start;

/* Even rounds race for one program. Odd ones make so many others that idle code is evicted. */
static void *compile_many(void *place) {
    const int thread = *(int *)place, rounds = scaled(600);
    bool is_right = true;
    for (int round = 0; round < rounds; round++) {
        if (round % 16 == 0) pthread_barrier_wait(&start);
        is_right &= generates_and_runs_right(test_device(), round * THREADS + round % 2 * thread);
    }
    return is_right ? place : NULL;
}

Test(jit, many_threads_compile_at_once) {
    need_back_end();
    test_device();
    pthread_t threads[THREADS];
    int places[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int t = 0; t < THREADS; t++) {
        places[t] = t;
        cr_assert_eq(pthread_create(&threads[t], NULL, compile_many, &places[t]), 0);
    }
    for (int t = 0; t < THREADS; t++) {
        void *result = NULL;
        cr_expect(pthread_join(threads[t], &result) == 0 && result, "thread %d went wrong", t);
    }
    cr_expect_eq(code_requests_so_far().writable_requests, 0);
    tp_device_destroy(test_device());
    cr_expect_eq(tp_set_allocator(NULL), TP_OK, "%s", tp_last_error()); /* so no block is left */
}
