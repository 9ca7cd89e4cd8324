/* Comparisons, for targets whose masks are vectors with all bits set in the true lanes. */
#ifndef TILEPOOL_KERNELS_SIMD_LANE_MASK_H
#define TILEPOOL_KERNELS_SIMD_LANE_MASK_H

#include "src/kernels/simd/vector.h"

#define HAS_LANE_MASKS
typedef vi vmask;

INLINE vmask mask_and(vmask a, vmask b) { return a & b; }
INLINE vmask mask_or(vmask a, vmask b) { return a | b; }
INLINE vmask vf_gt(vf a, vf b) { return a > b; }
INLINE vmask vf_ge(vf a, vf b) { return a >= b; }
INLINE vmask vf_eq(vf a, vf b) { return a == b; }
INLINE vmask vi_gt(vi a, vi b) { return a > b; }
INLINE vmask vi_eq(vi a, vi b) { return a == b; }

#endif
