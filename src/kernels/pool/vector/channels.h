/* The rolling method across channels. A strip is a few columns wide, so that neighbours share their
 * loads. See ../strips.h. */

/* As many as leave half of the registers for the row that is being loaded. */
#define STRIP_COLUMNS(kernel, stride)                                                              \
    AT_MOST((stride) > 1    ? 1                                                                    \
            : (kernel) == 3 ? 2                                                                    \
                            : TPI_MOST_STRIP_COLUMNS,                                              \
            (VECTOR_BYTES == 64 ? 16 : 8) / (((kernel)-1) * (1 + USES_EXTRA)))
#define AT_MOST(limit, number) ((number) < (limit) ? (number) : (limit))

typedef struct {
    acc of[TPI_MOST_STRIP_COLUMNS];
} strip_row;

/* What is the same for every strip of a run. */
typedef struct {
    vi real[TPI_MOST_STRIP_TAPS];
    ending whole[TPI_MOST_STRIP_COLUMNS];
    int64_t bytes[TPI_MOST_STRIP_TAPS];
    spot_step to[TPI_MOST_STRIP_COLUMNS];
    int32_t numbers[TPI_MOST_STRIP_TAPS];
} strip_columns;

INLINE int columns_of(shape form) { return STRIP_COLUMNS(form.kernel, form.stride); }
INLINE int endings_of(shape form) { return form.edge ? columns_of(form) : 1; }
INLINE int loads_of(shape form) { return (columns_of(form) - 1) * form.stride + form.kernel; }

/* At stride 1, two windows of a max share all their taps but two. A sum's order must not depend on
 * where its strip begins. */
INLINE strip_row reduce_columns(const state *s, const acc *taps, shape form) {
    strip_row row;
    UNROLLED
    for (int i = 0; i < columns_of(form); i++) {
        const acc *own = taps + i * form.stride;
        if (AVERAGES || form.stride > 1) {
            row.of[i] = own[0];
            UNROLLED
            for (int k = 1; k < form.kernel; k++) row.of[i] = combine(s, row.of[i], own[k]);
            continue;
        }
        const acc *shared = taps + (i | 1);
        acc both = combine(s, shared[0], shared[1]);
        if (form.kernel == 5) both = combine(s, both, combine(s, shared[2], shared[3]));
        row.of[i] = i & 1 ? combine(s, both, own[form.kernel - 1]) : combine(s, own[0], both);
    }
    return row;
}

/* A tap in padding repeats the nearest real one, which only a sum must discard. */
INLINE strip_row load_columns(state *s, const strip_columns *columns, const char *from,
                              bool is_real, int64_t ahead, shape form) {
    acc taps[TPI_MOST_STRIP_TAPS];
    if (!LIKELY(is_real)) {
        strip_row none;
        UNROLLED
        for (int i = 0; i < columns_of(form); i++) none.of[i] = identity(s);
        return none;
    }
    from = as_base(from);
    UNROLLED
    for (int k = 0; k < loads_of(form); k++) {
        taps[k] = acc_load(s, from + columns->bytes[k], ITEMS);
        if (AVERAGES && form.edge)
            taps[k] =
                (acc){(vf)((vi)taps[k].value & columns->real[k]), taps[k].extra & columns->real[k]};
    }
    watch_each(s, taps, loads_of(form));
    UNROLLED
    for (int k = 0; k < loads_of(form); k++) taps[k] = at_tap(taps[k], columns->numbers[k]);
    if (ahead) {
        from = as_base(from + ahead);
        UNROLLED
        for (int k = 0; k < columns_of(form) * form.stride; k++)
            __builtin_prefetch(from + k * ITEMS * source_bytes(s));
    }
    return reduce_columns(s, taps, form);
}

/* From the last column to the first, since those past the box's end land on its last. */
INLINE void emit_each_column(state *s, const strip_columns *columns, strip_row row,
                             const ending *ends, spot to, shape form) {
    UNROLLED
    for (int i = columns_of(form) - 1; i >= 0; i--)
        emit(s, at_tap(row.of[i], -i * form.stride), ends[form.edge ? i : 0],
             spot_moved(to, columns->to[i], 1), ITEMS);
}

/* The usual way to finish gets code of its own. */
INLINE void emit_columns(state *s, const strip_columns *columns, strip_row row, const ending *ends,
                         spot to, shape form) {
    if (LIKELY(is_usual(s))) { // NOLINT(bugprone-branch-clone)
        emit_each_column(s, columns, row, ends, to, form);
    } else {
        emit_each_column(s, columns, row, ends, to, form);
    }
}

