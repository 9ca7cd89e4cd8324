/* Strips along the width, for strides of 1, 2 and 4. See ../strips.h. */

/* The direct method: only the width has the shape. */
INLINE void step_down(state *s, const tpi_strips *strips, const band *rows, const row_taps *row,
                      const char *from, spot to, int64_t count, shape form) {
    const int64_t row_count = strips->row_count;
    for (; count > 0; count--, from += rows->row_bytes, to = spot_moved(to, rows->down, 1)) {
        acc total = identity(s);
        for (int64_t r = 0; r < row_count; r++) {
            acc reduced = reduce_row(s, row, from + strips->row_bytes[r], form);
            total = combine(s, total, at_tap(reduced, strips->row_taps[r]));
        }
        emit(s, total, rows->whole, to, row->results);
        if (!s->bypasses) __builtin_prefetch(to.value + rows->value_ahead);
    }
}

/* The strip's first tap is at source column `origin`. */
INLINE void find_real_lanes(row_taps *row, int64_t origin, shape form) {
    const tpi_pool_call *call = row->call;
    const int64_t dilation = call->op->window.axes[TPI_WIDTH].dilation;
    /* Pads are small, so whatever lies further off than int32 counts is as good as never reached.
     */
    vi after = vi_iota() + (int32_t)tpi_min(origin - call->first_column, INT16_MAX);
    vi before = (int32_t)tpi_min(call->end_column - origin, INT16_MAX) - vi_iota();
    UNROLLED
    for (int k = 0; k < form.kernel; k++) {
        int32_t offset = (int32_t)(form.stride == 1 ? k * dilation : strided_load(k, form));
        row->real[k] =
            mask_and(vi_gt(after, vi_splat(-1 - offset)), vi_gt(before, vi_splat(offset)));
    }
}

INLINE void go_down(state *s, const tpi_strips *strips, const band *rows, const row_taps *row,
                    const char *from, spot to, int64_t count, shape form, bool rolled) {
    if (rolled) {
        roll_down(s, strips, rows, row, from, to, form);
    } else {
        step_down(s, strips, rows, row, from, to, count, form);
    }
}

/* In a row of a vector or more, the last strip overlaps the one before it. */
INLINE void pool_band(state *s, const tpi_strips *strips, const char *plane, spot corner,
                      int64_t first, shape form, bool rolled) {
    const tpi_pool_call *call = s->call;
    const int64_t outputs = call->extent[TPI_WIDTH], last = tpi_max(outputs - LANES, 0);
    const int64_t count = tpi_min(strips->band_rows, strips->rows - first);
    const spot_step next = {call->result_bytes, s->index_bytes};
    row_taps row = row_taps_of(call, strips);
    band rows = band_of(strips, first, count, form);
    plane += first * (rolled ? form.stride : 1) * rows.row_bytes;
    corner = spot_moved(corner, rows.down, first);
    for (int64_t x = 0;; x = tpi_min(x + LANES, last)) {
        const char *from = plane + x * form.stride * source_bytes(s);
        if (USES_NOTES) set_column_notes(&rows, strips, vf_load(call->column_notes + x));
        if (x >= strips->inner_begin && x + LANES <= strips->inner_end) {
            row.results = LANES;
            go_down(s, strips, &rows, &row, from, spot_moved(corner, next, x), count, form, rolled);
        } else {
            row.results = outputs - last;
            find_real_lanes(&row,
                            (call->begin[TPI_WIDTH] + x) * form.stride -
                                call->op->window.axes[TPI_WIDTH].pad_begin,
                            form);
            go_down(s, strips, &rows, &row, from, spot_moved(corner, next, x), count,
                    (shape){form.kernel, form.stride, true}, rolled);
        }
        if (x == last) break;
    }
}

INLINE bool along_width(const tpi_pool_call *call, const tpi_strips *strips, shape form,
                        bool rolled) {
    state s = bypassing_state_of(call, VECTOR_BYTES == TPI_CACHE_LINE && POOL_SOURCE == TP_F32);
    for (int64_t i = 0; i < strips->inner.count; i++) {
        spot corner = spot_moved(first_spot(strips), step_of(&strips->inner.step), i);
        for (int64_t first = 0; first < strips->rows; first += strips->band_rows) {
            pool_band(&s, strips, strips->from + i * strips->inner.step.from, corner, first, form,
                      rolled);
        }
    }
    return went_well(&s);
}
