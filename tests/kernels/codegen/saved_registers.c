#include "tests/kernels/codegen/saved_registers.h"

#include <string.h>

enum { MAX_SAVED = 20 };

/* Swaps the saved registers with `words` before the call, and again after it. */
void call_with_registers(tpi_program_call *call, tpi_code_entry *entry, uint64_t *words);

#if defined(__x86_64__)
__asm__(".pushsection .text\n"
        ".macro swap_saved\n"
        "    .irp reg, rbx, rbp, r12, r13, r14, r15\n"
        "        xchg %\\reg, (%rdx)\n"
        "        add $8, %rdx\n"
        "    .endr\n"
        ".endm\n"
        "call_with_registers:\n"
        "    push %rdx\n"
        "    swap_saved\n"
        "    call *%rsi\n"
        "    pop %rdx\n"
        "    swap_saved\n"
        "    ret\n"
        ".popsection\n");
#elif defined(__aarch64__)
__asm__(".pushsection .text\n"
        ".macro swap_saved\n"
        "    .irp reg, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29\n"
        "        ldr x9, [x2]\n"
        "        str \\reg, [x2], 8\n"
        "        mov \\reg, x9\n"
        "    .endr\n"
        "    .irp reg, d8, d9, d10, d11, d12, d13, d14, d15\n"
        "        ldr x9, [x2]\n"
        "        str \\reg, [x2], 8\n"
        "        fmov \\reg, x9\n"
        "    .endr\n"
        ".endm\n"
        ".balign 4\n"
        "call_with_registers:\n"
        "    stp x2, x30, [sp, -16]!\n"
        "    swap_saved\n"
        "    blr x1\n"
        "    ldp x2, x30, [sp], 16\n"
        "    swap_saved\n"
        "    ret\n"
        ".popsection\n");
#else
/* Other CPUs have no back end. */
void call_with_registers(tpi_program_call *call, tpi_code_entry *entry, uint64_t *words) {
    (void)words;
    entry(call);
}
#endif

bool call_preserves_registers(tpi_code_entry *entry, tpi_program_call *call) {
    uint64_t before[MAX_SAVED], after[MAX_SAVED];
    for (uint64_t i = 0; i < MAX_SAVED; i++) before[i] = after[i] = (i + 1) * 0x9e3779b97f4a7c15U;
    call_with_registers(call, entry, after);
    return memcmp(before, after, sizeof before) == 0;
}
