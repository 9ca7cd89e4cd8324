/* The loops over a batch of windows. See ../reduce_batch.h. */
#include "src/kernels/fixed/vector/totals.h"
#include "src/kernels/wide.h"

#define NOINLINE static __attribute__((noinline))

INLINE reducer reducer_of(const tpi_batch *batch, tpi_reduction reduction, tp_type type) {
    const bool of_floats = reduction == TPI_MAX_FLOATS || reduction == TPI_ARGMAX_FLOATS;
    const vf lowest = vf_splat(batch->lowest);
    return (reducer){reduction, type, batch->propagates_nan,
                     of_floats || is_sum(reduction) ? lowest : (vf)vf_to_int(lowest)};
}

INLINE total load_total(tpi_reduction reduction, const tpi_totals *totals, int64_t at) {
    return (total){vf_load(totals->values + at),
                   has_extra(reduction) ? (vi)vf_load(totals->extras + at) : vi_splat(0)};
}

INLINE void store_total(tpi_reduction reduction, tpi_totals *totals, int64_t at, total t) {
    vf_store(totals->values + at, t.value);
    if (has_extra(reduction)) vf_store(totals->extras + at, (vf)t.extra);
}

/* One slice of a window. */
INLINE piece slice_of(const tpi_batch *batch, const char *plane, const tpi_tap_range *row,
                      const tpi_tap_range *column) {
    const tpi_tap_range *slices = batch->ranges[TPI_SLICES];
    return (piece){plane + slices->offset + row->offset + column->offset,
                   row->count,
                   batch->steps[TPI_ROWS],
                   column->count,
                   batch->steps[TPI_COLUMNS],
                   slices->first_tap + row->first_tap + column->first_tap,
                   batch->tap_steps[TPI_ROWS],
                   batch->tap_steps[TPI_COLUMNS]};
}

/* The first tap of a piece, counted in its window. */
typedef struct {
    int64_t slice, row, column;
} corner;

/* Its `from` is right only for rows whose pixels are evenly spaced. */
INLINE piece piece_at(const tpi_batch *batch, piece window, corner at) {
    window.from += at.slice * batch->steps[TPI_SLICES] + at.row * window.row_step +
                   at.column * window.column_step;
    window.first_tap += (uint32_t)at.slice * batch->tap_steps[TPI_SLICES] +
                        (uint32_t)at.row * window.tap_row_step +
                        (uint32_t)at.column * window.tap_column_step;
    window.rows = tpi_min(window.rows - at.row, batch->piece_rows);
    window.columns = tpi_min(window.columns - at.column, batch->piece_columns);
    return window;
}

INLINE bool next_piece(const tpi_batch *batch, piece window, corner *at) {
    if ((at->column += batch->piece_columns) < window.columns) return true;
    at->column = 0;
    if ((at->row += batch->piece_rows) < window.rows) return true;
    at->row = 0;
    return ++at->slice < batch->ranges[TPI_SLICES]->count;
}

INLINE bool is_empty(const tpi_batch *batch, piece window) {
    return window.rows == 0 || window.columns == 0 || batch->ranges[TPI_SLICES]->count == 0;
}

/* Whether its loads may pass the source's end. None reaches two vectors past its last tap. */
INLINE bool is_near_end(const tpi_batch *batch, piece p) {
    const int64_t last = (p.rows - 1) * p.row_step + (p.columns - 1) * p.column_step;
    return batch->source_end - p.from < last + 2 * (int64_t)VECTOR_BYTES;
}

/* Copies `bytes` of each tap to the bounce buffer, from column `first` of the piece's rows on. */
NOINLINE void make_dense(const tpi_batch *batch, piece *p, int64_t first, int64_t bytes) {
    const int64_t *counts = batch->joined_counts, *steps = batch->joined_steps;
    char *to = (char *)batch->totals->bounce;
    for (int64_t y = 0; y < p->rows; y++) {
        for (int64_t x = first, run; x < first + p->columns; x += run) {
            const int64_t line = x / counts[0], in_line = x % counts[0];
            const char *from = p->from + y * p->row_step + line / counts[1] * steps[2] +
                               line % counts[1] * steps[1];
            run = tpi_min(counts[0] - in_line, first + p->columns - x);
            for (int64_t i = 0, dense = steps[0] == bytes ? run : 1; i < run; i += dense) {
                memcpy(to, from + (in_line + i) * steps[0], (size_t)(dense * bytes));
                to += dense * bytes;
            }
        }
    }
    memset(to, 0, 2 * (size_t)VECTOR_BYTES);
    p->from = (const char *)batch->totals->bounce;
    p->column_step = bytes, p->row_step = p->columns * bytes;
}

