#include "tools/cli/filter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/element.h"
#include "tools/cli/fail.h"
#include "tools/cli/npy.h"

enum { MAX_DRAWN_TAPS = 1 << 26 };

typedef enum { DISK, DIAMOND, CROSS, NO_SHAPE } footprint_shape;

static footprint_shape shape_named(const char *name) {
    if (strcmp(name, "disk") == 0 || strcmp(name, "ball") == 0) return DISK;
    if (strcmp(name, "diamond") == 0) return DIAMOND;
    return strcmp(name, "cross") == 0 ? CROSS : NO_SHAPE;
}

const char *filter_path(const options *flags) {
    if (flags->footprint)
        return shape_named(flags->footprint) == NO_SHAPE ? flags->footprint : NULL;
    return flags->weights && scan_reals(flags->weights, NULL, 0) < 0 ? flags->weights : NULL;
}

static bool is_weighted(const options *flags) { return flags->weights || flags->sigma.count; }

static void check_weighted_flags(const options *flags) {
    static const char *const others[] = {"kind",    "kernel",    "footprint", "nan",
                                         "divisor", "min-count", "p",         "output-size"};
    if (flags->weights && flags->sigma.count) fail_usage("give --weights or --sigma, not both");
    for (size_t i = 0; i < COUNT(others); i++) {
        if (is_given(flags, others[i]))
            fail_usage("--%s does not apply to --%s", others[i],
                       flags->weights ? "weights" : "sigma");
    }
}

void check_filter_flags(const options *flags) {
    const bool has_kernel =
        flags->window != TP_WINDOW_GLOBAL && flags->window != TP_WINDOW_ADAPTIVE;
    if (is_given(flags, "border-value") && flags->border != TP_BORDER_CONSTANT)
        fail_usage("--border-value needs --border constant");
    if (!has_kernel && (is_weighted(flags) || flags->footprint || flags->border))
        fail_usage("a global or adaptive --window takes no border, footprint or weights");
    if (is_weighted(flags)) {
        check_weighted_flags(flags);
    } else if (flags->footprint && flags->kind != TP_POOL_MAX && flags->kind != TP_POOL_MIN) {
        fail_usage("--footprint needs --kind max or min");
    } else if (flags->kind == TP_POOL_LP && flags->nan == TP_NAN_IGNORE) {
        fail_usage("--nan ignore does not apply to --kind lp");
    } else if ((flags->window == TP_WINDOW_ADAPTIVE) != (flags->output_size.count > 0)) {
        fail_usage("--window adaptive and --output-size go together");
    } else if (filter_path(flags)) {
        if (flags->kernel.count)
            fail_usage("--footprint %s is no shape's name, and a file gives its own --kernel",
                       flags->footprint);
    } else if (has_kernel && flags->kernel.count == 0) {
        fail_usage("--kernel is missing, as in --kernel 3x3");
    }
}

static int spatial_axes(const builder *b) { return b->work->input.rank - 2; }

static void check_count(const builder *b, const char *flag, int count) {
    const int spatial = spatial_axes(b);
    if (count <= 1 || count == spatial) return;
    fail("--%s has %d numbers, but the input has %d spatial %s%s", flag, count, spatial,
         spatial == 1 ? "axis" : "axes",
         b->flags->layout.axes ? "" : "; an array with no N needs a --layout such as hwc or dhw");
}

static void spread(const builder *b, const char *flag, const axis_list *given, int64_t *axes) {
    check_count(b, flag, given->count);
    for (int i = 0; i < spatial_axes(b); i++) axes[i] = given->values[given->count > 1 ? i : 0];
}

