/* The maximum, of data with no NaN. See ../vector/reduction.h. */
#include "src/kernels/pool/reductions/float_max.h"

enum { NUMBERS_TAPS = false, USES_EXTRA = false };

#define FOR_CHANNELS
#define FOR_WIDTH
#define FOR_ANY_ORDER

INLINE acc combine(const state *s, acc a, acc b) {
    return (void)s, (acc){.value = vf_loose_max(a.value, b.value)};
}

INLINE void emit(state *s, acc a, ending end, spot to, int64_t n) {
    (void)end;
    store_maximum(s, a.value, to, n);
}

INLINE bool went_well(const state *s) { return !watch_saw_nan(s->nans); }
