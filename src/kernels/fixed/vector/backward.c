/* The loops of scatter and spread. See backward_table.h. */
#include "src/kernels/fixed/backward_table.h"
#include "src/kernels/lanes.h"
#include "src/kernels/wide.h"

typedef uint64_t half_bits __attribute__((vector_size(VECTOR_BYTES)));

/* LANES elements of up to 64 bits. Narrower ones leave `high` unused. */
typedef struct {
    vi low, high;
} elements;

INLINE elements load_sums(tpi_sum_type sum, const char *from) {
    const vi low = (vi)vf_load(from);
    return (elements){low, sum == TPI_SUM_F32 ? low : (vi)vf_load(from + VECTOR_BYTES)};
}

INLINE elements splat_sum(tpi_sum_type sum, const char *from) {
    uint64_t bits = 0;
    memcpy(&bits, from, (size_t)tpi_sum_bytes(sum));
    const vi all = sum == TPI_SUM_F32 ? vi_splat((int32_t)bits) : (vi)(bits + (half_bits){0});
    return (elements){all, all};
}

INLINE vi add_half(tpi_sum_type sum, vi a, vi b) {
    if (sum == TPI_SUM_F32) return (vi)((vf)a + (vf)b);
    return sum == TPI_SUM_F64 ? (vi)((half_wide)a + (half_wide)b)
                              : (vi)((half_bits)a + (half_bits)b);
}

INLINE elements add_sums(tpi_sum_type sum, elements a, elements b) {
    return (elements){add_half(sum, a.low, b.low), add_half(sum, a.high, b.high)};
}

INLINE vi low_words(elements x) { return (vi)vf_even((vf)x.low, (vf)x.high); }
INLINE vi high_words(elements x) { return (vi)vf_odd((vf)x.low, (vf)x.high); }

INLINE elements convert_sums(tpi_sum_type sum, tp_type type, elements x) {
    if (type == TP_S64) return x;
    if (sum == TPI_SUM_S64) {
        const vi low = low_words(x), high = high_words(x);
        return (elements){vi_select(vi_eq(high, low >> 31), low, (high >> 31) ^ INT32_MAX), low};
    }
    const vf floats = sum == TPI_SUM_F32
                          ? (vf)x.low
                          : total_rounded((f64_total){(half_wide)x.low, (half_wide)x.high});
    x.low = type == TP_F32   ? (vi)floats
            : type == TP_F16 ? narrow_f16(floats)
                             : narrow_16(round_to_bf16(floats));
    return x;
}

INLINE void store_elements(char *to, elements x, int64_t size, int64_t n) {
    store_bytes(to, x.low, size == 8 ? tpi_min(n * size, VECTOR_BYTES) : n * size);
    if (size == 8 && n > LANES / 2) store_bytes(to + VECTOR_BYTES, x.high, n * size - VECTOR_BYTES);
}

/* These call a function with its first arguments as constants. */
#define WITH_SUM(function, sum, ...)                                                               \
    ((sum) == TPI_SUM_F32   ? function(TPI_SUM_F32, __VA_ARGS__)                                   \
     : (sum) == TPI_SUM_F64 ? function(TPI_SUM_F64, __VA_ARGS__)                                   \
                            : function(TPI_SUM_S64, __VA_ARGS__))
#define WITH_FLOAT(function, sum, type, ...)                                                       \
    ((type) == TP_F32   ? function(sum, TP_F32, __VA_ARGS__)                                       \
     : (type) == TP_F16 ? function(sum, TP_F16, __VA_ARGS__)                                       \
                        : function(sum, TP_BF16, __VA_ARGS__))
#define WITH_SUM_AND_RESULT(function, sum, type, ...)                                              \
    ((sum) == TPI_SUM_F32   ? WITH_FLOAT(function, TPI_SUM_F32, type, __VA_ARGS__)                 \
     : (sum) == TPI_SUM_F64 ? WITH_FLOAT(function, TPI_SUM_F64, type, __VA_ARGS__)                 \
                            : function(TPI_SUM_S64, TP_S32, __VA_ARGS__))

