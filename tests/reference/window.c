#include "tests/reference/window.h"

typedef __int128 wide;

static wide floor_div(wide a, wide b) { return a / b - (a % b < 0); }
static wide ceil_div(wide a, wide b) { return -floor_div(-a, b); }
static wide span_of(const ref_axis *axis) { return (wide)(axis->kernel - 1) * axis->dilation + 1; }

static int64_t first_tap(const ref_axis *axis, int64_t o) {
    return axis->adaptive ? o * axis->in / axis->out : o * axis->stride - axis->pad_begin;
}

static int64_t tap_count(const ref_axis *axis, int64_t o) {
    if (!axis->adaptive) return axis->kernel;
    return (int64_t)ceil_div((wide)(o + 1) * axis->in, axis->out) - first_tap(axis, o);
}

static bool place_padded(ref_axis *axis, bool ceil_mode) {
    wide padded = (wide)axis->in + axis->pad_begin + axis->pad_end;
    if (axis->pad_begin < 0 || padded > INT64_MAX) return false;
    wide room = padded - span_of(axis);
    wide out = (ceil_mode ? ceil_div(room, axis->stride) : floor_div(room, axis->stride)) + 1;
    if (ceil_mode && (out - 1) * axis->stride >= (wide)axis->in + axis->pad_begin) out--;
    axis->out = (int64_t)out;
    return out >= 1;
}

static bool place_same(ref_axis *axis, bool odd_cell_last) {
    axis->out = (int64_t)ceil_div(axis->in, axis->stride);
    int64_t total = (int64_t)((axis->out - 1) * axis->stride + span_of(axis) - axis->in);
    if (total < 0) total = 0;
    axis->pad_begin = odd_cell_last ? total / 2 : total - total / 2;
    axis->pad_end = total - axis->pad_begin;
    return true;
}

static bool place_adaptive(ref_axis *axis, int64_t out) {
    axis->adaptive = true;
    axis->out = out;
    for (int64_t o = 0; o < out; o++)
        if (tap_count(axis, o) > axis->kernel) axis->kernel = tap_count(axis, o);
    return out >= 1;
}

static bool place_axis(ref_axis *axis, int64_t in, const tp_pooling *pooling, int i) {
    *axis = (ref_axis){.in = in,
                       .kernel = pooling->kernel[i],
                       .stride = pooling->stride[i] ? pooling->stride[i] : 1,
                       .dilation = pooling->dilation[i] ? pooling->dilation[i] : 1,
                       .pad_begin = pooling->pad_begin[i],
                       .pad_end = pooling->pad_end[i]};
    if (pooling->window_rule == TP_WINDOW_GLOBAL) return place_adaptive(axis, 1);
    if (pooling->window_rule == TP_WINDOW_ADAPTIVE)
        return place_adaptive(axis, pooling->output_size[i]);
    if (axis->kernel < 1 || span_of(axis) > INT64_MAX) return false;
    if (pooling->window_rule == TP_WINDOW_PADDED) return place_padded(axis, pooling->ceil_mode);
    return place_same(axis, pooling->window_rule == TP_WINDOW_SAME_UPPER);
}

