#include "tests/support/draw_pipeline.h"

#include <float.h>

#include "tests/reference/window.h"
#include "tests/support/draw.h"
#include "tests/support/enums.h"
#include "tests/support/reversal.h"

/* These keep a case to a few milliseconds of the reference's time. */
enum { MAX_ELEMENTS = 16000, MAX_TAPS = 600000 };

static void draw_extents(random_source *source, tp_tensor *shape) {
    const int last = shape->rank - 1;
    shape->dims[0] = RANDOM_PICK(source, int64_t, 1, 1, 1, 2, 3);
    shape->dims[1] = random_percent(source, 50)
                         ? RANDOM_PICK(source, int64_t, 1, 1, 2, 3, 4, 8, 16, 24, 32)
                         : random_int(source, 1, random_percent(source, 70) ? 40 : 300);
    for (int axis = 2; axis < last; axis++)
        shape->dims[axis] = random_int(source, 1, random_percent(source, 60) ? 12 : 60);
    shape->dims[last] = random_int(source, 1, RANDOM_PICK(source, int64_t, 8, 40, 100, 600, 4000));
}

/* A few rows, each too long for the rings, so that they are cut into strips. */
static tp_tensor draw_long_rows(random_source *source, tp_type type) {
    const int64_t channels = RANDOM_PICK(source, int64_t, 1, 1, 1, 2, 3, 8, 13, 16, 32);
    const int64_t width = random_int(source, 2000, 4500) / channels;
    return (tp_tensor){type, .rank = 4, .dims = {1, channels, random_int(source, 3, 7), width}};
}

/* Shrinks any axis until it fits, so that long rows and many channels are not drawn away. */
static tp_tensor draw_rows(random_source *source, tp_type type) {
    if (random_percent(source, 20)) return draw_long_rows(source, type);
    tp_tensor shape = {.type = type, .rank = RANDOM_PICK(source, int, 3, 4, 4, 4, 5)};
    draw_extents(source, &shape);
    while (ref_count(&shape) > MAX_ELEMENTS) {
        int64_t *dim = &shape.dims[random_int(source, 0, shape.rank - 1)];
        *dim -= *dim / 2;
    }
    return shape;
}

static void draw_axis(random_source *source, bool keeps_dims, tp_pooling *pooling, int i) {
    const int64_t kernel = pooling->kernel[i] =
        random_int(source, 1, RANDOM_PICK(source, int64_t, 3, 3, 3, 5, 12, 45, 45, 130));
    pooling->dilation[i] = random_percent(source, 80) ? 1 : random_int(source, 2, 4);
    const int64_t reach = (kernel - 1) * pooling->dilation[i];
    pooling->stride[i] = keeps_dims ? 1 : RANDOM_PICK(source, int64_t, 1, 1, 1, 2, 2, 2, 3, 4, 8);
    pooling->pad_begin[i] = random_percent(source, 50) ? reach / 2 : random_int(source, 0, reach);
    pooling->pad_end[i] =
        keeps_dims ? reach - pooling->pad_begin[i] : random_int(source, -2, reach);
    if (!keeps_dims && random_percent(source, 25)) pooling->pad_begin[i] = pooling->pad_end[i] = 0;
}

static bool is_affordable(const tp_tensor *src, const tp_pooling *pooling) {
    ref_geometry geometry;
    if (!ref_geometry_of(src, pooling, &geometry)) return false;
    int64_t taps = ref_count(&geometry.result);
    for (const ref_axis *axis = geometry.axes; axis != geometry.axes + TP_MAX_SPATIAL; axis++)
        taps *= axis->kernel < axis->in ? axis->kernel : axis->in;
    return ref_count(&geometry.result) <= ref_count(src) + MAX_ELEMENTS && taps <= MAX_TAPS;
}

static tp_pooling draw_window(random_source *source, const tp_tensor *src, bool keeps_dims,
                              tp_pool_kind kind) {
    tp_pooling pooling = {.ceil_mode = random_percent(source, 25)};
    do {
        for (int i = 0; i < src->rank - 2; i++) draw_axis(source, keeps_dims, &pooling, i);
    } while (!is_affordable(src, &pooling));
    set_kind(source, &pooling, kind);
    if (kind != TP_POOL_MAX && random_percent(source, 15))
        pooling.divisor = random_int(source, 1, 50);
    if (kind != TP_POOL_MAX && random_percent(source, 5)) pooling.nan = TP_NAN_IGNORE;
    return pooling;
}

