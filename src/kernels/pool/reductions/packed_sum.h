/* The plain average of bytes in windows of up to 256 taps, a whole vector of them at a time.
 * acc.value sums the even bytes in 16 bits, and acc.extra the odd. See ../vector/reduction.h. */
#include "src/kernels/pool/reductions/quotient.h"

enum {
    ITEMS = VECTOR_BYTES,
    AVERAGES = true,
    NUMBERS_TAPS = false,
    USES_EXTRA = true,
    USES_NOTES = true,
    IS_SIGNED = POOL_SOURCE == TP_S8
};

#define FOR_CHANNELS

typedef int16_t signed_halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

typedef struct {
    whole_divisor by;
    bool has_ties; /* that an inexact reciprocal could break wrongly */
} ending;

/* Across channels the columns' share is in the note. */
INLINE ending ending_of(int64_t note, vf column_notes) {
    (void)column_notes;
    return (ending){shared_divisor(note), !(note & 1) && (note & (note - 1))};
}

INLINE acc identity(const state *s) { return (void)s, (acc){.value = vf_splat(0)}; }

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    halves pairs = (halves)vf_held((vf)load_bytes(from, n));
    if (!IS_SIGNED) return (void)s, (acc){(vf)(pairs & 0xff), (vi)(pairs >> 8)};
    return (acc){(vf)((signed_halves)(pairs << 8) >> 8), (vi)((signed_halves)pairs >> 8)};
}

INLINE void watch(state *s, acc a, acc b) { (void)s, (void)a, (void)b; }

INLINE acc combine(const state *s, acc a, acc b) {
    (void)s;
    return (acc){(vf)((halves)a.value + (halves)b.value), (vi)((halves)a.extra + (halves)b.extra)};
}

/* The means of the low or the high halves of the lanes, in their low bytes. */
INLINE vu mean_bytes(vu sums, bool high, const ending *end, bool has_ties) {
    const vf anchor = vf_splat(0x1.8p23F); /* rounds what it is added to, into its low bits */
    vf sum = vf_from_int(IS_SIGNED ? (vi)(high ? sums : sums << 16) >> 16
                                   : (vi)(high ? sums >> 16 : sums & 0xffff));
    return (vu)(has_ties ? exact_quotient(sum, end->by) + anchor
                         : vf_mul_add(sum, end->by.reciprocal, anchor)) &
           0xff;
}

INLINE vu all_means(acc a, const ending *end, bool has_ties) {
    return mean_bytes((vu)a.value, false, end, has_ties) |
           mean_bytes((vu)a.extra, false, end, has_ties) << 8 |
           mean_bytes((vu)a.value, true, end, has_ties) << 16 |
           mean_bytes((vu)a.extra, true, end, has_ties) << 24;
}

INLINE void emit(state *s, acc a, ending end, spot to, int64_t n) {
    store_bits(s, to, (vi)(end.has_ties ? all_means(a, &end, true) : all_means(a, &end, false)), n,
               1, ITEMS);
}

INLINE bool went_well(const state *s) { return (void)s, true; }
