#include "tests/reference/window.h"
#include "tests/support/draw.h"

/* These keep a case to about a millisecond of the reference's time. */
enum { MAX_ELEMENTS = 24000, MAX_TAPS = 1500000, PATIENCE = 50 };

static int64_t draw_channels(random_source *source) {
    if (random_percent(source, 6)) return random_int(source, 100, 600);
    if (random_percent(source, 45))
        return RANDOM_PICK(source, int64_t, 1, 2, 3, 4, 8, 16, 17, 32, 64);
    return random_int(source, 1, 70);
}

static void draw_extents(random_source *source, tp_tensor *shape) {
    int last = shape->rank - 1;
    bool square = random_percent(source, 25);
    shape->dims[0] = RANDOM_PICK(source, int64_t, 1, 1, 2, 3);
    shape->dims[1] = draw_channels(source);
    shape->dims[last] = random_int(source, 1, random_percent(source, 30) ? 16 : 70);
    if (random_percent(source, 10))
        shape->dims[last] = random_int(source, 100, random_percent(source, 50) ? 600 : 5000);
    for (int axis = 2; axis < last; axis++) {
        int64_t most = random_percent(source, 70) ? 10 : 40;
        shape->dims[axis] = square ? shape->dims[last] : random_int(source, 1, most);
    }
}

tp_tensor draw_shape(random_source *source) {
    tp_tensor shape = {.type = TP_F32, .rank = RANDOM_PICK(source, int, 3, 4, 4, 4, 5)};
    int64_t limit = random_percent(source, 3) ? 8 * MAX_ELEMENTS : MAX_ELEMENTS;
    do draw_extents(source, &shape);
    while (ref_count(&shape) > limit);
    if (random_percent(source, 1)) shape.dims[random_int(source, 0, 1)] = 0;
    return shape;
}

static void draw_general_axis(random_source *source, ref_axis *axis) {
    axis->kernel = random_int(source, 1, random_percent(source, 80) ? 5 : 12);
    axis->stride = random_int(source, 0, random_percent(source, 80) ? 3 : 9);
    axis->dilation = random_percent(source, 50) ? 0 : random_int(source, 1, 4);
    int64_t most = random_percent(source, 25) ? 2 * axis->kernel + 3 : axis->kernel - 1;
    axis->pad_begin = random_int(source, 0, most);
    axis->pad_end = random_int(source, random_percent(source, 25) ? -4 : 0, most);
}

static void draw_usual_pads(random_source *source, ref_axis *axis) {
    int64_t style = random_int(source, 0, 3);
    if (style == 0) return;
    axis->pad_begin = style == 1 ? random_int(source, 0, axis->kernel - 1) : (axis->kernel - 1) / 2;
    axis->pad_end = style == 1 ? random_int(source, 0, axis->kernel - 1) : axis->kernel / 2;
}

/* `shortfall` is how far a whole window may fall short of the axis. */
static ref_axis draw_axis(random_source *source, int64_t in, window_family family, int shortfall) {
    ref_axis axis = {.kernel = 1, .stride = 1};
    switch (family) {
    case WINDOWS_SMALL:
        axis.kernel = random_int(source, 2, 3);
        axis.stride = random_int(source, 1, 2);
        draw_usual_pads(source, &axis);
        break;
    case WINDOWS_DISJOINT:
        axis.kernel = axis.stride = random_int(source, 2, 5);
        if (random_percent(source, 25)) draw_usual_pads(source, &axis);
        break;
    case WINDOWS_SLIDING:
        axis.kernel = random_int(source, 4, random_percent(source, 50) ? 13 : 31);
        draw_usual_pads(source, &axis);
        break;
    case WINDOWS_WHOLE:
        axis.kernel = in - random_int(source, 0, in > shortfall ? shortfall : 0);
        axis.stride = RANDOM_PICK(source, int64_t, 1, 1, 2, axis.kernel);
        if (shortfall && random_percent(source, 20)) axis.pad_begin = axis.pad_end = 1;
        break;
    case WINDOWS_GENERAL:
    case WINDOWS_ANY: draw_general_axis(source, &axis);
    }
    return axis;
}

static tp_pooling draw_window(random_source *source, const tp_tensor *src, window_family family) {
    tp_pooling pooling = {.ceil_mode = random_percent(source, 25)};
    bool alike = family < WINDOWS_WHOLE && random_percent(source, 70);
    int shortfall = random_percent(source, 50) ? 0 : 2;
    ref_axis axis = {0};
    for (int i = 0; i < src->rank - 2; i++) {
        if (i == 0 || !alike) axis = draw_axis(source, src->dims[2 + i], family, shortfall);
        if (!alike && random_percent(source, 10)) axis = (ref_axis){.kernel = 1};
        pooling.kernel[i] = axis.kernel;
        pooling.stride[i] = axis.stride;
        pooling.dilation[i] = axis.dilation;
        pooling.pad_begin[i] = axis.pad_begin;
        pooling.pad_end[i] = axis.pad_end;
    }
    return pooling;
}