static int add_average(scenario *s, int src) {
    const tp_tensor shape = shape_of(s, src);
    const bool keeps_dims = random_percent(&s->random, 50);
    return add_pool(s, src, draw_window(&s->random, &shape, keeps_dims, draw_average(&s->random)));
}

static int add_window(scenario *s, int src, bool keeps_dims) {
    random_source *source = &s->random;
    const tp_tensor shape = shape_of(s, src);
    const tp_pool_kind kind = random_percent(source, 50) ? TP_POOL_MAX : draw_average(source);
    tp_pooling pooling = draw_window(source, &shape, keeps_dims, kind);
    if (random_percent(source, 10)) pooling.type = draw_type(source);
    return add_pool(s, src, pooling);
}

static bool same_dims(tp_tensor a, tp_tensor b) {
    bool same = true;
    for (int axis = 0; axis < a.rank; axis++) same &= a.dims[axis] == b.dims[axis];
    return same;
}

/* Another value with the same dims, or else the value itself. */
static int draw_peer(scenario *s, int value) {
    for (int tries = 0; tries < 8; tries++) {
        const int other = (int)random_int(&s->random, 0, s->count - 1);
        const tp_tensor shape = shape_of(s, other);
        if (other != value && shape.type != TP_S64 && same_dims(shape, shape_of(s, value)))
            return other;
    }
    return value;
}

static int add_pair(scenario *s, int a, int b) {
    const tp_binary_op op = (tp_binary_op)random_int(
        &s->random, TP_ADD, random_percent(&s->random, 80) ? TP_MIN : TP_GE);
    const int pair = add_binary(s, a, b, op);
    if (!tpi_binary_info_of(op)->is_comparison || random_percent(&s->random, 50)) return pair;
    return add_node(s, (ref_node){.op = REF_SELECT, .operands = {pair, a, b}});
}

static int add_chained_pool(scenario *s, int value) {
    return add_window(s, value, random_percent(&s->random, 55));
}

static int add_map(scenario *s, int value) { return add_drawn_post_op(s, value); }

static int add_meeting(scenario *s, int value) { return add_pair(s, value, draw_peer(s, value)); }

/* One window over two values, as in SSIM. */
static int add_moments(scenario *s, int value) {
    const int product = add_binary(s, value, draw_peer(s, value), TP_MUL);
    const int first = add_chained_pool(s, value);
    return add_pair(s, first, add_pool(s, product, s->nodes[first].pooling));
}

/* Two windows over one value, as in SPP. */
static int add_siblings(scenario *s, int value) {
    const int first = add_window(s, value, true), second = add_window(s, value, true);
    return add_pair(s, first, second);
}

static int add_retyped(scenario *s, int value) {
    const tp_type type = random_percent(&s->random, 40) ? TP_F32 : draw_type(&s->random);
    return add_convert(s, value, type, (tp_overflow)random_int(&s->random, 0, 1));
}

static int add_joined(scenario *s, int value) {
    const tp_tensor shape = shape_of(s, value);
    const int other = draw_peer(s, value);
    if (shape_of(s, other).type != shape.type || ref_count(&shape) > MAX_ELEMENTS) return value;
    const int axis =
        random_percent(&s->random, 60) ? 1 : (int)random_int(&s->random, 0, shape.rank - 1);
    return add_concat(s, value, other, REF_NONE, axis);
}

/* Adds nodes after `value`, mostly in a chain, and then the outputs. */
static void grow(scenario *s, int value, int64_t steps) {
    static int (*const growths[])(scenario *, int) = {
        add_chained_pool, add_chained_pool, add_chained_pool, add_chained_pool, add_map,
        add_map,          add_map,          add_meeting,      add_meeting,      add_moments,
        add_siblings,     add_retyped,      add_joined};
    int ends[MAX_NODES], end_count = 0;
    for (; steps > 0 && s->count + end_count < MAX_NODES - 10; steps--) {
        if (random_percent(&s->random, 20)) {
            ends[end_count++] = value;
            if (random_percent(&s->random, 50)) value = draw_peer(s, value);
        }
        value = growths[random_bits(&s->random) % COUNT_OF(growths)](s, value);
    }
    add_output(s, value);
    while (end_count > 0) add_output(s, ends[--end_count]);
    s->views = random_percent(&s->random, 25);
}

void add_sliding_graph(scenario *s) {
    const tp_type type = random_percent(&s->random, 55) ? TP_F32 : draw_type(&s->random);
    int value = add_any_input(s, draw_rows(&s->random, type));
    if (random_percent(&s->random, 40)) value = add_map(s, value);
    value = add_chained_pool(s, value);
    grow(s, value, random_int(&s->random, 0, 7));
}

