#include "tools/benchmark/compile_time.h"

#include "tools/benchmark/onednn_desc.h"
#include "tools/benchmark/timing.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    runner base;
    const tilepool_setup *setup;
    const problem *job;
    const operands *shapes;
    const tp_graph *graph;
} creator;

static void create_plan(runner *base) {
    const creator *self = (creator *)base;
    runner *made = tilepool_open(self->setup, self->job, self->shapes);
    if (!made) errx(EXIT_FAILURE, "tilepool: %s", tp_last_error());
    made->destroy(made);
}

static dnnl_primitive_desc_t describe_primitive(const creator *self) {
    return onednn_pooling_desc(onednn_engine(), self->job, self->shapes, self->job->src.layout);
}

static void create_primitive(runner *base) {
    dnnl_primitive_desc_t desc = describe_primitive((creator *)base);
    dnnl_primitive_t primitive = NULL;
    ONEDNN_REQUIRE(dnnl_primitive_create(&primitive, desc));
    dnnl_primitive_destroy(primitive);
    dnnl_primitive_desc_destroy(desc);
}

static const column pool_columns[] = {
    {"layer", -19},   {"type", -7},   {"layout", -9},        {"dir", -5}, {"tilepool_us", 0},
    {"onednn_us", 0}, {"speedup", 0}, {"onednn_kernel", -1}, {NULL, 0},
};

static void time_pool(cell *subject, const method *how, const tilepool_setup *setup) {
    operands shapes = operands_create(&subject->job);
    creator ours = {{.run = create_plan}, setup, &subject->job, .shapes = &shapes};
    creator theirs = ours;
    theirs.base.run = create_primitive;
    timing *plan = &subject->timings[TILEPOOL];
    timing *peer = &subject->timings[ONEDNN];
    plan->seconds = peer->seconds = NAN;
    dnnl_primitive_desc_t desc = describe_primitive(&theirs);
    if (desc) snprintf(peer->kernel, sizeof peer->kernel, "%s", onednn_kernel(desc));
    for (int round = 0; round < how->rounds; round++) {
        plan->seconds = fmin(plan->seconds, time_turn(&ours.base, how->turn_seconds));
        if (desc) peer->seconds = fmin(peer->seconds, time_turn(&theirs.base, how->turn_seconds));
    }
    dnnl_primitive_desc_destroy(desc);
    operands_destroy(&shapes);
}

static void print_pool(const cell *row, bool tsv) {
    side_figures times = times_of(row);
    figure ahead = figure_of(speedup_over(row, ONEDNN), 2);
    const char *fields[] = {row->name,
                            tp_type_name(row->job.src.type),
                            tp_layout_name(row->job.src.layout),
                            direction_name(row->job.direction),
                            times.of[TILEPOOL].text,
                            times.of[ONEDNN].text,
                            ahead.text,
                            row->timings[ONEDNN].kernel};
    print_fields(pool_columns, fields, tsv);
}

void time_compiling_pools(const cell *cells, size_t count, const method *how,
                          const tilepool_setup *setup, bool tsv, FILE *notes) {
    ONEDNN_REQUIRE(dnnl_set_primitive_cache_capacity(0));
    geometric_mean ours = {0};
    geometric_mean ahead = {0};
    double slowest = 0;
    print_fields(pool_columns, NULL, tsv);
    for (size_t i = 0; i < count; i++) {
        cell subject = cells[i];
        time_pool(&subject, how, setup);
        print_pool(&subject, tsv);
        include_ratio(&ours, subject.timings[TILEPOOL].seconds * 1e6);
        include_ratio(&ahead, speedup_over(&subject, ONEDNN));
        slowest = fmax(slowest, subject.timings[TILEPOOL].seconds);
    }
    fprintf(notes, "\nOne pool takes %s us, a speedup of %s (geometric means); at most %s us.\n\n",
            mean_figure(ours).text, mean_figure(ahead).text, microseconds(slowest).text);
}

static tp_value smooth(tp_graph *graph, tp_value src) {
    static const tp_pooling window = {TP_POOL_AVG_EXCLUDE_PAD, .kernel = {3, 3},
                                      .window_rule = TP_WINDOW_SAME_UPPER};
    return tp_pool(graph, src, &window);
}

/* No two seeds give nodes that the compiler could merge. */
static tp_value shift(tp_graph *graph, tp_value src, int seed) {
    return tp_eltwise(graph, src, TP_LINEAR, 0.5F, (float)seed);
}

static void add_chain(tp_graph *graph, tp_value x, int nodes) {
    for (int i = 0; i < nodes; i += 2) x = shift(graph, smooth(graph, x), i);
    tp_output(graph, x, NULL);
}

static void add_fan(tp_graph *graph, tp_value x, int nodes) {
    for (int i = 0; i < nodes; i += 2) tp_output(graph, smooth(graph, shift(graph, x, i)), NULL);
}

/* Each rung reads both values of the one before, so the paths double at every rung. */
static void add_ladder(tp_graph *graph, tp_value x, int nodes) {
    tp_value left = x;
    tp_value right = x;
    for (int i = 0; i < nodes; i += 4) {
        tp_value sum = tp_binary(graph, left, right, TP_ADD);
        right = shift(graph, tp_binary(graph, left, right, TP_MUL), i);
        left = smooth(graph, sum);
    }
    tp_output(graph, left, NULL);
    tp_output(graph, right, NULL);
}

static void compile_graph(runner *base) {
    const creator *self = (creator *)base;
    tp_plan *plan = NULL;
    tilepool_require(tp_compile(self->setup->device, self->graph, &self->setup->options, &plan));
    tp_plan_destroy(plan);
}

typedef void graph_shape(tp_graph *graph, tp_value x, int nodes);

static double time_graph(graph_shape *add, int nodes, const method *how,
                         const tilepool_setup *setup) {
    tp_graph *graph = NULL;
    tilepool_require(tp_graph_create(&graph));
    add(graph, tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 64, 56, 56}}), nodes);
    creator compiler = {{.run = compile_graph}, setup, .graph = graph};
    double best = INFINITY;
    double deadline = now() + 1;
    for (int round = 0; round < how->rounds && now() < deadline; round++)
        best = fmin(best, time_turn(&compiler.base, how->turn_seconds));
    tp_graph_destroy(graph);
    return best;
}

void time_compiling_graphs(const method *how, const tilepool_setup *setup, bool tsv) {
    static const column columns[] = {{"shape", -6},      {"nodes", 0},  {"compile_us", 0},
                                     {"us_per_node", 0}, {"growth", 0}, {NULL, 0}};
    static const struct {
        const char *name;
        graph_shape *add;
    } shapes[] = {{"chain", add_chain}, {"fan", add_fan}, {"ladder", add_ladder}};
    print_fields(columns, NULL, tsv);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        double smallest = NAN;
        for (int nodes = 100; nodes <= 10000; nodes *= 10) {
            double each = time_graph(shapes[i].add, nodes, how, setup) / nodes;
            if (isnan(smallest)) smallest = each;
            figure shown[] = {figure_of(nodes, 0), microseconds(each * nodes),
                              figure_of(each * 1e6, 2), figure_of(each / smallest, 2)};
            const char *fields[] = {shapes[i].name, shown[0].text, shown[1].text, shown[2].text,
                                    shown[3].text};
            print_fields(columns, fields, tsv);
        }
    }
}
