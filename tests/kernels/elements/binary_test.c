#include <criterion/criterion.h>

#include "tests/kernels/elements/flat.h"
#include "tests/support/enums.h"
#include "tests/support/suite.h"

/* Each value beside each other, and for a select each as the condition too. */
static void check_pairs(random_source *source, tp_type type) {
    ref_array values = flat_extremes(source, type, 61);
    int64_t count = ref_count(&values.shape);
    ref_array operands[TPI_MAP_OPERANDS];
    for (int which = 0; which < TPI_MAP_OPERANDS; which++)
        operands[which] = flat_array(type, count * count);
    for (int64_t i = 0; i < count * count; i++) {
        operands[0].at[i] = values.at[i / count];
        operands[1].at[i] = values.at[i % count];
        operands[2].at[i] = values.at[(i / count + i) % count];
    }
    FOR_EACH_BINARY_OP (op) {
        flat_check(&(tpi_map_op){.kind = TPI_MAP_BINARY, .binary = op}, operands, type);
    }
    flat_check(&(tpi_map_op){.kind = TPI_MAP_SELECT}, operands, type);
    for (int which = 0; which < TPI_MAP_OPERANDS; which++) ref_array_destroy(&operands[which]);
    ref_array_destroy(&values);
}

static void check_f32(scenario *s) { check_pairs(&s->random, TP_F32); }
static void check_s32(scenario *s) { check_pairs(&s->random, TP_S32); }

Test(binary, is_right_on_pairs_of_extreme_floats) { for_each_seed(3, check_f32); }
Test(binary, is_exact_on_pairs_of_extreme_integers) { for_each_seed(3, check_s32); }

static void check_products_at_the_limit(scenario *s) {
    enum { COUNT = 3001 };
    ref_array operands[] = {flat_array(TP_S32, COUNT), flat_array(TP_S32, COUNT)};
    for (int64_t i = 0; i < COUNT; i++) {
        double a = rint(exp2(random_real(&s->random, 2, 30))) * RANDOM_PICK(&s->random, int, 1, -1);
        double limit = RANDOM_PICK(&s->random, double, 0x1p31, -0x1p31, 0x1p32);
        operands[0].at[i] = ref_exactly(a);
        operands[1].at[i] = ref_exactly(rint(limit / a) + (double)random_int(&s->random, -1, 1));
    }
    flat_check(&(tpi_map_op){.kind = TPI_MAP_BINARY, .binary = TP_MUL}, operands, TP_S32);
    ref_array_destroy(&operands[0]);
    ref_array_destroy(&operands[1]);
}

Test(binary, saturates_just_the_products_that_overflow) {
    for_each_seed(10, check_products_at_the_limit);
}
