#include <stdlib.h>

#include "tests/reference/ops.h"
#include "tests/reference/sum.h"
#include "tests/reference/window.h"

/* One element of a pool's result, on its way back to the source's plane. */
typedef struct {
    const tp_tensor *src;
    tp_index_format format;
    ref_window window;
    int64_t plane;
    ref_range value;
    ref_range index;
    ref_sum *sums;     /* of the plane */
    ref_range *stored; /* all that an unpool has stored */
} scatter;

/* The place that the index names, or -1. */
static int64_t target_of(const scatter *s) {
    int64_t index = (int64_t)fmin(s->index.low, 0x1p62);
    if (s->format != TP_INDEX_WINDOW) return ref_flat_place(s->src, s->format, s->plane, index);
    for (int64_t t = 0; t < s->window.count; t++)
        if (s->window.taps[t].number == index) return s->window.taps[t].place;
    return -1;
}

static bool window_holds(const ref_window *window, int64_t place) {
    for (int64_t t = 0; t < window->count; t++)
        if (window->taps[t].place == place) return true;
    return false;
}

static void add_at_index(const scatter *s) {
    int64_t place = target_of(s);
    if (place < 0) return;
    bool optional = !window_holds(&s->window, place);
    ref_sum_add(&s->sums[place], optional ? ref_hull(s->value, ref_exactly(0)) : s->value);
}

static void store_at_index(const scatter *s) {
    int64_t place = target_of(s);
    if (place >= 0) s->stored[s->plane * ref_plane_size(s->src) + place] = s->value;
}

static void add_shares(const scatter *s) {
    double divisor = (double)s->window.divisor;
    ref_range share = ref_span(s->value.low / divisor, s->value.high / divisor);
    if (s->src->type == TP_S32) share = ref_span(trunc(share.low), trunc(share.high));
    for (int64_t t = 0; t < s->window.count; t++)
        ref_sum_add(&s->sums[s->window.taps[t].place], share);
}

static void forget_plane(const scatter *s) {
    for (int64_t place = 0; place < ref_plane_size(s->src); place++)
        ref_sum_add(&s->sums[place], ref_anything());
}

/* With no `pooling`, every window is empty. */
static ref_sum *scatter_all(scatter s, const ref_array *values, const ref_array *indices,
                            const tp_pooling *pooling, void (*send)(const scatter *)) {
    ref_geometry geometry;
    if (pooling && !ref_geometry_of(s.src, pooling, &geometry)) abort();
    ref_sum *sums = ref_allocate(ref_count(s.src), sizeof *sums);
    int64_t size = ref_plane_size(&values->shape);
    for (int64_t place = 0; place < size; place++) {
        s.window = pooling ? ref_window_at(&geometry, pooling, place) : (ref_window){0};
        for (s.plane = 0; s.plane < ref_planes(s.src); s.plane++) {
            s.sums = sums + s.plane * ref_plane_size(s.src);
            s.value = values->at[s.plane * size + place];
            if (indices) s.index = indices->at[s.plane * size + place];
            (ref_is_exact(s.index) ? send : forget_plane)(&s);
        }
        free(s.window.taps);
    }
    return sums;
}

static ref_range total_of(ref_sum sum, tp_type grad, tp_type result) {
    if (result == TP_S32) return ref_between(sum.low, sum.high);
    if (ref_precision(grad, result) == TP_F64) return ref_sum_divided_f64(sum, 1, sum.terms);
    return sum.magnitude >= FLT_MAX ? ref_anything() : ref_sum_divided(sum, 1, sum.terms, false);
}

ref_array ref_pool_backward(const ref_array *grad, const ref_array *indices, tp_index_format format,
                            const tp_tensor *src, const tp_pooling *pooling) {
    ref_array result = ref_array_create(src, src->type, grad->shape.type);
    scatter s = {.src = &result.shape, .format = format};
    ref_sum *sums = scatter_all(s, grad, indices, pooling, indices ? add_at_index : add_shares);
    const tp_type type = result.shape.type;
    for (int64_t i = 0; i < ref_count(src); i++)
        result.at[i] =
            ref_round_range(total_of(sums[i], grad->shape.type, type), type, TP_OVERFLOW_SPECIAL);
    free(sums);
    return result;
}

ref_array ref_unpool(const ref_array *values, const ref_array *indices, tp_index_format format,
                     const tp_tensor *dst, const tp_pooling *pooling) {
    ref_array result = ref_array_create(dst, dst->type, values->shape.type);
    scatter s = {.src = &result.shape, .format = format, .stored = result.at};
    if (format != TP_INDEX_WINDOW) pooling = NULL;
    ref_sum *sums = scatter_all(s, values, indices, pooling, store_at_index);
    for (int64_t i = 0; i < ref_count(dst); i++) {
        const ref_range stored = sums[i].unknown ? ref_anything() : result.at[i];
        result.at[i] = ref_round_range(stored, result.shape.type, TP_OVERFLOW_SPECIAL);
    }
    free(sums);
    return result;
}
