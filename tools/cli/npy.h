/* NumPy's .npy files. The path "-" is standard input or output. */
#ifndef TILEPOOL_CLI_NPY_H
#define TILEPOOL_CLI_NPY_H

#include "tools/cli/array.h"

/* The data of a file is mapped from this size on, and so need not fit in memory. */
enum { MIN_MAPPED_BYTES = 16 << 20 };

/* Reads format versions 1 to 3, in C or Fortran order and either byte order, or fails saying why
 * it cannot. The caller releases the data. */
array read_npy(const char *path);

/* All that comes before the data. */
typedef struct {
    size_t bytes;
    char text[sizeof(shape_text) + 256];
} npy_prefix;

/* For both, the array's type has a numpy_code. */
npy_prefix format_npy_prefix(const array *contents);
void write_npy(const char *path, const array *contents);

#endif
