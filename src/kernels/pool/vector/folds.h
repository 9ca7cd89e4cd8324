/* The folds method: the runs of a stretch. See ../folds.h. */
#include "src/kernels/pool/folds.h"

/* Enough to hide the latency of a step, in half of the registers. */
enum { ABREAST = VECTOR_BYTES < 64 && USES_EXTRA ? TPI_MOST_ABREAST / 2 : TPI_MOST_ABREAST };

INLINE spot listed_spot(spot stretch, const tpi_listed_vector *vector) {
    return (spot){stretch.value + vector->value,
                  NUMBERS_TAPS ? stretch.index + vector->index : NULL};
}

/* One of the rows of results that a fold repeats for. */
typedef struct {
    const char *from;
    spot to;
} fold_row;

INLINE fold_row first_row(const tpi_fold *fold) {
    return (fold_row){fold->from, {fold->value, fold->index}};
}

INLINE fold_row next_row(const tpi_fold *fold, fold_row row) {
    return (fold_row){row.from + fold->down.from, listed_spot(row.to, &fold->down)};
}

/* The real taps of a small window. */
typedef struct {
    int64_t bytes[TPI_FEW_TAPS], fetched[TPI_FEW_TAPS];
    int32_t numbers[TPI_FEW_TAPS];
} tap_list;

INLINE void list_taps(const tpi_axis *axes, const tpi_fold *fold, const tpi_run *run,
                      tap_list *taps) {
    for (int64_t d = 0, t = 0; d < fold->slices; d++) {
        for (int64_t h = 0; h < fold->rows; h++) {
            for (int64_t k = 0; k < run->taps; k++, t++) {
                const int64_t row =
                    d * fold->tap_bytes[TPI_DEPTH] + h * fold->tap_bytes[TPI_HEIGHT];
                taps->bytes[t] = row + k * fold->tap_bytes[TPI_WIDTH];
                taps->fetched[t] = row + k * fold->ahead_tap_bytes;
                if (!NUMBERS_TAPS) continue;
                taps->numbers[t] =
                    (int32_t)(fold->first_tap + run->first_tap + k +
                              (d * axes[TPI_HEIGHT].kernel + h) * axes[TPI_WIDTH].kernel);
            }
        }
    }
}

INLINE void fold_window(state *s, const char *from, const tap_list *listed, ending end, spot to,
                        int count) {
    acc taps[TPI_FEW_TAPS];
    UNROLLED
    for (int t = 0; t < count; t++) taps[t] = acc_load(s, from + (t ? listed->bytes[t] : 0), ITEMS);
    watch_each(s, taps, count);
    acc total = at_tap(taps[0], NUMBERS_TAPS ? listed->numbers[0] : 0);
    UNROLLED
    for (int t = 1; t < count; t++)
        total = combine(s, total, at_tap(taps[t], NUMBERS_TAPS ? listed->numbers[t] : 0));
    emit(s, total, end, to, ITEMS);
}

INLINE void fold_one_by_one(state *s, const tpi_fold *fold, const tpi_run *run,
                            const tap_list *listed, ending end, int64_t ahead, int count) {
    const int64_t fresh = fold->fresh_taps;
    tap_list taps;
    UNROLLED
    for (int t = 0; t < count; t++) {
        taps.bytes[t] = listed->bytes[t];
        if (NUMBERS_TAPS) taps.numbers[t] = listed->numbers[t];
    }
    fold_row row = first_row(fold);
    for (int64_t left = fold->repeats; left > 0; left--, row = next_row(fold, row)) {
        const tpi_listed_vector *vector = run->begin, *const last = run->end;
        do {
            const char *from = as_base(row.from + vector->from);
            fold_window(s, from, &taps, end, listed_spot(row.to, vector), count);
            if (LIKELY(!ahead)) continue;
            if (!s->bypasses) __builtin_prefetch(row.to.value + vector->value + fold->value_ahead);
            from = as_base(from + ahead + vector->lane * fold->ahead_gain);
            __builtin_prefetch(from);
            UNROLLED
            for (int t = 1; t < count; t++) {
                if (t >= fresh) break;
                __builtin_prefetch(from + listed->fetched[t]);
            }
        } while (++vector != last);
    }
}

