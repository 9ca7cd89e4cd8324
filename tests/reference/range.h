/* The results that the semantics allow for one element. An exact result has equal ends, an error
 * bound spreads them, and later nodes carry the spread on. Here -0 lies below +0. */
#ifndef TESTS_REFERENCE_RANGE_H
#define TESTS_REFERENCE_RANGE_H

#include <math.h>

#include "tests/reference/scalar.h"

typedef struct {
    double low; /* both ends are NaN, or neither */
    double high;
} ref_range;

static inline ref_range ref_exactly(double x) { return (ref_range){x, x}; }

/* No promise at all: NaN is allowed too. */
static inline ref_range ref_anything(void) { return (ref_range){-INFINITY, INFINITY}; }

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

/* The least range that admits both. */
static inline ref_range ref_hull(ref_range a, ref_range b) {
    if (!isnan(a.low) != !isnan(b.low)) return ref_anything();
    return (ref_range){ref_is_below(b.low, a.low) ? b.low : a.low,
                       ref_is_below(a.high, b.high) ? b.high : a.high};
}

static inline ref_range ref_between(double a, double b) {
    return ref_hull(ref_exactly(a), ref_exactly(b));
}

static inline ref_range ref_either_zero(ref_range r) {
    return (ref_range){r.low == 0 ? -0.0 : r.low, r.high == 0 ? 0.0 : r.high};
}

static inline ref_range ref_round_range(ref_range r, tp_type type, tp_overflow overflow) {
    if (ref_is_anything(r)) return r;
    double low = ref_round(r.low, type, overflow);
    double high = ref_round(r.high, type, overflow);
    /* Both ends may overflow to NaN, in opposite directions, around values that do not. */
    if (isnan(low) && r.low < 0 && r.high > 0) return ref_anything();
    return ref_between(low, high);
}

#endif
