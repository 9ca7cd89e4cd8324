/* What NEON and SVE share: the calling convention (AAPCS64), general registers, addresses and
 * jumps. */
#ifndef TILEPOOL_KERNELS_ARM_SCALAR_H
#define TILEPOOL_KERNELS_ARM_SCALAR_H

#include "src/kernels/arm/encoding.h"

/* Neither temporary holds anything from one call of a back end to the next. */
enum { X_TEMPORARY = 16, V_TEMPORARY = 31 };

/* x0 holds the call, x18 belongs to the platform, and x29 and x30 keep the caller's frame record
 * for profilers. */
enum {
    SAVED_GENERAL = 0x1ff80000,                  /* x19 to x28 */
    ALLOCATED_GENERAL = SAVED_GENERAL | 0x2fffe, /* also x1 to x15, and x17 */
    SAVED_VECTORS = 0xff00                       /* the low halves of v8 to v15 */
};

/* An offset that no instruction can hold goes in an index register. Those registers that the
 * generator leaves free keep such indices for the whole function. The assembly's state has the
 * index of register r at KEPT_INDICES + r, or 0; the state below that is the vector extension's. */
enum { KEPT_INDICES = 8 };

/* These are the members of a tpi_backend that do not depend on the vector extension. */
#define TPI_ARM_BACKEND(bytes)                                                                     \
    .features = {.vector_bytes = (bytes),                                                          \
                 .group_bytes = (bytes),                                                           \
                 .has_fma = true,                                                                  \
                 .has_f16 = true,                                                                  \
                 .has_maximum = true},                                                             \
    .general_registers = ALLOCATED_GENERAL, .saved_vector = SAVED_VECTORS,                         \
    .saved_general = SAVED_GENERAL, .call_register = 0, .leave = tpi_arm_leave,                    \
    .scalar = tpi_arm_scalar, .jump = tpi_arm_jump, .set_target = tpi_arm_set_target,              \
    .address_of = tpi_arm_address_of, .align_loop = tpi_arm_align_loop

void tpi_arm_enter(tpi_assembly *code, uint32_t vectors, uint32_t generals);
void tpi_arm_leave(tpi_assembly *code, uint32_t vectors, uint32_t generals);
void tpi_arm_scalar(tpi_assembly *code, tpi_scalar_op op, int to, int from, int32_t number);
int64_t tpi_arm_jump(tpi_assembly *code, tpi_jump_if condition, int a, int b);
void tpi_arm_set_target(tpi_assembly *code, int64_t jump, int64_t target);
void tpi_arm_address_of(tpi_assembly *code, int to, int64_t place);
void tpi_arm_align_loop(tpi_assembly *code);

/* Asks, before tpi_arm_enter, for a register to keep this index. The first to ask are served. */
void tpi_arm_keep_index(tpi_assembly *code, int32_t index);

/* Returns a register that holds the index, which is not 0: one that keeps it, or else X_TEMPORARY.
 */
int tpi_arm_index_in_register(tpi_assembly *code, int32_t index);

/* Returns a register that holds the address: its base, or else X_TEMPORARY. */
int tpi_arm_address_in_register(tpi_assembly *code, tpi_address address);

/* Emits an ldr or an str of `bytes` bytes, in the shortest addressing mode that reaches them. */
void tpi_arm_load_or_store(tpi_assembly *code, tpi_arm_opcode opcode, int bytes, int data,
                           tpi_address address);

/* Asks for the index that tpi_arm_load_or_store would need, if any. */
void tpi_arm_prepare_load_or_store(tpi_assembly *code, int bytes, int32_t offset);

/* A prefetch is addressed as a load of this many bytes is. */
enum { PREFETCH_SCALE = 8 };
void tpi_arm_prefetch(tpi_assembly *code, tpi_address address);

/* Whether an instruction is an access that each iteration makes anew. */
static inline bool tpi_arm_is_moving_access(const tpi_program *program,
                                            const tpi_ir_instruction *in) {
    return tpi_ir_has_access((tpi_ir_op)in->op) && program->steps[in->access.cursor] != 0;
}

/* Whether fmax or fmin may stand for a max_f32 or a min_f32. They differ only where the first
 * argument is a NaN or a zero. */
static inline bool tpi_arm_has_plain_bound(const tpi_vector_op *op) {
    enum { INFINITY_BITS = 0x7f800000 };
    const uint64_t bits = op->constants[0] ? *op->constants[0] : 0, magnitude = bits & INT32_MAX;
    return bits >> 32 == (uint32_t)bits && magnitude > 0 && magnitude <= INFINITY_BITS;
}

static inline int tpi_arm_log2(int number) { return 31 - __builtin_clz((unsigned)number); }

/* Whether an offset is a whole number of units, from `min` to `max`. */
static inline bool tpi_arm_offset_fits(int32_t offset, int unit, int min, int max) {
    return offset % unit == 0 && offset / unit >= min && offset / unit <= max;
}

#endif
