/* The vector types, for a target that has set VECTOR_BYTES. */
#ifndef TILEPOOL_KERNELS_SIMD_VECTOR_H
#define TILEPOOL_KERNELS_SIMD_VECTOR_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(IS_BUILT_FOR_SIZE) && !defined(NEEDS_CONSTANT_COUNTS)
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
/* Before a loop of at most 16 turns whose count is known when it is inlined. */
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

enum { LANES = VECTOR_BYTES / 4 };

typedef float vf __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vi __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vu __attribute__((vector_size(VECTOR_BYTES)));

/* The same register as elements of other sizes. */
typedef int8_t vs8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t vu8 __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vs16 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t vu16 __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vs64 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vu64 __attribute__((vector_size(VECTOR_BYTES)));
typedef double vd __attribute__((vector_size(VECTOR_BYTES)));

INLINE vi vi_splat(int32_t x) { return x + (vi){0}; }
INLINE vf vf_splat(float x) { return x - (vf){0}; }
INLINE vf vf_from_int(vi x) { return __builtin_convertvector(x, vf); }

INLINE vf vf_load(const void *from) {
    vf x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* Through a float type, since a store through memcpy could alias any variable. */
INLINE void vf_store(void *to, vf x) {
    typedef float unaligned __attribute__((vector_size(VECTOR_BYTES), aligned(1)));
    *(unaligned *)to = x;
}

/* 0, 1, 2, ... */
INLINE vi vi_iota(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (vi)vf_load(numbers);
}

#endif
