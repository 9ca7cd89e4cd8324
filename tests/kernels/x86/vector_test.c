/* Has the back ends select instructions for every op and access. Each of those must agree with
 * objdump, and so must each of its forms with any registers and address. */
#include <criterion/criterion.h>
#include <string.h>

#include "src/kernels/x86/encode.h"
#include "tests/kernels/ir/ops.h"
#include "tests/kernels/simd/targets.h"
#include "tests/kernels/x86/listing.h"
#include "tests/support/random.h"

/* An operand is a field and a size. The fields are R for reg, V for vvvv, M for rm, I for the
 * immediate and S for the register in it. The sizes are w, h and q for the whole, a half and a
 * quarter of the vector, a number of bytes, k for an opmask, and c for a comparison's result. */
#define AS(opcode, name, operands) [TPI_X86_##opcode] = {name, operands}
#define ROW(opcode, operands) AS(opcode, #opcode, operands)
#define UNARY(opcode) ROW(opcode, "Rw Mw")
#define BINARY(opcode) ROW(opcode, "Rw Vw Mw")
static const struct {
    const char *name, *operands;
} syntax[TPI_X86_OPCODES] = {
    /* clang-format off */
    UNARY(movaps), UNARY(movups), UNARY(movdqu8), UNARY(movdqu16), UNARY(cvtdq2ps),
    UNARY(cvtps2dq), UNARY(sqrtps),
    AS(movups_store, "movups", "Mw Rw"), ROW(movntps, "Mw Rw"),
    AS(movdqu8_store, "movdqu8", "Mw Rw"), AS(movdqu16_store, "movdqu16", "Mw Rw"),
    ROW(movd, "Rw M4"), AS(movd_store, "movd", "M4 Rw"),
    ROW(movq, "Rw M8"), AS(movq_store, "movq", "M8 Rw"),
    ROW(pinsrb, "Rw Vw M1 I1"), ROW(pinsrw, "Rw Vw M2 I1"), ROW(pinsrd, "Rw Vw M4 I1"),
    ROW(pextrb, "M1 Rw I1"), ROW(pextrw, "M2 Rw I1"), ROW(pextrd, "M4 Rw I1"),
    ROW(pbroadcastb, "Rw M1"), ROW(pbroadcastw, "Rw M2"),
    ROW(broadcastss, "Rw M4"), ROW(broadcastsd, "Rw M8"),
    ROW(pmovzxbw, "Rw Mh"), ROW(pmovsxbw, "Rw Mh"), ROW(pmovzxbd, "Rw Mq"), ROW(pmovsxbd, "Rw Mq"),
    ROW(pmovzxwd, "Rw Mh"), ROW(pmovsxwd, "Rw Mh"), ROW(pmovdb, "Mq Rw"), ROW(pmovdw, "Mh Rw"),
    BINARY(packssdw), BINARY(packusdw), BINARY(packsswb), BINARY(packuswb),
    ROW(cvtph2ps, "Rw Mh"), ROW(cvtps2ph, "Mh Rw I1"), ROW(cvtps2pd, "Rw Mh"),
    ROW(cvtdq2pd, "Rw Mh"), ROW(cvtpd2ps, "Rh Mw"), ROW(cvttpd2dq, "Rh Mw"),
    BINARY(addps), BINARY(subps), BINARY(mulps), BINARY(divps), BINARY(maxps), BINARY(minps),
    ROW(roundps, "Rw Mw I1"),
    BINARY(fmadd132ps), BINARY(fmadd213ps), BINARY(fmadd231ps),
    BINARY(fnmadd132ps), BINARY(fnmadd213ps), BINARY(fnmadd231ps),
    BINARY(addpd), BINARY(subpd), BINARY(mulpd), BINARY(divpd),
    BINARY(andps), BINARY(andnps), BINARY(orps), BINARY(xorps),
    ROW(pslld, "Vw Mw I1"), ROW(psrld, "Vw Mw I1"), ROW(psrad, "Vw Mw I1"),
    BINARY(paddd), BINARY(psubd), BINARY(pmulld), BINARY(pmaxsd), BINARY(pminsd), BINARY(paddw),
    BINARY(pmaxsw), BINARY(paddb), BINARY(pmaxsb), BINARY(pmaxub),
    BINARY(psubw), BINARY(pmaxuw), BINARY(pminsw), BINARY(pminuw),
    BINARY(paddsw), BINARY(paddusw), BINARY(psubsw), BINARY(psubusw),
    BINARY(psubb), BINARY(pminsb), BINARY(pminub), BINARY(paddsb),
    BINARY(paddusb), BINARY(psubsb), BINARY(psubusb), BINARY(pmulhuw),
    BINARY(psubq), BINARY(maxpd), BINARY(minpd), BINARY(fmadd132pd),
    BINARY(fmadd213pd), BINARY(fmadd231pd), BINARY(blendmpd),
    UNARY(sqrtpd), ROW(roundpd, "Rw Mw I1"), ROW(pmovwb, "Mh Rw"),
    ROW(cmppd, "Rc Vw Mw"), ROW(pcmpgtq, "Rc Vw Mw"), ROW(pcmpeqq, "Rc Vw Mw"),
    ROW(cmpps, "Rc Vw Mw"), ROW(pcmpgtd, "Rc Vw Mw"), ROW(pcmpeqd, "Rc Vw Mw"),
    ROW(blendvps, "Rw Mw Sw"), AS(vblendvps, "blendvps", "Rw Vw Mw Sw"), BINARY(blendmps),
    ROW(pshufd, "Rw Mw I1"), ROW(shufps, "Rw Vw Mw I1"), BINARY(movlhps),
    ROW(palignr, "Rw Vw Mw I1"), ROW(alignd, "Rw Vw Mw I1"), ROW(perm2f128, "Rw Vw Mw I1"),
    BINARY(permps), BINARY(pshufb), ROW(blendps, "Rw Vw Mw I1"),
    BINARY(permt2ps), BINARY(permi2ps), BINARY(permt2w), BINARY(permi2w),
    ROW(insertf128, "Rw Vw Mh I1"), ROW(extractf128, "Mh Rw I1"),
    ROW(insertf32x8, "Rw Vw Mh I1"), ROW(extractf32x8, "Mh Rw I1"),
    ROW(kxnorq, "Rk Vk Mk"), ROW(kshiftrq, "Rk Mk I1"),
    /* clang-format on */
};

