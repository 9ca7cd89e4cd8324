/* The scans method: large windows at stride 1, across channels. See ../scans.h. */
#include "src/kernels/pool/scans.h"

enum { SCANS_ABREAST = TPI_SCANS_ABREAST / (1 + USES_EXTRA) };

/* Constants, in each scan of a row that is built. */
typedef struct {
    int abreast;
    bool emits; /* else it fills a line */
} scan_form;

/* The vectors of a pixel that go side by side, over one plane. */
typedef struct {
    const tpi_pool_call *call;
    tpi_strip_step apart;
    int abreast;
    const char *plane;
    tpi_span depth;
    spot to;
} bundle;

/* Places along an axis count from the first output's first tap, padding included. */
typedef struct {
    int64_t kernel, real_begin, real_end;
    int64_t begin, end; /* the outputs */
    int64_t split;      /* where the next block begins */
} scan_range;

/* A row in the source, and how far ahead to fetch. */
typedef struct {
    const char *from;
    int64_t pixel, apart, ahead;
} scan_taps;

/* From the range's first output on. */
typedef struct {
    char *line;
    spot to;
    spot_step next, apart;
    int64_t note; /* of the other axes */
} scan_results;

INLINE scan_range range_from(const tpi_axis *axis, int64_t begin, int64_t end) {
    int64_t split =
        begin < axis->kernel ? axis->kernel : begin - begin % axis->kernel + axis->kernel;
    return (scan_range){axis->kernel, axis->pad_begin,     axis->pad_begin + axis->in,
                        begin,        tpi_min(end, split), split};
}

INLINE void next_block(scan_range *range, int64_t end) {
    range->begin = range->end;
    range->split += range->kernel;
    range->end = tpi_min(end, range->split);
}

INLINE void take_tap(state *s, const scan_range *range, scan_taps taps, int64_t place, acc *totals,
                     bool backward, scan_form form) {
    const char *from = taps.from + (place - range->real_begin) * taps.pixel;
    acc loaded[SCANS_ABREAST];
    UNROLLED
    for (int i = 0; i < form.abreast; i++) {
        loaded[i] = acc_load(s, from + i * taps.apart, ITEMS);
        acc tap = at_tap(loaded[i], place - range->split);
        totals[i] = backward ? combine(s, tap, totals[i]) : combine(s, totals[i], tap);
        if (backward) __builtin_prefetch(from + i * taps.apart + taps.ahead, 0, 2);
    }
    watch_each(s, loaded, form.abreast);
}

INLINE void find_suffixes(state *s, const scan_range *range, scan_taps taps, char *suffixes,
                          scan_form form) {
    acc totals[SCANS_ABREAST];
    UNROLLED
    for (int i = 0; i < form.abreast; i++) totals[i] = identity(s);
    int64_t place = tpi_min(range->split, range->real_end) - 1;
    for (const int64_t last = tpi_max(range->end, range->real_begin); place >= last; place--) {
        take_tap(s, range, taps, place, totals, true, form);
    }
    char *to = suffixes + (range->end - range->begin) * form.abreast * ACC_BYTES;
    for (place = range->end - 1; place >= range->begin; place--) {
        if (LIKELY(place >= range->real_begin && place < range->real_end))
            take_tap(s, range, taps, place, totals, true, form);
        to -= form.abreast * ACC_BYTES;
        UNROLLED
        for (int i = 0; i < form.abreast; i++) spill(to + i * ACC_BYTES, totals[i]);
    }
}

/* The ending of a row's column, which is made anew only where the column's note changes. */
typedef struct {
    ending end;
    int64_t row_note;
    float column_note;
} endings;

INLINE endings endings_of_row(int64_t note) {
    return (endings){ending_of_note(USES_NOTES ? note : 0), note, 1};
}

INLINE ending column_ending(const state *s, endings *known, int64_t column) {
    if (USES_NOTES && s->call->column_notes[column] != known->column_note) {
        known->column_note = s->call->column_notes[column];
        known->end = ending_of_note(known->row_note * (int64_t)known->column_note);
    }
    return known->end;
}

/* The outputs of one block of a row. */
INLINE void scan_block(state *s, const scan_range *range, scan_taps taps, scan_results *out,
                       scan_form form) {
    const char *suffix = s->call->workspace;
    find_suffixes(s, range, taps, s->call->workspace, form);
    acc totals[SCANS_ABREAST];
    UNROLLED
    for (int i = 0; i < form.abreast; i++) totals[i] = identity(s);
    const int64_t first = tpi_max(range->split, range->real_begin), reach = range->kernel - 1;
    for (int64_t place = first; place < tpi_min(range->begin + reach, range->real_end); place++) {
        take_tap(s, range, taps, place, totals, false, form);
    }
    endings known = endings_of_row(out->note);
    for (int64_t output = range->begin; output < range->end; output++) {
        if (LIKELY(output + reach >= first && output + reach < range->real_end))
            take_tap(s, range, taps, output + reach, totals, false, form);
        if (form.emits) column_ending(s, &known, output - s->call->begin[TPI_WIDTH]);
        UNROLLED
        for (int i = 0; i < form.abreast; i++, suffix += ACC_BYTES) {
            acc total = at_tap(combine(s, spilled(suffix), totals[i]), range->split - output);
            if (form.emits) {
                emit(s, total, known.end, spot_moved(out->to, out->apart, i), ITEMS);
            } else {
                spill(out->line, total);
                out->line += ACC_BYTES;
            }
        }
        if (form.emits) out->to = spot_moved(out->to, out->next, 1);
    }
}

