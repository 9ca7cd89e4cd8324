#include "tools/benchmark/recipes.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static const square_window stem_window = {true, 3, 2, 1};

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

static buffer stem_activation(route *way, unsigned traits) {
    buffer x = route_input(way, 0);
    buffer active = route_owns(x) ? x : route_scratch(way, x.tensor);
    buffer scale = way->given.inputs[1];
    buffer bias = way->given.inputs[2];
    if (traits & ALTERNATE)
        chain_normalize(way->steps, active, x, scale, bias, unit_statistics());
    else
        chain_binary(way->steps, active, x, dnnl_binary_mul, scale,
                     THEN(with(dnnl_binary_add, &bias), relu));
    return active;
}

static void stem(route *way, unsigned traits) {
    buffer active = stem_activation(way, traits);
    chain_pool(way->steps, route_output(way, 0), active, stem_window, NULL);
}

/* Rewritten, it masks and scales the small gradient, before the pool's backward. */
static void stem_train(route *way, unsigned traits) {
    buffer active = stem_activation(way, traits);
    buffer scale = way->given.inputs[1];
    buffer y = route_output(way, 0);
    tp_tensor bytes = y.tensor;
    bytes.type = TP_U8;
    buffer indices = route_scratch(way, bytes);
    chain_pool_with_indices(way->steps, y, indices, active, stem_window);
    buffer dy = route_input(way, 3);
    buffer dx = route_output(way, 1);
    if (traits & REWRITTEN) {
        buffer masked = route_owns(dy) ? dy : route_scratch(way, dy.tensor);
        chain_relu_backward(way->steps, masked, dy, y);
        chain_binary(way->steps, masked, masked, dnnl_binary_mul, scale, NULL);
        chain_pool_backward(way->steps, dx, masked, indices, stem_window);
    } else {
        chain_pool_backward(way->steps, dx, dy, indices, stem_window);
        chain_relu_backward(way->steps, dx, dx, active);
        chain_binary(way->steps, dx, dx, dnnl_binary_mul, scale, NULL);
    }
}

static void pool_parts(route *way, const buffer parts[4], bool is_cascade) {
    for (int i = 1; i < 4; i++) {
        int64_t pad = is_cascade ? 2 : 2 * i;
        chain_pool(way->steps, parts[i], parts[is_cascade ? i - 1 : 0],
                   (square_window){true, 2 * pad + 1, 1, pad}, NULL);
    }
}

static void pool_then_concat(route *way, bool is_cascade) {
    buffer parts[4] = {route_input(way, 0)};
    for (int i = 1; i < 4; i++) parts[i] = route_scratch(way, parts[0].tensor);
    pool_parts(way, parts, is_cascade);
    parts[0] = way->given.inputs[0];
    chain_concat_channels(way->steps, way->given.outputs[0], parts, 4);
}

/* oneDNN's tuned pools need dense tensors, which parts are only for one image outside NSPC. */
static void pool_into_parts(route *way, bool is_cascade) {
    buffer x = way->given.inputs[0];
    way->steps->is_refused |= x.tensor.dims[0] > 1 || way->layout == TP_NSPC;
    char *whole = route_output(way, 0).data;
    buffer parts[4];
    for (size_t i = 0; i < 4; i++) {
        parts[i] = (buffer){x.tensor, whole + i * x.bytes, x.bytes};
        parts[i].tensor.layout = way->layout;
    }
    chain_reorder(way->steps, parts[0], x);
    pool_parts(way, parts, is_cascade);
}

static void sppf(route *way, unsigned traits) {
    (traits & ALTERNATE ? pool_into_parts : pool_then_concat)(way, true);
}

static void spp(route *way, unsigned traits) {
    (traits & ALTERNATE ? pool_into_parts : pool_then_concat)(way, traits & REWRITTEN);
}

/* A pool at stride 1, then binary ops with its source: as its post-ops, or in place after it. */
static void pool_against_source(route *way, bool is_max, dnnl_alg_kind_t first,
                                dnnl_alg_kind_t second, bool is_fused) {
    buffer x = route_input(way, 0);
    buffer y = route_output(way, 0);
    const fused_op *ops = THEN(with(first, &x), with(second, &x));
    chain_pool(way->steps, y, x, (square_window){is_max, 3, 1, 1}, is_fused ? ops : NULL);
    if (!is_fused) chain_binary(way->steps, y, y, first, x, ops + 1);
}

static void poolformer(route *way, unsigned traits) {
    pool_against_source(way, false, dnnl_binary_sub, dnnl_alg_kind_undef, traits & ALTERNATE);
}

static void centernet(route *way, unsigned traits) {
    pool_against_source(way, true, dnnl_binary_eq, dnnl_binary_mul, traits & ALTERNATE);
}

static void average_into(route *way, buffer dst, buffer src) {
    int64_t side = src.tensor.dims[2] / dst.tensor.dims[2];
    chain_pool(way->steps, dst, src, (square_window){false, side, side, 0}, NULL);
}

