/* Streams, and threads that share a plan. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

enum { CALLERS = 4, ROUNDS = 5 };

static tp_stream *create_stream(void) {
    tp_stream *stream = NULL;
    cr_assert_eq(tp_stream_create(test_device(), &stream), TP_OK, "%s", tp_last_error());
    return stream;
}

typedef struct {
    pthread_t thread;
    trial *trial;
    tp_stream *stream; /* NULL: run directly */
    int failures;
} caller;

static void *call_repeatedly(void *argument) {
    caller *c = argument;
    const trial *t = c->trial;
    for (int round = 0; round < ROUNDS; round++)
        c->failures += (c->stream ? tp_launch(c->stream, t->plan, t->bindings, t->count)
                                  : tp_run(t->plan, t->bindings, t->count)) != TP_OK;
    if (c->stream) c->failures += tp_stream_wait(c->stream) != TP_OK;
    return NULL;
}

/* Each caller gets data of its own, so that scratch shared by mistake shows. */
static scenario *draw_with_data(uint64_t seed, uint64_t data_seed) {
    scenario *s = scenario_create(seed);
    add_output(s, add_drawn_post_op(s, add_drawn_post_op(s, add_drawn_pool(s, WINDOWS_ANY))));
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    s->options.no_fusion = seed % 2;
    fill_data(&(random_source){.state = data_seed}, &s->values[0], DATA_RANDOM);
    scenario_reevaluate(s);
    return s;
}

static void share_a_plan(scenario *seeded) {
    tp_stream *streams[] = {create_stream(), create_stream(), NULL};
    trial *owner = trial_open(draw_with_data(seeded->seed, CALLERS), test_device());
    caller callers[CALLERS] = {{0}};
    for (int i = 0; i < CALLERS; i++) {
        callers[i].trial = trial_rebind(owner, draw_with_data(seeded->seed, (uint64_t)i));
        callers[i].stream = streams[random_int(&seeded->random, 0, 2)];
    }
    for (int i = 0; i < CALLERS; i++)
        cr_assert_eq(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        trial_require(owner, callers[i].failures == 0, "a call failed");
        trial_verify(callers[i].trial);
        scenario_destroy(callers[i].trial->scenario);
        trial_unbind(callers[i].trial);
    }
    tp_stream_destroy(streams[0]);
    tp_stream_destroy(streams[1]);
    scenario_destroy(owner->scenario);
    trial_close(owner);
}

Test(concurrency, threads_and_streams_share_a_plan) { for_each_seed(60, share_a_plan); }

/* Each launch adds 1 to the last one's result, through one bindings array that is then reused. */
Test(concurrency, launches_run_in_order_and_destroying_waits) {
    enum { LAUNCHES = 101 };
    scenario *s = scenario_create(1);
    int src = add_literal(s, (tp_tensor){.rank = 3, .dims = {4, 8, 1000}}, (double[]){0}, 1);
    int out = add_output(s, add_eltwise(s, src, TP_LINEAR, 1, 1));
    s->options.tile_bytes = 4096;
    trial *t = trial_open(s, test_device());
    buffer other = buffer_create(&t->buffers[0].tensor, AGAINST_END);
    tp_stream *stream = create_stream();
    for (int i = 0; i < LAUNCHES; i++) {
        cr_assert_eq(tp_launch(stream, t->plan, t->bindings, 2), TP_OK, "%s", tp_last_error());
        t->bindings[0].data = t->bindings[1].data;
        t->bindings[1].data = i % 2 ? t->buffers[1].data : other.data;
    }
    memset(t->bindings, 0, sizeof t->bindings);
    tp_stream_destroy(stream);
    fill_cycle(&s->values[out], (double[]){LAUNCHES}, 1);
    trial_verify(t);
    buffer_destroy(&other);
    trial_close(t);
    scenario_destroy(s);
}

static bool runs_in_a_child(const trial *t) {
    pid_t child = fork();
    if (child == 0) _exit(tp_run(t->plan, t->bindings, t->count) != TP_OK);
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* The launches hold the device's only arena, so the child needs another. */
Test(concurrency, a_fork_with_launches_queued, .timeout = 60) {
    scenario *s = scenario_create(1);
    int src = add_input(s, (tp_tensor){.rank = 3, .dims = {4, 8, 4000}}, DATA_RANDOM);
    add_output(
        s, add_pool(s, add_pool(s, src, (tp_pooling){.kernel = {3}}), (tp_pooling){.kernel = {2}}));
    s->options.no_fusion = true;
    tp_device *device = create_device(1);
    trial *t = trial_open(s, device);
    cr_assert_gt(trial_info(t).arena_bytes, 0);
    tp_stream *stream = NULL;
    cr_assert_eq(tp_stream_create(device, &stream), TP_OK);
    for (int i = 0; i < 50; i++) cr_assert_eq(tp_launch(stream, t->plan, t->bindings, 2), TP_OK);
    cr_expect(runs_in_a_child(t));
    tp_stream_destroy(stream);
    trial_verify(t);
    trial_close(t);
    tp_device_destroy(device);
    scenario_destroy(s);
}

static void *fail_to_create_a_graph(void *status) {
    *(tp_status *)status = tp_graph_create(NULL);
    return NULL;
}

Test(concurrency, each_thread_keeps_its_own_error) {
    cr_assert_not_null(tp_last_error());
    cr_assert_neq(tp_stream_wait(NULL), TP_OK);
    char mine[512];
    (void)snprintf(mine, sizeof mine, "%s", tp_last_error());
    pthread_t thread;
    tp_status status = TP_OK;
    cr_assert_eq(pthread_create(&thread, NULL, fail_to_create_a_graph, &status), 0);
    pthread_join(thread, NULL);
    cr_expect_neq(status, TP_OK);
    cr_expect_str_eq(tp_last_error(), mine);
}