INLINE void scan_row(state *s, const bundle *vectors, int64_t row, bool real, scan_results out,
                     scan_form form) {
    const tpi_pool_call *call = s->call;
    const int64_t end = call->begin[TPI_WIDTH] + call->extent[TPI_WIDTH];
    scan_range range = range_from(&call->op->window.axes[TPI_WIDTH], call->begin[TPI_WIDTH], end);
    const int64_t ahead = !call->streams ? 0
                          : form.emits   ? SCANS_ABREAST * vectors->apart.from
                                         : call->source.row;
    const scan_taps taps = {vectors->plane + row * call->source.row, call->source.pixel,
                            vectors->apart.from, ahead};
    if (!real) range.real_end = range.real_begin;
    for (; range.begin < end; next_block(&range, end)) scan_block(s, &range, taps, &out, form);
}

INLINE state scans_state(const bundle *vectors) {
    return bypassing_state_of(vectors->call, VECTOR_BYTES == TPI_CACHE_LINE);
}

INLINE spot row_spot(const bundle *vectors, int64_t y) {
    const tpi_pool_call *call = vectors->call;
    return spot_moved(vectors->to, (spot_step){call->result.row, call->indices.row}, y);
}

/* For windows of one row. */
static bool scan_rows_apart(const bundle *vectors) {
    const tpi_pool_call *call = vectors->call;
    state s = scans_state(vectors);
    for (int64_t y = 0; y < call->extent[TPI_HEIGHT]; y++) {
        const tpi_span row = call->rows[y];
        const bool real = vectors->depth.count && row.count;
        const scan_results out = {NULL, row_spot(vectors, y), pixel_step(call),
                                  step_of(&vectors->apart),
                                  join_notes(vectors->depth.note, row.note)};
        if (vectors->abreast == 1) {
            scan_row(&s, vectors, row.first, real, out, (scan_form){1, true});
        } else {
            scan_row(&s, vectors, row.first, real, out, (scan_form){SCANS_ABREAST, true});
        }
    }
    return went_well(&s);
}

#include "src/kernels/pool/vector/scan_lines.h"

/* Pools `count` vectors of each pixel, `apart` from each other, from this lane of the first group.
 */
static bool scan_vectors(const tpi_pool_call *call, int64_t lane, int64_t count,
                         tpi_strip_step apart) {
    const state s = state_of(call);
    const bool has_lines = call->op->window.axes[TPI_HEIGHT].kernel > 1;
    bundle vectors = {.call = call, .apart = apart};
    bool exact = true;
    for (int64_t z = 0; z < call->extent[TPI_DEPTH]; z++) {
        vectors.depth = tpi_span_of(call->op, TPI_DEPTH, call->begin[TPI_DEPTH] + z);
        vectors.plane =
            tpi_pixel_at(&call->source, 0, vectors.depth.first, 0, 0) + lane * source_bytes(&s);
        vectors.to = spot_moved(spot_of_row(call, 0, z, 0), lane_step(&s), lane);
        for (int64_t left = count; left > 0; left -= vectors.abreast) {
            vectors.abreast = left >= SCANS_ABREAST ? SCANS_ABREAST : 1;
            exact &= has_lines ? scan_plane(&vectors) : scan_rows_apart(&vectors);
            vectors.plane += vectors.abreast * apart.from;
            vectors.to = spot_moved(vectors.to, step_of(&apart), vectors.abreast);
        }
    }
    return exact;
}

/* Side by side go the vectors of an NSPC pixel, whose last overlaps the one before; or blocks. */
static bool scans(const tpi_pool_call *call) {
    const int64_t lanes = call->lanes;
    const bool by_lanes = call->groups == 1;
    const tpi_strip_step apart =
        by_lanes ? (tpi_strip_step){ITEMS * tpi_type_bytes(call->source_type),
                                    ITEMS * call->result_bytes, ITEMS * call->index_bytes}
                 : (tpi_strip_step){call->source.group, call->result.group, call->indices.group};
    bool exact = true;
    for (int64_t lane = 0; lane + ITEMS <= lanes; lane += by_lanes ? lanes : ITEMS) {
        exact &= scan_vectors(call, lane, by_lanes ? lanes / ITEMS : call->groups, apart);
    }
    if (lanes % ITEMS) exact &= scan_vectors(call, lanes - ITEMS, call->groups, apart);
    return exact;
}
