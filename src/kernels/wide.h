/* A double for each lane, where f32 has too few bits. Only arithmetic and conversions: compilers
 * split those over two registers, but take any comparison apart lane by lane. */
#ifndef TILEPOOL_KERNELS_WIDE_H
#define TILEPOOL_KERNELS_WIDE_H

#include "src/kernels/simd.h"

typedef double wide __attribute__((vector_size(2 * VECTOR_BYTES)));

/* Macros, since no calling convention passes a vector wider than a register. */
#define WIDEN(x) __builtin_convertvector(x, wide)
#define WIDEN_INTS(x) CONVERT_INTS(x, wide)

/* A wide that lives across the turns of a loop. Compilers would keep a wide itself in memory. */
typedef struct {
    vd low, high;
} f64_total;

INLINE f64_total total_plus(f64_total total, vf x) {
    const wide widened = WIDEN(x);
    f64_total term;
    memcpy(&term, &widened, sizeof term);
    return (f64_total){total.low + term.low, total.high + term.high};
}

INLINE vf total_rounded(f64_total total) {
    wide whole;
    memcpy(&whole, &total, sizeof whole);
    return __builtin_convertvector(whole, vf);
}

typedef double unaligned_vd __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(double))));

INLINE f64_total total_load(const double *from) {
    return (f64_total){((const unaligned_vd *)from)[0], ((const unaligned_vd *)from)[1]};
}

INLINE void total_store(double *to, f64_total total) {
    ((unaligned_vd *)to)[0] = total.low;
    ((unaligned_vd *)to)[1] = total.high;
}

/* Adds each lane to its own double. */
INLINE void add_to_doubles(double *sums, vf x) {
    total_store(sums, total_plus(total_load(sums), x));
}

#endif
