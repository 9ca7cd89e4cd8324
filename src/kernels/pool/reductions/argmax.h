/* The maximum and its tap, met in order. It gives up on a NaN, and on a window where no tap beats
 * the lowest value, whose index padding could win. See ../vector/reduction.h. */
#include "src/kernels/pool/reductions/float_max.h"

enum { NUMBERS_TAPS = true, USES_EXTRA = true };

#define FOR_CHANNELS
#define FOR_WIDTH

INLINE acc combine(const state *s, acc a, acc b) {
    (void)s;
    const vmask wins = vf_gt(b.value, a.value);
    return (acc){vf_loose_max(a.value, b.value), vi_select(wins, b.extra, a.extra)};
}

#define HAS_MERGE
INLINE acc merge(const state *s, acc a, acc b) {
    const vmask ties_earlier = mask_and(vf_eq(a.value, b.value), vi_gt(a.extra, b.extra));
    return (acc){combine(s, a, b).value,
                 vi_select(mask_or(vf_gt(b.value, a.value), ties_earlier), b.extra, a.extra)};
}

INLINE void emit(state *s, acc a, ending end, spot to, int64_t n) {
    (void)end;
    bool whole = __builtin_constant_p(n) && n == LANES;
    s->least = vf_min(s->least, whole ? a.value : vf_select(lanes_below(n), a.value, s->least));
    store_maximum(s, a.value, to, n);
    store_index(s, a.extra, to, n);
}

INLINE bool went_well(const state *s) {
    return !watch_saw_nan(s->nans) && !mask_any(vf_ge(lowest(s), s->least));
}
