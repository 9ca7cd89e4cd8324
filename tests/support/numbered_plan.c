#include "tests/support/numbered_plan.h"

#include <string.h>

/* No target unrolls planes this large, so the plan has a ring between its two pools. */
enum { HEIGHT = 4, WIDTH = 272 };

numbered_plan compile_numbered(tp_device *device, const tp_compile_options *options, int number) {
    numbered_plan numbered = {.number = number};
    tp_graph *graph = NULL;
    if (tp_graph_create(&graph)) return numbered;
    numbered.input = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, HEIGHT, WIDTH}});
    const tp_value first = tp_pool(graph, tp_eltwise(graph, numbered.input, TP_ABS, 0, 0),
                                   &(tp_pooling){.kernel = {2, 1}, .pad_begin = {1}});
    const tp_value pool = tp_pool(graph, first, &(tp_pooling){.kernel = {2, 1}, .pad_begin = {1}});
    numbered.output = tp_output(graph, tp_eltwise(graph, pool, TP_LINEAR, 1, (float)number), NULL);
    (void)tp_compile(device, graph, options, &numbered.plan);
    tp_graph_destroy(graph);
    return numbered;
}

/* The magnitudes fall along both axes, so a window's first tap is its maximum. */
static int magnitude_at(int row, int column) { return (HEIGHT - row) * WIDTH - column; }

bool runs_right(const numbered_plan *numbered) {
    float x[HEIGHT][WIDTH], y[HEIGHT][WIDTH] = {0};
    for (int h = 0; h < HEIGHT; h++)
        for (int w = 0; w < WIDTH; w++) x[h][w] = (float)-magnitude_at(h, w);
    const tp_binding bindings[] = {{numbered->input, x, .bytes = sizeof x},
                                   {numbered->output, y, .bytes = sizeof y}};
    bool is_right = tp_run(numbered->plan, bindings, 2) == TP_OK;
    for (int h = 0; h < HEIGHT; h++) {
        for (int w = 0; w < WIDTH; w++)
            is_right &= y[h][w] == (float)(magnitude_at(h < 2 ? 0 : h - 2, w) + numbered->number);
    }
    return is_right;
}

bool generates_and_runs_right(tp_device *device, int number) {
    char text[2048];
    const numbered_plan numbered = compile_numbered(device, NULL, number);
    const bool is_right =
        runs_right(&numbered) &&
        !tp_plan_explain(numbered.plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL) &&
        strstr(text, ", generated for ");
    tp_plan_destroy(numbered.plan);
    return is_right;
}
