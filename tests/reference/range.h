/* The results that the semantics allow for one element. An exact result has equal ends, an error
 * bound spreads them, and later nodes carry the spread on. Here -0 lies below +0. */
#ifndef TESTS_REFERENCE_RANGE_H
#define TESTS_REFERENCE_RANGE_H

#include <math.h>

#include "tests/reference/scalar.h"

typedef struct {
    double low; /* both ends are NaN, or neither */
    double high;
    /* An exact s64 or u64 is low + rest, where low is the nearest double. Otherwise 0. A range of
     * long doubles would slow every suite. */
    double rest;
} ref_range;

__extension__ typedef __int128 ref_integer;

static inline ref_range ref_span(double low, double high) { return (ref_range){low, high, 0}; }
static inline ref_range ref_exactly(double x) { return ref_span(x, x); }

static inline ref_range ref_from_integer(ref_integer x) {
    const double nearest = (double)x;
    return (ref_range){nearest, nearest, (double)(x - (ref_integer)nearest)};
}

/* Of an exact integer. */
static inline ref_integer ref_to_integer(ref_range r) {
    return (ref_integer)r.low + (ref_integer)r.rest;
}

/* No promise at all: NaN is allowed too. */
static inline ref_range ref_anything(void) { return ref_span(-INFINITY, INFINITY); }

static inline bool ref_is_anything(ref_range r) { return r.low == -INFINITY && r.high == INFINITY; }

/* One value, but for the sign of a zero. */
static inline bool ref_is_exact(ref_range r) { return !(r.low < r.high); }

static inline bool ref_is_below(double a, double b) {
    return a < b || (a == b && signbit(a) && !signbit(b));
}

static inline bool ref_admits(ref_range r, double x) {
    if (isnan(x)) return isnan(r.low) || ref_is_anything(r);
    return !isnan(r.low) && !ref_is_below(x, r.low) && !ref_is_below(r.high, x);
}

/* The same for an exact x, to the last bit of a 64-bit integer. */
static inline bool ref_admits_exactly(ref_range r, ref_range x) {
    return ref_admits(r, x.low) && (!ref_is_exact(r) || r.rest == x.rest);
}

/* The least range that admits both. */
static inline ref_range ref_hull(ref_range a, ref_range b) {
    if (!isnan(a.low) != !isnan(b.low)) return ref_anything();
    const ref_range hull = ref_span(ref_is_below(b.low, a.low) ? b.low : a.low,
                                    ref_is_below(a.high, b.high) ? b.high : a.high);
    if ((a.rest == 0 && b.rest == 0) || !ref_is_exact(hull)) return hull;
    return a.rest == b.rest ? a : ref_span(nextafter(a.low, -INFINITY), nextafter(a.low, INFINITY));
}

static inline ref_range ref_between(double a, double b) {
    return ref_hull(ref_exactly(a), ref_exactly(b));
}

static inline ref_range ref_either_zero(ref_range r) {
    return (ref_range){r.low == 0 ? -0.0 : r.low, r.high == 0 ? 0.0 : r.high, r.rest};
}

/* 1 for all but 0. */
static inline ref_range ref_truth(ref_range r) {
    return ref_span(!(r.low <= 0 && r.high >= 0), r.low != 0 || r.high != 0);
}

/* The cases of ref_round_range that have an s64 or a u64 on either side. */
ref_range ref_round_64_bits(ref_range r, tp_type type, tp_overflow overflow);

/* As ref_load and ref_store, to the last bit of a 64-bit integer. */
ref_range ref_load_exactly(tp_type type, const void *element);
void ref_store_exactly(tp_type type, void *element, ref_range x);

static inline ref_range ref_round_range(ref_range r, tp_type type, tp_overflow overflow) {
    if (ref_is_anything(r)) return r;
    if (type == TP_BOOL) return ref_truth(r);
    if (r.rest != 0 || type == TP_S64 || type == TP_U64)
        return ref_round_64_bits(r, type, overflow);
    double low = ref_round(r.low, type, overflow);
    double high = ref_round(r.high, type, overflow);
    /* Both ends may overflow to NaN, in opposite directions, around values that do not. */
    if (isnan(low) && r.low < 0 && r.high > 0) return ref_anything();
    return ref_between(low, high);
}

#endif
