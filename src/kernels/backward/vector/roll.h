/* Goes along a row of results one vector wide. The sums of the pixels under the current window are
 * in registers, so each value is loaded once for the row, straight from its tensor. */
#include "src/kernels/backward/table.h"
#include "src/kernels/lanes.h"
#include "src/kernels/shortcuts.h"
#include "src/kernels/streaming.h"

/* Constant in each function. */
typedef struct {
    bool max;
    int kernel, stride;
    tp_type type;
} rolled;

/* What stays in registers along a row. */
typedef struct {
    const char *values[TPI_MOST_ROLLED], *indices[TPI_MOST_ROLLED];
    const float *scales[TPI_MOST_ROLLED];
    vmask real[TPI_MOST_ROLLED];
    vi numbers[TPI_MOST_ROLLED][TPI_MOST_ROLLED];
} sources;

/* A NaN in a sum of bf16 terms has no low bits to carry, and a max's lone term needs no rounding.
 */
INLINE void put_sum(rolled shape, char *to, vf sum, bool streams) {
    vi bits = (vi)sum;
    if (shape.type == TP_F16) bits = narrow_f16(sum);
    if (shape.type == TP_BF16) {
        const bool exact = shape.max && shape.kernel == shape.stride;
        bits = narrow_high(exact ? (vu)sum : (vu)sum + 0x7fff + ((vu)sum >> 16 & 1));
    }
    if (streams) {
        stream_bytes(to, bits, LANES * tpi_type_bytes(shape.type));
    } else {
        store_bytes(to, bits, LANES * tpi_type_bytes(shape.type));
    }
}

/* `index` counts bytes of indices, or an average's scales. */
INLINE void add_window(rolled shape, int rows, const sources *from, int64_t value, int64_t index,
                       vf *sums) {
    vf shares = vf_splat(0);
    UNROLLED for (int i = 0; i < rows; i++) {
        const vf x = load_vector(shape.type, from->values[i] + value);
        if (shape.max) {
            const vf term = vf_held(x);
            const vi named = load_ints(TP_U8, from->indices[i] + index, LANES);
            UNROLLED for (int k = 0; k < shape.kernel; k++) {
                sums[k] = add_where(vi_eq(named, from->numbers[i][k]), sums[k], term);
            }
        } else {
            shares = add_where(from->real[i], shares, x * from->scales[i][index]);
        }
    }
    if (shape.max) return;
    UNROLLED for (int k = 0; k < shape.kernel; k++) {
        sums[k] = k < shape.kernel - shape.stride ? sums[k] + shares : shares;
    }
}

/* The first row is the one that no earlier row of results has read. */
INLINE void fetch_ahead(rolled shape, const sources *from, int64_t value, int64_t index) {
    // NOLINTBEGIN(performance-no-int-to-ptr): the address may lie past the buffer
    __builtin_prefetch((const void *)((uintptr_t)from->values[0] + (uintptr_t)value), 0, 2);
    if (shape.max)
        __builtin_prefetch((const void *)((uintptr_t)from->indices[0] + (uintptr_t)index), 0, 2);
    // NOLINTEND(performance-no-int-to-ptr)
}

INLINE void roll_strip(rolled shape, int rows, const tpi_roll *r, const sources *from, char *to,
                       int64_t lane) {
    const int64_t size = tpi_type_bytes(shape.type), columns = r->result.columns;
    const int64_t end = r->first + r->values.columns * shape.stride;
    int64_t value = lane * size, index = shape.max ? lane : 0;
    vf sums[TPI_MOST_ROLLED] = {0};
    for (int64_t x = r->first; x < columns; x += shape.stride) {
        if (__builtin_expect(x < end, true)) add_window(shape, rows, from, value, index, sums);
        if (r->ahead) fetch_ahead(shape, from, value + r->ahead * size, index + r->ahead);
        value += r->values.pixel;
        index += shape.max ? r->indices.pixel : 1;
        UNROLLED for (int k = 0; k < shape.kernel; k++) {
            if (k < shape.stride && __builtin_expect((uint64_t)(x + k) < (uint64_t)columns, true))
                put_sum(shape, to + lane * size + (x + k) * r->result.pixel, sums[k], r->streams);
            sums[k] = k + shape.stride < shape.kernel ? sums[k + shape.stride] : vf_splat(0);
        }
    }
}

/* The last vector of a pixel overlaps the one before it. */
INLINE void roll_row(rolled shape, int rows, const tpi_roll *r, const tpi_row_taps *taps,
                     char *to) {
    sources from;
    UNROLLED for (int i = 0; i < rows; i++) {
        const int32_t number = taps->number[i];
        from.values[i] = r->values.data + taps->row[i] * r->values.row;
        from.indices[i] = r->indices.data + taps->row[i] * r->indices.row;
        from.scales[i] = r->scales + (shape.max ? 0 : tpi_max(number, 0) * r->values.columns);
        from.real[i] = vi_gt(vi_splat(number), vi_splat(TPI_NO_TAP));
        UNROLLED for (int k = 0; k < shape.kernel; k++) {
            from.numbers[i][k] = vi_splat(number + r->number) + k;
        }
    }
    for (int64_t lane = 0; lane < r->result.lanes; lane += LANES)
        roll_strip(shape, rows, r, &from, to, tpi_min(lane, r->result.lanes - LANES));
}

INLINE void roll_group(rolled shape, const tpi_roll *roll) {
    const tpi_roll r = *roll;
    const int rows = (shape.kernel + shape.stride - 1) / shape.stride;
    for (int64_t y = 0; y < r.result.rows; y++) {
        char *row = r.result.data + y * r.result.row;
        if (rows == 2 && r.rows[y].number[1] == TPI_NO_TAP) {
            roll_row(shape, 1, &r, &r.rows[y], row);
        } else {
            roll_row(shape, rows, &r, &r.rows[y], row);
        }
    }
}
