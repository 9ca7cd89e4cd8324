/* tilepool on the host's OpenMP pool. With an executor, it starts no thread of its own.
 *
 *     cc -fopenmp openmp.c $(pkg-config --cflags --libs tilepool)
 */
#include <dirent.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include <tilepool.h>

enum { CHANNELS = 64, SIDE = 112 };

static float x_data[CHANNELS][SIDE][SIDE];
static float y_data[CHANNELS][SIDE / 2][SIDE / 2];

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

static void expect(bool holds, const char *claim) {
    printf("%s: %s\n", holds ? "ok" : "WRONG", claim);
    if (!holds) exit(EXIT_FAILURE);
}

/* The whole adapter. Each task takes tiles until none is left, so one for each thread is enough. */
static void parallel_for(void *context, int count, tp_task *task, void *argument) {
    ++*(int *)context;
#pragma omp parallel for schedule(static, 1)
    for (int i = 0; i < count; i++) task(argument, i);
}

static int count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) {
        perror("/proc/self/task");
        exit(EXIT_FAILURE);
    }
    int count = 0;
    for (const struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

static float value_at(int channel, int y, int x) {
    return (float)((channel * SIDE + y) * SIDE + x);
}

/* The host's own parallel work, which starts its pool. */
static void fill_input(void) {
#pragma omp parallel for
    for (int c = 0; c < CHANNELS; c++)
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++) x_data[c][y][x] = value_at(c, y, x);
}

/* Clears the result too, for the next run. */
static int count_wrong(void) {
    int wrong = 0;
    for (int c = 0; c < CHANNELS; c++)
        for (int y = 0; y < SIDE / 2; y++)
            for (int x = 0; x < SIDE / 2; x++) {
                wrong += y_data[c][y][x] != value_at(c, 2 * y + 1, 2 * x + 1);
                y_data[c][y][x] = 0;
            }
    return wrong;
}

static tp_plan *compile_pool(tp_device *device, tp_binding bindings[2]) {
    tp_graph *graph = NULL;
    check(tp_graph_create(&graph));
    tp_value x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, CHANNELS, SIDE, SIDE}});
    tp_pooling window = {.kind = TP_POOL_MAX, .kernel = {2, 2}, .stride = {2, 2}};
    tp_value y = tp_output(graph, tp_pool(graph, x, &window), NULL);
    bindings[0] = (tp_binding){.value = x, .data = x_data, .bytes = sizeof x_data};
    bindings[1] = (tp_binding){.value = y, .data = y_data, .bytes = sizeof y_data};
    tp_plan *plan = NULL;
    check(tp_compile(device, graph, NULL, &plan));
    tp_graph_destroy(graph);
    return plan;
}

int main(void) {
    omp_set_dynamic(0); /* so that the pool keeps one size */
    fill_input();
    int threads_before = count_threads(), regions = 0;

    tp_device_options options = {.threads = omp_get_max_threads(),
                                 .executor = {.parallel_for = parallel_for, .context = &regions}};
    tp_device *device = NULL;
    check(tp_device_create(&options, &device));
    tp_binding bindings[2];
    tp_plan *plan = compile_pool(device, bindings);

    check(tp_run(plan, bindings, 2));
    expect(count_wrong() == 0, "a run gives the maxima");

    /* Streams work too. With no thread to hand it to, the launch itself runs the plan. */
    tp_stream *stream = NULL;
    check(tp_stream_create(device, &stream));
    check(tp_launch(stream, plan, bindings, 2));
    check(tp_stream_wait(stream));
    expect(count_wrong() == 0, "so does a launch");

    printf("%d threads before tilepool, %d now\n", threads_before, count_threads());
    expect(count_threads() == threads_before, "tilepool started no thread");
    if (options.threads > 1) expect(regions == 2, "each ran in one parallel region");

    tp_stream_destroy(stream);
    tp_plan_destroy(plan);
    tp_device_destroy(device);
    return 0;
}
