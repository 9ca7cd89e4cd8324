/* Rounds sums to the result's type, and stores them. */
#ifndef TILEPOOL_KERNELS_BACKWARD_VECTOR_PUT_H
#define TILEPOOL_KERNELS_BACKWARD_VECTOR_PUT_H

#include "src/kernels/shortcuts.h"
#include "src/kernels/streaming.h"

/* What is known of a sum, and shortens its rounding to bf16. */
typedef enum {
    ANY_SUM,
    OWN_TERMS, /* it comes from values of the result's type: a NaN has no low bits to carry */
    EXACT      /* it is one such value, or zero */
} sum_kind;

INLINE vu high_bf16(vf x, sum_kind kind) {
    if (kind == ANY_SUM) return (vu)round_to_bf16(x) << 16;
    return kind == EXACT ? (vu)x : round_to_high(x);
}

/* Steps that take dozens of instructions on some targets are compiled once there. */
#define OUT_OF_LINE static __attribute__((noinline, unused))

#ifdef TILEPOOL_KERNELS_SIMD_SOFT_F16_H
OUT_OF_LINE
#else
INLINE
#endif
vi pack_f16(vf x) { return narrow_f16(x); }

#ifdef HAS_MASKED_LOAD
INLINE
#else
OUT_OF_LINE
#endif
void store_part(char *to, vi x, int64_t bytes) { store_bytes(to, x, bytes); }

/* As elements of the type, from the vector's first byte. */
INLINE vi pack(tp_type type, vf x, sum_kind kind) {
    if (type == TP_F32) return (vi)x;
    if (type == TP_F16) return pack_f16(x);
    return kind == ANY_SUM ? narrow_16(round_to_bf16(x)) : narrow_high(high_bf16(x, kind));
}

INLINE void put(char *to, vi x, int64_t bytes, bool streams) {
    if (streams) {
        stream_bytes(to, x, bytes);
    } else if (__builtin_constant_p(bytes)) {
        store_bytes(to, x, bytes);
    } else {
        store_part(to, x, bytes);
    }
}

/* The first n of the elements even[0], odd[0], even[1] and so on. Only whole vectors can stream. */
INLINE void put_zip(tp_type type, char *to, vf even, sum_kind even_kind, vf odd, sum_kind odd_kind,
                    int64_t n, bool streams) {
    if (type == TP_BF16) {
        const vu high =
            high_bf16(odd, odd_kind) & (odd_kind == EXACT ? ~(vu){0} : (vu)vi_constant(~0xffff));
        put(to, (vi)(high_bf16(even, even_kind) >> 16 | high), 2 * n, streams);
    } else if (type == TP_F16) {
        put(to, widen_u16(pack_f16(even)) | (vi)((vu)widen_u16(pack_f16(odd)) << 16), 2 * n,
            streams);
    } else if (n <= LANES) {
        const vi low = (vi)vf_zip_low(even, odd);
        streams ? stream_bytes(to, low, VECTOR_BYTES) : put(to, low, 4 * n, false);
    } else {
        put(to, (vi)vf_zip_low(even, odd), VECTOR_BYTES, streams);
        put(to + VECTOR_BYTES, (vi)vf_zip_high(even, odd), 4 * (n - LANES), streams);
    }
}

/* Into the second cache. The address is a number, since it may lie past its buffer. */
INLINE void fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address, 0, 2); // NOLINT(performance-no-int-to-ptr)
}

#endif
