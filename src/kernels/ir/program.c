#include "src/kernels/ir/program.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define OP_INFO(name, arguments, commutes) [TPI_IR_##name] = {#name, arguments, commutes},
const tpi_ir_op_info tpi_ir_ops[TPI_IR_OPS] = {TPI_FOR_EACH_IR_OP(OP_INFO)};

tpi_ir_features tpi_ir_features_of(tpi_target target) {
    const tp_isa isa = tpi_target_isa(target);
    const bool is_arm = isa == TP_ISA_NEON || isa == TP_ISA_SVE;
    const bool is_modern = is_arm || isa == TP_ISA_AVX2 || isa == TP_ISA_AVX512;
    const int vector_bytes = 4 * (int)tpi_target_lanes(target);
    return (tpi_ir_features){.vector_bytes = vector_bytes,
                             .group_bytes = isa == TP_ISA_SVE ? vector_bytes : 16,
                             .has_fma = is_modern,
                             .has_f16 = is_modern,
                             .has_maximum = is_arm,
                             .has_blend = isa == TP_ISA_SSE42 || isa == TP_ISA_AVX2,
                             .has_lookup2 = isa == TP_ISA_AVX512};
}

tpi_ir_vector_bytes tpi_ir_bytes_of(const tpi_program *program, tpi_ir_value value) {
    const tpi_ir_instruction *in = &program->instructions[value];
    if (in->op == TPI_IR_vector) return program->vectors[in->immediate];
    tpi_ir_vector_bytes vector;
    for (size_t at = 0; at < sizeof vector; at += sizeof in->immediate)
        memcpy(vector.bytes + at, &in->immediate, sizeof in->immediate);
    return vector;
}

void tpi_program_free(tpi_program *program) {
    tpi_free(program->instructions);
    tpi_free(program->steps);
    tpi_free(program->vectors);
    *program = (tpi_program){0};
}

/* A constant has no type, so it shows as bits, and as a float where it is likely to be one. */
static void print_constant(uint64_t bits, tpi_text *text) {
    float f32;
    double f64;
    memcpy(&f32, &bits, sizeof f32);
    memcpy(&f64, &bits, sizeof f64);
    if (bits >> 32 != (uint32_t)bits) {
        tpi_text_put(text, " 0x%016" PRIx64 " (%g)", bits, f64);
        return;
    }
    tpi_text_put(text, " 0x%08" PRIx32, (uint32_t)bits);
    if (isnormal(f32) || isinf(f32)) tpi_text_put(text, " (%g)", f32);
}

/* Words in hexadecimal, from the first to the last that is not 0. */
static void print_vector(const tpi_ir_vector_bytes *vector, tpi_text *text) {
    uint32_t words[TPI_MAX_LANES];
    memcpy(words, vector, sizeof words);
    int count = TPI_MAX_LANES;
    while (count > 1 && !words[count - 1]) count--;
    for (int i = 0; i < count; i++) tpi_text_put(text, " %" PRIx32, words[i]);
}

static void print_access(const tpi_ir_instruction *in, tpi_text *text) {
    static const char *const elements[] = {
        [TPI_IR_U8] = "u8",   [TPI_IR_S8] = "s8",   [TPI_IR_U16] = "u16",
        [TPI_IR_S16] = "s16", [TPI_IR_F16] = "f16", [TPI_IR_I32] = "i32"};
    const tpi_ir_access *access = &in->access;
    if (in->op == TPI_IR_load || in->op == TPI_IR_store) tpi_text_put(text, " %d x", access->lanes);
    if (in->op != TPI_IR_prefetch) tpi_text_put(text, " %s", elements[access->element]);
    tpi_text_put(text, " [c%d", access->cursor);
    if (access->offset) tpi_text_put(text, "%+d", access->offset);
    tpi_text_put(text, "]%s", access->is_nontemporal ? " nontemporal" : "");
}

static void print_instruction(const tpi_program *program, const tpi_ir_instruction *in,
                              tpi_text *text) {
    static const char *const conditions[] = {
        [TPI_IF_GT_F32] = "gt_f32", [TPI_IF_GE_F32] = "ge_f32",
        [TPI_IF_EQ_F32] = "eq_f32", [TPI_IF_UNORDERED_F32] = "unordered_f32",
        [TPI_IF_GT_S32] = "gt_s32", [TPI_IF_EQ_I32] = "eq_i32",
        [TPI_IF_GT_F64] = "gt_f64", [TPI_IF_GE_F64] = "ge_f64",
        [TPI_IF_EQ_F64] = "eq_f64", [TPI_IF_UNORDERED_F64] = "unordered_f64",
        [TPI_IF_GT_S64] = "gt_s64", [TPI_IF_EQ_I64] = "eq_i64"};
    tpi_text_put(text, "%s", tpi_ir_ops[in->op].name);
    if (in->op == TPI_IR_select) tpi_text_put(text, " %s", conditions[in->condition]);
    for (int k = 0; k < tpi_ir_ops[in->op].arguments; k++)
        tpi_text_put(text, " v%d", in->arguments[k]);
    if (tpi_ir_has_access((tpi_ir_op)in->op)) {
        print_access(in, text);
    } else if (in->op == TPI_IR_constant) {
        print_constant(in->immediate, text);
    } else if (in->op == TPI_IR_vector) {
        print_vector(&program->vectors[in->immediate], text);
    } else if (in->immediate && in->op != TPI_IR_select) {
        tpi_text_put(text, " %d", (int)in->immediate);
    }
}

void tpi_program_print(const tpi_program *program, const char *new_line, tpi_text *text) {
    for (int i = 0; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        tpi_text_put(text, "%s", new_line);
        if (tpi_ir_has_value((tpi_ir_op)in->op)) tpi_text_put(text, "v%d = ", i);
        print_instruction(program, in, text);
    }
}
