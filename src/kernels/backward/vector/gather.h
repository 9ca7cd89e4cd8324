/* Sums each result's terms from staged cells, in the order of the result's memory. */
#include "src/kernels/backward/table.h"
#include "src/kernels/lanes.h"

/* Constant in each function. */
typedef struct {
    tpi_gather_loop loop;
    bool max;
    tp_type type;
} variant;

/* With masks in registers this is one instruction. */
INLINE vf add_where(vmask mask, vf sum, vf x) {
#ifdef HAS_MASKED_LOAD
    return vf_select(mask, sum + x, sum);
#else
    return sum + (vf)((vi)x & (vi)mask);
#endif
}

INLINE vf sum_terms(variant v, const tpi_gather *g, const float *at, const int32_t *list) {
    const float *indices = at + g->to_indices;
    vf sum = vf_splat(0);
    for (const tpi_term *t = g->terms + list[0], *end = g->terms + list[1]; t != end; t++) {
        const vf x = vf_load(at + t->offset);
        sum = v.max
                  ? add_where(vi_eq((vi)vf_load(indices + t->offset), vi_splat(t->number)), sum, x)
                  : sum + x;
    }
    return sum;
}

INLINE void gather_run(variant v, const tpi_gather *g, char *to, const float *at,
                       const int32_t *list, int64_t length) {
    const int64_t size = tpi_type_bytes(v.type);
    int64_t i = 0;
    for (; i + LANES <= length; i += LANES)
        store_floats(v.type, to + i * size, sum_terms(v, g, at + i, list), LANES, false);
    if (i < length)
        store_floats(v.type, to + i * size, sum_terms(v, g, at + i, list), length - i, false);
}

INLINE void gather_pair(variant v, const tpi_gather *g, char *to, const float *at,
                        const int32_t *lists, int64_t n) {
    const vf even = sum_terms(v, g, at, lists), odd = sum_terms(v, g, at, lists + 1);
    if (n < LANES) {
        store_floats(v.type, to, vf_zip_low(even, odd), n, false);
        return;
    }
    store_floats(v.type, to, vf_zip_low(even, odd), LANES, false);
    store_floats(v.type, to + LANES * tpi_type_bytes(v.type), vf_zip_high(even, odd), n - LANES,
                 false);
}

INLINE void gather_pairs(variant v, const tpi_gather *g, char *to, const float *at,
                         const int32_t *lists) {
    int64_t left = g->result.columns;
    for (; left >= 2 * LANES;
         left -= 2 * LANES, at += LANES, to += 2 * LANES * tpi_type_bytes(v.type))
        gather_pair(v, g, to, at, lists, 2 * LANES);
    if (left) gather_pair(v, g, to, at, lists, left);
}

INLINE vf sum_narrow_terms(variant v, const tpi_gather *g, const float *at, const int32_t *list) {
    const vi cells = (vi)vf_load(g->lane_cells) & (LANES - 1);
    vf sum = vf_splat(0);
    for (const tpi_term *t = g->terms + list[0], *end = g->terms + list[1]; t != end; t++) {
        vmask mask = vi_gt(vi_splat(t->phases), (vi)vf_load(g->lane_phases));
        if (v.max) {
            const vi indices = (vi)vf_permute(vf_load(at + g->to_indices + t->offset), cells);
            mask = mask_and(mask, vi_eq(indices, (vi)vf_load(g->lane_numbers) + t->number));
        }
        sum = add_where(mask, sum, vf_permute(vf_load(at + t->offset), cells));
    }
    return sum;
}

/* A vector holds `steps` whole strides. The next one overwrites the lanes beyond them. */
INLINE void gather_narrow(variant v, const tpi_gather *g, char *to, const float *at,
                          const int32_t *list, int64_t steps) {
    const int64_t cells = steps * g->result.lanes, results = cells * g->stride;
    int64_t left = g->result.columns * g->result.lanes;
    for (; left >= LANES; left -= results, at += cells, to += results * tpi_type_bytes(v.type))
        store_floats(v.type, to, sum_narrow_terms(v, g, at, list), LANES, false);
    for (; left > 0; left -= results, at += cells, to += results * tpi_type_bytes(v.type))
        store_floats(v.type, to, sum_narrow_terms(v, g, at, list), left, false);
}

INLINE void gather_pixels(variant v, const tpi_gather *g, char *to, const float *at,
                          const int32_t *lists) {
    for (int64_t x = 0, phase = 0; x < g->result.columns; x++, to += g->result.pixel) {
        gather_run(v, g, to, at, lists + phase, g->result.lanes);
        if (++phase < g->stride) continue;
        phase = 0;
        at += g->result.lanes;
    }
}

INLINE void gather_row(variant v, const tpi_gather *g, char *to, const float *at, int64_t phase,
                       int64_t steps) {
    switch (v.loop) {
    case TPI_GATHER_FLAT:
        gather_run(v, g, to, at, g->starts + phase, g->result.columns * g->result.lanes);
        break;
    case TPI_GATHER_PAIRS: gather_pairs(v, g, to, at, g->starts + 2 * phase); break;
    case TPI_GATHER_NARROW: gather_narrow(v, g, to, at, g->starts + phase, steps); break;
    default: gather_pixels(v, g, to, at, g->starts + phase * g->stride); break;
    }
}

INLINE void gather_band(variant v, const tpi_gather *gather) {
    const tpi_gather g = *gather;
    const int64_t steps = LANES / (g.stride * g.result.lanes);
    for (int64_t group = 0; group < g.result.groups; group++) {
        char *to = g.result.data + group * g.result.group;
        const float *at = g.values.data + group * g.values.group;
        for (int64_t y = 0, phase = 0; y < g.result.rows; y++, to += g.result.row) {
            gather_row(v, &g, to, at, phase, steps);
            if (++phase < g.row_stride) continue;
            phase = 0;
            at += g.values.row;
        }
    }
}
