#include <stdlib.h>

#include "tests/reference/ops.h"
#include "tests/reference/sum.h"
#include "tests/reference/window.h"

/* One window over one plane. */
typedef struct {
    const ref_array *src;
    const tp_pooling *pooling;
    tp_index_format format;
    tp_type result_type;
    ref_window window;
    int64_t plane;
    const ref_range *values; /* of the plane */
} reduction;

static ref_range tap_value(const reduction *r, int64_t t) {
    return r->values[r->window.taps[t].place];
}

static double max_start(const reduction *r) {
    tp_type type = r->src->shape.type;
    bool infinite = r->pooling->nan == TP_NAN_PROPAGATE && ref_has_infinity(type);
    return infinite ? -INFINITY : ref_lowest(type);
}

static ref_range reduce_max(const reduction *r) {
    ref_range best = ref_exactly(max_start(r));
    for (int64_t t = 0; t < r->window.count; t++) {
        ref_range x = tap_value(r, t);
        if (ref_is_anything(x) || (isnan(x.low) && r->pooling->nan == TP_NAN_PROPAGATE)) return x;
        best.low = x.low > best.low ? x.low : best.low;
        best.high = x.high > best.high ? x.high : best.high;
    }
    return ref_either_zero(best);
}

static ref_range reduce_to_index(const reduction *r) {
    if (r->window.count == 0) return ref_exactly(r->format == TP_INDEX_WINDOW ? 0 : -1);
    double best = max_start(r);
    ref_tap winner = r->window.taps[0];
    for (int64_t t = 0; t < r->window.count; t++) {
        ref_range x = tap_value(r, t);
        if (!ref_is_exact(x)) return ref_anything();
        if (x.low > best || (isnan(x.low) && r->pooling->nan == TP_NAN_PROPAGATE)) {
            best = x.low;
            winner = r->window.taps[t];
        }
    }
    if (r->format == TP_INDEX_WINDOW) return ref_exactly((double)winner.number);
    return ref_exactly((double)ref_flat_index(&r->src->shape, r->format, r->plane, winner.place));
}

static double divide_half_even(double sum, int64_t divisor) {
    int64_t quotient = (int64_t)fabs(sum) / divisor;
    int64_t below = (int64_t)fabs(sum) % divisor;
    int64_t above = divisor - below;
    if (below > above || (below == above && quotient % 2)) quotient++;
    return copysign((double)quotient, sum);
}

static ref_range reduce_average(const reduction *r) {
    ref_sum sum = {0};
    for (int64_t t = 0; t < r->window.count; t++) ref_sum_add(&sum, tap_value(r, t));
    int64_t divisor = r->window.divisor;
    bool integers = ref_is_integer(r->src->shape.type) && ref_is_integer(r->result_type);
    if (!integers || sum.terms == 0) return ref_sum_divided(sum, (double)divisor, 1);
    if (!isfinite(sum.low)) return ref_anything();
    return (ref_range){divide_half_even(sum.low, divisor), divide_half_even(sum.high, divisor)};
}

/* The semantics give Lp no bound. This one is an f32 sum's, with 8 ULP for each power and the
 * rounding of 1 / p. `side` is -1 for the lower end and 1 for the upper. */
static double lp_root(double sum, double terms, double p, double side) {
    if (sum == 0 || !isfinite(sum)) return sum;
    sum += side * ((terms + 18) * REF_F32_ROUNDOFF * sum + 8 * terms * REF_F32_TINIEST);
    if (sum <= 0) return 0;
    if (side > 0 && sum >= FLT_MAX) return INFINITY;
    double root = pow(sum, 1 / p);
    double error = (16 + fabs(log(sum)) / p) * REF_F32_ROUNDOFF * root + REF_F32_TINIEST;
    return fmax(root + side * error, 0);
}

static ref_range reduce_lp(const reduction *r) {
    double p = r->pooling->p != 0 ? r->pooling->p : 2;
    ref_sum sum = {0};
    for (int64_t t = 0; t < r->window.count; t++) {
        ref_range x = tap_value(r, t);
        if (ref_is_anything(x)) return x;
        ref_range power = ref_between(pow(fabs(x.low), p), pow(fabs(x.high), p));
        if (x.low < 0 && x.high > 0) power.low = 0;
        ref_sum_add(&sum, power);
    }
    return ref_either_zero(
        ref_between(lp_root(sum.low, sum.terms, p, -1), lp_root(sum.high, sum.terms, p, 1)));
}

static ref_array reduce_windows(reduction r, ref_range (*reduce)(const reduction *)) {
    ref_geometry geometry;
    if (!ref_geometry_of(&r.src->shape, r.pooling, &geometry)) abort();
    ref_array result =
        ref_array_create(&geometry.result, r.result_type, ref_index_type(&geometry, r.format));
    int64_t planes = ref_planes(&result.shape);
    int64_t src_size = ref_plane_size(&r.src->shape);
    int64_t result_size = ref_plane_size(&result.shape);
    for (int64_t place = 0; place < result_size; place++) {
        r.window = ref_window_at(&geometry, r.pooling, place);
        for (r.plane = 0; r.plane < planes; r.plane++) {
            r.values = r.src->at + r.plane * src_size;
            result.at[r.plane * result_size + place] =
                ref_round_range(reduce(&r), result.shape.type, TP_OVERFLOW_SPECIAL);
        }
        free(r.window.taps);
    }
    return result;
}

ref_array ref_pool(const ref_array *src, const tp_pooling *pooling) {
    reduction r = {.src = src, .pooling = pooling};
    r.result_type = pooling->type ? pooling->type : src->shape.type;
    if (pooling->kind == TP_POOL_MAX) return reduce_windows(r, reduce_max);
    return reduce_windows(r, pooling->kind == TP_POOL_LP ? reduce_lp : reduce_average);
}

ref_array ref_pool_indices(const ref_array *src, const tp_pooling *pooling,
                           tp_index_format format) {
    reduction r = {.src = src, .pooling = pooling, .format = format};
    return reduce_windows(r, reduce_to_index);
}
