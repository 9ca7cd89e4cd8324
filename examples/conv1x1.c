/* A 1x1 convolution of your own between two pools, with its gradient. The op takes only NHWC, so
 * the layout pass converts around it, tile by tile.
 *
 *     cc conv1x1.c $(pkg-config --cflags --libs tilepool)
 */
#include <stdio.h>
#include <stdlib.h>

#include <tilepool.h>

enum { IMAGES = 2, INPUTS = 24, OUTPUTS = 8, SIDE = 64, SOURCE = 0, WEIGHTS = 1 };

static float x_data[IMAGES][INPUTS][SIDE][SIDE], dx_data[IMAGES][INPUTS][SIDE][SIDE];
static float w_data[INPUTS][OUTPUTS], y_data[IMAGES][OUTPUTS][SIDE / 4][SIDE / 4];

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

/* Both the box and the source's region span all channels, which lie side by side. */
static int convolve(void *context, const tp_custom_call *call) {
    (void)context;
    const tp_view *box = call->result, *source = &call->operands[SOURCE];
    const tp_view *weights = &call->operands[WEIGHTS];
    for (int64_t n = box->begin[0]; n < box->end[0]; n++)
        for (int64_t y = box->begin[2]; y < box->end[2]; y++)
            for (int64_t x = box->begin[3]; x < box->end[3]; x++) {
                const float *from = tp_view_at(source, (int64_t[]){n, 0, y, x});
                float *to = tp_view_at(box, (int64_t[]){n, 0, y, x});
                for (int64_t o = 0; o < box->dims[1]; o++) to[o] = 0;
                for (int64_t i = 0; i < source->dims[1]; i++) {
                    const float *row = (const float *)weights->data + i * weights->strides[2];
                    for (int64_t o = 0; o < box->dims[1]; o++) to[o] += from[i] * row[o];
                }
            }
    return 0;
}

static tp_custom_gradient convolution_gradient;

/* The weights have dims 1 x 1 x inputs x outputs. */
static tp_value conv1x1(tp_graph *graph, tp_value source, tp_value weights) {
    tp_tensor shape, matrix;
    if (tp_describe(graph, source, &shape) || tp_describe(graph, weights, &matrix))
        return (tp_value){0};
    const tp_custom_op op = {.name = "1x1 convolution",
                             .run = convolve,
                             .gradient = convolution_gradient,
                             .dims = {shape.dims[0], matrix.dims[3], shape.dims[2], shape.dims[3]},
                             .layouts = {TP_NSPC},
                             .whole_axes = 1U << 1,
                             .cycles_per_element = (double)shape.dims[1] / 4};
    const tp_operand operands[] = {
        [SOURCE] = {.value = source, .whole_axes = 1U << 1},
        [WEIGHTS] = {.value = weights, .whole_axes = 0xf, .layout = TP_NCSP}};
    return tp_custom(graph, &op, operands, 2);
}

/* The source's gradient is the same op with the weights transposed. With no value for the weights,
 * a request for their gradient fails. */
static tp_value convolution_gradient(void *context, tp_graph *graph, const tp_forward *forward,
                                     tp_value gradient, int operand) {
    (void)context;
    if (operand == WEIGHTS) return (tp_value){0};
    const tp_value weights = tp_forward_operand(forward, WEIGHTS);
    return conv1x1(graph, gradient, tp_permute(graph, weights, (int[]){0, 1, 3, 2}));
}

/* Both pools are averages of 2x2, and all numbers are small, so every sum is exact. */
static int count_wrong(int n, int y, int x) {
    int wrong = 0;
    for (int o = 0; o < OUTPUTS; o++) {
        float sum = 0;
        for (int i = 0; i < INPUTS; i++)
            for (int tap = 0; tap < 16; tap++)
                sum += x_data[n][i][4 * y + tap / 4][4 * x + tap % 4] * w_data[i][o];
        wrong += y_data[n][o][y][x] != sum / 16;
    }
    for (int i = 0; i < INPUTS; i++) {
        float sum = 0;
        for (int o = 0; o < OUTPUTS; o++) sum += w_data[i][o];
        for (int tap = 0; tap < 16; tap++)
            wrong += dx_data[n][i][4 * y + tap / 4][4 * x + tap % 4] != sum / 16;
    }
    return wrong;
}

static void fill(float *data, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof *data; i++) data[i] = (float)(i * i % 13) - 6;
}

int main(void) {
    tp_graph *graph = NULL;
    check(tp_graph_create(&graph));
    tp_value x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {IMAGES, INPUTS, SIDE, SIDE}});
    tp_value w = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, INPUTS, OUTPUTS}});
    tp_pooling mean = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .kernel = {2, 2}, .stride = {2, 2}};
    tp_value y = tp_pool(graph, conv1x1(graph, tp_pool(graph, x, &mean), w), &mean), dx;
    tp_gradient_request request = {
        .outputs = &y, .output_count = 1, .inputs = &x, .input_count = 1};
    check(tp_gradients(graph, &request, &dx));
    tp_binding bindings[] = {
        {.value = x, .data = x_data, .bytes = sizeof x_data},
        {.value = w, .data = w_data, .bytes = sizeof w_data},
        {.value = tp_output(graph, y, NULL), .data = y_data, .bytes = sizeof y_data},
        {.value = tp_output(graph, dx, NULL), .data = dx_data, .bytes = sizeof dx_data},
    };

    tp_device *device = NULL;
    tp_plan *plan = NULL;
    check(tp_device_create(NULL, &device));
    check(tp_compile(device, graph, NULL, &plan));
    tp_graph_destroy(graph);
    static char explanation[8192];
    check(tp_plan_explain(plan, TP_EXPLAIN_TEXT, explanation, sizeof explanation, NULL));
    printf("%s", explanation);

    fill(bindings[0].data, bindings[0].bytes);
    fill(bindings[1].data, bindings[1].bytes);
    check(tp_run(plan, bindings, 4));
    tp_plan_destroy(plan);
    tp_device_destroy(device);

    int wrong = 0;
    for (int n = 0; n < IMAGES; n++)
        for (int place = 0; place < SIDE * SIDE / 16; place++)
            wrong += count_wrong(n, place / (SIDE / 4), place % (SIDE / 4));
    printf("%d values are wrong\n", wrong);
    return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
