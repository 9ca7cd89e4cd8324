/* Runs a program by any means, with its call and scratch against a guard page. */
#ifndef TESTS_KERNELS_IR_RUNNER_H
#define TESTS_KERNELS_IR_RUNNER_H

#include "src/kernels/interp/interp.h"
#include "tests/support/buffer.h"

/* It has `entry`, or else `run` and the context for that. */
typedef struct {
    void (*entry)(tpi_program_call *call);
    void (*run)(const void *context, tpi_program_call *call);
    const void *context;
    int64_t scratch_bytes;
} program_runner;

program_runner bytecode_runner(const tpi_bytecode *bytecode);

/* A plain scalar reading of program.h. It takes short rows too. */
typedef struct {
    const tpi_program *program;
    tpi_ir_features features;
} evaluation;

program_runner scalar_runner(const evaluation *of);

/* `header` has no cursors of its own. The spare fields and the scratch start as garbage. */
void run_program(program_runner runner, const tpi_program *program, const tpi_program_call *header,
                 const tpi_cursor *cursors);

buffer buffer_of_bytes(int64_t bytes, buffer_placement placement);

#endif
