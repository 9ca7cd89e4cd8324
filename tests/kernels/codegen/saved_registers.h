#ifndef TESTS_KERNELS_CODEGEN_SAVED_REGISTERS_H
#define TESTS_KERNELS_CODEGEN_SAVED_REGISTERS_H

#include "src/kernels/codegen/code.h"

/* Makes the call, and says whether it preserved each register that the ABI asks it to. */
bool call_preserves_registers(tpi_code_entry *entry, tpi_program_call *call);

#endif
