/* A lookup table as a custom op between two pools, and the two twins that it is held to. A name
 * such as "lookup:1" ends in the number of its shape, as cells.py lists them. */
#include "tools/benchmark/workload.h"

#include <string.h>

enum { LEVELS = 256, CACHED_BYTES = 128 << 10 };

typedef struct {
    tp_tensor source;
    tp_pooling first, second;
} shape;

#define WINDOW(kind, size, step, pad)                                                              \
    {                                                                                              \
        kind, {size, size}, {step, step}, .pad_begin = {pad, pad}, .pad_end = { pad, pad }         \
    }

static const shape shapes[] = {
    {{TP_F32, .rank = 4, .dims = {32, 64, 112, 112}},
     WINDOW(TP_POOL_MAX, 3, 2, 1),
     WINDOW(TP_POOL_AVG_EXCLUDE_PAD, 2, 2, 0)},
    {{TP_F32, .rank = 4, .dims = {16, 64, 112, 112}},
     WINDOW(TP_POOL_MAX, 3, 1, 1),
     WINDOW(TP_POOL_AVG_EXCLUDE_PAD, 3, 1, 1)},
    {{TP_F32, .rank = 4, .dims = {1, 64, 56, 56}},
     WINDOW(TP_POOL_MAX, 3, 1, 1),
     WINDOW(TP_POOL_MAX, 2, 2, 0)},
    {{TP_U8, .rank = 4, .dims = {4, 3, 1080, 1920}},
     WINDOW(TP_POOL_MAX, 3, 1, 1),
     WINDOW(TP_POOL_MAX, 2, 2, 0)},
};

typedef struct {
    float reals[LEVELS];
    uint8_t bytes[LEVELS];
} tables;

static void look_up_run(const tables *table, tp_type type, const void *from, void *to,
                        int64_t count) {
    if (type == TP_U8) {
        for (int64_t i = 0; i < count; i++)
            ((uint8_t *)to)[i] = table->bytes[((const uint8_t *)from)[i]];
        return;
    }
    for (int64_t i = 0; i < count; i++)
        ((float *)to)[i] = table->reals[(int)(((const float *)from)[i] * 100) & (LEVELS - 1)];
}

/* In NSPC a run is a row where the pixels of both views have no gaps, and else one pixel. */
static int look_up(void *table, const tp_custom_call *call) {
    const tp_view *box = call->result, *source = call->operands;
    const int64_t channels = box->end[1] - box->begin[1], width = box->end[3] - box->begin[3];
    const bool is_nspc = box->layout == TP_NSPC;
    const bool has_gaps =
        is_nspc && (box->strides[3] != channels || source->strides[3] != channels);
    const int64_t c_step = is_nspc ? channels : 1, x_step = has_gaps ? 1 : width;
    for (int64_t n = box->begin[0]; n < box->end[0]; n++)
        for (int64_t c = box->begin[1]; c < box->end[1]; c += c_step)
            for (int64_t y = box->begin[2]; y < box->end[2]; y++)
                for (int64_t x = box->begin[3]; x < box->end[3]; x += x_step) {
                    const int64_t image = source->dims[0] == 1 ? 0 : n;
                    look_up_run(table, box->type, tp_view_at(source, (int64_t[]){image, c, y, x}),
                                tp_view_at(box, (int64_t[]){n, c, y, x}), c_step * x_step);
                }
    return 0;
}

static tp_value add_table(tp_graph *graph, tp_value source, tp_custom_op op) {
    tables table;
    for (int i = 0; i < LEVELS; i++)
        table.bytes[i] = (uint8_t)(i * 37), table.reals[i] = (float)table.bytes[i] / LEVELS;
    op.run = look_up, op.context = &table, op.context_bytes = sizeof table;
    return tp_custom(graph, &op, &(tp_operand){.value = source}, 1);
}

static tp_value add_source(model *self, tp_tensor tensor) {
    tensor.layout = self->layout;
    return self->inputs[self->input_count++] = tp_input(self->graph, &tensor);
}

/* The table looks up as many elements as it does between the pools, in rows of the same length. It
 * reads a few rows over and over, and all but a pixel of each result stays in scratch. */
static tp_value table_alone(model *self, const shape *between) {
    tp_tensor rows = problem_result(&(problem){.src = between->source, .pooling = between->first});
    const int64_t count = rows.dims[0] * rows.dims[2];
    const int64_t bytes = rows.dims[1] * rows.dims[3] * (int64_t)traits_of(rows.type).bytes;
    while (rows.dims[2] * bytes > CACHED_BYTES || count % rows.dims[2]) rows.dims[2]--;
    const tp_custom_op op = {
        .dims = {count / rows.dims[2], rows.dims[1], rows.dims[2], rows.dims[3]},
        .layouts = {self->layout},
        .whole_axes = 0xe,
        .cycles_per_element = 1e-3};
    rows.dims[0] = 1;
    const tp_value y = add_table(self->graph, add_source(self, rows), op);
    return tp_slice(self->graph, tp_slice(self->graph, y, 2, 0, 1), 3, 0, 1);
}

void add_lookup_graph(model *self, const char *name) {
    if (strncmp(name, "lookup", strlen("lookup")) != 0) return;
    shape chosen =
        shapes[strtoul(strchr(name, ':') + 1, NULL, 10) % (sizeof shapes / sizeof *shapes)];
    chosen.first.dilation[0] = chosen.first.dilation[1] = 1;
    tp_graph *graph = self->graph;
    tp_value y;
    if (strstr(name, "table_alone")) {
        y = table_alone(self, &chosen);
    } else {
        y = tp_pool(graph, add_source(self, chosen.source), &chosen.first);
        y = strstr(name, "relu")
                ? tp_eltwise(graph, y, TP_RELU, 0, 0)
                : add_table(graph, y, (tp_custom_op){.layouts = {TP_NCSP, TP_NSPC}});
        y = tp_pool(graph, y, &chosen.second);
    }
    self->outputs[self->output_count++] = tp_output(graph, y, &(tp_tensor){.layout = self->layout});
}
