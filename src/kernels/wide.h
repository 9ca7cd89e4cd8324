/* A double for each lane, where f32 has too few bits. Only arithmetic and conversions: compilers
 * split those over two registers, but take any comparison apart lane by lane. */
#ifndef TILEPOOL_KERNELS_WIDE_H
#define TILEPOOL_KERNELS_WIDE_H

#include "src/kernels/simd.h"

typedef double wide __attribute__((vector_size(2 * VECTOR_BYTES)));
typedef uint64_t wide_bits __attribute__((vector_size(2 * VECTOR_BYTES)));

/* Macros, since no calling convention passes a vector wider than a register. */
#define WIDEN(x) __builtin_convertvector(x, wide)
#define WIDEN_INTS(x) CONVERT_INTS(x, wide)
#define NARROW(x) __builtin_convertvector(x, vf)

/* Adds each lane to its own double. */
INLINE void add_to_doubles(double *sums, vf x) {
    typedef double unaligned __attribute__((vector_size(2 * VECTOR_BYTES), aligned(8)));
    *(unaligned *)sums += WIDEN(x);
}

#endif
