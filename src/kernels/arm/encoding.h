/* The A64 instructions in use, and how their operands go into a word. */
#ifndef TILEPOOL_KERNELS_ARM_ENCODING_H
#define TILEPOOL_KERNELS_ARM_ENCODING_H

#include "src/kernels/codegen/backend.h"

/* X(name, the fixed bits, a field for each operand). F(lowest bit, bits) is a field, and encoding.c
 * names the common ones. A name ends in the type of the result, and then in that of the source if
 * the mnemonic leaves it open. */
#define TPI_FOR_EACH_A64_INSTRUCTION(X)                                                            \
    X(nop, 0xd503201f, NO_FIELD)                                                                   \
    X(bti_c, 0xd503245f, NO_FIELD)                                                                 \
    X(ret, 0xd65f03c0, NO_FIELD)                                                                   \
    X(b, 0x14000000, F(0, 26))                                                                     \
    X(b_cond, 0x54000000, F(0, 4), F(5, 19))                                                       \
    X(adr, 0x10000000, RD, F(5, 19), F(29, 2))                                                     \
    X(movz, 0xd2800000, RD, F(5, 16))                                                              \
    X(movn, 0x92800000, RD, F(5, 16))                                                              \
    X(movk_lsl16, 0xf2a00000, RD, F(5, 16))                                                        \
    X(add_immediate, 0x91000000, RD, RN, F(10, 12), F(22, 1))                                      \
    X(sub_immediate, 0xd1000000, RD, RN, F(10, 12), F(22, 1))                                      \
    X(add, 0x8b000000, RD, RN, RM)                                                                 \
    X(mul, 0x9b007c00, RD, RN, RM)                                                                 \
    X(ubfm, 0xd3400000, RD, RN, F(16, 6), F(10, 6))                                                \
    X(cmp, 0xeb00001f, RN, RM)                                                                     \
    X(push_x, 0xa9bf03e0, RD, F(10, 5)) /* stp a, b, [sp, #-16]! */                                \
    X(push_d, 0x6dbf03e0, RD, F(10, 5))                                                            \
    X(pop_x, 0xa8c103e0, RD, F(10, 5)) /* ldp a, b, [sp], #16 */                                   \
    X(pop_d, 0x6cc103e0, RD, F(10, 5))                                                             \
    X(prfm, 0xf8800000, RD, ADDRESS)                                                               \
    X(ldr_x, 0xf8400000, RD, ADDRESS)                                                              \
    X(ldr_b, 0x3c400000, RD, ADDRESS)                                                              \
    X(ldr_h, 0x7c400000, RD, ADDRESS)                                                              \
    X(ldr_s, 0xbc400000, RD, ADDRESS)                                                              \
    X(ldr_d, 0xfc400000, RD, ADDRESS)                                                              \
    X(ldr_q, 0x3cc00000, RD, ADDRESS)                                                              \
    X(str_x, 0xf8000000, RD, ADDRESS)                                                              \
    X(str_b, 0x3c000000, RD, ADDRESS)                                                              \
    X(str_h, 0x7c000000, RD, ADDRESS)                                                              \
    X(str_s, 0xbc000000, RD, ADDRESS)                                                              \
    X(str_d, 0xfc000000, RD, ADDRESS)                                                              \
    X(str_q, 0x3c800000, RD, ADDRESS)

