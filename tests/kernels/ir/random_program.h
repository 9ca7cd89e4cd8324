/* Seeded random programs, and random calls on which two runners must store the same bytes.
 *
 * No unspecified result reaches memory, and stores that overlap write equal bytes. The programs are
 * not simplified, so an op may have constant or equal arguments, and a value may have no reader. */
#ifndef TESTS_KERNELS_IR_RANDOM_PROGRAM_H
#define TESTS_KERNELS_IR_RANDOM_PROGRAM_H

#include "tests/kernels/ir/runner.h"
#include "tests/support/random.h"

/* 32 bits that are often special, as a float or as an integer. */
uint32_t random_lane(random_source *source);

/* The caller frees it with tpi_program_free. */
tpi_program random_program(random_source *source, tpi_ir_features features);

/* Runs both on one call, with each cursor's memory against a guard page. Says where the memories
 * first differ. */
buffer_fault compare_on_random_call(random_source *source, const tpi_program *program,
                                    program_runner expected, program_runner actual);

#endif