INLINE vi load_vector(tp_type type, const char *from, int64_t n, uint64_t base) {
    if (type == TP_U8) return load_ints(type, from, n);
    if (type != TP_S64) return (vi)load_floats(type, from, n);
    const vi low = load_bytes(from, tpi_min(8 * n, VECTOR_BYTES));
    const vi high = n > LANES / 2 ? load_bytes(from + VECTOR_BYTES, 8 * n - VECTOR_BYTES) : low;
    const elements distances = {(vi)((half_bits)low - base), (vi)((half_bits)high - base)};
    return vi_select(vi_eq(high_words(distances), vi_splat(0)), low_words(distances), vi_splat(-1));
}

INLINE void load_as(tp_type type, const tpi_nest *nest, uint64_t base) {
    const int64_t run = nest->loops[0].count, size = tpi_type_bytes(type);
    const tpi_loop rows = nest->loops[1];
    char *to = nest->at[0];
    const char *from = nest->at[1];
    for (int64_t row = 0; row < rows.count; row++, to += rows.strides[0], from += rows.strides[1]) {
        int64_t i = 0;
        for (; i + LANES <= run; i += LANES)
            vf_store(to + 4 * i, (vf)load_vector(type, from + i * size, LANES, base));
        if (i < run) vf_store(to + 4 * i, (vf)load_vector(type, from + i * size, run - i, base));
    }
}

static void load(const tpi_nest *nest, tp_type type, int64_t base) {
    if (type == TP_S64) {
        load_as(TP_S64, nest, (uint64_t)base);
    } else if (tpi_type_bytes(type) == 2) {
        type == TP_F16 ? load_as(TP_F16, nest, 0) : load_as(TP_BF16, nest, 0);
    } else {
        type == TP_U8 ? load_as(TP_U8, nest, 0) : load_as(TP_F32, nest, 0);
    }
}

INLINE void store_vector(tpi_sum_type sum, tp_type type, char *to, const char *from, int64_t i,
                         int64_t n) {
    const elements x = convert_sums(sum, type, load_sums(sum, from + i * tpi_sum_bytes(sum)));
    store_elements(to + i * tpi_type_bytes(type), x, tpi_type_bytes(type), n);
}

INLINE void store_as(tpi_sum_type sum, tp_type type, const tpi_nest *nest) {
    const int64_t run = nest->loops[0].count;
    const tpi_loop rows = nest->loops[1];
    char *to = nest->at[0];
    const char *from = nest->at[1];
    for (int64_t row = 0; row < rows.count; row++, to += rows.strides[0], from += rows.strides[1]) {
        int64_t i = 0;
        for (; i + LANES <= run; i += LANES) store_vector(sum, type, to, from, i, LANES);
        if (i < run) store_vector(sum, type, to, from, i, run - i);
    }
}

static void store(const tpi_nest *nest, tpi_sum_type sum, tp_type type) {
    WITH_SUM_AND_RESULT(store_as, sum, type, nest);
}

static void ramp(int32_t *to, int64_t count, uint32_t first, uint32_t step) {
    vu x = first + (vu)vi_iota() * step;
    for (int64_t i = 0; i < count; i += LANES, x += LANES * step) vf_store(to + i, (vf)x);
}

/* Removes the highest digit of a number, and returns it. The estimate is right or one too large. A
 * wild number may give any digits, but they still add up to it, so they cannot all be in range. */
INLINE vu take_digit(vu *number, uint32_t unit, float reciprocal) {
    const vu estimate = (vu)vf_to_int(vf_from_int((vi)*number) * reciprocal);
    const vu rest = *number - estimate * unit, borrow = (vu)((vi)rest >> 31);
    *number = rest + (borrow & unit);
    return estimate + borrow;
}

/* A place so far. A lane of `misses` is negative once one of its digits is out of range. */
typedef struct {
    vu place, misses;
} location;

typedef struct {
    vu origin, length;
} windows;

