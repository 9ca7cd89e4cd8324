/* Gives libFuzzer the coverage of code from GCC, whose hooks are not Clang's. Clang takes about a
 * minute to compile one vector kernel under the sanitizers. */
#include <stdint.h>

enum { COUNTERS = 1 << 16 };

__attribute__((section("__libfuzzer_extra_counters"), used)) static uint8_t counters[COUNTERS];

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Blocks count from this function, so that the address of the program does not matter. */
__attribute__((no_sanitize("address", "undefined"))) void __wrap___sanitizer_cov_trace_pc(void) {
    const uintptr_t block =
        (uintptr_t)__builtin_return_address(0) - (uintptr_t)__wrap___sanitizer_cov_trace_pc;
    uint8_t *counter = &counters[(block * 0x9e3779b97f4a7c15U >> 32) % COUNTERS];
    *counter += *counter != UINT8_MAX;
}

void __sanitizer_cov_trace_cmpf(float a, float b) { (void)a, (void)b; }
void __sanitizer_cov_trace_cmpd(double a, double b) { (void)a, (void)b; }

/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
