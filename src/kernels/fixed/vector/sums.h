/* Vectors of the sums of scatter and spread, and their way into a result. */
#ifndef TILEPOOL_KERNELS_FIXED_VECTOR_SUMS_H
#define TILEPOOL_KERNELS_FIXED_VECTOR_SUMS_H

#include "src/kernels/fixed/backward_tables.h"
#include "src/kernels/lanes.h"
#include "src/kernels/wide.h"

/* LANES elements of up to 64 bits. Narrower ones leave `high` unused. */
typedef struct {
    vi low, high;
} elements;

INLINE elements load_sums(tpi_sum_type sum, const char *from) {
    const vi low = (vi)vf_load(from);
    return (elements){low, sum == TPI_SUM_F32 ? low : (vi)vf_load(from + VECTOR_BYTES)};
}

INLINE vi low_words(elements x) { return (vi)vf_even((vf)x.low, (vf)x.high); }
INLINE vi high_words(elements x) { return (vi)vf_odd((vf)x.low, (vf)x.high); }

/* Takes f32 or s64, or f64 that stays as it is. TP_S64 stands for sums of integers that do. */
INLINE elements convert_sums(tpi_sum_type sum, tp_type type, elements x) {
    if (type == TP_S64 || type == TP_F64) return x;
    if (sum == TPI_SUM_S64) {
        const vi low = low_words(x), high = high_words(x);
        return (elements){vi_select(vi_eq(high, low >> 31), low, (high >> 31) ^ INT32_MAX), low};
    }
    const vf floats = (vf)x.low;
    x.low = type == TP_F32   ? (vi)floats
            : type == TP_F16 ? narrow_f16(floats)
                             : narrow_16(round_to_bf16(floats));
    return x;
}

INLINE void store_elements(char *to, elements x, int64_t size, int64_t n) {
    store_bytes(to, x.low, size == 8 ? tpi_min(n * size, VECTOR_BYTES) : n * size);
    if (size == 8 && n > LANES / 2) store_bytes(to + VECTOR_BYTES, x.high, n * size - VECTOR_BYTES);
}

/* Calls a function with a float type as a constant for its first argument. */
#define WITH_FLOAT(function, type, ...)                                                            \
    ((type) == TP_F32   ? function(TP_F32, __VA_ARGS__)                                            \
     : (type) == TP_F16 ? function(TP_F16, __VA_ARGS__)                                            \
                        : function(TP_BF16, __VA_ARGS__))

#endif
