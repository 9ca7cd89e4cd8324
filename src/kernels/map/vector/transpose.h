/* Transposes by blocks. A block reads one quad from each of a vector's worth of columns, and
 * writes one vector to each of a quad's worth of rows, so no shuffle leaves its quad. */
#ifndef TILEPOOL_KERNELS_MAP_VECTOR_TRANSPOSE_H
#define TILEPOOL_KERNELS_MAP_VECTOR_TRANSPOSE_H

#include "src/kernels/map/tables.h"
#include "src/kernels/simd.h"

enum { QUAD = 16, STRIP = 32 };

/* Each round rotates the bits of (vector, element) by one. */
INLINE void transpose_quads(vi *vectors, int64_t size) {
    int64_t count = QUAD / size;
    UNROLLED for (int round = 0; round < __builtin_ctzll((uint64_t)count); round++) {
        vi zipped[QUAD];
        UNROLLED for (int64_t i = 0; i < count / 2; i++) {
            zipped[2 * i] = quad_zip_low(vectors[i], vectors[i + count / 2], size);
            zipped[2 * i + 1] = quad_zip_high(vectors[i], vectors[i + count / 2], size);
        }
        UNROLLED for (int64_t i = 0; i < count; i++) vectors[i] = zipped[i];
    }
}

/* `columns` falls short of a vector only where a vector is one quad. */
INLINE void transpose_block(char *to, int64_t to_row, const char *from, int64_t from_column,
                            int64_t size, int64_t columns, int64_t rows) {
    int64_t count = QUAD / size;
    vi vectors[QUAD];
    UNROLLED for (int64_t i = 0; i < count; i++) {
        vectors[i] = i < columns
                         ? load_quads(from + i * from_column, count * from_column, rows * size)
                         : vi_splat(0);
    }
    transpose_quads(vectors, size);
    UNROLLED for (int64_t i = 0; i < rows; i++)
        store_bytes(to + i * to_row, vectors[i], columns * size);
}

/* The last block along each side overlaps the one before. */
INLINE void transpose_blocks(char *to, const char *from, const tpi_plane *plane, int64_t size,
                             int64_t columns, int64_t rows) {
    int64_t to_row = plane->to_row, from_column = plane->from_column;
    int64_t last_column = plane->columns - columns, last_row = plane->rows - rows;
    for (int64_t r = 0; r < last_row + rows; r += rows) {
        for (int64_t c = 0; c < last_column + columns; c += columns) {
            int64_t row = tpi_min(r, last_row), column = tpi_min(c, last_column);
            transpose_block(to + row * to_row + column * size, to_row,
                            from + column * from_column + row * size, from_column, size, columns,
                            rows);
        }
    }
}

#endif