/* Wide pixels */

typedef struct {
    tpi_totals *totals;
    int64_t first; /* the window's first total */
    bool is_first, is_last, in_f64;
} piece_place;

INLINE void reduce_vectors(reducer r, piece p, piece_place place, int64_t at, int count) {
    total totals[TPI_UNROLL];
    reduce_piece(r, p, count, LANES, 0, vi_splat(0), totals);
    UNROLLED
    for (int i = 0; i < count; i++, at += LANES) {
        total t = totals[i];
        if (r.reduction == TPI_SUM_FLOATS && place.in_f64) {
            double *sums = place.totals->sums + at;
            const f64_total sum =
                total_plus(place.is_first ? (f64_total){{0}, {0}} : total_load(sums), t.value);
            total_store(sums, sum);
            if (!place.is_last) continue;
            t.value = total_rounded(sum);
        } else if (!place.is_first) {
            t = merge(r.reduction, load_total(r.reduction, place.totals, place.first + at), t);
        }
        store_total(r.reduction, place.totals, place.first + at, t);
    }
}

INLINE void reduce_wide_window(const tpi_batch *batch, reducer r, piece window, int64_t first) {
    const int64_t size = tpi_type_bytes(r.type), pixel = batch->pixel;
    if (is_empty(batch, window)) {
        for (int64_t at = 0; at < pixel; at += LANES)
            store_total(r.reduction, batch->totals, first + at, identity(r, 0));
        return;
    }
    piece_place place = {batch->totals, first, .is_first = true, .in_f64 = batch->sums_in_f64};
    for (corner next = {0}; !place.is_last; place.is_first = false) {
        piece p = piece_at(batch, window, next);
        place.is_last = !next_piece(batch, window, &next);
        int64_t at = 0;
        for (const int64_t width = (int64_t)TPI_UNROLL * LANES; at + width <= pixel; at += width) {
            reduce_vectors(r, p, place, at, TPI_UNROLL);
            p.from += width * size;
        }
        for (; at < pixel; at += LANES, p.from += LANES * size) {
            if (pixel - at < LANES && is_near_end(batch, p)) {
                piece dense = p;
                make_dense(batch, &dense, 0, (pixel - at) * size);
                p = dense;
            }
            reduce_vectors(r, p, place, at, 1);
        }
    }
}

INLINE void reduce_wide(const tpi_batch *batch, reducer r) {
    const tpi_tap_range *rows = batch->ranges[TPI_ROWS], *columns = batch->ranges[TPI_COLUMNS];
    for (int64_t plane = 0, at = 0; plane < batch->planes; plane++) {
        const char *from = batch->source + plane * batch->plane_step;
        for (int64_t y = 0; y < batch->range_counts[TPI_ROWS]; y++) {
            for (int64_t x = 0; x < batch->range_counts[TPI_COLUMNS]; x++, at += batch->pixel)
                reduce_wide_window(batch, r, slice_of(batch, from, rows + y, columns + x), at);
        }
    }
}

/* Narrow pixels */

typedef struct {
    int64_t pixels, elements; /* that a vector takes */
    int shift;                /* the logarithm of the pixels */
    vi pixel_of_lane;
} vector_shape;

INLINE vector_shape shape_of(const tpi_batch *batch) {
    const int64_t pixels = batch->vector_pixels;
    return (vector_shape){pixels, pixels * batch->pixel, __builtin_ctzll((uint64_t)pixels),
                          vi_iota() * (256 / (int32_t)batch->pixel + 1) >> 8};
}

/* Takes a piece of dense rows, and gives a total for each lane. */
INLINE total reduce_rows(reducer r, vector_shape shape, piece p) {
    const int64_t vectors = p.columns >> shape.shift, rest = p.columns & (shape.pixels - 1);
    const int64_t step = shape.elements * tpi_type_bytes(r.type);
    const int64_t unrolled = vectors & -TPI_UNROLL;
    total t = identity(r, p.first_tap), parts[TPI_UNROLL];
    if (rest > 0) {
        piece last = p;
        last.from += vectors * step, last.columns = 1;
        last.first_tap += (uint32_t)(p.columns - rest);
        reduce_piece(r, last, 1, 0, 0, shape.pixel_of_lane, parts);
        t = select_total(vi_gt(vi_splat((int32_t)rest), shape.pixel_of_lane), parts[0], t);
    }
    if (vectors > unrolled) {
        piece single = p;
        single.from += unrolled * step, single.columns = vectors - unrolled;
        single.first_tap += (uint32_t)(unrolled << shape.shift);
        single.column_step = step, single.tap_column_step = (uint32_t)shape.pixels;
        reduce_piece(r, single, 1, 0, 0, shape.pixel_of_lane, parts);
        t = merge(r.reduction, t, parts[0]);
    }
    if (unrolled == 0) return t;
    p.columns = unrolled / TPI_UNROLL, p.column_step = TPI_UNROLL * step;
    p.tap_column_step = TPI_UNROLL * (uint32_t)shape.pixels;
    reduce_piece(r, p, TPI_UNROLL, shape.elements, (int32_t)shape.pixels, shape.pixel_of_lane,
                 parts);
    return merge(r.reduction, t,
                 merge(r.reduction, merge(r.reduction, parts[0], parts[1]),
                       merge(r.reduction, parts[2], parts[3])));
}