#define TPI_FOR_EACH_NEON_INSTRUCTION(X)                                                           \
    X(ld1r, 0x4d40c000, RD, RN, F(10, 2))                                                          \
    X(ins, 0x6e000400, RD, RN, F(16, 5))                                                           \
    X(ext, 0x6e000000, RD, RN, RM, F(11, 4))                                                       \
    X(tbl, 0x4e000000, RD, RN, RM)                                                                 \
    X(uzp1, 0x4e801800, RD, RN, RM, IS_64_BITS)                                                    \
    X(uzp2, 0x4e805800, RD, RN, RM, IS_64_BITS)                                                    \
    X(uxtl_8h, 0x2f08a400, RD, RN)                                                                 \
    X(uxtl_4s, 0x2f10a400, RD, RN)                                                                 \
    X(sxtl_8h, 0x0f08a400, RD, RN)                                                                 \
    X(sxtl_4s, 0x0f10a400, RD, RN)                                                                 \
    X(sxtl_2d, 0x0f20a400, RD, RN, UPPER_HALF)                                                     \
    X(xtn_8b, 0x0e212800, RD, RN)                                                                  \
    X(xtn_4h, 0x0e612800, RD, RN)                                                                  \
    X(and, 0x4e201c00, RD, RN, RM)                                                                 \
    X(bic, 0x4e601c00, RD, RN, RM)                                                                 \
    X(orr, 0x4ea01c00, RD, RN, RM)                                                                 \
    X(orn, 0x4ee01c00, RD, RN, RM)                                                                 \
    X(eor, 0x6e201c00, RD, RN, RM)                                                                 \
    X(bsl, 0x6e601c00, RD, RN, RM)                                                                 \
    X(bit, 0x6ea01c00, RD, RN, RM)                                                                 \
    X(bif, 0x6ee01c00, RD, RN, RM)                                                                 \
    X(shl_4s, 0x4f205400, RD, RN, F(16, 5))                                                        \
    X(ushr_4s, 0x6f200400, RD, RN, F(16, 5))                                                       \
    X(sshr_4s, 0x4f200400, RD, RN, F(16, 5))                                                       \
    X(add_16b, 0x4e208400, RD, RN, RM)                                                             \
    X(add_8h, 0x4e608400, RD, RN, RM)                                                              \
    X(add_4s, 0x4ea08400, RD, RN, RM)                                                              \
    X(sub_4s, 0x6ea08400, RD, RN, RM)                                                              \
    X(mul_4s, 0x4ea09c00, RD, RN, RM)                                                              \
    X(umax_16b, 0x6e206400, RD, RN, RM)                                                            \
    X(smax_16b, 0x4e206400, RD, RN, RM)                                                            \
    X(smax_8h, 0x4e606400, RD, RN, RM)                                                             \
    X(smax_4s, 0x4ea06400, RD, RN, RM)                                                             \
    X(smin_4s, 0x4ea06c00, RD, RN, RM)                                                             \
    X(sub_8h, 0x6e608400, RD, RN, RM)                                                              \
    X(umax_8h, 0x6e606400, RD, RN, RM)                                                             \
    X(smin_8h, 0x4e606c00, RD, RN, RM)                                                             \
    X(umin_8h, 0x6e606c00, RD, RN, RM)                                                             \
    X(sqadd_8h, 0x4e600c00, RD, RN, RM)                                                            \
    X(uqadd_8h, 0x6e600c00, RD, RN, RM)                                                            \
    X(sqsub_8h, 0x4e602c00, RD, RN, RM)                                                            \
    X(uqsub_8h, 0x6e602c00, RD, RN, RM)                                                            \
    X(sub_16b, 0x6e208400, RD, RN, RM)                                                             \
    X(smin_16b, 0x4e206c00, RD, RN, RM)                                                            \
    X(umin_16b, 0x6e206c00, RD, RN, RM)                                                            \
    X(sqadd_16b, 0x4e200c00, RD, RN, RM)                                                           \
    X(uqadd_16b, 0x6e200c00, RD, RN, RM)                                                           \
    X(sqsub_16b, 0x4e202c00, RD, RN, RM)                                                           \
    X(uqsub_16b, 0x6e202c00, RD, RN, RM)                                                           \
    X(umull_4s, 0x2e60c000, RD, RN, RM, UPPER_HALF)                                                \
    X(uzp2_8h, 0x4e405800, RD, RN, RM)                                                             \
    X(sub_2d, 0x6ee08400, RD, RN, RM)                                                              \
    X(cmgt_2d, 0x4ee03400, RD, RN, RM)                                                             \
    X(cmeq_2d, 0x6ee08c00, RD, RN, RM)                                                             \
    X(cmgt_4s, 0x4ea03400, RD, RN, RM)                                                             \
    X(cmeq_4s, 0x6ea08c00, RD, RN, RM)                                                             \
    X(fcmgt_4s, 0x6ea0e400, RD, RN, RM)                                                            \
    X(fcmge_4s, 0x6e20e400, RD, RN, RM)                                                            \
    X(fcmeq_4s, 0x4e20e400, RD, RN, RM)                                                            \
    X(fcmgt_2d, 0x6ee0e400, RD, RN, RM)                                                            \
    X(fcmge_2d, 0x6e60e400, RD, RN, RM)                                                            \
    X(fcmeq_2d, 0x4e60e400, RD, RN, RM)                                                            \
    X(fadd_4s, 0x4e20d400, RD, RN, RM)                                                             \
    X(fadd_2d, 0x4e60d400, RD, RN, RM)                                                             \
    X(fsub_4s, 0x4ea0d400, RD, RN, RM)                                                             \
    X(fsub_2d, 0x4ee0d400, RD, RN, RM)                                                             \
    X(fmul_4s, 0x6e20dc00, RD, RN, RM)                                                             \
    X(fmul_2d, 0x6e60dc00, RD, RN, RM)                                                             \
    X(fdiv_4s, 0x6e20fc00, RD, RN, RM)                                                             \
    X(fdiv_2d, 0x6e60fc00, RD, RN, RM)                                                             \
    X(fmla_4s, 0x4e20cc00, RD, RN, RM)                                                             \
    X(fmls_4s, 0x4ea0cc00, RD, RN, RM)                                                             \
    X(fmax_4s, 0x4e20f400, RD, RN, RM)                                                             \
    X(fmin_4s, 0x4ea0f400, RD, RN, RM)                                                             \
    X(fsqrt_4s, 0x6ea1f800, RD, RN)                                                                \
    X(frintn_4s, 0x4e218800, RD, RN)                                                               \
    X(fmla_2d, 0x4e60cc00, RD, RN, RM)                                                             \
    X(fmax_2d, 0x4e60f400, RD, RN, RM)                                                             \
    X(fsqrt_2d, 0x6ee1f800, RD, RN)                                                                \
    X(frintn_2d, 0x4e618800, RD, RN)                                                               \
    X(scvtf_4s, 0x4e21d800, RD, RN)                                                                \
    X(scvtf_2d, 0x4e61d800, RD, RN)                                                                \
    X(fcvtns_4s, 0x4e21a800, RD, RN)                                                               \
    X(fcvtzs_2d, 0x4ee1b800, RD, RN)                                                               \
    X(fcvtl_4s, 0x0e217800, RD, RN)                                                                \
    X(fcvtl_2d, 0x0e617800, RD, RN, UPPER_HALF)                                                    \
    X(fcvtn_4h, 0x0e216800, RD, RN)                                                                \
    X(fcvtn_2s, 0x0e616800, RD, RN, UPPER_HALF)

