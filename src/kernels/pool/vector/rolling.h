/* The rolling method along the width, for a square window. See ../strips.h. */

typedef struct {
    vf column_notes;
    ending whole;             /* of a window whose rows are all real */
    int64_t top, end, height; /* source rows */
    int64_t row_bytes, value_ahead;
    spot_step down;
} band;

/* `count` rows, from the one that the strips call `first`. */
INLINE band band_of(const tpi_strips *strips, int64_t first, int64_t count, shape form) {
    int64_t top = strips->top + first * form.stride;
    return (band){.top = top,
                  .end = top + (count - 1) * form.stride + form.kernel,
                  .height = strips->height,
                  .row_bytes = strips->down.from,
                  .value_ahead = strips->ahead.value,
                  .down = {strips->down.value, strips->down.index}};
}

INLINE void set_column_notes(band *rows, const tpi_strips *strips, vf notes) {
    rows->column_notes = notes;
    rows->whole = ending_of(USES_NOTES ? strips->note * strips->whole_height_note : 0, notes);
}

INLINE void roll_down(state *s, const tpi_strips *strips, const band *rows, const row_taps *row,
                      const char *from, spot to, shape form) {
    const int kept = form.kernel - form.stride;
    int64_t y = rows->top;
    acc held[MOST_TAPS];
    UNROLLED
    for (int k = 0; k < kept; k++, y++, from += rows->row_bytes) {
        held[k] = LIKELY((uint64_t)y < (uint64_t)rows->height) ? reduce_row(s, row, from, form)
                                                               : identity(s);
    }
    do {
        UNROLLED
        for (int k = kept; k < form.kernel; k++, y++, from += rows->row_bytes) {
            held[k] = LIKELY((uint64_t)y < (uint64_t)rows->height) ? reduce_row(s, row, from, form)
                                                                   : identity(s);
        }
        ending end = rows->whole;
        if (USES_NOTES && !LIKELY(y >= form.kernel && y <= rows->height)) {
            const tpi_span *span =
                strips->spans + (y - strips->top - form.kernel) / form.stride * strips->span_step;
            end = ending_of(strips->note * span->note, rows->column_notes);
        }
        emit(s, combine_all(s, held, form.kernel, form.kernel), end, to, row->results);
        UNROLLED
        for (int k = 0; k < kept; k++) held[k] = held[k + form.stride];
        if (!s->bypasses) __builtin_prefetch(to.value + rows->value_ahead);
        to = spot_moved(to, rows->down, 1);
    } while (y != rows->end);
}
