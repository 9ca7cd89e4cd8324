/* Goes along a strip. Each value is loaded once for it, straight from its tensor, and each result
 * is stored once. */
#include "src/kernels/backward/vector/scan.h"
#include "src/kernels/backward/vector/strip.h"

enum { MOST_TAPS = 15, MOST_HELD_ROWS = 3, ANY_ROWS = 0 };

/* Returns the column after the last window. */
INLINE int64_t roll_lone(rolled shape, bool far, const tpi_roll *r, const strip *s) {
    const int64_t end = r->first + r->windows * s->stride;
    const char *values = s->values + s->sources->value, *indices = s->indices + s->sources->index;
    const vtaps number = tap_number(s->real, s->sources->number);
    for (int64_t x = r->first, value = 0, index = 0; x < end;
         x += s->stride, value += s->value_pixel, index += s->index_pixel) {
        const vtaps tap = shape.max ? load_taps(indices + index) - number : number;
        const vi bits =
            shape.max
                ? load_bytes(values + value, piece_of(shape))
                : pack(shape.type, share_at(shape, s, values + value, indices + index), OWN_TERMS);
        if (far) fetch_ahead(shape, s, value, index);
        if (shape.stride) {
            const vi pair[] = {tap_bits(shape, s, bits, tap), tap_bits(shape, s, bits, tap - 1)};
            put_stride(shape, s, far, x, pair);
        } else {
            put_repeated(shape, s, x, s->stride, bits, tap);
        }
    }
    return end;
}

/* The sources of a strip that has few, with the index of each tap. */
typedef struct {
    const char *values[MOST_HELD_ROWS], *indices[MOST_HELD_ROWS];
    vtaps taps[MOST_HELD_ROWS][MOST_TAPS];
} held_rows;

/* With any rows, taps count from each row's first. */
INLINE void hold_rows(rolled shape, int rows, const tpi_roll *r, const strip *s, held_rows *held) {
    UNROLLED
    for (int i = 0; i < rows; i++) {
        held->values[i] = s->values + s->sources[i].value;
        held->indices[i] = s->indices + s->sources[i].index;
        UNROLLED
        for (int k = 0; k < shape.kernel; k++) {
            held->taps[i][k] = tap_number(s->real, s->sources[i].number + k);
        }
    }
    UNROLLED
    for (int k = 0; k < (rows == ANY_ROWS) * shape.kernel; k++) {
        held->taps[0][k] = tap_number(s->real, shape.stride || k < r->kernel ? k : NO_TAP);
    }
}

INLINE void add_taps(rolled shape, const strip *s, const char *value, vtaps named,
                     const vtaps *taps, vf *sums) {
    const vf term = vf_held(load_vector(shape.type, value));
    UNROLLED
    for (int k = 0; k < shape.kernel; k++) {
        sums[k] = add_where(taps_eq(s->real, named, taps[k]), sums[k], term);
    }
}

INLINE void add_window(rolled shape, int rows, const strip *s, const held_rows *held, int64_t value,
                       int64_t index, vf *sums) {
    vf shares = -vf_splat(0); /* which changes no term, not even a zero */
    UNROLLED
    for (int i = 0; i < rows; i++) {
        const char *values = held->values[i] + value, *indices = held->indices[i] + index;
        if (shape.max) add_taps(shape, s, values, load_taps(indices), held->taps[i], sums);
        if (!shape.max) shares += share_at(shape, s, values, indices);
    }
    for (const tpi_source *row = s->sources; !rows && row != s->sources + s->count; row++) {
        const char *values = s->values + value + row->value;
        const char *indices = s->indices + index + row->index;
        if (shape.max) {
            const vtaps named = taps_minus(load_taps(indices), row->number);
            add_taps(shape, s, values, shape.stride ? named : short_of_no_tap(named), held->taps[0],
                     sums);
        } else {
            shares += share_at(shape, s, values, indices);
        }
    }
    UNROLLED
    for (int k = 0; k < !shape.max * shape.kernel; k++) {
        sums[k] = k < shape.kernel - (shape.stride ? shape.stride : 1) ? sums[k] + shares : shares;
    }
}

