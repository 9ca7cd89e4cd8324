/* A strip is a row of results, one vector of channels wide: where its terms and its results lie. */
#ifndef TILEPOOL_KERNELS_BACKWARD_VECTOR_STRIP_H
#define TILEPOOL_KERNELS_BACKWARD_VECTOR_STRIP_H

#include "src/kernels/backward/table.h"
#include "src/kernels/backward/vector/put.h"
#include "src/kernels/backward/vector/taps.h"

/* Constant in each function. */
typedef struct {
    tpi_rolling how;
    bool max;
    int kernel, stride;
    tp_type type;
} rolled;

typedef struct {
    const tpi_source *sources;
    int64_t count;
    const char *values, *indices;
    int64_t value_pixel, index_pixel;
    char *to;
    int64_t row, pixel, columns, stride;
    uint64_t whole; /* a stride that begins before this column lies in the strip */
    vmask real;     /* the lanes that are not a block's padding */
    bool far, streams;
    const char *lines; /* unless NULL, each cache line's earlier strips */
    uintptr_t values_ahead, indices_ahead, to_results_ahead;
} strip;

INLINE int64_t piece_of(rolled shape) { return LANES * tpi_type_bytes(shape.type); }

/* Into `count` pixels from column x, which is at `to`. */
INLINE void put_pixels(rolled shape, const strip *s, bool far, char *to, int64_t x, const vi *bits,
                       int count) {
    const int64_t piece = piece_of(shape), before = TPI_CACHE_LINE - piece;
    if (!far || !s->streams) {
        UNROLLED
        for (int k = 0; k < count; k++, to += s->pixel) {
            if (far) fetch((uintptr_t)to + s->to_results_ahead);
            store_bytes(to, bits[k], piece);
        }
        return;
    }
    if (!before || !s->lines) {
        UNROLLED
        for (int k = 0; k < count; k++) stream_bytes(to + k * s->pixel, bits[k], piece);
        return;
    }
    UNROLLED
    for (int k = 0; k < count; k++, to += s->pixel) {
        const char *line = s->lines + (x + k) * TPI_CACHE_LINE;
        for (int64_t i = 0; i < before; i += piece)
            stream_bytes(to - before + i, load_bytes(line + i, piece), piece);
        stream_bytes(to, bits[k], piece);
    }
}

/* At any column, even outside the strip. */
INLINE void put_pixel(rolled shape, const strip *s, bool far, int64_t x, vi bits) {
    if (__builtin_expect((uint64_t)x < (uint64_t)s->columns, true))
        put_pixels(shape, s, far, s->to + x * s->pixel, x, &bits, 1);
}

INLINE void fetch_ahead(rolled shape, const strip *s, int64_t value, int64_t index) {
    fetch(s->values_ahead + (uintptr_t)value);
    if (shape.max) fetch(s->indices_ahead + (uintptr_t)index);
}

/* For a stride of 1 or 2. */
INLINE void put_stride(rolled shape, const strip *s, bool far, int64_t x, const vi *bits) {
    if (__builtin_expect((uint64_t)x < s->whole, true)) {
        put_pixels(shape, s, far, s->to + x * s->pixel, x, bits, shape.stride);
    } else if (shape.stride == 2) {
        put_pixel(shape, s, far, x + (x < 0), x < 0 ? bits[1] : bits[0]);
    }
}

/* A max keeps the bits in the pixel that `tap` counts to. */
INLINE vi tap_bits(rolled shape, const strip *s, vi bits, vtaps tap) {
    if (!shape.max) return bits;
    return keep_where(taps_eq(s->real, tap, (vtaps){0}), bits, tpi_type_bytes(shape.type));
}

/* The same bits in pixels of one stride. */
INLINE void put_repeated(rolled shape, const strip *s, int64_t x, int64_t count, vi bits,
                         vtaps tap) {
    if ((uint64_t)x < s->whole && !s->far) {
        const int64_t pixel = s->pixel;
        for (char *to = s->to + x * pixel; count > 0; count--, to += pixel, tap -= 1)
            store_bytes(to, tap_bits(shape, s, bits, tap), piece_of(shape));
        return;
    }
    for (; count > 0; count--, x++, tap -= 1)
        put_pixel(shape, s, s->far, x, tap_bits(shape, s, bits, tap));
}

INLINE vf share_at(rolled shape, const strip *s, const char *value, const char *scale) {
    return (vf)keep_where(s->real, (vi)(load_vector(shape.type, value) * *(const float *)scale), 4);
}

INLINE void put_zeros(rolled shape, const strip *s, int64_t begin, int64_t end) {
    if (s->far) {
        for (int64_t x = begin; x < end; x++) put_pixel(shape, s, true, x, vi_splat(0));
        return;
    }
    char *const to = s->to;
    const int64_t pixel = s->pixel;
    for (int64_t x = tpi_max(begin, 0), last = tpi_min(end, s->columns); x < last; x++)
        store_bytes(to + x * pixel, vi_splat(0), piece_of(shape));
}

/* Strips that fill part of a cache line wait in scratch for its last, which streams them all. */
INLINE void aim_strip(rolled shape, const tpi_roll *r, int64_t lane, strip *s) {
    const int64_t size = tpi_type_bytes(shape.type), piece = piece_of(shape);
    const bool joins = piece < TPI_CACHE_LINE && r->streams && r->result.pixel != piece;
    const bool waits = joins && (lane * size + piece) % TPI_CACHE_LINE;
    s->values = r->values + lane * size;
    s->indices = r->indices + shape.max * lane;
    s->to = waits ? r->lines + lane * size % TPI_CACHE_LINE : r->result.data + lane * size;
    s->row = waits ? 0 : r->result.row;
    s->pixel = waits ? TPI_CACHE_LINE : r->result.pixel;
    s->real = vi_gt(vi_splat((int32_t)tpi_min(r->channels - lane, LANES)), vi_iota());
    s->lines = joins ? r->lines : NULL;
    s->far = r->far && !waits;
}

/* From the first row, or from the one above. */
INLINE void aim_row(rolled shape, const tpi_roll *r, int64_t rows, strip *s) {
    s->to += rows * s->row;
    if (!s->far) return;
    const int64_t size = tpi_type_bytes(shape.type);
    /* The last source is the one that no earlier row of results has read. */
    const tpi_source last = s->count ? s->sources[s->count - 1] : (tpi_source){0};
    s->values_ahead = (uintptr_t)(s->values + last.value) + (uintptr_t)(r->ahead * size);
    s->indices_ahead = (uintptr_t)(s->indices + last.index) + (uintptr_t)r->ahead;
}

#endif
