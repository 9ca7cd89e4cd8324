/* The scans method: large windows at stride 1, across channels. See ../scans.h. */
#include "src/kernels/pool/scans.h"

enum { SCANS_ABREAST = TPI_SCANS_ABREAST / (1 + USES_EXTRA) };

/* Constants, in each scan that is built. */
typedef struct {
    int abreast;
    bool from_source; /* along the width; else down lines in scratch */
    bool emits;       /* else it fills a line */
} scan_form;

/* The vectors of a pixel that go side by side, and where they keep their suffixes. */
typedef struct {
    tpi_strip_step apart;
    int64_t ahead, value_ahead;
    char *suffixes;
} bundle;

/* Places along an axis count from the first output's first tap, padding included. */
typedef struct {
    int64_t kernel, real_begin, real_end;
    int64_t begin, end; /* the outputs */
    int64_t split;      /* where the next block begins */
    int64_t tap_spacing;
} scan_range;

/* Real taps in memory: the one at place `first`, and the step to the next. */
typedef struct {
    const char *from;
    int64_t first, step;
} scan_taps;

/* From the range's first output on. */
typedef struct {
    char *line;
    spot to;
    spot_step next;
    int64_t note; /* of the other axes */
} scan_results;

INLINE scan_range range_from(const tpi_axis *axis, int64_t begin, int64_t end, int64_t spacing) {
    int64_t split =
        begin < axis->kernel ? axis->kernel : begin - begin % axis->kernel + axis->kernel;
    return (scan_range){axis->kernel, axis->pad_begin,     axis->pad_begin + axis->in,
                        begin,        tpi_min(end, split), split,
                        spacing};
}

INLINE void next_block(scan_range *range, int64_t end) {
    range->begin = range->end;
    range->split += range->kernel;
    range->end = tpi_min(end, range->split);
}

INLINE void take_tap(state *s, const bundle *vectors, const scan_range *range, scan_taps taps,
                     int64_t place, acc *totals, bool backward, scan_form form) {
    const char *from = taps.from + (place - taps.first) * taps.step;
    acc loaded[SCANS_ABREAST];
    UNROLLED for (int i = 0; i < form.abreast; i++) {
        loaded[i] = form.from_source ? acc_load(s, from + i * vectors->apart.from, ITEMS)
                                     : spilled(from + i * ACC_BYTES);
        acc tap = at_tap(loaded[i], (place - range->split) * range->tap_spacing);
        totals[i] = backward ? combine(s, tap, totals[i]) : combine(s, totals[i], tap);
        if (form.from_source && !backward)
            __builtin_prefetch(from + i * vectors->apart.from + vectors->ahead, 0, 2);
    }
    if (form.from_source) watch_each(s, loaded, form.abreast);
}

INLINE void find_suffixes(state *s, const bundle *vectors, const scan_range *range, scan_taps taps,
                          scan_form form) {
    acc totals[SCANS_ABREAST];
    UNROLLED for (int i = 0; i < form.abreast; i++) totals[i] = identity(s);
    int64_t place = tpi_min(range->split, range->real_end) - 1;
    for (const int64_t last = tpi_max(range->end, range->real_begin); place >= last; place--) {
        take_tap(s, vectors, range, taps, place, totals, true, form);
    }
    char *to = vectors->suffixes + (range->end - range->begin) * form.abreast * ACC_BYTES;
    for (place = range->end - 1; place >= range->begin; place--) {
        if (LIKELY(place >= range->real_begin && place < range->real_end))
            take_tap(s, vectors, range, taps, place, totals, true, form);
        to -= form.abreast * ACC_BYTES;
        UNROLLED for (int i = 0; i < form.abreast; i++) spill(to + i * ACC_BYTES, totals[i]);
    }
}

/* The scanned axis's share in the note of one of the box's outputs. */
INLINE int64_t scanned_note(const tpi_pool_call *call, int64_t output, scan_form form) {
    return form.from_source ? (int64_t)call->column_notes[output - call->begin[TPI_WIDTH]]
                            : call->rows[output - call->begin[TPI_HEIGHT]].note;
}

