/* The header of a .npy file: a Python dict that gives the type, the order and the shape. */
#ifndef TILEPOOL_CLI_NPY_HEADER_H
#define TILEPOOL_CLI_NPY_HEADER_H

#include "tools/cli/array.h"

typedef struct {
    array contents; /* with no data */
    bool big_endian;
} npy_header;

/* Fails, naming the file, on a damaged header or a type that tilepool lacks. */
npy_header parse_npy_header(const char *text, const char *name);

#endif
