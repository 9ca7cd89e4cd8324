/* A 2x2 max pool, a bias for each channel and a relu, fused into one pass over memory.
 *
 *     cc bias_relu.c $(pkg-config --cflags --libs tilepool)
 */
#include <stdio.h>
#include <stdlib.h>

#include <tilepool.h>

enum { CHANNELS = 2, SIDE = 4, INPUTS = CHANNELS * SIDE * SIDE, OUTPUTS = INPUTS / 4 };

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

/* Prints the values, and ends the program if one is wrong. */
static void expect(const char *label, const float *values, const float *expected) {
    printf("%s:", label);
    for (int i = 0; i < OUTPUTS; i++) printf(" %g", values[i]);
    printf("\n");
    for (int i = 0; i < OUTPUTS; i++)
        if (values[i] != expected[i]) exit(EXIT_FAILURE);
}

int main(void) {
    /* Describe the work. A graph keeps its first error for tp_compile to return. */
    tp_graph *graph = NULL;
    check(tp_graph_create(&graph));
    tp_value x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, CHANNELS, SIDE, SIDE}});
    tp_value bias = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, CHANNELS, 1, 1}});
    tp_pooling window = {.kind = TP_POOL_MAX, .kernel = {2, 2}, .stride = {2, 2}};
    tp_value biased = tp_binary(graph, tp_pool(graph, x, &window), bias, TP_ADD);
    tp_value y = tp_output(graph, tp_eltwise(graph, biased, TP_RELU, 0, 0), NULL);

    /* Compile it once. */
    tp_device *device = NULL;
    tp_plan *plan = NULL;
    check(tp_device_create(NULL, &device));
    check(tp_compile(device, graph, NULL, &plan));
    tp_graph_destroy(graph);

    float x_data[INPUTS];
    float bias_data[CHANNELS] = {-6, -25};
    float y_data[OUTPUTS];
    for (int i = 0; i < INPUTS; i++) x_data[i] = (float)i;
    tp_binding bindings[] = {
        {.value = x, .data = x_data, .bytes = sizeof x_data},
        {.value = bias, .data = bias_data, .bytes = sizeof bias_data},
        {.value = y, .data = y_data, .bytes = sizeof y_data},
    };

    /* Run it to its end. */
    check(tp_run(plan, bindings, 3));
    expect("run", y_data, (float[]){0, 1, 7, 9, 0, 0, 4, 6});

    /* Or launch it, here with another bias, and wait when the result is needed. */
    bias_data[1] = 100;
    tp_stream *stream = NULL;
    check(tp_stream_create(device, &stream));
    check(tp_launch(stream, plan, bindings, 3));
    check(tp_stream_wait(stream));
    expect("launch", y_data, (float[]){0, 1, 7, 9, 121, 123, 129, 131});

    tp_stream_destroy(stream);
    tp_plan_destroy(plan);
    tp_device_destroy(device);
    return 0;
}
