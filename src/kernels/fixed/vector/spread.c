/* The vector loops of spread. Its sums are f32, f64 or s64. */
#include "src/kernels/fixed/vector/sums.h"

INLINE tpi_sum_type sum_for(tp_type type) {
    return type == TP_F64 ? TPI_SUM_F64 : tpi_type_is_float(type) ? TPI_SUM_F32 : TPI_SUM_S64;
}

INLINE elements load_term(tpi_sum_type sum, bool splats, const char *from) {
    if (!splats) return load_sums(sum, from);
    uint64_t bits = 0;
    memcpy(&bits, from, (size_t)tpi_sum_bytes(sum));
    const vi all = sum == TPI_SUM_F32 ? vi_splat((int32_t)bits) : (vi)(bits + (vu64){0});
    return (elements){all, all};
}

INLINE elements add_sums(tpi_sum_type sum, elements a, elements b) {
    if (sum == TPI_SUM_F32) return (elements){(vi)((vf)a.low + (vf)b.low), a.high};
    if (sum == TPI_SUM_F64)
        return (elements){(vi)((vd)a.low + (vd)b.low), (vi)((vd)a.high + (vd)b.high)};
    return (elements){(vi)((vu64)a.low + (vu64)b.low), (vi)((vu64)a.high + (vu64)b.high)};
}

/* A double holds the quotient of an s32 closely enough for it to truncate to the right integer. */
INLINE void divide_vector(tp_type type, bool shares_divisor, char *to, const char *from, int64_t n,
                          const double *at) {
    const vd shared = *at - (vd){0};
    const f64_total divisors = shares_divisor ? (f64_total){shared, shared} : total_load(at);
    if (type == TP_F64) {
        const vi low = load_bytes(from, tpi_min(8 * n, VECTOR_BYTES));
        const vi high = n > LANES / 2 ? load_bytes(from + VECTOR_BYTES, 8 * n - VECTOR_BYTES) : low;
        total_store((double *)to, (f64_total){(vd)low / divisors.low, (vd)high / divisors.high});
        return;
    }
    if (type != TP_S32) {
        vf_store(to, load_floats(type, from, n) /
                         (shares_divisor ? vf_splat((float)*at) : total_rounded(divisors)));
        return;
    }
    wide by;
    memcpy(&by, &divisors, sizeof by);
    const vi shares = CONVERT_INTS(WIDEN_INTS(load_ints(type, from, n)) / by, vi),
             signs = shares >> 31;
    vf_store(to, vf_zip_low((vf)shares, (vf)signs));
    vf_store(to + VECTOR_BYTES, vf_zip_high((vf)shares, (vf)signs));
}

/* Divides `count` elements of a run that has `left`, by one divisor or by one each. */
INLINE void divide_piece(tp_type type, bool shares_divisor, char *to, const char *from,
                         int64_t count, int64_t left, const double *divisors) {
    const int64_t size = tpi_type_bytes(type), sum_size = tpi_sum_bytes(sum_for(type));
    const double shared = *divisors;
    for (int64_t i = 0; i < count; i += LANES) {
        const double *by = shares_divisor ? &shared : divisors + i;
        left - i >= LANES
            ? divide_vector(type, shares_divisor, to + i * sum_size, from + i * size, LANES, by)
            : divide_vector(type, shares_divisor, to + i * sum_size, from + i * size, left - i, by);
    }
}

INLINE void divide_as(tp_type type, const tpi_nest *nest, tpi_divisors *divisors) {
    const tpi_loop run = nest->loops[0], rows = nest->loops[1];
    const int64_t pixels = divisors->pixels,
                  group_size = pixels == 1 ? run.count : divisors->group_size;
    int64_t pixel = divisors->next;
    for (int64_t row = 0; row < rows.count; row++) {
        for (int64_t i = 0, count; i < run.count; i += count) {
            char *to = nest->at[0] + row * rows.strides[0] + i * run.strides[0];
            const char *from = nest->at[1] + row * rows.strides[1] + i * run.strides[1];
            count = group_size > 1 ? group_size : tpi_min(pixels - pixel, run.count - i);
            group_size > 1
                ? divide_piece(type, true, to, from, count, run.count - i, divisors->at + pixel)
                : divide_piece(type, false, to, from, count, run.count - i, divisors->at + pixel);
            pixel += group_size > 1 ? 1 : count;
            if (pixel == pixels) pixel = 0;
        }
    }
    divisors->next = pixel;
}

