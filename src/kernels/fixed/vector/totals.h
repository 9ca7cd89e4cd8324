/* A vector of totals: how the taps of a piece are reduced to one, and how two are merged. The
 * reduction and the type are constants where these are inlined. See ../reduce_batch.h. */
#ifndef TILEPOOL_KERNELS_FIXED_VECTOR_TOTALS_H
#define TILEPOOL_KERNELS_FIXED_VECTOR_TOTALS_H

#include <math.h>

#include "src/kernels/fixed/reduce_batch.h"
#include "src/kernels/lanes.h"

typedef struct {
    vf value; /* integers keep their bits */
    vi extra;
} total;

/* What the inner loops need of a batch, by value, since their stores may alias it. */
typedef struct {
    tpi_reduction reduction;
    tp_type type;
    bool propagates_nan;
    vf lowest; /* as a total's value */
} reducer;

/* Rows of taps, each of which is a vector or several. Steps are in bytes. */
typedef struct {
    const char *from;
    int64_t rows, row_step, columns, column_step;
    uint32_t first_tap, tap_row_step, tap_column_step;
} piece;

INLINE bool is_sum(tpi_reduction r) {
    return r == TPI_SUM_FLOATS || r == TPI_SUM_BYTES || r == TPI_SUM_WIDE;
}
INLINE bool is_argmax(tpi_reduction r) { return r == TPI_ARGMAX_FLOATS || r == TPI_ARGMAX_INTS; }
INLINE bool has_extra(tpi_reduction r) { return is_argmax(r) || r == TPI_SUM_WIDE; }

INLINE total identity(reducer r, uint32_t first_tap) {
    if (is_sum(r.reduction)) return (total){vf_splat(0), vi_splat(0)};
    return (total){r.lowest, vi_splat((int32_t)first_tap)};
}

INLINE total select_total(vmask mask, total a, total b) {
    return (total){vf_select(mask, a.value, b.value), vi_select(mask, a.extra, b.extra)};
}

INLINE total merge(tpi_reduction reduction, total a, total b) {
    const vi x = (vi)a.value, y = (vi)b.value;
    const vu sum = (vu)x + (vu)y;
    const vmask is_earlier = vi_gt(a.extra, b.extra);
    switch (reduction) {
    case TPI_SUM_FLOATS: a.value += b.value; break;
    case TPI_SUM_BYTES: a.value = (vf)sum; break;
    case TPI_SUM_WIDE: return (total){(vf)sum, (vi)((vu)a.extra + (vu)b.extra - (vu)(sum < (vu)x))};
    case TPI_MAX_FLOATS: a.value = vf_max_or_nan(a.value, b.value); break;
    case TPI_MAX_INTS: a.value = (vf)vi_max(x, y); break;
    case TPI_ARGMAX_FLOATS:
        return select_total(
            mask_or(vf_gt(b.value, a.value), mask_and(vf_eq(b.value, a.value), is_earlier)), b, a);
    case TPI_ARGMAX_INTS:
        return select_total(mask_or(vi_gt(y, x), mask_and(vi_eq(y, x), is_earlier)), b, a);
    case TPI_REDUCTIONS: break;
    }
    return a;
}

/* A total in the making. Its value skips NaNs, so that the NaN rule costs nothing until the end. */
typedef struct {
    total total;
    vf squares;  /* of a max: infinity plus the taps' squares, which is NaN only if one is */
    vi last_nan; /* of an argmax: its tap, or -1 */
} accumulator;

INLINE accumulator accumulate(reducer r, accumulator a, const char *from, vi tap) {
    const bool is_integer = tpi_type_is_integer(r.type) || r.reduction == TPI_SUM_WIDE;
    const vf x =
        vf_held(is_integer ? (vf)load_ints(r.type, from, LANES) : load_floats(r.type, from, LANES));
    const vf best = a.total.value;
    if (r.reduction == TPI_MAX_FLOATS) {
        a.total.value = vf_max(x, best);
        a.squares = HAS_FMA ? vf_mul_add(x, x, a.squares) : a.squares + vf_abs(x);
    } else if (r.reduction == TPI_ARGMAX_FLOATS) {
        a.total = (total){vf_max(x, best), vi_select(vf_gt(x, best), tap, a.total.extra)};
        a.last_nan = vi_select(vf_is_nan(x), tap, a.last_nan);
    } else if (r.reduction == TPI_ARGMAX_INTS) {
        a.total = (total){(vf)vi_max((vi)x, (vi)best),
                          vi_select(vi_gt((vi)x, (vi)best), tap, a.total.extra)};
    } else {
        a.total = merge(r.reduction, a.total, (total){x, (vi)x >> 31});
    }
    return a;
}

