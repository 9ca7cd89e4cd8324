/* Writes one pixel's shares to every pixel of a patch. */
#include "src/base/alloc.h"
#include "src/kernels/backward/table.h"
#include "src/kernels/lanes.h"
#include "src/kernels/streaming.h"

INLINE vf load_any(tp_type type, const char *from, int64_t n) {
    if (type == TP_F32) return load_floats(TP_F32, from, n);
    return type == TP_BF16 ? load_floats(TP_BF16, from, n) : load_floats(TP_F16, from, n);
}

/* As elements of the type, from the vector's first byte. */
INLINE vi round_any(tp_type type, vf x) {
    if (type == TP_F32) return (vi)x;
    return type == TP_BF16 ? narrow_16(round_to_bf16(x)) : narrow_f16(x);
}

/* The pattern's period divides both the vector and the run. */
INLINE void fill_run(char *to, vi pattern, int64_t bytes, bool streams) {
    if (streams) {
        for (int64_t i = 0; i < bytes; i += VECTOR_BYTES)
            stream_bytes(to + i, pattern, VECTOR_BYTES);
        return;
    }
    if (bytes < VECTOR_BYTES) {
        store_bytes(to, pattern, bytes);
        return;
    }
    char *const last = to + bytes - VECTOR_BYTES;
    for (; to < last; to += VECTOR_BYTES) store_bytes(to, pattern, VECTOR_BYTES);
    store_bytes(last, pattern, VECTOR_BYTES);
}

/* Whether runs of these bytes, at the patch's rows, are whole cache lines. */
INLINE bool are_whole_lines(const tpi_patch *to, int64_t rows, int64_t bytes) {
    const int64_t strides = (to->groups > 1 ? to->group : 0) | (rows > 1 ? to->row : 0);
    return ((int64_t)(uintptr_t)to->data | strides | bytes) % TPI_CACHE_LINE == 0;
}

/* For dense pixels whose lanes divide a vector's. */
static void fill_patterns(const tpi_patch *patch, const tpi_patch *values, float scale,
                          bool streams) {
    const tpi_patch to = *patch, from = *values;
    const bool merged = to.row == to.columns * to.pixel;
    const int64_t rows = merged ? 1 : to.rows,
                  bytes = to.columns * to.pixel * (merged ? to.rows : 1);
    streams &= are_whole_lines(&to, rows, bytes);
    const vi lanes = vi_iota() & (int32_t)(to.lanes - 1), half = vi_iota() & (LANES / 2 - 1);
    for (int64_t g = 0; g < to.groups; g++) {
        const vf pixel = load_any(from.type, from.data + g * from.group, to.lanes) * scale;
        vi pattern = round_any(to.type, vf_permute(pixel, lanes));
        if (to.type != TP_F32) pattern = (vi)vf_permute((vf)pattern, half);
        for (int64_t y = 0; y < rows; y++)
            fill_run(to.data + g * to.group + y * to.row, pattern, bytes, streams);
    }
}

/* For NCSP planes that are one run each. A vector of shares is rounded at once. */
static void fill_planes(const tpi_patch *patch, const tpi_patch *values, float scale) {
    const tpi_patch to = *patch, from = *values;
    const int64_t bytes = to.rows * to.columns * to.pixel;
    for (int64_t g = 0; g < to.groups; g += LANES) {
        const int64_t count = tpi_min(to.groups - g, LANES);
        vi shares =
            round_any(to.type, load_any(from.type, from.data + g * from.group, count) * scale);
        if (to.type != TP_F32) shares = (vi)((vu)widen_u16(shares) * 0x10001);
        int32_t patterns[LANES];
        memcpy(patterns, &shares, sizeof patterns);
        for (int64_t i = 0; i < count; i++)
            fill_run(to.data + (g + i) * to.group, vi_splat(patterns[i]), bytes, false);
    }
}

INLINE void copy_run(char *to, const char *from, int64_t bytes, bool streams) {
    if (streams) {
        for (int64_t i = 0; i < bytes; i += VECTOR_BYTES)
            stream_bytes(to + i, (vi)vf_load(from + i), VECTOR_BYTES);
        return;
    }
    if (bytes < VECTOR_BYTES) {
        store_bytes(to, (vi)vf_load(from), bytes);
        return;
    }
    const int64_t last = bytes - VECTOR_BYTES;
    for (int64_t i = 0; i < last; i += VECTOR_BYTES) vf_store(to + i, vf_load(from + i));
    vf_store(to + last, vf_load(from + last));
}

static void fill_pixels(const tpi_patch *patch, const tpi_patch *from, float scale, char *pixel,
                        bool streams) {
    const tpi_patch to = *patch;
    const int64_t size = tpi_type_bytes(to.type);
    streams &= are_whole_lines(&to, to.rows, to.lanes * size | to.pixel);
    for (int64_t g = 0; g < to.groups; g++) {
        for (int64_t i = 0; i < to.lanes; i += LANES) {
            const char *at = from->data + g * from->group + i * tpi_type_bytes(from->type);
            const vf shares = load_any(from->type, at, tpi_min(to.lanes - i, LANES)) * scale;
            vf_store(pixel + i * size, (vf)round_any(to.type, shares));
        }
        for (int64_t y = 0; y < to.rows; y++) {
            for (int64_t x = 0; x < to.columns; x++)
                copy_run(to.data + g * to.group + y * to.row + x * to.pixel, pixel, to.lanes * size,
                         streams);
        }
    }
}

static void fill(const tpi_patch *to, const tpi_patch *from, float scale, float *scratch,
                 bool streams) {
    const bool is_dense = to->pixel == to->lanes * tpi_type_bytes(to->type);
    if (is_dense && to->lanes == 1 && to->row == to->columns * to->pixel &&
        from->group == tpi_type_bytes(from->type) &&
        !(streams && are_whole_lines(to, 1, to->rows * to->row))) {
        fill_planes(to, from, scale);
    } else if (is_dense && LANES % to->lanes == 0) {
        fill_patterns(to, from, scale, streams);
    } else {
        fill_pixels(to, from, scale, (char *)scratch, streams);
    }
}
