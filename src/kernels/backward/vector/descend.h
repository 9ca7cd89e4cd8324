/* Goes down a strip of a staged plane, one vector of windows wide. The sums of the rows under the
 * current windows are in registers, so each staged row is read once. */
#include "src/kernels/backward/table.h"
#include "src/kernels/backward/vector/put.h"

/* Constant in each function. */
typedef struct {
    bool max;
    int kernel, stride;
    tp_type type;
} square;

/* What stays in registers through a band. */
typedef struct {
    vi numbers[TPI_MOST_DESCENDED][TPI_MOST_DESCENDED];
    uintptr_t values, indices, results; /* to fetch next */
    int64_t top, rows, row, cells;
} descending;

/* From a step's first staged window to the one in which it has this tap. */
INLINE int shift_of(square shape, bool odd, int tap) {
    const int positive = 2 * shape.stride + odd - 1;
    return (positive - tap) / shape.stride - (positive - shape.kernel + 1) / shape.stride;
}

/* sums[y][p] is for the columns that have tap p. */
INLINE void add_windows(square shape, bool odd, const descending *d, const float *at,
                        vf sums[][2]) {
    vf shares[2], x = {0};
    vi named = {0};
    UNROLLED for (int k = 0; k < shape.kernel; k++) {
        const int shift = shift_of(shape, odd, k), p = k % shape.stride;
        if (k == 0 || shift != shift_of(shape, odd, k - 1)) {
            x = vf_load(at + shift);
            if (shape.max)
                x = vf_held(x), named = (vi)vf_held(vf_load(at + shift + TPI_TO_INDICES));
        }
        shares[p] = k == p ? x : shares[p] + x;
        UNROLLED for (int y = 0; y < shape.max * shape.kernel; y++) {
            const vmask mask = vi_eq(named, d->numbers[y][k]);
            const bool first = k == p && y >= shape.kernel - shape.stride;
            sums[y][p] = first ? (vf)keep_where(mask, (vi)x, 4) : add_where(mask, sums[y][p], x);
        }
    }
    UNROLLED for (int y = 0; y < !shape.max * shape.kernel; y++) {
        UNROLLED for (int p = 0; p < shape.stride; p++) {
            sums[y][p] = y < shape.kernel - shape.stride ? sums[y][p] + shares[p] : shares[p];
        }
    }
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
    UNROLLED for (uintptr_t i = 0; i < bytes; i += TPI_CACHE_LINE) fetch(d->results + i);
    d->results += bytes;
}

/* `to` is a number, since the first windows may begin above the buffer. */
INLINE void descend_strip(square shape, bool odd, descending *d, uintptr_t to, const float *at,
                          int64_t n, bool streams) {
    vf sums[TPI_MOST_DESCENDED][2] = {0};
    to += (uintptr_t)(d->top * d->row);
    for (int64_t y = d->top; y < d->rows; at += d->cells) {
        add_windows(shape, odd, d, at, sums);
        UNROLLED for (int i = 0; i < shape.stride; i++, y++, to += (uintptr_t)d->row) {
            if (__builtin_expect((uint64_t)y >= (uint64_t)d->rows, false)) continue;
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            put_row(shape, odd, i, (char *)to, sums[i], n, streams);
        }
        UNROLLED for (int i = shape.stride; i < shape.kernel; i++) {
            sums[i - shape.stride][0] = sums[i][0];
            sums[i - shape.stride][1] = sums[i][1];
        }
        fetch_step(shape, d, streams);
    }
}

INLINE void descend_planes(square shape, bool odd, descending *d, const tpi_descent *band) {
    const int64_t each = shape.stride * LANES, size = tpi_type_bytes(shape.type);
    for (int64_t g = 0; g < band->result.groups; g++) {
        uintptr_t to = (uintptr_t)(band->result.data + g * band->result.group);
        const float *at = band->values.data + g * band->values.group;
        int64_t left = band->result.columns;
        for (; left >= each; left -= each, to += (uintptr_t)(each * size), at += LANES)
            descend_strip(shape, odd, d, to, at, each, band->streams);
        /* Only the first of two vectors can be a whole cache line. */
        const bool streams =
            VECTOR_BYTES == TPI_CACHE_LINE && each * size > VECTOR_BYTES && band->streams;
        if (left > 0) descend_strip(shape, odd, d, to, at, left, streams);
    }
}

INLINE void descend(square shape, const tpi_descent *band) {
    const tpi_patch *result = &band->result;
    descending d;
    d.values = band->ahead.values, d.indices = band->ahead.indices;
    d.top = band->top, d.rows = result->rows, d.row = result->row, d.cells = band->values.row;
    d.results = band->next;
    UNROLLED for (int y = 0; y < shape.kernel; y++) {
        UNROLLED for (int x = 0; x < shape.kernel; x++) d.numbers[y][x] =
            vi_splat(band->numbers[y][x]);
    }
    if (shape.stride == 2 && band->odd) {
        descend_planes(shape, true, &d, band);
    } else {
        descend_planes(shape, false, &d, band);
    }
}
