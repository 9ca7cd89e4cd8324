/* A row program is straight-line vector code in SSA form, and the three loops around it. Each value
 * is one vector register, whose bits each op reads as lanes of its own type.
 *
 *     for each of counts[2] planes
 *         for each of counts[1] rows
 *             for (column = 0; column < counts[0]; column += width)
 *                 the instructions, at min(column, counts[0] - width)
 *
 * So the last iteration overlaps the one before it, and no loop needs a mask or a remainder. That
 * is sound because a program never loads a byte that it stores. Stores that overlap write equal
 * bytes, so they may be repeated and run in any order.
 *
 * All memory is reached through cursors. An access at `offset` of a cursor has the address
 *
 *     at + plane * strides[1] + row * strides[0] + column * step + offset
 *
 * where the program fixes `step` and `offset`, and a call gives the rest. */
#ifndef TILEPOOL_KERNELS_IR_PROGRAM_H
#define TILEPOOL_KERNELS_IR_PROGRAM_H

#include "src/base/alloc.h"
#include "src/base/text.h"
#include "src/kernels/target.h"

/* X(name, arguments, whether the first two commute). The arguments are called a, b, c and d. Floats
 * round to nearest even, and the payload and sign of a NaN that an op makes are unspecified. A
 * lookup's indices are within its table. */
#define TPI_FOR_EACH_IR_OP(X)                                                                      \
    X(constant, 0, false)  /* `immediate` in every 64 bits */                                      \
    X(vector, 0, false)    /* the constant `vectors[immediate]` of the program */                  \
    X(load, 0, false)      /* `lanes` elements, extended to `lane_bytes`; other lanes are 0 */     \
    X(broadcast, 0, false) /* one element, extended to 32 bits, in every lane */                   \
    X(store, 1, false)     /* the first `lanes` lanes, each of which fits the element */           \
    X(prefetch, 0, false)  /* into L2; the address need not be valid */                            \
    X(add_f32, 2, true)                                                                            \
    X(sub_f32, 2, false)                                                                           \
    X(mul_f32, 2, true)                                                                            \
    X(div_f32, 2, false)                                                                           \
    X(fma_f32, 3, true)     /* a * b + c, rounded once; needs has_fma */                           \
    X(fnma_f32, 3, true)    /* c - a * b, rounded once; needs has_fma */                           \
    X(max_f32, 2, false)    /* a > b ? a : b */                                                    \
    X(min_f32, 2, false)    /* a < b ? a : b */                                                    \
    X(maximum_f32, 2, true) /* NaN if either is, and +0 over -0; needs has_maximum */              \
    X(sqrt_f32, 1, false)                                                                          \
    X(round_f32, 1, false)                                                                         \
    X(round_to_f16, 1, false) /* the f32 that equals the nearest f16; needs has_f16 */             \
    X(s32_to_f32, 1, false)                                                                        \
    X(f32_to_s32, 1, false) /* to nearest even; unspecified for NaN and out of range */            \
    X(and_bits, 2, true)                                                                           \
    X(or_bits, 2, true)                                                                            \
    X(xor_bits, 2, true)                                                                           \
    X(shl_i32, 1, false) /* by `immediate`, from 1 to 31 */                                        \
    X(shr_u32, 1, false)                                                                           \
    X(shr_s32, 1, false)                                                                           \
    X(add_i32, 2, true) /* integers wrap, but in the ops that say "sat" */                         \
    X(sub_i32, 2, false)                                                                           \
    X(mul_i32, 2, true)                                                                            \
    X(max_s32, 2, true)                                                                            \
    X(min_s32, 2, true)                                                                            \
    X(add_i16, 2, true)                                                                            \
    X(max_s16, 2, true)                                                                            \
    X(sub_i16, 2, false)                                                                           \
    X(max_u16, 2, true)                                                                            \
    X(min_s16, 2, true)                                                                            \
    X(min_u16, 2, true)                                                                            \
    X(add_sat_s16, 2, true)                                                                        \
    X(add_sat_u16, 2, true)                                                                        \
    X(sub_sat_s16, 2, false)                                                                       \
    X(sub_sat_u16, 2, false)                                                                       \
    X(mul_high_u16, 2, true) /* the upper 16 bits of the product */                                \
    X(add_i8, 2, true)                                                                             \
    X(max_s8, 2, true)                                                                             \
    X(max_u8, 2, true)                                                                             \
    X(sub_i8, 2, false)                                                                            \
    X(min_s8, 2, true)                                                                             \
    X(min_u8, 2, true)                                                                             \
    X(add_sat_s8, 2, true)                                                                         \
    X(add_sat_u8, 2, true)                                                                         \
    X(sub_sat_s8, 2, false)                                                                        \
    X(sub_sat_u8, 2, false)                                                                        \
    X(sub_i64, 2, false)                                                                           \
    /* `condition` of a and b ? c : d, in that one's lanes. A NaN check has `immediate` 1.   */    \
    X(select, 4, false)                                                                            \
    /* The even runs of `immediate` bytes of a, then those of b. Runs of 4 or 8 bytes stay within  \
     * their group. They may be of 16 if a vector is two groups. Not where has_lookup2. */         \
    X(even_runs, 2, false)                                                                         \
    X(odd_runs, 2, false)                                                                          \
    X(slide_i32, 2, false)   /* a's lanes from `immediate` on, which is not 0, then b's */         \
    X(slide_i8, 2, false)    /* likewise, within each group */                                     \
    X(blend_i32, 2, false)   /* b where `immediate`, not 0, has the lane's bit; needs has_blend */ \
    X(lookup_i8, 2, false)   /* a[b] within each group, or 0 where b is -128 */                    \
    X(lookup_i32, 2, false)  /* a[b]; needs vectors of several groups */                           \
    X(lookup2_i32, 3, false) /* lane c of a's lanes and then b's; needs has_lookup2 */             \
    X(lookup2_i16, 3, false)                                                                       \
    X(add_f64, 2, true)                                                                            \
    X(sub_f64, 2, false)                                                                           \
    X(mul_f64, 2, true)                                                                            \
    X(div_f64, 2, false)                                                                           \
    X(fma_f64, 3, true) /* these six are as those of f32 */                                        \
    X(max_f64, 2, false)                                                                           \
    X(min_f64, 2, false)                                                                           \
    X(maximum_f64, 2, true)                                                                        \
    X(sqrt_f64, 1, false)                                                                          \
    X(round_f64, 1, false)                                                                         \
    X(f32_to_f64, 1, false) /* of the lower half of the lanes, or the upper if `immediate` is 1 */ \
    X(s32_to_f64, 1, false) /* likewise */                                                         \
    X(f64_to_f32, 2, false) /* a's lanes, then b's */                                              \
    X(f64_to_s32, 2, false) /* likewise, toward zero; unspecified for NaN and out of range */

