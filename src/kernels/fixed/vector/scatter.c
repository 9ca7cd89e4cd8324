/* The vector loops of scatter. */
#include "src/kernels/fixed/vector/sums.h"

INLINE vi load_vector(tp_type type, const char *from, int64_t n, uint64_t base) {
    if (type == TP_U8) return load_ints(type, from, n);
    if (type != TP_S64) return (vi)load_floats(type, from, n);
    const vi low = load_bytes(from, tpi_min(8 * n, VECTOR_BYTES));
    const vi high = n > LANES / 2 ? load_bytes(from + VECTOR_BYTES, 8 * n - VECTOR_BYTES) : low;
    const elements distances = {(vi)((vu64)low - base), (vi)((vu64)high - base)};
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

typedef double unaligned_wide __attribute__((vector_size(sizeof(wide)), aligned(sizeof(double))));

INLINE void store_vector(tpi_sum_type sum, tp_type type, char *to, const char *from, int64_t i,
                         int64_t n) {
    from += i * tpi_sum_bytes(sum);
    elements x = load_sums(sum, from);
    if (sum == TPI_SUM_F64) x.low = (vi) __builtin_convertvector(*(const unaligned_wide *)from, vf);
    x = convert_sums(sum, type, x);
    store_elements(to + i * tpi_type_bytes(type), x, tpi_type_bytes(type), n);
}

INLINE void store_as(tp_type type, tpi_sum_type sum, const tpi_nest *nest) {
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
    switch (sum) {
    case TPI_SUM_F32: WITH_FLOAT(store_as, type, TPI_SUM_F32, nest); break;
    case TPI_SUM_F64: WITH_FLOAT(store_as, type, TPI_SUM_F64, nest); break;
    case TPI_SUM_S64: store_as(TP_S32, TPI_SUM_S64, nest); break;
    case TPI_SUM_NONE: break;
    }
}

static void ramp(int32_t *to, int64_t count, uint32_t first, uint32_t step) {
    vu x = first + (vu)vi_iota() * step;
    for (int64_t i = 0; i < count; i += LANES, x += LANES * step) vf_store(to + i, (vf)x);
}

/* Removes the highest digit of a number, and returns it. The estimate is right if the number is
 * small, and else at most one too large. A wild number may give any digits, but they still add up
 * to it, so they cannot all be in range. */
INLINE vu take_digit(bool is_small, vu *number, uint32_t unit, float reciprocal) {
    const vf bias = vf_splat(is_small ? (reciprocal - 1) / 2 : 0);
    const vu estimate =
        (vu)vf_to_int(vf_mul_add(vf_from_int((vi)*number), vf_splat(reciprocal), bias));
    const vu rest = *number - estimate * unit, borrow = is_small ? (vu){0} : (vu)((vi)rest >> 31);
    *number = rest + (borrow & unit);
    return estimate + borrow;
}

/* Each lane's window along an axis: where it starts, and its first and last place in the patch. */
typedef struct {
    vu origin, first, last;
} windows;

INLINE windows load_windows(const tpi_digit *axis, int64_t output, bool is_splat, vi pixels) {
    const vi origin = is_splat ? vi_splat(axis->origins[output])
                               : (vi)vf_permute(vf_load(axis->origins + output), pixels);
    const vi last = is_splat ? vi_splat(axis->lasts[output])
                             : (vi)vf_permute(vf_load(axis->lasts + output), pixels);
    return (windows){(vu)origin, (vu)vi_max(origin, (vi){0}),
                     (vu)vi_min(last, vi_splat(axis->last))};
}

/* A place so far. A lane of `misses` is negative once one of its digits is out of range. */
typedef struct {
    vu place, misses;
} location;

/* What is constant in each copy of the loop. */
typedef struct {
    bool is_flat, is_simple;
    bool has_wide_pixels; /* a vector holds part of one pixel, and not several whole ones */
} variant;

INLINE location add_digit(variant v, const tpi_digit *axis, windows in, vu digit, location at) {
    const vu x = v.is_flat ? digit : in.origin + (v.is_simple ? digit : digit * axis->dilation);
    return (location){at.place + (x & axis->mask) * axis->stride,
                      at.misses | (x - in.first) | (in.last - x)};
}

INLINE location add_digits(variant v, const tpi_locator *l, const windows in[TPI_SPATIAL],
                           vu number, location at) {
    const tpi_digit *axes = l->digits, *top = &axes[l->is_reversed ? TPI_WIDTH : TPI_DEPTH];
    vu highest = {0};
    if (!v.is_simple) {
        /* A wild tap times the dilation could wrap around into the window. */
        if (!v.is_flat) at.misses |= number | (l->count - 1 - number);
        highest = take_digit(false, &number, top->unit, top->reciprocal);
    }
    const vu middle = take_digit(v.is_simple && !v.is_flat, &number, axes[TPI_HEIGHT].unit,
                                 axes[TPI_HEIGHT].reciprocal);
    const bool is_reversed = v.is_flat && !v.is_simple && l->is_reversed;
    if (!v.is_simple)
        at = add_digit(v, &axes[TPI_DEPTH], in[TPI_DEPTH], is_reversed ? number : highest, at);
    at = add_digit(v, &axes[TPI_HEIGHT], in[TPI_HEIGHT], middle, at);
    return add_digit(v, &axes[TPI_WIDTH], in[TPI_WIDTH], is_reversed ? highest : number, at);
}

/* A run is a pixel or a row, and each turn of its loop takes `step` indices of it. */
typedef struct {
    const int32_t *indices;
    int32_t *places;
    int64_t run, step, pixels;
    vi pixel, is_used; /* of each lane in a turn */
    vi misses, furthest;
} cursor;

/* A flat index counts from `base`. */
INLINE void locate_run(variant v, const tpi_locator *l, cursor *c, windows in[TPI_SPATIAL],
                       location start, vu base) {
    const vi iota = vi_iota();
    for (int64_t i = 0, x = 0; i < c->run; i += c->step, x += c->pixels) {
        if (!v.has_wide_pixels)
            in[TPI_WIDTH] = load_windows(&l->digits[TPI_WIDTH], x, false, c->pixel);
        const vu index = (vu)vf_load(c->indices + i);
        const location at = add_digits(v, l, in, v.is_flat ? index - base : index, start);
        const vi place = vi_select(vi_gt((vi){0}, (vi)at.misses), iota + l->nowhere, (vi)at.place);
        const vi used = c->run - i >= c->step ? c->is_used : (iota - (int32_t)(c->run - i)) >> 31;
        vf_store(c->places + i, (vf)place);
        c->misses |= (vi)at.misses & used;
        if (v.is_flat) c->furthest = vi_max(c->furthest, place & used);
        if (v.has_wide_pixels)
            start.place += LANES * l->channel_stride, base += LANES * l->channel_unit;
    }
    c->indices += c->run;
    c->places += c->run;
}

INLINE void locate_plane(variant v, const tpi_locator *l, cursor *c, location plane, vu base) {
    const int64_t *counts = l->shape.counts, runs = v.has_wide_pixels ? counts[TPI_W] : 1;
    windows in[TPI_SPATIAL] = {0};
    for (int64_t d = 0; d < counts[TPI_D]; d++) {
        in[TPI_DEPTH] = load_windows(&l->digits[TPI_DEPTH], d, true, c->pixel);
        const location slice =
            v.is_simple ? add_digit(v, &l->digits[TPI_DEPTH], in[TPI_DEPTH], (vu){0}, plane)
                        : plane;
        for (int64_t y = 0; y < counts[TPI_H]; y++) {
            in[TPI_HEIGHT] = load_windows(&l->digits[TPI_HEIGHT], y, true, c->pixel);
            for (int64_t x = 0; x < runs; x++) {
                if (v.has_wide_pixels)
                    in[TPI_WIDTH] = load_windows(&l->digits[TPI_WIDTH], x, true, c->pixel);
                locate_run(v, l, c, in, slice, base);
            }
        }
    }
}

INLINE tpi_located locate_as(variant v, const tpi_locator *locator, const int32_t *indices,
                             int32_t *places) {
    const tpi_locator l = *locator;
    const int64_t *counts = l.shape.counts, group_size = l.shape.group_size;
    const vi iota = vi_iota();
    cursor c = {.indices = indices, .run = group_size, .step = LANES, .pixels = 1};
    c.places = places;
    if (!v.has_wide_pixels) {
        c.run *= counts[TPI_W];
        c.pixels = LANES / group_size;
        c.step = c.pixels * group_size;
        c.pixel = vi_min(vf_to_int((vf_from_int(iota) + 0.5F) / (float)group_size - 0.5F),
                         vi_splat((int32_t)c.pixels - 1));
    }
    c.is_used = (iota - (int32_t)c.step) >> 31;
    const vu channel = (vu)(iota - c.pixel * (int32_t)group_size);
    for (uint32_t n = 0; n < counts[TPI_N]; n++) {
        for (uint32_t g = 0; g < counts[TPI_C]; g++) {
            const location plane = {
                channel * l.channel_stride + (n * l.image_stride + g * l.group_stride), {0}};
            locate_plane(v, &l, &c, plane,
                         n * l.image_unit + (g * (uint32_t)group_size + channel) * l.channel_unit);
        }
    }
    tpi_located found = {.has_misses = mask_any(vi_gt((vi){0}, c.misses))};
    for (int i = 0; v.is_flat && i < LANES; i++)
        found.furthest = tpi_max(found.furthest, c.furthest[i]);
    return found;
}

INLINE tpi_located locate_in_format(bool is_flat, const tpi_locator *l, const int32_t *indices,
                                    int32_t *places) {
    if (l->shape.group_size > LANES / 2) {
        return l->is_simple ? locate_as((variant){is_flat, true, true}, l, indices, places)
                            : locate_as((variant){is_flat, false, true}, l, indices, places);
    }
    return l->is_simple ? locate_as((variant){is_flat, true, false}, l, indices, places)
                        : locate_as((variant){is_flat, false, false}, l, indices, places);
}

static tpi_located locate(const tpi_locator *locator, const int32_t *indices, int32_t *places) {
    return locator->is_flat ? locate_in_format(true, locator, indices, places)
                            : locate_in_format(false, locator, indices, places);
}

const tpi_scatter_table TARGET_SYMBOL(tpi_scatter_table) = {load, store, ramp, locate};
