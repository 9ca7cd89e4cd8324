/* Encodes the x86-64 instructions that the back ends use. */
#ifndef TILEPOOL_KERNELS_X86_ENCODE_H
#define TILEPOOL_KERNELS_X86_ENCODE_H

#include "src/kernels/codegen/backend.h"

/* X(name, prefix, map, opcode, memory, flags), as in Intel's manual. One row serves the legacy, VEX
 * and EVEX forms. `memory` is the size of an operand in memory, by which EVEX scales a short
 * displacement: a number of bytes, or a part of the vector. The flags are
 *
 *     IB         an immediate byte follows
 *     W1         W is 1
 *     EVEX_W1    W is 1 in the EVEX form
 *     VEX_ONLY   it has the VEX form among EVEX instructions too
 *     DIGIT(n)   ModRM.reg is n */
#define TPI_FOR_EACH_X86_VECTOR_OPCODE(X)                                                          \
    X(movaps, 00, 0F, 0x28, WHOLE, 0)                                                              \
    X(movups, 00, 0F, 0x10, WHOLE, 0)                                                              \
    X(movups_store, 00, 0F, 0x11, WHOLE, 0)                                                        \
    X(movntps, 00, 0F, 0x2b, WHOLE, 0)                                                             \
    X(movdqu8, F2, 0F, 0x6f, WHOLE, 0)                                                             \
    X(movdqu8_store, F2, 0F, 0x7f, WHOLE, 0)                                                       \
    X(movdqu16, F2, 0F, 0x6f, WHOLE, EVEX_W1)                                                      \
    X(movdqu16_store, F2, 0F, 0x7f, WHOLE, EVEX_W1)                                                \
    X(movd, 66, 0F, 0x6e, 4, 0)                                                                    \
    X(movd_store, 66, 0F, 0x7e, 4, 0)                                                              \
    X(movq, F3, 0F, 0x7e, 8, EVEX_W1)                                                              \
    X(movq_store, 66, 0F, 0xd6, 8, EVEX_W1)                                                        \
    X(pinsrb, 66, 0F3A, 0x20, 1, IB)                                                               \
    X(pinsrw, 66, 0F, 0xc4, 2, IB)                                                                 \
    X(pinsrd, 66, 0F3A, 0x22, 4, IB)                                                               \
    X(pextrb, 66, 0F3A, 0x14, 1, IB)                                                               \
    X(pextrw, 66, 0F3A, 0x15, 2, IB)                                                               \
    X(pextrd, 66, 0F3A, 0x16, 4, IB)                                                               \
    X(pbroadcastb, 66, 0F38, 0x78, 1, 0)                                                           \
    X(pbroadcastw, 66, 0F38, 0x79, 2, 0)                                                           \
    X(broadcastss, 66, 0F38, 0x18, 4, 0)                                                           \
    X(broadcastsd, 66, 0F38, 0x19, 8, EVEX_W1)                                                     \
    X(pmovzxbw, 66, 0F38, 0x30, HALF, 0)                                                           \
    X(pmovsxbw, 66, 0F38, 0x20, HALF, 0)                                                           \
    X(pmovzxbd, 66, 0F38, 0x31, QUARTER, 0)                                                        \
    X(pmovsxbd, 66, 0F38, 0x21, QUARTER, 0)                                                        \
    X(pmovzxwd, 66, 0F38, 0x33, HALF, 0)                                                           \
    X(pmovsxwd, 66, 0F38, 0x23, HALF, 0)                                                           \
    X(pmovdb, F3, 0F38, 0x31, QUARTER, 0)                                                          \
    X(pmovdw, F3, 0F38, 0x33, HALF, 0)                                                             \
    X(pmovwb, F3, 0F38, 0x30, HALF, 0)                                                             \
    X(packssdw, 66, 0F, 0x6b, WHOLE, 0)                                                            \
    X(packusdw, 66, 0F38, 0x2b, WHOLE, 0)                                                          \
    X(packsswb, 66, 0F, 0x63, WHOLE, 0)                                                            \
    X(packuswb, 66, 0F, 0x67, WHOLE, 0)                                                            \
    X(cvtph2ps, 66, 0F38, 0x13, HALF, 0)                                                           \
    X(cvtps2ph, 66, 0F3A, 0x1d, HALF, IB)                                                          \
    X(cvtdq2ps, 00, 0F, 0x5b, WHOLE, 0)                                                            \
    X(cvtps2dq, 66, 0F, 0x5b, WHOLE, 0)                                                            \
    X(cvtps2pd, 00, 0F, 0x5a, HALF, 0)                                                             \
    X(cvtdq2pd, F3, 0F, 0xe6, HALF, 0)                                                             \
    X(cvtpd2ps, 66, 0F, 0x5a, WHOLE, EVEX_W1)                                                      \
    X(cvttpd2dq, 66, 0F, 0xe6, WHOLE, EVEX_W1)                                                     \
    X(addps, 00, 0F, 0x58, WHOLE, 0)                                                               \
    X(subps, 00, 0F, 0x5c, WHOLE, 0)                                                               \
    X(mulps, 00, 0F, 0x59, WHOLE, 0)                                                               \
    X(divps, 00, 0F, 0x5e, WHOLE, 0)                                                               \
    X(maxps, 00, 0F, 0x5f, WHOLE, 0)                                                               \
    X(minps, 00, 0F, 0x5d, WHOLE, 0)                                                               \
    X(sqrtps, 00, 0F, 0x51, WHOLE, 0)                                                              \
    X(roundps, 66, 0F3A, 0x08, WHOLE, IB)                                                          \
    X(fmadd132ps, 66, 0F38, 0x98, WHOLE, 0)                                                        \
    X(fmadd213ps, 66, 0F38, 0xa8, WHOLE, 0)                                                        \
    X(fmadd231ps, 66, 0F38, 0xb8, WHOLE, 0)                                                        \
    X(fnmadd132ps, 66, 0F38, 0x9c, WHOLE, 0)                                                       \
    X(fnmadd213ps, 66, 0F38, 0xac, WHOLE, 0)                                                       \
    X(fnmadd231ps, 66, 0F38, 0xbc, WHOLE, 0)                                                       \
    X(addpd, 66, 0F, 0x58, WHOLE, EVEX_W1)                                                         \
    X(subpd, 66, 0F, 0x5c, WHOLE, EVEX_W1)                                                         \
    X(mulpd, 66, 0F, 0x59, WHOLE, EVEX_W1)                                                         \
    X(divpd, 66, 0F, 0x5e, WHOLE, EVEX_W1)                                                         \
    X(maxpd, 66, 0F, 0x5f, WHOLE, EVEX_W1)                                                         \
    X(minpd, 66, 0F, 0x5d, WHOLE, EVEX_W1)                                                         \
    X(sqrtpd, 66, 0F, 0x51, WHOLE, EVEX_W1)                                                        \
    X(roundpd, 66, 0F3A, 0x09, WHOLE, IB | EVEX_W1)                                                \
    X(fmadd132pd, 66, 0F38, 0x98, WHOLE, W1)                                                       \
    X(fmadd213pd, 66, 0F38, 0xa8, WHOLE, W1)                                                       \
    X(fmadd231pd, 66, 0F38, 0xb8, WHOLE, W1)                                                       \
    X(andps, 00, 0F, 0x54, WHOLE, 0)                                                               \
    X(andnps, 00, 0F, 0x55, WHOLE, 0)                                                              \
    X(orps, 00, 0F, 0x56, WHOLE, 0)                                                                \
    X(xorps, 00, 0F, 0x57, WHOLE, 0)                                                               \
    X(pslld, 66, 0F, 0x72, WHOLE, IB | DIGIT(6))                                                   \
    X(psrld, 66, 0F, 0x72, WHOLE, IB | DIGIT(2))                                                   \
    X(psrad, 66, 0F, 0x72, WHOLE, IB | DIGIT(4))                                                   \
    X(paddd, 66, 0F, 0xfe, WHOLE, 0)                                                               \
    X(psubd, 66, 0F, 0xfa, WHOLE, 0)                                                               \
    X(pmulld, 66, 0F38, 0x40, WHOLE, 0)                                                            \
    X(pmaxsd, 66, 0F38, 0x3d, WHOLE, 0)                                                            \
    X(pminsd, 66, 0F38, 0x39, WHOLE, 0)                                                            \
    X(paddw, 66, 0F, 0xfd, WHOLE, 0)                                                               \
    X(pmaxsw, 66, 0F, 0xee, WHOLE, 0)                                                              \
    X(paddb, 66, 0F, 0xfc, WHOLE, 0)                                                               \
    X(pmaxsb, 66, 0F38, 0x3c, WHOLE, 0)                                                            \
    X(pmaxub, 66, 0F, 0xde, WHOLE, 0)                                                              \
    X(psubw, 66, 0F, 0xf9, WHOLE, 0)                                                               \
    X(pmaxuw, 66, 0F38, 0x3e, WHOLE, 0)                                                            \
    X(pminsw, 66, 0F, 0xea, WHOLE, 0)                                                              \
    X(pminuw, 66, 0F38, 0x3a, WHOLE, 0)                                                            \
    X(paddsw, 66, 0F, 0xed, WHOLE, 0)                                                              \
    X(paddusw, 66, 0F, 0xdd, WHOLE, 0)                                                             \
    X(psubsw, 66, 0F, 0xe9, WHOLE, 0)                                                              \
    X(psubusw, 66, 0F, 0xd9, WHOLE, 0)                                                             \
    X(psubb, 66, 0F, 0xf8, WHOLE, 0)                                                               \
    X(pminsb, 66, 0F38, 0x38, WHOLE, 0)                                                            \
    X(pminub, 66, 0F, 0xda, WHOLE, 0)                                                              \
    X(paddsb, 66, 0F, 0xec, WHOLE, 0)                                                              \
    X(paddusb, 66, 0F, 0xdc, WHOLE, 0)                                                             \
    X(psubsb, 66, 0F, 0xe8, WHOLE, 0)                                                              \
    X(psubusb, 66, 0F, 0xd8, WHOLE, 0)                                                             \
    X(pmulhuw, 66, 0F, 0xe4, WHOLE, 0)                                                             \
    X(psubq, 66, 0F, 0xfb, WHOLE, EVEX_W1)                                                         \
    X(cmpps, 00, 0F, 0xc2, WHOLE, IB)                                                              \
    X(pcmpgtd, 66, 0F, 0x66, WHOLE, 0)                                                             \
    X(pcmpeqd, 66, 0F, 0x76, WHOLE, 0)                                                             \
    X(cmppd, 66, 0F, 0xc2, WHOLE, IB | EVEX_W1)                                                    \
    X(pcmpgtq, 66, 0F38, 0x37, WHOLE, EVEX_W1)                                                     \
    X(pcmpeqq, 66, 0F38, 0x29, WHOLE, EVEX_W1)                                                     \
    X(blendvps, 66, 0F38, 0x14, WHOLE, 0)                                                          \
    X(vblendvps, 66, 0F3A, 0x4a, WHOLE, IB)                                                        \
    X(blendmps, 66, 0F38, 0x65, WHOLE, 0)                                                          \
    X(blendmpd, 66, 0F38, 0x65, WHOLE, W1)                                                         \
    X(blendps, 66, 0F3A, 0x0c, WHOLE, IB)                                                          \
    X(pshufb, 66, 0F38, 0x00, WHOLE, 0)                                                            \
    X(pshufd, 66, 0F, 0x70, WHOLE, IB)                                                             \
    X(shufps, 00, 0F, 0xc6, WHOLE, IB)                                                             \
    X(movlhps, 00, 0F, 0x16, WHOLE, 0)                                                             \
    X(palignr, 66, 0F3A, 0x0f, WHOLE, IB)                                                          \
    X(alignd, 66, 0F3A, 0x03, WHOLE, IB)                                                           \
    X(perm2f128, 66, 0F3A, 0x06, WHOLE, IB)                                                        \
    X(permps, 66, 0F38, 0x16, WHOLE, 0)                                                            \
    X(permt2ps, 66, 0F38, 0x7f, WHOLE, 0)                                                          \
    X(permi2ps, 66, 0F38, 0x77, WHOLE, 0)                                                          \
    X(permt2w, 66, 0F38, 0x7d, WHOLE, W1)                                                          \
    X(permi2w, 66, 0F38, 0x75, WHOLE, W1)                                                          \
    X(insertf128, 66, 0F3A, 0x18, HALF, IB)                                                        \
    X(extractf128, 66, 0F3A, 0x19, HALF, IB)                                                       \
    X(insertf32x8, 66, 0F3A, 0x1a, HALF, IB)                                                       \
    X(extractf32x8, 66, 0F3A, 0x1b, HALF, IB)                                                      \
    X(kxnorq, 00, 0F, 0x46, WHOLE, W1 | VEX_ONLY)                                                  \
    X(kshiftrq, 66, 0F3A, 0x31, WHOLE, IB | W1 | VEX_ONLY)

