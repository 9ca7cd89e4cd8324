#include "tests/kernels/arm/listing.h"

#include <criterion/criterion.h>
#include <stdarg.h>

#include "tests/support/disassembly.h"

/* With `notes`, objdump also tells of an instruction that may not follow its movprfx. */
#define OBJDUMP                                                                                    \
    "$(command -v aarch64-linux-gnu-objdump || echo objdump) -m aarch64 -M no-aliases,notes"

listing listing_create(const tpi_backend *backend) {
    const listing out = {.code.backend = backend, .expected = tmpfile()};
    cr_assert_not_null(out.expected);
    return out;
}

void define(listing *out, char name, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(out->names[name - 'a'], sizeof *out->names, format, arguments);
    va_end(arguments);
}

void expect(listing *out, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (const char *c = text; *c; c++) {
        if (*c == '$') {
            (void)fputs(out->names[*++c - 'a'], out->expected);
        } else if (*c == ';') {
            (void)fputc('\n', out->expected);
            c++;
        } else {
            (void)fputc(*c, out->expected);
        }
    }
    (void)fputc('\n', out->expected);
}

void listing_check(listing *out) {
    cr_assert_not(out->code.has_failed);
    expect_disassembly(OBJDUMP, out->code.bytes, out->code.size, out->expected);
    (void)fclose(out->expected);
    tpi_free(out->code.bytes);
}
