/* The exact average of integers, summed in 64 bits: acc.value is the low half, and acc.extra the
 * high. See ../vector/reduction.h. */
enum { ITEMS = LANES, AVERAGES = true, NUMBERS_TAPS = false, USES_EXTRA = true, USES_NOTES = true };

#define FOR_ANY_ORDER

typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));

/* The divisor is their product. */
typedef struct {
    int64_t note;
    vf column_notes;
} ending;

INLINE ending ending_of(int64_t note, vf column_notes) { return (ending){note, column_notes}; }
INLINE acc identity(const state *s) { return (void)s, (acc){.value = vf_splat(0)}; }

INLINE acc acc_load(const state *s, const void *from, int64_t n) {
    vi x = load_ints(s->source, from, n);
    return (acc){(vf)x, x >> 31};
}

INLINE void watch(state *s, acc a, acc b) { (void)s, (void)a, (void)b; }

INLINE acc combine(const state *s, acc a, acc b) {
    vu low = (vu)a.value + (vu)b.value;
    return (void)s, (acc){(vf)low, (vi)((vu)a.extra + (vu)b.extra - (vu)(low < (vu)a.value))};
}

static int32_t rounded_quotient(int64_t sum, int64_t divisor) {
    int64_t quotient = tpi_floor_div(sum, divisor), below = sum % divisor;
    if (below < 0) below += divisor;
    int64_t above = divisor - below;
    quotient += below > above || (below == above && (quotient & 1));
    return (int32_t)tpi_clamp(quotient, INT32_MIN, INT32_MAX);
}

/* Under a divisor of 2^20 a double tells every quotient within int32 from a tie. */
INLINE vi rounded_means(acc a, const doubles *means, ending end, int64_t n) {
    vi rounded = {0};
    if (mask_any(vf_ge((float)end.note * end.column_notes, vf_splat(0x1p20F)))) {
        for (int64_t i = 0; i < n; i++) {
            uint64_t sum = (uint64_t)(uint32_t)a.extra[i] << 32 | ((vu)a.value)[i];
            rounded[i] = rounded_quotient((int64_t)sum, end.note * (int64_t)end.column_notes[i]);
        }
        return rounded;
    }
    doubles whole = (*means + 0x1.8p52) - 0x1.8p52;
    for (int i = 0; i < LANES; i++) {
        double capped = whole[i] < INT32_MAX ? whole[i] : INT32_MAX;
        rounded[i] = (int32_t)(capped > INT32_MIN ? capped : INT32_MIN);
    }
    return rounded;
}

static __attribute__((noinline)) void emit(state *s, acc a, ending end, spot to, int64_t n) {
    vi low = (vi)a.value, high = (vi)((vu)a.extra + ((vu)low >> 31));
    doubles sums = CONVERT_INTS(high, doubles) * 0x1p32 + CONVERT_INTS(low, doubles);
    doubles means = sums / (__builtin_convertvector(end.column_notes, doubles) * (double)end.note);
    if (result_type(s) == TP_F32) {
        store_floats(TP_F32, to.value, __builtin_convertvector(means, vf), n, false);
        return;
    }
    vi x = rounded_means(a, &means, end, n);
    if (result_type(s) == TP_S32) {
        store_ints(TP_S32, to.value, x, n);
    } else {
        store_floats(result_type(s), to.value, vf_from_int(x), n, false);
    }
}

INLINE bool went_well(const state *s) { return (void)s, true; }
