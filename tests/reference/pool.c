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
    bool slides;
    int64_t taps; /* of a whole window */
    ref_window window;
    int64_t plane;
    const ref_range *values; /* of the plane */
} reduction;

static ref_range tap_value(const reduction *r, int64_t t) {
    return r->values[r->window.taps[t].place];
}

static bool beats(const reduction *r, double a, double b) {
    return r->pooling->kind == TP_POOL_MIN ? a < b : a > b;
}

/* Of two exact values. */
static bool beats_exactly(const reduction *r, ref_range a, ref_range b) {
    return beats(r, a.low, b.low) || (a.low == b.low && beats(r, a.rest, b.rest));
}

static bool is_in_f64(const reduction *r) {
    return ref_precision(r->src->shape.type, r->result_type) == TP_F64;
}

static ref_range extreme_start(const reduction *r) {
    tp_type type = r->src->shape.type;
    bool infinite = r->pooling->nan == TP_NAN_PROPAGATE && ref_has_infinity(type);
    const double start = r->pooling->kind == TP_POOL_MIN
                             ? (infinite ? INFINITY : ref_highest(type))
                             : (infinite ? -INFINITY : ref_lowest(type));
    return type == TP_S64 || type == TP_U64
               ? ref_round_64_bits(ref_exactly(start), type, TP_OVERFLOW_SPECIAL)
               : ref_exactly(start);
}

static ref_range reduce_extreme(const reduction *r) {
    ref_range best = extreme_start(r);
    for (int64_t t = 0; t < r->window.count; t++) {
        ref_range x = tap_value(r, t);
        if (ref_is_anything(x) || (isnan(x.low) && r->pooling->nan == TP_NAN_PROPAGATE)) return x;
        if (ref_is_exact(x) && ref_is_exact(best) && (x.rest != 0 || best.rest != 0)) {
            if (beats_exactly(r, x, best)) best = x;
            continue;
        }
        best = ref_span(beats(r, x.low, best.low) ? x.low : best.low,
                        beats(r, x.high, best.high) ? x.high : best.high);
    }
    return ref_either_zero(best);
}

static ref_range reduce_to_index(const reduction *r) {
    if (r->window.count == 0) return ref_exactly(r->format == TP_INDEX_WINDOW ? 0 : -1);
    ref_range best = extreme_start(r);
    ref_tap winner = r->window.taps[0];
    for (int64_t t = 0; t < r->window.count; t++) {
        ref_range x = tap_value(r, t);
        if (!ref_is_exact(x)) return ref_anything();
        if (beats_exactly(r, x, best) || (isnan(x.low) && r->pooling->nan == TP_NAN_PROPAGATE)) {
            best = x;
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

static ref_range divided(const reduction *r, ref_sum sum, double divisor, double underflows) {
    return is_in_f64(r) ? ref_sum_divided_f64(sum, divisor, underflows)
                        : ref_sum_divided(sum, divisor, underflows, r->slides);
}

/* The sum is scaled down by up to twice the window's taps, which may cost denormals their bits. */
static ref_range average_numbers(const reduction *r) {
    const bool counts_pads = r->pooling->kind == TP_POOL_AVG_INCLUDE_PAD;
    ref_sum sum = {0};
    for (int64_t t = 0; t < r->window.count; t++)
        if (!isnan(tap_value(r, t).low)) ref_sum_add(&sum, tap_value(r, t));
    const int64_t nans = r->window.count - (int64_t)sum.terms;
    const int64_t count = (counts_pads ? r->window.declared : r->window.count) - nans;
    if ((nans > 0 && count == 0) || count < r->pooling->min_count) return ref_exactly(NAN);
    if (r->pooling->divisor || r->pooling->kind == TP_POOL_SUM)
        return divided(r, sum, (double)r->window.divisor, 1);
    const double scale = 2 * fmin((double)r->taps, (double)ref_plane_size(&r->src->shape));
    return divided(r, sum, (double)count, 1 + scale / (double)count);
}

static ref_range reduce_average(const reduction *r) {
    if (r->pooling->nan == TP_NAN_IGNORE && !ref_is_integer(r->src->shape.type))
        return average_numbers(r);
    ref_sum sum = {0};
    for (int64_t t = 0; t < r->window.count; t++) ref_sum_add(&sum, tap_value(r, t));
    int64_t divisor = r->window.divisor;
    bool integers = ref_is_integer(r->src->shape.type) && ref_is_integer(r->result_type);
    if (!integers || sum.terms == 0) return divided(r, sum, (double)divisor, 1);
    if (!isfinite(sum.low)) return ref_anything();
    return ref_span(divide_half_even(sum.low, divisor), divide_half_even(sum.high, divisor));
}

/* `side` is -1 for the least magnitude that the range admits, and 1 for the greatest. */
static double magnitude(ref_range x, double side) {
    if (side < 0) return x.low < 0 && x.high > 0 ? 0 : fmin(fabs(x.low), fabs(x.high));
    return fmax(fabs(x.low), fabs(x.high));
}

/* No norm lies below its largest tap, so it is 0 only for a window of zeros. */
static double lp_bound(const reduction *r, double side) {
    const double p = r->pooling->p != 0 ? r->pooling->p : 2;
    double largest = 0, sum = 0;
    for (int64_t t = 0; t < r->window.count; t++)
        largest = fmax(largest, magnitude(tap_value(r, t), side));
    if (largest == 0 || isinf(largest) || isinf(p)) return largest;
    for (int64_t t = 0; t < r->window.count; t++)
        sum += pow(magnitude(tap_value(r, t), side) / largest, p);
    const double bound =
        is_in_f64(r) ? 2 * ((double)r->window.count + 8) * REF_F64_ROUNDOFF : REF_SUM_BOUND;
    return largest * pow(sum, 1 / p) * (1 + side * bound);
}

static ref_range reduce_lp(const reduction *r) {
    for (int64_t t = 0; t < r->window.count; t++) {
        const ref_range x = tap_value(r, t);
        if (ref_is_anything(x) || isnan(x.low)) return x;
    }
    const ref_range norm = ref_between(lp_bound(r, -1), lp_bound(r, 1));
    return ref_either_zero(is_in_f64(r) ? norm
                                        : ref_round_range(norm, TP_F32, TP_OVERFLOW_SPECIAL));
}

static bool slides(const ref_geometry *geometry) {
    bool overlaps = false;
    for (const ref_axis *axis = geometry->axes; axis != geometry->axes + TP_MAX_SPATIAL; axis++)
        overlaps |=
            !axis->adaptive && axis->out > 1 && axis->stride <= (axis->kernel - 1) * axis->dilation;
    return overlaps;
}

static ref_array reduce_windows(reduction r, ref_range (*reduce)(const reduction *)) {
    ref_geometry geometry;
    if (!ref_geometry_of(&r.src->shape, r.pooling, &geometry)) abort();
    ref_array result =
        ref_array_create(&geometry.result, r.result_type, ref_index_type(&geometry, r.format));
    r.slides = slides(&geometry);
    r.taps = ref_window_taps(&geometry);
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
    if (pooling->kind == TP_POOL_MAX || pooling->kind == TP_POOL_MIN)
        return reduce_windows(r, reduce_extreme);
    return reduce_windows(r, pooling->kind == TP_POOL_LP ? reduce_lp : reduce_average);
}

ref_array ref_pool_indices(const ref_array *src, const tp_pooling *pooling,
                           tp_index_format format) {
    reduction r = {.src = src, .pooling = pooling, .format = format};
    return reduce_windows(r, reduce_to_index);
}
