/* The maximum of bytes and its tap, in one integer: the byte on top, and below it a number that
 * falls as the tap's rises. See ../vector/reduction.h. */
enum {
    ITEMS = LANES,
    AVERAGES = false,
    NUMBERS_TAPS = true,
    USES_EXTRA = false,
    USES_NOTES = false,
    TAG_BITS = 22,
    TAP_ZERO = 1 << (TAG_BITS - 1), /* taps may count from the middle of a window */
    PADDING = -256
};

#define FOR_CHANNELS
#define FOR_WIDTH

typedef int ending;

INLINE ending ending_of(int64_t note, vf column_notes) { return (void)note, (void)column_notes, 0; }
INLINE acc tagged(vi bytes) { return (acc){.value = (vf)(((vu)bytes << TAG_BITS) + TAP_ZERO)}; }
INLINE acc identity(const state *s) { return (void)s, tagged(vi_splat(PADDING)); }

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    return tagged(load_ints(source_type(s), from, n));
}

INLINE void watch(state *s, acc a, acc b) { (void)s, (void)a, (void)b; }

INLINE acc combine(const state *s, acc a, acc b) {
    return (void)s, (acc){.value = (vf)vi_max((vi)a.value, (vi)b.value)};
}

INLINE void emit(state *s, acc a, ending end, spot to, int64_t n) {
    (void)end;
    const vi best = (vi)a.value >> TAG_BITS, tap = TAP_ZERO - ((vi)a.value & (2 * TAP_ZERO - 1));
    const vi value = vi_max(best, vi_splat((int32_t)tpi_type_lowest(source_type(s))));
    if (LIKELY(s->plain)) {
        store_ints(source_type(s), to.value, value, n);
    } else {
        store_result(s, vf_from_int(value), to, n);
    }
    store_index(s, vi_select(vi_eq(best, value), tap, vi_splat(0)), to, n);
}

INLINE bool went_well(const state *s) { return (void)s, true; }
