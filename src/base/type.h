/* Facts about element types. Inline, so that they fold in kernels built for one type. */
#ifndef TILEPOOL_BASE_TYPE_H
#define TILEPOOL_BASE_TYPE_H

#include <float.h>

#include "tilepool.h"

/* Results rest on NaNs, infinities and the order of each sum. */
#if __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||       \
    defined(__NO_SIGNED_ZEROS__)
#error "tilepool needs IEEE arithmetic: build it without -ffast-math, -Ofast and their parts"
#endif

enum { TPI_TYPES = TP_S64 + 1 };

static inline int64_t tpi_type_bytes(tp_type type) {
    switch (type) {
    case TP_S64: return 8;
    case TP_F32:
    case TP_S32: return 4;
    case TP_BF16:
    case TP_F16: return 2;
    default: return 1;
    }
}

static inline bool tpi_type_is_integer(tp_type type) {
    return type == TP_S32 || type == TP_S8 || type == TP_U8 || type == TP_S64;
}

static inline bool tpi_type_is_f8(tp_type type) { return type == TP_F8_E4M3 || type == TP_F8_E5M2; }

static inline bool tpi_type_has_infinity(tp_type type) {
    return !tpi_type_is_integer(type) && type != TP_F8_E4M3;
}

/* The lowest finite value. */
static inline float tpi_type_lowest(tp_type type) {
    switch (type) {
    case TP_BF16: return -0x1.fep127F;
    case TP_F16: return -65504.0F;
    case TP_F8_E4M3: return -448.0F;
    case TP_F8_E5M2: return -57344.0F;
    case TP_S32: return -0x1p31F;
    case TP_S8: return -128.0F;
    case TP_U8: return 0.0F;
    default: return -FLT_MAX;
    }
}

#endif