bool ref_geometry_of(const tp_tensor *src, const tp_pooling *pooling, ref_geometry *geometry) {
    geometry->result = (tp_tensor){.rank = src->rank, .dims = {src->dims[0], src->dims[1]}};
    for (int i = 0; i < TP_MAX_SPATIAL; i++)
        geometry->axes[i] = (ref_axis){.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
    for (int i = 0; i < src->rank - 2; i++) {
        ref_axis *axis = &geometry->axes[TP_MAX_RANK - src->rank + i];
        if (!place_axis(axis, src->dims[2 + i], pooling, i)) return false;
        geometry->result.dims[2 + i] = axis->out;
    }
    return true;
}

int64_t ref_window_taps(const ref_geometry *geometry) {
    return geometry->axes[0].kernel * geometry->axes[1].kernel * geometry->axes[2].kernel;
}

/* A run of consecutive taps along one axis. */
typedef struct {
    int64_t origin; /* the coordinate of tap 0 */
    int64_t begin;  /* the real taps */
    int64_t end;
    int64_t declared; /* the count of taps in the input or its declared pads */
} axis_taps;

/* By bisection, since a window may have 2^48 taps. */
static int64_t taps_below(const ref_axis *axis, int64_t o, wide limit) {
    int64_t low = 0, high = tap_count(axis, o);
    while (low < high) {
        const int64_t k = low + (high - low) / 2;
        if (first_tap(axis, o) + (wide)k * axis->dilation < limit) {
            low = k + 1;
        } else {
            high = k;
        }
    }
    return low;
}

static axis_taps taps_along(const ref_axis *axis, int64_t o) {
    return (axis_taps){
        first_tap(axis, o), taps_below(axis, o, 0), taps_below(axis, o, axis->in),
        taps_below(axis, o, (wide)axis->in + (axis->pad_end > 0 ? axis->pad_end : 0))};
}

static ref_tap tap_at(const ref_geometry *geometry, const axis_taps *along, const int64_t *k) {
    ref_tap tap = {0};
    for (int i = 0; i < TP_MAX_SPATIAL; i++) {
        const ref_axis *axis = &geometry->axes[i];
        tap.place = tap.place * axis->in + along[i].origin + k[i] * axis->dilation;
        tap.number = tap.number * axis->kernel + k[i];
    }
    return tap;
}

ref_window ref_window_at(const ref_geometry *geometry, const tp_pooling *pooling, int64_t place) {
    axis_taps along[TP_MAX_SPATIAL];
    int64_t real = 1;
    int64_t declared = 1;
    for (int i = TP_MAX_SPATIAL - 1; i >= 0; i--) {
        along[i] = taps_along(&geometry->axes[i], place % geometry->axes[i].out);
        place /= geometry->axes[i].out;
        real *= along[i].end - along[i].begin;
        declared *= along[i].declared;
    }
    ref_window window = {.taps = ref_allocate(real, sizeof(ref_tap)),
                         .declared = declared,
                         .divisor = pooling->kind == TP_POOL_SUM ? 1 : pooling->divisor};
    if (!window.divisor)
        window.divisor = pooling->kind == TP_POOL_AVG_INCLUDE_PAD ? declared : real;
    for (int64_t d = along[0].begin; d < along[0].end; d++)
        for (int64_t h = along[1].begin; h < along[1].end; h++)
            for (int64_t w = along[2].begin; w < along[2].end; w++)
                window.taps[window.count++] = tap_at(geometry, along, (int64_t[]){d, h, w});
    return window;
}

tp_type ref_index_type(const ref_geometry *geometry, tp_index_format format) {
    if (format != TP_INDEX_WINDOW) return TP_S64;
    return ref_window_taps(geometry) <= 255 ? TP_U8 : TP_S32;
}

int64_t ref_flat_index(const tp_tensor *src, tp_index_format format, int64_t plane, int64_t place) {
    if (format == TP_INDEX_PLANE) return place;
    if (format == TP_INDEX_TENSOR) return plane * ref_plane_size(src) + place;
    int64_t index = plane;
    for (int axis = src->rank - 1; axis >= 2; axis--) {
        index = index * src->dims[axis] + place % src->dims[axis];
        place /= src->dims[axis];
    }
    return index;
}

int64_t ref_flat_place(const tp_tensor *src, tp_index_format format, int64_t plane, int64_t index) {
    int64_t size = ref_plane_size(src);
    if (index < 0 || index / size != (format == TP_INDEX_PLANE ? 0 : plane)) return -1;
    if (format != TP_INDEX_TENSOR_REVERSED) return index % size;
    int64_t place = 0;
    for (int axis = 2; axis < src->rank; axis++) {
        place = place * src->dims[axis] + index % src->dims[axis];
        index /= src->dims[axis];
    }
    return place;
}
