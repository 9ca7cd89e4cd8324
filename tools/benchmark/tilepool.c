/* Every call of tilepool that is timed. This file is linked twice, as the checkout's module and as
 * the release's, so both libraries run the same code around them. */
#include "tools/benchmark/workload.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    runner base;
    tp_plan *plan;
    problem job;
    buffer taps, places; /* the caller's window indices, and the flat ones that stand for them */
    size_t binding_count;
    tp_binding bindings[];
} tilepool_runner;

void tilepool_require(tp_status status) {
    if (status != TP_OK) errx(EXIT_FAILURE, "tilepool: %s", tp_last_error());
}

static tp_binding binding(tp_value value, const buffer *memory) {
    return (tp_binding){value, memory->data, .bytes = memory->bytes};
}

static void run(runner *base) {
    tilepool_runner *self = (tilepool_runner *)base;
    tilepool_require(tp_run(self->plan, self->bindings, self->binding_count));
}

static void destroy(runner *base) {
    tp_plan_destroy(((tilepool_runner *)base)->plan);
    free(((tilepool_runner *)base)->places.data);
    free(base);
}

/* There is room for `spare` more bindings. */
static tilepool_runner *bind_model(const model *source, const operands *data, size_t spare) {
    const size_t room = MAX_INPUTS + MAX_OUTPUTS + spare;
    tilepool_runner *self = allocate(1, sizeof *self + room * sizeof(tp_binding));
    self->base = (runner){.run = run, .destroy = destroy};
    for (int i = 0; i < data->input_count; i++)
        self->bindings[self->binding_count++] = binding(source->inputs[i], &data->inputs[i]);
    for (int i = 0; i < data->output_count; i++)
        self->bindings[self->binding_count++] = binding(source->outputs[i], &data->outputs[i]);
    return self;
}

/* Destroys the graph. */
static runner *compile_graph(tilepool_runner *self, const tilepool_setup *setup, tp_graph *graph) {
    tp_status status = tp_compile(setup->device, graph, &setup->options, &self->plan);
    tp_graph_destroy(graph);
    if (status == TP_UNSUPPORTED) {
        destroy(&self->base);
        return NULL;
    }
    tilepool_require(status);
    return &self->base;
}

/* As in oneDNN, the chain runs in f32 and rounds once, at the output. */
static tp_value add_forward(tp_graph *graph, const problem *job, const tp_value *inputs) {
    tp_pooling pooling = job->pooling;
    if (job->post_op_count) pooling.type = TP_F32;
    tp_value value = tp_pool(graph, *inputs++, &pooling);
    for (int i = 0; i < job->post_op_count; i++) {
        const post_op *op = &job->post_ops[i];
        value = op->kind == ELTWISE ? tp_eltwise(graph, value, op->eltwise, op->alpha, op->beta)
                                    : tp_binary(graph, value, *inputs++, op->binary);
    }
    return value;
}

/* A place that is no tap of its window gives an index that no side has. */
static void collect_taps(runner *base) {
    const tilepool_runner *self = (tilepool_runner *)base;
    for (size_t i = 0; i < self->taps.bytes; i++) {
        int64_t tap = 0, taps = problem_taps(&self->job);
        while (tap < taps && flat_index(&self->job, i, tap) != ((int64_t *)self->places.data)[i])
            tap++;
        ((uint8_t *)self->taps.data)[i] = (uint8_t)tap;
    }
}

static buffer create_places(const problem *job, const buffer *taps) {
    tp_tensor tensor = taps->tensor;
    tensor.type = TP_S64;
    const buffer places = buffer_create(&tensor);
    for (size_t i = 0; job->form == UNPOOL && i < taps->bytes; i++)
        ((int64_t *)places.data)[i] = flat_index(job, i, ((uint8_t *)taps->data)[i]);
    return places;
}

static void add_image_outputs(tilepool_runner *self, const model *source, const buffer *whole) {
    buffer image = *whole;
    image.bytes /= (size_t)whole->tensor.dims[0];
    image.tensor.dims[0] = 1;
    for (int64_t n = 0; n < whole->tensor.dims[0]; n++) {
        const tp_value part = tp_slice(source->graph, source->outputs[0], 0, n, n + 1);
        self->bindings[self->binding_count++] =
            binding(tp_output(source->graph, part, &image.tensor), &image);
        image.data = (char *)image.data + image.bytes;
    }
}

