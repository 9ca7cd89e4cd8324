/* Sums of runs of cells, for the spread, and the rounding of a scatter's sums. */
#include "src/kernels/backward/table.h"
#include "src/kernels/wide.h"

/* The spread sums along three axes in turn, so each has a third of the additions. */
enum { MAX_CHAIN = TPI_MAX_ADDITIONS / TPI_SPATIAL };

INLINE vf add_cells(bool integers, vf a, vf b) {
    typedef uint64_t sums __attribute__((vector_size(VECTOR_BYTES)));
    return integers ? (vf)((sums)a + (sums)b) : a + b;
}

/* Several vectors side by side hide the latency of each one's sum. */
INLINE void sum_chains(bool integers, int vectors, vf *sums, const float *from, int64_t count,
                       int64_t step) {
    UNROLLED
    for (int v = 0; v < vectors; v++) sums[v] = vf_splat(0);
    for (int64_t i = 0; i < count; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++) {
            sums[v] = add_cells(integers, sums[v], vf_load(from + i * step + v * LANES));
        }
    }
}

INLINE void sum_vectors(bool integers, int vectors, float *to, const float *from, int64_t count,
                        int64_t step) {
    vf sums[4];
    if (integers || count <= MAX_CHAIN) {
        sum_chains(integers, vectors, sums, from, count, step);
        UNROLLED
        for (int v = 0; v < vectors; v++) vf_store(to + v * LANES, sums[v]);
        return;
    }
    f64_total totals[4] = {0};
    for (int64_t i = 0; i < count; i += MAX_CHAIN) {
        sum_chains(false, vectors, sums, from + i * step, tpi_min(count - i, MAX_CHAIN), step);
        UNROLLED
        for (int v = 0; v < vectors; v++) totals[v] = total_plus(totals[v], sums[v]);
    }
    UNROLLED
    for (int v = 0; v < vectors; v++) vf_store(to + v * LANES, total_rounded(totals[v]));
}

INLINE void sum_runs(bool integers, float *to, const float *from, const tpi_cover *covers,
                     int64_t runs, int64_t cells, int64_t pitch) {
    for (const tpi_cover *cover = covers; cover != covers + runs; cover++, to += pitch) {
        const float *first = from + cover->first * pitch;
        const int64_t count = cover->count, step = cover->step * pitch;
        int64_t i = 0;
        for (; i + 4 * LANES <= cells; i += 4 * LANES)
            sum_vectors(integers, 4, to + i, first + i, count, step);
        for (; i < cells; i += LANES) sum_vectors(integers, 1, to + i, first + i, count, step);
    }
}

static void sum_floats(float *to, const float *from, const tpi_cover *covers, int64_t runs,
                       int64_t cells, int64_t pitch) {
    sum_runs(false, to, from, covers, runs, cells, pitch);
}

static void sum_integers(float *to, const float *from, const tpi_cover *covers, int64_t runs,
                         int64_t cells, int64_t pitch) {
    sum_runs(true, to, from, covers, runs, cells, pitch);
}

static void round_doubles(float *sums, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) {
        f64_total doubles;
        memcpy(&doubles.low, sums + 2 * i, VECTOR_BYTES);
        memcpy(&doubles.high, sums + 2 * i + LANES, VECTOR_BYTES);
        const vf rounded = total_rounded(doubles);
        memcpy(sums + i, &rounded, VECTOR_BYTES);
    }
}
