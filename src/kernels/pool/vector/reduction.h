/* A reduction is what a pool does with its taps; a method is the order in which it meets them.
 * The methods beside this file are compiled once for each header of ../reductions and each source
 * type. POOL_REDUCTION names the header, and POOL_SOURCE the type, unless it is read at run time.
 *
 * A reduction gives:
 *   ITEMS                     the elements that one acc holds
 *   AVERAGES                  whether notes are divisors; else taps may be counted twice
 *   NUMBERS_TAPS              whether acc.extra, or else acc.value's low bits, tell its tap
 *   USES_EXTRA, USES_NOTES    whether acc.extra, and notes, mean anything
 *   FOR_CHANNELS, FOR_WIDTH   defined if it is worth kernels for strips, in that loop family
 *   FOR_ANY_ORDER             defined if it may meet its taps in any order
 *   FOR_F64_SUMS              defined if it sums floats, and has emit_mean(s, mean, to, n)
 *   identity(s)               what padding counts as
 *   acc_load(s, from, n)      n <= ITEMS elements, as tap 0
 *   watch(s, a, b)            is shown every acc that is loaded; WATCHES_FLOATS if it looks
 *   combine(s, a, b)          a's taps come before b's, unless FOR_ANY_ORDER
 *   merge(s, a, b)            if HAS_MERGE is defined: a combine for taps in any order
 *   ending, ending_of(note, column_notes)
 *                             the notes of a vector of windows, ready for use
 *   emit(s, a, ending, to, n) finishes and stores n results
 *   went_well(s)              false if the results are to be redone
 */
#ifndef TILEPOOL_KERNELS_POOL_VECTOR_REDUCTION_H
#define TILEPOOL_KERNELS_POOL_VECTOR_REDUCTION_H

#include <math.h>

#include "src/kernels/lanes.h"
#include "src/kernels/pool/call.h"
#include "src/kernels/shortcuts.h"
#include "src/kernels/streaming.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)

typedef struct {
    vf value;
    vi extra;
} acc;

/* A kernel's own, so that no store can alias it. */
typedef struct {
    vf least;
    vwatch nans;
    const tpi_pool_call *call;
    int64_t index_bytes;
    tp_type source;
    bool plain;
    bool may_bypass, bypasses; /* the first is a constant in each method */
} state;

/* Where results go. */
typedef struct {
    char *value, *index;
} spot;

#ifdef POOL_SOURCE
INLINE tp_type source_type(const state *s) { return (void)s, POOL_SOURCE; }
#else
INLINE tp_type source_type(const state *s) { return s->source; }
#endif

INLINE int64_t source_bytes(const state *s) { return tpi_type_bytes(source_type(s)); }

INLINE tp_type result_type(const state *s) { return s->call->result_type; }
INLINE vf lowest(const state *s) { return vf_splat(s->call->lowest); }

INLINE state state_of(const tpi_pool_call *call) {
    return (state){.least = vf_splat(INFINITY),
                   .nans = watch_start(),
                   .call = call,
                   .index_bytes = call->index_bytes,
                   .source = call->source_type,
                   .plain = call->plain};
}

INLINE state bypassing_state_of(const tpi_pool_call *call, bool may_bypass) {
    state s = state_of(call);
    s.may_bypass = may_bypass, s.bypasses = may_bypass && call->bypasses;
    return s;
}

/* n elements of this size. A call that bypasses the caches has whole vectors alone. */
INLINE void store_bits(const state *s, spot to, vi bits, int64_t n, int64_t size, int64_t items) {
    if (s->may_bypass && items * size >= VECTOR_BYTES / 2 && s->bypasses) {
        stream_bytes(to.value, bits, items * size);
    } else {
        store_bytes(to.value, bits, n * size);
    }
}

INLINE void store_as(const state *s, tp_type type, vf x, spot to, int64_t n) {
    if (!s->may_bypass || tpi_type_bytes(type) == 1) {
        store_floats(type, to.value, x, n, false);
    } else {
        const vi bits = type == TP_F32    ? (vi)x
                        : type == TP_BF16 ? narrow_16(round_to_bf16(x))
                                          : narrow_f16(x);
        store_bits(s, to, bits, n, tpi_type_bytes(type), LANES);
    }
}

