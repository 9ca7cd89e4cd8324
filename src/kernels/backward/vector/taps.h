/* u8 window indices, and the numbers of the taps that they may name. */
#ifndef TILEPOOL_KERNELS_BACKWARD_VECTOR_TAPS_H
#define TILEPOOL_KERNELS_BACKWARD_VECTOR_TAPS_H

#include "src/kernels/lanes.h"

/* In all of these, a lane that is not `real` names no tap, and no tap has the number 255. */
#ifdef HAS_BYTE_MASKS

typedef vbytes vtaps;

INLINE vtaps taps_of(vi bytes) { return first_lanes_of_bytes(bytes); }
INLINE vtaps tap_number(vmask real, int32_t number) {
    return (void)real, (uint8_t)number + (vtaps){0};
}
INLINE vmask taps_eq(vmask real, vtaps a, vtaps b) { return bytes_eq(real, a, b); }
INLINE vtaps taps_minus(vtaps taps, int32_t number) { return taps - (uint8_t)number; }

/* A difference wraps, so it could be NO_TAP. */
enum { NO_TAP = UINT8_MAX };
INLINE vtaps short_of_no_tap(vtaps taps) { return bytes_min(taps, NO_TAP - 1 + (vtaps){0}); }

#else

typedef vi vtaps;

enum { NO_TAP = -1024 };

INLINE vtaps taps_of(vi bytes) { return widen_u8(bytes); }
INLINE vtaps tap_number(vmask real, int32_t number) {
    return vi_select(real, vi_splat(number), vi_splat(NO_TAP));
}
INLINE vmask taps_eq(vmask real, vtaps a, vtaps b) { return (void)real, vi_eq(a, b); }
INLINE vtaps taps_minus(vtaps taps, int32_t number) { return taps - number; }
INLINE vtaps short_of_no_tap(vtaps taps) { return taps; }

#endif

INLINE vtaps load_taps(const void *from) { return taps_of(load_bytes(from, LANES)); }

#endif
