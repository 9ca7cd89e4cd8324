#include "tools/graphs/graphs.h"

static tp_value add_input(model *self, const char *name, tp_tensor tensor) {
    tensor.rank = tensor.dims[4] ? 5 : 4;
    tp_value value = tp_name(self->graph, tp_input(self->graph, &tensor), name);
    return self->inputs[self->input_count++] = value;
}

static tp_value images(model *self, const char *name, int64_t n, int64_t c, int64_t h, int64_t w) {
    return add_input(self, name, (tp_tensor){.layout = self->layout, .dims = {n, c, h, w}});
}

static tp_value parameter(model *self, const char *name, tp_type type, int64_t channels) {
    return add_input(self, name, (tp_tensor){.type = type, .dims = {1, channels, 1, 1}});
}

static void add_output(model *self, tp_value value) {
    self->outputs[self->output_count++] =
        tp_output(self->graph, value, &(tp_tensor){.layout = self->layout});
}

static tp_pooling square_window(tp_pool_kind kind, int64_t kernel, int64_t stride, int64_t pad) {
    return (tp_pooling){.kind = kind,
                        .kernel = {kernel, kernel},
                        .stride = {stride, stride},
                        .pad_begin = {pad, pad},
                        .pad_end = {pad, pad}};
}

static tp_pooling maximum(int64_t kernel, int64_t stride, int64_t pad) {
    return square_window(TP_POOL_MAX, kernel, stride, pad);
}

static tp_pooling average(int64_t kernel, int64_t stride, int64_t pad) {
    return square_window(TP_POOL_AVG_EXCLUDE_PAD, kernel, stride, pad);
}

static tp_value pool(model *self, const char *name, tp_value src, tp_pooling pooling) {
    return tp_name(self->graph, tp_pool(self->graph, src, &pooling), name);
}

static tp_value binary(model *self, const char *name, tp_value a, tp_binary_op op, tp_value b) {
    return tp_name(self->graph, tp_binary(self->graph, a, b, op), name);
}

static tp_value relu(model *self, const char *name, tp_value src) {
    return tp_name(self->graph, tp_eltwise(self->graph, src, TP_RELU, 0, 0), name);
}

static tp_value linear(model *self, const char *name, float factor, tp_value src, float offset) {
    return tp_name(self->graph, tp_eltwise(self->graph, src, TP_LINEAR, factor, offset), name);
}

static tp_value add_stem(model *self) {
    tp_value x = images(self, "x", 32, 64, 112, 112);
    tp_value scaled = binary(self, "scaled", x, TP_MUL, parameter(self, "scale", TP_F32, 64));
    tp_value biased = binary(self, "biased", scaled, TP_ADD, parameter(self, "bias", TP_F32, 64));
    tp_value y = pool(self, "y", relu(self, "active", biased), maximum(3, 2, 1));
    add_output(self, y);
    return y;
}

static void stem(model *self) { (void)add_stem(self); }

static void stem_train(model *self) {
    tp_value y = add_stem(self);
    tp_value dy = images(self, "dy", 32, 64, 56, 56);
    tp_gradient_request request = {.outputs = &y,
                                   .output_gradients = &dy,
                                   .output_count = 1,
                                   .inputs = &self->inputs[0],
                                   .input_count = 1};
    tp_value dx = {0};
    (void)tp_gradients(self->graph, &request, &dx);
    add_output(self, tp_name(self->graph, dx, "dx"));
}

static void output_joined(model *self, const tp_value parts[4]) {
    add_output(self, tp_name(self->graph, tp_concat(self->graph, parts, 4, 1), "y"));
}

static void sppf(model *self) {
    tp_value x = images(self, "x", 8, 256, 20, 20);
    tp_value once = pool(self, "once", x, maximum(5, 1, 2));
    tp_value twice = pool(self, "twice", once, maximum(5, 1, 2));
    tp_value thrice = pool(self, "thrice", twice, maximum(5, 1, 2));
    output_joined(self, (tp_value[]){x, once, twice, thrice});
}

static void spp(model *self) {
    tp_value x = images(self, "x", 1, 512, 19, 19);
    tp_value max5 = pool(self, "max5", x, maximum(5, 1, 2));
    tp_value max9 = pool(self, "max9", x, maximum(9, 1, 4));
    tp_value max13 = pool(self, "max13", x, maximum(13, 1, 6));
    output_joined(self, (tp_value[]){x, max5, max9, max13});
}

static void poolformer(model *self) {
    tp_value x = images(self, "x", 8, 64, 56, 56);
    add_output(self, binary(self, "y", pool(self, "mean", x, average(3, 1, 1)), TP_SUB, x));
}

