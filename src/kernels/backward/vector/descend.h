/* Goes down a strip of a plane, one vector of windows wide. The sums of the rows under the current
 * windows are in registers, so each row of windows is read once. */
#include "src/kernels/backward/table.h"
#include "src/kernels/backward/vector/put.h"
#include "src/kernels/backward/vector/taps.h"

/* Constant in each function. */
typedef struct {
    bool max, in_place;
    int kernel, stride;
    tp_type type;
} square;

/* What stays in registers through a band. */
typedef struct {
    vi numbers[TPI_MOST_DESCENDED][TPI_MOST_DESCENDED];
    vtaps taps[TPI_MOST_DESCENDED][TPI_MOST_DESCENDED]; /* the same, in place */
    uintptr_t values, indices, results;                 /* to fetch next */
    int64_t top, rows, row;
    int64_t value_row, index_row; /* in bytes */
    int64_t first_real;
    uint64_t real_rows;
} descending;

/* One row of a strip's windows. Addresses are numbers, since in place they may lie outside. */
typedef struct {
    uintptr_t values, indices;
    vmask real[TPI_MOST_DESCENDED]; /* in place: the lanes whose windows exist, at each shift */
} window_row;

typedef struct {
    vf value;
    vi number;
    vtaps tap;
} window;

// NOLINTBEGIN(performance-no-int-to-ptr)
INLINE window load_window(square shape, const window_row *row, int shift) {
#ifdef HAS_MASKED_LOAD
    if (shape.in_place) {
        const int64_t size = tpi_type_bytes(shape.type);
        const vmask real = row->real[shift];
        const vi bits =
            load_masked(vi_splat(0), (const char *)row->values + shift * size, real, size);
        return (window){
            .value = vf_held(load_vector(shape.type, &bits)),
            .tap = taps_of(load_masked(vi_splat(0), (const char *)row->indices + shift, real, 1))};
    }
#endif
    const float *at = (const float *)row->values + shift;
    if (!shape.max) return (window){.value = vf_load(at)};
    return (window){vf_held(vf_load(at)), .number = (vi)vf_held(vf_load(at + TPI_TO_INDICES))};
}
// NOLINTEND(performance-no-int-to-ptr)

/* From a step's first window to the one in which it has this tap. */
INLINE int shift_of(square shape, bool odd, int tap) {
    const int positive = 2 * shape.stride + odd - 1;
    return (positive - tap) / shape.stride - (positive - shape.kernel + 1) / shape.stride;
}

/* sums[y][p] is for the columns that have tap p. */
INLINE void add_windows(square shape, bool odd, const descending *d, const window_row *row,
                        vf sums[][2]) {
    const vmask all = vi_eq(vi_splat(0), vi_splat(0));
    vf shares[2];
    window w = {0};
    UNROLLED
    for (int k = 0; k < shape.kernel; k++) {
        const int shift = shift_of(shape, odd, k), p = k % shape.stride;
        if (k == 0 || shift != shift_of(shape, odd, k - 1)) w = load_window(shape, row, shift);
        const vf x = w.value;
        shares[p] = k == p ? x : shares[p] + x;
        UNROLLED
        for (int y = 0; y < shape.max * shape.kernel; y++) {
            const vmask mask = shape.in_place ? taps_eq(all, w.tap, d->taps[y][k])
                                              : vi_eq(w.number, d->numbers[y][k]);
            const bool first = k == p && y >= shape.kernel - shape.stride;
            sums[y][p] = first ? (vf)keep_where(mask, (vi)x, 4) : add_where(mask, sums[y][p], x);
        }
    }
    UNROLLED
    for (int y = 0; y < !shape.max * shape.kernel; y++) {
        UNROLLED
        for (int p = 0; p < shape.stride; p++) {
            sums[y][p] = y < shape.kernel - shape.stride ? sums[y][p] + shares[p] : shares[p];
        }
    }
}

/* For a row of windows that does not exist. */
INLINE void add_nothing(square shape, vf sums[][2]) {
    UNROLLED
    for (int y = shape.kernel - shape.stride; y < shape.kernel; y++)
        sums[y][0] = sums[y][1] = vf_splat(0);
}

INLINE sum_kind kind_at(square shape, int y, int x) {
    const int shared = shape.kernel - shape.stride;
    return shape.max && y >= shared && x >= shared ? EXACT : OWN_TERMS;
}

INLINE void put_row(square shape, bool odd, int y, char *to, const vf *sums, int64_t n,
                    bool streams) {
    if (shape.stride == 1) {
        put(to, pack(shape.type, sums[0], OWN_TERMS), n * tpi_type_bytes(shape.type), streams);
    } else {
        put_zip(shape.type, to, sums[odd], kind_at(shape, y, odd), sums[!odd],
                kind_at(shape, y, !odd), n, streams);
    }
}

