/* A long chain of dependent instructions fills a CPU's scheduler before the next iteration can
 * begin. Several iterations that take turns, an instruction at a time, keep its units busy. */
#ifndef TILEPOOL_KERNELS_CODEGEN_INTERLEAVE_H
#define TILEPOOL_KERNELS_CODEGEN_INTERLEAVE_H

#include "src/kernels/ir/program.h"

/* Whether an instruction runs in each iteration, whatever its arguments are. */
static inline bool tpi_is_per_column(const tpi_program *program, const tpi_ir_instruction *in) {
    return in->op == TPI_IR_store ||
           (tpi_ir_has_access((tpi_ir_op)in->op) && program->steps[in->access.cursor] != 0);
}

static inline bool tpi_same_condition(const tpi_ir_instruction *a, const tpi_ir_instruction *b) {
    return a->op == TPI_IR_select && b->op == TPI_IR_select && a->condition == b->condition &&
           a->arguments[0] == b->arguments[0] && a->arguments[1] == b->arguments[1];
}

typedef struct {
    int iterations; /* 1 if nothing is interleaved, and then `instructions` is NULL */
    /* The program's own instructions, and then those of that many iterations. The latter share the
     * values that do not change along a row. The caller frees them. */
    tpi_ir_instruction *instructions;
    int instruction_count;
} tpi_interleaving;

/* Interleaves as many iterations as pay, for a CPU with this many vector registers. */
tp_status tpi_interleave(const tpi_program *program, int registers, tpi_interleaving *result);

#endif
