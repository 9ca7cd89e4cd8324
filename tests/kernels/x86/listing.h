/* Machine code with the text that it should have, and objdump as the judge. */
#ifndef TESTS_KERNELS_X86_LISTING_H
#define TESTS_KERNELS_X86_LISTING_H

#include <stdio.h>

#include "src/kernels/codegen/backend.h"

typedef struct {
    tpi_assembly code;
    FILE *expected;
} listing;

listing listing_create(const tpi_backend *backend);

/* Adds the text of one instruction, in Intel's syntax. */
__attribute__((format(printf, 2, 3))) void listing_expect(listing *l, const char *format, ...);

/* Compares the two, and destroys the listing. */
void listing_check(listing *l);

typedef struct {
    char text[48];
} operand_text;

extern const char *const general_names[16];

/* Such as [rax+rcx*4-0x10]. */
operand_text address_text(tpi_address address);

/* Each base, index and scale, and displacements at the limits of each size and compression. */
enum { SAMPLE_ADDRESSES = 16 * 3 + 15 + 7 * 5 + 2 };
tpi_address sample_address(int number);

#endif
