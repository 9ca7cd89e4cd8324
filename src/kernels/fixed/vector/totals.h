/* A vector of totals: how the taps of a piece are reduced to one, and how two are merged. The
 * reduction and the type are constants where these are inlined. See ../reduce_batch.h. */
#ifndef TILEPOOL_KERNELS_FIXED_VECTOR_TOTALS_H
#define TILEPOOL_KERNELS_FIXED_VECTOR_TOTALS_H

#include <math.h>

#include "src/kernels/fixed/reduce_batch.h"
#include "src/kernels/lanes.h"
#include "src/kernels/wide.h"

typedef struct {
    vf value; /* integers keep their bits */
    vi extra;
} total;

/* What the inner loops need of a batch, by value, since their stores may alias it. */
typedef struct {
    tpi_total_kind reduction;
    tp_type type;
    bool propagates_nan;
    vf lowest; /* as a total's value */
    vi flip;
} reducer;

/* Where TPI_UNROLL vectors lie that are reduced side by side. */
typedef struct {
    const char *from[TPI_UNROLL];
    /* The second follows the first after `stride` elements, and the fourth the third. Unless they
     * have 16 bits, all four follow each other. */
    bool are_adjacent;
    int64_t stride;
    vmask in_rest; /* the lanes that count in the vector that ends a row */
} vectors;

INLINE bool is_sum(tpi_total_kind r) {
    return r == TPI_TOTAL_SUM_FLOATS || r == TPI_TOTAL_SUM_BYTES || r == TPI_TOTAL_SUM_WIDE ||
           r == TPI_TOTAL_SUM_DOUBLES;
}
INLINE bool is_float_argmax(tpi_total_kind r) {
    return r == TPI_TOTAL_ARGMAX_FLOATS || r == TPI_TOTAL_ARGMAX_DOUBLES;
}
INLINE bool is_argmax(tpi_total_kind r) {
    return is_float_argmax(r) || r == TPI_TOTAL_ARGMAX_INTS || r == TPI_TOTAL_ARGMAX_LONGS;
}
INLINE bool is_of_pairs(tpi_total_kind r) {
    return r == TPI_TOTAL_SUM_DOUBLES || r == TPI_TOTAL_MAX_DOUBLES || r == TPI_TOTAL_MAX_LONGS ||
           r == TPI_TOTAL_ARGMAX_DOUBLES || r == TPI_TOTAL_ARGMAX_LONGS;
}
INLINE bool has_extra(tpi_total_kind r) { return is_argmax(r) || r == TPI_TOTAL_SUM_WIDE; }

INLINE total identity(reducer r, uint32_t first_tap) {
    if (is_sum(r.reduction)) return (total){vf_splat(0), vi_splat(0)};
    return (total){r.lowest, vi_splat((int32_t)first_tap)};
}

INLINE total select_total(vmask mask, total a, total b) {
    return (total){vf_select(mask, a.value, b.value), vi_select(mask, a.extra, b.extra)};
}

/* Comparisons of 64 bits set both halves of each true element. */
INLINE vi pairs_gt(bool of_doubles, vf a, vf b) {
    return of_doubles ? (vi)((vd)a > (vd)b) : (vi)((vs64)a > (vs64)b);
}

// NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself
INLINE vi pairs_are_nan(vf x) { return (vi)((vd)x != (vd)x); }

INLINE vmask as_mask(vi truths) {
#ifdef HAS_LANE_MASKS
    return truths;
#else
    return vi_gt(vi_splat(0), truths);
#endif
}

/* Keeps `best` if x is NaN. */
INLINE vf pairs_max(bool of_doubles, vf x, vf best) {
    return vf_select(as_mask(pairs_gt(of_doubles, x, best)), x, best);
}

