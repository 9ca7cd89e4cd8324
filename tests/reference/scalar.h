/* The element types. A double holds every value of each exactly, but for s64 and u64, of which it
 * holds the nearest. range.h has their exact values. */
#ifndef TESTS_REFERENCE_SCALAR_H
#define TESTS_REFERENCE_SCALAR_H

#include "tilepool.h"

size_t ref_type_bytes(tp_type type);
bool ref_is_integer(tp_type type);
bool ref_has_infinity(tp_type type);

/* u32, s64 and u64, which take exact ops alone. */
bool ref_is_long(tp_type type);

/* What an op computes in, if these are its types: f64 if either is, or else f32. */
static inline tp_type ref_precision(tp_type a, tp_type b) {
    return a == TP_F64 || b == TP_F64 ? TP_F64 : TP_F32;
}

/* The finite extremes. */
double ref_lowest(tp_type type);
double ref_highest(tp_type type);

double ref_smallest_positive(tp_type type);

/* The value that x becomes in `type`. */
double ref_round(double x, tp_type type, tp_overflow overflow);

double ref_load(tp_type type, const void *element);

/* x must be a value of the type. */
void ref_store(tp_type type, void *element, double x);

#endif