#define TPI_X86_OPCODE_ID(name, prefix, map, opcode, memory, flags) TPI_X86_##name,
typedef enum { TPI_FOR_EACH_X86_VECTOR_OPCODE(TPI_X86_OPCODE_ID) TPI_X86_OPCODES } tpi_x86_opcode;
#undef TPI_X86_OPCODE_ID

enum { TPI_XMM = 16, TPI_YMM = 32, TPI_ZMM = 64 };
enum { TPI_X86_MEMORY = TPI_NO_REGISTER };

/* The operands are named for the fields that hold them. Those that are not in use are 0. */
typedef struct {
    tpi_x86_opcode opcode;
    int bytes; /* the vector length */
    int reg;
    int vvvv; /* the legacy form has none */
    int rm;   /* a register, or TPI_X86_MEMORY for `address` */
    tpi_address address;
    int immediate;
    int mask;    /* an opmask register */
    bool zeroes; /* the lanes that the mask leaves out */
} tpi_x86_instruction;

/* The back end's vectors decide the form: legacy for SSE, VEX for AVX2 and EVEX for AVX-512. */
void tpi_x86_encode(tpi_assembly *code, const tpi_x86_instruction *instruction);

void tpi_x86_prefetch(tpi_assembly *code, tpi_address address);

/* These are as in tpi_backend. */
void tpi_x86_enter(tpi_assembly *code, uint32_t vectors, uint32_t generals);
void tpi_x86_leave(tpi_assembly *code, uint32_t vectors, uint32_t generals);
void tpi_x86_scalar(tpi_assembly *code, tpi_scalar_op op, int to, int from, int32_t number);
int64_t tpi_x86_jump(tpi_assembly *code, tpi_jump_if condition, int a, int b);
void tpi_x86_set_target(tpi_assembly *code, int64_t jump, int64_t target);
void tpi_x86_address_of(tpi_assembly *code, int to, int64_t place);
void tpi_x86_align_loop(tpi_assembly *code);

enum { TPI_RAX = 0, TPI_RSP = 4, TPI_RBP = 5, TPI_RDI = 7 };
enum { TPI_X86_SAVED = 0xf028 }; /* rbx, rbp, and r12 to r15 */

#endif