INLINE total merge(tpi_total_kind reduction, total a, total b) {
    const vi x = (vi)a.value, y = (vi)b.value;
    const vu sum = (vu)x + (vu)y;
    const vmask is_earlier = vi_gt(a.extra, b.extra);
    switch (reduction) {
    case TPI_TOTAL_SUM_FLOATS: a.value += b.value; break;
    case TPI_TOTAL_SUM_BYTES: a.value = (vf)sum; break;
    case TPI_TOTAL_SUM_WIDE:
        return (total){(vf)sum, (vi)((vu)a.extra + (vu)b.extra - (vu)(sum < (vu)x))};
    case TPI_TOTAL_MAX_FLOATS: a.value = vf_max_or_nan(a.value, b.value); break;
    case TPI_TOTAL_MAX_INTS: a.value = (vf)vi_max(x, y); break;
    case TPI_TOTAL_ARGMAX_FLOATS:
        return select_total(
            mask_or(vf_gt(b.value, a.value), mask_and(vf_eq(b.value, a.value), is_earlier)), b, a);
    case TPI_TOTAL_ARGMAX_INTS:
        return select_total(mask_or(vi_gt(y, x), mask_and(vi_eq(y, x), is_earlier)), b, a);
    case TPI_TOTAL_SUM_DOUBLES: a.value = (vf)((vd)x + (vd)y); break;
    case TPI_TOTAL_MAX_DOUBLES:
        a.value = (vf)((vi)pairs_max(true, b.value, a.value) | pairs_are_nan(b.value));
        break;
    case TPI_TOTAL_MAX_LONGS: a.value = pairs_max(false, b.value, a.value); break;
    case TPI_TOTAL_ARGMAX_DOUBLES:
    case TPI_TOTAL_ARGMAX_LONGS: {
        const bool of_doubles = reduction == TPI_TOTAL_ARGMAX_DOUBLES;
        const vmask ties = mask_and(as_mask(~pairs_gt(of_doubles, a.value, b.value)), is_earlier);
        return select_total(mask_or(as_mask(pairs_gt(of_doubles, b.value, a.value)), ties), b, a);
    }
    case TPI_TOTAL_KINDS: break;
    }
    return a;
}

/* The totals of a piece in the making. A float maximum skips NaNs, so that the NaN rule costs
 * nothing until the end. */
typedef struct {
    total totals[TPI_UNROLL];
    vf nan_checks[TPI_UNROLL]; /* each is NaN if a tap was */
    vf odd_sums[TPI_UNROLL];   /* floats sum every other column here, which halves their chains */
} accumulators;

/* An unrolled step takes elements of 8 or 16 bits as they lie, with no shuffle to widen them. */
typedef enum {
    WIDENED,
    /* The totals are of even and of odd elements, each in lanes of twice its width. */
    SPLIT,
    /* The totals are maxima in lanes of the elements' own width. */
    PACKED
} packing;

INLINE packing packing_of(reducer r, vectors v) {
    if (!v.are_adjacent || tpi_type_bytes(r.type) >= 4) return WIDENED;
    if (r.reduction == TPI_TOTAL_SUM_WIDE && r.type != TP_U16) return WIDENED;
    if (r.reduction == TPI_TOTAL_MAX_FLOATS || r.reduction == TPI_TOTAL_MAX_INTS) return PACKED;
    return r.type == TP_F16 ? WIDENED : SPLIT;
}

/* Turns the bits of 16-bit floats into integers of the same order, and back. */
INLINE vu16 flip_negatives(vu16 x) { return x ^ ((vu16)((vs16)x >> 15) & INT16_MAX); }

/* The NaNs are then at both ends. Adding this brings them all to the top, or else to the bottom. */
INLINE uint16_t nan_rotation(reducer r) {
    const int nans = r.type == TP_BF16 ? 0x7f : 0x3ff;
    return (uint16_t)(r.propagates_nan ? -nans : nans);
}

INLINE total first_total(reducer r, packing how, uint32_t first_tap) {
    total t = identity(r, first_tap);
    if (how == PACKED && r.reduction == TPI_TOTAL_MAX_FLOATS) {
        const int lowest = (r.type == TP_BF16 ? 0xff80 : 0xfc00) - !r.propagates_nan;
        t.value = (vf)(flip_negatives((vu16){0} + (uint16_t)lowest) + nan_rotation(r));
    } else if (how == PACKED && r.type == TP_U16) {
        t.value = (vf)((vu16){0} + 0x8000);
    } else if (how != WIDENED && tpi_type_bytes(r.type) == 1 && !is_sum(r.reduction)) {
        t.value = (vf)((vu16){0} + (uint16_t)(how == SPLIT      ? 0x8000
                                              : r.type == TP_S8 ? 0x8080
                                                                : 0));
    }
    return t;
}

/* A sum of bytes makes them unsigned, and leaves the odd ones in the even ones' totals. An argmax
 * makes them signed, and puts a tag below each that falls from tap to tap. */
