/* What the fast max and the fast argmax share: taps are compared as floats, by instructions that
 * may lose a NaN, so a watch looks out for one. */
enum { ITEMS = LANES, AVERAGES = false, USES_NOTES = false };

typedef int ending;

INLINE ending ending_of(int64_t note, vf column_notes) { return (void)note, (void)column_notes, 0; }

INLINE acc identity(const state *s) {
    tp_type type = source_type(s);
    vf least = vf_splat(tpi_type_is_integer(type) ? tpi_type_lowest(type) : -INFINITY);
#ifdef MAX_RAISES_INVALID
    least = vf_held(least); /* or a compiler might drop the max of a lone tap with it */
#endif
    return (acc){.value = least};
}

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    return (acc){.value = vf_held(load_source(s, from, n))};
}

#define WATCHES_FLOATS
INLINE void watch(state *s, acc a, acc b) {
    if (!tpi_type_is_integer(source_type(s))) s->nans = watch_pair(s->nans, a.value, b.value);
}

/* A tap's own value needs no rounding. */
INLINE void store_maximum(const state *s, vf x, spot to, int64_t n) {
    tp_type type = source_type(s);
    if (!LIKELY(s->plain)) {
        store_result(s, vf_max(x, lowest(s)), to, n);
    } else if (type == TP_BF16) {
        store_bits(s, to, narrow_high((vu)x), n, 2, ITEMS);
    } else if (tpi_type_is_integer(type)) {
        store_ints(type, to.value, vf_to_int(x), n);
    } else {
        store_as(s, type, x, to, n);
    }
}
