/* The vector kernels of a batch of windows. See ../reduce_batch.h. */
#include "src/kernels/fixed/vector/totals.h"

INLINE vi repeat_bits(uint64_t bits) { return (vi)((int64_t)bits + (vs64){0}); }

INLINE reducer reducer_of(const tpi_batch *batch, tpi_total_kind reduction, tp_type type) {
    return (reducer){reduction, type, batch->propagates_nan,
                     (vf)repeat_bits(type == TP_U16 ? 0 : batch->lowest), repeat_bits(batch->flip)};
}

INLINE total load_total(tpi_total_kind reduction, const tpi_batch_memory *totals, int64_t at) {
    return (total){vf_load(totals->values + at),
                   has_extra(reduction) ? (vi)vf_load(totals->extras + at) : vi_splat(0)};
}

INLINE void store_total(tpi_total_kind reduction, tpi_batch_memory *totals, int64_t at, total t) {
    vf_store(totals->values + at, t.value);
    if (has_extra(reduction)) vf_store(totals->extras + at, (vf)t.extra);
}

/* All are loaded before any is stored, so two of them may be the same site's. */
INLINE void add_to_sites(tpi_total_kind reduction, tpi_batch_memory *memory, bool is_first,
                         bool in_f64, const int64_t at[], total totals[], int count) {
    if (reduction == TPI_TOTAL_SUM_FLOATS && in_f64) {
        f64_total sums[TPI_UNROLL];
        UNROLLED
        for (int i = 0; i < count; i++)
            sums[i] = total_plus(total_load(memory->sums + at[i]), totals[i].value);
        UNROLLED
        for (int i = 0; i < count; i++) total_store(memory->sums + at[i], sums[i]);
        return;
    }
    if (!is_first) {
        UNROLLED
        for (int i = 0; i < count; i++)
            totals[i] = merge(reduction, load_total(reduction, memory, at[i]), totals[i]);
    }
    UNROLLED
    for (int i = 0; i < count; i++) store_total(reduction, memory, at[i], totals[i]);
}

/* Gives the pixel that each lane has, in a vector of narrow ones. */
INLINE vi pixels_of_lanes(const tpi_batch *batch) {
    return batch->vector_pixels ? vi_iota() * (256 / (int32_t)batch->pixel + 1) >> 8 : vi_splat(0);
}

/* Each lane's tap lies so many after the one that its total has. */
INLINE total move_taps(tpi_total_kind reduction, total t, vi taps) {
    const vi sign = is_float_argmax(reduction) ? t.extra >> 31 : vi_splat(0);
    if (is_argmax(reduction)) t.extra = (vi)((vu)t.extra + (vu)((taps ^ sign) - sign));
    return t;
}

INLINE bool next_piece(tpi_piece *p) {
    if (--p->repeats == 0) return false;
    p->from += p->repeat_step, p->first_tap += p->tap_repeat_step, p->is_first = false;
    return true;
}

/* Takes sites of one vector. The last is repeated to make up a step. A lane with no tap keeps the
 * identity, under the number of a tap that is later than the piece's first. */
INLINE void reduce_scattered(reducer r, const tpi_batch *batch, tpi_piece p, const tpi_site *sites,
                             int64_t count) {
    tpi_batch_memory *memory = batch->memory;
    const bool in_f64 = batch->sums_in_f64;
    const vi lane_pixels = pixels_of_lanes(batch);
    vectors v = {.in_rest = vi_gt(vi_splat((int32_t)p.rest), lane_pixels)};
    do {
        for (int64_t first = 0; first < count; first += TPI_UNROLL) {
            total totals[TPI_UNROLL];
            int64_t at[TPI_UNROLL];
            UNROLLED
            for (int i = 0; i < TPI_UNROLL; i++) {
                const tpi_site *site = sites + tpi_min(first + i, count - 1);
                v.from[i] = p.from + site->offset, at[i] = site->total;
            }
            reduce_piece(r, p, v, totals);
            UNROLLED
            for (int i = 0; i < TPI_UNROLL; i++)
                totals[i] = move_taps(r.reduction, totals[i], lane_pixels);
            add_to_sites(r.reduction, memory, p.is_first, in_f64, at, totals, TPI_UNROLL);
        }
    } while (next_piece(&p));
}

