/* The instructions on general registers, and those of control, against objdump. */
#include <criterion/criterion.h>
#include <inttypes.h>

#include "src/kernels/x86/encode.h"
#include "tests/kernels/x86/listing.h"
#include "tests/support/random.h"

static const tpi_backend *const x86 = &tpi_backend_sse42;

static void expect_scalars(listing *l, int to, int from, int32_t number) {
    const char *a = general_names[to], *b = general_names[from];
    const uint64_t bits = (uint64_t)(int64_t)number;
    const operand_text word = address_text((tpi_address){from, TPI_NO_REGISTER, 1, number});
    x86->scalar(&l->code, TPI_SCALAR_SET, to, TPI_NO_REGISTER, number);
    if (number) listing_expect(l, "mov %s,0x%" PRIx64, a, bits);
    if (!number) listing_expect(l, "xor %s,%s", a, a);
    x86->scalar(&l->code, TPI_SCALAR_ADD, to, from, 0);
    listing_expect(l, "add %s,%s", a, b);
    x86->scalar(&l->code, TPI_SCALAR_ADD_NUMBER, to, from, number);
    if (to == from) listing_expect(l, "add %s,0x%" PRIx64, a, bits);
    if (to != from)
        listing_expect(l, "%s %s,%s", number ? "lea" : "mov", a, number ? word.text : b);
    x86->scalar(&l->code, TPI_SCALAR_MUL_NUMBER, to, from, number);
    listing_expect(l, "imul %s,%s,0x%" PRIx64, a, b, bits);
    x86->scalar(&l->code, TPI_SCALAR_LOAD, to, from, number);
    listing_expect(l, "mov %s,QWORD PTR %s", a, word.text);
    x86->scalar(&l->code, TPI_SCALAR_STORE, to, from, number);
    listing_expect(l, "mov QWORD PTR %s,%s", word.text, a);
    x86->scalar(&l->code, TPI_SCALAR_ADD_FROM_MEMORY, to, from, number);
    listing_expect(l, "add %s,QWORD PTR %s", a, word.text);
}

Test(x86_scalar, arithmetic) {
    static const int32_t numbers[] = {0, 1, -1, 127, 128, -128, -129, INT32_MAX, INT32_MIN};
    listing l = listing_create(x86);
    for (int pair = 0; pair < 16 * 16; pair++) {
        for (size_t n = 0; n < COUNT_OF(numbers); n++)
            expect_scalars(&l, pair / 16, pair % 16, numbers[n]);
    }
    listing_check(&l);
}

Test(x86_scalar, jumps) {
    static const char *const names[] = {[TPI_JUMP_ALWAYS] = "jmp",
                                        [TPI_JUMP_EQ] = "je",
                                        [TPI_JUMP_LT] = "jl",
                                        [TPI_JUMP_LE] = "jle",
                                        [TPI_JUMP_GT] = "jg"};
    listing l = listing_create(x86);
    for (tpi_jump_if condition = 0; condition < COUNT_OF(names); condition++) {
        for (int pair = 0; pair < 16 * 17; pair++) {
            const int a = pair % 16, b = pair / 16 - 1, target = pair % 3 ? pair : pair << 15;
            x86->set_target(&l.code, x86->jump(&l.code, condition, a, b), target);
            if (condition != TPI_JUMP_ALWAYS) {
                listing_expect(&l, "%s %s,%s", b == TPI_NO_REGISTER ? "test" : "cmp",
                               general_names[a], general_names[b == TPI_NO_REGISTER ? a : b]);
            }
            listing_expect(&l, "%s 0x%x", names[condition], target);
        }
    }
    listing_check(&l);
}

Test(x86_scalar, addresses_of_places) {
    listing l = listing_create(x86);
    for (int reg = 0; reg < 16; reg++) {
        x86->address_of(&l.code, reg, reg);
        listing_expect(&l, "lea %s,[rip+0x%" PRIx64 "] # 0x%x", general_names[reg],
                       (uint64_t)(reg - l.code.size), reg);
    }
    listing_check(&l);
}

Test(x86_scalar, prefetches) {
    listing l = listing_create(x86);
    for (int n = 0; n < SAMPLE_ADDRESSES; n++) {
        x86->access(&l.code, TPI_IR_prefetch, &(tpi_ir_access){0}, 0, sample_address(n));
        listing_expect(&l, "prefetcht1 BYTE PTR %s", address_text(sample_address(n)).text);
    }
    listing_check(&l);
}

Test(x86_scalar, padding) {
    static const char *const nops[] = {"nop",
                                       "xchg ax,ax",
                                       "nop DWORD PTR [rax]",
                                       "nop DWORD PTR [rax+0x0]",
                                       "nop DWORD PTR [rax+rax*1+0x0]",
                                       "nop WORD PTR [rax+rax*1+0x0]",
                                       "nop DWORD PTR [rax+0x0]",
                                       "nop DWORD PTR [rax+rax*1+0x0]"};
    listing l = listing_create(x86);
    for (int padding = 0; padding < 32; padding++) {
        for (int i = padding; i < 32; i++) {
            x86->leave(&l.code, 0, 0);
            listing_expect(&l, "ret");
        }
        x86->align_loop(&l.code);
        cr_assert_eq(l.code.size, 32 * (padding + 1));
        for (int left = padding; left > 0; left -= 8)
            listing_expect(&l, "%s", nops[left > 8 ? 7 : left - 1]);
    }
    listing_check(&l);
}

Test(x86_scalar, entry_and_return) {
    static const char *const saved[] = {"rbx", "rbp", "r12", "r13", "r14", "r15"};
    const tpi_backend *const backends[] = {x86, &tpi_backend_avx2, &tpi_backend_avx512};
    for (int b = 0; b < 3; b++) {
        listing l = listing_create(backends[b]);
        for (int count = 0; count <= 6; count += 6) {
            const uint32_t generals = count ? 0xff6f : 0x0f47;
            backends[b]->enter(&l.code, backends[b]->vector_registers, generals);
            backends[b]->leave(&l.code, backends[b]->vector_registers, generals);
            listing_expect(&l, "endbr64");
            for (int i = 0; i < count; i++) listing_expect(&l, "push %s", saved[i]);
            for (int i = count - 1; i >= 0; i--) listing_expect(&l, "pop %s", saved[i]);
            if (backends[b] != x86) listing_expect(&l, "vzeroupper");
            listing_expect(&l, "ret");
        }
        listing_check(&l);
    }
}
