/* Turns a row program into a function of any back end. */
#ifndef TILEPOOL_KERNELS_CODEGEN_GENERATE_H
#define TILEPOOL_KERNELS_CODEGEN_GENERATE_H

#include "src/kernels/codegen/backend.h"

/* The jumps of a longer function may not reach, so it must not run. */
enum { TPI_MAX_FUNCTION_BYTES = 16 << 20 };

typedef struct {
    int64_t entry, end; /* places in the code */
    int64_t scratch_bytes;
} tpi_function;

/* Appends the program's constants and its function. The code runs at any address that is aligned
 * to a cache line. */
tp_status tpi_generate(tpi_assembly *code, const tpi_program *program, tpi_function *function);

#endif