/* A predicated instruction that has no field PG is governed by p0. */
#define TPI_FOR_EACH_SVE_INSTRUCTION(X)                                                            \
    X(ptrue, 0x2518e3e0, PD)                                                                       \
    X(whilelo_from_0, 0x25201fe0, PD, RM)                                                          \
    X(ldr, 0x85804000, RD, RN, F(16, 6), F(10, 3))                                                 \
    X(str, 0xe5804000, RD, RN, F(16, 6), F(10, 3))                                                 \
    X(ld1b_b, 0xa4000000, RD, PG, SVE_ADDRESS)                                                     \
    X(ld1b_h, 0xa4200000, RD, PG, SVE_ADDRESS)                                                     \
    X(ld1b_s, 0xa4400000, RD, PG, SVE_ADDRESS)                                                     \
    X(ld1sb_h, 0xa5c00000, RD, PG, SVE_ADDRESS)                                                    \
    X(ld1sb_s, 0xa5a00000, RD, PG, SVE_ADDRESS)                                                    \
    X(ld1h_h, 0xa4a00000, RD, PG, SVE_ADDRESS)                                                     \
    X(ld1h_s, 0xa4c00000, RD, PG, SVE_ADDRESS)                                                     \
    X(ld1sh_s, 0xa5200000, RD, PG, SVE_ADDRESS)                                                    \
    X(ld1w_s, 0xa5400000, RD, PG, SVE_ADDRESS)                                                     \
    X(st1b_b, 0xe4000000, RD, PG, SVE_ADDRESS)                                                     \
    X(st1b_h, 0xe4200000, RD, PG, SVE_ADDRESS)                                                     \
    X(st1b_s, 0xe4400000, RD, PG, SVE_ADDRESS)                                                     \
    X(st1h_h, 0xe4a00000, RD, PG, SVE_ADDRESS)                                                     \
    X(st1h_s, 0xe4c00000, RD, PG, SVE_ADDRESS)                                                     \
    X(st1w_s, 0xe5400000, RD, PG, SVE_ADDRESS)                                                     \
    X(ld1rb_s, 0x8440c000, RD, RN, F(16, 6))                                                       \
    X(ld1rsb_s, 0x85c0a000, RD, RN, F(16, 6))                                                      \
    X(ld1rh_s, 0x84c0c000, RD, RN, F(16, 6))                                                       \
    X(ld1rsh_s, 0x8540a000, RD, RN, F(16, 6))                                                      \
    X(ld1rw_s, 0x8540c000, RD, RN, F(16, 6))                                                       \
    X(ld1rd_d, 0x85c0e000, RD, RN, F(16, 6))                                                       \
    X(movprfx, 0x0420bc00, RD, RN)                                                                 \
    X(sel_s, 0x05a0c000, RD, RN, RM, F(10, 4))                                                     \
    X(sel_d, 0x05e0c000, RD, RN, RM, F(10, 4))                                                     \
    X(uzp1, 0x05a06800, RD, RN, RM, IS_64_BITS)                                                    \
    X(uzp2, 0x05a06c00, RD, RN, RM, IS_64_BITS)                                                    \
    X(ext, 0x05200000, RD, RN, F(10, 3), F(16, 5))                                                 \
    X(tbl_b, 0x05203000, RD, RN, RM)                                                               \
    X(uunpk_d, 0x05f23800, RD, RN, F(16, 1))                                                       \
    X(and, 0x04203000, RD, RN, RM)                                                                 \
    X(orr, 0x04603000, RD, RN, RM)                                                                 \
    X(eor, 0x04a03000, RD, RN, RM)                                                                 \
    X(lsl_s, 0x04609c00, RD, RN, F(16, 5))                                                         \
    X(lsr_s, 0x04609400, RD, RN, F(16, 5))                                                         \
    X(asr_s, 0x04609000, RD, RN, F(16, 5))                                                         \
    X(add_b, 0x04200000, RD, RN, RM)                                                               \
    X(add_h, 0x04600000, RD, RN, RM)                                                               \
    X(add_s, 0x04a00000, RD, RN, RM)                                                               \
    X(sub_s, 0x04a00400, RD, RN, RM)                                                               \
    X(mul_s, 0x04900000, RD, RN)                                                                   \
    X(umax_b, 0x04090000, RD, RN)                                                                  \
    X(smax_b, 0x04080000, RD, RN)                                                                  \
    X(smax_h, 0x04480000, RD, RN)                                                                  \
    X(smax_s, 0x04880000, RD, RN)                                                                  \
    X(smin_s, 0x048a0000, RD, RN)                                                                  \
    X(sub_h, 0x04600400, RD, RN, RM)                                                               \
    X(umax_h, 0x04490000, RD, RN)                                                                  \
    X(smin_h, 0x044a0000, RD, RN)                                                                  \
    X(umin_h, 0x044b0000, RD, RN)                                                                  \
    X(sqadd_h, 0x04601000, RD, RN, RM)                                                             \
    X(uqadd_h, 0x04601400, RD, RN, RM)                                                             \
    X(sqsub_h, 0x04601800, RD, RN, RM)                                                             \
    X(uqsub_h, 0x04601c00, RD, RN, RM)                                                             \
    X(sub_b, 0x04200400, RD, RN, RM)                                                               \
    X(smin_b, 0x040a0000, RD, RN)                                                                  \
    X(umin_b, 0x040b0000, RD, RN)                                                                  \
    X(sqadd_b, 0x04201000, RD, RN, RM)                                                             \
    X(uqadd_b, 0x04201400, RD, RN, RM)                                                             \
    X(sqsub_b, 0x04201800, RD, RN, RM)                                                             \
    X(uqsub_b, 0x04201c00, RD, RN, RM)                                                             \
    X(umulh_h, 0x04530000, RD, RN)                                                                 \
    X(sub_d, 0x04e00400, RD, RN, RM)                                                               \
    X(cmpgt_s, 0x24808010, PD, RN, RM)                                                             \
    X(cmpeq_s, 0x2480a000, PD, RN, RM)                                                             \
    X(fcmgt_s, 0x65804010, PD, RN, RM)                                                             \
    X(fcmge_s, 0x65804000, PD, RN, RM)                                                             \
    X(fcmeq_s, 0x65806000, PD, RN, RM)                                                             \
    X(fcmuo_s, 0x6580c000, PD, RN, RM)                                                             \
    X(cmpgt_d, 0x24c08010, PD, RN, RM)                                                             \
    X(cmpeq_d, 0x24c0a000, PD, RN, RM)                                                             \
    X(fcmgt_d, 0x65c04010, PD, RN, RM)                                                             \
    X(fcmge_d, 0x65c04000, PD, RN, RM)                                                             \
    X(fcmeq_d, 0x65c06000, PD, RN, RM)                                                             \
    X(fcmuo_d, 0x65c0c000, PD, RN, RM)                                                             \
    X(fadd_s, 0x65800000, RD, RN, RM)                                                              \
    X(fadd_d, 0x65c00000, RD, RN, RM)                                                              \
    X(fsub_s, 0x65800400, RD, RN, RM)                                                              \
    X(fsub_d, 0x65c00400, RD, RN, RM)                                                              \
    X(fmul_s, 0x65800800, RD, RN, RM)                                                              \
    X(fmul_d, 0x65c00800, RD, RN, RM)                                                              \
    X(fdiv_s, 0x658d8000, RD, RN)                                                                  \
    X(fdiv_d, 0x65cd8000, RD, RN)                                                                  \
    X(fdivr_s, 0x658c8000, RD, RN)                                                                 \
    X(fdivr_d, 0x65cc8000, RD, RN)                                                                 \
    X(fmla_s, 0x65a00000, RD, RN, RM)                                                              \
    X(fmls_s, 0x65a02000, RD, RN, RM)                                                              \
    X(fmad_s, 0x65a08000, RD, RN, RM)                                                              \
    X(fmsb_s, 0x65a0a000, RD, RN, RM)                                                              \
    X(fmax_s, 0x65868000, RD, RN)                                                                  \
    X(fmin_s, 0x65878000, RD, RN)                                                                  \
    X(fsqrt_s, 0x658da000, RD, RN)                                                                 \
    X(frintn_s, 0x6580a000, RD, RN)                                                                \
    X(fmla_d, 0x65e00000, RD, RN, RM)                                                              \
    X(fmad_d, 0x65e08000, RD, RN, RM)                                                              \
    X(fmax_d, 0x65c68000, RD, RN)                                                                  \
    X(fsqrt_d, 0x65cda000, RD, RN)                                                                 \
    X(frintn_d, 0x65c0a000, RD, RN)                                                                \
    X(scvtf_s_s, 0x6594a000, RD, RN)                                                               \
    X(scvtf_d_s, 0x65d0a000, RD, RN)                                                               \
    X(fcvtzs_s_s, 0x659ca000, RD, RN)                                                              \
    X(fcvtzs_s_d, 0x65d8a000, RD, RN)                                                              \
    X(fcvt_h_s, 0x6588a000, RD, RN)                                                                \
    X(fcvt_s_h, 0x6589a000, RD, RN)                                                                \
    X(fcvt_s_d, 0x65caa000, RD, RN)                                                                \
    X(fcvt_d_s, 0x65cba000, RD, RN)

