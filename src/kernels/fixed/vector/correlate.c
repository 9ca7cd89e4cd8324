/* Weighted windows, with a loop over their taps and a block of results in registers. */
#include "src/kernels/fixed/correlate.h"

#include "src/kernels/simd.h"

enum {
    VECTOR = 4 * LANES, /* in bytes */
    ROW_VECTORS = 8,    /* they hide the latency of a multiply-add on two ports */
    BLOCK_LINES = 4,
    BLOCK_VECTORS = 3
};

typedef double doubles __attribute__((vector_size(VECTOR)));

INLINE vf weight_at(const char *at, int64_t size) {
    if (size == 4) return vf_splat(*(const float *)at);
    return (vf)(*(const double *)at - (doubles){0});
}

INLINE vf multiply_add(vf x, vf weight, vf sum, int64_t size) {
    if (size == 4) return vf_mul_add(x, weight, sum);
    return (vf)((doubles)x * (doubles)weight + (doubles)sum);
}

INLINE vf gather(const char *from, int64_t pitch, int64_t bytes, int64_t size) {
    vf x = {0};
    for (int64_t lane = 0; lane < bytes / size; lane++)
        memcpy((char *)&x + lane * size, from + lane * pitch, (size_t)size);
    return x;
}

typedef enum { SHARED_WEIGHTS, OWN_WEIGHTS, STRIDED_TAPS } access;

/* Computes some vectors of one line, each of that many bytes. */
INLINE void sum_vectors(char *to, const char *from, const char *weights,
                        const tpi_correlation *work, int vectors, int64_t bytes, access how,
                        int64_t size) {
    const int64_t count = work->taps[2], from_tap = work->from_tap[2];
    const int64_t weight_tap = work->weight_tap[2];
    vf sums[ROW_VECTORS] = {{0}};
    for (int64_t d = 0; d < work->taps[0]; d++) {
        for (int64_t h = 0; h < work->taps[1]; h++) {
            const char *taps = from + d * work->from_tap[0] + h * work->from_tap[1];
            const char *own = weights + d * work->weight_tap[0] + h * work->weight_tap[1];
            for (int64_t w = 0; w < count; w++) {
                const char *tap = taps + w * from_tap, *weight = own + w * weight_tap;
                UNROLLED
                for (int64_t v = 0; v < vectors; v++) {
                    const vf x = how == STRIDED_TAPS ? gather(tap, work->from_column, bytes, size)
                                                     : (vf)load_bytes(tap + v * VECTOR, bytes);
                    const vf factor = how == OWN_WEIGHTS
                                          ? (vf)load_bytes(weight + v * VECTOR, bytes)
                                          : weight_at(weight, size);
                    sums[v] = multiply_add(x, factor, sums[v], size);
                }
            }
        }
    }
    UNROLLED
    for (int64_t v = 0; v < vectors; v++) store_bytes(to + v * VECTOR, (vi)sums[v], bytes);
}

/* A line's last block overlaps the one before it. */
INLINE void sum_line(char *to, const char *from, const char *weights, const tpi_correlation *work,
                     access how, int64_t size) {
    const int64_t bytes = work->columns * size, row = ROW_VECTORS * VECTOR;
    const int64_t stride = work->from_column / size, own = how == OWN_WEIGHTS;
    int64_t done = 0;
    for (; how == SHARED_WEIGHTS && bytes >= row && bytes - done > VECTOR; done += row) {
        done = tpi_min(done, bytes - row);
        sum_vectors(to + done, from + done, weights, work, ROW_VECTORS, VECTOR, how, size);
    }
    for (; how != STRIDED_TAPS && bytes - done >= 2 * VECTOR; done += 2 * VECTOR)
        sum_vectors(to + done, from + done, weights + own * done, work, 2, VECTOR, how, size);
    for (; done < bytes; done += VECTOR) {
        sum_vectors(to + done, from + done * stride, weights + own * done, work, 1,
                    tpi_min(bytes - done, VECTOR), how, size);
    }
}

