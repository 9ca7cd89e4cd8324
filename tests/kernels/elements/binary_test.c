#include <criterion/criterion.h>

#include "tests/kernels/elements/flat.h"
#include "tests/support/enums.h"
#include "tests/support/suite.h"

static bool takes_types(tp_binary_op op, tp_type a, tp_type b) {
    if (op == TP_SUB_WRAP) return a == b && ref_is_integer(a);
    /* The builder converts the narrower integer first. */
    if (a == TP_S32 && ref_is_integer(b) && ref_type_bytes(b) < 4) return false;
    return tpi_binary_is_exact(op) || a == b || (!ref_is_long(a) && !ref_is_long(b));
}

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
        if (takes_types(op, type, type))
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

static void check_other_types(scenario *s) {
    static const tp_type types[] = {TP_F64, TP_S64, TP_U64, TP_U32, TP_U16, TP_S16};
    check_pairs(&s->random, types[s->seed % COUNT_OF(types)]);
}

Test(binary, is_right_on_pairs_of_extremes_of_16_and_64_bits) {
    for_each_seed(6, check_other_types);
}

/* The second operand is often the nearest that its type has to the first. */
static void check_mixed(random_source *source, const tp_type types[TPI_MAP_OPERANDS]) {
    enum { COUNT = 500 };
    ref_array operands[TPI_MAP_OPERANDS];
    for (int which = 0; which < TPI_MAP_OPERANDS; which++) {
        ref_array values = flat_extremes(source, types[which], 40);
        operands[which] = flat_array(types[which], COUNT);
        for (int i = 0; i < COUNT; i++) {
            operands[which].at[i] =
                which == 1 && random_percent(source, 20)
                    ? ref_round_range(operands[0].at[i], types[1], TP_OVERFLOW_SPECIAL)
                    : values.at[random_int(source, 0, ref_count(&values.shape) - 1)];
        }
        ref_array_destroy(&values);
    }
    FOR_EACH_BINARY_OP (op) {
        if (takes_types(op, types[0], types[1]))
            flat_check(&(tpi_map_op){.kind = TPI_MAP_BINARY, .binary = op}, operands, types[0]);
    }
    if (takes_types(TP_MAX, types[0], types[1]))
        flat_check(&(tpi_map_op){.kind = TPI_MAP_SELECT}, operands, types[0]);
    for (int which = 0; which < TPI_MAP_OPERANDS; which++) ref_array_destroy(&operands[which]);
}

/* A share of the pairs follows the scale, but those of one type always run. */
static void check_every_pair(scenario *s) {
    TPI_FOR_EACH_TYPE (a) {
        TPI_FOR_EACH_TYPE (b) {
            const tp_type any = (tp_type)random_int(&s->random, 1, TPI_TYPES - 1);
            if (a == b || random_percent(&s->random, scaled(100)))
                check_mixed(&s->random,
                            (tp_type[]){a, b, random_percent(&s->random, 50) ? any : b});
        }
    }
}

Test(binary, is_right_on_every_pair_of_types) { for_each_seed(1, check_every_pair); }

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

/* Of any number of bits, and either sign if the type has one. */
static ref_integer draw_long(random_source *source, tp_type type) {
    ref_integer x = 0;
    for (int i = 0; i < 2; i++) x = x << 32 | random_int(source, 0, UINT32_MAX);
    x >>= random_int(source, 64 - 8 * (int)ref_type_bytes(type), 63);
    return type == TP_S64 && random_percent(source, 50) ? -x : x;
}

/* A third of the pairs have a product at the type's limit, and a third a quotient that is all but
 * whole. */
static void check_long_arithmetic(scenario *s) {
    enum { COUNT = 3001 };
    const tp_type type = (tp_type[]){TP_S64, TP_U64, TP_U32}[s->seed % 3];
    const ref_integer limit = (ref_integer)1 << (8 * ref_type_bytes(type) - (type == TP_S64));
    ref_array operands[] = {flat_array(type, COUNT), flat_array(type, COUNT)};
    for (int64_t i = 0; i < COUNT; i++) {
        ref_integer a = draw_long(&s->random, type), b = draw_long(&s->random, type);
        const ref_integer step = random_int(&s->random, -1, 1);
        if (b && i % 3) a = (i % 3 == 1 ? limit / b : a / b * b) + step;
        operands[0].at[i] = ref_round_range(ref_from_integer(a), type, TP_OVERFLOW_SPECIAL);
        operands[1].at[i] = ref_round_range(ref_from_integer(b), type, TP_OVERFLOW_SPECIAL);
    }
    for (tp_binary_op op = TP_ADD; op <= TP_DIV; op++)
        flat_check(&(tpi_map_op){.kind = TPI_MAP_BINARY, .binary = op}, operands, type);
    ref_array_destroy(&operands[0]);
    ref_array_destroy(&operands[1]);
}

Test(binary, is_exact_in_the_arithmetic_of_long_integers) {
    for_each_seed(9, check_long_arithmetic);
}
