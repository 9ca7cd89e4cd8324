/* Every call of tilepool that is timed. This file is linked twice, as the checkout's module and as
 * the release's, so both libraries run the same code around them. */
#include "tools/benchmark/workload.h"

#include <string.h>

typedef struct {
    runner base;
    const workload *work;
    tilepool_setup setup;
    tp_kernel kernel;
    tp_stream *stream;
} repeater;

static tp_value smooth(tp_graph *graph, tp_value src) {
    static const tp_pooling window = {TP_POOL_AVG_EXCLUDE_PAD, .kernel = {3, 3},
                                      .window_rule = TP_WINDOW_SAME_UPPER};
    return tp_pool(graph, src, &window);
}

/* A graph for timing the compiler. Each pair of values reads both of the pair before, so the paths
 * double at every step, and no two nodes can be merged. */
static void add_ladder(tp_graph *graph, int nodes) {
    tp_value left = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 64, 56, 56}}), right = left;
    for (int i = 0; i < nodes; i += 4) {
        tp_value sum = tp_binary(graph, left, right, TP_ADD);
        right = tp_eltwise(graph, tp_binary(graph, left, right, TP_MUL), TP_LINEAR, 0.5F, (float)i);
        left = smooth(graph, sum);
    }
    tp_output(graph, left, NULL);
    tp_output(graph, right, NULL);
}

static runner *open_plan(const workload *work, const tilepool_setup *setup) {
    if (work->kind == LAYER) return tilepool_open(setup, &work->job, &work->data);
    model source = {.layout = work->job.src.layout};
    tilepool_require(tp_graph_create(&source.graph));
    if (work->nodes) add_ladder(source.graph, work->nodes);
    for (int i = 0; i < NAMED_GRAPHS; i++)
        if (strcmp(named_graphs[i].name, work->graph) == 0) named_graphs[i].add_nodes(&source);
    return tilepool_compile(setup, &source, &work->data);
}

static void compile(runner *base) {
    const repeater *self = (repeater *)base;
    runner *made = open_plan(self->work, &self->setup);
    if (!made) errx(EXIT_FAILURE, "tilepool: %s", tp_last_error());
    made->destroy(made);
}

static int run_tile(void *context, const tp_tile *tile) {
    (void)tile;
    do_task(context);
    return 0;
}

static void launch(runner *base) {
    const repeater *self = (repeater *)base;
    const int batch = self->work->launches_a_wait;
    for (int i = 1; i <= LAUNCHES_PER_RUN; i++) {
        tilepool_require(batch ? tp_launch_kernel(self->stream, &self->kernel)
                               : tp_run_kernel(self->setup.device, &self->kernel));
        if (batch && i % batch == 0) tilepool_require(tp_stream_wait(self->stream));
    }
}

static void destroy(runner *base) {
    tp_stream_destroy(((repeater *)base)->stream);
    free(base);
}

TP_API tilepool_opener open_tilepool_side;
runner *open_tilepool_side(const workload *work, tilepool_setup setup, int threads) {
    static tp_device *devices[2]; /* with all threads, and with one */
    tp_device **device = &devices[threads == 1];
    if (!*device)
        tilepool_require(tp_device_create(&(tp_device_options){.threads = threads}, device));
    setup.device = *device;
    if (work->kind != LAUNCH && !work->is_compiling) return open_plan(work, &setup);

    repeater *self = allocate(1, sizeof *self);
    setup.explain = false;
    *self = (repeater){
        {work->is_compiling ? compile : launch, .destroy = destroy},
        work,
        setup,
        .kernel = {.run_tile = run_tile, .context = (void *)work, .rank = 1, .dims = {threads}}};
    if (work->launches_a_wait) tilepool_require(tp_stream_create(setup.device, &self->stream));
    return &self->base;
}
