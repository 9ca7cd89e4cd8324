/* What the generator asks of an instruction set. The generator allocates registers, hoists what
 * loops do not change and lays out the loops; a back end selects instructions and encodes them.
 * Back ends are plain C, and build on any host. */
#ifndef TILEPOOL_KERNELS_CODEGEN_BACKEND_H
#define TILEPOOL_KERNELS_CODEGEN_BACKEND_H

#include "src/kernels/ir/program.h"

typedef struct tpi_backend tpi_backend;

/* Machine code as it grows. If memory runs out, it stops growing and `has_failed` is set. */
typedef struct {
    const tpi_backend *backend;
    uint8_t *bytes;
    int64_t size, capacity;
    bool has_failed;
    int64_t state[26]; /* for the back end's own use; it is 0 when a program begins */
} tpi_assembly;

void tpi_assembly_put(tpi_assembly *code, const void *bytes, int64_t count);

enum { TPI_NO_REGISTER = -1 };

/* base + index * scale + offset. Only a back end with `has_scaled_index` is given an index. */
typedef struct {
    int base, index; /* general registers, by the hardware's numbers */
    int scale;       /* 1, 2, 4 or 8 */
    int32_t offset;
} tpi_address;

/* Arithmetic on general registers of 64 bits. */
typedef enum {
    TPI_SCALAR_SET,            /* to = number */
    TPI_SCALAR_ADD,            /* to += from */
    TPI_SCALAR_ADD_NUMBER,     /* to = from + number */
    TPI_SCALAR_MUL_NUMBER,     /* to = from * number */
    TPI_SCALAR_LOAD,           /* to = the word at from + number */
    TPI_SCALAR_STORE,          /* the word at from + number = to */
    TPI_SCALAR_ADD_FROM_MEMORY /* to += the word at from + number */
} tpi_scalar_op;

/* Signed comparisons of general registers. */
typedef enum { TPI_JUMP_ALWAYS, TPI_JUMP_EQ, TPI_JUMP_LT, TPI_JUMP_LE, TPI_JUMP_GT } tpi_jump_if;

/* One instruction that computes, with its vector registers. */
typedef struct {
    const tpi_ir_instruction *instruction;
    int result; /* may be the register of any argument */
    int arguments[TPI_IR_ARGUMENTS];
    /* The bits of each argument that is a constant, or NULL. It is in its register all the same. */
    const uint64_t *constants[TPI_IR_ARGUMENTS];
    /* Where the argument with TPI_NO_REGISTER is. See `memory_arguments`. */
    tpi_address address;
    /* The select before this one had the same condition of the same values, and no jump lands
     * between the two. */
    bool repeats_condition;
} tpi_vector_op;

/* No function changes a register that the generator may allocate, but for its result. Any offset or
 * number that fits 32 bits will do. */
struct tpi_backend {
    tpi_ir_features features;
    /* Sets of the registers that the generator may allocate. The back end keeps the others as its
     * temporaries. The generator takes the saved ones last. */
    uint32_t vector_registers, general_registers;
    uint32_t saved_vector, saved_general; /* those that a function must preserve */
    int call_register; /* holds the tpi_program_call, and is in none of the sets */
    bool has_scaled_index;
    /* The bytes that a constant takes in memory, and its alignment: 8, or a whole vector. */
    int constant_bytes;
    bool needs_aligned_arguments; /* see `memory_arguments` */
    bool fma_overwrites_only_addend;

    /* Optional. It sees a program first, and notes in `state` what `enter` is to set up. */
    void (*prepare)(tpi_assembly *code, const tpi_program *program);
    /* Optional. The set of an op's arguments of which one may be a whole vector in memory. */
    unsigned (*memory_arguments)(tpi_ir_op op);

    /* These two begin and end a function that uses these sets of registers. It may have several
     * ends. */
    void (*enter)(tpi_assembly *code, uint32_t vectors, uint32_t generals);
    void (*leave)(tpi_assembly *code, uint32_t vectors, uint32_t generals);

    void (*scalar)(tpi_assembly *code, tpi_scalar_op op, int to, int from, int32_t number);
    /* Compares a with b, or with 0 if b is TPI_NO_REGISTER. It returns what `set_target` takes to
     * aim the jump at a place in the code, which may be up to 16 MiB away. */
    int64_t (*jump)(tpi_assembly *code, tpi_jump_if condition, int a, int b);
    void (*set_target)(tpi_assembly *code, int64_t jump, int64_t target);
    /* Sets a general register to the address of an earlier place in the code. */
    void (*address_of)(tpi_assembly *code, int to, int64_t place);
    /* Pads the code with instructions that do nothing, where a loop is faster for that. */
    void (*align_loop)(tpi_assembly *code);

    /* Loads the constant at this address, which `address_of` led to. */
    void (*load_constant)(tpi_assembly *code, int result, tpi_address from);
    /* A load, broadcast, store or prefetch. It uses the access's element, lane_bytes, lanes and
     * is_nontemporal, and touches no other byte. A spill is an access of all lanes of TPI_IR_I32.
     */
    void (*access)(tpi_assembly *code, tpi_ir_op op, const tpi_ir_access *access, int vector,
                   tpi_address address);
    void (*compute)(tpi_assembly *code, const tpi_vector_op *op);
};

extern const tpi_backend tpi_backend_sse42, tpi_backend_avx2, tpi_backend_avx512;
extern const tpi_backend tpi_backend_neon, tpi_backend_sve256, tpi_backend_sve512;

#endif