/* Merges the unrolled vectors of narrow pixels into one. */
INLINE total merge_unrolled(tpi_total_kind reduction, total totals[TPI_UNROLL], int64_t pixels) {
    UNROLLED
    for (int i = 1; i < TPI_UNROLL; i++)
        totals[i] = move_taps(reduction, totals[i], vi_splat(i * (int32_t)pixels));
    return merge(reduction, merge(reduction, totals[0], totals[1]),
                 merge(reduction, totals[2], totals[3]));
}

/* Takes sites of TPI_UNROLL vectors, which become one if pixels are narrow. To follow the order of
 * memory, those take all pieces of a site in turn, and wide ones all sites of a piece. */
INLINE void reduce_adjacent(reducer r, const tpi_batch *batch, tpi_piece p, const tpi_site *sites,
                            int64_t count) {
    tpi_batch_memory *memory = batch->memory;
    const int64_t size = tpi_min(tpi_type_bytes(r.type), 4), pixels = batch->vector_pixels;
    const int64_t together = pixels && p.repeats > 1 ? 1 : count;
    const bool in_f64 = batch->sums_in_f64;
    /* Sites of two vectors go two at a time. The last is repeated to make up a step. */
    const bool are_halves = size == 2 && pixels == 0 && batch->site_elements == 2 * (int64_t)LANES;
    const vi lane_pixels = pixels_of_lanes(batch);
    vectors v = {.are_adjacent = true, .stride = pixels ? pixels * batch->pixel : LANES};
    for (int64_t first = 0; first < count; first += together) {
        tpi_piece next = p;
        do {
            for (int64_t k = first; k < first + together; k += 1 + are_halves) {
                total totals[TPI_UNROLL];
                int64_t at[TPI_UNROLL];
                UNROLLED
                for (int64_t i = 0; i < TPI_UNROLL; i++) {
                    const bool is_next = are_halves && i >= 2;
                    const tpi_site *site = sites + (is_next ? tpi_min(k + 1, count - 1) : k);
                    const int64_t vector = is_next ? i - 2 : i;
                    v.from[i] = next.from + site->offset + vector * v.stride * size;
                    at[i] = site->total + vector * LANES;
                }
                reduce_piece(r, next, v, totals);
                if (pixels == 0) {
                    add_to_sites(r.reduction, memory, next.is_first, in_f64, at, totals,
                                 TPI_UNROLL);
                    continue;
                }
                totals[0] = move_taps(r.reduction, merge_unrolled(r.reduction, totals, pixels),
                                      lane_pixels);
                add_to_sites(r.reduction, memory, next.is_first, in_f64, at, totals, 1);
            }
        } while (next_piece(&next));
    }
}

/* clang-format off */
#define EACH_KERNEL(X)                                                                             \
    X(SUM_FLOATS, F32) X(SUM_FLOATS, BF16) X(SUM_FLOATS, F16)                                      \
    X(SUM_BYTES, S8) X(SUM_BYTES, U8) X(SUM_WIDE, S32) X(SUM_WIDE, S8) X(SUM_WIDE, U8)             \
    X(MAX_FLOATS, F32) X(MAX_FLOATS, BF16) X(MAX_FLOATS, F16)                                      \
    X(MAX_INTS, S32) X(MAX_INTS, S8) X(MAX_INTS, U8)                                               \
    X(ARGMAX_FLOATS, F32) X(ARGMAX_FLOATS, BF16) X(ARGMAX_FLOATS, F16)                             \
    X(ARGMAX_INTS, S32) X(ARGMAX_INTS, S8) X(ARGMAX_INTS, U8)                                      \
    X(SUM_WIDE, U16) X(MAX_INTS, U16) X(ARGMAX_INTS, U16)                                          \
    X(SUM_DOUBLES, F64) X(MAX_DOUBLES, F64) X(ARGMAX_DOUBLES, F64)                                 \
    X(MAX_LONGS, S64) X(ARGMAX_LONGS, S64)

/* A maximum of integers is stored by its size alone. */
#define EACH_STORE(X)                                                                              \
    X(SUM_FLOATS, F32) X(SUM_FLOATS, BF16) X(SUM_FLOATS, F16) X(SUM_DOUBLES, F64)                  \
    X(SUM_BYTES, S8) X(SUM_BYTES, U8) X(SUM_BYTES, S16) X(SUM_BYTES, U16) X(SUM_BYTES, F32)        \
    X(MAX_FLOATS, F32) X(MAX_FLOATS, BF16) X(MAX_FLOATS, F16)                                      \
    X(MAX_INTS, S32) X(MAX_INTS, S16) X(MAX_INTS, S8) X(MAX_INTS, F32)                             \
    X(ARGMAX_FLOATS, F32) X(ARGMAX_FLOATS, BF16) X(ARGMAX_FLOATS, F16)