static listing selected;

/* By opcode, vector length, whether it has memory, and whether it has a mask. */
static bool has_seen_form[TPI_X86_OPCODES][3][2][2];
static bool has_seen_opcode[TPI_X86_OPCODES];

static int vector_bytes(void) { return selected.code.backend->features.vector_bytes; }

static bool is_opmask(char size) {
    return size == 'k' || (size == 'c' && vector_bytes() == TPI_ZMM);
}

static void print_mnemonic(const tpi_x86_instruction *in, FILE *text) {
    static const char *const compares[] = {"cmpeqps", "cmpltps", "cmpleps", "cmpunordps"};
    static const char *const wide_compares[] = {"cmpeqpd", "cmpltpd", "cmplepd", "cmpunordpd"};
    const char *name = syntax[in->opcode].name;
    if (!name) cr_assert_fail("opcode %d has no syntax", in->opcode);
    if (in->opcode == TPI_X86_cmpps) name = compares[in->immediate];
    if (in->opcode == TPI_X86_roundps && vector_bytes() == TPI_ZMM) name = "rndscaleps";
    if (in->opcode == TPI_X86_cmppd) name = wide_compares[in->immediate];
    if (in->opcode == TPI_X86_roundpd && vector_bytes() == TPI_ZMM) name = "rndscalepd";
    (void)fprintf(text, "%s%s", vector_bytes() > TPI_XMM && name[0] != 'k' ? "v" : "", name);
}

