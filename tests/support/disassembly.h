/* Machine code against the text that it should have, with objdump as the judge. */
#ifndef TESTS_SUPPORT_DISASSEMBLY_H
#define TESTS_SUPPORT_DISASSEMBLY_H

#include <stdint.h>
#include <stdio.h>

/* `objdump` is the command with its options for the machine. `expected` has a line for each
 * instruction, with single spaces and no comment. */
void expect_disassembly(const char *objdump, const void *code, int64_t bytes, FILE *expected);

#endif
