#include "src/base/element.h"

#include <math.h>
#include <string.h>

#include "src/base/checked.h"
#include "tables/types.h"

static uint64_t integer_bits(tp_type type, double number) {
    const int bits = 8 * (int)tpi_type_bytes(type);
    const double lowest = tpi_type_lowest(type);
    const uint64_t mask = UINT64_MAX >> (64 - bits), highest = tpi_type_highest(type);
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
