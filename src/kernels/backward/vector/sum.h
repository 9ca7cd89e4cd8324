/* Sums of runs of cells, for the spread. */
#include "src/kernels/backward/table.h"
#include "src/kernels/simd.h"

INLINE vf add_cells(bool wide, vf a, vf b) {
    typedef uint64_t sums __attribute__((vector_size(VECTOR_BYTES)));
    return wide ? (vf)((sums)a + (sums)b) : a + b;
}

/* Several vectors side by side hide the latency of each one's sum. */
INLINE void sum_vectors(bool wide, int vectors, float *to, const float *from, int64_t count,
                        int64_t step) {
    vf sums[4] = {0};
    for (int64_t i = 0; i < count; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[v] = add_cells(wide, sums[v], vf_load(from + i * step + v * LANES));
        }
    }
    UNROLLED for (int v = 0; v < vectors; v++) vf_store(to + v * LANES, sums[v]);
}

INLINE void sum_runs(bool wide, float *to, const float *from, const tpi_cover *covers, int64_t runs,
                     int64_t cells, int64_t pitch) {
    for (const tpi_cover *cover = covers; cover != covers + runs; cover++, to += pitch) {
        const float *first = from + cover->first * pitch;
        const int64_t count = cover->count, step = cover->step * pitch;
        int64_t i = 0;
        for (; i + 4 * LANES <= cells; i += 4 * LANES)
            sum_vectors(wide, 4, to + i, first + i, count, step);
        for (; i < cells; i += LANES) sum_vectors(wide, 1, to + i, first + i, count, step);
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
