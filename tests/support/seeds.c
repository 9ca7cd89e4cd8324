#include <criterion/criterion.h>
#include <stdlib.h>

#include "tests/support/suite.h"

void for_each_seed(int count, void (*body)(scenario *)) {
    random_source seeds = {0};
    for (const char *c = criterion_current_test->name; *c; c++)
        seeds.state = random_bits(&seeds) + (unsigned char)*c;
    count = getenv("TILEPOOL_TEST_SEED") ? 1 : scaled(count);
    for (int i = 0; i < count; i++) {
        scenario *s = scenario_create(
            number_from_environment("TILEPOOL_TEST_SEED", random_bits(&seeds) >> 24));
        body(s);
        scenario_destroy(s);
    }
}