INLINE void find_endings(const tpi_strips *strips, int64_t rows_note, ending *ends, shape form) {
    UNROLLED
    for (int i = 0; i < endings_of(form); i++)
        ends[i] =
            ending_of_note(USES_NOTES ? strips->note * rows_note * strips->columns.notes[i] : 0);
}

/* Each of `begun` is a window that has had some of its rows: the first one most of them. The first
 * turns only begin windows. */
INLINE void roll_columns(state *s, const tpi_strips *strips, const strip_columns *columns,
                         const char *from, spot to, tpi_strip_step later, shape form) {
    const int kept = (form.kernel - 1) / form.stride;
    const int64_t row_bytes = strips->down.from, ahead = later.from, rows = strips->rows;
    const uint64_t height = (uint64_t)strips->height;
    strip_row begun[MOST_TAPS - 1];
    UNROLLED
    for (int k = 0; k < kept; k++) {
        UNROLLED
        for (int i = 0; i < columns_of(form); i++) begun[k].of[i] = identity(s);
    }
    int64_t y = strips->top;
    for (int64_t output = -kept; output < rows; output++) {
        if (form.stride == 2 && output >= 0) {
            const strip_row row = load_columns(s, columns, from, (uint64_t)y < height, ahead, form);
            UNROLLED
            for (int i = 0; i < columns_of(form); i++)
                begun[0].of[i] = combine(s, begun[0].of[i], at_tap(row.of[i], form.kernel));
            y++, from += row_bytes;
        }
        const strip_row row = load_columns(s, columns, from, (uint64_t)y < height, ahead, form);
        y++, from += row_bytes;
        strip_row ended;
        UNROLLED
        for (int i = 0; i < columns_of(form); i++) {
            ended.of[i] =
                combine(s, begun[0].of[i], at_tap(row.of[i], (form.kernel - 1) * form.kernel));
            UNROLLED
            for (int k = 1; k < kept; k++)
                begun[k - 1].of[i] =
                    combine(s, begun[k].of[i], at_tap(row.of[i], (kept - k) * form.kernel));
            begun[kept - 1].of[i] = row.of[i];
        }
        if (output < 0) continue;
        ending ends[TPI_MOST_STRIP_COLUMNS];
        UNROLLED
        for (int i = 0; i < endings_of(form); i++) ends[i] = columns->whole[i];
        if (USES_NOTES && !LIKELY(y >= form.kernel && (uint64_t)y <= height))
            find_endings(strips, strips->spans[output * strips->span_step].note, ends, form);
        emit_columns(s, columns, ended, ends, to, form);
        if (later.value) {
            UNROLLED
            for (int i = 0; i < columns_of(form); i++)
                __builtin_prefetch(to.value + later.value + i * ITEMS * source_bytes(s));
        }
        to = spot_moved(to, (spot_step){strips->down.value, strips->down.index}, 1);
    }
}

INLINE bool across_channels(const tpi_pool_call *call, const tpi_strips *strips, shape form) {
    state s = bypassing_state_of(call, VECTOR_BYTES == TPI_CACHE_LINE);
    strip_columns columns;
    UNROLLED
    for (int k = 0; k < loads_of(form); k++) {
        const int64_t place = strips->columns.places[k];
        columns.bytes[k] =
            k ? (place - strips->columns.places[0]) * strips->tap_bytes[TPI_WIDTH] : 0;
        columns.numbers[k] = (int32_t)place;
        columns.real[k] = vi_splat(place == k ? -1 : 0);
    }
    UNROLLED
    for (int i = 0; i < columns_of(form); i++) {
        const int64_t steps =
            i ? tpi_min(i, strips->columns.outputs - 1) * strips->columns.apart : 0;
        columns.to[i] = (spot_step){steps * call->result.pixel, steps * call->indices.pixel};
    }
    find_endings(strips, strips->whole_height_note, columns.whole, form);
    for (int64_t j = 0; j < strips->outer.count; j++) {
        const char *from = strips->from + j * strips->outer.step.from;
        spot to = spot_moved(first_spot(strips), step_of(&strips->outer.step), j);
        tpi_strip_step later = strips->ahead;
        for (int64_t left = strips->inner.count; left > 0; left--) {
            roll_columns(&s, strips, &columns, from, to, later, form);
            later.from += strips->gain.from, later.value += strips->gain.value;
            from += strips->inner.step.from;
            to = spot_moved(to, step_of(&strips->inner.step), 1);
        }
    }
    return went_well(&s);
}