INLINE void accumulate_bytes(reducer r, total totals[], vi x, vi tag) {
    const vi a = (vi)totals[0].value, b = (vi)totals[1].value;
    const bool flips = r.type == (is_sum(r.reduction) ? TP_S8 : TP_U8);
    const vu16 pairs = (vu16)x ^ (uint16_t)(flips ? 0x8080 : 0);
    if (r.reduction == TPI_TOTAL_MAX_INTS) {
        totals[0].value = (vf)(r.type == TP_S8 ? max_s8(a, x) : max_u8(a, x));
    } else if (r.reduction == TPI_TOTAL_SUM_BYTES) {
        totals[0].value = (vf)((vu16)a + pairs), totals[1].value = (vf)((vu16)b + (pairs >> 8));
    } else {
        totals[0].value = (vf)max_s16(a, (vi)(pairs << 8) | tag);
        totals[1].value = (vf)max_s16(b, (vi)(pairs & 0xff00) | tag);
    }
}

INLINE vf load_widened(tp_type type, const char *from) {
    if (tpi_type_bytes(type) == 8) return vf_load(from);
    return tpi_type_is_integer(type) ? (vf)load_ints(type, from, LANES)
                                     : load_floats(type, from, LANES);
}

/* Within a piece, an s16 is a u16 that is 2^15 too large, and a u32 or a u64 is signed. */
INLINE vf load_part(reducer r, vectors v, int64_t at, int64_t part) {
    const packing how = packing_of(r, v);
    if (r.type == TP_U16 && how == PACKED)
        return (vf)((vu16)vf_load(v.from[2 * part] + at) ^ ((vu16)r.flip ^ 0x8000));
    if (r.type == TP_U16) {
        if (how == WIDENED)
            return (vf)((vi)load_widened(r.type, v.from[part] + at) ^ (r.flip & 0xffff));
        const vu pairs = (vu)((vi)vf_load(v.from[part & 2] + at) ^ r.flip);
        return (vf)(part % 2 ? pairs >> 16 : pairs & 0xffff);
    }
    if ((r.type == TP_S32 || r.type == TP_S64) && !is_sum(r.reduction))
        return (vf)((vi)vf_load(v.from[part] + at) ^ r.flip);
    if (how == WIDENED) return load_widened(r.type, v.from[part] + at);
    if (how == PACKED) return vf_load(v.from[2 * part] + at);
    const vu pairs = (vu)vf_load(v.from[part & 2] + at);
    return (vf)(part % 2 ? pairs & 0xffff0000 : pairs << 16);
}

/* Takes the tap where it wins. Taps only grow, and more ports take a maximum than a blend. */
INLINE vi later_tap(vmask wins, vi tap, vi earlier) {
#ifdef HAS_LANE_MASKS
    return vi_max(wins & tap, earlier);
#else
    return vi_select(wins, tap, earlier);
#endif
}

INLINE void accumulate(reducer r, accumulators *all, vectors v, int64_t at, vi tap, bool is_rest) {
    const packing how = packing_of(r, v);
    if (how != WIDENED && tpi_type_bytes(r.type) == 1) {
        accumulate_bytes(r, all->totals, (vi)vf_held(vf_load(v.from[0] + at)), tap);
        return;
    }
    vf previous = vf_splat(0);
    const int64_t parts = how == PACKED ? 2 : TPI_UNROLL;
    UNROLLED
    for (int64_t i = 0; i < parts; i++) {
        total *t = &all->totals[i];
        vf x = is_sum(r.reduction) ? load_part(r, v, at, i) : vf_held(load_part(r, v, at, i));
        if (is_rest)
            x = vf_select(v.in_rest, x,
                          is_sum(r.reduction) && r.type == TP_U16 ? (vf)(r.flip & 0xffff)
                                                                  : identity(r, 0).value);
        if (tpi_type_bytes(r.type) == 8 && !is_sum(r.reduction)) {
            const vmask wins = as_mask(pairs_gt(r.type == TP_F64, x, t->value));
            t->value = vf_select(wins, x, t->value);
            if (is_argmax(r.reduction)) t->extra = later_tap(wins, tap, t->extra);
            if (r.type == TP_F64)
                all->nan_checks[i] = (vf)((vi)all->nan_checks[i] | pairs_are_nan(x));
        } else if (r.type == TP_U16 && is_sum(r.reduction)) {
            t->value = (vf)((vi)t->value + (vi)x);
        } else if (r.type == TP_U16 && how == PACKED) {
            t->value = (vf)max_s16((vi)t->value, (vi)x);
        } else if (how == PACKED) {
            t->value = (vf)max_s16((vi)t->value, (vi)(flip_negatives((vu16)x) + nan_rotation(r)));
        } else if (r.reduction == TPI_TOTAL_MAX_FLOATS) {
            vf *check = &all->nan_checks[i];
            t->value = vf_max(x, t->value);
            *check = HAS_FMA ? vf_mul_add(x, x, *check) : *check + vf_abs(x);
        } else if (r.reduction == TPI_TOTAL_ARGMAX_FLOATS) {
            *t = (total){vf_max(x, t->value), later_tap(vf_gt(x, t->value), tap, t->extra)};
            /* A false alarm only costs time here, so two vectors share a plain sum. */
            if (i % 2) all->nan_checks[i / 2] += x + previous;
            previous = x;
        } else if (r.reduction == TPI_TOTAL_ARGMAX_INTS) {
            const vi best = (vi)t->value;
            *t = (total){(vf)vi_max((vi)x, best), later_tap(vi_gt((vi)x, best), tap, t->extra)};
        } else {
            *t = merge(r.reduction, *t, (total){x, (vi)x >> 31});
        }
    }
}