/* The outputs of one block. Their windows end among the taps `after`. */
INLINE void scan_block(state *s, const bundle *vectors, const scan_range *range, scan_taps before,
                       scan_taps after, scan_results *out, scan_form form) {
    find_suffixes(s, vectors, range, before, form);
    acc totals[SCANS_ABREAST];
    UNROLLED for (int i = 0; i < form.abreast; i++) totals[i] = identity(s);
    const int64_t first = tpi_max(range->split, range->real_begin), reach = range->kernel - 1;
    for (int64_t place = first; place < tpi_min(range->begin + reach, range->real_end); place++) {
        take_tap(s, vectors, range, after, place, totals, false, form);
    }
    const char *suffix = vectors->suffixes;
    int64_t known_note = 1;
    ending end = ending_of_note(USES_NOTES ? out->note : 0);
    for (int64_t output = range->begin; output < range->end; output++) {
        if (LIKELY(output + reach >= first && output + reach < range->real_end))
            take_tap(s, vectors, range, after, output + reach, totals, false, form);
        if (USES_NOTES && form.emits && scanned_note(s->call, output, form) != known_note) {
            known_note = scanned_note(s->call, output, form);
            end = ending_of_note(out->note * known_note);
        }
        UNROLLED for (int i = 0; i < form.abreast; i++, suffix += ACC_BYTES) {
            acc total = at_tap(combine(s, spilled(suffix), totals[i]),
                               (range->split - output) * range->tap_spacing);
            if (form.emits) {
                spot to = spot_moved(out->to, step_of(&vectors->apart), i);
                emit(s, total, end, to, ITEMS);
                if (vectors->value_ahead) __builtin_prefetch(to.value + vectors->value_ahead, 0, 2);
            } else {
                spill(out->line, total);
                out->line += ACC_BYTES;
            }
        }
        if (form.emits) out->to = spot_moved(out->to, out->next, 1);
    }
}

INLINE void scan_row(state *s, const bundle *vectors, const char *row, bool real, scan_results out,
                     scan_form form) {
    const tpi_pool_call *call = s->call;
    const int64_t end = call->begin[TPI_WIDTH] + call->extent[TPI_WIDTH];
    scan_range range =
        range_from(&call->op->window.axes[TPI_WIDTH], call->begin[TPI_WIDTH], end, 1);
    const scan_taps taps = {row, range.real_begin, call->source.pixel};
    if (!real) range.real_end = range.real_begin;
    for (; range.begin < end; next_block(&range, end)) {
        scan_block(s, vectors, &range, taps, taps, &out, form);
    }
}

/* For windows of one row. */
INLINE void scan_rows_apart(state *s, const bundle *vectors, const char *plane, tpi_span depth,
                            spot to, int abreast) {
    const tpi_pool_call *call = s->call;
    for (const tpi_span *row = call->rows; row != call->rows + call->extent[TPI_HEIGHT]; row++) {
        scan_results out = {NULL, to, pixel_step(call), join_notes(depth.note, row->note)};
        scan_row(s, vectors, plane + row->first * call->source.row, depth.count && row->count, out,
                 (scan_form){abreast, true, true});
        to = spot_moved(to, (spot_step){call->result.row, call->indices.row, 0}, 1);
    }
}

/* Reduces the real rows from place `begin` to `end` into lines. */
INLINE scan_taps fill_lines(state *s, const bundle *vectors, const char *plane,
                            const scan_range *rows, int64_t begin, int64_t end, char *lines,
                            int abreast) {
    const tpi_pool_call *call = s->call;
    const scan_taps filled = {lines, tpi_max(begin, rows->real_begin),
                              call->extent[TPI_WIDTH] * abreast * ACC_BYTES};
    for (int64_t y = filled.first; y < tpi_min(end, rows->real_end); y++, lines += filled.step) {
        scan_row(s, vectors, plane + (y - rows->real_begin) * call->source.row, true,
                 (scan_results){.line = lines}, (scan_form){abreast, true, false});
    }
    return filled;
}

INLINE void scan_columns(state *s, const bundle *vectors, const scan_range *rows, scan_taps before,
                         scan_taps after, int64_t note, spot to, int abreast) {
    const tpi_pool_call *call = s->call;
    const spot_step down = {call->result.row, call->indices.row, 0};
    to = spot_moved(to, down, rows->begin - call->begin[TPI_HEIGHT]);
    for (int64_t x = 0; x < call->extent[TPI_WIDTH];
         x++, to = spot_moved(to, pixel_step(call), 1)) {
        scan_results out = {NULL, to, down, USES_NOTES ? note * (int64_t)call->column_notes[x] : 0};
        scan_block(s, vectors, rows, before, after, &out, (scan_form){abreast, false, true});
        before.from += abreast * ACC_BYTES;
        after.from += abreast * ACC_BYTES;
    }
}