INLINE windows windows_at(const tpi_digit *axis, int64_t output, bool is_per_lane) {
    if (is_per_lane)
        return (windows){(vu)vf_load(axis->origins + output), (vu)vf_load(axis->lengths + output)};
    return (windows){(vu)vi_splat(axis->origins[output]), (vu)vi_splat(axis->lengths[output])};
}

INLINE location add_digit(bool is_flat, const tpi_locator *l, int spatial, windows in, vu digit,
                          location at) {
    const tpi_digit *axis = &l->digits[spatial];
    const vu tap = is_flat ? digit - in.origin : digit;
    const vu x = is_flat ? digit : in.origin + digit * axis->dilation;
    return (location){at.place + x * l->strides[TPI_D + spatial],
                      at.misses | tap | (in.length - 1 - tap) | x | (axis->extent - 1 - x)};
}

/* A vector holds neighbours along the width if a pixel has one lane, and else a pixel's lanes. */
INLINE void locate_as(bool is_flat, bool is_deep, bool along_width, const tpi_locator *locator,
                      const int32_t *indices, int32_t *places) {
    const tpi_locator l = *locator;
    const int64_t *counts = l.shape.counts;
    const int64_t runs = along_width ? 1 : counts[TPI_W],
                  run = along_width ? counts[TPI_W] : l.shape.lanes;
    const uint32_t top = l.digits[l.is_reversed ? TPI_WIDTH : TPI_DEPTH].unit,
                   middle = l.digits[TPI_HEIGHT].unit;
    const float per_top = 1 / (float)top, per_middle = 1 / (float)middle;
    const bool is_reversed = is_flat && is_deep && l.is_reversed;
    const vu zero = {0};
    for (uint32_t n = 0; n < counts[TPI_N]; n++) {
        for (uint32_t g = 0; g < counts[TPI_C]; g++) {
            const uint32_t first = n * l.image_unit + g * (uint32_t)l.shape.lanes * l.channel_unit;
            const location plane = {zero + (n * l.strides[TPI_N] + g * l.strides[TPI_C]), zero};
            for (int64_t d = 0; d < counts[TPI_D]; d++) {
                const windows depth = windows_at(&l.digits[TPI_DEPTH], d, false);
                const location slice =
                    is_deep ? plane : add_digit(is_flat, &l, TPI_DEPTH, depth, zero, plane);
                for (int64_t y = 0; y < counts[TPI_H]; y++) {
                    const windows height = windows_at(&l.digits[TPI_HEIGHT], y, false);
                    for (int64_t x = 0; x < runs; x++, indices += run, places += run) {
                        for (int64_t i = 0; i < run; i += LANES) {
                            const windows width =
                                windows_at(&l.digits[TPI_WIDTH], along_width ? i : x, along_width);
                            const vu lane = along_width ? zero : (vu)vi_iota() + (uint32_t)i;
                            vu rest = (vu)vf_load(indices + i);
                            if (is_flat) rest -= first + lane * l.channel_unit;
                            const vu highest = is_deep ? take_digit(&rest, top, per_top) : zero;
                            location at = add_digit(is_flat, &l, TPI_HEIGHT, height,
                                                    take_digit(&rest, middle, per_middle), slice);
                            if (is_deep)
                                at = add_digit(is_flat, &l, TPI_DEPTH, depth,
                                               is_reversed ? rest : highest, at);
                            at = add_digit(is_flat, &l, TPI_WIDTH, width,
                                           is_reversed ? highest : rest, at);
                            vf_store(places + i, (vf)((vi)(at.place + lane) | (vi)at.misses >> 31));
                        }
                    }
                }
            }
        }
    }
}

INLINE void locate_in_format(bool is_flat, const tpi_locator *l, const int32_t *indices,
                             int32_t *places) {
    if (l->shape.lanes == 1) {
        l->is_deep ? locate_as(is_flat, true, true, l, indices, places)
                   : locate_as(is_flat, false, true, l, indices, places);
    } else {
        l->is_deep ? locate_as(is_flat, true, false, l, indices, places)
                   : locate_as(is_flat, false, false, l, indices, places);
    }
}

