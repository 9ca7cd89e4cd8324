#include <criterion/criterion.h>

#include "tests/kernels/simd/targets.h"
#include "tests/support/suite.h"

#define DECLARE(name, isa, lanes) void check_vocabulary_##name(random_source *source);
#define ADDRESS(name, isa, lanes) check_vocabulary_##name,
TPI_EACH_TARGET(DECLARE)

static void check_every_target(scenario *s) {
    static void (*const checks[])(random_source *) = {TPI_EACH_TARGET(ADDRESS)};
    FOR_EACH_TARGET(target) checks[target](&s->random);
}

Test(simd, the_vocabulary_agrees_with_plain_c) { for_each_seed(500, check_every_target); }
