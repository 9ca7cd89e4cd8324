/* YOLO's SPPF: three chained max pools and a concat, in one pass over memory.
 *
 *     cc sppf.c $(pkg-config --cflags --libs tilepool)
 */
#include <stdio.h>
#include <stdlib.h>

#include <tilepool.h>

enum { CHANNELS = 32, SIDE = 20, PARTS = 4 };

static float x_data[CHANNELS][SIDE][SIDE];
static float y_data[PARTS][CHANNELS][SIDE][SIDE];

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

static void print_plan(const tp_plan *plan) {
    static char text[8192];
    check(tp_plan_explain(plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL));
    printf("%s", text);
}

/* Each channel has one bright pixel, which every pool spreads two pixels further. */
static int count_wrong(void) {
    int wrong = 0;
    for (int part = 0; part < PARTS; part++)
        for (int c = 0; c < CHANNELS; c++)
            for (int h = 0; h < SIDE; h++)
                for (int w = 0; w < SIDE; w++) {
                    bool is_lit = abs(h - c % SIDE) <= 2 * part && abs(w - c / 2) <= 2 * part;
                    wrong += y_data[part][c][h][w] != (float)(is_lit ? c + 1 : 0);
                }
    return wrong;
}

int main(void) {
    tp_graph *graph = NULL;
    check(tp_graph_create(&graph));
    tp_value x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, CHANNELS, SIDE, SIDE}});
    tp_pooling window = {
        .kind = TP_POOL_MAX, .kernel = {5, 5}, .window_rule = TP_WINDOW_SAME_UPPER};
    tp_value parts[PARTS] = {tp_name(graph, x, "x")};
    for (int i = 1; i < PARTS; i++) parts[i] = tp_pool(graph, parts[i - 1], &window);
    tp_value y = tp_output(graph, tp_name(graph, tp_concat(graph, parts, PARTS, 1), "y"), NULL);

    tp_device *device = NULL;
    tp_plan *plan = NULL;
    check(tp_device_create(NULL, &device));
    check(tp_compile(device, graph, NULL, &plan));
    print_plan(plan);

    for (int c = 0; c < CHANNELS; c++) x_data[c][c % SIDE][c / 2] = (float)(c + 1);
    tp_binding bindings[] = {
        {.value = x, .data = x_data, .bytes = sizeof x_data},
        {.value = y, .data = y_data, .bytes = sizeof y_data},
    };
    check(tp_run(plan, bindings, 2));
    int wrong = count_wrong();
    printf("%d wrong elements\n", wrong);

    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    tp_device_destroy(device);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
