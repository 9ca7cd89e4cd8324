#include "src/kernels/target.h"

#include "src/base/status.h"
#include "src/kernels/cpu.h"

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

/* A CPU that runs a target runs all before it, but code for one length of SVE is wrong at any
 * other, longer ones too. */
bool tpi_target_runs(tpi_target target) {
    const tpi_cpu cpu = tpi_cpu_detect();
    if (targets[target].isa == TP_ISA_SVE) return cpu.sve_bytes == 4 * targets[target].lanes;
    for (int later = (int)target; later < TPI_TARGETS; later++) {
        if (targets[later].isa == cpu.isa) return true;
    }
    return false;
}

static bool cap_applies(tp_isa cap) {
    for (int target = 0; target < TPI_TARGETS; target++) {
        if (targets[target].isa == cap) return true;
    }
    return false;
}

tpi_target tpi_target_capped(tpi_target limit, tp_isa cap) {
    bool capped = cap_applies(cap);
    while ((capped && targets[limit].isa > cap) || !tpi_target_runs(limit)) limit--;
    return limit;
}

tpi_target tpi_target_fitting(tpi_target limit, int64_t lanes) {
    while (limit > TPI_TARGET_portable + 1 &&
           (targets[limit].lanes > lanes || !tpi_target_runs(limit))) {
        limit--;
    }
    return limit;
}