runner *tilepool_open(const tilepool_setup *setup, const problem *job, const operands *given) {
    operands data = *given;
    const bool is_flat = job->form == FLAT_INDICES || job->form == UNPOOL;
    const bool is_split = job->form == OUTPUT_FOR_EACH_IMAGE;
    buffer *indices = job->direction == BACKWARD ? &data.inputs[1] : &data.outputs[1];
    const buffer taps = *indices;
    if (is_flat) *indices = create_places(job, &taps);
    const tp_index_format format = is_flat ? TP_INDEX_PLANE : TP_INDEX_WINDOW;

    model source = {0};
    tilepool_require(tp_graph_create(&source.graph));
    tp_graph *graph = source.graph;
    tp_value *in = source.inputs, *out = source.outputs;
    for (int i = 0; i < data.input_count; i++) in[i] = tp_input(graph, &data.inputs[i].tensor);

    if (job->direction == FORWARD)
        out[0] = add_forward(graph, job, in);
    else if (job->direction == TRAINING)
        out[0] = tp_pool_with_indices(graph, in[0], &job->pooling, format, &out[1]);
    else
        out[0] = (job->form == UNPOOL ? tp_unpool : tp_pool_backward)(graph, in[0], in[1], format,
                                                                      &job->src, &job->pooling);

    if (is_split) data.output_count = 0;
    for (int i = 0; i < data.output_count; i++)
        out[i] = tp_output(graph, out[i], &data.outputs[i].tensor);
    tilepool_runner *self = bind_model(&source, &data, is_split ? (size_t)job->src.dims[0] : 0);
    if (is_split) add_image_outputs(self, &source, &data.outputs[0]);
    if (is_flat) self->job = *job, self->taps = taps, self->places = *indices;
    if (job->form == FLAT_INDICES) self->base.collect = collect_taps;
    return compile_graph(self, setup, graph);
}

/* A runner that compiles or launches. */
typedef struct {
    runner base;
    const workload *work;
    tilepool_setup setup;
    tp_kernel kernel;
    tp_stream *stream;
    int threads;
    tp_device *own_device;
    runner *kept; /* its plan keeps the code in the device's cache */
} repeater;

model named_model(const char *name, tp_layout layout) {
    model source = {.layout = layout};
    tilepool_require(tp_graph_create(&source.graph));
    for (int i = 0; i < NAMED_GRAPHS; i++)
        if (strcmp(named_graphs[i].name, name) == 0) named_graphs[i].add_nodes(&source);
    add_cliff_graph(&source, name);
    add_lookup_graph(&source, name);
    return source;
}

static runner *open_plan(const workload *work, const tilepool_setup *setup) {
    if (work->kind == LAYER) return tilepool_open(setup, &work->job, &work->data);
    model source = named_model(work->graph, work->job.src.layout);
    return compile_graph(bind_model(&source, &work->data, 0), setup, source.graph);
}

/* In place of a kernel's name, this gives the bytes of a worker's scratch and of the arena. */
static runner *describe_memory(runner *base) {
    tp_plan_info info = {0};
    if (!base) return NULL;
    tilepool_require(tp_plan_query(((tilepool_runner *)base)->plan, &info));
    snprintf(base->kernel, sizeof base->kernel, "%zu+%zu", info.scratch_bytes, info.arena_bytes);
    return base;
}

static void compile(runner *base) {
    const repeater *self = (repeater *)base;
    runner *made = open_plan(self->work, &self->setup);
    if (!made) errx(EXIT_FAILURE, "tilepool: %s", tp_last_error());
    made->destroy(made);
}

/* Two shapes may have the same programs, so only a new device is sure to lack the code. */
static void renew_device(runner *base) {
    repeater *self = (repeater *)base;
    const tp_device_options wanted = {.threads = self->threads};
    tp_device_destroy(self->own_device);
    tilepool_require(tp_device_create(&wanted, &self->own_device));
    self->setup.device = self->own_device;
}

static int run_tile(void *context, const tp_tile *tile) {
    (void)tile;
    do_task(context);
    return 0;
}

static void launch(runner *base) {
    const repeater *self = (repeater *)base;
    const int batch = self->work->launches_a_wait;
    for (int i = 1; i <= LAUNCHES_PER_RUN; i++) {
        tilepool_require(batch ? tp_launch_kernel(self->stream, &self->kernel)
                               : tp_run_kernel(self->setup.device, &self->kernel));
        if (batch && i % batch == 0) tilepool_require(tp_stream_wait(self->stream));
    }
}

static void destroy_repeater(runner *base) {
    repeater *self = (repeater *)base;
    if (self->kept) self->kept->destroy(self->kept);
    tp_stream_destroy(self->stream);
    tp_device_destroy(self->own_device);
    free(self);
}

TP_API tilepool_opener open_tilepool_side;
runner *open_tilepool_side(const workload *work, tp_compile_options options, int threads) {
    static tp_device *device;
    const tp_device_options wanted = {.threads = threads};
    if (!device) tilepool_require(tp_device_create(&wanted, &device));
    const tilepool_setup setup = {device, options};
    if (work->kind != LAUNCH && !work->compiling) return describe_memory(open_plan(work, &setup));

    repeater *self = allocate(1, sizeof *self);
    *self = (repeater){
        {work->compiling ? compile : launch, .destroy = destroy_repeater},
        work,
        setup,
        .kernel = {.run_tile = run_tile, .context = (void *)work, .rank = 1, .dims = {threads}},
        .threads = threads};
    if (work->compiling == UNCACHED) self->base.prepare = renew_device;
    if (work->compiling == CACHED) self->kept = open_plan(work, &setup);
    if (work->launches_a_wait) tilepool_require(tp_stream_create(setup.device, &self->stream));
    return &self->base;
}