/* Each lane's taps lay `offset` beyond those that the accumulator was told. */
INLINE total total_of(reducer r, accumulator a, vi offset) {
    total t = {a.total.value, (vi)((vu)a.total.extra + (vu)offset)};
    if (!is_argmax(r.reduction)) t.extra = a.total.extra;
    if (!r.propagates_nan) return t;
    if (r.reduction == TPI_MAX_FLOATS) t.value = vf_min(t.value, a.squares);
    if (r.reduction != TPI_ARGMAX_FLOATS) return t;
    const total nan = {vf_splat(INFINITY), (vi) ~((vu)a.last_nan + (vu)offset)};
    return select_total(vi_gt(a.last_nan, vi_splat(-1)), nan, t);
}

/* Narrow elements are reduced in 8 or 16 bits where that is exact, and widened at the end. */
typedef int16_t halves __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t unsigned_halves __attribute__((vector_size(VECTOR_BYTES)));

INLINE bool stays_narrow(reducer r) {
    return !has_extra(r.reduction) && r.type != TP_F32 && r.type != TP_S32 &&
           !(r.reduction == TPI_SUM_FLOATS && r.type == TP_F16);
}

/* Turns the bits of 16-bit floats into integers of the same order, and back. */
INLINE unsigned_halves flip_negatives(halves x) {
    return (unsigned_halves)(x ^ ((x >> 15) & INT16_MAX));
}

/* The NaNs are then at both ends. This turns them all to the top, or else to the bottom. */
INLINE uint16_t nan_rotation(reducer r) {
    const int nans = r.type == TP_BF16 ? 0x7f : 0x3ff;
    return (uint16_t)(r.propagates_nan ? -nans : nans);
}

INLINE vi key_of(reducer r, vi x) { return (vi)(flip_negatives((halves)x) + nan_rotation(r)); }

INLINE void start_narrow(reducer r, vi narrow[TPI_UNROLL]) {
    vi start = vi_splat(r.reduction == TPI_MAX_INTS && r.type == TP_S8 ? (int32_t)0x80808080 : 0);
    if (r.reduction == TPI_MAX_FLOATS) {
        const vu infinity = (vu)vi_splat((int32_t)(r.type == TP_BF16 ? 0xff80ff80 : 0xfc00fc00));
        start = key_of(r, (vi)(infinity - (r.propagates_nan ? 0 : 0x10001)));
    }
    UNROLLED
    for (int i = 0; i < TPI_UNROLL; i++) narrow[i] = start;
}

/* A sum takes even and odd elements apart, with no shuffle. One of bytes leaves the odd ones in the
 * even ones' sums, and makes s8 unsigned. */
INLINE void accumulate_narrow(reducer r, vi narrow[TPI_UNROLL], const char *from) {
    UNROLLED
    for (int64_t i = 0; i < tpi_type_bytes(r.type); i++) {
        const vi x = (vi)vf_held(vf_load(from + i * VECTOR_BYTES));
        if (r.reduction == TPI_MAX_INTS) {
            narrow[0] = r.type == TP_S8 ? max_s8(narrow[0], x) : max_u8(narrow[0], x);
        } else if (r.reduction == TPI_MAX_FLOATS) {
            narrow[i] = max_s16(narrow[i], key_of(r, x));
        } else if (r.reduction == TPI_SUM_BYTES) {
            const unsigned_halves pairs =
                (unsigned_halves)x ^ (uint16_t)(r.type == TP_S8 ? 0x8080 : 0);
            narrow[0] = (vi)((unsigned_halves)narrow[0] + pairs);
            narrow[1] = (vi)((unsigned_halves)narrow[1] + (pairs >> 8));
        } else {
            narrow[2 * i] = (vi)((vf)narrow[2 * i] + (vf)((vu)x << 16));
            narrow[2 * i + 1] = (vi)((vf)narrow[2 * i + 1] + (vf)(x & -0x10000));
        }
    }
}

