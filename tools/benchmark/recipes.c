/* The ways to compute each named graph with oneDNN's primitives. Each recipe is tried in three
 * layouts, on the whole batch and on slices of it. */
#include "tools/benchmark/onednn.h"
#include "tools/graphs/graphs.h"

#include <stdio.h>
#include <string.h>

enum {
    ALTERNATE = 1, /* the recipe takes its function's other choice of primitives */
    REWRITTEN = 2, /* algebra has changed the graph's nodes */
    FOLDED = 4     /* the planes of all images are taken as the channels of one */
};

typedef struct {
    const char *name;
    unsigned traits;
} recipe;

typedef struct {
    const char *graph;
    void (*add_steps)(chain *way, unsigned traits);
    int64_t slice;               /* the images that stay in cache together; 0: it is not sliced */
    double tolerance;            /* absolute */
    recipe recipes[MAX_RECIPES]; /* the first, in NSPC, gives the expected results */
} graph_recipes;

#define AVERAGE TP_POOL_AVG_EXCLUDE_PAD
#define THEN(...) ((const fused_op[]){__VA_ARGS__, {0}})

static tp_pooling square(tp_pool_kind kind, int64_t kernel, int64_t stride, int64_t pad) {
    return (tp_pooling){kind,   {kernel, kernel}, {stride, stride},
                        {1, 1}, {pad, pad},       .pad_end = {pad, pad}};
}

static void pool(chain *way, buffer dst, buffer src, tp_pooling window, const fused_op *then) {
    chain_pool(way, FORWARD, dst, src, NULL, &window, then);
}

static fused_op linear(float factor, float offset) {
    return (fused_op){dnnl_eltwise_linear, .alpha = factor, .beta = offset};
}

static fused_op with(dnnl_alg_kind_t op, const buffer *operand) {
    return (fused_op){op, .operand = operand};
}

static const fused_op relu = {.op = dnnl_eltwise_relu};

static float *unit_statistics(void) {
    enum { STEM_CHANNELS = 64 };
    static float means_then_variances[2 * STEM_CHANNELS];
    for (int i = 0; i < STEM_CHANNELS; i++) means_then_variances[STEM_CHANNELS + i] = 1;
    return means_then_variances;
}

static buffer stem_activation(chain *way, unsigned traits) {
    buffer x = chain_input(way, 0);
    buffer active = chain_owns(x) ? x : chain_scratch(way, x.tensor);
    buffer scale = way->given.inputs[1];
    buffer bias = way->given.inputs[2];
    if (traits & ALTERNATE)
        chain_normalize(way, active, x, scale, bias, unit_statistics());
    else
        chain_binary(way, active, x, dnnl_binary_mul, scale,
                     THEN(with(dnnl_binary_add, &bias), relu));
    return active;
}

static void stem(chain *way, unsigned traits) {
    buffer active = stem_activation(way, traits);
    pool(way, chain_output(way, 0), active, square(TP_POOL_MAX, 3, 2, 1), NULL);
}

/* Rewritten, it masks and scales the small gradient, before the pool's backward. */
static void stem_train(chain *way, unsigned traits) {
    buffer active = stem_activation(way, traits);
    buffer scale = way->given.inputs[1];
    buffer y = chain_output(way, 0);
    tp_tensor bytes = y.tensor;
    bytes.type = TP_U8;
    tp_pooling window = square(TP_POOL_MAX, 3, 2, 1);
    buffer indices = chain_scratch(way, bytes);
    chain_pool(way, TRAINING, y, active, &indices, &window, NULL);
    buffer dy = chain_input(way, 3);
    buffer dx = chain_output(way, 1);
    if (traits & REWRITTEN) {
        buffer masked = chain_owns(dy) ? dy : chain_scratch(way, dy.tensor);
        chain_relu_backward(way, masked, dy, y);
        chain_binary(way, masked, masked, dnnl_binary_mul, scale, NULL);
        chain_pool(way, BACKWARD, dx, masked, &indices, &window, NULL);
    } else {
        chain_pool(way, BACKWARD, dx, dy, &indices, &window, NULL);
        chain_relu_backward(way, dx, dx, active);
        chain_binary(way, dx, dx, dnnl_binary_mul, scale, NULL);
    }
}