static void divide(const tpi_nest *nest, tp_type type, tpi_divisors *divisors) {
    type == TP_S32   ? divide_as(TP_S32, nest, divisors)
    : type == TP_F64 ? divide_as(TP_F64, nest, divisors)
                     : WITH_FLOAT(divide_as, type, nest, divisors);
}

/* A running total. Floats gather a few terms in f32, and then carry those into f64. */
typedef struct {
    elements recent;
    f64_total carried;
    vf rounded; /* what is carried */
} running_total;

/* Adds a term, and stores n lanes of the total. */
INLINE void accumulate(tpi_sum_type sum, running_total *total, char *to, const char *from,
                       int64_t n) {
    elements x = total->recent = add_sums(sum, total->recent, load_sums(sum, from));
    if (sum == TPI_SUM_F32) x.low = (vi)((vf)x.low + total->rounded);
    store_elements(to, x, tpi_sum_bytes(sum), n);
}

INLINE void carry(running_total *total) {
    total->carried = total_plus(total->carried, (vf)total->recent.low);
    total->rounded = total_rounded(total->carried);
    total->recent.low = vi_splat(0);
}

/* Scans n lanes of the outputs from `first` on that are whole periods apart. Blocks are counted
 * from the axis's first output, so that no patch changes a sum's order. */
INLINE void scan_lanes(tpi_sum_type sum, const tpi_axis_pass *pass, char *suffixes,
                       const char *from, int64_t first, int64_t n) {
    const int64_t period = tpi_min(pass->period, pass->outputs), step = period * pass->from_step;
    const int64_t terms = tpi_ceil_div(pass->outputs - first, period);
    char *prefixes = suffixes + pass->outputs * pass->from_step;
    int64_t at = first * pass->from_step;
    int64_t count = pass->block - (pass->first + first) / pass->period % pass->block;
    for (int64_t left = terms; left > 0; left -= count, count = pass->block) {
        count = tpi_min(count, left);
        running_total prefix = {0}, suffix = {0};
        for (int64_t i = 0, back = at + (count - 1) * step; i < count;) {
            if (sum == TPI_SUM_F32 && i > 0) carry(&prefix), carry(&suffix);
            for (const int64_t end = tpi_min(i + TPI_TERMS_PER_CARRY, count); i < end;
                 i++, at += step, back -= step) {
                accumulate(sum, &prefix, prefixes + at, from + at, n);
                accumulate(sum, &suffix, suffixes + back, from + back, n);
            }
        }
    }
}

INLINE void scan_as(tpi_sum_type sum, const tpi_nest *nest, const tpi_axis_pass *pass) {
    const int64_t run = nest->loops[0].count, size = tpi_sum_bytes(sum);
    const tpi_loop rows = nest->loops[1];
    for (int64_t row = 0; row < rows.count; row++) {
        for (int64_t first = 0; first < tpi_min(pass->period, pass->outputs); first++) {
            for (int64_t i = 0; i < run; i += LANES) {
                char *to = nest->at[0] + row * rows.strides[0] + i * size;
                const char *from = nest->at[1] + row * rows.strides[1] + i * size;
                run - i >= LANES ? scan_lanes(sum, pass, to, from, first, LANES)
                : run - i == 1   ? scan_lanes(sum, pass, to, from, first, 1)
                                 : scan_lanes(sum, pass, to, from, first, run - i);
            }
        }
    }
}

static void scan(const tpi_nest *nest, const tpi_axis_pass *pass) {
    pass->sum == TPI_SUM_F32   ? scan_as(TPI_SUM_F32, nest, pass)
    : pass->sum == TPI_SUM_F64 ? scan_as(TPI_SUM_F64, nest, pass)
                               : scan_as(TPI_SUM_S64, nest, pass);
}

/* Sums a few neighbouring vectors of a segment's terms, or splats of their first elements. */
INLINE void sum_terms(tpi_sum_type sum, tp_type type, bool splats, int vectors, elements *totals,
                      const char *from, int64_t step, int64_t count) {
    const int64_t next = LANES * tpi_sum_bytes(sum);
    UNROLLED
    for (int v = 0; v < vectors; v++)
        totals[v] = count == 0 ? (elements){{0}, {0}} : load_term(sum, splats, from + v * next);
    for (int64_t i = 1; i < count; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            totals[v] =
                add_sums(sum, totals[v], load_term(sum, splats, from + i * step + v * next));
    }
    UNROLLED
    for (int v = 0; v < vectors; v++) totals[v] = convert_sums(sum, type, totals[v]);
}

