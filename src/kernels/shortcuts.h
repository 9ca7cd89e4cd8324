/* Steps that the vocabulary of simd.h can spell. A target that does them in fewer instructions
 * names its own in SHORTCUTS_HEADER. */
#ifndef TILEPOOL_KERNELS_SHORTCUTS_H
#define TILEPOOL_KERNELS_SHORTCUTS_H

#include "src/kernels/lanes.h"

/* For loops: GCC would rather broadcast a constant again for each use than keep it. */
INLINE vi vi_constant(int32_t x) { return (vi)vf_held((vf)vi_splat(x)); }

#ifdef SHORTCUTS_HEADER
#include SHORTCUTS_HEADER
#else

/* Of LANES elements of 2 or 4 bytes, zeroes those where the mask is false. */
INLINE vi keep_where(vmask mask, vi x, int64_t size) {
    const vi wide = size == 2 ? widen_u16(x) : x;
#ifdef HAS_LANE_MASKS
    const vi kept = wide & mask;
#else
    const vi kept = vi_select(mask, wide, vi_splat(0));
#endif
    return size == 2 ? narrow_16(kept) : kept;
}

/* sum + x where the mask is true. The sum is not -0. */
INLINE vf add_where(vmask mask, vf sum, vf x) {
#ifdef HAS_LANE_MASKS
    return sum + (vf)((vi)x & mask);
#else
    return vf_select(mask, sum + x, sum);
#endif
}

/* The high 16 bits of each lane, from the vector's first byte. */
INLINE vi narrow_high(vu x) { return narrow_16((vi)(x >> 16)); }

/* Rounds to bf16, in the high half of each lane. A NaN must have no low bits to carry. */
INLINE vu round_to_high(vf x) { return (vu)x + 0x7fff + ((vu)x >> 16 & 1); }

/* As load_floats, for a whole vector. */
INLINE vf load_vector(tp_type type, const void *from) { return load_floats(type, from, LANES); }

#endif
#endif
