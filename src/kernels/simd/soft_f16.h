/* For targets with no f16 conversion. */
#ifndef TILEPOOL_KERNELS_SIMD_SOFT_F16_H
#define TILEPOOL_KERNELS_SIMD_SOFT_F16_H

#include "src/kernels/simd/minifloat.h"

INLINE vf widen_f16(vi x) { return minifloat_decode(widen_u16(x), MINIFLOAT_F16); }
INLINE vi narrow_f16(vf x) { return narrow_16(minifloat_encode(x, MINIFLOAT_F16, false)); }

#endif