/* clang-format on */

#define KERNEL(how, NAME, TYPE)                                                                    \
    static void how##_##NAME##_##TYPE(const tpi_batch *batch, const tpi_piece *piece,              \
                                      const tpi_site *sites, int64_t count) {                      \
        reduce_##how(reducer_of(batch, TPI_TOTAL_##NAME, TP_##TYPE), batch, *piece, sites, count); \
    }
#define KERNELS(NAME, TYPE) KERNEL(scattered, NAME, TYPE) KERNEL(adjacent, NAME, TYPE)
EACH_KERNEL(KERNELS)

INLINE total merge_neighbours(tpi_total_kind reduction, total a, total b) {
    return merge(reduction,
                 (total){vf_even(a.value, b.value), (vi)vf_even((vf)a.extra, (vf)b.extra)},
                 (total){vf_odd(a.value, b.value), (vi)vf_odd((vf)a.extra, (vf)b.extra)});
}

/* Merges the lanes of each of LANES vectors, and gives those totals side by side. */
INLINE total merge_lanes(tpi_total_kind reduction, const tpi_batch_memory *memory, int64_t at) {
    total level[LANES / 2];
    UNROLLED
    for (int64_t i = 0; i < LANES / 2; i++) {
        level[i] = merge_neighbours(reduction, load_total(reduction, memory, at + 2 * i * LANES),
                                    load_total(reduction, memory, at + (2 * i + 1) * LANES));
    }
    UNROLLED
    for (int round = 2; round <= __builtin_ctz(LANES); round++) {
        UNROLLED
        for (int64_t i = 0; i < LANES >> round; i++)
            level[i] = merge_neighbours(reduction, level[2 * i], level[2 * i + 1]);
    }
    return level[0];
}

INLINE void compact_as(tpi_total_kind reduction, const tpi_batch *batch) {
    tpi_batch_memory *memory = batch->memory;
    const int64_t pixel = batch->pixel, pitch = batch->pitch, pixels = batch->vector_pixels;
    const int64_t windows = tpi_batch_windows(batch);
    for (int64_t at = 0;
         reduction == TPI_TOTAL_SUM_FLOATS && batch->sums_in_f64 && at < windows * pitch;
         at += LANES)
        vf_store(memory->values + at, total_rounded(total_load(memory->sums + at)));
    if (!is_of_pairs(reduction) && pixels == LANES) {
        for (int64_t at = windows * LANES; at & (LANES * LANES - 1); at += LANES)
            store_total(reduction, memory, at, (total){{0}, {0}});
        for (int64_t i = 0; i < windows; i += LANES)
            store_total(reduction, memory, i, merge_lanes(reduction, memory, i * LANES));
        return;
    }
    for (int64_t i = 0; i < windows && pixel < pitch; i++) {
        for (int64_t at = 0; at < pixel; at += LANES) {
            total t = load_total(reduction, memory, i * pitch + at);
            for (int64_t half = pixels * pixel / 2; half >= pixel; half /= 2) {
                const vi upper = (vi_iota() + (int32_t)half) & (LANES - 1);
                t = merge(reduction, t,
                          (total){vf_permute(t.value, upper), (vi)vf_permute((vf)t.extra, upper)});
            }
            store_total(reduction, memory, i * pixel + at, t);
        }
    }
}

