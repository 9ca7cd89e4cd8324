/* The plain average of bf16, a whole vector of it at a time: acc.value sums the even elements as
 * f32, and acc.extra the odd, so nothing is shuffled. See ../vector/reduction.h. */
#include "src/kernels/pool/reductions/quotient.h"

enum {
    ITEMS = 2 * LANES,
    AVERAGES = true,
    NUMBERS_TAPS = false,
    USES_EXTRA = true,
    USES_NOTES = true
};

#define FOR_CHANNELS

typedef whole_divisor ending;

/* Across channels the columns' share is in the note. */
INLINE ending ending_of(int64_t note, vf column_notes) {
    return (void)column_notes, shared_divisor(note);
}

INLINE acc identity(const state *s) { return (void)s, (acc){.value = vf_splat(0)}; }

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    const vu pairs = (vu)vf_held((vf)load_bytes(from, 2 * n));
    return (void)s, (acc){(vf)(pairs << 16), (vi)(pairs & 0xffff0000)};
}

INLINE void watch(state *s, acc a, acc b) { (void)s, (void)a, (void)b; }

INLINE acc combine(const state *s, acc a, acc b) {
    return (void)s, (acc){a.value + b.value, (vi)((vf)a.extra + (vf)b.extra)};
}

INLINE void emit(state *s, acc a, ending end, spot to, int64_t n) {
    const vu even = round_to_high(float_quotient(a.value, end));
    const vu odd = round_to_high(float_quotient((vf)a.extra, end));
    store_bits(s, to, (vi)(even >> 16 | (odd & 0xffff0000)), n, 2, ITEMS);
}

INLINE bool went_well(const state *s) { return (void)s, true; }
