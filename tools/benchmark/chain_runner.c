#include "tools/benchmark/chain_runner.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    runner base;
    chain steps;
    dnnl_stream_t stream;
} chain_runner;

static void run(runner *base) {
    chain_runner *self = (chain_runner *)base;
    chain_run(&self->steps, self->stream);
}

static void destroy(runner *base) {
    chain_runner *self = (chain_runner *)base;
    chain_destroy(&self->steps);
    dnnl_stream_destroy(self->stream);
    free(self);
}

typedef struct {
    int64_t batch, first, count;
    bool is_folded;
} image_range;

static void narrow(buffer *self, image_range images) {
    int64_t *dims = self->tensor.dims;
    if (dims[0] != images.batch) return; /* a parameter */
    size_t image_bytes = self->bytes / (size_t)images.batch;
    self->data = (char *)self->data + (size_t)images.first * image_bytes;
    self->bytes = (size_t)images.count * image_bytes;
    dims[0] = images.is_folded ? 1 : images.count;
    if (!images.is_folded) return;
    dims[1] *= images.count;
    self->tensor.layout = TP_NCSP;
}

static operands narrowed(operands data, image_range images) {
    for (int i = 0; i < data.input_count; i++) narrow(&data.inputs[i], images);
    for (int i = 0; i < data.output_count; i++) narrow(&data.outputs[i], images);
    return data;
}

/* Folding needs whole planes, and blocks that are mostly padding cannot pay. */
static bool is_plausible(const operands *data, image_range images, tp_layout layout) {
    tp_tensor src = data->inputs[0].tensor;
    if (images.is_folded && src.layout != TP_NCSP && src.dims[1] > 1) return false;
    src = narrowed(*data, images).inputs[0].tensor;
    src.layout = layout;
    return channel_block(&src) <= 2 * src.dims[1];
}

/* Variant 0 is the first recipe, in NSPC, on the whole batch. */
static tp_layout layout_of(int variant) {
    bool has_avx512 =
        (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core) == dnnl_cpu_isa_avx512_core;
    tp_layout layouts[CHAIN_LAYOUTS] = {TP_NSPC, TP_NCSP, has_avx512 ? TP_BLOCKED16 : TP_BLOCKED8};
    return layouts[variant % CHAIN_LAYOUTS];
}

runner *chain_open(const named_graph *graph, const operands *data, int variant, bool by_hand) {
    const cookbook *book = cookbook_of(graph);
    recipe chosen = book->recipes[variant / CHAIN_LAYOUTS % MAX_RECIPES];
    bool is_sliced = variant >= CHAIN_VARIANTS / 2;
    tp_layout layout = layout_of(variant);
    int64_t batch = data->inputs[0].tensor.dims[0];
    image_range images = {batch, 0, is_sliced ? book->slice : batch, chosen.traits & FOLDED};
    if (!chosen.name || !images.count || !is_plausible(data, images, layout)) return NULL;
    if (by_hand != (is_sliced || chosen.traits & (REWRITTEN | FOLDED))) return NULL;

    chain_runner *self = allocate(1, sizeof *self);
    self->base = (runner){.run = run, .destroy = destroy};
    snprintf(self->base.kernel, sizeof self->base.kernel, "%s:%s%s", tp_layout_name(layout),
             chosen.name, is_sliced ? "+sliced" : "");
    ONEDNN_REQUIRE(dnnl_stream_create(&self->stream, onednn_engine(), dnnl_stream_default_flags));
    for (; images.first < batch; images.first += images.count) {
        route way = {&self->steps, layout, .given = narrowed(*data, images)};
        book->add_steps(&way, chosen.traits);
        route_finish(&way);
    }
    if (!self->steps.is_refused && (!self->steps.has_reference || variant == 0)) return &self->base;
    destroy(&self->base);
    return NULL;
}

bool chain_oracle_create(oracle *self, const named_graph *graph, const operands *data) {
    *self = (oracle){.tolerance = cookbook_of(graph)->tolerance};
    operands own = oracle_redirect(self, *data);
    return oracle_fill(self, chain_open(graph, &own, 0, false), &own);
}