/* What one input along the axis has of a dense run. */
typedef enum { ONE_ELEMENT, PART_OF_A_VECTOR, SOME_VECTORS, MANY_VECTORS } run_length;
enum { UNROLL = 4, MIN_COPIED_BYTES = 256, MAX_COPIED_BYTES = 4096 };

/* A store may run on into the inputs after it, which are written later, but not past `end`. */
INLINE void store_ahead(char *to, const char *end, elements x, int64_t size, int64_t n) {
    if (end - to >= LANES * size) {
        store_elements(to, x, size, LANES);
    } else {
        store_elements(to, x, size, n);
    }
}

/* Fills `bytes` with a splat of elements. A short store may run on, but not past `end`. */
INLINE void fill(tp_type type, char *to, const char *end, vi x, int64_t bytes) {
    const vi splat = tpi_type_bytes(type) == 2 ? vi_splat(x[0]) : x;
    if (bytes < VECTOR_BYTES) {
        store_bytes(to, splat, end - to >= VECTOR_BYTES ? VECTOR_BYTES : bytes);
        return;
    }
    char *last = to + bytes - VECTOR_BYTES;
    for (; to < last; to += VECTOR_BYTES) vf_store(to, (vf)splat);
    vf_store(last, (vf)splat);
}

/* Where the runs are dense, those of a sliding segment make one long run. */
INLINE void slide_as(tp_type type, const tpi_axis_pass *pass, const tpi_spread_segment *segment,
                     char *to, const char *terms, int64_t run) {
    const tpi_sum_type sum = sum_for(type);
    const int64_t size = tpi_type_bytes(type), sum_size = tpi_sum_bytes(sum);
    const int64_t step = segment->step * pass->from_step, count = segment->count;
    const bool is_dense = pass->to_step == run * size && pass->from_step == run * sum_size;
    if (is_dense) run *= segment->repeats;
    for (int64_t left = is_dense ? 1 : segment->repeats; left > 0;
         left--, to += pass->to_step, terms += pass->from_step) {
        elements x[UNROLL];
        int64_t i = 0;
        for (; sum == TPI_SUM_F32 && i + UNROLL * LANES <= run; i += UNROLL * LANES) {
            sum_terms(sum, type, false, UNROLL, x, terms + i * sum_size, step, count);
            UNROLLED
            for (int v = 0; v < UNROLL; v++)
                store_elements(to + (i + v * LANES) * size, x[v], size, LANES);
        }
        for (; i < run; i += LANES) {
            sum_terms(sum, type, false, 1, x, terms + i * sum_size, step, count);
            store_elements(to + i * size, *x, size, tpi_min(run - i, LANES));
        }
    }
}

/* Calls a function with the type of a pass's result as a constant for its first argument. */
#define WITH_RESULT(function, type, ...)                                                           \
    ((type) == TP_S64   ? function(TP_S64, __VA_ARGS__)                                            \
     : (type) == TP_F64 ? function(TP_F64, __VA_ARGS__)                                            \
     : (type) == TP_S32 ? function(TP_S32, __VA_ARGS__)                                            \
                        : WITH_FLOAT(function, type, __VA_ARGS__))

static __attribute__((noinline)) void slide(tp_type type, const tpi_axis_pass *pass,
                                            const tpi_spread_segment *segment, char *to,
                                            const char *terms, int64_t run) {
    WITH_RESULT(slide_as, type, pass, segment, to, terms, run);
}

/* Gives how many repeats of a run are worth copying from. A run of one whole vector is stored in
 * order as it is. */
static int64_t repeats_to_copy(int64_t run, int64_t size, int64_t step) {
    if (run * size >= MIN_COPIED_BYTES) return 1;
    return step == run * size && !(run == LANES && size == 4) ? MIN_COPIED_BYTES / step : INT64_MAX;
}

/* Makes the rest of many repeats from the first few. Stores then go through memory in order. */
static __attribute__((noinline)) void copy_on(char *to, int64_t step, int64_t bytes, int64_t few,
                                              int64_t repeats) {
    for (int64_t r = few; r < repeats; r += few) {
        if (step == bytes && r * bytes <= MAX_COPIED_BYTES) few = r;
        memcpy(to + r * step, to, (size_t)(tpi_min(few, repeats - r) * bytes));
    }
}