INLINE void fold_by_count(state *s, const tpi_fold *fold, const tpi_run *run, ending end,
                          int64_t ahead) {
    tap_list taps;
    list_taps(s->call->op->window.axes, fold, run, &taps);
    switch (fold->slices * fold->rows * run->taps) {
    case 2: fold_one_by_one(s, fold, run, &taps, end, ahead, 2); break;
    case 3: fold_one_by_one(s, fold, run, &taps, end, ahead, 3); break;
    case 4: fold_one_by_one(s, fold, run, &taps, end, ahead, 4); break;
    case 5: fold_one_by_one(s, fold, run, &taps, end, ahead, 5); break;
    case 6: fold_one_by_one(s, fold, run, &taps, end, ahead, 6); break;
    case 7: fold_one_by_one(s, fold, run, &taps, end, ahead, 7); break;
    case 8: fold_one_by_one(s, fold, run, &taps, end, ahead, 8); break;
    default: fold_one_by_one(s, fold, run, &taps, end, ahead, TPI_FEW_TAPS);
    }
}

INLINE ending ending_of_run(const tpi_fold *fold, const tpi_run *run) {
    return ending_of_note(USES_NOTES && fold->value ? fold->note * run->note : 1);
}

INLINE bool has_few_taps(const tpi_fold *fold, const tpi_run *run) {
    if (!HAS_SHAPES || fold->kept) return false;
    const int64_t count = fold->slices * fold->rows * run->taps;
    return count >= 2 && count <= TPI_FEW_TAPS;
}

/* With so few taps, the tests for other ways to finish would show. In a function of their own,
 * these loops also keep their taps' offsets in registers. */
static __attribute__((noinline)) bool fold_few_as_usual(const tpi_pool_call *call,
                                                        const tpi_fold *fold, const tpi_run *run) {
    state s = state_of(call);
    s.plain = true, s.index_bytes = NUMBERS_TAPS;
    fold_by_count(&s, fold, run, ending_of_run(fold, run), 0);
    return went_well(&s);
}

INLINE void fold_tap(state *s, const char *from, const int64_t *offsets, int64_t tap, int64_t ahead,
                     acc *totals, int size) {
    /* Half a bundle at a time, where registers are few. */
    const int together = VECTOR_BYTES < 64 || USES_EXTRA ? (size + 1) / 2 : size;
    UNROLLED
    for (int first = 0; first < size; first += together) {
        const int count = size - first < together ? size - first : together;
        acc taps[ABREAST];
        UNROLLED
        for (int i = 0; i < count; i++) {
            taps[i] = acc_load(s, from + offsets[first + i], ITEMS);
            totals[first + i] = combine(s, totals[first + i], at_tap(taps[i], tap));
        }
        watch_each(s, taps, count);
    }
    if (LIKELY(!ahead)) return;
    from = as_base(from + ahead);
    UNROLLED
    for (int i = 0; i < size; i++) __builtin_prefetch(from + offsets[i]);
}

INLINE void fold_source(state *s, const tpi_fold *fold, const tpi_run *run, const char *first,
                        const tpi_listed_vector *bundle, acc *totals, int size) {
    const tpi_axis *axes = s->call->op->window.axes;
    if (run->taps == 0 || fold->rows == 0) return;
    int64_t offsets[ABREAST];
    UNROLLED
    for (int i = 0; i < size; i++) offsets[i] = bundle[i].from;
    for (int64_t d = 0; d < fold->slices; d++) {
        const char *row = first + d * fold->tap_bytes[TPI_DEPTH];
        int64_t first_tap =
            fold->first_tap + run->first_tap + d * axes[TPI_HEIGHT].kernel * axes[TPI_WIDTH].kernel;
        int64_t rows = fold->rows;
        do {
            const char *from = row;
            int64_t tap = NUMBERS_TAPS ? first_tap : 0, left = run->taps;
            do {
                fold_tap(s, from, offsets, tap++, fold->ahead, totals, size);
                from += fold->tap_bytes[TPI_WIDTH];
            } while (--left);
            row += fold->tap_bytes[TPI_HEIGHT];
            first_tap += axes[TPI_WIDTH].kernel;
        } while (--rows);
    }
}

/* Later rows have taps of earlier slices, so ties between groups of rows need a `merge`. */
INLINE bool taps_interleave(const tpi_fold *fold) {
    return NUMBERS_TAPS && USES_EXTRA && fold->slices > 1;
}