static void centernet(model *self) {
    tp_value x = images(self, "heat", 4, 80, 128, 128);
    tp_value is_peak = binary(self, "is_peak", pool(self, "max", x, maximum(3, 1, 1)), TP_EQ, x);
    add_output(self, binary(self, "peaks", x, TP_MUL, is_peak));
}

static void cbam(model *self) {
    tp_value x = images(self, "x", 16, 256, 56, 56);
    tp_pooling whole = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .window_rule = TP_WINDOW_GLOBAL};
    add_output(self, pool(self, "mean", x, whole));
    whole.kind = TP_POOL_MAX;
    add_output(self, pool(self, "max", x, whole));
}

static void psp(model *self) {
    static const struct {
        const char *name;
        int64_t side;
    } grids[] = {{"grid1", 1}, {"grid2", 2}, {"grid3", 3}, {"grid6", 6}};
    tp_value x = images(self, "x", 1, 2048, 60, 60);
    for (int i = 0; i < 4; i++) {
        tp_pooling grid = {.kind = TP_POOL_AVG_EXCLUDE_PAD,
                           .window_rule = TP_WINDOW_ADAPTIVE,
                           .output_size = {grids[i].side, grids[i].side}};
        add_output(self, pool(self, grids[i].name, x, grid));
    }
}

static void pyramid(model *self) {
    static const char *const names[] = {"half", "quarter", "eighth"};
    tp_value level = images(self, "x", 7040, 1, 55, 128);
    for (int i = 0; i < 3; i++) {
        level = pool(self, names[i], level, average(2, 2, 0));
        add_output(self, level);
    }
}

static void add_ssim(model *self, int64_t kernel, int64_t n, int64_t h, int64_t w) {
    const tp_pooling window = average(kernel, 1, 0);
    tp_value x = images(self, "x", n, 3, h, w);
    tp_value y = images(self, "y", n, 3, h, w);
    tp_value mx = pool(self, "mx", x, window);
    tp_value my = pool(self, "my", y, window);
    tp_value mxx = pool(self, "mxx", binary(self, "xx", x, TP_MUL, x), window);
    tp_value myy = pool(self, "myy", binary(self, "yy", y, TP_MUL, y), window);
    tp_value mxy = pool(self, "mxy", binary(self, "xy", x, TP_MUL, y), window);
    tp_value mx_mx = binary(self, "mx_mx", mx, TP_MUL, mx);
    tp_value my_my = binary(self, "my_my", my, TP_MUL, my);
    tp_value mx_my = binary(self, "mx_my", mx, TP_MUL, my);
    tp_value var_x = binary(self, "var_x", mxx, TP_SUB, mx_mx);
    tp_value var_y = binary(self, "var_y", myy, TP_SUB, my_my);
    tp_value cov = binary(self, "cov", mxy, TP_SUB, mx_my);
    tp_value n1 = linear(self, "n1", 2, mx_my, SSIM_C1);
    tp_value n2 = linear(self, "n2", 2, cov, SSIM_C2);
    tp_value d1 = linear(self, "d1", 1, binary(self, "squares", mx_mx, TP_ADD, my_my), SSIM_C1);
    tp_value d2 = linear(self, "d2", 1, binary(self, "vars", var_x, TP_ADD, var_y), SSIM_C2);
    tp_value numerator = binary(self, "numerator", n1, TP_MUL, n2);
    tp_value denominator = binary(self, "denominator", d1, TP_MUL, d2);
    add_output(self, binary(self, "ssim", numerator, TP_DIV, denominator));
}

static void ssim(model *self) { add_ssim(self, 3, 4, 192, 640); }
static void ssim_k7(model *self) { add_ssim(self, 7, 1, 1080, 1920); }
static void ssim_k11(model *self) { add_ssim(self, 11, 1, 1080, 1920); }

static void int8_branch(model *self) {
    tp_graph *graph = self->graph;
    tp_tensor bytes = {.type = TP_U8, .layout = self->layout, .dims = {32, 288, 35, 35}};
    tp_value x = add_input(self, "x", bytes);
    tp_value scale = parameter(self, "scale", TP_F32, 1);
    tp_value zero = parameter(self, "zero_point", TP_U8, 1);
    tp_value bias = parameter(self, "bias", TP_F32, 288);
    tp_value real = tp_name(graph, tp_dequantize(graph, x, scale, zero), "real");
    tp_value mean = pool(self, "mean", real, average(3, 1, 1));
    tp_value active = relu(self, "active", binary(self, "biased", mean, TP_ADD, bias));
    add_output(self, tp_name(graph, tp_quantize(graph, active, scale, zero, TP_U8), "y"));
}

static void blocked_to_plain(model *self) {
    tp_tensor blocked = {.layout = TP_BLOCKED16, .dims = {1, 64, 112, 112}};
    add_output(self, pool(self, "y", add_input(self, "x", blocked), maximum(3, 2, 1)));
}

