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
/* Every CPU with AVX2 and FMA has F16C too. */
bool tpi_target_runs(tpi_target target) {
    __builtin_cpu_init();
    switch (target) {
    case TPI_TARGET_sse42: return __builtin_cpu_supports("sse4.2");
    case TPI_TARGET_avx2: return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    case TPI_TARGET_avx512:
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("bmi2");
    default: return true;
    }
}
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
    return __builtin_cpu_is("amd");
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
