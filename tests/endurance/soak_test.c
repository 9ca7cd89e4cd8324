/* Many threads build, run and destroy everything, on a shared device and on their own. After each
 * round, with the shared device alone left, the process must hold what it did after the first few.
 * TILEPOOL_TEST_SECONDS makes it go on for at least so long. */
#include <criterion/criterion.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "tests/support/census.h"
#include "tests/support/suite.h"

enum { THREADS = 12, LIVES = 25, WARM_ROUNDS = 3, MIN_ROUNDS = 12, CHANNELS = 16, MAX_SIDE = 48 };

/* The shared device keeps the scratch of its busiest moment, and the C library its free lists. A
 * leak of one block in each life would pass these within a minute. */
enum { HEAP_SLACK = 4 << 20, MAPPED_SLACK = 32 << 20 };

typedef struct {
    tp_device *device;
    tp_graph *graph;
    tp_plan *plan;
    tp_stream *streams[2];
    tp_event *event;
    tp_buffer *buffer;
    tp_trace *trace;
} objects;

/* The max of a constant image, plus 1. */
static bool use(objects *o, tp_device *device, random_source *random) {
    const int64_t side = random_int(random, 3, MAX_SIDE), elements = CHANNELS * side * side;
    const size_t bytes = (size_t)elements * sizeof(float);
    if (tp_graph_create(&o->graph)) return false;
    const tp_value in = tp_input(
        o->graph, &(tp_tensor){.layout = (tp_layout)random_int(random, TP_NCSP, TP_BLOCKED16),
                               .rank = 4,
                               .dims = {1, CHANNELS, side, side}});
    const tp_value pool = tp_pool(o->graph, tp_name(o->graph, in, "image"),
                                  &(tp_pooling){.kernel = {random_int(random, 1, 5), 3},
                                                .window_rule = TP_WINDOW_SAME_UPPER});
    const tp_value out = tp_output(o->graph, tp_eltwise(o->graph, pool, TP_LINEAR, 1, 1), NULL);
    if (tp_compile(device, o->graph, &(tp_compile_options){.no_fusion = random_percent(random, 50)},
                   &o->plan) ||
        tp_buffer_create(device, &(tp_buffer_options){.bytes = 2 * bytes}, &o->buffer) ||
        tp_stream_create(device, &o->streams[0]) || tp_stream_create(device, &o->streams[1]) ||
        tp_event_create(device, &o->event))
        return false;
    float *a = tp_buffer_data(o->buffer), *b = a + elements;
    const tp_binding there[] = {{in, a, .bytes = bytes}, {out, b, .bytes = bytes}},
                     back[] = {{in, b, .bytes = bytes}, {out, a, .bytes = bytes}};
    if (tp_run(o->plan, there, 2) || tp_launch(o->streams[0], o->plan, back, 2) ||
        tp_event_record(o->event, o->streams[0]) || tp_stream_wait_event(o->streams[1], o->event) ||
        tp_launch(o->streams[1], o->plan, there, 2) || tp_stream_wait(o->streams[1]))
        return false;
    bool right = true;
    for (int64_t i = 0; i < elements; i++) right &= b[i] == 3;
    /* Everything is destroyed with this in flight. */
    return right && !tp_launch(o->streams[0], o->plan, back, 2);
}

static void *live(void *seed) {
    random_source *random = seed;
    bool ok = true;
    for (int life = 0; ok && life < LIVES; life++) {
        objects o = {0};
        if (random_percent(random, 10))
            ok = !tp_device_create(&(tp_device_options){.threads = 3}, &o.device) &&
                 !tp_trace_start(o.device, 100, &o.trace);
        ok = ok && use(&o, o.device ? o.device : test_device(), random);
        tp_device_destroy(o.device);
        tp_plan_destroy(o.plan);
        tp_buffer_destroy(o.buffer);
        tp_event_destroy(o.event);
        tp_trace_destroy(o.trace);
        tp_graph_destroy(o.graph);
        for (int i = 0; i < 2; i++) tp_stream_destroy(o.streams[i]);
    }
    return ok ? seed : NULL;
}

static void run_round(random_source *seeds) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, live, &seeds[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result = NULL;
        cr_assert(pthread_join(threads[i], &result) == 0 && result,
                  "a call failed, or a result is wrong");
    }
}

static void report(const char *when, int rounds, const census *c) {
    (void)fprintf(stderr,
                  "%s, after %d lives: %ld threads, %ld descriptors, %ld KB of heap, %ld KB "
                  "resident, %ld KB mapped\n",
                  when, rounds * THREADS * LIVES, c->threads, c->descriptors, c->heap_bytes >> 10,
                  c->resident_bytes >> 10, c->mapped_bytes >> 10);
}

Test(soak, memory_threads_and_descriptors_stay_flat) {
    const time_t end = time(NULL) + (time_t)number_from_environment("TILEPOOL_TEST_SECONDS", 0);
    mallopt(M_ARENA_MAX, 1); /* each further arena would map 64 MB */
    random_source seeds[THREADS];
    for (int i = 0; i < THREADS; i++) seeds[i] = (random_source){.state = (uint64_t)i};
    const int64_t threads = take_census().threads + 2;
    test_device();
    census warm = {0}, now = {0};
    int rounds = 0;
    while (rounds < MIN_ROUNDS || time(NULL) < end) {
        run_round(seeds);
        now = census_of_threads(threads);
        if (++rounds <= WARM_ROUNDS) warm = now;
        const bool flat = now.threads == threads && now.descriptors == warm.descriptors &&
                          now.heap_bytes < warm.heap_bytes + HEAP_SLACK &&
                          now.resident_bytes < warm.resident_bytes + MAPPED_SLACK &&
                          now.mapped_bytes < warm.mapped_bytes + MAPPED_SLACK;
        if (!flat) report("warm", WARM_ROUNDS, &warm), report("now", rounds, &now);
        cr_assert(flat);
    }
    report("warm", WARM_ROUNDS, &warm), report("at the end", rounds, &now);
    tp_device_destroy(test_device());
    cr_expect_eq(tp_set_allocator(NULL), TP_OK, "%s", tp_last_error()); /* so no block is left */
}
