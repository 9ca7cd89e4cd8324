/* A transpose from zips, for targets where one zip is one instruction. */
#ifndef TILEPOOL_KERNELS_SIMD_ZIP_TRANSPOSE_H
#define TILEPOOL_KERNELS_SIMD_ZIP_TRANSPOSE_H

/* Each round rotates the bits of (row, lane) by one, so log2(LANES) rounds swap the two. */
INLINE void vf_transpose(vf rows[LANES]) {
    UNROLLED
    for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vf zipped[LANES];
        UNROLLED
        for (int64_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = vf_zip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vf_zip_high(rows[i], rows[i + LANES / 2]);
        }
        UNROLLED
        for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
}

#endif
