/* Compiles one large graph, for a profiler to watch, and prints how long that took. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/endurance/large_graphs.h"

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv) {
    large_shape shape = 0;
    while (argc == 3 && shape < LARGE_SHAPES && strcmp(argv[1], large_shape_name(shape)) != 0)
        shape++;
    const long nodes = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (shape == LARGE_SHAPES || nodes < 4 || nodes > TP_MAX_NODES) {
        (void)fputs("usage: compile_large chain|fan|ladder NODES\n", stderr);
        return 2;
    }
    const large_graph large = build_large_graph(shape, (int)nodes);
    tp_device *device = NULL;
    tp_plan *plan = NULL;
    tp_status status = tp_device_create(&(tp_device_options){.threads = 2}, &device);
    const double start = milliseconds();
    if (status == TP_OK) status = tp_compile(device, large.graph, NULL, &plan);
    if (status == TP_OK) {
        printf("%.1f ms of the CPU\n", milliseconds() - start);
    } else {
        (void)fprintf(stderr, "%s\n", tp_last_error());
    }
    tp_plan_destroy(plan);
    tp_graph_destroy(large.graph);
    tp_device_destroy(device);
    return status != TP_OK;
}