INLINE vf load_source(const state *s, const void *from, int64_t n) {
    const bool whole = __builtin_constant_p(n) && n == LANES;
    return whole ? load_vector(source_type(s), from) : load_floats(source_type(s), from, n);
}

/* The result's type is the source's, or f32. */
INLINE void store_result(const state *s, vf x, spot to, int64_t n) {
    if (source_type(s) != TP_F32 && result_type(s) == TP_F32) {
        store_as(s, TP_F32, x, to, n);
    } else {
        store_as(s, source_type(s), x, to, n);
    }
}

INLINE void store_index(const state *s, vi taps, spot to, int64_t n) {
    if (LIKELY(s->index_bytes == 1)) {
        store_ints(TP_U8, to.index, taps, n);
    } else {
        store_ints(TP_S32, to.index, taps, n);
    }
}

INLINE vmask lanes_below(int64_t n) { return vi_gt(vi_splat((int32_t)n), vi_iota()); }

#include POOL_REDUCTION

/* Tap numbers wrap, since they may count from anywhere until they are stored. */
INLINE acc at_tap(acc a, int64_t tap) {
    if (NUMBERS_TAPS && USES_EXTRA) a.extra = (vi)((vu)a.extra + (uint32_t)tap);
    if (NUMBERS_TAPS && !USES_EXTRA) a.value = (vf)((vu)a.value - (uint32_t)tap);
    return a;
}

#if defined(WATCHES_FLOATS) && defined(MAX_RAISES_INVALID)
enum { FLAGS_NAN = POOL_SOURCE != TP_S8 && POOL_SOURCE != TP_U8 };
#else
enum { FLAGS_NAN = false };
#endif

/* As `watch` for each pair. Each tap must also go into a `combine`, which is all the
 * watch that a method needs if its entry has flags_nan. */
INLINE void watch_each(state *s, const acc *taps, int count) {
    UNROLLED
    for (int i = 0; !FLAGS_NAN && i < count; i += 2) watch(s, taps[i], taps[i + (i + 1 < count)]);
}

#ifndef HAS_MERGE
INLINE acc merge(const state *s, acc a, acc b) { return combine(s, a, b); }
#endif

enum { ACC_BYTES = VECTOR_BYTES << USES_EXTRA };

INLINE acc spilled(const char *from) {
    return (acc){vf_load(from), USES_EXTRA ? (vi)vf_load(from + VECTOR_BYTES) : vi_splat(0)};
}

INLINE void spill(char *to, acc a) {
    vf_store(to, a.value);
    if (USES_EXTRA) vf_store(to + VECTOR_BYTES, (vf)a.extra);
}

/* Keeps the compiler from giving each sum with this address a register and an add of its own. */
INLINE const char *as_base(const char *address) {
    __asm__("" : "+r"(address));
    return address;
}

/* The commonest way to finish: where this is known, an emit is a few instructions. */
INLINE bool is_usual(const state *s) { return s->plain && (!NUMBERS_TAPS || s->index_bytes == 1); }

INLINE acc acc_select(vmask mask, acc a, acc b) {
    return (acc){vf_select(mask, a.value, b.value), vi_select(mask, a.extra, b.extra)};
}

INLINE int64_t join_notes(int64_t a, int64_t b) { return tpi_note_join(AVERAGES, a, b); }

/* For lanes that share one window. */
INLINE ending ending_of_note(int64_t note) { return ending_of(note, vf_splat(AVERAGES ? 1 : 0)); }

/* The first pixel of one of the box's rows. */
INLINE spot spot_of_row(const tpi_pool_call *call, int64_t group, int64_t depth, int64_t row) {
    return (spot){tpi_pixel_at(&call->result, group, depth, row, 0),
                  tpi_pixel_at(&call->indices, group, depth, row, 0)};
}

/* Steps from one result to another, in bytes. */
typedef struct {
    int64_t value, index;
} spot_step;

INLINE spot spot_moved(spot to, spot_step step, int64_t count) {
    return (spot){to.value + step.value * count,
                  NUMBERS_TAPS ? to.index + step.index * count : NULL};
}

INLINE spot_step lane_step(const state *s) {
    return (spot_step){s->call->result_bytes, s->index_bytes};
}

INLINE spot_step pixel_step(const tpi_pool_call *call) {
    return (spot_step){call->result.pixel, call->indices.pixel};
}

#endif