/* From the latest block to the first. */
INLINE void join_blocks(const state *s, const tpi_fold *fold, int64_t cell, acc *totals, int size) {
    if (fold->block_count == 0) return;
    UNROLLED
    for (int i = 0; i < size; i++)
        totals[i] = at_tap(totals[i], fold->block_count * fold->block_taps);
    for (int64_t block = fold->block_count - 1; block >= 0; block--) {
        const char *line = as_base(fold->blocks[block] + cell);
        if (taps_interleave(fold)) {
            UNROLLED
            for (int i = 0; i < size; i++)
                totals[i] = merge(
                    s, at_tap(spilled(line + i * ACC_BYTES), block * fold->block_taps), totals[i]);
            continue;
        }
        UNROLLED
        for (int i = 0; i < size; i++)
            totals[i] = combine(s, at_tap(spilled(line + i * ACC_BYTES), block * fold->block_taps),
                                totals[i]);
    }
}

INLINE void emit_bundle(state *s, spot stretch, const tpi_listed_vector *bundle, ending end,
                        const acc *totals, int size) {
    if (LIKELY(is_usual(s))) {
        UNROLLED
        for (int i = 0; i < size; i++)
            emit(s, totals[i], end, listed_spot(stretch, &bundle[i]), ITEMS);
        return;
    }
    /* Through memory, so that all the other ways to finish are built once. */
    char stored[ABREAST * ACC_BYTES];
    UNROLLED
    for (int i = 0; i < size; i++) spill(stored + i * ACC_BYTES, totals[i]);
    _Pragma("GCC unroll 1") for (int i = 0; i < size; i++)
        emit(s, spilled(stored + i * ACC_BYTES), end, listed_spot(stretch, &bundle[i]), ITEMS);
}

INLINE void fold_bundle(state *s, const tpi_fold *fold, const tpi_run *run, fold_row row,
                        const tpi_listed_vector *bundle, ending end, int size) {
    const int64_t cell = (bundle - fold->runs->begin) * ACC_BYTES;
    acc totals[ABREAST];
    UNROLLED
    for (int i = 0; i < size; i++) totals[i] = identity(s);
    const bool interleaves = taps_interleave(fold);
    if (fold->carried && !interleaves) {
        const char *line = as_base(fold->carried + cell);
        UNROLLED
        for (int i = 0; i < size; i++) totals[i] = spilled(line + i * ACC_BYTES);
    }
    fold_source(s, fold, run, row.from, bundle, totals, size);
    if (fold->carried && interleaves) {
        const char *line = as_base(fold->carried + cell);
        UNROLLED
        for (int i = 0; i < size; i++)
            totals[i] = merge(s, spilled(line + i * ACC_BYTES), totals[i]);
    }
    if (fold->kept) {
        char *line = (char *)as_base(fold->kept + cell);
        UNROLLED
        for (int i = 0; i < size; i++) spill(line + i * ACC_BYTES, totals[i]);
    }
    if (!fold->value) return;
    join_blocks(s, fold, cell, totals, size);
    emit_bundle(s, row.to, bundle, end, totals, size);
    if (LIKELY(!fold->ahead) || s->bypasses) return;
    const char *later = as_base(row.to.value + fold->value_ahead);
    UNROLLED
    for (int i = 0; i < size; i++) __builtin_prefetch(later + bundle[i].value);
}

INLINE void fold_in_bundles(state *s, const tpi_fold *fold, const tpi_run *run, ending end) {
    fold_row row = first_row(fold);
    for (int64_t left = fold->repeats;; row = next_row(fold, row)) {
        const tpi_listed_vector *bundle = run->begin;
        for (; run->bundles_end - bundle >= ABREAST; bundle += ABREAST)
            fold_bundle(s, fold, run, row, bundle, end, ABREAST);
        if (bundle != run->bundles_end)
            fold_bundle(s, fold, run, row, bundle, end, tpi_small_bundle(ABREAST));
        if (--left == 0) break;
    }
}

static bool folds(const tpi_pool_call *call, const tpi_fold *fold) {
    state s = bypassing_state_of(call, true);
    bool exact = true;
    for (const tpi_run *run = fold->runs; run != fold->runs_end; run++) {
        if (!has_few_taps(fold, run)) {
            fold_in_bundles(&s, fold, run, ending_of_run(fold, run));
        } else if (is_usual(&s) && !s.bypasses && !fold->ahead) {
            exact &= fold_few_as_usual(call, fold, run);
        } else {
            fold_by_count(&s, fold, run, ending_of_run(fold, run), fold->ahead);
        }
    }
    return exact && went_well(&s);
}
