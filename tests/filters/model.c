#include "tests/filters/model.h"

enum { CONSTANT = -1, NOTHING = -2 };

/* Bounces a place between the ends of its axis until it is inside. */
static int64_t source_place(tp_border border, int64_t place, int64_t dim) {
    while (place < 0 || place >= dim) {
        const bool is_before = place < 0;
        switch (border) {
        case TP_BORDER_NONE: return NOTHING;
        case TP_BORDER_CONSTANT: return CONSTANT;
        case TP_BORDER_EDGE: return is_before ? 0 : dim - 1;
        case TP_BORDER_REFLECT:
            place = dim == 1 ? 0 : is_before ? -place : 2 * dim - 2 - place;
            break;
        case TP_BORDER_SYMMETRIC: place = is_before ? -1 - place : 2 * dim - 1 - place; break;
        case TP_BORDER_WRAP: place += is_before ? dim : -dim; break;
        }
    }
    return place;
}

static tp_tensor result_shape(const filter *f, tp_tensor shape) {
    const tp_pooling *w = &f->window;
    for (int i = 0; i < shape.rank - 2; i++) {
        const int64_t span = (w->kernel[i] - 1) * w->dilation[i] + 1;
        int64_t *dim = &shape.dims[2 + i];
        *dim = (*dim + w->pad_begin[i] + w->pad_end[i] - span) / w->stride[i] + 1;
    }
    return shape;
}

static int64_t tap_count(const filter *f, int rank) {
    int64_t count = 1;
    for (int i = 0; i < rank - 2; i++) count *= f->window.kernel[i];
    return count;
}

/* Gives the source's element for one tap of one result, or why there is none. */
static int64_t element_of(const filter *f, const tp_tensor *source, const tp_tensor *result,
                          int64_t index, int64_t tap) {
    const tp_pooling *w = &f->window;
    int64_t element = 0, pitch = 1, outside = 0;
    if (w->footprint && !w->footprint[tap]) return NOTHING;
    for (int i = source->rank - 3; i >= 0; i--) {
        const int64_t padded =
            index % result->dims[2 + i] * w->stride[i] + tap % w->kernel[i] * w->dilation[i];
        const int64_t place =
            source_place(f->borders[i], padded - w->pad_begin[i], source->dims[2 + i]);
        if (place < 0) outside = place;
        element += place * pitch, pitch *= source->dims[2 + i];
        index /= result->dims[2 + i], tap /= w->kernel[i];
    }
    return outside ? outside : index * pitch + element;
}

static double weight_of(const filter *f, const tp_tensor *result, int64_t index, int64_t tap) {
    if (f->kind != FILTER_CORRELATE) return 1;
    const int64_t channel = index / ref_plane_size(result) % f->weights.shape.dims[1];
    return f->weights.at[channel * ref_plane_size(&f->weights.shape) + tap].low;
}

static bool is_extreme(const filter *f) {
    return f->kind == FILTER_POOL && f->window.kind != TP_POOL_SUM;
}

/* Gives one result, and for a max or a min the element that wins. */
static double reduce(const filter *f, const ref_array *source, const tp_tensor *result,
                     int64_t index, int64_t *winner) {
    const tp_type type = source->shape.type;
    const double constant = ref_round(f->window.border_value, type, TP_OVERFLOW_SPECIAL);
    const double sign = f->window.kind == TP_POOL_MIN ? -1 : 1;
    double total = 0;
    *winner = NOTHING;
    for (int64_t tap = 0, taps = tap_count(f, result->rank); tap < taps; tap++) {
        const int64_t element = element_of(f, &source->shape, result, index, tap);
        if (element == NOTHING) continue;
        const double x = element == CONSTANT ? constant : source->at[element].low;
        if (!is_extreme(f)) {
            total += x * weight_of(f, result, index, tap);
        } else if (*winner == NOTHING || sign * x > sign * total || isnan(x)) {
            total = x, *winner = element;
        }
    }
    if (!is_extreme(f) || *winner != NOTHING) return total;
    if (type == TP_BOOL) return sign < 0;
    if (ref_has_infinity(type) || ref_is_long(type)) return -sign * INFINITY;
    return sign > 0 ? ref_lowest(type) : ref_highest(type);
}

ref_array model_forward(const filter *f, const ref_array *source) {
    const tp_tensor shape = result_shape(f, source->shape);
    ref_array result = ref_array_create(&shape, f->window.type, source->shape.type);
    for (int64_t index = 0, winner; index < ref_count(&shape); index++) {
        const double exact = reduce(f, source, &shape, index, &winner);
        result.at[index] = ref_either_zero(
            ref_round_range(ref_exactly(exact), result.shape.type, TP_OVERFLOW_SPECIAL));
    }
    return result;
}

ref_array model_backward(const filter *f, const ref_array *source, const ref_array *gradient) {
    const tp_tensor *shape = &gradient->shape;
    ref_array sums = ref_array_create(&source->shape, shape->type, TP_F32);
    for (int64_t index = 0, element; index < ref_count(shape); index++) {
        for (int64_t tap = 0; tap < (is_extreme(f) ? 1 : tap_count(f, shape->rank)); tap++) {
            element = element_of(f, &source->shape, shape, index, tap);
            if (is_extreme(f)) (void)reduce(f, source, shape, index, &element);
            if (element >= 0)
                sums.at[element].low += gradient->at[index].low * weight_of(f, shape, index, tap);
        }
    }
    for (int64_t i = 0; i < ref_count(&sums.shape); i++)
        sums.at[i] = ref_either_zero(ref_exactly(sums.at[i].low));
    return sums;
}
