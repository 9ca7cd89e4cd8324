#include "tests/kernels/simd/targets.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

tpi_target tested_target_from(tpi_target least) {
    const char *only = getenv("TILEPOOL_TEST_ISA");
    for (tpi_target target = least; target < TPI_TARGETS; target++) {
        bool wanted = !only || !strcmp(only, tp_isa_name(tpi_target_isa(target)));
        if (wanted && tpi_target_runs(target)) return target;
    }
    if (least == TPI_TARGET_portable) cr_assert_fail("this CPU does not run %s", only);
    return TPI_TARGETS;
}
