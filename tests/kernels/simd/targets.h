/* The targets under test: those of test_isas() that run here. */
#ifndef TESTS_KERNELS_SIMD_TARGETS_H
#define TESTS_KERNELS_SIMD_TARGETS_H

#include "src/kernels/target.h"

/* TPI_TARGETS if there is none from `least` on. */
tpi_target tested_target_from(tpi_target least);

#define FOR_EACH_TARGET(target)                                                                    \
    for (tpi_target target = tested_target_from(TPI_TARGET_portable); (target) < TPI_TARGETS;      \
         (target) = tested_target_from((target) + 1))

#endif
