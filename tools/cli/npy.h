/* NumPy's .npy files. The path "-" is standard input or output. */
#ifndef TILEPOOL_CLI_NPY_H
#define TILEPOOL_CLI_NPY_H

#include "tools/cli/array.h"

/* Reads format versions 1 to 3, in C or Fortran order and either byte order, or fails saying why
 * it cannot. The caller frees the data. */
array read_npy(const char *path);

/* The array's type has a numpy_code. */
void write_npy(const char *path, const array *contents);

#endif
