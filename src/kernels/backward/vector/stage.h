/* From a patch to cells, and back. */
#include "src/kernels/backward/table.h"
#include "src/kernels/lanes.h"

/* A patch's rows as runs of dense elements. */
typedef struct {
    int64_t count, length;
} runs;

INLINE runs runs_of(const tpi_patch *patch, tp_type type) {
    if (patch->pixel == patch->lanes * tpi_type_bytes(type))
        return (runs){1, patch->columns * patch->lanes};
    return (runs){patch->columns, patch->lanes};
}

INLINE vi ints_below(vi low, vi high) {
    return vi_select(vi_eq(high, vi_splat(0)), low, vi_splat(-1));
}

/* Two vectors of 64-bit integers, as one of their low halves or of their high. */
INLINE vi low_halves(vi a, vi b) { return (vi)vf_even((vf)a, (vf)b); }
INLINE vi high_halves(vi a, vi b) { return (vi)vf_odd((vf)a, (vf)b); }

INLINE vi load_saturated(const float *from) {
    const vi a = (vi)vf_load(from), b = (vi)vf_load(from + LANES);
    const vi low = low_halves(a, b), high = high_halves(a, b);
    return vi_select(vi_eq(high, low >> 31), low, (high >> 31) ^ INT32_MAX);
}

enum { SHORT_RUN = 6 * LANES };

typedef enum { STAGE, SCALE, EMIT } motion;

INLINE void move_vector(tp_type type, motion how, char *memory, float *cells, int64_t n,
                        float scale) {
    const bool integer = tpi_type_is_integer(type);
    if (how == SCALE) {
        vf_store(cells, load_floats(type, memory, n) * scale);
    } else if (how == STAGE) {
        vf_store(cells, integer ? (vf)load_ints(type, memory, n) : load_floats(type, memory, n));
    } else if (integer) {
        store_ints(type, memory, type == TP_S32 ? load_saturated(cells) : (vi)vf_load(cells), n);
    } else {
        store_floats(type, memory, vf_load(cells), n, false);
    }
}

INLINE void move_run(tp_type type, motion how, char *memory, float *cells, int64_t length,
                     float scale) {
    const int64_t bytes = LANES * tpi_type_bytes(type);
    const int64_t step = how == EMIT && type == TP_S32 ? 2 * LANES : LANES;
    for (char *end = memory + length / (4 * LANES) * 4 * bytes; memory != end;
         memory += 4 * bytes, cells += 4 * step) {
        UNROLLED
        for (int i = 0; i < 4; i++) {
            move_vector(type, how, memory + i * bytes, cells + i * step, LANES, scale);
        }
    }
    for (char *end = memory + length / LANES % 4 * bytes; memory != end;
         memory += bytes, cells += step)
        move_vector(type, how, memory, cells, LANES, scale);
    if (length % LANES) move_vector(type, how, memory, cells, length % LANES, scale);
}

INLINE void move_column(tp_type type, motion how, char *memory, float *cells, int64_t n,
                        tpi_turns turns, float scale) {
    for (int64_t i = turns.count; i > 0; i--, memory += turns.bytes, cells += turns.cells)
        move_vector(type, how, memory, cells, n, scale);
}

/* Short runs go a column of vectors at a time: the last first, since its zeros may reach the start
 * of the next run. */
INLINE void move_runs(tp_type type, motion how, char *memory, float *cells, int64_t length,
                      tpi_turns turns, float scale) {
    if (length < (how == EMIT ? LANES : SHORT_RUN)) {
        const int64_t whole = how == EMIT ? 0 : length & -LANES, size = tpi_type_bytes(type);
        if (whole < length)
            move_column(type, how, memory + whole * size, cells + whole, length - whole, turns,
                        scale);
        for (int64_t i = 0; i < whole; i += LANES)
            move_column(type, how, memory + i * size, cells + i, LANES, turns, scale);
        return;
    }
    for (int64_t i = turns.count; i > 0; i--, memory += turns.bytes, cells += turns.cells)
        move_run(type, how, memory, cells, length, scale);
}

