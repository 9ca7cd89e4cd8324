/* Short names for the builder's calls, so that formulas read as formulas. They add to the builder
 * `ir` that is in scope. An operand is a vec or a constant, whose C type says how it is encoded: a
 * float as f32, a double as f64, an int as 32 bits and a uint64_t as 64. */
#ifndef TILEPOOL_KERNELS_LOWER_FORMULAS_H
#define TILEPOOL_KERNELS_LOWER_FORMULAS_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "src/kernels/lower/elements.h"

/* A value, in a type that no constant has. */
typedef struct {
    tpi_ir_value value;
} vec;

static inline tpi_ir_value value_of_vec(tpi_ir_builder *ir, vec x) {
    (void)ir;
    return x.value;
}

/* clang-format off */
#define VALUE(x) \
    _Generic((x), vec: value_of_vec, float: tpi_ir_f32, double: tpi_ir_f64, int: tpi_ir_i32, \
             uint64_t: tpi_ir_bits)(ir, x)
/* clang-format on */
#define VEC(x) ((vec){VALUE(x)})

#define OP1(op, a) ((vec){tpi_ir_unary(ir, TPI_IR_##op, VALUE(a))})
#define OP2(op, a, b) ((vec){tpi_ir_binary(ir, TPI_IR_##op, VALUE(a), VALUE(b))})
#define WITH_IMMEDIATE(op, a, n) ((vec){tpi_ir_with_immediate(ir, TPI_IR_##op, VALUE(a), n)})

#define ADD(a, b) OP2(add_f32, a, b)
#define SUB(a, b) OP2(sub_f32, a, b)
#define MUL(a, b) OP2(mul_f32, a, b)
#define DIV(a, b) OP2(div_f32, a, b)
#define SQRT(a) OP1(sqrt_f32, a)
#define TO_F32(a) OP1(s32_to_f32, a)
#define IADD(a, b) OP2(add_i32, a, b)
#define ISUB(a, b) OP2(sub_i32, a, b)
#define IMUL(a, b) OP2(mul_i32, a, b)
#define IMAX(a, b) OP2(max_s32, a, b)
#define IMIN(a, b) OP2(min_s32, a, b)
#define AND(a, b) OP2(and_bits, a, b)
#define OR(a, b) OP2(or_bits, a, b)
#define XOR(a, b) OP2(xor_bits, a, b)
#define SHL(a, n) WITH_IMMEDIATE(shl_i32, a, n)
#define SHR(a, n) WITH_IMMEDIATE(shr_u32, a, n)
#define SAR(a, n) WITH_IMMEDIATE(shr_s32, a, n)

#define ABS(a) AND(a, INT32_MAX)
#define MINUS_ABS(a) OR(a, INT32_MIN)
#define SIGN_BIT(a) AND(a, INT32_MIN)

#define SIGN_BIT_64 (UINT64_C(1) << 63)
#define ABS_F64(a) AND(a, ~SIGN_BIT_64)

/* IF(GT_F32, a, b, c, d) is a > b ? c : d. It is cheapest with an arm of 0 or CHEAP_NAN. */
#define IF(condition, a, b, c, d)                                                                  \
    ((vec){tpi_ir_select(ir, TPI_IF_##condition, VALUE(a), VALUE(b), VALUE(c), VALUE(d))})
enum { CHEAP_NAN = -1 };

/* a * b + c and c - a * b. They are fused where the target can, so they serve approximations alone.
 */
#define MUL_ADD(a, b, c) multiply_and(ir, TPI_IR_fma_f32, VEC(a), VEC(b), VEC(c))
#define MUL_SUB(a, b, c) multiply_and(ir, TPI_IR_fnma_f32, VEC(a), VEC(b), VEC(c))

static inline vec multiply_and(tpi_ir_builder *ir, tpi_ir_op fused, vec a, vec b, vec c) {
    if (ir->features.has_fma) return (vec){tpi_ir_ternary(ir, fused, a.value, b.value, c.value)};
    return fused == TPI_IR_fma_f32 ? ADD(MUL(a, b), c) : SUB(c, MUL(a, b));
}

/* These keep a NaN of x. The bound is a NaN only where x is. */
#define AT_LEAST(x, low) at_least(ir, x, VEC(low))
#define AT_MOST(x, high) OP2(min_f32, high, x)

static inline vec at_least(tpi_ir_builder *ir, vec x, vec low) {
    return ir->features.has_maximum ? OP2(maximum_f32, low, x) : OP2(max_f32, low, x);
}

static inline vec clamp(tpi_ir_builder *ir, vec x, float low, float high) {
    if (low > -INFINITY) x = AT_LEAST(x, low);
    return high < INFINITY ? AT_MOST(x, high) : x;
}

/* A double for each lane of 32 bits. */
typedef struct {
    vec low, high;
} wide;

#define WIDEN(x) widen(ir, TPI_IR_f32_to_f64, x)
#define WIDEN_INTS(x) widen(ir, TPI_IR_s32_to_f64, x)
#define WIDE(number) ((wide){VEC((double)(number)), VEC((double)(number))})
#define WADD(a, b) on_halves(ir, TPI_IR_add_f64, a, b)
#define WSUB(a, b) on_halves(ir, TPI_IR_sub_f64, a, b)
#define WMUL(a, b) on_halves(ir, TPI_IR_mul_f64, a, b)
#define WDIV(a, b) on_halves(ir, TPI_IR_div_f64, a, b)
#define NARROW(x) join_halves(ir, TPI_IR_f64_to_f32, x)

static inline wide widen(tpi_ir_builder *ir, tpi_ir_op op, vec x) {
    return (wide){{tpi_ir_with_immediate(ir, op, x.value, 0)},
                  {tpi_ir_with_immediate(ir, op, x.value, 1)}};
}

static inline wide on_halves(tpi_ir_builder *ir, tpi_ir_op op, wide a, wide b) {
    return (wide){{tpi_ir_binary(ir, op, a.low.value, b.low.value)},
                  {tpi_ir_binary(ir, op, a.high.value, b.high.value)}};
}

static inline vec join_halves(tpi_ir_builder *ir, tpi_ir_op op, wide x) {
    return (vec){tpi_ir_binary(ir, op, x.low.value, x.high.value)};
}

/* The instruction that makes x, if it is of this op. Adding another instruction moves it. */
static inline const tpi_ir_instruction *made_by(const tpi_ir_builder *ir, tpi_ir_op op, vec x) {
    if (ir->has_failed) return NULL;
    const tpi_ir_instruction *in = &ir->program.instructions[x.value];
    return in->op == (int32_t)op ? in : NULL;
}

#endif