/* With `marks_nans`, it gives a finished argmax the tap of each NaN. */
INLINE void visit(reducer r, accumulators *all, vectors v, int64_t at, vi tap, bool marks_nans,
                  bool is_rest) {
    if (!marks_nans) {
        accumulate(r, all, v, at, tap, is_rest);
        return;
    }
    UNROLLED
    for (int64_t i = 0; i < TPI_UNROLL; i++) {
        const vf x = load_widened(r.type, v.from[i] + at);
        const vmask is_nan = r.type == TP_F64 ? as_mask(pairs_are_nan(x)) : vf_is_nan(x);
        all->totals[i].extra =
            vi_select(is_rest ? mask_and(is_nan, v.in_rest) : is_nan, ~tap, all->totals[i].extra);
    }
}

INLINE void walk_piece(reducer r, accumulators *all, tpi_piece p, vectors v, vu first_tap,
                       vu row_step, vu column_step, bool marks_nans) {
    const bool sums_floats = r.reduction == TPI_TOTAL_SUM_FLOATS;
    /* A step over packed bytes is so short that the loop itself would show. */
    const bool takes_pairs =
        sums_floats || (packing_of(r, v) != WIDENED && tpi_type_bytes(r.type) == 1);
    int64_t row = 0;
    do {
        vu tap = first_tap;
        int64_t at = row, left = p.columns;
        for (; takes_pairs && left >= 2; left -= 2, at += 2 * p.column_step) {
            accumulate(r, all, v, at, (vi)tap, false);
            if (!sums_floats)
                accumulate(r, all, v, at + p.column_step, (vi)(tap + column_step), false);
            UNROLLED
            for (int i = 0; i < TPI_UNROLL * sums_floats; i++)
                all->odd_sums[i] += load_part(r, v, at + p.column_step, i);
            tap += 2 * column_step;
        }
        for (; left > 0; left--, at += p.column_step, tap += column_step)
            visit(r, all, v, at, (vi)tap, marks_nans, false);
        if (!v.are_adjacent && p.rest) visit(r, all, v, at, (vi)tap, marks_nans, true);
        row += p.row_step, first_tap += row_step;
    } while (--p.rows > 0);
    UNROLLED
    for (int i = 0; i < TPI_UNROLL * sums_floats; i++) all->totals[i].value += all->odd_sums[i];
}

INLINE void zip(vf pair[2], vf even, vf odd) {
    pair[0] = vf_zip_low(even, odd), pair[1] = vf_zip_high(even, odd);
}

/* Gives each element its own lane. Bytes were loaded as one vector, and 16 bits as two. */
INLINE void unpack(reducer r, packing how, total totals[TPI_UNROLL], int64_t stride) {
    const int64_t size = tpi_type_bytes(r.type) << (how == SPLIT);
    vf values[TPI_UNROLL] = {totals[0].value}, extras[TPI_UNROLL];
    if (how == SPLIT && size == 2) {
        const vu odd = (vu)totals[1].value;
        const vu even = (vu)((vu16)values[0] - (is_sum(r.reduction) ? (vu16)odd << 8 : (vu16){0}));
        zip(values, (vf)((even & 0xffff) | odd << 16), (vf)(even >> 16 | (odd & 0xffff0000)));
    }
    UNROLLED
    for (int64_t i = 0; i < 2; i++) {
        if (how == PACKED && size == 2)
            values[i] = r.type == TP_U16
                            ? (vf)((vu16)totals[i].value ^ 0x8000)
                            : (vf)flip_negatives((vu16)totals[i].value - nan_rotation(r));
        if (size < 4) continue;
        zip(values + 2 * i, totals[2 * i].value, totals[2 * i + 1].value);
        zip(extras + 2 * i, (vf)totals[2 * i].extra, (vf)totals[2 * i + 1].extra);
    }
    UNROLLED
    for (int64_t i = 0; i < TPI_UNROLL; i++) {
        const int64_t at =
            tpi_type_bytes(r.type) == 2 ? (i & 2) * LANES + i % 2 * stride : i * stride;
        const char *from = (const char *)values + at * size;
        totals[i].value = how == PACKED ? load_widened(r.type, from)
                          : size == 2   ? (vf)widen_u16(load_bytes(from, 2 * (int64_t)LANES))
                                        : vf_load(from);
        if (size == 4 && is_argmax(r.reduction))
            totals[i].extra = (vi)vf_load((const float *)extras + at);
    }
}