/* One element, or one for each channel. */
static tp_tensor draw_parameter(random_source *source, tp_tensor shape, tp_type type) {
    shape = with_type(per_channel(shape), type);
    if (random_percent(source, 50)) shape.dims[1] = 1;
    return shape;
}

static int add_scale(scenario *s, tp_tensor shape) {
    random_source *source = &s->random;
    const int unusual_percent = RANDOM_PICK(source, int, 0, 0, 15, 100);
    double scales[7];
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        scales[i] = random_percent(source, unusual_percent)
                        ? RANDOM_PICK(source, double, FLT_MAX, -FLT_MAX / 100, FLT_MAX / 300, 1e35,
                                      1e33, INFINITY, -INFINITY, NAN, 0x1p-149, -1e-41, FLT_MIN, 0)
                        : random_real(source, -0.5, 2);
    }
    return add_literal(s, draw_parameter(source, shape, TP_F32), scales, COUNT_OF(scales));
}

static int add_zero_point(scenario *s, tp_tensor shape, tp_type type) {
    if (random_percent(&s->random, 25)) return REF_NONE;
    if (random_percent(&s->random, 10)) type = TP_S32;
    return add_any_input(s, draw_parameter(&s->random, shape, type));
}

static tp_type draw_byte(random_source *source) {
    return RANDOM_PICK(source, tp_type, TP_U8, TP_S8);
}

static int add_quantized_average(scenario *s, int bytes) {
    const tp_tensor shape = shape_of(s, bytes);
    const int scale = add_scale(s, shape), zero_point = add_zero_point(s, shape, shape.type);
    const int real =
        add_node(s, (ref_node){.op = REF_DEQUANTIZE, .operands = {bytes, scale, zero_point}});
    int value = add_average(s, real);
    if (random_percent(&s->random, 40)) value = add_map(s, value);
    if (random_percent(&s->random, 40)) add_output(s, value);
    if (random_percent(&s->random, 10)) add_output(s, real);
    const tp_type type = draw_byte(&s->random);
    const int new_scale = random_percent(&s->random, 50) ? scale : add_scale(s, shape);
    const int new_zero_point = add_zero_point(s, shape, type);
    return add_node(
        s, (ref_node){REF_QUANTIZE, {value, new_scale, new_zero_point}, .tensor.type = type});
}

void add_quantized_averages(scenario *s) {
    const tp_type type = draw_byte(&s->random);
    int value = add_quantized_average(s, add_any_input(s, draw_rows(&s->random, type)));
    if (random_percent(&s->random, 25)) value = add_quantized_average(s, value);
    if (random_percent(&s->random, 25)) value = add_chained_pool(s, value);
    add_output(s, value);
    s->views = random_percent(&s->random, 25);
}

/* One run of the elements is huge, so that some tiles overflow and others do not. */
void add_overflowing_sums(scenario *s) {
    random_source *source = &s->random;
    const tp_tensor shape =
        draw_rows(source, RANDOM_PICK(source, tp_type, TP_F32, TP_F32, TP_BF16));
    int value = add_input(s, shape, RANDOM_PICK(source, data_kind, DATA_RANDOM, DATA_TINY));
    const int64_t count = ref_count(&shape), first = random_int(source, 0, count / 2);
    const int64_t end = first + RANDOM_PICK(source, int64_t, 2, 40, count / 4, count);
    const double least = RANDOM_PICK(source, double, 1, 0.3, -1);
    random_source unscripted = {.state = source->state};
    for (int64_t i = first; i < end && i < count; i++) {
        const double x = ref_highest(shape.type) * random_real(&unscripted, least, 1);
        s->values[value].at[i] = ref_exactly(ref_round(x, shape.type, TP_OVERFLOW_SPECIAL));
    }
    if (random_percent(source, 40))
        value = add_eltwise(s, value, RANDOM_PICK(source, tp_eltwise_op, TP_RELU, TP_ABS), 0, 0);
    value = add_average(s, value);
    if (random_percent(source, 30)) value = add_average(s, value);
    /* A clip or a maximum hides an infinity, so no later look at the results would find it. */
    value = random_percent(source, 50) ? add_eltwise(s, value, TP_LINEAR, 0x1p-126F, 0)
                                       : add_eltwise(s, value, TP_CLIP, -3e38F, 3e38F);
    grow(s, value, random_int(source, 0, 2));
}