INLINE total reduce_pieces(const tpi_batch *batch, reducer r, piece window) {
    if (is_empty(batch, window)) return identity(r, 0);
    const vector_shape shape = shape_of(batch);
    total t = identity(r, window.first_tap);
    f64_total sum = {{0}, {0}};
    corner at = {0};
    do {
        piece p = piece_at(batch, window, at);
        if (batch->has_gaps || is_near_end(batch, p)) {
            piece dense = p;
            dense.from = piece_at(batch, window, (corner){at.slice, at.row, 0}).from;
            make_dense(batch, &dense, at.column, batch->pixel * tpi_type_bytes(r.type));
            p = dense;
        }
        const total part = reduce_rows(r, shape, p);
        t = merge(r.reduction, t, part);
        if (r.reduction == TPI_SUM_FLOATS) sum = total_plus(sum, part.value);
    } while (next_piece(batch, window, &at));
    if (r.reduction == TPI_SUM_FLOATS) t.value = total_rounded(sum);
    return t;
}

INLINE total merge_neighbours(tpi_reduction reduction, total a, total b) {
    return merge(reduction,
                 (total){vf_even(a.value, b.value), (vi)vf_even((vf)a.extra, (vf)b.extra)},
                 (total){vf_odd(a.value, b.value), (vi)vf_odd((vf)a.extra, (vf)b.extra)});
}

/* Merges the lanes of each of LANES vectors, and stores those totals side by side. */
INLINE void merge_lanes_of(tpi_reduction reduction, tpi_totals *totals, int64_t at) {
    const total *unmerged = (const total *)totals->unmerged;
    total level[LANES / 2];
    UNROLLED
    for (int64_t i = 0; i < LANES / 2; i++)
        level[i] = merge_neighbours(reduction, unmerged[2 * i], unmerged[2 * i + 1]);
    UNROLLED
    for (int round = 2; round <= __builtin_ctz(LANES); round++) {
        UNROLLED
        for (int64_t i = 0; i < LANES >> round; i++)
            level[i] = merge_neighbours(reduction, level[2 * i], level[2 * i + 1]);
    }
    store_total(reduction, totals, at, level[0]);
}

#define EACH_REDUCTION(X)                                                                          \
    X(SUM_FLOATS) X(SUM_BYTES) X(SUM_WIDE) X(MAX_FLOATS) X(MAX_INTS) X(ARGMAX_FLOATS) X(ARGMAX_INTS)

