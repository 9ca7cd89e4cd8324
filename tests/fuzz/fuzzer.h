/* What the fuzzers share. */
#ifndef TESTS_FUZZ_FUZZER_H
#define TESTS_FUZZ_FUZZER_H

#include "tests/support/require.h"
#include "tests/support/scenario.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* An empty scenario whose draws follow the fuzzer's bytes. */
scenario *scripted_scenario(const uint8_t *data, size_t size);

/* Checks the scenario against the reference, and any generated code against the interpreter. Then
 * destroys it. */
void check_on_drawn_isa(scenario *s);

/* The same, after drawing layouts and options. */
void check_drawn_variant(scenario *s);

#endif
