/* Loads and stores of n <= LANES elements, one to a 32-bit lane. With a constant type and n these
 * fold to a few instructions. */
#ifndef TILEPOOL_KERNELS_LANES_H
#define TILEPOOL_KERNELS_LANES_H

#include "src/kernels/simd.h"
#include "tables/types.h"

/* An s16 is loaded as a u16, and a u32 keeps its bits. */
INLINE vi load_ints(tp_type type, const void *from, int64_t n) {
    if (tpi_type_bytes(type) == 4) return load_bytes(from, 4 * n);
    if (tpi_type_bytes(type) == 2) return widen_u16(load_bytes(from, 2 * n));
    return type == TP_S8 ? widen_s8(load_bytes(from, n)) : widen_u8(load_bytes(from, n));
}

/* The lanes are within the type's range. */
INLINE void store_ints(tp_type type, void *to, vi x, int64_t n) {
    if (tpi_type_bytes(type) == 4) {
        store_bytes(to, x, 4 * n);
    } else if (tpi_type_bytes(type) == 2) {
        store_bytes(to, narrow_16(x & 0xffff), 2 * n);
    } else {
        store_bytes(to, narrow_8(type == TP_S8 ? x & 0xff : x), n);
    }
}

/* The type is f32, bf16 or f16. */
INLINE vf load_floats(tp_type type, const void *from, int64_t n) {
    if (type == TP_F32) return (vf)load_bytes(from, 4 * n);
    const vi bits = load_bytes(from, 2 * n);
    return type == TP_BF16 ? (vf)((vu)widen_u16(bits) << 16) : widen_f16(bits);
}

/* By integer arithmetic, since AVX-512's own conversion flushes denormals. */
INLINE vi round_to_bf16(vf x) {
    vu bits = (vu)x;
    vu rounded = bits + 0x7fff + (bits >> 16 & 1);
    return (vi)((vu)vi_select(vf_is_nan(x), vi_splat(0x7fc00000), (vi)rounded) >> 16);
}

/* Half to even, saturating; NaN gives 0. The type is an integer of 8 or 16 bits, but no bool. */
INLINE vi round_to_ints(tp_type type, vf x) {
    const float lowest = (float)tpi_type_lowest(type);
    const vf highest = vf_splat(lowest + (tpi_type_bytes(type) == 1 ? 255.0F : 65535.0F));
    if (lowest == 0) return vf_to_int(vf_min(vf_max(x, vf_splat(0)), highest));
    x = vf_select(vf_is_nan(x), vf_splat(0), x);
    return vf_to_int(vf_min(highest, vf_max(vf_splat(lowest), x)));
}

/* Rounds to a type that load_floats or round_to_ints takes. */
INLINE void store_floats(tp_type type, void *to, vf x, int64_t n) {
    switch (type) {
    case TP_F32: store_bytes(to, (vi)x, 4 * n); break;
    case TP_BF16: store_bytes(to, narrow_16(round_to_bf16(x)), 2 * n); break;
    case TP_F16: store_bytes(to, narrow_f16(x), 2 * n); break;
    default: store_ints(type, to, round_to_ints(type, x), n); break;
    }
}

#endif
