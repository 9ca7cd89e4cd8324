/* The plain maximum of a narrow type, with a whole vector of it at a time. Floats are compared as
 * integer keys on which every NaN wins. See ../vector/reduction.h. */
enum {
    IS_FLOAT = POOL_SOURCE == TP_BF16 || POOL_SOURCE == TP_F16,
    ITEMS = IS_FLOAT ? VECTOR_BYTES / 2 : VECTOR_BYTES,
    AVERAGES = false,
    NUMBERS_TAPS = false,
    USES_EXTRA = false,
    USES_NOTES = false,
    /* Flipping a negative's magnitude orders the bits. Lowering them by this much then wraps the
     * negative NaNs round to the top, and leaves minus infinity at the bottom. */
    NEGATIVE_NANS = POOL_SOURCE == TP_BF16 ? 0x7f : 0x3ff
};

#define FOR_CHANNELS

typedef int16_t signed_halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));
typedef int ending;

INLINE ending ending_of(int64_t note, vf column_notes) { return (void)note, (void)column_notes, 0; }
INLINE halves flip_negatives(halves x) { return x ^ ((halves)((signed_halves)x >> 15) & 0x7fff); }

INLINE acc identity(const state *s) {
    uint32_t bits = IS_FLOAT ? 0x80008000 : source_type(s) == TP_S8 ? 0x80808080 : 0;
    return (acc){.value = (vf)vi_splat((int32_t)bits)};
}

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    vi bits = load_bytes(from, n * source_bytes(s));
    return (acc){.value = IS_FLOAT ? (vf)(flip_negatives((halves)bits) - NEGATIVE_NANS) : (vf)bits};
}

INLINE void watch(state *s, acc a, acc b) { (void)s, (void)a, (void)b; }

INLINE acc combine(const state *s, acc a, acc b) {
    vi x = (vi)a.value, y = (vi)b.value;
    if (IS_FLOAT) return (acc){.value = (vf)max_s16(x, y)};
    return (acc){.value = (vf)(source_type(s) == TP_S8 ? max_s8(x, y) : max_u8(x, y))};
}

INLINE void emit(state *s, acc a, ending end, spot to, int64_t n) {
    (void)end;
    vi bits = IS_FLOAT ? (vi)flip_negatives((halves)a.value + NEGATIVE_NANS) : (vi)a.value;
    store_bits(s, to, bits, n, source_bytes(s), ITEMS);
}

INLINE bool went_well(const state *s) { return (void)s, true; }
