/* Integers that are too long for a double. */
#include "tests/reference/range.h"

#include <string.h>

static ref_range saturated(ref_integer x, tp_type type) {
    const ref_integer low = type == TP_S64 ? INT64_MIN : 0;
    const ref_integer high = type == TP_S64 ? INT64_MAX : UINT64_MAX;
    return ref_from_integer(x < low ? low : x > high ? high : x);
}

/* The neighbour whose last bit is set. A narrower type rounds it as it would the integer. */
static double rounded_to_odd(ref_range x) {
    uint64_t bits;
    memcpy(&bits, &x.low, sizeof bits);
    return bits & 1 ? x.low : nextafter(x.low, copysign(INFINITY, x.rest));
}

ref_range ref_round_64_bits(ref_range r, tp_type type, tp_overflow overflow) {
    if (type == TP_F64) return ref_exactly(r.low);
    if (type != TP_S64 && type != TP_U64)
        return ref_exactly(ref_round(rounded_to_odd(r), type, overflow));
    if (r.rest != 0) return saturated(ref_to_integer(r), type);
    return ref_hull(saturated((ref_integer)ref_round(r.low, type, overflow), type),
                    saturated((ref_integer)ref_round(r.high, type, overflow), type));
}

ref_range ref_load_exactly(tp_type type, const void *element) {
    if (type == TP_S64) return ref_from_integer(*(const int64_t *)element);
    if (type == TP_U64) return ref_from_integer(*(const uint64_t *)element);
    return ref_exactly(ref_load(type, element));
}

void ref_store_exactly(tp_type type, void *element, ref_range x) {
    if (x.rest == 0)
        ref_store(type, element, x.low);
    else
        *(uint64_t *)element = (uint64_t)ref_to_integer(x);
}
