#include "src/kernels/arm/encoding.h"

typedef struct {
    uint8_t lowest_bit, bits;
} field;

#define F(lowest_bit, bits)                                                                        \
    { lowest_bit, bits }
#define NO_FIELD F(0, 0)
#define RD F(0, 5)
#define RN F(5, 5)
#define RM F(16, 5)
#define PD F(0, 4)
#define PG F(10, 3)
#define UPPER_HALF F(30, 1)
#define IS_64_BITS F(22, 1) /* and else the lanes have 32 */
/* These are a base, an offset or an index, and whether that is an unsigned, scaled offset. */
#define ADDRESS RN, F(10, 12), F(24, 1)
/* These are a base, an offset or an index, and the addressing mode. */
#define SVE_ADDRESS RN, RM, F(13, 3)

#define ROW(name, fixed_bits, ...) {fixed_bits, {__VA_ARGS__}},
static const struct {
    uint32_t fixed_bits;
    field fields[TPI_ARM_OPERANDS];
} encodings[TPI_ARM_OPCODES] = {TPI_FOR_EACH_A64_INSTRUCTION(ROW) TPI_FOR_EACH_NEON_INSTRUCTION(ROW)
                                    TPI_FOR_EACH_SVE_INSTRUCTION(ROW)};

uint32_t tpi_arm_encode(tpi_arm_opcode opcode, const int operands[TPI_ARM_OPERANDS]) {
    uint32_t word = encodings[opcode].fixed_bits;
    for (int k = 0; k < TPI_ARM_OPERANDS; k++) {
        const field to = encodings[opcode].fields[k];
        word |= ((uint32_t)operands[k] & ((1U << to.bits) - 1)) << to.lowest_bit;
    }
    return word;
}

void tpi_arm_emit(tpi_assembly *code, tpi_arm_opcode opcode, const int operands[TPI_ARM_OPERANDS]) {
    const uint32_t word = tpi_arm_encode(opcode, operands);
    tpi_assembly_put(code, &word, sizeof word);
}
