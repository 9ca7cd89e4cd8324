#include "src/kernels/target.h"

#include "src/base/status.h"

#define TARGET_ROW(name, isa, lanes) {#name, isa, lanes},
static const struct {
    const char *name;
    tp_isa isa;
    int64_t lanes;
} targets[] = {TPI_EACH_TARGET(TARGET_ROW)};

const char *tp_isa_name(tp_isa isa) {
    static const char *const names[] = {"auto",   "portable", "sse42", "avx2",
                                        "avx512", "neon",     "sve"};
    return (size_t)isa < TPI_COUNT(names) ? names[isa] : NULL;
}

const char *tpi_target_name(tpi_target target) { return targets[target].name; }
tp_isa tpi_target_isa(tpi_target target) { return targets[target].isa; }
int64_t tpi_target_lanes(tpi_target target) { return targets[target].lanes; }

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

/* A target needs all that its flags in targets.bzl imply. Without OSXSAVE, XGETBV faults. */
static tpi_target best_target(void) {
    const unsigned basic = cpuid(1).ecx, extended = cpuid(7).ebx;
    if (!has_all(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT))
        return TPI_TARGET_portable;
    if (!has_all(basic, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) ||
        !has_all(extended, bit_AVX2) || !has_all(xcr0(), XCR0_XMM_YMM))
        return TPI_TARGET_sse42;
    if (!has_all(extended, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL | bit_BMI2) ||
        !has_all(xcr0(), XCR0_MASKS_ZMM))
        return TPI_TARGET_avx2;
    return TPI_TARGET_avx512;
}

/* Hygon's cores are AMD's Zen, caches included. */
static bool has_amd_cores(void) {
    const cpuid_leaf leaf = cpuid(0);
    const unsigned vendor[] = {leaf.ebx, leaf.edx, leaf.ecx};
    return memcmp(vendor, "AuthenticAMD", sizeof vendor) == 0 ||
           memcmp(vendor, "HygonGenuine", sizeof vendor) == 0;
}

typedef struct {
    bool is_known, has_amd_cores;
    uint16_t best_target;
} cpu_features;

/* CPUID traps to a hypervisor, so its answers are kept. Threads that race store the same ones. */
static cpu_features this_cpu(void) {
    static _Atomic cpu_features kept;
    cpu_features cpu = atomic_load_explicit(&kept, memory_order_relaxed);
    if (cpu.is_known) return cpu;
    cpu = (cpu_features){true, has_amd_cores(), (uint16_t)best_target()};
    atomic_store_explicit(&kept, cpu, memory_order_relaxed);
    return cpu;
}

bool tpi_target_runs(tpi_target target) { return target <= this_cpu().best_target; }
#elif defined(__aarch64__)
#include <sys/auxv.h>

/* Asked of the CPU: under -msve-vector-bits a compiler would answer with that flag's length. */
static int64_t sve_bytes(void) {
    if (!(getauxval(AT_HWCAP) & HWCAP_SVE)) return 0;
    int64_t bytes = 0;
    __asm__ volatile(".arch_extension sve\n\trdvl %0, #1" : "=r"(bytes));
    return bytes;
}

/* Every core has NEON. Code for one length of SVE is wrong at any other, longer ones too. */
bool tpi_target_runs(tpi_target target) {
    return targets[target].isa != TP_ISA_SVE || sve_bytes() == 4 * targets[target].lanes;
}
#else
bool tpi_target_runs(tpi_target target) { return target == TPI_TARGET_portable; }
#endif

bool tpi_last_cache_is_fast(void) {
#ifdef __x86_64__
    return this_cpu().has_amd_cores;
#else
    return false;
#endif
}

static bool cap_applies(tp_isa cap) {
    for (int target = 0; target < TPI_TARGETS; target++) {
        if (targets[target].isa == cap) return true;
    }
    return false;
}

tpi_target tpi_target_capped(tpi_target most, tp_isa cap) {
    bool capped = cap_applies(cap);
    while ((capped && targets[most].isa > cap) || !tpi_target_runs(most)) most--;
    return most;
}

tpi_target tpi_target_fitting(tpi_target most, int64_t lanes) {
    while (most > TPI_TARGET_portable + 1 &&
           (targets[most].lanes > lanes || !tpi_target_runs(most))) {
        most--;
    }
    return most;
}
