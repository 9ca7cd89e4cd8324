/* Weighted windows, with a loop over their taps and a block of results in registers. */
#include "src/kernels/fixed/correlate.h"

#include "src/kernels/simd.h"

enum {
    CHAINS = 8, /* so many sums hide the latency of a multiply-add on two ports */
    /* A block's sums, taps and weight leave a few of 16 registers free. */
    BLOCK_LINES = 5,
    BLOCK_VECTORS = 2
};

INLINE vf weight_at(const char *at, int64_t size) {
    if (size == 4) return vf_splat(*(const float *)at);
    return (vf)(*(const double *)at - (vd){0});
}

INLINE vf multiply_add(vf x, vf weight, vf sum, int64_t size) {
    if (size == 4) return vf_mul_add(x, weight, sum);
    return (vf)((vd)x * (vd)weight + (vd)sum);
}

INLINE vf gather(const char *from, int64_t pitch, int64_t bytes, int64_t size) {
    vf x = {0};
    for (int64_t lane = 0; lane < bytes / size; lane++)
        memcpy((char *)&x + lane * size, from + lane * pitch, (size_t)size);
    return x;
}

typedef enum { SHARED_WEIGHTS, OWN_WEIGHTS, STRIDED_TAPS } access;

/* A block of results that do not share loads. Lines past the last are that one again. */
typedef struct {
    int lines, vectors;
    int64_t bytes;     /* of each vector */
    int64_t last_line; /* counts from the block's first */
} block_shape;

INLINE void add_tap(vf *sums, const char *tap, const char *weight, const tpi_correlation *work,
                    block_shape block, access how, int64_t size) {
    UNROLLED
    for (int64_t v = 0; v < block.vectors; v++) {
        const vf factor = how == OWN_WEIGHTS
                              ? (vf)load_bytes(weight + v * VECTOR_BYTES, block.bytes)
                              : weight_at(weight, size);
        UNROLLED
        for (int64_t line = 0; line < block.lines; line++) {
            const char *at =
                tap + tpi_min(line, block.last_line) * work->from_line + v * VECTOR_BYTES;
            const vf x = how == STRIDED_TAPS ? gather(at, work->from_column, block.bytes, size)
                                             : (vf)load_bytes(at, block.bytes);
            vf *sum = &sums[line * block.vectors + v];
            *sum = multiply_add(x, factor, *sum, size);
        }
    }
}

INLINE void sum_vectors(char *to, const char *from, const char *weights,
                        const tpi_correlation *work, block_shape block, access how, int64_t size) {
    vf sums[CHAINS] = {{0}};
    for (int64_t d = 0; d < work->taps[0]; d++) {
        for (int64_t h = 0; h < work->taps[1]; h++) {
            const char *taps = from + d * work->from_tap[0] + h * work->from_tap[1];
            const char *own = weights + d * work->weight_tap[0] + h * work->weight_tap[1];
            for (int64_t w = 0; w < work->taps[2]; w++) {
                add_tap(sums, taps + w * work->from_tap[2], own + w * work->weight_tap[2], work,
                        block, how, size);
            }
        }
    }
    UNROLLED
    for (int64_t i = 0; i < block.lines * block.vectors; i++) {
        store_bytes(to + tpi_min(i / block.vectors, block.last_line) * work->to_line +
                        i % block.vectors * VECTOR_BYTES,
                    (vi)sums[i], block.bytes);
    }
}

/* Takes the columns from byte `first` on, a few lines at a time. */
INLINE void sum_short_lines(char *to, const char *from, const char *weights,
                            const tpi_correlation *work, int64_t first, access how, int64_t size) {
    enum { LINES = CHAINS / 2 };
    const int64_t bytes = work->columns * size, stride = work->from_column / size;
    for (int64_t line = 0; first < bytes && line < work->lines; line += LINES) {
        const int64_t last = work->lines - 1 - line;
        for (int64_t done = first; done < bytes;) {
            char *sums = to + line * work->to_line + done;
            const char *taps = from + line * work->from_line + done * stride;
            const char *own = how == OWN_WEIGHTS ? weights + done : weights;
            if (how != STRIDED_TAPS && bytes - done >= 2 * VECTOR_BYTES) {
                sum_vectors(sums, taps, own, work, (block_shape){LINES, 2, VECTOR_BYTES, last}, how,
                            size);
                done += 2 * VECTOR_BYTES;
            } else {
                const block_shape block = {LINES, 1, tpi_min(bytes - done, VECTOR_BYTES), last};
                sum_vectors(sums, taps, own, work, block, how, size);
                done += VECTOR_BYTES;
            }
        }
    }
}

