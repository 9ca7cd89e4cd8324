/* Runs row programs with no executable memory, and with the bits of generated code. */
#ifndef TILEPOOL_KERNELS_INTERP_INTERP_H
#define TILEPOOL_KERNELS_INTERP_INTERP_H

#include "src/kernels/ir/program.h"

typedef struct tpi_bytecode tpi_bytecode;

/* The bytecode keeps no pointer into the program, and is one block for tpi_free. */
tp_status tpi_bytecode_create(tpi_target target, const tpi_program *program,
                              tpi_bytecode **bytecode);

/* The bytes that a call needs from tpi_program_scratch_offset on. */
int64_t tpi_bytecode_scratch_bytes(const tpi_bytecode *bytecode);

void tpi_bytecode_run(const tpi_bytecode *bytecode, tpi_program_call *call);

#endif