/* The reference knows indices only of exact values, so these maps round nothing. */
static int add_exact_map(scenario *s, int value) {
    return add_eltwise(s, value, RANDOM_PICK(&s->random, tp_eltwise_op, TP_RELU, TP_ABS), 0, 0);
}

void add_graph_with_indices(scenario *s) {
    random_source *source = &s->random;
    const tp_tensor shape =
        draw_rows(source, random_percent(source, 60) ? TP_F32 : draw_type(source));
    int value = add_any_input(s, shape);
    if (random_percent(source, 30)) value = add_exact_map(s, value);
    const tp_pooling pooling = draw_window(source, &shape, random_percent(source, 30), TP_POOL_MAX);
    const tp_index_format format = draw_format(s);
    const int pool = add_pool_with_indices(s, value, pooling, format);
    const bool has_backward = random_percent(source, 30);
    if (!has_backward || random_percent(source, 50)) add_output(s, pool + 1);
    if (has_backward) {
        const int grad = random_percent(source, 50)
                             ? add_any_input(s, with_type(shape_of(s, pool), TP_F32))
                             : add_convert(s, add_eltwise(s, pool, TP_CLIP, -9, 9), TP_F32, 0);
        add_output(s, add_backward(s, grad, pool + 1, format, with_type(shape, TP_F32), pooling));
    }
    if (random_percent(source, 85)) grow(s, pool, random_int(source, 0, 2));
}

/* Most kernels are short, since a maximum compares each tap. */
static reversal draw_backward(scenario *s, tp_tensor src) {
    random_source *source = &s->random;
    const tp_pool_kind kind = random_percent(source, 50) ? TP_POOL_MAX : draw_average(source);
    reversal r = {src, .format = kind == TP_POOL_MAX ? draw_format(s) : TP_INDEX_WINDOW};
    ref_geometry geometry;
    do {
        r.pooling = draw_window(source, &src, random_percent(source, 25), kind);
        r.pooling.nan = TP_NAN_PROPAGATE;
        (void)ref_geometry_of(&src, &r.pooling, &geometry);
    } while (kind == TP_POOL_MAX && ref_window_taps(&geometry) > 25 && random_percent(source, 80));
    r.result = with_type(geometry.result, src.type);
    return r;
}

static int add_reversal(scenario *s, const reversal *r, int grad) {
    const int indices = r->pooling.kind == TP_POOL_MAX
                            ? add_wild_indices(s, r, RANDOM_PICK(&s->random, int, 0, 0, 30))
                            : REF_NONE;
    return add_backward(s, grad, indices, r->format, r->src, r->pooling);
}

void add_backward_graph(scenario *s) {
    random_source *source = &s->random;
    const tp_type type =
        RANDOM_PICK(source, tp_type, TP_F32, TP_F32, TP_F32, TP_BF16, TP_F16, TP_F64, TP_S32);
    const reversal last = draw_backward(s, draw_rows(source, type));
    int value;
    if (random_percent(source, 25)) {
        const reversal first = draw_backward(s, last.result);
        value = add_reversal(s, &first, add_any_input(s, first.result));
    } else {
        value = add_any_input(s, last.result);
    }
    if (random_percent(source, 30)) value = add_exact_map(s, value);
    if (random_percent(source, 10)) add_output(s, value);
    value = add_reversal(s, &last, value);
    if (random_percent(source, 20)) {
        const reversal sibling = draw_backward(s, last.src);
        value = add_binary(s, value, add_reversal(s, &sibling, add_any_input(s, sibling.result)),
                           TP_ADD);
    }
    grow(s, value, random_int(source, 0, 2));
}

void add_pipeline_graph(scenario *s) {
    static void (*const adders[])(scenario *) = {add_sliding_graph,      add_sliding_graph,
                                                 add_quantized_averages, add_overflowing_sums,
                                                 add_graph_with_indices, add_backward_graph};
    adders[random_bits(&s->random) % COUNT_OF(adders)](s);
}

size_t draw_pipeline_tile_bytes(random_source *source) {
    return RANDOM_PICK(source, size_t, 0, 0, 0, 1 << 30, 1, 500, 1000, 2000, 8000, 20000, 50000,
                       90000);
}

void draw_pipeline_variant(scenario *s, tp_layout usual) {
    draw_layouts(s, usual);
    draw_options(s);
    s->options.no_fusion = false;
    s->options.no_jit = false;
    s->options.tile_bytes = draw_pipeline_tile_bytes(&s->random);
}
