#include "src/kernels/cpu.h"

enum { FALLBACK_L2_BYTES = 512 << 10, FALLBACK_LAST_LEVEL_BYTES = 8 << 20 };

tpi_caches tpi_caches_or_typical(tpi_caches measured) {
    if (!measured.l2_bytes_per_thread) measured.l2_bytes_per_thread = FALLBACK_L2_BYTES;
    if (!measured.last_level_bytes) measured.last_level_bytes = FALLBACK_LAST_LEVEL_BYTES;
    return measured;
}

#if defined(__x86_64__)
#include <cpuid.h>
#include <stdatomic.h>
#include <string.h>

/* The bits of XCR0 for the registers that the operating system saves. */
enum { XCR0_XMM_YMM = 0x06, XCR0_MASKS_ZMM = 0xe0 };

typedef struct {
    unsigned eax, ebx, ecx, edx;
} cpuid_leaf;

/* A leaf that the CPU lacks reads as zero. */
static cpuid_leaf cpuid(unsigned number) {
    cpuid_leaf leaf = {0};
    (void)__get_cpuid_count(number, 0, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
    return leaf;
}

static unsigned xcr0(void) {
    unsigned low = 0;
    __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
    return low;
}

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* An instruction set needs all that its flags in targets.bzl imply. Without OSXSAVE, XGETBV faults.
 */
static tp_isa best_isa(void) {
    const unsigned basic = cpuid(1).ecx, extended = cpuid(7).ebx;
    if (!has_all(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT))
        return TP_ISA_PORTABLE;
    if (!has_all(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
        !has_all(extended, bit_AVX2) || !has_all(xcr0(), XCR0_XMM_YMM))
        return TP_ISA_SSE42;
    if (!has_all(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL | bit_BMI2) ||
        !has_all(xcr0(), XCR0_MASKS_ZMM))
        return TP_ISA_AVX2;
    return TP_ISA_AVX512;
}

static uint8_t vendor_quirks(void) {
    const cpuid_leaf leaf = cpuid(0);
    const unsigned name[] = {leaf.ebx, leaf.edx, leaf.ecx};
    const bool is_zen = memcmp(name, "AuthenticAMD", sizeof name) == 0 ||
                        memcmp(name, "HygonGenuine", sizeof name) == 0;
    return is_zen ? TPI_QUIRK_FAST_LAST_CACHE : 0;
}

/* CPUID traps to a hypervisor, so its answers are kept. Threads that race store the same ones. */
tpi_cpu tpi_cpu_detect(void) {
    typedef struct {
        bool is_known;
        uint8_t quirks;
        uint16_t isa;
    } answers;
    static _Atomic answers kept;
    answers cpu = atomic_load_explicit(&kept, memory_order_relaxed);
    if (!cpu.is_known) {
        cpu = (answers){true, vendor_quirks(), (uint16_t)best_isa()};
        atomic_store_explicit(&kept, cpu, memory_order_relaxed);
    }
    return (tpi_cpu){.isa = (tp_isa)cpu.isa, .quirks = cpu.quirks};
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

/* The CPU is asked for the length: under -msve-vector-bits a compiler would answer with that
 * flag's. Every core has NEON. */
tpi_cpu tpi_cpu_detect(void) {
    if (!(getauxval(AT_HWCAP) & HWCAP_SVE)) return (tpi_cpu){.isa = TP_ISA_NEON};
    int64_t bytes = 0;
    __asm__ volatile(".arch_extension sve\n\trdvl %0, #1" : "=r"(bytes));
    return (tpi_cpu){.isa = TP_ISA_SVE, .sve_bytes = (int)bytes};
}
#else
tpi_cpu tpi_cpu_detect(void) { return (tpi_cpu){.isa = TP_ISA_PORTABLE}; }
#endif
