#include "src/base/border.h"

#include <math.h>
#include <string.h>

static int64_t floor_mod(int64_t a, int64_t b) { return a - tpi_floor_div(a, b) * b; }

/* The pattern goes up the source for one half of its period, and down for the other. */
static tpi_segment mirrored(int64_t place, int64_t dim, bool repeats_edge) {
    const int64_t period = 2 * (dim - 1 + repeats_edge), phase = floor_mod(place, period);
    if (phase < dim) return (tpi_segment){.count = dim - phase, .source = phase, .step = 1};
    return (tpi_segment){.count = period - phase, .source = period - phase - repeats_edge, -1};
}

/* `place` counts from the source's first, and lies outside it. */
static tpi_segment outside(tp_border border, int64_t place, int64_t dim) {
    const int64_t rest = place < 0 ? -place : INT64_MAX;
    if (border == TP_BORDER_NONE || border == TP_BORDER_CONSTANT)
        return (tpi_segment){.count = rest, .source = -1};
    if (border == TP_BORDER_EDGE || dim == 1)
        return (tpi_segment){.count = rest, .source = place < 0 ? 0 : dim - 1};
    if (border != TP_BORDER_WRAP) return mirrored(place, dim, border == TP_BORDER_SYMMETRIC);
    const int64_t phase = floor_mod(place, dim);
    return (tpi_segment){.count = dim - phase, .source = phase, .step = 1};
}

tpi_segment tpi_segment_at(const tpi_pad_op *op, int axis, int64_t dim, int64_t begin,
                           int64_t end) {
    const int64_t place = begin - op->origin[axis];
    tpi_segment segment = {.count = dim - place, .source = place, .step = 1};
    if (place < 0 || place >= dim) segment = outside(op->borders[axis], place, dim);
    segment.begin = begin;
    segment.count = tpi_min(segment.count, end - begin);
    return segment;
}

static uint64_t integer_bits(tp_type type, double number) {
    const int bits = 8 * (int)tpi_type_bytes(type);
    const double lowest = tpi_type_lowest(type);
    const uint64_t mask = UINT64_MAX >> (64 - bits), highest = mask >> (lowest < 0);
    if (isnan(number)) return 0;
    const double whole = fmax(number - remainder(isinf(number) ? 0 : number, 1), lowest);
    if (whole >= (double)highest) return highest;
    return (whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole) & mask;
}

/* A float's bits count the units in its last place, up through the binades below its own. */
static uint64_t float_bits(tp_type type, double number) {
    const int fraction = tpi_type_info_of(type)->mantissa_bits;
    const int sign = 8 * (int)tpi_type_bytes(type) - 1, bias = (1 << (sign - fraction - 1)) - 1;
    const uint64_t nan = (UINT64_C(1) << sign) - 1;
    const uint64_t overflow = tpi_type_has_infinity(type) ? nan >> fraction << fraction : nan;
    uint64_t bits = isnan(number) ? nan : overflow;
    if (fabs(number) < -2 * tpi_type_lowest(type)) {
        const int exponent = number == 0 ? 1 - bias : (int)tpi_max(ilogb(number), 1 - bias);
        const double units = ldexp(fabs(number), fraction - exponent);
        bits =
            ((uint64_t)(exponent + bias - 1) << fraction) + (uint64_t)(units - remainder(units, 1));
        if (bits > overflow) bits = overflow;
    }
    return bits | (uint64_t)(signbit(number) != 0) << sign;
}

/* Rounding goes through `remainder`, which the caller's rounding mode does not change. */
uint64_t tpi_element_bits(tp_type type, double number) {
    if (type == TP_BOOL) return number != 0;
    if (tpi_type_is_integer(type)) return integer_bits(type, number);
    if (type != TP_F64) return float_bits(type, number);
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}