static void locate(const tpi_locator *locator, const int32_t *indices, int32_t *places) {
    locator->is_flat ? locate_in_format(true, locator, indices, places)
                     : locate_in_format(false, locator, indices, places);
}

/* A double holds the quotient of an s32 closely enough for it to truncate to the right integer. */
INLINE void store_shares(tpi_sum_type sum, char *to, vi values, f64_total divisors) {
    if (sum == TPI_SUM_S64) {
        wide by;
        memcpy(&by, &divisors, sizeof by);
        const vi shares = CONVERT_INTS(WIDEN_INTS(values) / by, vi), signs = shares >> 31;
        vf_store(to, vf_zip_low((vf)shares, (vf)signs));
        vf_store(to + VECTOR_BYTES, vf_zip_high((vf)shares, (vf)signs));
    } else if (sum == TPI_SUM_F64) {
        const wide shares = WIDEN((vf)values / total_rounded(divisors));
        memcpy(to, &shares, sizeof shares);
    } else {
        vf_store(to, (vf)values / total_rounded(divisors));
    }
}

INLINE void divide_as(tpi_sum_type sum, char *shares, const int32_t *values, const double *divisors,
                      int64_t groups, int64_t pixels, int64_t lanes) {
    const int64_t size = tpi_sum_bytes(sum);
    for (int64_t g = 0; g < groups;
         g++, shares += pixels * lanes * size, values += pixels * lanes) {
        for (int64_t p = 0; lanes == 1 && p < pixels; p += LANES)
            store_shares(sum, shares + p * size, (vi)vf_load(values + p), total_load(divisors + p));
        for (int64_t p = 0; lanes > 1 && p < pixels; p++) {
            const half_wide divisor = divisors[p] - (half_wide){0};
            for (int64_t i = p * lanes; i < (p + 1) * lanes; i += LANES)
                store_shares(sum, shares + i * size, (vi)vf_load(values + i),
                             (f64_total){divisor, divisor});
        }
    }
}

static void divide(tpi_sum_type sum, char *shares, const int32_t *values, const double *divisors,
                   int64_t groups, int64_t pixels, int64_t lanes) {
    WITH_SUM(divide_as, sum, shares, values, divisors, groups, pixels, lanes);
}

/* Scans n lanes of the outputs from `first` on that are whole periods apart. Blocks are counted
 * from the axis's first output, so that no patch changes a sum's order. */
INLINE void scan_lanes(tpi_sum_type sum, const tpi_axis_pass *pass, char *suffixes,
                       const char *from, int64_t first, int64_t n) {
    const int64_t period = tpi_min(pass->period, pass->outputs), step = period * pass->from_step;
    const int64_t size = tpi_sum_bytes(sum), terms = tpi_ceil_div(pass->outputs - first, period);
    char *prefixes = suffixes + pass->outputs * pass->from_step;
    int64_t at = first * pass->from_step;
    int64_t count = pass->block - (pass->first + first) / pass->period % pass->block;
    for (int64_t left = terms; left > 0; left -= count, count = pass->block) {
        count = tpi_min(count, left);
        elements prefix = {{0}, {0}}, suffix = prefix;
        for (int64_t i = 0, back = at + (count - 1) * step; i < count;
             i++, at += step, back -= step) {
            prefix = add_sums(sum, prefix, load_sums(sum, from + at));
            suffix = add_sums(sum, suffix, load_sums(sum, from + back));
            store_elements(prefixes + at, prefix, size, n);
            store_elements(suffixes + back, suffix, size, n);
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
                run - i == 1 ? scan_lanes(sum, pass, to, from, first, 1)
                             : scan_lanes(sum, pass, to, from, first, tpi_min(run - i, LANES));
            }
        }
    }
}

static void scan(const tpi_nest *nest, const tpi_axis_pass *pass) {
    WITH_SUM(scan_as, pass->sum, nest, pass);
}