#define A64_ID(name, ...) A64_##name,
#define NEON_ID(name, ...) NEON_##name,
#define SVE_ID(name, ...) SVE_##name,
/* clang-format off */
typedef enum {
    TPI_FOR_EACH_A64_INSTRUCTION(A64_ID)
    TPI_FOR_EACH_NEON_INSTRUCTION(NEON_ID)
    TPI_FOR_EACH_SVE_INSTRUCTION(SVE_ID)
    TPI_ARM_OPCODES
} tpi_arm_opcode;
/* clang-format on */
#undef A64_ID
#undef NEON_ID
#undef SVE_ID

enum { TPI_ARM_OPERANDS = 5, TPI_ARM_INSTRUCTION_BYTES = 4 };

/* Each operand is cut to the width of its field, and one that has no field is ignored. */
uint32_t tpi_arm_encode(tpi_arm_opcode opcode, const int operands[TPI_ARM_OPERANDS]);
void tpi_arm_emit(tpi_assembly *code, tpi_arm_opcode opcode, const int operands[TPI_ARM_OPERANDS]);

#define ENCODE(opcode, ...) tpi_arm_encode(opcode, (const int[TPI_ARM_OPERANDS]){__VA_ARGS__})
#define EMIT(code, opcode, ...)                                                                    \
    tpi_arm_emit(code, opcode, (const int[TPI_ARM_OPERANDS]){__VA_ARGS__})

#endif
