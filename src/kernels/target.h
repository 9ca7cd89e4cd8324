/* The targets that kernels are built for on this CPU family, and which of them a CPU can run. */
#ifndef TILEPOOL_KERNELS_TARGET_H
#define TILEPOOL_KERNELS_TARGET_H

#include "tilepool.h"

/* X(name, isa, lanes of 32 bits), from the least to the limit capable. As in targets.bzl. */
#if defined(__x86_64__)
#define TPI_EACH_TARGET(X)                                                                         \
    X(portable, TP_ISA_PORTABLE, 4)                                                                \
    X(sse42, TP_ISA_SSE42, 4)                                                                      \
    X(avx2, TP_ISA_AVX2, 8)                                                                        \
    X(avx512, TP_ISA_AVX512, 16)
#elif defined(__aarch64__)
#define TPI_EACH_TARGET(X)                                                                         \
    X(portable, TP_ISA_PORTABLE, 4)                                                                \
    X(neon, TP_ISA_NEON, 4)                                                                        \
    X(sve256, TP_ISA_SVE, 8)                                                                       \
    X(sve512, TP_ISA_SVE, 16)
#else
#define TPI_EACH_TARGET(X) X(portable, TP_ISA_PORTABLE, 4)
#endif

#define TPI_TARGET_ENUMERATOR(name, isa, lanes) TPI_TARGET_##name,
typedef enum { TPI_EACH_TARGET(TPI_TARGET_ENUMERATOR) TPI_TARGETS } tpi_target;

enum { TPI_MAX_LANES = 16 };

const char *tpi_target_name(tpi_target target);
tp_isa tpi_target_isa(tpi_target target);
int64_t tpi_target_lanes(tpi_target target);

/* Whether this CPU and its operating system run the target's code. */
bool tpi_target_runs(tpi_target target);

/* The best target up to `limit` that runs here and that the cap allows. */
tpi_target tpi_target_capped(tpi_target limit, tp_isa cap);

/* The best target up to `limit` whose vectors have at most `lanes` lanes, or else the narrowest
 * that is not portable: half-empty vectors are slower than narrower ones. */
tpi_target tpi_target_fitting(tpi_target limit, int64_t lanes);

#endif