INLINE void reduce_piece(reducer r, tpi_piece p, vectors v, total totals[TPI_UNROLL]) {
    const packing how = packing_of(r, v);
    const bool is_tagged = how == SPLIT && r.reduction == TPI_TOTAL_ARGMAX_INTS && r.type != TP_U16;
    const vu first_tap = p.first_tap + (vu){0}, row_step = p.tap_row_step + (vu){0};
    const vu column_step = p.tap_column_step + (vu){0}, tag_step = (vu){0} - 0x10001;
    /* A tag has the row above the column, and counts down. */
    const int column_bits = 63 - __builtin_clzll((uint64_t)(2 * p.columns - 1));
    accumulators all;
    UNROLLED
    for (int i = 0; i < TPI_UNROLL; i++) {
        all.totals[i] = first_total(r, how, p.first_tap);
        all.nan_checks[i] = vf_splat(r.reduction == TPI_TOTAL_MAX_FLOATS ? INFINITY : 0);
        all.odd_sums[i] = vf_splat(0);
    }
    walk_piece(r, &all, p, v, is_tagged ? (vu){0} + 0xff00ff : first_tap,
               is_tagged ? tag_step << column_bits : row_step, is_tagged ? tag_step : column_step,
               false);
    if (how != WIDENED) unpack(r, how, all.totals, v.stride);
    const vf *checks = all.nan_checks;
    const bool has_nans =
        is_float_argmax(r.reduction) && r.propagates_nan &&
        mask_any(r.type == TP_F64
                     ? as_mask((vi)checks[0] | (vi)checks[1] | (vi)checks[2] | (vi)checks[3])
                     : vf_unordered(checks[0], checks[1]));
    if (__builtin_expect(has_nans, 0)) {
        walk_piece(r, &all, p, v, first_tap, row_step, column_step, true);
        UNROLLED
        for (int i = 0; i < TPI_UNROLL; i++) {
            total *t = &all.totals[i];
            t->value = vf_select(vi_gt(vi_splat(0), t->extra),
                                 r.type == TP_F64 ? (vf)(INFINITY - (vd){0}) : vf_splat(INFINITY),
                                 t->value);
        }
    }
    UNROLLED
    for (int i = 0; i < TPI_UNROLL; i++) {
        total t = all.totals[i];
        const vu bits = (vu)t.value, tag = ~bits & 0xff;
        if (is_tagged) {
            t.value = (vf)(r.type == TP_U8 ? (vi)(bits >> 8 ^ 0x80) : (vi)(bits << 16) >> 24);
            t.extra = (vi)(first_tap + (tag >> column_bits) * row_step +
                           (tag & ((1U << column_bits) - 1)) * column_step);
        } else if (r.type == TP_U16) {
            const int64_t taps =
                is_sum(r.reduction) ? p.rows * (p.columns + (!v.are_adjacent && p.rest)) : 1;
            t.value = (vf)((vi)bits - (r.flip & 0xffff) * (int32_t)taps);
            if (is_sum(r.reduction)) t.extra = (vi)t.value >> 31;
        } else if (r.reduction == TPI_TOTAL_MAX_DOUBLES && r.propagates_nan) {
            t.value = (vf)((vi)bits | (vi)checks[i]);
        } else if (how == SPLIT && r.type == TP_S8) {
            t.value = (vf)((vi)bits + (int32_t)(p.rows * p.columns) * INT8_MIN);
        } else if (how == WIDENED && r.reduction == TPI_TOTAL_MAX_FLOATS && r.propagates_nan) {
            t.value = vf_min(t.value, checks[i]);
        }
        totals[i] = t;
    }
}

#endif