INLINE void zip(vf pair[2], vi even, vi odd) {
    pair[0] = vf_zip_low((vf)even, (vf)odd), pair[1] = vf_zip_high((vf)even, (vf)odd);
}

/* Each of the totals begins `stride` elements after the one before. */
INLINE void widen_narrow(reducer r, vi narrow[TPI_UNROLL], int64_t taps, int64_t stride,
                         total totals[TPI_UNROLL]) {
    vf ordered[TPI_UNROLL];
    if (r.reduction == TPI_SUM_FLOATS) {
        zip(ordered, narrow[0], narrow[1]), zip(ordered + 2, narrow[2], narrow[3]);
    } else if (r.reduction == TPI_SUM_BYTES) {
        const vu odd = (vu)narrow[1];
        const vu even = (vu)((unsigned_halves)narrow[0] - ((unsigned_halves)odd << 8));
        zip(ordered, (vi)((even & 0xffff) | odd << 16), (vi)(even >> 16 | (odd & 0xffff0000)));
    } else if (r.reduction == TPI_MAX_FLOATS) {
        UNROLLED
        for (int i = 0; i < 2; i++)
            ordered[i] = (vf)flip_negatives((halves)((unsigned_halves)narrow[i] - nan_rotation(r)));
    } else {
        ordered[0] = (vf)narrow[0];
    }
    UNROLLED
    for (int64_t i = 0; i < TPI_UNROLL; i++) {
        const int64_t size = tpi_type_bytes(r.type) << is_sum(r.reduction);
        const char *from = (const char *)ordered + i * stride * size;
        if (r.reduction == TPI_SUM_BYTES) {
            const int32_t bias = r.type == TP_S8 ? (int32_t)taps * INT8_MIN : 0;
            totals[i].value = (vf)(widen_u16(load_bytes(from, 2 * (int64_t)LANES)) + bias);
        } else if (r.reduction == TPI_MAX_INTS) {
            totals[i].value = (vf)load_ints(r.type, from, LANES);
        } else {
            totals[i].value = load_floats(is_sum(r.reduction) ? TP_F32 : r.type, from, LANES);
        }
        totals[i].extra = vi_splat(0);
    }
}

/* Reduces `count` vectors side by side, each `stride` elements and `tap_stride` taps after the one
 * before. `tap_offsets` tells each lane's tap from the first lane's. */
INLINE void reduce_piece(reducer r, piece p, int count, int64_t stride, int32_t tap_stride,
                         vi tap_offsets, total totals[]) {
    const bool is_narrow = count == TPI_UNROLL && stays_narrow(r);
    accumulator all[TPI_UNROLL];
    vi narrow[TPI_UNROLL];
    start_narrow(r, narrow);
    UNROLLED
    for (int i = 0; i < TPI_UNROLL; i++)
        all[i] = (accumulator){identity(r, p.first_tap), vf_splat(INFINITY), vi_splat(-1)};
    vu row_tap = (vu)vi_splat((int32_t)p.first_tap);
    int64_t row = 0, rows = p.rows;
    do {
        vu tap = row_tap;
        int64_t at = row, columns = p.columns;
        do {
            if (is_narrow) accumulate_narrow(r, narrow, p.from + at);
            UNROLLED
            for (int i = 0; i < count; i++) {
                const char *from = p.from + at + i * stride * tpi_type_bytes(r.type);
                if (!is_narrow) all[i] = accumulate(r, all[i], from, (vi)tap);
            }
            at += p.column_step, tap += p.tap_column_step;
        } while (--columns > 0);
        row += p.row_step, row_tap += p.tap_row_step;
    } while (--rows > 0);
    UNROLLED
    for (int i = 0; i < count; i++) totals[i] = total_of(r, all[i], tap_offsets + i * tap_stride);
    if (is_narrow) widen_narrow(r, narrow, p.rows * p.columns, stride, totals);
}

#endif
