/* Runs one graph with many small slices, outputs, terms or permutes, for a profiler to watch. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tilepool.h"

/* The whole tensor is 2 x count x 2 x 2, and each slice is one channel. */
enum { IMAGES = 2, PIXELS = 4, MAX_COUNT = 20000 };

static float x[IMAGES * MAX_COUNT * PIXELS], y[IMAGES * MAX_COUNT * PIXELS];
static tp_binding bindings[MAX_COUNT + 3];
static tp_value slices[MAX_COUNT];
static tp_compile_options options;

/* A prime step visits the channels out of order. */
static int64_t channel_of(int64_t i, int64_t count) { return i * 20011 % count; }

static size_t add_gradient(tp_graph *graph, int64_t count) {
    const tp_gradient_request request = {slices, slices, (size_t)count, &bindings[0].value,
                                         .input_count = 1};
    tp_value gradient = {0};
    (void)tp_gradients(graph, &request, &gradient);
    bindings[1] = (tp_binding){tp_output(graph, gradient, NULL), y, .bytes = sizeof y};
    return 2;
}

/* The outputs lie one after another, or are the channels of one NSPC tensor. */
static size_t add_outputs(tp_graph *graph, int64_t count, bool interleaved) {
    const tp_tensor view = {TP_F32, TP_STRIDED, .rank = 4, .dims = {IMAGES, 1, 2, 2},
                            .strides = {PIXELS * count, 1, 2 * count, count}};
    for (int64_t i = 0; i < count; i++) {
        const size_t first = (size_t)channel_of(i, count) * (interleaved ? 1 : IMAGES * PIXELS);
        bindings[1 + i] = (tp_binding){tp_output(graph, slices[i], interleaved ? &view : NULL),
                                       y + first, .bytes = sizeof y - first * sizeof *y};
    }
    return 1 + (size_t)count;
}

/* The gradient of a broadcast sums `count` images or channels, of one small plane each. */
static size_t add_sum(tp_graph *graph, int64_t count, int axis) {
    tp_tensor shape = {.rank = 4, .dims = {1, 1, 2, 2}};
    const tp_value operand = tp_input(graph, &shape);
    shape.dims[axis] = count;
    const tp_value terms = tp_input(graph, &shape), sum = tp_binary(graph, terms, operand, TP_ADD);
    const tp_gradient_request request = {&sum, &terms, 1, &operand, .input_count = 1};
    tp_value gradient = {0};
    (void)tp_gradients(graph, &request, &gradient);
    bindings[0] = (tp_binding){terms, x, .bytes = sizeof x};
    bindings[1] = (tp_binding){operand, x, .bytes = sizeof x};
    bindings[2] = (tp_binding){tp_output(graph, gradient, NULL), y, .bytes = sizeof y};
    return 3;
}

/* A chain of permutes, whose first or last value has many readers. */
static size_t add_permutes(tp_graph *graph, int64_t count, bool reads_last) {
    const tp_value first = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, 2, 2}});
    tp_value last = first;
    for (int64_t i = 0; i < count; i++) last = tp_permute(graph, last, (int[]){0, 1, 3, 2});
    tp_value sum = last;
    for (int64_t i = 0; i < count / 8; i++)
        sum = tp_binary(graph, sum, reads_last ? last : first, TP_ADD);
    bindings[0] = (tp_binding){first, x, .bytes = sizeof x};
    bindings[1] = (tp_binding){tp_output(graph, sum, NULL), y, .bytes = sizeof y};
    options.skip_passes = TP_PASS_VIEWS; /* which would cancel them */
    return 2;
}

/* Gives the count of bindings. */
static size_t add_nodes(tp_graph *graph, const char *name, int64_t count) {
    if (strcmp(name, "images") == 0) return add_sum(graph, count, 0);
    if (strcmp(name, "channels") == 0) return add_sum(graph, count, 1);
    if (strcmp(name, "first") == 0) return add_permutes(graph, count, false);
    if (strcmp(name, "last") == 0) return add_permutes(graph, count, true);
    const tp_value input = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {IMAGES, count, 2, 2}});
    bindings[0] = (tp_binding){input, x, .bytes = sizeof x};
    for (int64_t i = 0; i < count; i++)
        slices[i] = tp_slice(graph, input, 1, channel_of(i, count), channel_of(i, count) + 1);
    if (strcmp(name, "gradient") == 0) return add_gradient(graph, count);
    return add_outputs(graph, count, strcmp(name, "interleaved") == 0);
}

int main(int argc, char **argv) {
    const long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count < 1 || count > MAX_COUNT) {
        (void)fputs(
            "usage: many_parts gradient|outputs|interleaved|images|channels|first|last COUNT\n",
            stderr);
        return 2;
    }
    tp_graph *graph = NULL;
    tp_status status = tp_graph_create(&graph);
    const size_t bound = add_nodes(graph, argv[1], count);
    tp_device *device = NULL;
    tp_plan *plan = NULL;
    if (status == TP_OK) status = tp_device_create(&(tp_device_options){.threads = 1}, &device);
    if (status == TP_OK) status = tp_compile(device, graph, &options, &plan);
    if (status == TP_OK) status = tp_run(plan, bindings, bound);
    if (status != TP_OK) (void)fprintf(stderr, "%s\n", tp_last_error());
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    tp_device_destroy(device);
    return status != TP_OK;
}
