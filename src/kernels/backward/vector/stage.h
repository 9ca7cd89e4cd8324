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

INLINE void move_vector(tp_type type, bool out, char *memory, float *cells, int64_t n) {
    if (!out) {
        bool integer = tpi_type_is_integer(type);
        vf_store(cells, integer ? (vf)load_ints(type, memory, n) : load_floats(type, memory, n));
    } else if (tpi_type_is_integer(type)) {
        store_ints(type, memory, type == TP_S32 ? load_saturated(cells) : (vi)vf_load(cells), n);
    } else {
        store_floats(type, memory, vf_load(cells), n, false);
    }
}

INLINE void move_patch(tp_type type, bool out, const tpi_patch *patch, const tpi_cells *cells) {
    const tpi_patch p = *patch;
    const tpi_cells c = *cells;
    const runs r = runs_of(&p, type);
    const int64_t size = tpi_type_bytes(type), width = out && type == TP_S32 ? 2 : 1;
    const int64_t whole = r.length & -LANES, tail = r.length - whole;
    for (int64_t g = 0; g < p.groups; g++) {
        for (int64_t y = 0; y < p.rows; y++) {
            char *memory = p.data + g * p.group + y * p.row;
            float *at = c.data + g * c.group + y * c.row;
            for (int64_t x = 0; x < r.count; x++, memory += p.pixel, at += width * r.length) {
                for (int64_t i = 0; i < whole; i += LANES)
                    move_vector(type, out, memory + i * size, at + width * i, LANES);
                if (tail) move_vector(type, out, memory + whole * size, at + width * whole, tail);
            }
        }
    }
}

INLINE void move_any(bool out, const tpi_patch *patch, const tpi_cells *cells) {
    switch (patch->type) {
    case TP_F32: move_patch(TP_F32, out, patch, cells); break;
    case TP_BF16: move_patch(TP_BF16, out, patch, cells); break;
    case TP_F16: move_patch(TP_F16, out, patch, cells); break;
    case TP_S32: move_patch(TP_S32, out, patch, cells); break;
    default: move_patch(TP_U8, out, patch, cells); break;
    }
}

static void stage(const tpi_patch *from, const tpi_cells *to) { move_any(false, from, to); }
static void emit(const tpi_patch *to, const tpi_cells *from) { move_any(true, to, from); }

/* A row of the usual divisor multiplies by `factors`, which are reciprocals; any other divides by
 * `row` times them. Each lane has its own factor if they `vary`. */
INLINE void share_vector(tp_type type, float *to, const char *from, int64_t n, const float *factors,
                         bool vary, bool usual, float row) {
    const vf x = load_floats(type, from, n), factor = vary ? vf_load(factors) : vf_splat(*factors);
    vf_store(to, usual ? x * factor : x / (factor * row));
}

INLINE void share_run(tp_type type, float *to, const char *from, int64_t length,
                      const float *factors, bool vary, bool usual, float row) {
    const int64_t size = tpi_type_bytes(type);
    int64_t i = 0;
    for (; i + LANES <= length; i += LANES)
        share_vector(type, to + i, from + i * size, LANES, factors + vary * i, vary, usual, row);
    if (i < length)
        share_vector(type, to + i, from + i * size, length - i, factors + vary * i, vary, usual,
                     row);
}

INLINE void share_patch(tp_type type, bool vary, const tpi_patch *patch, const tpi_cells *cells,
                        const tpi_divisors *divisors) {
    const tpi_patch p = *patch;
    const tpi_cells c = *cells;
    const tpi_divisors d = *divisors;
    const runs r = d.step && !vary ? (runs){p.columns, p.lanes} : runs_of(&p, type);
    for (int64_t g = 0; g < p.groups; g++) {
        for (int64_t y = 0; y < p.rows; y++) {
            const char *from = p.data + g * p.group + y * p.row;
            float *to = c.data + g * c.group + y * c.row;
            const float row = d.depth * d.rows[y];
            for (int64_t x = 0; x < r.count; x++, from += p.pixel, to += r.length) {
                if (row == d.usual) {
                    share_run(type, to, from, r.length, d.reciprocals + x * d.step, vary, true,
                              row);
                } else {
                    share_run(type, to, from, r.length, d.columns + x * d.step, vary, false, row);
                }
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