#define TPI_IR_OP_ID(name, arguments, commutes) TPI_IR_##name,
typedef enum { TPI_FOR_EACH_IR_OP(TPI_IR_OP_ID) TPI_IR_OPS } tpi_ir_op;
#undef TPI_IR_OP_ID

typedef enum {
    TPI_IF_GT_F32,
    TPI_IF_GE_F32,
    TPI_IF_EQ_F32,
    TPI_IF_UNORDERED_F32, /* either is NaN */
    TPI_IF_GT_S32,
    TPI_IF_EQ_I32,
    TPI_IF_GT_F64,
    TPI_IF_GE_F64,
    TPI_IF_EQ_F64,
    TPI_IF_UNORDERED_F64,
    TPI_IF_GT_S64,
    TPI_IF_EQ_I64,
    TPI_IR_CONDITIONS
} tpi_ir_condition;

static inline bool tpi_ir_compares_64_bits(int64_t condition) { return condition >= TPI_IF_GT_F64; }

static inline bool tpi_ir_is_unordered(int64_t condition) {
    return condition == TPI_IF_UNORDERED_F32 || condition == TPI_IF_UNORDERED_F64;
}

/* What memory holds. An element is never wider than its lane. An element of 64 bits moves as two
 * of 32. An f16 is an f32 in its lane, which a store rounds; it needs has_f16. */
typedef enum {
    TPI_IR_U8,
    TPI_IR_S8,
    TPI_IR_U16,
    TPI_IR_S16,
    TPI_IR_F16,
    TPI_IR_I32,
    TPI_IR_ELEMENTS
} tpi_ir_element;

enum { TPI_IR_ARGUMENTS = 4 };

/* Offsets and steps are smaller than this in magnitude, and so is `width` times a step. */
enum { TPI_IR_MAX_OFFSET = 1 << 28 };