static void compact(const tpi_batch *batch) {
    switch (batch->reduction) {
    case TPI_TOTAL_SUM_FLOATS: compact_as(TPI_TOTAL_SUM_FLOATS, batch); break;
    case TPI_TOTAL_SUM_BYTES: compact_as(TPI_TOTAL_SUM_BYTES, batch); break;
    case TPI_TOTAL_SUM_WIDE: compact_as(TPI_TOTAL_SUM_WIDE, batch); break;
    case TPI_TOTAL_MAX_FLOATS: compact_as(TPI_TOTAL_MAX_FLOATS, batch); break;
    case TPI_TOTAL_MAX_INTS: compact_as(TPI_TOTAL_MAX_INTS, batch); break;
    case TPI_TOTAL_ARGMAX_FLOATS: compact_as(TPI_TOTAL_ARGMAX_FLOATS, batch); break;
    case TPI_TOTAL_ARGMAX_INTS: compact_as(TPI_TOTAL_ARGMAX_INTS, batch); break;
    case TPI_TOTAL_SUM_DOUBLES: compact_as(TPI_TOTAL_SUM_DOUBLES, batch); break;
    case TPI_TOTAL_MAX_DOUBLES: compact_as(TPI_TOTAL_MAX_DOUBLES, batch); break;
    case TPI_TOTAL_MAX_LONGS: compact_as(TPI_TOTAL_MAX_LONGS, batch); break;
    case TPI_TOTAL_ARGMAX_DOUBLES: compact_as(TPI_TOTAL_ARGMAX_DOUBLES, batch); break;
    case TPI_TOTAL_ARGMAX_LONGS: compact_as(TPI_TOTAL_ARGMAX_LONGS, batch); break;
    case TPI_TOTAL_KINDS: break;
    }
}

static void spread_divisors(const tpi_batch *batch) {
    const tpi_tap_range *rows = batch->memory->ranges[TPI_ROWS],
                        *columns = batch->memory->ranges[TPI_COLUMNS];
    const int64_t pixel = batch->shares_divisor ? 1 : batch->pixel;
    float *divisors = batch->memory->divisors, *to = divisors;
    for (int64_t y = 0; y < batch->range_counts[TPI_ROWS]; y++) {
        const int64_t outer = batch->memory->ranges[TPI_SLICES]->divisor * rows[y].divisor;
        for (int64_t x = 0; x < batch->range_counts[TPI_COLUMNS]; x++, to += pixel) {
            const int64_t taps = outer * columns[x].divisor;
            const vf divisor =
                batch->type == TP_F64 ? (vf)((double)taps - (vd){0}) : vf_splat((float)taps);
            for (int64_t i = 0; i < pixel; i += LANES) vf_store(to + i, divisor);
            if (batch->shares_divisor) return;
        }
    }
    const int64_t plane = to - divisors;
    for (int64_t i = 1; i < batch->planes; i++, to += plane)
        memcpy(to, divisors, (size_t)plane * sizeof *to);
}

INLINE void store_results(const tpi_batch_memory *totals, tpi_total_kind reduction, int64_t at,
                          const float *divisors, vi flip, tp_type type, char *to, int64_t n) {
    const total t = load_total(reduction, totals, at);
    if (reduction == TPI_TOTAL_SUM_DOUBLES) {
        vf_store(to, (vf)((vd)t.value / (vd)vf_load(divisors)));
        return;
    }
    const bool is_integer = reduction == TPI_TOTAL_MAX_INTS;
    vf x = is_integer || reduction == TPI_TOTAL_SUM_BYTES ? vf_from_int((vi)t.value) : t.value;
    if (is_sum(reduction)) x /= vf_load(divisors);
    if (reduction == TPI_TOTAL_ARGMAX_FLOATS) x = (vf)((vi)x | t.extra >> 31);
    if (is_integer && type != TP_F32) {
        store_ints(type, to, type == TP_S32 ? (vi)t.value ^ flip : (vi)t.value, n);
    } else if (type == TP_BF16 && !is_sum(reduction)) {
        store_bytes(to, narrow_16((vi)((vu)x >> 16)), 2 * n);
    } else {
        store_floats(type, to, x, n);
    }
}

INLINE void store_as(const tpi_batch *batch, tpi_total_kind reduction, int64_t count, tp_type type,
                     char *to) {
    const tpi_batch_memory *totals = batch->memory;
    const vi flip = repeat_bits(batch->flip);
    const int64_t size = tpi_min(tpi_type_bytes(type), 4), varies = batch->shares_divisor ? 0 : -1;
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        store_results(totals, reduction, at, totals->divisors + (at & varies), flip, type,
                      to + at * size, LANES);
    }
    if (at == count) return;
    char last[VECTOR_BYTES];
    store_results(totals, reduction, at, totals->divisors + (at & varies), flip, type, last, LANES);
    store_bytes(to + at * size, (vi)vf_load(last), (count - at) * size);
}

