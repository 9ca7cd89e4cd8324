/* The scans method's way down a plane. It goes a whole line at a time, so that the source and the
 * result are each met in the order of memory. Part of scans.h. */

/* Accs in scratch. With a step of 0 it is the identity, over and over. */
typedef struct {
    const char *at;
    int64_t step;
} scanned_line;

typedef struct {
    const bundle *vectors;
    scan_range rows;
    int64_t tap_spacing;
    int64_t line_bytes;
    char *ring; /* a row takes the line of the row that is a kernel above it */
    char *prefix;
    scanned_line nothing;
    bool exact;
} descent;

INLINE bool is_real_row(const descent *down, int64_t place) {
    return place >= down->rows.real_begin && place < down->rows.real_end;
}

INLINE char *ring_line(const descent *down, int64_t place) {
    return down->ring + (place - down->rows.real_begin) % down->rows.kernel * down->line_bytes;
}

/* Reduces a real row along the width. */
static __attribute__((noinline)) scanned_line fill_line(descent *down, int64_t place) {
    const bundle *vectors = down->vectors;
    const scan_results out = {.line = ring_line(down, place)};
    const int64_t row = place - down->rows.real_begin;
    state s = state_of(vectors->call);
    if (vectors->abreast == 1) {
        scan_row(&s, vectors, row, true, out, (scan_form){1, false});
    } else {
        scan_row(&s, vectors, row, true, out, (scan_form){SCANS_ABREAST, false});
    }
    down->exact &= went_well(&s);
    return (scanned_line){out.line, ACC_BYTES};
}

/* Adds a row's line to a suffix below it, or to a prefix above it. */
INLINE scanned_line extended(const descent *down, char *to, scanned_line total, int64_t place,
                             bool backward) {
    const state s = state_of(down->vectors->call);
    const int64_t tap = (place - down->rows.split) * down->tap_spacing, bytes = down->line_bytes;
    const char *line = ring_line(down, place);
    for (int64_t at = 0; at < bytes; at += ACC_BYTES, total.at += total.step) {
        const acc row = at_tap(spilled(line + at), tap), rest = spilled(total.at);
        spill(to + at, backward ? combine(&s, row, rest) : combine(&s, rest, row));
    }
    return (scanned_line){to, ACC_BYTES};
}

/* Adds the window's last line to the prefix, and stores a row of results. */
static scanned_line emit_line(descent *down, int64_t output, scanned_line suffix,
                              scanned_line prefix, scanned_line last) {
    const bundle *vectors = down->vectors;
    const tpi_pool_call *call = vectors->call;
    const int64_t y = output - call->begin[TPI_HEIGHT], columns = call->extent[TPI_WIDTH];
    const int64_t split_tap = (down->rows.split - output) * down->tap_spacing;
    const int64_t last_tap = (down->rows.kernel - 1) * down->tap_spacing - split_tap;
    const int64_t ahead = call->streams && !call->bypasses ? call->result.row : 0;
    const spot_step next = pixel_step(call), apart = step_of(&vectors->apart);
    const int64_t abreast = vectors->abreast;
    state s = scans_state(vectors);
    endings known = endings_of_row(join_notes(vectors->depth.note, call->rows[y].note));
    spot pixel = row_spot(vectors, y);
    char *kept = down->prefix;
    for (int64_t x = 0; x < columns; x++, pixel = spot_moved(pixel, next, 1)) {
        const ending end = column_ending(&s, &known, x);
        spot to = pixel;
        for (int64_t i = 0; i < abreast; i++, to = spot_moved(to, apart, 1)) {
            const acc below = combine(&s, spilled(prefix.at), at_tap(spilled(last.at), last_tap));
            spill(kept, below);
            emit(&s, at_tap(combine(&s, spilled(suffix.at), below), split_tap), end, to, ITEMS);
            if (ahead) __builtin_prefetch(to.value + ahead, 0, 2);
            suffix.at += suffix.step, prefix.at += prefix.step, last.at += last.step;
            kept += ACC_BYTES;
        }
    }
    down->exact &= went_well(&s);
    return (scanned_line){down->prefix, ACC_BYTES};
}

/* The outputs of one block, whose own rows are in the ring. */
static void descend_block(descent *down) {
    const scan_range *rows = &down->rows;
    const int64_t reach = rows->kernel - 1, block_end = tpi_min(rows->split, rows->real_end);
    scanned_line suffix = down->nothing, prefix = down->nothing;
    for (int64_t place = block_end - 1; place >= tpi_max(rows->begin, rows->real_begin); place--)
        suffix = extended(down, ring_line(down, place), suffix, place, true);
    for (int64_t place = tpi_max(rows->split, rows->real_begin);
         place < tpi_min(rows->begin + reach, rows->real_end); place++) {
        fill_line(down, place);
        prefix = extended(down, down->prefix, prefix, place, false);
    }
    for (int64_t output = rows->begin; output < rows->end; output++) {
        const int64_t first = tpi_max(output, rows->real_begin), last = output + reach;
        suffix =
            first < block_end ? (scanned_line){ring_line(down, first), ACC_BYTES} : down->nothing;
        const bool grows = last >= rows->split && is_real_row(down, last);
        prefix =
            emit_line(down, output, suffix, prefix, grows ? fill_line(down, last) : down->nothing);
    }
}

static bool scan_plane(const bundle *vectors) {
    const tpi_pool_call *call = vectors->call;
    const tpi_window *window = &call->op->window;
    const state s = state_of(call);
    const int64_t columns = call->extent[TPI_WIDTH], pixel = (int64_t)vectors->abreast * ACC_BYTES;
    const int64_t end = call->begin[TPI_HEIGHT] + call->extent[TPI_HEIGHT];
    char *nothing = call->workspace + tpi_scans_scratch_for(window, columns).suffixes * pixel;
    spill(nothing, identity(&s));
    descent down = {.vectors = vectors,
                    .rows = range_from(&window->axes[TPI_HEIGHT], call->begin[TPI_HEIGHT], end),
                    .tap_spacing = window->axes[TPI_WIDTH].kernel,
                    .line_bytes = columns * pixel,
                    .ring = nothing + pixel + columns * pixel,
                    .prefix = nothing + pixel,
                    .nothing = {nothing, 0},
                    .exact = true};
    scan_range *rows = &down.rows;
    if (vectors->depth.count == 0) rows->real_end = rows->real_begin;
    /* Of a later block, only the last row has not come with the block before. */
    for (int64_t missing = rows->begin; rows->begin < end; missing = rows->split - 1) {
        for (int64_t place = tpi_max(missing, rows->real_begin);
             place < tpi_min(rows->split, rows->real_end); place++)
            fill_line(&down, place);
        descend_block(&down);
        next_block(rows, end);
    }
    return down.exact;
}
