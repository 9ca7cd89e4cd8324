#include "tests/kernels/simd/targets.h"

#include <criterion/criterion.h>

#include "tests/support/suite.h"

static bool is_tested(tpi_target target) {
    const isa_list *isas = test_isas();
    for (int i = 0; i < isas->count; i++) {
        if (isas->at[i] == tpi_target_isa(target)) return tpi_target_runs(target);
    }
    return false;
}

tpi_target tested_target_from(tpi_target least) {
    for (tpi_target target = least; target < TPI_TARGETS; target++) {
        if (is_tested(target)) return target;
    }
    cr_assert_neq(least, TPI_TARGET_portable, "no target is under test");
    return TPI_TARGETS;
}