/* A value is the number of the instruction that makes it. */
typedef int32_t tpi_ir_value;

typedef struct {
    int32_t cursor, offset;
    uint8_t element;     /* a tpi_ir_element */
    uint8_t lane_bytes;  /* 1, 2 or 4 */
    uint8_t lanes;       /* from 1 to all that a vector has */
    bool is_nontemporal; /* a store of all lanes, if the call allows that too */
} tpi_ir_access;

/* It has no padding and unused fields are 0, so equal instructions have equal bytes. */
typedef struct {
    int32_t op;        /* a tpi_ir_op */
    int32_t condition; /* a tpi_ir_condition */
    union {
        uint64_t immediate;
        tpi_ir_access access;
        uint64_t words[2]; /* leaves the union no padding */
    };
    tpi_ir_value arguments[TPI_IR_ARGUMENTS];
} tpi_ir_instruction;

enum { TPI_IR_MAX_VECTOR_BYTES = 4 * TPI_MAX_LANES };

typedef struct {
    uint8_t bytes[TPI_IR_MAX_VECTOR_BYTES]; /* those past the target's vector are 0 */
} tpi_ir_vector_bytes;

typedef struct {
    tpi_ir_instruction *instructions;
    int32_t *steps; /* of each cursor, in bytes for each column; none is negative */
    int instruction_count, cursor_count;
    int width; /* the columns of one iteration */
    int vector_count;
    tpi_ir_vector_bytes *vectors;
} tpi_program;

typedef struct {
    char *at;
    int64_t strides[2]; /* in bytes */
    char *spare;        /* a program ignores its value, and may overwrite it */
} tpi_cursor;

/* One run of a program, which may overwrite all of it. It is aligned to a cache line, and the
 * program's scratch follows it at tpi_program_scratch_offset. */
typedef struct {
    int64_t counts[3]; /* each is positive, and the first is at least the program's width */
    /* If not 0, each nontemporal store is aligned to its size, and the caller fences them. */
    int64_t is_nontemporal;
    int64_t padding[4]; /* so that the cursors start a cache line */
    tpi_cursor cursors[];
} tpi_program_call;

static inline int64_t tpi_program_scratch_offset(const tpi_program *program) {
    const size_t bytes =
        sizeof(tpi_program_call) + (size_t)program->cursor_count * sizeof(tpi_cursor);
    return (int64_t)((bytes + TPI_CACHE_LINE - 1) / TPI_CACHE_LINE * TPI_CACHE_LINE);
}

/* What a target's programs may use. Its back end and its interpreter both have these. */
typedef struct {
    int vector_bytes;
    int group_bytes; /* of the parts of a vector that slide_i8 and lookup_i8 stay within */
    bool has_fma, has_f16, has_maximum, has_blend, has_lookup2;
} tpi_ir_features;

tpi_ir_features tpi_ir_features_of(tpi_target target);

typedef struct {
    const char *name;
    int arguments;
    bool commutes;
} tpi_ir_op_info;

extern const tpi_ir_op_info tpi_ir_ops[TPI_IR_OPS];

static inline bool tpi_ir_is_constant(tpi_ir_op op) {
    return op == TPI_IR_constant || op == TPI_IR_vector;
}

static inline bool tpi_ir_has_access(tpi_ir_op op) {
    return op == TPI_IR_load || op == TPI_IR_broadcast || op == TPI_IR_store ||
           op == TPI_IR_prefetch;
}

static inline bool tpi_ir_has_value(tpi_ir_op op) {
    return op != TPI_IR_store && op != TPI_IR_prefetch;
}

static inline int tpi_ir_element_bytes(tpi_ir_element element) {
    static const uint8_t bytes[] = {[TPI_IR_U8] = 1,  [TPI_IR_S8] = 1,  [TPI_IR_U16] = 2,
                                    [TPI_IR_S16] = 2, [TPI_IR_F16] = 2, [TPI_IR_I32] = 4};
    return bytes[element];
}

/* Gives the bytes of a value for which tpi_ir_is_constant holds. */
tpi_ir_vector_bytes tpi_ir_bytes_of(const tpi_program *program, tpi_ir_value value);

void tpi_program_free(tpi_program *program);

/* Writes a line for each instruction. Each begins with `new_line`. */
void tpi_program_print(const tpi_program *program, const char *new_line, tpi_text *text);

#endif
