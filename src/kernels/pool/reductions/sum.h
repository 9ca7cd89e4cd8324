/* The average of floats, or of bytes in windows of under 65536 taps. See ../vector/reduction.h. */
#include "src/kernels/pool/reductions/quotient.h"

enum {
    ITEMS = LANES,
    AVERAGES = true,
    NUMBERS_TAPS = false,
    USES_EXTRA = false,
    USES_NOTES = true,
    OF_BYTES = POOL_SOURCE == TP_S8 || POOL_SOURCE == TP_U8
};

#define FOR_CHANNELS
#define FOR_WIDTH
#define FOR_ANY_ORDER
#ifdef POOL_OF_FLOATS
#define FOR_F64_SUMS
#endif

typedef whole_divisor ending;

INLINE ending ending_of(int64_t note, vf column_notes) {
    if (__builtin_constant_p(column_notes[0])) return shared_divisor(note); /* they are all 1 */
    return whole_divisor_of((float)note * column_notes);
}

INLINE acc identity(const state *s) { return (void)s, (acc){.value = vf_splat(0)}; }

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    return (acc){.value =
                     OF_BYTES ? (vf)load_ints(source_type(s), from, n) : load_source(s, from, n)};
}

INLINE void watch(state *s, acc a, acc b) { (void)s, (void)a, (void)b; }

INLINE acc combine(const state *s, acc a, acc b) {
    return (void)s, (acc){.value = OF_BYTES ? (vf)((vu)a.value + (vu)b.value) : a.value + b.value};
}

INLINE void emit_mean(state *s, vf mean, spot to, int64_t n) {
    if (LIKELY(s->plain) && POOL_SOURCE == TP_BF16) {
        store_bits(s, to, narrow_high(round_to_high(mean)), n, 2, ITEMS);
    } else if (LIKELY(s->plain)) {
        store_as(s, source_type(s), mean, to, n);
    } else {
        store_result(s, mean, to, n);
    }
}

INLINE void emit(state *s, acc a, ending end, spot to, int64_t n) {
    emit_mean(
        s, OF_BYTES ? exact_quotient(vf_from_int((vi)a.value), end) : float_quotient(a.value, end),
        to, n);
}

INLINE bool went_well(const state *s) { return (void)s, true; }
