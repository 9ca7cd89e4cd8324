/* Across channels, loading every tap: the least work where windows do not overlap. */

/* Half of the registers. A long run of each tap's memory suits the prefetchers. */
enum {
    ABREAST = (VECTOR_BYTES == 64 ? 16 : 8) / (1 + USES_EXTRA),
    SOME_ABREAST = ABREAST > 4 ? 4 : 3
};

/* Across channels: reduces `count` strips side by side. */
INLINE void pool_abreast(state *s, const tpi_strips *strips, const char *first, spot to, ending end,
                         int count) {
    const tpi_axis *axes = s->call->op->window.axes;
    const int64_t ahead = strips->ahead, apart = strips->inner.step.from,
                  tap_bytes = strips->tap_bytes[TPI_WIDTH];
    acc totals[ABREAST];
    UNROLLED for (int i = 0; i < count; i++) totals[i] = identity(s);
    for (int64_t d = 0; d < strips->counts[TPI_DEPTH]; d++, first += strips->tap_bytes[TPI_DEPTH]) {
        const char *row = first;
        for (int64_t h = 0; h < strips->counts[TPI_HEIGHT];
             h++, row += strips->tap_bytes[TPI_HEIGHT]) {
            const char *from = row;
            int64_t tap = !NUMBERS_TAPS ? 0
                                        : strips->first_tap + (d * axes[TPI_HEIGHT].kernel + h) *
                                                                  axes[TPI_WIDTH].kernel;
            for (int64_t left = strips->counts[TPI_WIDTH]; left > 0;
                 left--, tap++, from += tap_bytes) {
                acc taps[ABREAST];
                UNROLLED for (int i = 0; i < count; i++) {
                    taps[i] = acc_load(s, from + i * apart, ITEMS);
                    totals[i] = combine(s, totals[i], at_tap(taps[i], tap));
                }
                if (ahead) {
                    UNROLLED for (int i = 0; i < count; i++)
                        __builtin_prefetch(from + i * apart + ahead);
                }
                UNROLLED for (int i = 0; i < count; i += 2)
                    watch(s, taps[i], taps[i + (i + 1 < count)]);
            }
        }
    }
    const spot_step next = step_of(&strips->inner.step);
    if (count <= SOME_ABREAST) {
        UNROLLED for (int i = 0; i < count; i++)
            emit(s, totals[i], end, spot_moved(to, next, i), ITEMS);
        return;
    }
    /* Through memory, so that this loop is built once. */
    acc stored[ABREAST];
    UNROLLED for (int i = 0; i < count; i++) {
        stored[i].value = totals[i].value;
        if (USES_EXTRA) stored[i].extra = totals[i].extra;
    }
    for (int64_t i = 0; i < count; i++, to = spot_moved(to, next, 1))
        emit(s, stored[i], end, to, ITEMS);
}

static bool direct_across_channels(const tpi_pool_call *call, const tpi_strips *strips) {
    state s = state_of(call);
    const ending end = ending_of_note(strips->note);
    /* Many windows abreast would skip through memory, and come back for each tap. */
    const bool adjacent = strips->inner.step.from == ITEMS * source_bytes(&s);
    for (int64_t j = 0; j < strips->outer.count; j++) {
        const char *from = strips->from + j * strips->outer.step.from;
        spot to = spot_moved(first_spot(strips, false), step_of(&strips->outer.step), j);
        for (int64_t left = strips->inner.count, done; left > 0; left -= done) {
            if (left >= ABREAST && adjacent) {
                pool_abreast(&s, strips, from, to, end, (int)(done = ABREAST));
            } else if (left >= SOME_ABREAST) {
                pool_abreast(&s, strips, from, to, end, (int)(done = SOME_ABREAST));
            } else if (left >= 2) {
                pool_abreast(&s, strips, from, to, end, (int)(done = 2));
            } else {
                pool_abreast(&s, strips, from, to, end, (int)(done = 1));
            }
            from += done * strips->inner.step.from;
            to = spot_moved(to, step_of(&strips->inner.step), done);
        }
    }
    return went_well(&s);
}

/* For a whole square window of depth 1. */
INLINE bool direct(const tpi_pool_call *call, const tpi_strips *strips, shape form) {
    if (form.edge || strips->counts[TPI_DEPTH] != 1 || strips->counts[TPI_HEIGHT] != form.kernel) {
        return direct_across_channels(call, strips);
    }
    state s = state_of(call);
    const row_taps row = row_taps_of(call, strips, form);
    const ending end = ending_of_note(strips->note);
    const tpi_strip_step next = strips->inner.step;
    const int64_t row_bytes = strips->tap_bytes[TPI_HEIGHT];
    for (int64_t j = 0; j < strips->outer.count; j++) {
        const char *from = strips->from + j * strips->outer.step.from;
        spot to = spot_moved(first_spot(strips, false), step_of(&strips->outer.step), j);
        for (int64_t left = strips->inner.count; left > 0; left--, from += next.from) {
            acc rows[MOST_TAPS];
            UNROLLED for (int r = 0; r < form.kernel; r++) rows[r] =
                reduce_row(&s, &row, from + r * row_bytes, form);
            emit(&s, at_tap(combine_all(&s, rows, form.kernel, form.kernel), row.first_tap), end,
                 to, ITEMS);
            to = spot_moved(to, step_of(&next), 1);
        }
    }
    return went_well(&s);
}
