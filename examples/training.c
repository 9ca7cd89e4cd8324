/* Learns the scale and bias of y = max_pool(relu(x * scale + bias)) by gradient descent. Forward
 * and backward are two plans that share saved values, so that the loss can be computed between
 * them.
 *
 *     cc training.c $(pkg-config --cflags --libs tilepool)
 */
#include <stdio.h>
#include <stdlib.h>

#include <tilepool.h>

enum { CHANNELS = 4, SIDE = 16, INPUTS = CHANNELS * SIDE * SIDE, OUTPUTS = INPUTS / 4 };
enum { MAX_SAVED = 8, MAX_BINDINGS = 4 + MAX_SAVED, STEPS = 20 };

static float x_data[INPUTS], y_data[OUTPUTS], dy_data[OUTPUTS], target[OUTPUTS];
static float weights[2][CHANNELS], gradients[2][CHANNELS]; /* the scales, then the biases */
static void *saved_data[MAX_SAVED];

typedef struct {
    tp_graph *graph;
    tp_plan *plan;
    tp_binding bindings[MAX_BINDINGS];
    size_t count;
} pass;

static void check(tp_status status) {
    if (status == TP_OK) return;
    (void)fprintf(stderr, "%s\n", tp_last_error());
    exit(EXIT_FAILURE);
}

static tp_value attach(pass *to, tp_value value, void *data, size_t bytes) {
    to->bindings[to->count++] = (tp_binding){.value = value, .data = data, .bytes = bytes};
    return value;
}

static tp_value add_input(pass *to, int64_t side, float *data) {
    tp_tensor tensor = {.rank = 4, .dims = {1, CHANNELS, side, side}};
    return attach(to, tp_input(to->graph, &tensor), data, tp_tensor_bytes(&tensor));
}

static void build(pass *forward, pass *backward) {
    tp_graph *graph = forward->graph;
    tp_value x = add_input(forward, SIDE, x_data);
    tp_value learned[2] = {add_input(forward, 1, weights[0]), add_input(forward, 1, weights[1])};
    tp_value affine = tp_binary(graph, tp_binary(graph, x, learned[0], TP_MUL), learned[1], TP_ADD);
    tp_pooling window = {.kind = TP_POOL_MAX, .kernel = {2, 2}, .stride = {2, 2}};
    tp_value y = tp_pool(graph, tp_eltwise(graph, affine, TP_RELU, 0, 0), &window);
    attach(forward, tp_output(graph, y, NULL), y_data, sizeof y_data);

    tp_value dy = add_input(backward, SIDE / 2, dy_data);
    tp_gradient_request request = {.outputs = &y,
                                   .output_gradients = &dy,
                                   .output_count = 1,
                                   .inputs = learned,
                                   .input_count = 2,
                                   .backward = backward->graph,
                                   .saving = TP_SAVE_BY_COST};
    tp_value found[2];
    check(tp_gradients(graph, &request, found));
    for (int i = 0; i < 2; i++)
        attach(backward, tp_output(backward->graph, found[i], NULL), gradients[i],
               sizeof gradients[i]);
}

/* A saved value is either bound to the forward already, or a new output that needs a buffer. */
static void share_saved_values(pass *forward, pass *backward) {
    tp_saved_value saved[MAX_SAVED];
    size_t count = 0;
    check(tp_saved_values(backward->graph, saved, MAX_SAVED, &count));
    if (count > MAX_SAVED) exit(EXIT_FAILURE);
    for (size_t i = 0; i < count; i++) {
        if (saved[i].is_new_output) {
            tp_tensor tensor;
            check(tp_describe(forward->graph, saved[i].forward, &tensor));
            saved_data[i] = malloc(tp_tensor_bytes(&tensor)); /* tp_run would refuse NULL */
            attach(forward, saved[i].forward, saved_data[i], tp_tensor_bytes(&tensor));
        }
        for (tp_binding *b = forward->bindings; b < forward->bindings + forward->count; b++)
            if (b->value.id == saved[i].forward.id)
                attach(backward, saved[i].backward, b->data, b->bytes);
    }
}

static void set_weights(float scale, float bias) {
    for (int c = 0; c < CHANNELS; c++) {
        weights[0][c] = scale * (float)(c + 1);
        weights[1][c] = bias;
    }
}

/* The targets come from the model itself, with the weights that training should find again. */
static void make_data(const pass *forward) {
    for (int i = 0; i < INPUTS; i++) x_data[i] = (float)(i * i % 101 - 50) / 25;
    set_weights(0.5F, 0.25F);
    check(tp_run(forward->plan, forward->bindings, forward->count));
    for (int i = 0; i < OUTPUTS; i++) target[i] = y_data[i];
    set_weights(0.1F, 0);
}

/* Returns the mean squared error before the step. */
static float train_step(const pass *forward, const pass *backward) {
    const float rate = 1;
    float loss = 0;
    check(tp_run(forward->plan, forward->bindings, forward->count));
    for (int i = 0; i < OUTPUTS; i++) {
        float error = y_data[i] - target[i];
        loss += error * error / OUTPUTS;
        dy_data[i] = 2 * error / OUTPUTS;
    }
    check(tp_run(backward->plan, backward->bindings, backward->count));
    for (int i = 0; i < 2; i++)
        for (int c = 0; c < CHANNELS; c++) weights[i][c] -= rate * gradients[i][c];
    return loss;
}

int main(void) {
    pass forward = {0};
    pass backward = {0};
    check(tp_graph_create(&forward.graph));
    check(tp_graph_create(&backward.graph));
    build(&forward, &backward);
    share_saved_values(&forward, &backward);

    tp_device *device = NULL;
    check(tp_device_create(NULL, &device));
    check(tp_compile(device, forward.graph, NULL, &forward.plan));
    check(tp_compile(device, backward.graph, NULL, &backward.plan));
    tp_graph_destroy(forward.graph);
    tp_graph_destroy(backward.graph);

    make_data(&forward);
    float losses[STEPS];
    bool falls = true;
    for (int step = 0; step < STEPS; step++) {
        losses[step] = train_step(&forward, &backward);
        printf("step %d: loss %g\n", step, losses[step]);
        falls &= step == 0 || losses[step] < losses[step - 1];
    }

    for (int i = 0; i < MAX_SAVED; i++) free(saved_data[i]);
    tp_plan_destroy(forward.plan);
    tp_plan_destroy(backward.plan);
    tp_device_destroy(device);
    return falls && losses[STEPS - 1] < losses[0] / 1000 ? EXIT_SUCCESS : EXIT_FAILURE;
}
