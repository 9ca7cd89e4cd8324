/* The element types. A double holds every value of each exactly (s64: up to 2^53). */
#ifndef TESTS_REFERENCE_SCALAR_H
#define TESTS_REFERENCE_SCALAR_H

#include "tilepool.h"

size_t ref_type_bytes(tp_type type);
bool ref_is_integer(tp_type type);
bool ref_has_infinity(tp_type type);

/* The finite extremes. */
double ref_lowest(tp_type type);
double ref_highest(tp_type type);

/* The value that x becomes in `type`. */
double ref_round(double x, tp_type type, tp_overflow overflow);

double ref_load(tp_type type, const void *element);

/* x must be a value of the type. */
void ref_store(tp_type type, void *element, double x);

#endif
