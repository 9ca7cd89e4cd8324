/* The loops of a gather: each sums its items' terms in registers, and stores them once. */
#include "src/kernels/backward/table.h"
#include "src/kernels/lanes.h"
#include "src/kernels/shortcuts.h"
#include "src/kernels/streaming.h"

enum { MOST_SET_TERMS = 9, MOST_SIDE_BY_SIDE = 8 };

/* Constant in each function. */
typedef struct {
    tpi_item item;
    bool max;
    int terms[2], side;
    tp_type type;
} variant;

typedef struct {
    vi number;
    vmask lanes; /* of a narrow item, that have the term */
    int64_t offset;
} held_term;

/* What stays in registers through a sweep. */
typedef struct {
    held_term terms[2][MOST_SET_TERMS];
    vi lane_cells;
    vmask swapped;
    tpi_sweep sweep;
} sweeping;

INLINE bool has_set_terms(variant v) { return v.terms[0] != TPI_ANY_TERMS; }
INLINE int lists_of(variant v) { return v.item == TPI_ITEM_PAIR || v.item == TPI_ITEM_ZIP ? 2 : 1; }

INLINE held_term hold(variant v, const tpi_sweep *sweep, const tpi_term *term) {
    held_term held = {.offset = term->offset, .number = vi_splat(term->number)};
    if (v.item == TPI_ITEM_NARROW) {
        held.number += (vi)vf_load(sweep->lane_numbers);
        held.lanes = vi_gt(vi_splat(term->phases), (vi)vf_load(sweep->lane_phases));
    }
    return held;
}

INLINE vf add_term(variant v, const sweeping *s, vf sum, const float *at, held_term term) {
    const bool narrow = v.item == TPI_ITEM_NARROW;
    vf x = vf_load(at);
    if (narrow) x = vf_permute(x, s->lane_cells);
    if (!v.max) return narrow ? add_where(term.lanes, sum, x) : sum + x;
    vf indices = vf_load(at + TPI_TO_INDICES);
    if (narrow) indices = vf_permute(indices, s->lane_cells);
    const vmask named = vi_eq((vi)indices, term.number);
    return add_where(narrow ? mask_and(named, term.lanes) : named, sum, x);
}

/* A sum of bf16 terms, in the high half of each lane. Its NaN has no low bits to carry, and a
 * lone term of a max needs no rounding. */
INLINE vu round_high(variant v, vf x, int terms) {
    if (!has_set_terms(v)) return (vu)round_to_bf16(x) << 16;
    return v.max && terms == 1 ? (vu)x : (vu)x + 0x7fff + ((vu)x >> 16 & 1);
}

/* As elements of the result's type, from the vector's first byte. */
INLINE vi pack(variant v, vf x, int terms) {
    if (v.type == TP_F32) return (vi)x;
    if (v.type == TP_F16) return narrow_f16(x);
    return has_set_terms(v) ? narrow_high(round_high(v, x, terms)) : narrow_16(round_to_bf16(x));
}

INLINE void put(const sweeping *s, char *to, vi x, int64_t bytes, bool whole) {
    if (whole && s->sweep.streams) {
        stream_bytes(to, x, bytes);
    } else {
        store_bytes(to, x, bytes);
    }
}

INLINE void put_zip(variant v, const sweeping *s, char *to, vf a, vf b, bool whole) {
    const int64_t size = tpi_type_bytes(v.type), n = whole ? 2 * LANES : s->sweep.length;
    if (v.type == TP_BF16) {
        a = (vf)round_high(v, a, v.terms[0]);
        b = (vf)round_high(v, b, v.terms[1]);
    }
    const bool may_swap = v.terms[0] != v.terms[1];
    const vf even = may_swap ? vf_select(s->swapped, b, a) : a;
    const vf odd = may_swap ? vf_select(s->swapped, a, b) : b;
    if (v.type == TP_BF16) {
        put(s, to, (vi)((vu)even >> 16 | ((vu)odd & 0xffff0000)), n * size, whole);
    } else if (v.type == TP_F16) {
        put(s, to, widen_u16(narrow_f16(even)) | (vi)((vu)widen_u16(narrow_f16(odd)) << 16),
            n * size, whole);
    } else if (n < LANES) {
        put(s, to, (vi)vf_zip_low(even, odd), n * size, false);
    } else {
        put(s, to, (vi)vf_zip_low(even, odd), VECTOR_BYTES, true);
        if (n > LANES)
            put(s, to + VECTOR_BYTES, (vi)vf_zip_high(even, odd), (n - LANES) * size, whole);
    }
}

INLINE void put_item(variant v, const sweeping *s, char *to, vf a, vf b, bool whole) {
    const int64_t bytes = tpi_type_bytes(v.type) * (whole ? LANES : s->sweep.length);
    if (v.item == TPI_ITEM_ZIP) {
        put_zip(v, s, to, a, b, whole);
        return;
    }
    put(s, to, pack(v, a, v.terms[0]), bytes, whole);
    if (v.item == TPI_ITEM_PAIR) put(s, to + s->sweep.pixel, pack(v, b, v.terms[1]), bytes, whole);
}

/* Left to themselves, compilers add an offset to one base in every load, which splits the load from
 * its arithmetic. */
INLINE const float *own_register(const float *at) {
    __asm__("" : "+r"(at));
    return at;
}