static void arithmetic(model *self) {
    tp_value x = images(self, "x", 1, 1, 256, 1024);
    tp_value y = images(self, "y", 1, 1, 256, 1024);
    tp_value value = x;
    for (int i = 0; i < 5; i++) {
        value = binary(self, "product", value, TP_MUL, y);
        value = binary(self, "sum", value, TP_ADD, x);
        value = binary(self, "difference", value, TP_SUB, y);
    }
    add_output(self, value);
}

static tp_value where(model *self, const char *name, tp_value condition, tp_value a, tp_value b) {
    return tp_name(self->graph, tp_select(self->graph, condition, a, b), name);
}

static tp_value local_maxima(model *self, tp_value src) {
    return binary(self, "is_max", src, TP_EQ, pool(self, "max", src, maximum(9, 1, 4)));
}

/* This is SuperPoint's simple NMS. Each round adds the maxima of the scores that are not near a
 * keypoint. */
static void keypoints(model *self) {
    tp_value scores = images(self, "scores", 1, 1, 768, 1024);
    tp_value zeros = linear(self, "zeros", 0, scores, 0);
    tp_value is_kept = local_maxima(self, scores);
    for (int i = 0; i < 2; i++) {
        tp_value dilated = pool(self, "dilated", is_kept, maximum(9, 1, 4));
        tp_value is_near = binary(self, "is_near", dilated, TP_GT, zeros);
        tp_value rest = where(self, "rest", is_near, zeros, scores);
        is_kept = where(self, "is_kept", is_near, is_kept, local_maxima(self, rest));
    }
    add_output(self, where(self, "keypoints", is_kept, scores, zeros));
}

/* This is clDice's soft skeleton. Each round adds what an opening removes, and goes on from the
 * erosion. */
static void skeleton(model *self) {
    const tp_pooling cube = {.kernel = {3, 3, 3}, .pad_begin = {1, 1, 1}, .pad_end = {1, 1, 1}};
    tp_tensor volumes = {.layout = self->layout, .dims = {2, 1, 64, 64, 64}};
    tp_value x = add_input(self, "x", volumes);
    tp_value sum = {0};
    for (int i = 0; i < 3; i++) {
        tp_value max = pool(self, "max", linear(self, "negated", -1, x, 0), cube);
        tp_value eroded = linear(self, "eroded", -1, max, 0);
        tp_value opened = pool(self, "opened", eroded, cube);
        tp_value delta = relu(self, "delta", binary(self, "removed", x, TP_SUB, opened));
        if (i > 0) {
            tp_value overlap = binary(self, "overlap", sum, TP_MUL, delta);
            delta = relu(self, "added", binary(self, "excess", delta, TP_SUB, overlap));
        }
        sum = i > 0 ? binary(self, "sum", sum, TP_ADD, delta) : delta;
        x = eroded;
    }
    add_output(self, sum);
}

#define GRAPH(function, summary)                                                                   \
    { #function, summary, function }

const named_graph named_graphs[NAMED_GRAPHS] = {
    GRAPH(stem, "32x64x112x112: scale, bias, relu, max k3 s2 p1"),
    GRAPH(stem_train, "stem, and its gradient with respect to the input"),
    GRAPH(sppf, "8x256x20x20: three chained max k5 s1 p2, concat"),
    GRAPH(spp, "1x512x19x19: max k5, k9 and k13 at stride 1, concat"),
    GRAPH(poolformer, "8x64x56x56: average k3 s1 p1, minus the input"),
    GRAPH(centernet, "4x80x128x128: x * (max k3 s1 p1 of x == x)"),
    GRAPH(cbam, "16x256x56x56: global average and global max"),
    GRAPH(psp, "1x2048x60x60: adaptive averages to 1, 2, 3 and 6"),
    GRAPH(pyramid, "7040x1x55x128: three chained averages k2 s2, all kept"),
    GRAPH(ssim, "two of 4x3x192x640: the SSIM map, from averages k3 s1"),
    GRAPH(int8_branch, "u8 32x288x35x35: average k3 s1 p1, bias and relu, in f32"),
    GRAPH(blocked_to_plain, "1x64x112x112 in blocked16: max k3 s2 p1, to a plain layout"),
    GRAPH(ssim_k7, "two of 1x3x1080x1920: the SSIM map, from averages k7 s1"),
    GRAPH(ssim_k11, "two of 1x3x1080x1920: the SSIM map, from averages k11 s1"),
    GRAPH(arithmetic, "two of 1x1x256x1024: a chain of 15 arithmetic ops"),
    GRAPH(keypoints, "1x1x768x1024: five chained max k9 s1 p4, compares, selects"),
    GRAPH(skeleton, "2x1x64x64x64: three rounds of min and max k3 s1 p1, relus"),
};
