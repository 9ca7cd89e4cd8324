#include "tests/kernels/x86/listing.h"

#include <stdarg.h>
#include <stdlib.h>

#include "tests/support/disassembly.h"
#include "tests/support/skip.h"

#define OBJDUMP "$(command -v x86_64-linux-gnu-objdump || echo objdump)"

enum { RSP = 4, RBP = 5 };

const char *const general_names[16] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                       "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

operand_text address_text(tpi_address address) {
    char index[16] = "", offset[16] = "";
    if (address.index != TPI_NO_REGISTER)
        (void)snprintf(index, sizeof index, "+%s*%d", general_names[address.index], address.scale);
    if (address.offset || address.base % 8 == RBP) {
        (void)snprintf(offset, sizeof offset, "%c0x%x", address.offset < 0 ? '-' : '+',
                       (unsigned)llabs(address.offset));
    }
    operand_text result;
    (void)snprintf(result.text, sizeof result.text, "[%s%s%s]", general_names[address.base], index,
                   offset);
    return result;
}

tpi_address sample_address(int number) {
    if (number < 16 * 3) {
        const int kind = number / 16;
        return (tpi_address){number % 16, kind == 1 ? 9 : TPI_NO_REGISTER, 4, kind == 2 ? 64 : 0};
    }
    number -= 16 * 3;
    if (number < 15) return (tpi_address){number, number + (number >= RSP), 1 << number % 4, -192};
    number -= 15;
    static const int units[] = {1, 127, 128, -128, -129};
    const int32_t offset = number < 7 * 5    ? units[number % 5] * (1 << number / 5)
                           : number == 7 * 5 ? INT32_MAX
                                             : INT32_MIN;
    return (tpi_address){number % 16, number % 2 ? 12 : TPI_NO_REGISTER, 2, offset};
}

listing listing_create(const tpi_backend *backend) {
#if !defined(__x86_64__)
    if (system(OBJDUMP " --info | grep -q i386") != 0) /* NOLINT(cert-env33-c) */
        SKIP("no objdump here knows x86");
#endif
    const listing l = {{.backend = backend}, tmpfile()};
    cr_assert_not_null(l.expected);
    return l;
}

void listing_expect(listing *l, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(l->expected, format, arguments);
    va_end(arguments);
    (void)fputc('\n', l->expected);
}

void listing_check(listing *l) {
    cr_assert_not(l->code.has_failed);
    expect_disassembly(OBJDUMP " -m i386:x86-64 -M intel", l->code.bytes, l->code.size,
                       l->expected);
    (void)fclose(l->expected);
    tpi_free(l->code.bytes);
}
