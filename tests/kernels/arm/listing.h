/* What a back end emits, with the text that it should have. */
#ifndef TESTS_KERNELS_ARM_LISTING_H
#define TESTS_KERNELS_ARM_LISTING_H

#include <stdio.h>

#include "src/kernels/codegen/backend.h"

typedef struct {
    tpi_assembly code;
    FILE *expected;
    char names['z' - 'a' + 1][16];
} listing;

listing listing_create(const tpi_backend *backend);

/* Gives the text that a dollar sign and this small letter stand for from now on. */
__attribute__((format(printf, 3, 4))) void define(listing *out, char name, const char *format, ...);

/* Adds the text of some instructions, with "; " between them. */
__attribute__((format(printf, 2, 3))) void expect(listing *out, const char *format, ...);

/* Compares the two, and destroys the listing. */
void listing_check(listing *out);

#endif