NOINLINE void merge_lanes(tpi_reduction reduction, tpi_totals *totals, int64_t at) {
#define MERGE_LANES(NAME)                                                                          \
    if (reduction == TPI_##NAME) merge_lanes_of(TPI_##NAME, totals, at);
    EACH_REDUCTION(MERGE_LANES)
}

/* Makes the totals of a window from those of its lanes. Pixels of one element wait for more. */
INLINE void merge_pixels(tpi_reduction reduction, vector_shape shape, tpi_totals *totals,
                         int64_t window, total t) {
    if (shape.pixels == LANES) {
        total *waiting = (total *)totals->unmerged + (window & (LANES - 1));
        waiting->value = t.value;
        if (has_extra(reduction)) waiting->extra = t.extra;
        if (((window + 1) & (LANES - 1)) == 0) merge_lanes(reduction, totals, window + 1 - LANES);
        return;
    }
    const int64_t pixel = shape.elements >> shape.shift;
    for (int64_t half = shape.elements / 2; half >= pixel; half /= 2) {
        const vi upper = (vi_iota() + (int32_t)half) & (LANES - 1);
        t = merge(reduction, t,
                  (total){vf_permute(t.value, upper), (vi)vf_permute((vf)t.extra, upper)});
    }
    store_total(reduction, totals, window * pixel, t);
}

typedef total window_function(const tpi_batch *batch, const char *plane, const tpi_tap_range *row,
                              const tpi_tap_range *column);

/* A window of one piece is reduced in line, to the same bits as `any_window` gives. */
INLINE void reduce_narrow(const tpi_batch *batch, reducer r, window_function *any_window) {
    const tpi_batch b = *batch;
    const tpi_tap_range *rows = b.ranges[TPI_ROWS], *columns = b.ranges[TPI_COLUMNS];
    const vector_shape shape = shape_of(&b);
    const bool is_plain = !b.has_gaps && b.ranges[TPI_SLICES]->count == 1;
    int64_t done = 0;
    for (int64_t plane = 0; plane < b.planes; plane++) {
        const char *from = b.source + plane * b.plane_step;
        for (const tpi_tap_range *row = rows; row != rows + b.range_counts[TPI_ROWS]; row++) {
            const bool rows_fit = is_plain && row->count > 0 && row->count <= b.piece_rows;
            for (int64_t x = 0; x < b.range_counts[TPI_COLUMNS]; x++) {
                const piece p = slice_of(&b, from, row, columns + x);
                const bool fits = rows_fit && p.columns > 0 && p.columns <= b.piece_columns &&
                                  !is_near_end(&b, p);
                merge_pixels(r.reduction, shape, b.totals, done++,
                             fits ? reduce_rows(r, shape, p)
                                  : any_window(batch, from, row, columns + x));
            }
        }
    }
    const int64_t waiting = done % LANES;
    if (shape.pixels < LANES || waiting == 0) return;
    for (int64_t i = waiting; i < LANES; i++) ((total *)b.totals->unmerged)[i] = identity(r, 0);
    merge_lanes(r.reduction, b.totals, done - waiting);
}

/* clang-format off */
#define EACH_KERNEL(X)                                                                             \
    X(SUM_FLOATS, F32) X(SUM_FLOATS, BF16) X(SUM_FLOATS, F16)                                      \
    X(SUM_BYTES, S8) X(SUM_BYTES, U8) X(SUM_WIDE, S32) X(SUM_WIDE, S8) X(SUM_WIDE, U8)             \
    X(MAX_FLOATS, F32) X(MAX_FLOATS, BF16) X(MAX_FLOATS, F16)                                      \
    X(MAX_INTS, S32) X(MAX_INTS, S8) X(MAX_INTS, U8)                                               \
    X(ARGMAX_FLOATS, F32) X(ARGMAX_FLOATS, BF16) X(ARGMAX_FLOATS, F16)                             \
    X(ARGMAX_INTS, S32) X(ARGMAX_INTS, S8) X(ARGMAX_INTS, U8)
/* clang-format on */

#define KERNEL(NAME, TYPE)                                                                         \
    NOINLINE total window_##NAME##_##TYPE(const tpi_batch *batch, const char *plane,               \
                                          const tpi_tap_range *row, const tpi_tap_range *column) { \
        return reduce_pieces(batch, reducer_of(batch, TPI_##NAME, TP_##TYPE),                      \
                             slice_of(batch, plane, row, column));                                 \
    }                                                                                              \
    static void narrow_##NAME##_##TYPE(const tpi_batch *batch) {                                   \
        reduce_narrow(batch, reducer_of(batch, TPI_##NAME, TP_##TYPE), window_##NAME##_##TYPE);    \
    }                                                                                              \
    static void wide_##NAME##_##TYPE(const tpi_batch *batch) {                                     \
        reduce_wide(batch, reducer_of(batch, TPI_##NAME, TP_##TYPE));                              \
    }
EACH_KERNEL(KERNEL)

static void reduce(const tpi_batch *batch) {
#define ENTRY(NAME, TYPE) [TPI_##NAME][TP_##TYPE] = {wide_##NAME##_##TYPE, narrow_##NAME##_##TYPE},
    static void (*const kernels[TPI_REDUCTIONS][TPI_TYPES][2])(const tpi_batch *) = {
        EACH_KERNEL(ENTRY)};
    kernels[batch->reduction][batch->type][batch->vector_pixels > 0](batch);
}

/* Results */

static void spread_divisors(const tpi_batch *batch) {
    const tpi_tap_range *rows = batch->ranges[TPI_ROWS], *columns = batch->ranges[TPI_COLUMNS];
    const int64_t pixel = batch->shares_divisor ? 1 : batch->pixel;
    float *divisors = batch->totals->divisors, *to = divisors;
    for (int64_t y = 0; y < batch->range_counts[TPI_ROWS]; y++) {
        const int64_t outer = batch->ranges[TPI_SLICES]->divisor * rows[y].divisor;
        for (int64_t x = 0; x < batch->range_counts[TPI_COLUMNS]; x++, to += pixel) {
            const vf divisor = vf_splat((float)(outer * columns[x].divisor));
            for (int64_t i = 0; i < pixel; i += LANES) vf_store(to + i, divisor);
            if (batch->shares_divisor) return;
        }
    }
    const int64_t plane = to - divisors;
    for (int64_t i = 1; i < batch->planes; i++, to += plane)
        memcpy(to, divisors, (size_t)plane * sizeof *to);
}

INLINE void store_results(const tpi_totals *totals, tpi_reduction reduction, int64_t at,
                          const float *divisors, tp_type type, char *to, int64_t n) {
    const total t = load_total(reduction, totals, at);
    const bool is_integer = reduction == TPI_MAX_INTS || reduction == TPI_ARGMAX_INTS;
    vf x = is_integer || reduction == TPI_SUM_BYTES ? vf_from_int((vi)t.value) : t.value;
    if (is_sum(reduction)) x /= vf_load(divisors);
    if (reduction == TPI_ARGMAX_FLOATS) x = (vf)((vi)x | t.extra >> 31);
    if (is_integer && type != TP_F32) {
        store_ints(type, to, (vi)t.value, n);
    } else {
        store_floats(type, to, x, n, false);
    }
}

INLINE void store_as(const tpi_batch *batch, tpi_reduction reduction, int64_t count, tp_type type,
                     char *to) {
    const tpi_totals *totals = batch->totals;
    const int64_t size = tpi_type_bytes(type), varies = batch->shares_divisor ? 0 : -1;
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        store_results(totals, reduction, at, totals->divisors + (at & varies), type, to + at * size,
                      LANES);
    }
    if (at == count) return;
    char last[VECTOR_BYTES];
    store_results(totals, reduction, at, totals->divisors + (at & varies), type, last, LANES);
    store_bytes(to + at * size, (vi)vf_load(last), (count - at) * size);
}

static void store(const tpi_batch *batch, tpi_reduction reduction, int64_t count, tp_type type,
                  char *to) {
#define STORE(NAME, TYPE)                                                                          \
    if (TPI_##NAME != TPI_SUM_WIDE && reduction == TPI_##NAME && type == TP_##TYPE)                \
        store_as(batch, TPI_##NAME, count, TP_##TYPE, to);
    EACH_KERNEL(STORE)
    STORE(SUM_BYTES, F32) STORE(MAX_INTS, F32) STORE(ARGMAX_INTS, F32)
}

static void store_indices(const tpi_batch *batch, int64_t count, tp_type type, char *to) {
    const int32_t *extras = batch->totals->extras;
    for (int64_t at = 0; at < count; at += LANES) {
        const vi extra = (vi)vf_load(extras + at), tap = extra ^ extra >> 31;
        char *place = to + at * (type == TP_U8 ? 1 : 4);
        if (at + LANES <= count) {
            store_ints(type == TP_U8 ? TP_U8 : TP_S32, place, tap, LANES);
        } else {
            store_ints(type == TP_U8 ? TP_U8 : TP_S32, place, tap, count - at);
        }
    }
}

static void add_terms(double *sums, const char *first, int64_t count, int64_t step,
                      int64_t length) {
    const reducer r = {TPI_SUM_FLOATS, TP_F32, false, {0}};
    const int64_t width = (int64_t)TPI_UNROLL * LANES;
    for (int64_t done = 0; done < count; done += TPI_TERMS) {
        piece p = {first + done * step, 1, .columns = tpi_min(count - done, TPI_TERMS), step};
        int64_t at = 0;
        for (; at + width <= length; at += width, p.from += 4 * width) {
            total totals[TPI_UNROLL];
            reduce_piece(r, p, TPI_UNROLL, LANES, 0, vi_splat(0), totals);
            UNROLLED
            for (int64_t i = 0; i < TPI_UNROLL; i++)
                add_to_doubles(sums + at + i * LANES, totals[i].value);
        }
        for (; at < length; at += LANES, p.from += VECTOR_BYTES) {
            vf sum = vf_splat(0);
            for (int64_t i = 0; i < p.columns; i++)
                sum += load_floats(TP_F32, p.from + i * step, tpi_min(length - at, LANES));
            add_to_doubles(sums + at, sum);
        }
    }
}

const tpi_reduce_table TARGET_SYMBOL(tpi_reduce_table) = {reduce, spread_divisors, store,
                                                          store_indices, add_terms};