/* `fetched` counts elements. */
INLINE void look_ahead(variant v, const sweeping *s, int64_t *fetched) {
    if (!s->sweep.ahead.step) return;
    const uintptr_t at = (uintptr_t)*fetched, size = (uintptr_t)tpi_type_bytes(v.type);
    // NOLINTBEGIN(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)(s->sweep.ahead.values + at * size), 0, 2);
    if (v.max) __builtin_prefetch((const void *)(s->sweep.ahead.indices + at), 0, 2);
    // NOLINTEND(performance-no-int-to-ptr)
    *fetched += s->sweep.ahead.step;
}

INLINE void set_items(variant v, const sweeping *s, char *to, const float *at, bool whole,
                      int64_t *fetched) {
    const tpi_turns turns = s->sweep.loops[0];
    const int side = v.side ? v.side : 1;
    const float *rows[2][MOST_SET_TERMS];
    UNROLLED for (int list = 0; list < 2; list++) {
        UNROLLED for (int r = 0; r < v.terms[list] / side; r++) {
            rows[list][r] = at + s->terms[list][r * side].offset;
        }
    }
    int64_t left = turns.count;
    do {
        vf sums[2] = {0};
        UNROLLED for (int list = 0; list < 2; list++) {
            UNROLLED for (int r = 0; r < v.terms[list] / side; r++) {
                const float *row = own_register(rows[list][r]);
                UNROLLED for (int k = 0; k < side; k++) {
                    sums[list] = add_term(v, s, sums[list], row - k, s->terms[list][r * side + k]);
                }
                rows[list][r] = row + turns.cells;
            }
        }
        look_ahead(v, s, fetched);
        put_item(v, s, to, sums[0], sums[1], whole);
        to += turns.bytes;
    } while (--left);
}

/* Several items share the cost of reading a term. */
INLINE void side_by_side(variant v, const sweeping *s, char *to, const float *at, tpi_turns items,
                         bool whole, int64_t *fetched) {
    vf sums[2][MOST_SIDE_BY_SIDE] = {0};
    UNROLLED for (int list = 0; list < lists_of(v); list++) {
        const tpi_term_list terms = s->sweep.lists[list];
        for (const tpi_term *t = terms.at; t != terms.at + terms.count; t++) {
            const held_term term = hold(v, &s->sweep, t);
            const float *first = own_register(at + term.offset);
            UNROLLED for (int i = 0; i < items.count; i++) {
                const float *own = first + i * items.cells;
                if (v.max && !__builtin_constant_p(items.cells)) own = own_register(own);
                sums[list][i] = add_term(v, s, sums[list][i], own, term);
            }
        }
    }
    UNROLLED for (int i = 0; i < items.count; i++) {
        look_ahead(v, s, fetched);
        put_item(v, s, to + i * items.bytes, sums[0][i], sums[1][i], whole);
    }
}

/* The last few overlap those before them, and fewer still are each made several times over. */
INLINE void any_items(variant v, const sweeping *s, char *to, const float *at, bool whole,
                      int64_t *fetched) {
    tpi_turns turns = s->sweep.loops[0];
    if (v.item == TPI_ITEM_SINGLE && whole && turns.cells == LANES) {
        for (; turns.count >= 8; turns.count -= 8, to += 8 * turns.bytes, at += 8 * LANES)
            side_by_side(v, s, to, at, (tpi_turns){8, turns.bytes, LANES}, whole, fetched);
    }
    const int few = 4 / lists_of(v);
    while (turns.count > 0) {
        const int64_t full = turns.count >= few;
        side_by_side(v, s, to, at, (tpi_turns){few, full * turns.bytes, full * turns.cells}, whole,
                     fetched);
        const int64_t done = full && (turns.count >= 2 * few || turns.count == few) ? few
                             : full ? turns.count - few
                                    : 1;
        turns.count -= done;
        to += done * turns.bytes;
        at += done * turns.cells;
    }
}

INLINE void sweep_loops(variant v, const sweeping *s, bool whole) {
    const tpi_turns middle = s->sweep.loops[1], outer = s->sweep.loops[2];
    int64_t fetched = 0;
    for (int64_t i = 0; i < outer.count; i++) {
        char *to = s->sweep.to + i * outer.bytes;
        const float *at = s->sweep.values + i * outer.cells;
        for (int64_t j = middle.count; j > 0; j--, to += middle.bytes, at += middle.cells)
            has_set_terms(v) ? set_items(v, s, to, at, whole, &fetched)
                             : any_items(v, s, to, at, whole, &fetched);
    }
}

INLINE void sweep_items(variant v, const tpi_sweep *sweep) {
    sweeping s;
    s.sweep = *sweep;
    s.swapped = vi_eq(vi_splat(sweep->swapped), vi_splat(true));
    if (v.item == TPI_ITEM_NARROW) s.lane_cells = (vi)vf_load(sweep->lane_cells) & (LANES - 1);
    const int side = v.side ? v.side : 1;
    UNROLLED for (int list = 0; list < 2; list++) {
        UNROLLED for (int r = 0; r < v.terms[list] / side; r++) {
            UNROLLED for (int k = 0; k < side; k++) {
                s.terms[list][r * side + k] = hold(v, sweep, &sweep->lists[list].at[r * side + k]);
            }
        }
    }
    if (sweep->length == (v.item == TPI_ITEM_ZIP ? 2 * LANES : LANES)) {
        sweep_loops(v, &s, true);
    } else {
        sweep_loops(v, &s, false);
    }
}