INLINE void move_on(rolled shape, vf *sums, int pixels) {
    UNROLLED
    for (int k = 0; k < shape.kernel; k++) {
        sums[k] = k + pixels < shape.kernel ? sums[k + pixels] : vf_splat(0);
    }
}

INLINE void put_first(rolled shape, const strip *s, int64_t x, int64_t end, vf *sums) {
    for (; x < end; x++) {
        put_pixel(shape, s, s->far, x, pack(shape.type, sums[0], OWN_TERMS));
        move_on(shape, sums, 1);
    }
}

INLINE void roll_windows(rolled shape, int rows, bool far, const tpi_roll *r, const strip *s,
                         vf *sums) {
    const int64_t end = r->first + r->windows * s->stride;
    held_rows held;
    hold_rows(shape, rows, r, s, &held);
    for (int64_t x = r->first, value = 0, index = 0; x < end;
         x += s->stride, value += s->value_pixel, index += s->index_pixel) {
        add_window(shape, rows, s, &held, value, index, sums);
        if (far) fetch_ahead(shape, s, value, index);
        if (!shape.stride) {
            put_first(shape, s, x, x + s->stride, sums);
            continue;
        }
        const bool exact = shape.max && rows == 1 && shape.kernel == 3;
        const vi bits[] = {pack(shape.type, sums[0], OWN_TERMS),
                           pack(shape.type, sums[1], exact ? EXACT : OWN_TERMS)};
        put_stride(shape, s, far, x, bits);
        move_on(shape, sums, shape.stride);
    }
}

/* With a small kernel at a constant stride, the usual counts of rows have loops of their own. */
INLINE void roll_sums(rolled shape, const tpi_roll *r, const strip *s) {
    const bool holds = shape.stride && shape.kernel <= MOST_HELD_ROWS;
    const int usual = holds ? (shape.kernel + shape.stride - 1) / shape.stride : 0;
    vf sums[MOST_TAPS];
    UNROLLED
    for (int k = 0; k < shape.kernel; k++) sums[k] = vf_splat(0);
    if (!shape.stride) put_zeros(shape, s, 0, r->first);
    if (holds && s->count == usual) {
        s->far ? roll_windows(shape, usual, true, r, s, sums)
               : roll_windows(shape, usual, false, r, s, sums);
    } else if (holds && s->count == 1 && !s->far) {
        roll_windows(shape, 1, false, r, s, sums);
    } else if (holds && s->count == 1 && shape.stride == 2) {
        roll_windows(shape, 1, true, r, s, sums);
    } else {
        roll_windows(shape, ANY_ROWS, s->far, r, s, sums);
    }
    put_first(shape, s, r->first + r->windows * s->stride, s->columns, sums);
}

INLINE void roll_strip(rolled shape, const tpi_roll *r, const strip *s) {
    int64_t done = 0;
    if (s->count && shape.how == TPI_ROLL_LONE) {
        done = !shape.stride ? roll_lone(shape, s->far, r, s)
               : s->far      ? roll_lone(shape, true, r, s)
                             : roll_lone(shape, false, r, s);
    } else if (s->count) {
        shape.how == TPI_ROLL_SCAN ? roll_scan(shape, r, s) : roll_sums(shape, r, s);
        return;
    }
    put_zeros(shape, s, done, s->columns);
}

/* The last vector of a pixel overlaps the one before it. */
INLINE void roll_group(rolled shape, const tpi_roll *r) {
    strip s = {.value_pixel = r->value_pixel,
               .index_pixel = shape.max ? r->index_pixel : (int64_t)sizeof(float),
               .columns = r->result.columns,
               .streams = r->streams,
               .to_results_ahead = (uintptr_t)r->results_ahead,
               .stride = shape.stride ? shape.stride : r->stride};
    s.whole = (uint64_t)tpi_max(s.columns - s.stride + 1, 0);
    for (int64_t y = 0; y < r->result.rows; y++) {
        s.sources = r->sources + y * r->most_sources;
        s.count = r->counts[y];
        for (int64_t lane = 0; lane < r->result.lanes; lane += LANES) {
            const bool afresh = y == 0 || r->result.lanes > LANES;
            if (afresh) aim_strip(shape, r, tpi_min(lane, r->result.lanes - LANES), &s);
            aim_row(shape, r, afresh ? y : 1, &s);
            roll_strip(shape, r, &s);
        }
    }
}