static __attribute__((noinline)) void move_any(tp_type type, motion how, char *memory, float *cells,
                                               int64_t length, const tpi_turns *turns,
                                               float scale) {
#define MOVE(type, how)                                                                            \
    case (type)*4 + (how): move_runs(type, how, memory, cells, length, *turns, scale); break;
#define BOTH_WAYS(type) MOVE(type, STAGE) MOVE(type, EMIT)
#define EVERY_WAY(type) BOTH_WAYS(type) MOVE(type, SCALE)
    switch (type * 4 + how) {
        EVERY_WAY(TP_F32)
        EVERY_WAY(TP_BF16) EVERY_WAY(TP_F16) BOTH_WAYS(TP_S32) BOTH_WAYS(TP_U8) default : break;
    }
}

/* Columns, rows and groups join the run for as long as it is dense on both sides. */
static void move_patch(motion how, const tpi_patch *p, const tpi_cells *c, float scale) {
    const int64_t size = tpi_type_bytes(p->type), width = how == EMIT && p->type == TP_S32 ? 2 : 1;
    const tpi_turns once = {1, 0, 0};
    const tpi_turns all[] = {{p->columns, p->pixel, p->lanes * width},
                             {p->rows, p->row, c->row},
                             {p->groups, p->group, c->group},
                             once,
                             once,
                             once};
    const tpi_turns *loops = all;
    int64_t length = p->lanes;
    while (loops != all + 3 &&
           (loops->count == 1 || (loops->bytes == length * size && loops->cells == length * width)))
        length *= loops++->count;
    for (int64_t i = 0; i < loops[2].count; i++) {
        for (int64_t j = 0; j < loops[1].count; j++) {
            move_any(p->type, how, p->data + i * loops[2].bytes + j * loops[1].bytes,
                     c->data + i * loops[2].cells + j * loops[1].cells, length, loops, scale);
        }
    }
}

static void stage(const tpi_patch *from, const tpi_cells *to) { move_patch(STAGE, from, to, 1); }
static void emit(const tpi_patch *to, const tpi_cells *from) { move_patch(EMIT, to, from, 1); }

/* For a row whose divisor is not the usual one. Each lane has its own factor if they `vary`. */
INLINE void share_vector(tp_type type, float *to, const char *from, int64_t n, const float *factors,
                         bool vary, float row) {
    const vf x = load_floats(type, from, n), factor = vary ? vf_load(factors) : vf_splat(*factors);
    vf_store(to, x / (factor * row));
}

INLINE void share_run(tp_type type, float *to, const char *from, int64_t length,
                      const float *factors, bool vary, float row) {
    const int64_t size = tpi_type_bytes(type), whole = length & -LANES;
    for (int64_t i = 0; i < whole; i += LANES)
        share_vector(type, to + i, from + i * size, LANES, factors + vary * i, vary, row);
    if (whole < length) {
        share_vector(type, to + whole, from + whole * size, length - whole, factors + vary * whole,
                     vary, row);
    }
}

/* Dense columns that are alike make one run. */
INLINE void share_pixels(tp_type type, float *to, char *from, const tpi_patch *p,
                         const tpi_divisors *d, float row) {
    const bool dense = p->pixel == p->lanes * tpi_type_bytes(type);
    for (int64_t x = 0, columns; x < p->columns; x += columns) {
        columns = dense && x == d->inner_begin ? tpi_max(d->inner_end - x, 1) : 1;
        if (row == d->usual) {
            move_run(type, SCALE, from + x * p->pixel, to + x * p->lanes, columns * p->lanes,
                     d->reciprocals[x * d->step]);
        } else {
            share_run(type, to + x * p->lanes, from + x * p->pixel, columns * p->lanes,
                      d->columns + x * d->step, false, row);
        }
    }
}

INLINE void share_column(tp_type type, float *to, const char *from, int64_t n, tpi_turns rows,
                         const float *reciprocals) {
    const vf factors = vf_load(reciprocals);
    for (int64_t y = rows.count; y > 0; y--, from += rows.bytes, to += rows.cells)
        vf_store(to, load_floats(type, from, n) * factors);
}

/* Rows of the usual divisor, in the order of move_runs. */
INLINE void share_columns(tp_type type, float *to, const char *from, int64_t length, tpi_turns rows,
                          const float *reciprocals) {
    const int64_t size = tpi_type_bytes(type), whole = length & -LANES;
    if (whole < length)
        share_column(type, to + whole, from + whole * size, length - whole, rows,
                     reciprocals + whole);
    for (int64_t i = 0; i < whole; i += LANES)
        share_column(type, to + i, from + i * size, LANES, rows, reciprocals + i);
}

