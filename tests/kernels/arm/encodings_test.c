/* The Arm back ends against binutils, on any host. The linker wraps the encoder, which shows that
 * the cases reach every row of its tables. */
#include <criterion/criterion.h>

#include "src/kernels/arm/encoding.h"
#include "tests/kernels/arm/cases.h"
#include "tests/kernels/ir/ops.h"
#include "tests/kernels/simd/targets.h"

static bool has_seen[TPI_ARM_OPCODES];

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(tpi_arm_encode) __real_tpi_arm_encode, __wrap_tpi_arm_encode;
__typeof__(tpi_arm_emit) __real_tpi_arm_emit, __wrap_tpi_arm_emit;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

uint32_t __wrap_tpi_arm_encode(tpi_arm_opcode opcode, const int operands[TPI_ARM_OPERANDS]) {
    has_seen[opcode] = true;
    return __real_tpi_arm_encode(opcode, operands);
}

void __wrap_tpi_arm_emit(tpi_assembly *code, tpi_arm_opcode opcode,
                         const int operands[TPI_ARM_OPERANDS]) {
    has_seen[opcode] = true;
    __real_tpi_arm_emit(code, opcode, operands);
}

static const tpi_backend *const backends[] = {&tpi_backend_neon, &tpi_backend_sve256,
                                              &tpi_backend_sve512};

#define NAME(name, ...) #name,
static const char *const names[TPI_ARM_OPCODES] = {TPI_FOR_EACH_A64_INSTRUCTION(
    NAME) TPI_FOR_EACH_NEON_INSTRUCTION(NAME) TPI_FOR_EACH_SVE_INSTRUCTION(NAME)};

Test(arm, every_row_is_selected_and_agrees_with_objdump) {
    for (size_t b = 0; b < TPI_COUNT(backends); b++) {
        listing out = listing_create(backends[b]);
        list_frames(&out), list_scalars(&out), list_jumps(&out), list_ops(&out);
        (is_sve(&out) ? list_sve_accesses : list_neon_accesses)(&out);
        list_kept_indices(&out);
        listing_check(&out);
    }
    for (int opcode = 0; opcode < TPI_ARM_OPCODES; opcode++)
        cr_expect(has_seen[opcode], "no case selects row %d, %s", opcode, names[opcode]);
}

Test(arm, back_ends_have_the_features_of_their_targets) {
    FOR_EACH_TARGET(target) {
        const tp_isa isa = tpi_target_isa(target);
        if (isa != TP_ISA_NEON && isa != TP_ISA_SVE) continue;
        const tpi_ir_features needs = tpi_ir_features_of(target);
        const tpi_ir_features has = backends[needs.vector_bytes / 32]->features;
        cr_expect(same_features(has, needs), "on %s", tpi_target_name(target));
    }
}