/* Adds the source's line `index` to the results from `first` to `last`, which have it as a tap. */
INLINE void add_to_block(vf sums[BLOCK_LINES][BLOCK_VECTORS], const char *from, const char *weights,
                         const tpi_correlation *work, int64_t index, int first, int last,
                         int64_t size) {
    vf x[BLOCK_VECTORS];
    UNROLLED
    for (int64_t v = 0; v < BLOCK_VECTORS; v++)
        x[v] = vf_held((vf)load_bytes(from + index * work->from_line + v * VECTOR, VECTOR));
    UNROLLED
    for (int line = first; line <= last; line++) {
        const vf weight = weight_at(weights + (index - line) * work->weight_tap[2], size);
        UNROLLED
        for (int v = 0; v < BLOCK_VECTORS; v++)
            sums[line][v] = multiply_add(x[v], weight, sums[line][v], size);
    }
}

/* Neighbouring lines share all taps but one, so each load serves a block of them. */
INLINE void sum_block(char *to, const char *from, const char *weights, const tpi_correlation *work,
                      int64_t size) {
    const int64_t taps = work->taps[2];
    vf sums[BLOCK_LINES][BLOCK_VECTORS] = {{{0}}};
    UNROLLED
    for (int i = 0; i < BLOCK_LINES - 1; i++)
        add_to_block(sums, from, weights, work, i, 0, i, size);
    for (int64_t i = BLOCK_LINES - 1; i < taps; i++)
        add_to_block(sums, from, weights, work, i, 0, BLOCK_LINES - 1, size);
    UNROLLED
    for (int i = 1; i < BLOCK_LINES; i++)
        add_to_block(sums, from, weights, work, taps + i - 1, i, BLOCK_LINES - 1, size);
    UNROLLED
    for (int64_t line = 0; line < BLOCK_LINES; line++) {
        UNROLLED
        for (int64_t v = 0; v < BLOCK_VECTORS; v++)
            store_bytes(to + line * work->to_line + v * VECTOR, (vi)sums[line][v], VECTOR);
    }
}

static bool has_blocks(const tpi_correlation *work) {
    return work->taps[1] == 1 && work->taps[2] >= BLOCK_LINES && work->lines >= BLOCK_LINES &&
           work->from_tap[2] == work->from_line && work->from_column == work->size &&
           !work->weighs_columns && work->columns * work->size >= BLOCK_VECTORS * VECTOR;
}

INLINE void correlate(char *to, const char *from, const char *weights, const tpi_correlation *given,
                      int64_t size) {
    const tpi_correlation work = *given;
    const int64_t bytes = work.columns * size, block = BLOCK_VECTORS * VECTOR;
    for (int64_t line = 0; has_blocks(&work) && line < work.lines; line += BLOCK_LINES) {
        line = tpi_min(line, work.lines - BLOCK_LINES);
        for (int64_t done = 0; done < bytes; done += block) {
            done = tpi_min(done, bytes - block);
            sum_block(to + line * work.to_line + done, from + line * work.from_line + done, weights,
                      &work, size);
        }
    }
    for (int64_t line = 0; !has_blocks(&work) && line < work.lines; line++) {
        char *own = to + line * work.to_line;
        const char *taps = from + line * work.from_line;
        if (work.from_column != size) {
            sum_line(own, taps, weights, &work, STRIDED_TAPS, size);
        } else if (work.weighs_columns) {
            sum_line(own, taps, weights, &work, OWN_WEIGHTS, size);
        } else {
            sum_line(own, taps, weights, &work, SHARED_WEIGHTS, size);
        }
    }
}

tpi_correlate_kernel TARGET_SYMBOL(tpi_correlate);

void TARGET_SYMBOL(tpi_correlate)(char *to, const char *from, const char *weights,
                                  const tpi_correlation *work) {
    if (work->size == 4) {
        correlate(to, from, weights, work, 4);
    } else {
        correlate(to, from, weights, work, 8);
    }
}
