/* Builds a copy kernel once for each size of element. */
#ifndef TILEPOOL_KERNELS_FIXED_VECTOR_SIZED_H
#define TILEPOOL_KERNELS_FIXED_VECTOR_SIZED_H

#include "src/kernels/fixed/copy_tables.h"
#include "src/kernels/simd.h"

typedef void (*sized_copy)(char *to, const char *from, const tpi_plane *plane, int64_t size);

INLINE void with_size(sized_copy copy, char *to, const char *from, const tpi_plane *plane) {
    switch (plane->size) {
    case 1: copy(to, from, plane, 1); break;
    case 2: copy(to, from, plane, 2); break;
    case 4: copy(to, from, plane, 4); break;
    default: copy(to, from, plane, 8); break;
    }
}

#endif