INLINE elements sum_terms(tpi_sum_type sum, tp_type type, bool splats, const char *from,
                          int64_t step, int64_t count) {
    elements total = {{0}, {0}};
    if (count > 0) total = splats ? splat_sum(sum, from) : load_sums(sum, from);
    for (int64_t i = 1; i < count; i++)
        total = add_sums(
            sum, total, splats ? splat_sum(sum, from + i * step) : load_sums(sum, from + i * step));
    return convert_sums(sum, type, total);
}

/* What one input along the axis has of a dense run. */
typedef enum { ONE_ELEMENT, PART_OF_A_VECTOR, WHOLE_VECTORS } run_length;

/* A store may run on into the inputs after it, which are written later, but not past `end`. */
INLINE void store_ahead(char *to, const char *end, elements x, int64_t size, int64_t n) {
    if (end - to >= LANES * size) {
        store_elements(to, x, size, LANES);
    } else {
        store_elements(to, x, size, n);
    }
}

INLINE void sum_runs(tpi_sum_type sum, tp_type type, run_length length, const tpi_nest *nest,
                     const tpi_axis_pass *pass) {
    const int64_t run = nest->loops[0].count, size = tpi_type_bytes(type);
    const int64_t to_step = pass->to_step, from_step = pass->from_step,
                  line = pass->inputs * to_step;
    const tpi_loop rows = nest->loops[1];
    const tpi_segment *first = pass->segments, *last = pass->segments_end;
    for (int64_t row = 0; row < rows.count; row++) {
        char *to = nest->at[0] + row * rows.strides[0];
        const char *from = nest->at[1] + row * rows.strides[1];
        const char *end = to_step != run * size
                              ? to
                              : to + (rows.strides[0] == line ? rows.count - row : 1) * line;
        for (const tpi_segment *segment = first; segment != last; segment++) {
            const char *terms = from + segment->first * from_step;
            const int64_t step = segment->step * from_step, count = segment->count,
                          repeats = segment->repeats;
            if (length == ONE_ELEMENT) {
                const elements x = sum_terms(sum, type, true, terms, step, count);
                for (int64_t r = 0; r < repeats; r += LANES)
                    store_ahead(to + r * size, end, x, size, tpi_min(repeats - r, LANES));
            } else if (length == PART_OF_A_VECTOR) {
                const elements x = sum_terms(sum, type, false, terms, step, count);
                for (int64_t r = 0; r < repeats; r++)
                    store_ahead(to + r * to_step, end, x, size, run);
            } else {
                for (int64_t next = 0; next < run; next += LANES) {
                    const int64_t i = tpi_min(next, run - LANES);
                    const elements x =
                        sum_terms(sum, type, false, terms + i * tpi_sum_bytes(sum), step, count);
                    for (int64_t r = 0; r < repeats; r++)
                        store_elements(to + r * to_step + i * size, x, size, LANES);
                }
            }
            to += repeats * to_step;
        }
    }
}

INLINE void sum_segments_as(tpi_sum_type sum, tp_type type, const tpi_nest *nest,
                            const tpi_axis_pass *pass) {
    const int64_t run = nest->loops[0].count;
    if (run >= LANES) {
        sum_runs(sum, type, WHOLE_VECTORS, nest, pass);
    } else if (run == 1 && pass->to_step == tpi_type_bytes(type)) {
        sum_runs(sum, type, ONE_ELEMENT, nest, pass);
    } else {
        sum_runs(sum, type, PART_OF_A_VECTOR, nest, pass);
    }
}

static void sum_segments(const tpi_nest *nest, const tpi_axis_pass *pass, tp_type type) {
    if (type != TP_S64) {
        WITH_SUM_AND_RESULT(sum_segments_as, pass->sum, type, nest, pass);
    } else if (pass->sum == TPI_SUM_F64) {
        sum_segments_as(TPI_SUM_F64, TP_S64, nest, pass);
    } else {
        sum_segments_as(TPI_SUM_S64, TP_S64, nest, pass);
    }
}

const tpi_backward_table TARGET_SYMBOL(tpi_backward_table) = {load,   store, ramp,        locate,
                                                              divide, scan,  sum_segments};