INLINE void scan_plane(state *s, const bundle *vectors, const char *plane, tpi_span depth, spot to,
                       int abreast) {
    const tpi_pool_call *call = s->call;
    const tpi_window *window = &call->op->window;
    const tpi_scans_scratch room =
        tpi_scans_scratch_for(window, call->extent[TPI_HEIGHT], call->extent[TPI_WIDTH]);
    if (room.block_lines == 0) {
        scan_rows_apart(s, vectors, plane, depth, to, abreast);
        return;
    }
    const int64_t end = call->begin[TPI_HEIGHT] + call->extent[TPI_HEIGHT];
    scan_range rows = range_from(&window->axes[TPI_HEIGHT], call->begin[TPI_HEIGHT], end,
                                 window->axes[TPI_WIDTH].kernel);
    if (depth.count == 0) rows.real_end = rows.real_begin;
    char *const lines = vectors->suffixes + room.suffixes * abreast * ACC_BYTES;
    const int64_t block_bytes = room.block_lines * call->extent[TPI_WIDTH] * abreast * ACC_BYTES;
    scan_taps before = {0};
    /* The first turn only fills the first block. */
    for (int64_t turn = 0; rows.begin < end; turn++) {
        int64_t begin = turn ? rows.split : rows.begin;
        int64_t last = turn ? tpi_min(rows.split + rows.kernel, end + rows.kernel - 1) : rows.split;
        scan_taps after = fill_lines(s, vectors, plane, &rows, begin, last,
                                     lines + (turn & 1) * block_bytes, abreast);
        if (turn) {
            scan_columns(s, vectors, &rows, before, after, depth.note, to, abreast);
            next_block(&rows, end);
        }
        before = after;
    }
}

/* Pools `count` vectors of each pixel, `apart` from each other, from this lane of this group. */
static bool scan_vectors(const tpi_pool_call *call, int64_t group, int64_t lane, int64_t count,
                         tpi_strip_step apart) {
    state s = bypassing_state_of(call, VECTOR_BYTES == TPI_CACHE_LINE);
    const int64_t ahead = call->streams ? SCANS_ABREAST : 0;
    const bundle vectors = {apart, ahead * apart.from, call->bypasses ? 0 : ahead * apart.value,
                            call->workspace};
    for (int64_t z = 0; z < call->extent[TPI_DEPTH]; z++) {
        tpi_span depth = tpi_span_of(call->op, TPI_DEPTH, call->begin[TPI_DEPTH] + z);
        const char *from =
            tpi_pixel_at(&call->source, group, depth.first, 0, 0) + lane * source_bytes(&s);
        spot to = spot_moved(spot_of_row(call, group, z, 0), lane_step(&s), lane);
        to.one_channel = false;
        for (int64_t left = count, done; left > 0; left -= done) {
            if (left >= SCANS_ABREAST) {
                scan_plane(&s, &vectors, from, depth, to, (int)(done = SCANS_ABREAST));
            } else {
                scan_plane(&s, &vectors, from, depth, to, (int)(done = 1));
            }
            from += done * apart.from;
            to = spot_moved(to, step_of(&apart), done);
        }
    }
    return went_well(&s);
}

/* Side by side go the vectors of an NSPC pixel, whose last overlaps the one before; or blocks. */
static bool scans(const tpi_pool_call *call) {
    const int64_t lanes = call->lanes;
    const bool by_lanes = call->groups == 1;
    const tpi_strip_step apart =
        by_lanes
            ? (tpi_strip_step){ITEMS * tpi_type_bytes(call->source_type),
                               ITEMS * call->result_bytes, ITEMS * call->index_bytes, ITEMS}
            : (tpi_strip_step){call->source.group, call->result.group, call->indices.group, lanes};
    bool exact = true;
    for (int64_t lane = 0; lane + ITEMS <= lanes; lane += by_lanes ? lanes : ITEMS) {
        exact &= scan_vectors(call, 0, lane, by_lanes ? lanes / ITEMS : call->groups, apart);
    }
    if (lanes % ITEMS) exact &= scan_vectors(call, 0, lanes - ITEMS, call->groups, apart);
    return exact;
}
