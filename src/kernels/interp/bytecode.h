/* The interpreter is an accumulator machine. Its accumulator is TPI_CHUNK vector registers, one for
 * each of as many iterations, which share the cost of a dispatch. An op takes one argument from the
 * accumulator and leaves its result there. Its other arguments are in scratch or behind a cursor.
 *
 * A chunk may span rows and planes, because an access takes each iteration's offset from a table.
 * Cursors that move alike share one, and it is filled for TPI_BATCH iterations at a time.
 *
 *     scratch:  | bounce buffer | constants | slots | offset tables |
 *
 * A constant is one vector. A slot holds a spilled accumulator, and so does the bounce buffer. */
#ifndef TILEPOOL_KERNELS_INTERP_BYTECODE_H
#define TILEPOOL_KERNELS_INTERP_BYTECODE_H

#include "src/kernels/interp/interp.h"

enum { TPI_CHUNK = 8, TPI_BATCH = 16 * TPI_CHUNK };

/* The bytecode has these ops besides the IR's. A select whose comparison reads the accumulator
 * takes two: that comparison, and a blend or a bitwise op. */
enum {
    TPI_BC_compare = TPI_IR_OPS, /* plus a tpi_ir_condition; all ones where that holds */
    /* Likewise. The accumulator holds a select's third argument, or if reversed its last. */
    TPI_BC_select = TPI_BC_compare + TPI_IR_CONDITIONS,
    TPI_BC_blend = TPI_BC_select + TPI_IR_CONDITIONS,
    TPI_BC_mark_unordered, /* sets all bits where either operand is NaN; both have its form */
    TPI_BC_even_runs,      /* plus the bytes of a run, over 8 */
    TPI_BC_odd_runs = TPI_BC_even_runs + 3,
    TPI_BC_move = TPI_BC_odd_runs + 3, /* into the accumulator */
    TPI_BC_spill,                      /* out of it */
    TPI_BC_widen_to_16,                /* a load; its form is the element */
    TPI_BC_narrow_from_16,             /* a store of bytes */
    TPI_BC_load_part,                  /* of some lanes */
    TPI_BC_store_part,                 /* of some lanes */
    TPI_BC_end
};

/* The form of a move or a binary op says where its operand is. TPI_REVERSED is added if the
 * accumulator holds the last argument of an op that does not commute. The form of a load, a
 * broadcast or a store is its element, and that of a conversion to f64 is its half. That of a
 * lookup2 is the number of the argument in the accumulator. */
enum { TPI_IN_SLOT, TPI_IN_CONSTANT, TPI_IN_MEMORY, TPI_REVERSED, TPI_FORMS = 2 * TPI_REVERSED };
_Static_assert((int)TPI_IR_ELEMENTS <= TPI_FORMS, "an element is a form");

#define TPI_OPCODE(op, form) ((op)*TPI_FORMS + (form))

/* A slot, or with a stride of 0 a constant. */
typedef struct {
    int32_t offset, stride; /* in bytes of scratch */
} tpi_bytecode_operand;

typedef struct {
    union {
        int32_t opcode;
        const void *handler; /* once the code is linked */
    };
    union {
        tpi_bytecode_operand operands[3]; /* an immediate is in the second's offset */
        tpi_ir_access accesses[2];
        int32_t shift;
    };
} tpi_bytecode_instruction;

typedef struct {
    /* It has room for a last chunk that is written past the batch. */
    _Alignas(TPI_CACHE_LINE) int64_t offsets[TPI_BATCH + TPI_CHUNK];
    int64_t step, strides[2];
} tpi_offset_table;

/* Replaces each opcode by the address of its handler. */
typedef void tpi_linker(tpi_bytecode_instruction *code);
typedef void tpi_interpreter(const tpi_bytecode *bytecode, tpi_program_call *call);

struct tpi_bytecode {
    tpi_interpreter *run;
    const tpi_bytecode_instruction *code;
    const int32_t *steps;
    int cursor_count, constant_count, width;
    int64_t scratch_offset;             /* in a call */
    int64_t tables_offset;              /* in scratch */
    _Alignas(int64_t) char constants[]; /* whole vectors */
};

#endif
