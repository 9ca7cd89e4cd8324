#include "tools/benchmark/graph_operands.h"

#include "tools/benchmark/tilepool_runner.h"

static buffer buffer_for(const model *source, tp_value value) {
    tp_tensor tensor;
    tilepool_require(tp_describe(source->graph, value, &tensor));
    return buffer_create(&tensor);
}

/* With 12 significant bits a product is exact, so a fused multiply-add cannot move a maximum. */
static void shorten_floats(buffer *self) {
    uint32_t *bits = self->data;
    for (size_t i = 0, count = buffer_elements(self); i < count; i++) bits[i] &= ~0xFFFU;
}

/* A lone element is a scale or a zero point. These leave about half of the results to a relu. */
static void fill_input(buffer *self, uint64_t seed) {
    bool is_float = self->tensor.type == TP_F32;
    buffer_fill_random(self, seed);
    if (is_float) shorten_floats(self);
    if (buffer_elements(self) > 1) return;
    if (is_float)
        *(float *)self->data = 0.02F;
    else
        *(uint8_t *)self->data = 120;
}

operands graph_operands_create(const named_graph *graph, tp_layout layout) {
    model source = {.layout = layout};
    tilepool_require(tp_graph_create(&source.graph));
    graph->add_nodes(&source);
    operands self = {.input_count = source.input_count, .output_count = source.output_count};
    for (int i = 0; i < self.input_count; i++) {
        self.inputs[i] = buffer_for(&source, source.inputs[i]);
        fill_input(&self.inputs[i], (uint64_t)i + 1);
    }
    for (int i = 0; i < self.output_count; i++)
        self.outputs[i] = buffer_for(&source, source.outputs[i]);
    tp_graph_destroy(source.graph);
    return self;
}