/* Keeps memory busy: fetches as much of the next band, in order, as one step of a strip uses. */
INLINE void fetch_step(square shape, descending *d, bool streams) {
    const uintptr_t vector = LANES * (uintptr_t)tpi_type_bytes(shape.type);
    const uintptr_t bytes = vector * (uintptr_t)(shape.stride * shape.stride);
    fetch(d->values);
    if (shape.max) fetch(d->indices);
    d->values += vector;
    d->indices += LANES;
    if (streams) return;
    UNROLLED
    for (uintptr_t i = 0; i < bytes; i += TPI_CACHE_LINE) fetch(d->results + i);
    d->results += bytes;
}

/* `to` is a number, since the first windows may begin above the buffer. */
INLINE void descend_strip(square shape, bool odd, descending *d, uintptr_t to, window_row row,
                          int64_t n, bool streams) {
    vf sums[TPI_MOST_DESCENDED][2] = {0};
    to += (uintptr_t)(d->top * d->row);
    for (int64_t y = d->top, real = -d->first_real; y < d->rows; real++) {
        if (!shape.in_place || __builtin_expect((uint64_t)real < d->real_rows, true)) {
            add_windows(shape, odd, d, &row, sums);
        } else {
            add_nothing(shape, sums);
        }
        row.values += (uintptr_t)d->value_row, row.indices += (uintptr_t)d->index_row;
        UNROLLED
        for (int i = 0; i < shape.stride; i++, y++, to += (uintptr_t)d->row) {
            if (__builtin_expect((uint64_t)y >= (uint64_t)d->rows, false)) continue;
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            put_row(shape, odd, i, (char *)to, sums[i], n, streams);
        }
        UNROLLED
        for (int i = shape.stride; i < shape.kernel; i++) {
            sums[i - shape.stride][0] = sums[i][0];
            sums[i - shape.stride][1] = sums[i][1];
        }
        fetch_step(shape, d, streams);
    }
}

/* The first row of the strip that begins at window x. */
INLINE window_row strip_at(square shape, const tpi_descent *band, int64_t group, int64_t x) {
    if (!shape.in_place)
        return (window_row){.values =
                                (uintptr_t)(band->values.data + group * band->values.group + x)};
    const tpi_unstaged *values = &band->in_place.values, *indices = &band->in_place.indices;
    window_row row = {.values = values->first +
                                (uintptr_t)(group * values->group + x * tpi_type_bytes(shape.type)),
                      .indices = indices->first + (uintptr_t)(group * indices->group + x)};
    UNROLLED
    for (int shift = 0; shift < shape.kernel; shift++) {
        const vi columns = vi_iota() + (int32_t)(x + shift);
        row.real[shift] = mask_and(vi_gt(columns, vi_splat((int32_t)band->in_place.real.left - 1)),
                                   vi_gt(vi_splat((int32_t)band->in_place.real.right), columns));
    }
    return row;
}

INLINE void descend_planes(square shape, bool odd, descending *d, const tpi_descent *band) {
    const int64_t each = shape.stride * LANES, size = tpi_type_bytes(shape.type);
    for (int64_t g = 0; g < band->result.groups; g++) {
        uintptr_t to = (uintptr_t)(band->result.data + g * band->result.group);
        int64_t left = band->result.columns, x = 0;
        for (; left >= each; left -= each, to += (uintptr_t)(each * size), x += LANES)
            descend_strip(shape, odd, d, to, strip_at(shape, band, g, x), each, band->streams);
        /* Only the first of two vectors can be a whole cache line. */
        const bool streams =
            VECTOR_BYTES == TPI_CACHE_LINE && each * size > VECTOR_BYTES && band->streams;
        if (left > 0) descend_strip(shape, odd, d, to, strip_at(shape, band, g, x), left, streams);
    }
}

INLINE void descend(square shape, const tpi_descent *band) {
    const tpi_patch *result = &band->result;
    descending d;
    d.values = band->ahead.values, d.indices = band->ahead.indices;
    d.top = band->top, d.rows = result->rows, d.row = result->row;
    const tpi_area *real = &band->in_place.real;
    d.value_row =
        shape.in_place ? band->in_place.values.row : band->values.row * (int64_t)sizeof(float);
    d.index_row = band->in_place.indices.row;
    d.first_real = real->top;
    d.real_rows = real->top < real->bottom && real->left < real->right
                      ? (uint64_t)(real->bottom - real->top)
                      : 0;
    d.results = band->next;
    UNROLLED
    for (int y = 0; y < shape.kernel; y++) {
        UNROLLED
        for (int x = 0; x < shape.kernel; x++) {
            d.numbers[y][x] = vi_splat(band->numbers[y][x]);
            d.taps[y][x] = tap_number(vi_eq(vi_splat(0), vi_splat(0)), band->numbers[y][x]);
        }
    }
    if (shape.stride == 2 && band->odd) {
        descend_planes(shape, true, &d, band);
    } else {
        descend_planes(shape, false, &d, band);
    }
}