static void pool_parts(chain *way, const buffer parts[4], bool is_cascade) {
    for (int i = 1; i < 4; i++) {
        int64_t pad = is_cascade ? 2 : 2 * i;
        pool(way, parts[i], parts[is_cascade ? i - 1 : 0], square(TP_POOL_MAX, 2 * pad + 1, 1, pad),
             NULL);
    }
}

static void pool_then_concat(chain *way, bool is_cascade) {
    buffer parts[4] = {chain_input(way, 0)};
    for (int i = 1; i < 4; i++) parts[i] = chain_scratch(way, parts[0].tensor);
    pool_parts(way, parts, is_cascade);
    parts[0] = way->given.inputs[0];
    chain_concat_channels(way, way->given.outputs[0], parts, 4);
}

/* oneDNN's tuned pools need dense tensors, which parts are only for one image outside NSPC. */
static void pool_into_parts(chain *way, bool is_cascade) {
    buffer x = way->given.inputs[0];
    way->is_refused |= x.tensor.dims[0] > 1 || way->layout == TP_NSPC;
    char *whole = chain_output(way, 0).data;
    buffer parts[4];
    for (size_t i = 0; i < 4; i++) {
        parts[i] = (buffer){x.tensor, whole + i * x.bytes, x.bytes};
        parts[i].tensor.layout = way->layout;
    }
    chain_reorder(way, parts[0], x, AT_RUN);
    pool_parts(way, parts, is_cascade);
}

static void sppf(chain *way, unsigned traits) {
    (traits & ALTERNATE ? pool_into_parts : pool_then_concat)(way, true);
}

static void spp(chain *way, unsigned traits) {
    (traits & ALTERNATE ? pool_into_parts : pool_then_concat)(way, traits & REWRITTEN);
}

/* A pool at stride 1, then binary ops with its source: as its post-ops, or in place after it. */
static void pool_against_source(chain *way, tp_pool_kind kind, dnnl_alg_kind_t first,
                                dnnl_alg_kind_t second, bool is_fused) {
    buffer x = chain_input(way, 0);
    buffer y = chain_output(way, 0);
    const fused_op *ops = THEN(with(first, &x), with(second, &x));
    pool(way, y, x, square(kind, 3, 1, 1), is_fused ? ops : NULL);
    if (!is_fused) chain_binary(way, y, y, first, x, ops + 1);
}

static void poolformer(chain *way, unsigned traits) {
    pool_against_source(way, AVERAGE, dnnl_binary_sub, dnnl_alg_kind_undef, traits & ALTERNATE);
}

static void centernet(chain *way, unsigned traits) {
    pool_against_source(way, TP_POOL_MAX, dnnl_binary_eq, dnnl_binary_mul, traits & ALTERNATE);
}

static void average_into(chain *way, buffer dst, buffer src) {
    int64_t side = src.tensor.dims[2] / dst.tensor.dims[2];
    pool(way, dst, src, square(AVERAGE, side, side, 0), NULL);
}

static void cbam(chain *way, unsigned traits) {
    buffer x = chain_input(way, 0);
    if (traits & ALTERNATE) {
        chain_reduce(way, chain_output(way, 0), x, dnnl_reduction_mean);
        chain_reduce(way, chain_output(way, 1), x, dnnl_reduction_max);
    } else {
        average_into(way, chain_output(way, 0), x);
        pool(way, chain_output(way, 1), x, square(TP_POOL_MAX, x.tensor.dims[2], 1, 0), NULL);
    }
}

/* Rewritten, it averages the finest grid into the others. */
static void psp(chain *way, unsigned traits) {
    buffer x = chain_input(way, 0);
    buffer finest = chain_output(way, 3);
    average_into(way, finest, x);
    for (int i = 0; i < 3; i++)
        average_into(way, chain_output(way, i), traits & REWRITTEN ? finest : x);
}