/* Each row repeats one term. Planes of a few vectors have no time for the loop over segments. */
INLINE void fill_rows(tpi_sum_type sum, tp_type type, const tpi_nest *nest, int64_t bytes) {
    const tpi_loop rows = nest->loops[1];
    char *to = nest->at[0];
    const char *from = nest->at[1], *end = to + rows.count * bytes;
    for (int64_t row = 0; row < rows.count; row++, to += rows.strides[0], from += rows.strides[1]) {
        const elements x = convert_sums(sum, type, load_term(sum, true, from));
        fill(type, to, rows.strides[0] == bytes ? end : to, x.low, bytes);
    }
}

/* Where the sums of a segment go. */
typedef struct {
    char *to;
    const char *end;
    int64_t step, length, repeats;
} repeated_run;

INLINE void sum_run(tp_type type, run_length length, repeated_run run, const char *terms,
                    int64_t step, int64_t count) {
    const tpi_sum_type sum = sum_for(type);
    const int64_t size = tpi_type_bytes(type);
    elements x[UNROLL];
    if (length == PART_OF_A_VECTOR) {
        sum_terms(sum, type, false, 1, x, terms, step, count);
        for (int64_t r = 0; r < run.repeats; r++)
            store_ahead(run.to + r * run.step, run.end, *x, size, run.length);
        return;
    }
    const int vectors = length == MANY_VECTORS ? UNROLL : 1;
    for (int64_t next = 0; next < run.length; next += vectors * LANES) {
        const int64_t i = tpi_min(next, run.length - vectors * LANES);
        sum_terms(sum, type, false, vectors, x, terms + i * tpi_sum_bytes(sum), step, count);
        for (int64_t r = 0; r < run.repeats; r++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                store_elements(run.to + r * run.step + (i + v * LANES) * size, x[v], size, LANES);
        }
    }
}

INLINE void sum_runs(tpi_sum_type sum, tp_type type, run_length length, const tpi_nest *nest,
                     const tpi_axis_pass *pass) {
    const int64_t run = nest->loops[0].count, size = tpi_type_bytes(type);
    const int64_t to_step = pass->to_step, from_step = pass->from_step,
                  line = pass->inputs * to_step;
    const tpi_loop rows = nest->loops[1];
    const tpi_spread_segment *first = pass->segments, *last = pass->segments_end;
    const int64_t copied = repeats_to_copy(run, size, to_step);
    for (int64_t row = 0; row < rows.count; row++) {
        char *to = nest->at[0] + row * rows.strides[0];
        const char *from = nest->at[1] + row * rows.strides[1];
        const char *end = to_step != run * size
                              ? to
                              : to + (rows.strides[0] == line ? rows.count - row : 1) * line;
        for (const tpi_spread_segment *segment = first; segment != last; segment++) {
            const char *terms = from + segment->first * from_step;
            const int64_t step = segment->step * from_step, count = segment->count,
                          repeats = segment->repeats;
            if (segment->slides) {
                slide(type, pass, segment, to, terms, run);
            } else if (length == ONE_ELEMENT) {
                elements x;
                sum_terms(sum, type, true, 1, &x, terms, step, count);
                fill(type, to, end, x.low, repeats * size);
            } else {
                const int64_t direct = repeats / 4 >= copied ? copied : repeats;
                sum_run(type, length, (repeated_run){to, end, to_step, run, direct}, terms, step,
                        count);
                if (direct < repeats) copy_on(to, to_step, run * size, direct, repeats);
            }
            to += repeats * to_step;
        }
    }
}

INLINE void sum_segments_as(tp_type type, const tpi_nest *nest, const tpi_axis_pass *pass) {
    const tpi_sum_type sum = sum_for(type);
    const int64_t run = nest->loops[0].count;
    if (run >= UNROLL * LANES && sum == TPI_SUM_F32) {
        sum_runs(sum, type, MANY_VECTORS, nest, pass);
    } else if (run >= LANES) {
        sum_runs(sum, type, SOME_VECTORS, nest, pass);
    } else if (run == 1 && pass->to_step == tpi_type_bytes(type)) {
        const tpi_spread_segment *only = pass->segments;
        pass->outputs == 1 && only->count == 1 && only->repeats == pass->inputs
            ? fill_rows(sum, type, nest, pass->inputs * pass->to_step)
            : sum_runs(sum, type, ONE_ELEMENT, nest, pass);
    } else {
        sum_runs(sum, type, PART_OF_A_VECTOR, nest, pass);
    }
}

static void sum_segments(const tpi_nest *nest, const tpi_axis_pass *pass, tp_type type) {
    WITH_RESULT(sum_segments_as, type, nest, pass);
}

const tpi_spread_table TARGET_SYMBOL(tpi_spread_table) = {divide, scan, sum_segments};