/* Returns the bytes that it did of each line. */
INLINE int64_t sum_long_lines(char *to, const char *from, const char *weights,
                              const tpi_correlation *work, int64_t size) {
    const int64_t row = CHAINS * VECTOR_BYTES, bytes = work->columns * size / row * row;
    for (int64_t line = 0; line < work->lines; line++) {
        for (int64_t done = 0; done < bytes; done += row) {
            sum_vectors(to + line * work->to_line + done, from + line * work->from_line + done,
                        weights, work, (block_shape){1, CHAINS, VECTOR_BYTES, 0}, SHARED_WEIGHTS,
                        size);
        }
    }
    return bytes;
}

/* Adds the source's line `index` to the results from `first` to `last`, which have it as a tap. */
INLINE void add_shared_line(vf sums[BLOCK_LINES][BLOCK_VECTORS], const char *from,
                            const char *weights, const tpi_correlation *work, int64_t index,
                            int first, int last, int64_t size) {
    vf x[BLOCK_VECTORS];
    __builtin_prefetch(from + index * work->from_line + 2 * BLOCK_VECTORS * VECTOR_BYTES);
    UNROLLED
    for (int64_t v = 0; v < BLOCK_VECTORS; v++)
        x[v] = vf_held(
            (vf)load_bytes(from + index * work->from_line + v * VECTOR_BYTES, VECTOR_BYTES));
    UNROLLED
    for (int line = first; line <= last; line++) {
        const vf weight = weight_at(weights + (index - line) * work->weight_tap[2], size);
        UNROLLED
        for (int v = 0; v < BLOCK_VECTORS; v++)
            sums[line][v] = multiply_add(x[v], weight, sums[line][v], size);
    }
}

/* Neighbouring lines share all taps but one, so each load serves a block of them. */
INLINE void sum_sharing_lines(char *to, const char *from, const char *weights,
                              const tpi_correlation *work, int64_t size) {
    const int64_t taps = work->taps[2];
    vf sums[BLOCK_LINES][BLOCK_VECTORS] = {{{0}}};
    UNROLLED
    for (int i = 0; i < BLOCK_LINES - 1; i++)
        add_shared_line(sums, from, weights, work, i, 0, i, size);
    for (int64_t i = BLOCK_LINES - 1; i < taps; i++)
        add_shared_line(sums, from, weights, work, i, 0, BLOCK_LINES - 1, size);
    UNROLLED
    for (int i = 1; i < BLOCK_LINES; i++)
        add_shared_line(sums, from, weights, work, taps + i - 1, i, BLOCK_LINES - 1, size);
    UNROLLED
    for (int64_t line = 0; line < BLOCK_LINES; line++) {
        UNROLLED
        for (int64_t v = 0; v < BLOCK_VECTORS; v++)
            store_bytes(to + line * work->to_line + v * VECTOR_BYTES, (vi)sums[line][v],
                        VECTOR_BYTES);
    }
}

static bool shares_loads(const tpi_correlation *work) {
    return work->taps[1] == 1 && work->taps[2] >= BLOCK_LINES && work->lines >= BLOCK_LINES &&
           work->from_tap[2] == work->from_line && work->from_column == work->size &&
           !work->weighs_columns && work->columns * work->size >= BLOCK_VECTORS * VECTOR_BYTES;
}

INLINE void correlate(char *to, const char *from, const char *weights, const tpi_correlation *given,
                      int64_t size) {
    const tpi_correlation work = *given;
    const int64_t bytes = work.columns * size, block = BLOCK_VECTORS * VECTOR_BYTES;
    for (int64_t line = 0; shares_loads(&work) && line < work.lines; line += BLOCK_LINES) {
        line = tpi_min(line, work.lines - BLOCK_LINES);
        for (int64_t done = 0; done < bytes; done += block) {
            done = tpi_min(done, bytes - block);
            sum_sharing_lines(to + line * work.to_line + done, from + line * work.from_line + done,
                              weights, &work, size);
        }
    }
    if (shares_loads(&work)) return;
    if (work.from_column != size) {
        sum_short_lines(to, from, weights, &work, 0, STRIDED_TAPS, size);
    } else if (work.weighs_columns) {
        sum_short_lines(to, from, weights, &work, 0, OWN_WEIGHTS, size);
    } else {
        const int64_t done = sum_long_lines(to, from, weights, &work, size);
        sum_short_lines(to, from, weights, &work, done, SHARED_WEIGHTS, size);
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