/* A border needs pads to fill, so by default it keeps the size, centred as in SciPy and OpenCV. */
static tp_pooling window_of(const builder *b) {
    const options *flags = b->flags;
    tp_pooling window = {.ceil_mode = flags->ceil_mode,
                         .type = (tp_type)flags->pool_type,
                         .window_rule = (tp_window_rule)flags->window,
                         .border = (tp_border)flags->border,
                         .border_value = flags->border_value};
    if (!is_given(flags, "window") && !flags->pad_begin.count && !flags->pad_end.count &&
        !flags->ceil_mode) {
        if (flags->sigma.count && !is_given(flags, "border")) window.border = TP_BORDER_SYMMETRIC;
        if (window.border) window.window_rule = TP_WINDOW_SAME_LOWER;
    }
    spread(b, "kernel", &flags->kernel, window.kernel);
    spread(b, "stride", &flags->stride, window.stride);
    spread(b, "dilation", &flags->dilation, window.dilation);
    spread(b, "pad or --pad-begin", &flags->pad_begin, window.pad_begin);
    spread(b, "pad-end", &flags->pad_end, window.pad_end);
    spread(b, "output-size", &flags->output_size, window.output_size);
    return window;
}

/* Each shape touches the middle of every side of its kernel. */
static bool covers(footprint_shape shape, const int64_t *kernel, int spatial, int64_t tap) {
    double distance = 0;
    for (int i = spatial - 1; i >= 0; tap /= kernel[i--]) {
        const int64_t radius = kernel[i] / 2, offset = llabs(tap % kernel[i] - radius);
        const double share = offset ? (double)offset / (double)radius : 0;
        distance += shape == DISK ? share * share : shape == DIAMOND ? share : offset != 0;
    }
    return distance <= 1 + 1e-12;
}

static uint8_t *draw_footprint(const builder *b, const int64_t *kernel) {
    const char *name = b->flags->footprint;
    int64_t taps = 1;
    for (int i = 0; i < spatial_axes(b); i++) {
        if (kernel[i] % 2 == 0) fail_usage("--footprint %s needs a --kernel of odd sizes", name);
        if (kernel[i] > MAX_DRAWN_TAPS / taps) fail_usage("--kernel is too large for a footprint");
        taps *= kernel[i];
    }
    uint8_t *mask = allocate((size_t)taps);
    const footprint_shape shape = shape_named(name);
    for (int64_t tap = 0; tap < taps; tap++)
        mask[tap] = covers(shape, kernel, spatial_axes(b), tap);
    return mask;
}

/* Reads an array with an axis for each spatial one, after `max_others` axes at most. */
static array read_taps(const builder *b, const char *path, int max_others) {
    array taps = read_npy(path);
    const int spatial = spatial_axes(b);
    if (taps.rank < spatial || taps.rank > spatial + max_others || array_elements(&taps) == 0) {
        fail("%s has shape %s, but the input needs taps along %d %s", path,
             format_shape(&taps).text, spatial, spatial == 1 ? "axis" : "axes");
    }
    put_in_c_order(&taps);
    return taps;
}

static uint8_t *read_footprint(const builder *b, int64_t *kernel) {
    const array taps = read_taps(b, b->flags->footprint, 0);
    const size_t count = array_elements(&taps);
    memcpy(kernel, taps.shape, (size_t)taps.rank * sizeof *kernel);
    uint8_t *mask = allocate(count);
    for (size_t tap = 0; tap < count; tap++) mask[tap] = !is_zero(taps.type, taps.data, tap);
    release_data(taps.data, count * element_bytes(taps.type), taps.is_mapped);
    return mask;
}

static tp_value add_pool(const builder *b, tp_value src) {
    const options *flags = b->flags;
    tp_pooling pooling = window_of(b);
    pooling.kind = (tp_pool_kind)flags->kind;
    pooling.nan = (tp_nan_rule)flags->nan;
    pooling.divisor = flags->divisor;
    pooling.min_count = flags->min_count;
    pooling.p = flags->p;
    uint8_t *mask = !flags->footprint    ? NULL
                    : filter_path(flags) ? read_footprint(b, pooling.kernel)
                                         : draw_footprint(b, pooling.kernel);
    pooling.footprint = mask;
    const tp_value pooled = tp_pool(b->graph, src, &pooling);
    free(mask);
    return pooled;
}