static void pyramid(chain *way, unsigned traits) {
    (void)traits;
    buffer level = chain_input(way, 0);
    for (int i = 0; i < 3; i++) {
        buffer next = chain_output(way, i);
        average_into(way, next, level);
        level = next;
    }
}

static buffer local_mean(chain *way, buffer src, const fused_op *then) {
    buffer mean = chain_scratch(way, way->given.outputs[0].tensor);
    int64_t kernel = src.tensor.dims[2] - mean.tensor.dims[2] + 1;
    pool(way, mean, src, square(AVERAGE, kernel, 1, 0), then);
    return mean;
}

static buffer multiply(chain *way, buffer dst, buffer a, buffer b, const fused_op *then) {
    chain_binary(way, dst, a, dnnl_binary_mul, b, then);
    return dst;
}

/* The means of x*x and y*y, summed, plus both constants. Rewritten, it sums before it pools. */
static buffer mean_squares(chain *way, buffer x, buffer y, buffer room, unsigned traits) {
    const fused_op *add_constants = THEN(linear(1, SSIM_C1 + SSIM_C2));
    multiply(way, room, x, x, NULL);
    if (traits & REWRITTEN) {
        buffer sum = chain_scratch(way, x.tensor);
        multiply(way, sum, y, y, THEN(with(dnnl_binary_add, &room)));
        return local_mean(way, sum, add_constants);
    }
    buffer mxx = local_mean(way, room, NULL);
    buffer myy = local_mean(way, multiply(way, room, y, y, NULL), NULL);
    chain_binary(way, mxx, mxx, dnnl_binary_add, myy, add_constants);
    return mxx;
}

/* With the names of tools/graphs: n2 = 2 mxy + C1 + C2 - n1, and d2 = mxx + myy + C1 + C2 - d1. */
static void ssim(chain *way, unsigned traits) {
    buffer x = chain_input(way, 0);
    buffer y = chain_input(way, 1);
    buffer room = chain_scratch(way, x.tensor);
    buffer below = mean_squares(way, x, y, room, traits);
    buffer above =
        local_mean(way, multiply(way, room, x, y, NULL), THEN(linear(2, SSIM_C1 + SSIM_C2)));
    buffer mx = local_mean(way, x, NULL);
    buffer my = local_mean(way, y, NULL);
    buffer n1 = multiply(way, chain_scratch(way, mx.tensor), mx, my, THEN(linear(2, SSIM_C1)));
    multiply(way, my, my, my, NULL);
    buffer d1 = multiply(way, mx, mx, mx, THEN(with(dnnl_binary_add, &my), linear(1, SSIM_C1)));
    chain_binary(way, below, below, dnnl_binary_sub, d1, THEN(with(dnnl_binary_mul, &d1)));
    chain_binary(way, chain_output(way, 0), above, dnnl_binary_sub, n1,
                 THEN(with(dnnl_binary_mul, &n1), with(dnnl_binary_div, &below)));
}

/* One pool of the bytes, whose post-ops hold the scale and the zero point as constants. */
static void int8_branch(chain *way, unsigned traits) {
    (void)traits;
    const buffer *given = way->given.inputs;
    float scale = (float)buffer_value(&given[1], 0);
    float zero = (float)buffer_value(&given[2], 0);
    buffer x = chain_input(way, 0);
    pool(way, chain_output(way, 0), x, square(AVERAGE, 3, 1, 1),
         THEN(linear(scale, -zero * scale), with(dnnl_binary_add, &given[3]), relu,
              linear(1 / scale, zero)));
}

static void blocked_to_plain(chain *way, unsigned traits) {
    (void)traits;
    buffer x = chain_input(way, 0);
    pool(way, chain_output(way, 0), x, square(TP_POOL_MAX, 3, 2, 1), NULL);
}

/* Covers the order of a sum of values below 1; the quotient in SSIM magnifies that. */
#define SUMS 2e-6

