/* A lookup table of your own between two pools. All three share one pass over memory.
 *
 *     cc lookup_table.c $(pkg-config --cflags --libs tilepool)
 */
#include <stdio.h>
#include <stdlib.h>

#include <tilepool.h>

enum { CHANNELS = 3, SIDE = 512, LEVELS = 256 };

static uint8_t image[CHANNELS][SIDE][SIDE], result[CHANNELS][SIDE / 4][SIDE / 4];

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

/* The op takes TP_NCSP, the default, so the elements of a row lie side by side. */
static int look_up(void *context, const tp_custom_call *call) {
    const uint8_t *table = context;
    const tp_view *box = call->result;
    const int64_t width = box->end[3] - box->begin[3];
    for (int64_t n = box->begin[0]; n < box->end[0]; n++)
        for (int64_t c = box->begin[1]; c < box->end[1]; c++)
            for (int64_t y = box->begin[2]; y < box->end[2]; y++) {
                const int64_t start[] = {n, c, y, box->begin[3]};
                const uint8_t *from = tp_view_at(&call->operands[0], start);
                uint8_t *to = tp_view_at(box, start);
                for (int64_t x = 0; x < width; x++) to[x] = table[from[x]];
            }
    return 0;
}

static uint8_t expected_at(const uint8_t *table, int c, int y, int x) {
    uint8_t min = UINT8_MAX;
    for (int row = 4 * y; row < 4 * y + 4; row += 2)
        for (int column = 4 * x; column < 4 * x + 4; column += 2) {
            uint8_t max = 0;
            for (int tap = 0; tap < 4; tap++) {
                const uint8_t pixel = image[c][row + tap / 2][column + tap % 2];
                if (pixel > max) max = pixel;
            }
            if (table[max] < min) min = table[max];
        }
    return min;
}

int main(void) {
    uint8_t table[LEVELS];
    for (int level = 0; level < LEVELS; level++)
        table[level] = (uint8_t)(level < LEVELS / 2 ? 2 * level : 2 * (LEVELS - 1 - level));

    tp_graph *graph = NULL;
    check(tp_graph_create(&graph));
    tp_value x = tp_input(graph, &(tp_tensor){TP_U8, .rank = 4, .dims = {1, CHANNELS, SIDE, SIDE}});
    tp_pooling max = {.kind = TP_POOL_MAX, .kernel = {2, 2}, .stride = {2, 2}};
    tp_pooling min = {.kind = TP_POOL_MIN, .kernel = {2, 2}, .stride = {2, 2}};
    /* With context_bytes, the graph and its plans keep a copy of the table. */
    tp_custom_op lookup = {
        .name = "solarize", .run = look_up, .context = table, .context_bytes = sizeof table};
    tp_value toned = tp_custom(graph, &lookup, &(tp_operand){.value = tp_pool(graph, x, &max)}, 1);
    tp_value y = tp_output(graph, tp_pool(graph, toned, &min), NULL);

    tp_device *device = NULL;
    tp_plan *plan = NULL;
    check(tp_device_create(NULL, &device));
    check(tp_compile(device, graph, NULL, &plan));
    tp_graph_destroy(graph);

    static char explanation[4096];
    tp_plan_info info;
    check(tp_plan_explain(plan, TP_EXPLAIN_TEXT, explanation, sizeof explanation, NULL));
    check(tp_plan_query(plan, &info));
    printf("%s", explanation);

    for (int c = 0; c < CHANNELS; c++)
        for (int i = 0; i < SIDE * SIDE; i++)
            image[c][i / SIDE][i % SIDE] = (uint8_t)(i / 3 * (c + 7));
    tp_binding bindings[] = {{.value = x, .data = image, .bytes = sizeof image},
                             {.value = y, .data = result, .bytes = sizeof result}};
    check(tp_run(plan, bindings, 2));
    tp_plan_destroy(plan);
    tp_device_destroy(device);

    int wrong = 0;
    for (int c = 0; c < CHANNELS; c++)
        for (int row = 0; row < SIDE / 4; row++)
            for (int column = 0; column < SIDE / 4; column++)
                wrong += result[c][row][column] != expected_at(table, c, row, column);
    printf("%d pixels are wrong\n", wrong);
    return wrong == 0 && info.stages == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