/* Weights, and what lies between two passes, are f32 unless that would lose some of the data. */
static tp_type working_type(const builder *b) {
    const tp_type type = b->work->input.type;
    return (type != TP_F32 && element_bytes(type) >= 4) || b->flags->pool_type == TP_F64 ? TP_F64
                                                                                         : TP_F32;
}

static tp_value add_weights(const builder *b, const array *contents, const tp_tensor *tensor) {
    const tp_value weights = bind_value(b, tp_input(b->graph, tensor), contents);
    return tp_convert(b->graph, weights, working_type(b), TP_OVERFLOW_SPECIAL);
}

static tp_value add_weights_from_file(const builder *b, tp_value src) {
    const array taps = read_taps(b, b->flags->weights, 1);
    tp_tensor tensor = {taps.type, .rank = b->work->input.rank, .dims = {1, 1}};
    memcpy(tensor.dims + tensor.rank - taps.rank, taps.shape,
           (size_t)taps.rank * sizeof *taps.shape);
    const tp_pooling window = window_of(b);
    return tp_correlate(b->graph, src, add_weights(b, &taps, &tensor), &window);
}

/* As in SciPy, a Gaussian ends at 4 sigma. */
static array gaussian(double sigma) {
    if (sigma > MAX_DRAWN_TAPS / 16.0) fail_usage("--sigma %g is too large", sigma);
    const int64_t radius = (int64_t)(4 * sigma + 0.5), count = 2 * radius + 1;
    double *weights = allocate((size_t)count * sizeof *weights), sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const double distance = i == radius ? 0 : (double)(i - radius) / sigma;
        sum += weights[i] = exp(-0.5 * distance * distance);
    }
    for (int64_t i = 0; i < count; i++) weights[i] /= sum;
    return (array){TP_F64, 1, {count}, .data = weights};
}

static array weights_along(const builder *b, int axis) {
    const options *flags = b->flags;
    if (flags->sigma.count) return gaussian(flags->sigma.values[flags->sigma.count > 1 ? axis : 0]);
    const int count = scan_reals(flags->weights, NULL, 0);
    double *weights = allocate((size_t)count * sizeof *weights);
    (void)scan_reals(flags->weights, weights, count);
    for (int i = 0; working_type(b) == TP_F32 && i < count; i++) {
        if (!fits_f32(weights[i]))
            fail("--weights has the number %g, which must fit f32", weights[i]);
    }
    return (array){TP_F64, 1, {count}, .data = weights};
}

/* One pass for each axis, of which only the last rounds to the result's type. */
static tp_value add_separable_weights(const builder *b, tp_value value) {
    check_count(b, "sigma", b->flags->sigma.count);
    const tp_pooling all = window_of(b);
    const tp_type result = all.type ? all.type : b->work->input.type;
    for (int i = 0; i < spatial_axes(b); i++) {
        const array taps = weights_along(b, i);
        tp_tensor tensor = {taps.type, .rank = b->work->input.rank};
        for (int axis = 0; axis < tensor.rank; axis++)
            tensor.dims[axis] = axis == 2 + i ? taps.shape[0] : 1;
        tp_pooling window = all;
        for (int other = 0; other < spatial_axes(b); other++) {
            if (other != i)
                window.stride[other] = window.pad_begin[other] = window.pad_end[other] = 0;
        }
        window.type = i + 1 == spatial_axes(b) ? result : working_type(b);
        value = tp_correlate(b->graph, value, add_weights(b, &taps, &tensor), &window);
    }
    return value;
}

tp_value add_filter(const builder *b, tp_value src) {
    if (!is_weighted(b->flags)) return add_pool(b, src);
    return filter_path(b->flags) ? add_weights_from_file(b, src) : add_separable_weights(b, src);
}