INLINE void share_patch(tp_type type, bool vary, const tpi_patch *patch, const tpi_cells *cells,
                        const tpi_divisors *divisors) {
    const tpi_patch p = *patch;
    const tpi_cells c = *cells;
    const tpi_divisors d = *divisors;
    for (int64_t g = 0; g < p.groups; g++) {
        char *from = p.data + g * p.group;
        float *to = c.data + g * c.group;
        for (int64_t y = 0, n; y < p.rows; y += n, from += n * p.row, to += n * c.row) {
            const float row = d.depth * d.rows[y];
            n = 1;
            if (!vary) {
                share_pixels(type, to, from, &p, &d, row);
            } else if (row == d.usual) {
                while (y + n < p.rows && d.rows[y + n] == d.rows[y]) n++;
                share_columns(type, to, from, p.columns, (tpi_turns){n, p.row, c.row},
                              d.reciprocals);
            } else {
                share_run(type, to, from, p.columns, d.columns, true, row);
            }
        }
    }
}

INLINE void share_type(tp_type type, const tpi_patch *from, const tpi_cells *to,
                       const tpi_divisors *divisors) {
    if (divisors->step && from->pixel == tpi_type_bytes(type) && from->lanes == 1) {
        share_patch(type, true, from, to, divisors);
    } else {
        share_patch(type, false, from, to, divisors);
    }
}

static void stage_shares(const tpi_patch *from, const tpi_cells *to, const tpi_divisors *divisors) {
    if (!divisors->rows) {
        move_patch(SCALE, from, to, *divisors->reciprocals);
        return;
    }
    switch (from->type) {
    case TP_F32: share_type(TP_F32, from, to, divisors); break;
    case TP_BF16: share_type(TP_BF16, from, to, divisors); break;
    default: share_type(TP_F16, from, to, divisors); break;
    }
}

/* A double's rounding cannot carry an int32's quotient across a whole number. */
static void stage_quotients(const char *from, float *to, int64_t count, double divisor) {
    typedef double doubles __attribute__((vector_size(2 * VECTOR_BYTES)));
    for (int64_t i = 0; i < count; i += LANES) {
        const vi x = load_ints(TP_S32, from + 4 * i, tpi_min(count - i, LANES));
        const vi low = __builtin_convertvector(__builtin_convertvector(x, doubles) / divisor, vi);
        vf_store(to + 2 * i, vf_zip_low((vf)low, (vf)(low >> 31)));
        if (count - i > LANES / 2)
            vf_store(to + 2 * i + LANES, vf_zip_high((vf)low, (vf)(low >> 31)));
    }
}

typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));

INLINE vi load_differences(const char *from, int64_t n, words origins, uint64_t step) {
    const int64_t half = LANES / 2;
    const words a = (words)load_bytes(from, 8 * tpi_min(n, half)) - origins;
    const words b = n > half ? (words)load_bytes(from + VECTOR_BYTES, 8 * (n - half)) -
                                   (origins + step * (uint64_t)half)
                             : a;
    return ints_below(low_halves((vi)a, (vi)b), high_halves((vi)a, (vi)b));
}

static void stage_flat(const tpi_patch *patch, const tpi_cells *cells, const tpi_origins *origins) {
    const tpi_patch p = *patch;
    const runs r = p.lanes == 1 ? runs_of(&p, TP_S64) : (runs){p.columns, p.lanes};
    const uint64_t step = p.lanes == 1 ? origins->column : origins->lane;
    const words steps = (words)vf_zip_low((vf)vi_iota(), vf_splat(0)) * step;
    for (int64_t g = 0; g < p.groups; g++) {
        for (int64_t y = 0; y < p.rows; y++) {
            const char *from = p.data + g * p.group + y * p.row;
            float *to = cells->data + g * cells->group + y * cells->row;
            uint64_t first =
                origins->first + (uint64_t)g * origins->group + (uint64_t)y * origins->row;
            for (int64_t x = 0; x < r.count; x++, from += p.pixel, to += r.length) {
                words at = steps + (first + (uint64_t)x * origins->column);
                int64_t i = 0;
                for (; i + LANES <= r.length; i += LANES, at += step * LANES)
                    vf_store(to + i, (vf)load_differences(from + 8 * i, LANES, at, step));
                if (i < r.length)
                    vf_store(to + i, (vf)load_differences(from + 8 * i, r.length - i, at, step));
            }
        }
    }
}
