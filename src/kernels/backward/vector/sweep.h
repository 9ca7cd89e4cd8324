/* The loops of a gather: each sums its items' terms in registers, and stores them once. */
#include "src/kernels/backward/table.h"
#include "src/kernels/backward/vector/put.h"

enum { MOST_SIDE_BY_SIDE = 8 };

/* Constant in each function. */
typedef struct {
    tpi_item item;
    bool max, lone;
    tp_type type;
} variant;

typedef struct {
    vi number;
    vmask lanes; /* of a narrow item, that have the term */
    int64_t offset;
} held_term;

/* What stays in registers through a sweep. */
typedef struct {
    held_term lone[2];
    vi lane_cells;
    tpi_sweep sweep;
} sweeping;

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

INLINE void put_item(variant v, const sweeping *s, char *to, vf a, vf b, bool whole) {
    const sum_kind kind = !v.lone ? ANY_SUM : v.max ? EXACT : OWN_TERMS;
    const bool streams = whole && s->sweep.streams;
    if (v.item == TPI_ITEM_ZIP) {
        put_zip(v.type, to, a, kind, b, kind, whole ? 2 * LANES : s->sweep.length, streams);
        return;
    }
    const int64_t bytes = tpi_type_bytes(v.type) * (whole ? LANES : s->sweep.length);
    put(to, pack(v.type, a, kind), bytes, streams);
    if (v.item == TPI_ITEM_PAIR) put(to + s->sweep.pixel, pack(v.type, b, kind), bytes, streams);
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
    fetch(s->sweep.ahead.values + at * size);
    if (v.max) fetch(s->sweep.ahead.indices + at);
    *fetched += s->sweep.ahead.step;
}

INLINE void lone_items(variant v, const sweeping *s, char *to, const float *at, bool whole,
                       int64_t *fetched) {
    const tpi_turns turns = s->sweep.loops[0];
    const float *cells[2] = {at + s->lone[0].offset, at + s->lone[lists_of(v) - 1].offset};
    int64_t left = turns.count;
    do {
        vf sums[2] = {0};
        UNROLLED
        for (int list = 0; list < lists_of(v); list++) {
            const float *own = own_register(cells[list]);
            sums[list] = add_term(v, s, sums[list], own, s->lone[list]);
            cells[list] = own + turns.cells;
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
    UNROLLED
    for (int list = 0; list < lists_of(v); list++) {
        const tpi_term_list terms = s->sweep.lists[list];
        for (const tpi_term *t = terms.at; t != terms.at + terms.count;) {
            vf block[MOST_SIDE_BY_SIDE] = {0};
            const tpi_term *const end = t + terms.block;
            do {
                const held_term term = hold(v, &s->sweep, t);
                const float *first = own_register(at + term.offset);
                UNROLLED
                for (int i = 0; i < items.count; i++) {
                    const float *own = first + i * items.cells;
                    if (v.max && !__builtin_constant_p(items.cells)) own = own_register(own);
                    block[i] = add_term(v, s, block[i], own, term);
                }
            } while (++t != end);
            UNROLLED
            for (int i = 0; i < items.count; i++) sums[list][i] += block[i];
        }
    }
    UNROLLED
    for (int i = 0; i < items.count; i++) {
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
            v.lone ? lone_items(v, s, to, at, whole, &fetched)
                   : any_items(v, s, to, at, whole, &fetched);
    }
}

INLINE void sweep_items(variant v, const tpi_sweep *sweep) {
    sweeping s;
    s.sweep = *sweep;
    if (v.item == TPI_ITEM_NARROW) s.lane_cells = (vi)vf_load(sweep->lane_cells) & (LANES - 1);
    UNROLLED
    for (int list = 0; list < v.lone * lists_of(v); list++) {
        s.lone[list] = hold(v, sweep, sweep->lists[list].at);
    }
    if (sweep->length == (v.item == TPI_ITEM_ZIP ? 2 * LANES : LANES)) {
        sweep_loops(v, &s, true);
    } else {
        sweep_loops(v, &s, false);
    }
}