static void print_operand(const tpi_x86_instruction *in, char field, char size, FILE *text) {
    static const char *const words[] = {"BYTE",    "WORD",    "DWORD",  "QWORD",
                                        "XMMWORD", "YMMWORD", "ZMMWORD"};
    const int bytes = size <= '8' ? size - '0'
                                  : in->bytes / (size == 'h'   ? 2
                                                 : size == 'q' ? 4
                                                               : 1);
    const int reg = field == 'R'   ? in->reg
                    : field == 'V' ? in->vvvv
                    : field == 'M' ? in->rm
                                   : in->immediate >> 4;
    if (field == 'I') {
        (void)fprintf(text, "0x%x", in->immediate);
    } else if (reg == TPI_X86_MEMORY) {
        (void)fprintf(text, "%s PTR %s", words[__builtin_ctz((unsigned)bytes)],
                      address_text(in->address).text);
    } else if (is_opmask(size)) {
        (void)fprintf(text, "k%d", reg);
    } else {
        (void)fprintf(text, "%cmm%d", "xyz"[bytes / TPI_YMM], reg);
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __real_tpi_x86_encode(tpi_assembly *code, const tpi_x86_instruction *in);
void __wrap_tpi_x86_encode(tpi_assembly *code, const tpi_x86_instruction *in);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void add(const tpi_x86_instruction *in) {
    FILE *text = selected.expected;
    __real_tpi_x86_encode(&selected.code, in);
    print_mnemonic(in, text);
    const char *operands = syntax[in->opcode].operands;
    for (size_t at = 0, printed = 0; at < strlen(operands); at += 3) {
        if (operands[at] == 'V' && vector_bytes() == TPI_XMM) continue;
        (void)fputc(printed ? ',' : ' ', text);
        print_operand(in, operands[at], operands[at + 1], text);
        if (printed++ == 0 && in->mask)
            (void)fprintf(text, "{k%d}%s", in->mask, in->zeroes ? "{z}" : "");
    }
    (void)fputc('\n', text);
}

static void add_variants(const tpi_x86_instruction *in) {
    const char *operands = syntax[in->opcode].operands;
    for (size_t at = 0; at < strlen(operands); at += 3) {
        tpi_x86_instruction variant = *in;
        const char field = operands[at];
        int *reg = field == 'R' ? &variant.reg : field == 'V' ? &variant.vvvv : &variant.rm;
        if (field == 'I' || field == 'S') continue;
        if (*reg == TPI_X86_MEMORY) {
            for (int n = 0; n < SAMPLE_ADDRESSES; n++) {
                variant.address = sample_address(n);
                add(&variant);
            }
            continue;
        }
        const int count = is_opmask(operands[at + 1]) ? 8 : vector_bytes() == TPI_ZMM ? 32 : 16;
        for (*reg = 0; *reg < count; ++*reg) add(&variant);
    }
    tpi_x86_instruction masked = *in;
    for (masked.mask = 1; in->mask && masked.mask < 8; masked.mask++) add(&masked);
}

void __wrap_tpi_x86_encode(tpi_assembly *code, const tpi_x86_instruction *in) {
    if (code != &selected.code) {
        __real_tpi_x86_encode(code, in);
        return;
    }
    bool *has_seen =
        &has_seen_form[in->opcode][in->bytes / TPI_YMM][in->rm == TPI_X86_MEMORY][in->mask != 0];
    add(in);
    if (!*has_seen) add_variants(in);
    *has_seen = has_seen_opcode[in->opcode] = true;
}

static const tpi_address somewhere = {13, 1, 4, 128};

static void select_accesses(const tpi_backend *backend, tpi_ir_element element, int reg) {
    const int element_bytes = tpi_ir_element_bytes(element);
    tpi_ir_access access = {.element = (uint8_t)element, .lane_bytes = 4};
    backend->access(&selected.code, TPI_IR_broadcast, &access, reg, somewhere);
    for (int bytes = element == TPI_IR_F16 ? 4 : element_bytes; bytes <= 4; bytes *= 2) {
        access.lane_bytes = (uint8_t)bytes;
        for (access.lanes = 1; access.lanes * bytes <= vector_bytes(); access.lanes++) {
            access.is_nontemporal = false;
            backend->access(&selected.code, TPI_IR_load, &access, reg, somewhere);
            backend->access(&selected.code, TPI_IR_store, &access, reg, somewhere);
            access.is_nontemporal = access.lanes * bytes == vector_bytes();
            if (access.is_nontemporal)
                backend->access(&selected.code, TPI_IR_store, &access, reg, somewhere);
        }
    }
}

/* The result is in each argument's register or in another, and each argument that may be is in
 * memory. */
static void select_op(const tpi_backend *backend, tpi_vector_op op) {
    static const int registers[] = {1, 7, 8, 15, 12};
    const unsigned may_be_memory = backend->memory_arguments((tpi_ir_op)op.instruction->op);
    op.address = somewhere;
    for (int in_memory = 0; in_memory <= TPI_IR_ARGUMENTS; in_memory++) {
        if (in_memory < TPI_IR_ARGUMENTS && !(may_be_memory >> in_memory & 1)) continue;
        for (int k = 0; k < TPI_IR_ARGUMENTS; k++)
            op.arguments[k] = k == in_memory ? TPI_NO_REGISTER : registers[k];
        for (size_t r = 0; r < COUNT_OF(registers); r++) {
            op.result = registers[r];
            backend->compute(&selected.code, &op);
        }
    }
}

static void select_selects(const tpi_backend *backend) {
    static const uint64_t zeros = 0, ones = UINT64_MAX;
    const uint64_t *const arms[] = {NULL, &zeros, &ones};
    for (int condition = 0; condition < TPI_IR_CONDITIONS; condition++) {
        const tpi_ir_instruction in = {.op = TPI_IR_select, .condition = condition};
        for (int pair = 0; pair < 9; pair++) {
            select_op(backend, (tpi_vector_op){
                                   &in, .constants = {NULL, NULL, arms[pair / 3], arms[pair % 3]}});
        }
    }
}

static void select_everything(const tpi_backend *backend) {
    backend->load_constant(&selected.code, 9, somewhere);
    for (tpi_ir_element element = 0; element < TPI_IR_ELEMENTS; element++) {
        if (element != TPI_IR_F16 || backend->features.has_f16)
            select_accesses(backend, element, 11);
    }
    for (tpi_ir_op op = 0; op < TPI_IR_OPS; op++) {
        if (!is_computed(op, backend->features)) continue;
        const immediates range = immediates_of(op, backend->features);
        for (int immediate = range.first; immediate <= range.last;
             immediate = next_immediate(op, immediate)) {
            const tpi_ir_instruction in = {(int32_t)op, .immediate = (uint64_t)immediate};
            select_op(backend, (tpi_vector_op){.instruction = &in});
        }
    }
    select_selects(backend);
}

static const tpi_backend *const backends[] = {[TP_ISA_SSE42] = &tpi_backend_sse42,
                                              [TP_ISA_AVX2] = &tpi_backend_avx2,
                                              [TP_ISA_AVX512] = &tpi_backend_avx512};

Test(x86_vector, every_row_is_selected_and_agrees_with_objdump) {
    for (tp_isa isa = TP_ISA_SSE42; isa <= TP_ISA_AVX512; isa++) {
        selected = listing_create(backends[isa]);
        memset(has_seen_form, 0, sizeof has_seen_form);
        select_everything(backends[isa]);
        listing_check(&selected);
    }
    for (int opcode = 0; opcode < TPI_X86_OPCODES; opcode++)
        cr_expect(has_seen_opcode[opcode], "nothing selects opcode %d", opcode);
}

Test(x86_vector, back_ends_have_the_features_of_their_targets) {
    FOR_EACH_TARGET(target) {
        const tp_isa isa = tpi_target_isa(target);
        if (isa > TP_ISA_AVX512 || !backends[isa]) continue;
        cr_expect(same_features(backends[isa]->features, tpi_ir_features_of(target)), "on %s",
                  tpi_target_name(target));
    }
}

static int64_t size_of(const tpi_backend *backend, tpi_assembly *code, const tpi_vector_op *op) {
    const int64_t before = code->size;
    backend->compute(code, op);
    return code->size - before;
}

Test(x86_vector, a_repeated_condition_is_not_compared_again) {
    const tpi_ir_instruction select = {.op = TPI_IR_select};
    for (tp_isa isa = TP_ISA_SSE42; isa <= TP_ISA_AVX512; isa++) {
        tpi_assembly code = {.backend = backends[isa]};
        tpi_vector_op op = {&select, .result = 4, .arguments = {1, 2, 3, 4}};
        const int64_t first = size_of(backends[isa], &code, &op);
        op.repeats_condition = true;
        cr_expect_lt(size_of(backends[isa], &code, &op), first);
        tpi_free(code.bytes);
    }
}
