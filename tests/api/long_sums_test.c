/* The error bounds of docs/semantics.md, where a sum in f32 would break them. */
#include <criterion/criterion.h>

#include "tests/support/long_sum.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define PROPERTY(name, add, cases)                                                                 \
    static void name(scenario *s) {                                                                \
        add(s);                                                                                    \
        s->views = random_percent(&s->random, 25);                                                 \
        check_variants(s);                                                                         \
    }                                                                                              \
    Test(long_sums, name) { for_each_seed(cases, name); }

PROPERTY(averages, add_long_average, 150)
PROPERTY(pyramids, add_pyramid, 25)
PROPERTY(norms, add_long_norm, 80)
PROPERTY(backward_pools, add_long_backward, 80)
PROPERTY(averages_whose_sums_overflow, add_overflowing_average, 100)