static void cbam(route *way, unsigned traits) {
    buffer x = route_input(way, 0);
    if (traits & ALTERNATE) {
        chain_reduce(way->steps, route_output(way, 0), x, dnnl_reduction_mean);
        chain_reduce(way->steps, route_output(way, 1), x, dnnl_reduction_max);
    } else {
        average_into(way, route_output(way, 0), x);
        square_window whole = {true, x.tensor.dims[2], 1, 0};
        chain_pool(way->steps, route_output(way, 1), x, whole, NULL);
    }
}

/* Rewritten, it averages the finest grid into the others. */
static void psp(route *way, unsigned traits) {
    buffer x = route_input(way, 0);
    buffer finest = route_output(way, 3);
    average_into(way, finest, x);
    for (int i = 0; i < 3; i++)
        average_into(way, route_output(way, i), traits & REWRITTEN ? finest : x);
}

static void pyramid(route *way, unsigned traits) {
    (void)traits;
    buffer level = route_input(way, 0);
    for (int i = 0; i < 3; i++) {
        buffer next = route_output(way, i);
        average_into(way, next, level);
        level = next;
    }
}

static buffer local_mean(route *way, buffer src, const fused_op *then) {
    buffer mean = route_scratch(way, way->given.outputs[0].tensor);
    chain_pool(way->steps, mean, src, (square_window){false, 3, 1, 0}, then);
    return mean;
}

static buffer multiply(route *way, buffer dst, buffer a, buffer b, const fused_op *then) {
    chain_binary(way->steps, dst, a, dnnl_binary_mul, b, then);
    return dst;
}

/* The means of x*x and y*y, summed, plus both constants. Rewritten, it sums before it pools. */
static buffer mean_squares(route *way, buffer x, buffer y, buffer room, unsigned traits) {
    const fused_op *add_constants = THEN(linear(1, SSIM_C1 + SSIM_C2));
    multiply(way, room, x, x, NULL);
    if (traits & REWRITTEN) {
        buffer sum = route_scratch(way, x.tensor);
        multiply(way, sum, y, y, THEN(with(dnnl_binary_add, &room)));
        return local_mean(way, sum, add_constants);
    }
    buffer mxx = local_mean(way, room, NULL);
    buffer myy = local_mean(way, multiply(way, room, y, y, NULL), NULL);
    chain_binary(way->steps, mxx, mxx, dnnl_binary_add, myy, add_constants);
    return mxx;
}

/* With the names of tools/graphs: n2 = 2 mxy + C1 + C2 - n1, and d2 = mxx + myy + C1 + C2 - d1. */
static void ssim(route *way, unsigned traits) {
    buffer x = route_input(way, 0);
    buffer y = route_input(way, 1);
    buffer room = route_scratch(way, x.tensor);
    buffer below = mean_squares(way, x, y, room, traits);
    buffer above =
        local_mean(way, multiply(way, room, x, y, NULL), THEN(linear(2, SSIM_C1 + SSIM_C2)));
    buffer mx = local_mean(way, x, NULL);
    buffer my = local_mean(way, y, NULL);
    buffer n1 = multiply(way, route_scratch(way, mx.tensor), mx, my, THEN(linear(2, SSIM_C1)));
    multiply(way, my, my, my, NULL);
    buffer d1 = multiply(way, mx, mx, mx, THEN(with(dnnl_binary_add, &my), linear(1, SSIM_C1)));
    chain_binary(way->steps, below, below, dnnl_binary_sub, d1, THEN(with(dnnl_binary_mul, &d1)));
    chain_binary(way->steps, route_output(way, 0), above, dnnl_binary_sub, n1,
                 THEN(with(dnnl_binary_mul, &n1), with(dnnl_binary_div, &below)));
}

/* One pool of the bytes, whose post-ops hold the scale and the zero point as constants. */
static void int8_branch(route *way, unsigned traits) {
    (void)traits;
    const buffer *given = way->given.inputs;
    float scale = (float)buffer_value(&given[1], 0);
    float zero = (float)buffer_value(&given[2], 0);
    buffer x = route_input(way, 0);
    chain_pool(way->steps, route_output(way, 0), x, (square_window){false, 3, 1, 1},
               THEN(linear(scale, -zero * scale), with(dnnl_binary_add, &given[3]), relu,
                    linear(1 / scale, zero)));
}

static void blocked_to_plain(route *way, unsigned traits) {
    (void)traits;
    buffer x = route_input(way, 0);
    chain_pool(way->steps, route_output(way, 0), x, stem_window, NULL);
}

/* Covers the order of a sum of values below 1; the quotient in SSIM magnifies that. */
#define SUMS 2e-6

// clang-format off
static const cookbook cookbooks[NAMED_GRAPHS] = {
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
};
// clang-format on

const cookbook *cookbook_of(const named_graph *graph) {
    for (int i = 0; i < NAMED_GRAPHS; i++)
        if (strcmp(cookbooks[i].graph, graph->name) == 0) return &cookbooks[i];
    errx(EXIT_FAILURE, "%s has no chain of oneDNN primitives", graph->name);
}