static bool is_affordable(const tp_tensor *src, const tp_pooling *pooling) {
    ref_geometry geometry;
    if (!ref_geometry_of(src, pooling, &geometry)) return false;
    int64_t results = ref_count(&geometry.result);
    int64_t taps = ref_window_taps(&geometry);
    if (taps > ref_plane_size(src)) taps = ref_plane_size(src);
    return results <= ref_count(src) + MAX_ELEMENTS && results * taps <= MAX_TAPS + ref_count(src);
}

tp_pool_kind draw_average(random_source *source) {
    return RANDOM_PICK(source, tp_pool_kind, TP_POOL_AVG_INCLUDE_PAD, TP_POOL_AVG_EXCLUDE_PAD);
}

void set_kind(random_source *source, tp_pooling *pooling, tp_pool_kind kind) {
    pooling->kind = kind;
    const bool is_extreme = kind == TP_POOL_MAX || kind == TP_POOL_MIN;
    pooling->nan = is_extreme && random_percent(source, 30) ? TP_NAN_IGNORE : TP_NAN_PROPAGATE;
    if (kind != TP_POOL_AVG_INCLUDE_PAD && kind != TP_POOL_AVG_EXCLUDE_PAD) pooling->divisor = 0;
}

tp_pooling draw_pooling(random_source *source, const tp_tensor *src, window_family family) {
    if (family == WINDOWS_ANY) family = (window_family)random_int(source, 0, WINDOWS_GENERAL);
    tp_pooling pooling = draw_window(source, src, family);
    for (int tries = 0; !is_affordable(src, &pooling); tries++)
        pooling = draw_window(source, src, tries < PATIENCE ? family : WINDOWS_GENERAL);
    set_kind(source, &pooling,
             RANDOM_PICK(source, tp_pool_kind, TP_POOL_MAX, TP_POOL_MAX, TP_POOL_AVG_INCLUDE_PAD,
                         TP_POOL_AVG_EXCLUDE_PAD));
    return pooling;
}

static tp_pooling with_rule(random_source *source, const tp_tensor *src, const tp_pooling *padded) {
    tp_pooling pooling = {.kind = padded->kind, .nan = padded->nan};
    pooling.window_rule =
        (tp_window_rule)random_int(source, TP_WINDOW_SAME_UPPER, TP_WINDOW_ADAPTIVE);
    for (int i = 0; i < src->rank - 2 && pooling.window_rule != TP_WINDOW_GLOBAL; i++) {
        if (pooling.window_rule == TP_WINDOW_ADAPTIVE) {
            int64_t most = random_percent(source, 60) ? 7 : src->dims[2 + i] * 3 / 2 + 1;
            pooling.output_size[i] = random_int(source, 1, most);
            continue;
        }
        pooling.kernel[i] = padded->kernel[i];
        pooling.stride[i] = padded->stride[i];
        pooling.dilation[i] = padded->dilation[i];
    }
    return pooling;
}

tp_pooling draw_any_rule(random_source *source, const tp_tensor *src) {
    tp_pooling padded = draw_pooling(source, src, WINDOWS_ANY);
    tp_pooling pooling = with_rule(source, src, &padded);
    if (random_percent(source, 15) || !is_affordable(src, &pooling)) pooling = padded;
    if (pooling.kind != TP_POOL_MAX && random_percent(source, 30))
        pooling.divisor = random_int(source, 1, 20);
    return pooling;
}

/* Small, or near a power of 2, and at most `most`. */
static int64_t draw_vast(random_source *source, int64_t most) {
    const int64_t near = (INT64_C(1) << random_int(source, 3, 62)) + random_int(source, -2, 2);
    const int64_t drawn = random_percent(source, 50) ? random_int(source, 1, 5) : near;
    return drawn < most ? drawn : most;
}

tp_pooling draw_vast_pooling(random_source *source, const tp_tensor *src, int64_t most_taps) {
    const int64_t half = INT64_MAX / 2 - 100;
    tp_pooling pooling = {0};
    for (int i = src->rank - 3; i >= 0; i--) {
        const int64_t in = src->dims[i + 2],
                      out = random_int(source, 1, i == src->rank - 3 ? 20 : 4);
        const int64_t kernel = pooling.kernel[i] = draw_vast(source, most_taps);
        const int64_t dilation = pooling.dilation[i] =
            random_percent(source, 50) ? 1 : draw_vast(source, half / kernel);
        const int64_t stride = pooling.stride[i] = draw_vast(source, half / out);
        most_taps /= kernel;
        /* This tap of some window falls on the data. */
        const int64_t tap = RANDOM_PICK(source, int64_t, 0, kernel / 2, kernel - 1);
        const int64_t before = tap * dilation + random_int(source, 0, out - 1) * stride -
                               random_int(source, 0, in - 1);
        pooling.pad_begin[i] = before > 0 ? before : 0;
        pooling.pad_end[i] =
            (out - 1) * stride + (kernel - 1) * dilation + 1 - in - pooling.pad_begin[i];
    }
    return pooling;
}
