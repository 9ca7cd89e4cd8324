/* A sum of floats, and the error that accumulating it in f32 or f64 may add. */
#ifndef TESTS_REFERENCE_SUM_H
#define TESTS_REFERENCE_SUM_H

#include <float.h>

#include "tests/reference/range.h"

#define REF_F32_ROUNDOFF 0x1p-24
#define REF_F32_TINIEST 0x1p-149
#define REF_SUM_BOUND 2e-6
#define REF_F64_ROUNDOFF 0x1p-53
#define REF_F64_TINIEST 0x1p-1074

typedef struct {
    double low;
    double high;
    double magnitude; /* of the finite terms */
    double terms;
    bool unknown; /* some term may be anything */
} ref_sum;

static inline void ref_sum_add(ref_sum *sum, ref_range term) {
    double low = isfinite(term.low) ? fabs(term.low) : 0;
    double high = isfinite(term.high) ? fabs(term.high) : 0;
    sum->low += term.low;
    sum->high += term.high;
    sum->magnitude += low > high ? low : high;
    sum->terms++;
    sum->unknown |= ref_is_anything(term);
}

/* `underflows` counts the divisions that may each lose a denormal's last bit. Only the error of a
 * sliding window grows with its terms. */
static inline ref_range ref_sum_divided(ref_sum sum, double divisor, double underflows,
                                        bool slides) {
    if (sum.terms == 0) return ref_either_zero(ref_exactly(0));
    if (sum.unknown) return ref_anything();
    const double in_turn = (sum.terms + 2) * REF_F32_ROUNDOFF;
    double error = (slides ? in_turn : fmin(in_turn, REF_SUM_BOUND)) * sum.magnitude / divisor;
    if (sum.magnitude > 0) error += underflows * REF_F32_TINIEST;
    return ref_either_zero(ref_between(sum.low / divisor - error, sum.high / divisor + error));
}

/* The same in f64, where any sum may be taken in turn, and so is this one. Nothing is promised if
 * the magnitudes overflow. */
static inline ref_range ref_sum_divided_f64(ref_sum sum, double divisor, double underflows) {
    if (sum.terms == 0) return ref_either_zero(ref_exactly(0));
    if (sum.unknown || sum.magnitude > DBL_MAX / 2) return ref_anything();
    double error = 2 * (sum.terms + 2) * REF_F64_ROUNDOFF * (sum.magnitude / divisor);
    if (sum.magnitude > 0) error += 2 * underflows * REF_F64_TINIEST;
    return ref_either_zero(ref_between(sum.low / divisor - error, sum.high / divisor + error));
}

#endif
