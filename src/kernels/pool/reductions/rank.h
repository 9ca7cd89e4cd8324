/* The maximum and its tap, exactly, for any type, data and order of meeting: each tap becomes an
 * integer key, and tap numbers break ties. See ../vector/reduction.h. */
enum {
    ITEMS = LANES,
    AVERAGES = false,
    NUMBERS_TAPS = true,
    USES_EXTRA = true,
    USES_NOTES = true,
    NAN_KEY = INT32_MAX
};

#define FOR_ANY_ORDER

/* The window's first real tap, or 0. */
typedef vi ending;

INLINE ending ending_of(int64_t note, vf column_notes) {
    vi first = (vi)((vu)vf_to_int(column_notes) + (uint32_t)note);
    return note < 0 ? vi_splat(0) : vi_select(vf_ge(column_notes, vf_splat(0)), first, vi_splat(0));
}

/* Turns a float's bits into an integer of the same order, and back. */
INLINE vi flip_negatives(vi bits) { return bits ^ ((bits >> 31) & INT32_MAX); }

INLINE acc identity(const state *s) {
    bool integer = tpi_type_is_integer(s->source);
    return (acc){.value = (vf)(integer ? vf_to_int(lowest(s)) : flip_negatives((vi)lowest(s)))};
}

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    if (tpi_type_is_integer(s->source)) return (acc){.value = (vf)load_ints(s->source, from, n)};
    vf x = s->source == TP_F32    ? load_floats(TP_F32, from, n)
           : s->source == TP_BF16 ? load_floats(TP_BF16, from, n)
                                  : load_floats(TP_F16, from, n);
    /* Adding 0 makes the two zeros one. */
    vi key = flip_negatives((vi)(vf_max(x, lowest(s)) + 0.0F));
    if (s->call->op->nan == TP_NAN_PROPAGATE) key = vi_select(vf_is_nan(x), vi_splat(NAN_KEY), key);
    return (acc){.value = (vf)key};
}

INLINE void watch(state *s, acc a, acc b) { (void)s, (void)a, (void)b; }

/* Of equal taps the first wins, but of NaNs the last. */
INLINE acc combine(const state *s, acc a, acc b) {
    vi x = (vi)a.value, y = (vi)b.value;
    vi lead = (vi)((vu)a.extra - (vu)b.extra);
    vi last_ordinary = vi_splat(s->source == TP_S32 ? NAN_KEY : NAN_KEY - 1);
    lead = vi_select(vi_gt(x, last_ordinary), (vi)(-(vu)lead), lead);
    vmask wins = mask_or(vi_gt(y, x), mask_and(vi_eq(x, y), vi_gt(lead, vi_splat(0))));
    return (acc){(vf)vi_max(x, y), vi_select(wins, b.extra, a.extra)};
}

INLINE void emit(state *s, acc a, ending first_tap, spot to, int64_t n) {
    vi key = (vi)a.value;
    if (s->index_bytes) {
        store_index(s, vi_select(vi_eq(key, (vi)identity(s).value), first_tap, a.extra), to, n);
    }
    bool integer = tpi_type_is_integer(s->source);
    if (integer && result_type(s) == s->source) {
        store_ints(s->source, to.value, key, n);
    } else {
        vf x = integer ? vf_from_int(key) : (vf)flip_negatives(key);
        store_floats(result_type(s), to.value, x, n, false);
    }
}

INLINE bool went_well(const state *s) { return (void)s, true; }
