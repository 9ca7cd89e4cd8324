#include "tests/reference/scalar.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    size_t bytes;
    double lowest;
    double highest;
    int fraction_bits; /* 0 for an integer */
    int min_exponent;  /* of a normal number */
} type_facts;

static const type_facts TYPES[] = {
    [TP_F32] = {4, -FLT_MAX, FLT_MAX, 23, -126},
    [TP_BF16] = {2, -0x1.fep127, 0x1.fep127, 7, -126},
    [TP_F16] = {2, -65504, 65504, 10, -14},
    [TP_F8_E4M3] = {1, -448, 448, 3, -6},
    [TP_F8_E5M2] = {1, -57344, 57344, 2, -14},
    [TP_S32] = {4, INT32_MIN, INT32_MAX, 0, 0},
    [TP_S8] = {1, INT8_MIN, INT8_MAX, 0, 0},
    [TP_U8] = {1, 0, UINT8_MAX, 0, 0},
    [TP_S64] = {8, -0x1p63, 0x1p63, 0, 0},
    [TP_U16] = {2, 0, UINT16_MAX, 0, 0},
    [TP_S16] = {2, INT16_MIN, INT16_MAX, 0, 0},
    [TP_F64] = {8, -DBL_MAX, DBL_MAX, 52, -1022},
    [TP_BOOL] = {1, 0, 1, 0, 0},
    [TP_U32] = {4, 0, UINT32_MAX, 0, 0},
    [TP_U64] = {8, 0, 0x1p64, 0, 0},
};

size_t ref_type_bytes(tp_type type) { return TYPES[type].bytes; }
bool ref_is_integer(tp_type type) { return TYPES[type].fraction_bits == 0; }
bool ref_has_infinity(tp_type type) { return !ref_is_integer(type) && type != TP_F8_E4M3; }
bool ref_is_long(tp_type type) { return type == TP_U32 || type == TP_S64 || type == TP_U64; }
double ref_lowest(tp_type type) { return TYPES[type].lowest; }
double ref_highest(tp_type type) { return TYPES[type].highest; }

double ref_smallest_positive(tp_type type) {
    return ldexp(1, TYPES[type].min_exponent - TYPES[type].fraction_bits);
}

/* Every element of every suite passes through these two, and libm's take several times as long. */
static double power_of_2(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1);
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* Denormals share the exponent of the smallest normal number. */
static int exponent_of(double x, const type_facts *facts) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int exponent = (int)(bits << 1 >> DBL_MANT_DIG) - (DBL_MAX_EXP - 1);
    return exponent < facts->min_exponent ? facts->min_exponent : exponent;
}

static double round_to_integer(double x, const type_facts *facts) {
    if (isnan(x)) return 0;
    double rounded = fmin(fmax(rint(x), facts->lowest), facts->highest);
    return rounded == 0 ? 0 : rounded;
}

double ref_round(double x, tp_type type, tp_overflow overflow) {
    const type_facts *facts = &TYPES[type];
    if (type == TP_F32) return (float)x;
    if (type == TP_F64) return x;
    if (type == TP_BOOL) return x != 0;
    if (ref_is_integer(type)) return round_to_integer(x, facts);
    if (isfinite(x)) {
        double spacing = power_of_2(exponent_of(x, facts) - facts->fraction_bits);
        x = rint(x / spacing) * spacing;
    }
    if (isnan(x) || fabs(x) <= facts->highest) return x;
    if (overflow == TP_OVERFLOW_SATURATE && facts->bytes == 1) return copysign(facts->highest, x);
    return ref_has_infinity(type) ? copysign(INFINITY, x) : NAN;
}

static unsigned sign_bit(tp_type type) { return TYPES[type].bytes == 1 ? 0x80 : 0x8000; }

static unsigned infinity_bits(tp_type type) {
    return sign_bit(type) - (1U << TYPES[type].fraction_bits);
}

static double decode_magnitude(tp_type type, unsigned bits) {
    const type_facts *facts = &TYPES[type];
    if (bits == sign_bit(type) - 1) return NAN;
    if (ref_has_infinity(type) && bits >= infinity_bits(type))
        return bits == infinity_bits(type) ? INFINITY : NAN;
    unsigned one = 1U << facts->fraction_bits;
    int field = (int)(bits >> facts->fraction_bits);
    int denormal_scale = facts->min_exponent - facts->fraction_bits;
    if (field == 0) return bits * power_of_2(denormal_scale);
    return (one + (bits & (one - 1))) * power_of_2(denormal_scale + field - 1);
}

static double decode_narrow(tp_type type, unsigned bits) {
    double magnitude = decode_magnitude(type, bits & (sign_bit(type) - 1));
    return bits & sign_bit(type) ? -magnitude : magnitude;
}

static unsigned encode_narrow(tp_type type, double x) {
    const type_facts *facts = &TYPES[type];
    unsigned sign = signbit(x) ? sign_bit(type) : 0;
    if (isnan(x)) return sign | (sign_bit(type) - 1);
    if (isinf(x)) return sign | infinity_bits(type);
    int exponent = exponent_of(x, facts);
    unsigned significand = (unsigned)(fabs(x) * power_of_2(facts->fraction_bits - exponent));
    unsigned binades = (unsigned)(exponent - facts->min_exponent);
    return sign | ((binades << facts->fraction_bits) + significand);
}

double ref_load(tp_type type, const void *element) {
    switch (type) {
    case TP_F32: return *(const float *)element;
    case TP_S32: return *(const int32_t *)element;
    case TP_S8: return *(const int8_t *)element;
    case TP_BOOL:
    case TP_U8: return *(const uint8_t *)element;
    case TP_S64: return (double)*(const int64_t *)element;
    case TP_U16: return *(const uint16_t *)element;
    case TP_S16: return *(const int16_t *)element;
    case TP_F64: return *(const double *)element;
    case TP_U32: return *(const uint32_t *)element;
    case TP_U64: return (double)*(const uint64_t *)element;
    case TP_BF16:
    case TP_F16: return decode_narrow(type, *(const uint16_t *)element);
    case TP_F8_E4M3:
    case TP_F8_E5M2: return decode_narrow(type, *(const uint8_t *)element);
    case TP_TYPE_AUTO: break;
    }
    abort();
}

void ref_store(tp_type type, void *element, double x) {
    switch (type) {
    case TP_F32: *(float *)element = (float)x; break;
    case TP_S32: *(int32_t *)element = (int32_t)x; break;
    case TP_S8: *(int8_t *)element = (int8_t)x; break;
    case TP_BOOL:
    case TP_U8: *(uint8_t *)element = (uint8_t)x; break;
    case TP_S64: *(int64_t *)element = x == 0x1p63 ? INT64_MAX : (int64_t)x; break;
    case TP_U16: *(uint16_t *)element = (uint16_t)x; break;
    case TP_S16: *(int16_t *)element = (int16_t)x; break;
    case TP_F64: *(double *)element = x; break;
    case TP_U32: *(uint32_t *)element = (uint32_t)x; break;
    case TP_U64: *(uint64_t *)element = x == 0x1p64 ? UINT64_MAX : (uint64_t)x; break;
    case TP_BF16:
    case TP_F16: *(uint16_t *)element = (uint16_t)encode_narrow(type, x); break;
    case TP_F8_E4M3:
    case TP_F8_E5M2: *(uint8_t *)element = (uint8_t)encode_narrow(type, x); break;
    case TP_TYPE_AUTO: abort();
    }
}