// clang-format off
static const graph_recipes all_recipes[] = {
    {"stem", stem, 1, 0, {{"binary", 0}, {"bnorm", ALTERNATE}}},
    {"stem_train", stem_train, 1, SUMS,
     {{"binary", 0}, {"bnorm", ALTERNATE},
      {"binary+early_mask", REWRITTEN}, {"bnorm+early_mask", ALTERNATE | REWRITTEN}}},
    {"sppf", sppf, 1, 0, {{"concat", 0}, {"in_place", ALTERNATE}}},
    {"spp", spp, 0, 0,
     {{"concat", 0}, {"in_place", ALTERNATE},
      {"concat+cascade", REWRITTEN}, {"in_place+cascade", ALTERNATE | REWRITTEN}}},
    {"poolformer", poolformer, 1, SUMS, {{"binary", 0}, {"post_ops", ALTERNATE}}},
    {"centernet", centernet, 1, 0, {{"binary", 0}, {"post_ops", ALTERNATE}}},
    {"cbam", cbam, 1, SUMS, {{"pools", 0}, {"reductions", ALTERNATE}}},
    {"psp", psp, 0, SUMS, {{"pools", 0}, {"nested", REWRITTEN}}},
    {"pyramid", pyramid, 64, SUMS, {{"pools", 0}, {"folded", FOLDED}}},
    {"ssim", ssim, 1, 50 * SUMS,
     {{"pools", 0}, {"early_sum", REWRITTEN}, {"early_sum+folded", REWRITTEN | FOLDED}}},
    {"int8_branch", int8_branch, 4, 1, {{"post_ops", 0}}},
    {"blocked_to_plain", blocked_to_plain, 0, 0, {{"pool", 0}}},
    {"ssim_k7", ssim, 0, 50 * SUMS, {{"pools", 0}, {"early_sum", REWRITTEN}}},
    {"ssim_k11", ssim, 0, 50 * SUMS, {{"pools", 0}, {"early_sum", REWRITTEN}}},
};
// clang-format on

static const graph_recipes *recipes_of(const char *graph) {
    for (size_t i = 0; i < sizeof all_recipes / sizeof *all_recipes; i++)
        if (strcmp(all_recipes[i].graph, graph) == 0) return &all_recipes[i];
    return NULL;
}

double graph_tolerance(const char *graph) {
    const graph_recipes *known = recipes_of(graph);
    return known ? known->tolerance : SUMS;
}

typedef struct {
    int64_t batch, first, count;
    bool is_folded;
} image_range;

static void narrow(buffer *self, image_range images) {
    int64_t *dims = self->tensor.dims;
    if (dims[0] != images.batch) return; /* it is a parameter */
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

runner *onednn_open_graph(const char *graph, const operands *data, int variant, bool by_hand) {
    const graph_recipes *known = recipes_of(graph);
    if (!known) return NULL;
    bool has_avx512 =
        (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core) == dnnl_cpu_isa_avx512_core;
    tp_layout layouts[CHAIN_LAYOUTS] = {TP_NSPC, TP_NCSP, has_avx512 ? TP_BLOCKED16 : TP_BLOCKED8};
    tp_layout layout = layouts[variant % CHAIN_LAYOUTS];
    recipe chosen = known->recipes[variant / CHAIN_LAYOUTS % MAX_RECIPES];
    bool is_sliced = variant >= CHAIN_VARIANTS / 2;
    int64_t batch = data->inputs[0].tensor.dims[0];
    image_range images = {batch, 0, is_sliced ? known->slice : batch, chosen.traits & FOLDED};
    if (!chosen.name || !images.count || !is_plausible(data, images, layout)) return NULL;
    if (by_hand != (is_sliced || chosen.traits & (REWRITTEN | FOLDED))) return NULL;

    chain *way = chain_create(layout);
    for (; images.first < batch; images.first += images.count) {
        way->given = narrowed(*data, images);
        known->add_steps(way, chosen.traits);
        chain_store_outputs(way);
    }
    snprintf(way->base.kernel, sizeof way->base.kernel, "%s:%s%s", tp_layout_name(layout),
             chosen.name, is_sliced ? "+sliced" : "");
    way->is_refused |= way->has_reference && variant > 0;
    return chain_finish(way);
}
