/* The work of cliffs.py that is no layer. Each graph has one size that a cell chooses. */
#include "tools/benchmark/workload.h"

#include <string.h>

static tp_value add_input(model *self, int64_t n, int64_t c, int64_t h, int64_t w) {
    const tp_tensor tensor = {.layout = self->layout, .rank = 4, .dims = {n, c, h, w}};
    return self->inputs[self->input_count++] = tp_input(self->graph, &tensor);
}

/* The factor brings the sums down to the size of other results, whose tolerance they share. */
static tp_value batch_sum(model *self, int64_t images) {
    const tp_value terms = add_input(self, images, 4, 1, 1), bias = add_input(self, 1, 4, 1, 1);
    const tp_value y = tp_binary(self->graph, terms, bias, TP_ADD);
    const tp_gradient_request request = {&y, &terms, 1, &bias, .input_count = 1};
    tp_value sums = {0};
    tilepool_require(tp_gradients(self->graph, &request, &sums));
    return tp_eltwise(self->graph, sums, TP_LINEAR, 0x1p-10F, 0);
}

static const tp_pooling global = {TP_POOL_AVG_EXCLUDE_PAD, .window_rule = TP_WINDOW_GLOBAL};

static tp_value global_average(model *self, int64_t side) {
    return tp_pool(self->graph, add_input(self, 1, 1, side, side), &global);
}

static tp_value relu_global_average(model *self, int64_t side) {
    const tp_value x = tp_eltwise(self->graph, add_input(self, 1, 1, side, side), TP_RELU, 0, 0);
    return tp_pool(self->graph, x, &global);
}

static tp_value adaptive_average(model *self, int64_t length) {
    const tp_pooling thirds = {TP_POOL_AVG_EXCLUDE_PAD, .window_rule = TP_WINDOW_ADAPTIVE,
                               .output_size = {1, 3}};
    return tp_pool(self->graph, add_input(self, 1, 1, 1, length), &thirds);
}

/* oneDNN would take minutes to check this as a layer. */
static tp_value wide_average(model *self, int64_t length) {
    const tp_pooling tenth = {TP_POOL_AVG_EXCLUDE_PAD, .kernel = {1, length / 10}};
    return tp_pool(self->graph, add_input(self, 1, 1, 1, length), &tenth);
}

static tp_value slices_gradient(model *self, int64_t channels) {
    const tp_value x = add_input(self, 2, channels, 14, 14);
    tp_value *slices = allocate((size_t)channels, sizeof *slices);
    for (int64_t i = 0; i < channels; i++) slices[i] = tp_slice(self->graph, x, 1, i, i + 1);
    const tp_gradient_request request = {slices, slices, (size_t)channels, &x, .input_count = 1};
    tp_value result = {0};
    tilepool_require(tp_gradients(self->graph, &request, &result));
    free(slices);
    return result;
}

void add_cliff_graph(model *self, const char *name) {
    static const struct {
        const char *prefix;
        tp_value (*add_nodes)(model *self, int64_t size);
    } graphs[] = {{"batch_sum:", batch_sum},
                  {"global_average:", global_average},
                  {"relu_global_average:", relu_global_average},
                  {"adaptive_average:", adaptive_average},
                  {"wide_average:", wide_average},
                  {"slices_gradient:", slices_gradient}};
    for (size_t i = 0; i < sizeof graphs / sizeof *graphs; i++) {
        const size_t length = strlen(graphs[i].prefix);
        if (strncmp(name, graphs[i].prefix, length) != 0) continue;
        const tp_value y = graphs[i].add_nodes(self, strtoll(name + length, NULL, 10));
        self->outputs[self->output_count++] =
            tp_output(self->graph, y, &(tp_tensor){.layout = self->layout});
    }
}
