/* What the kernels for strips share. See ../strips.h. */
#include "src/kernels/pool/strips.h"

enum { MOST_TAPS = 5 };

/* Constants, in each kernel that is built. */
typedef struct {
    int kernel, stride;
    bool edge; /* taps may lie in padding, or the strip is short of a vector */
} shape;

/* What is the same for every row of every strip in a run. */
typedef struct {
    const tpi_pool_call *call;
    int64_t tap_bytes;
    int64_t results, ahead;
    vmask real[MOST_TAPS]; /* along the width, at an edge: the lanes of each load */
} row_taps;

INLINE spot first_spot(const tpi_strips *strips) { return (spot){strips->value, strips->index}; }

INLINE spot_step step_of(const tpi_strip_step *step) {
    return (spot_step){step->value, step->index};
}

INLINE row_taps row_taps_of(const tpi_pool_call *call, const tpi_strips *strips) {
    return (row_taps){.call = call,
                      .tap_bytes = strips->tap_bytes[TPI_WIDTH],
                      .ahead = strips->ahead.from,
                      .results = ITEMS};
}

/* Along the width a row takes as many loads as the kernel has taps. At a stride, load k starts this
 * many elements after the first tap; and of one that overlaps the others, one lane is new. */
INLINE int64_t strided_load(int k, shape form) {
    int64_t overlap = form.kernel - form.stride;
    return k < overlap ? 0 : overlap + (k - overlap) * LANES;
}

INLINE acc combine_all(state *s, const acc *taps, int count, int64_t tap_spacing) {
    acc total = taps[0];
    UNROLLED
    for (int k = 1; k < count; k++) total = combine(s, total, at_tap(taps[k], k * tap_spacing));
    return total;
}

INLINE void unzip(acc a, acc b, acc *even, acc *odd) {
    *even = (acc){.value = vf_even(a.value, b.value)};
    *odd = (acc){.value = vf_odd(a.value, b.value)};
}

/* Turns the loads of a strided row into its taps. */
INLINE void sort_lanes(acc taps[MOST_TAPS], shape form) {
    if (form.stride == 4) {
        acc evens[2], odds[2];
        unzip(taps[0], taps[1], &evens[0], &odds[0]);
        unzip(taps[2], taps[3], &evens[1], &odds[1]);
        unzip(evens[0], evens[1], &taps[0], &taps[2]);
        unzip(odds[0], odds[1], &taps[1], &taps[3]);
    } else if (form.stride == 2) {
        acc *last = &taps[form.kernel - 2];
        unzip(last[0], last[1], &last[0], &last[1]);
        if (form.kernel == 3) taps[0].value = vf_slide(taps[0].value, taps[2].value);
    }
}

/* Reduces one source row along the width. */
INLINE acc reduce_row(state *s, const row_taps *row, const char *from, shape form) {
    acc taps[MOST_TAPS];
    const bool strided = form.stride > 1;
    UNROLLED
    for (int k = 0; k < form.kernel; k++) {
        const char *at =
            from + (strided ? strided_load(k, form) * source_bytes(s) : k * row->tap_bytes);
        taps[k] = form.edge ? load_real(s, row->call, at, row->real[k]) : acc_load(s, at, ITEMS);
        if (k >= form.kernel - form.stride) __builtin_prefetch(at + row->ahead);
    }
    /* An inner strip's first taps were watched by those before it. */
    const int watched = form.edge ? 0 : form.kernel - form.stride;
    watch_each(s, taps + watched, form.kernel - watched);
    if (strided) sort_lanes(taps, form);
    return combine_all(s, taps, form.kernel, 1);
}