static void store(const tpi_batch *batch, tpi_total_kind reduction, int64_t count, tp_type type,
                  char *to) {
    if (is_of_pairs(reduction) && !is_sum(reduction)) {
        /* Each half is stored as 32 bits would be. */
        type = reduction == TPI_TOTAL_ARGMAX_DOUBLES ? TP_F32 : TP_S32;
        reduction =
            reduction == TPI_TOTAL_ARGMAX_DOUBLES ? TPI_TOTAL_ARGMAX_FLOATS : TPI_TOTAL_MAX_INTS;
    } else if (reduction == TPI_TOTAL_MAX_INTS || reduction == TPI_TOTAL_ARGMAX_INTS) {
        const int64_t size = tpi_type_bytes(type);
        reduction = TPI_TOTAL_MAX_INTS;
        if (type != TP_F32) type = size == 4 ? TP_S32 : size == 2 ? TP_S16 : TP_S8;
    }
#define STORE(NAME, TYPE)                                                                          \
    if (reduction == TPI_TOTAL_##NAME && type == TP_##TYPE)                                        \
        store_as(batch, TPI_TOTAL_##NAME, count, TP_##TYPE, to);
    EACH_STORE(STORE)
}

static void store_indices(const tpi_batch *batch, int64_t count, tp_type type, char *to) {
    int32_t *extras = batch->memory->extras;
    if (is_of_pairs(batch->reduction)) {
        count /= 2;
        for (int64_t at = 0; at < count; at += LANES)
            vf_store(extras + at,
                     vf_even(vf_load(extras + 2 * at), vf_load(extras + 2 * at + LANES)));
    }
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

INLINE vf sum_terms(const char *first, int64_t count, int64_t step, int64_t n) {
    vf sum = load_floats(TP_F32, first, n);
    for (int64_t i = 1; i < count; i++) sum += load_floats(TP_F32, first + i * step, n);
    return sum;
}

static void add_doubles(double *sums, const char *first, int64_t count, int64_t step,
                        int64_t length) {
    const int64_t rest = 8 * length % VECTOR_BYTES, whole = 8 * length - rest;
    for (const char *from = first; count > 0; count--, from += step) {
        for (int64_t at = 0; at < whole; at += VECTOR_BYTES)
            *(unaligned_vd *)(sums + at / 8) += (vd)vf_load(from + at);
        if (rest) *(unaligned_vd *)(sums + whole / 8) += (vd)load_bytes(from + whole, rest);
    }
}

static void add_terms(double *sums, tp_type type, const char *first, int64_t count, int64_t step,
                      int64_t length) {
    if (type == TP_F64) {
        add_doubles(sums, first, count, step, length);
        return;
    }
    for (int64_t done = 0; done < count; done += TPI_TERMS) {
        const char *from = first + done * step;
        const int64_t terms = tpi_min(count - done, TPI_TERMS);
        int64_t at = 0;
        for (; terms == TPI_TERMS && at + LANES <= length; at += LANES)
            add_to_doubles(sums + at, sum_terms(from + 4 * at, TPI_TERMS, step, LANES));
        for (; at + LANES <= length; at += LANES)
            add_to_doubles(sums + at, sum_terms(from + 4 * at, terms, step, LANES));
        if (at < length)
            add_to_doubles(sums + at, sum_terms(from + 4 * at, terms, step, length - at));
    }
}

/* Only the words that hold an exponent count. */
static bool all_finite(tp_type type, const char *values, int64_t n) {
    const int64_t bytes = n * tpi_type_bytes(type), rest = bytes % VECTOR_BYTES;
    const vi exponent =
        type == TP_F64 ? (vi)(0x7ff0000000000000 + (vs64){0}) : vi_splat(0x7f800000);
    vi largest = load_bytes(values + bytes - rest, rest) & exponent;
    for (int64_t at = 0; at < bytes - rest; at += VECTOR_BYTES)
        largest = vi_max(largest, (vi)vf_load(values + at) & exponent);
    return !mask_any(vi_eq(largest, vi_splat(exponent[1])));
}

#define ENTRY(NAME, TYPE)                                                                          \
    [TPI_TOTAL_##NAME][TP_##TYPE] = {scattered_##NAME##_##TYPE, adjacent_##NAME##_##TYPE},
const tpi_reduce_table TARGET_SYMBOL(tpi_reduce_table) = {
    {EACH_KERNEL(ENTRY)}, compact, spread_divisors, store, store_indices, add_terms, all_finite};
